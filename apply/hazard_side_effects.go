package apply

import (
	"fmt"

	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// A side effect befalls an object that is not itself in the plan. A saved plan is stale if it has
// one that its reviewer was not shown. They are saved as data, so that a hazard's wording may change.
type sideEffect struct {
	Code string `json:"code"`
	// Kind and Name are the object's.
	Kind topology.Kind `json:"kind"`
	Name string        `json:"name"`
	// Bindings counts those that go with an exchange. Needs names the deleted object that this one needs.
	Bindings int    `json:"bindings,omitempty"`
	Needs    string `json:"needs,omitempty"`

	// cause and message are for the user, and are not compared.
	cause   *Change
	message string
}

func (s sideEffect) identity() sideEffect {
	return sideEffect{Code: s.Code, Kind: s.Kind, Name: s.Name, Bindings: s.Bindings, Needs: s.Needs}
}

func (e *evidence) listSideEffects() []sideEffect {
	var effects []sideEffect
	for _, change := range e.changes {
		for _, c := range e.cascades[change] {
			effects = append(effects, sideEffect{
				Code: hazard.AutoDeleteCascade.Code, Kind: c.exchange.kind, Name: c.exchange.name, Bindings: c.incoming, cause: change, message: e.describeCascade(c),
			})
		}
		for _, u := range e.remainingUses[change] {
			effects = append(effects, sideEffect{
				Code: hazard.StillInUse.Code, Kind: u.user.kind, Name: u.user.name, Needs: change.Name, cause: change, message: u.describe(),
			})
		}
	}
	return effects
}

func (c checkedChange) findCascades(r *hazard.Report) {
	for _, taken := range c.cascades[c.Change] {
		r.Warn("%s", c.describeCascade(taken))
	}
}

func (v *vhostPlan) describeCascade(c cascade) string {
	text := fmt.Sprintf("auto-delete %s loses its last binding, so the broker deletes it", c.exchange)
	if c.incoming > 0 {
		text += " and " + display.Count(c.incoming, "binding") + " into it"
	}
	if v.desired.manages(c.exchange) {
		text += "; apply declares it again, and publishing to it fails in between"
	}
	return text
}

// remainingUse is the use that an object which stays makes of one that is deleted.
type remainingUse struct {
	user ref
	use
}

func (u remainingUse) describe() string {
	return fmt.Sprintf("it is %s %s, whose messages will find no %s there", u.relation, u.user, u.target.kind)
}

func (v *vhostPlan) findRemainingUses() map[*Change][]remainingUse {
	// A rename has a hazard of its own for this.
	deleted := byRef(filter(v.changes, func(c *Change) bool { return c.deletesQueueOrExchange() && !c.renames() }))
	if len(deleted) == 0 {
		return nil
	}
	uses := map[*Change][]remainingUse{}
	for _, user := range newIndex(v.after).named {
		for _, u := range handsTo(user, v.compared().after) {
			if change := deleted[u.target]; change != nil {
				uses[change] = append(uses[change], remainingUse{user, u})
			}
		}
	}
	return uses
}

func (c checkedChange) findRemainingUsers(r *hazard.Report) {
	for _, u := range c.remainingUses[c.Change] {
		r.Warn("%s", u.describe())
	}
}
