package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// StaleError says that objects involved in a plan have changed since it was made.
type StaleError struct {
	Vhost       string
	Differences []string
}

func (e *StaleError) Error() string {
	return fmt.Sprintf("the plan is stale, because vhost %s has changed since it was made; plan again:\n%s", display.Name(e.Vhost), bulleted(e.Differences))
}

func bulleted(lines []string) string {
	const shown = 20
	text := "  " + strings.Join(lines[:min(shown, len(lines))], "\n  ")
	if len(lines) > shown {
		text += fmt.Sprintf("\n  and %s more", display.Number(len(lines)-shown))
	}
	return text
}

// replan reads those vhosts again, and finds what is left of the changes that were reviewed for them.
// The changes are those of the whole plan.
func (p planner) replan(ctx context.Context, changes []*Change, inputs []vhostInputs) ([]*vhostPlan, error) {
	p = p.afresh(ctx)
	vhosts := make([]*vhostPlan, len(inputs))
	reviewed := make([][]*Change, len(inputs))
	for i := range inputs {
		reviewed[i] = filter(changes, func(c *Change) bool { return c.Vhost == inputs[i].Vhost })
		var err error
		if vhosts[i], err = p.reread(ctx, reviewed[i], inputs[i]); err != nil {
			return nil, err
		}
	}
	shareChanges(vhosts, changes)
	linked, _, err := p.readLinkedVhosts(vhosts, nil)
	if err != nil {
		return nil, err
	}
	if err := p.assessAll(ctx, vhosts, linked); err != nil {
		return nil, err
	}
	for i, v := range vhosts {
		if err := cmp.Or(v.unreviewedSideEffects(reviewed[i], inputs[i]), p.unreviewedPermissions(v)); err != nil {
			return nil, err
		}
	}
	return vhosts, nil
}

func (p planner) reread(ctx context.Context, reviewed []*Change, inputs vhostInputs) (*vhostPlan, error) {
	wanted := scopeOfChanges(reviewed)
	wanted.links = wanted.links || len(inputs.Shovels)+len(inputs.Upstreams) > 0
	v, err := p.read(ctx, inputs.Vhost, wanted)
	if err != nil {
		return nil, err
	}
	if hidden := slices.IndexFunc(reviewed, func(c *Change) bool { return v.unread.hides(c.Kind, c.owner()) }); hidden >= 0 {
		return nil, p.lacksTag(reviewed[hidden])
	}
	if !v.before.exists && !createsVhost(reviewed) {
		return nil, &StaleError{v.name, []string{"the vhost has been deleted"}}
	}
	return v, v.rebase(reviewed, inputs, v.unfinished())
}

func createsVhost(changes []*Change) bool {
	return slices.ContainsFunc(changes, func(c *Change) bool { return c.Kind == topology.KindVhost && c.Action == Create })
}

// unreviewedPermissions finds those that would go with a deleted user and are not in the plan.
func (p planner) unreviewedPermissions(v *vhostPlan) error {
	for _, user := range v.selected(Delete, topology.KindUser) {
		accounts, err := p.snapshot.Accounts()
		if err != nil {
			return err
		}
		for _, vhost := range accounts.VhostsOf(user.Name) {
			isReviewed := func(c *Change) bool { return c.Vhost == vhost && c.ref() == ref{topology.KindPermission, user.Name} }
			if !slices.ContainsFunc(v.everyChange, isReviewed) {
				return &StaleError{v.name, []string{fmt.Sprintf("%s has gained a permission in %s", user.ref(), ref{topology.KindVhost, vhost})}}
			}
		}
	}
	return nil
}

// rebase takes over reviewed changes, if the broker is as they expect. It drops those that are
// already made, so that an interrupted apply can be run again, and adds only the removal of what that left.
func (v *vhostPlan) rebase(reviewed []*Change, inputs vhostInputs, unfinished map[ref]bool) error {
	pins := map[ref]*Object{}
	for _, pinned := range inputs.ReliesOn {
		pins[ref{pinned.Kind, pinned.Name}] = pinned.Object
	}
	v.desired = v.declarations(reviewed, inputs)
	v.setRenames(renamesAmong(filter(reviewed, func(c *Change) bool { return v.before.has(c.ref()) })))
	var stale []string
	for _, change := range reviewed {
		current, action := v.current(change), change.Action
		resumes := change.migrates() && unfinished[change.ref()]
		switch {
		case resumes && (current.equal(change.Before) || current.equal(change.After)):
		case change.isMadeIn(current):
			continue
		case change.Kind == topology.KindPermission && action == Create && createsVhost(reviewed) && current.isCreatorsPermission():
			action = Update
		case !v.givesSecretsOf(change):
			stale = append(stale, change.Subject()+" is not as it was planned: its declaration, a URI in its variable or file, or the credentials that it was to keep have changed")
		case change.Action == Delete && unfinished[change.ref()]:
			stale = append(stale, change.Subject()+" has an unfinished migration")
		case !current.equal(change.Before) || change.Resumes:
			stale = append(stale, describeDrift(change.Subject(), change.Before, current))
		}
		fresh := v.newChange(action, change.ref(), current, change.After)
		fresh.Resumes, fresh.RenamedTo = resumes, change.RenamedTo
		v.changes = append(v.changes, fresh)
		for _, r := range change.refersTo() {
			if was, is := pins[r], v.before.object(r, v.version); was != nil && !was.equal(is) {
				stale = append(stale, describeDrift(r.String(), was, is))
				delete(pins, r)
			}
		}
	}
	v.removeScaffolding(reviewed)
	v.resumeHeld(func(r ref) bool {
		return slices.ContainsFunc(reviewed, func(c *Change) bool { return c.ref() == r || c.renames() && queueRef(c.RenamedTo) == r })
	})
	stale = append(stale, v.missingNewNames()...)
	stale = append(stale, v.unreviewedBindings()...)
	if len(stale) > 0 {
		return &StaleError{v.name, stale}
	}
	v.desired = v.declarations(v.changes, inputs)
	v.project()
	return nil
}

// removeScaffolding deletes the objects of our own that an interrupted run of the reviewed changes has left.
func (v *vhostPlan) removeScaffolding(reviewed []*Change) {
	planned := byRef(v.changes)
	for _, change := range reviewed {
		scaffolding := policyMarker
		switch {
		case change.Kind == topology.KindBinding:
			scaffolding = exchangeRef(seatOf(change.binding()).standIn().Name)
		case !isPolicy(change.Kind) && !change.migrates():
			continue
		}
		if !v.before.has(scaffolding) || planned[scaffolding] != nil {
			continue
		}
		planned[scaffolding] = change
		v.add(Delete, scaffolding, v.before.object(scaffolding, v.version), nil)
		for _, binding := range v.before.bindingsOn(scaffolding) {
			v.addBinding(Delete, binding)
		}
	}
}

func describeDrift(subject string, was, is *Object) string {
	switch {
	case was == nil:
		return subject + " has been created"
	case is == nil:
		return subject + " has been deleted"
	}
	return subject + " has changed in " + fieldNames(differences(was, is))
}

func fieldNames(fields []Field) string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return display.Names(names)
}

func (v *vhostPlan) missingNewNames() (stale []string) {
	planned := byRef(v.changes)
	for _, change := range filter(v.changes, (*Change).renames) {
		if r := queueRef(change.RenamedTo); !v.before.has(r) && planned[r] == nil {
			stale = append(stale, r.String()+" has been deleted")
		}
	}
	return stale
}

// unreviewedBindings finds those that would go with a deleted object and are not in the plan.
func (v *vhostPlan) unreviewedBindings() (stale []string) {
	reviewed := map[topology.BindingID]bool{}
	for _, change := range v.selected(Delete, topology.KindBinding) {
		reviewed[change.binding().ID()] = true
	}
	for _, change := range v.selected(Delete, topology.KindExchange, topology.KindQueue) {
		for _, binding := range v.before.bindingsOn(change.ref()) {
			if !reviewed[binding.ID()] {
				stale = append(stale, fmt.Sprintf("%s has gained the %s", change.ref(), ref{topology.KindBinding, binding.String()}))
			}
		}
	}
	return stale
}

// unreviewedSideEffects finds those that the reviewer was not shown.
func (v *vhostPlan) unreviewedSideEffects(reviewed []*Change, inputs vhostInputs) error {
	shown := map[sideEffect]bool{}
	for _, effect := range inputs.SideEffects {
		shown[effect.identity()] = true
	}
	var stale []string
	for _, effect := range v.sideEffects {
		wasShown := shown[effect.identity()] || inputs.SideEffects == nil && namedByAHazard(effect, reviewed)
		if !wasShown {
			stale = append(stale, effect.cause.Subject()+": "+effect.message)
		}
	}
	if len(stale) > 0 {
		return &StaleError{v.name, stale}
	}
	return nil
}

// namedByAHazard is for a plan from the first release, which has its side effects only in its hazards'
// messages. Those are stored data, and name the object and any bindings in the words that are looked for here.
func namedByAHazard(effect sideEffect, reviewed []*Change) bool {
	object := ref{effect.Kind, effect.Name}.String()
	names := func(h Hazard) bool {
		hasObject := strings.Contains(h.Message, " "+object+" ") || strings.Contains(h.Message, " "+object+",")
		hasBindings := effect.Bindings == 0 || strings.Contains(h.Message, " "+display.Count(effect.Bindings, "binding")+" ")
		return h.Code == effect.Code && hasObject && hasBindings
	}
	return slices.ContainsFunc(reviewed, func(c *Change) bool {
		return (effect.Needs == "" || effect.Needs == c.Name) && slices.ContainsFunc(c.Hazards, names)
	})
}

// declarations rebuilds as much of the file as the projection and the hazards need.
func (v *vhostPlan) declarations(changes []*Change, inputs vhostInputs) *index {
	declared := &topology.Vhost{Name: v.name}
	for _, name := range inputs.AutoDelete {
		if exchange := v.before.exchange(name); exchange != nil {
			declared.Exchanges = append(declared.Exchanges, exchange)
		}
	}
	for _, publisher := range inputs.Publishers {
		declared.Publishers = append(declared.Publishers, &topology.Publisher{Name: publisher.Name, Exchange: publisher.Exchange, Keys: slices.Clone(publisher.Keys), Headers: publisher.Headers, User: publisher.User})
	}
	changed := byRef(changes)
	for kind, names := range map[topology.Kind][]string{topology.KindShovel: inputs.Shovels, topology.KindUpstream: inputs.Upstreams} {
		for _, name := range names {
			if r := (ref{kind, name}); changed[r] == nil && v.before.has(r) {
				v.before.models[r].addTo(declared)
			}
		}
	}
	for _, change := range changes {
		switch models := kindOf(change.Kind).models; {
		case models == nil || change.After == nil:
			continue
		case inputs.withSecrets[change.ref()] != nil:
			inputs.withSecrets[change.ref()].addTo(declared)
		default:
			models.fromObject(change.Name, change.After).addTo(declared)
		}
	}
	keepCredentials(declared, v.before)
	return newIndex(declared)
}
