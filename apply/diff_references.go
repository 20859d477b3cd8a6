package apply

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/topology"
)

// readLinkedVhosts reads the vhosts outside the plan that its links lead to, and those that their links
// lead to in turn. One that the account may not read is taken from the input, if that has it.
func (p planner) readLinkedVhosts(vhosts []*vhostPlan, setAside []*topology.Vhost) (linked []*topology.Vhost, missing map[string]bool, err error) {
	missing = map[string]bool{}
	seen := map[string]bool{"": true}
	var wanted []string
	for _, v := range vhosts {
		seen[v.name] = true
		wanted = slices.Concat(wanted, linkedVhosts(v.before.vhost), linkedVhosts(v.after))
	}
	for _, other := range setAside {
		if slices.ContainsFunc(linkedVhosts(other), func(name string) bool { return name != "" && seen[name] }) {
			wanted = append(wanted, other.Name)
		}
	}
	for i := 0; i < len(wanted); i++ {
		name := wanted[i]
		if seen[name] {
			continue
		}
		seen[name] = true
		switch vhost, err := p.snapshot.Vhost(name); {
		case err == nil:
			linked = append(linked, vhost)
			wanted = append(wanted, linkedVhosts(vhost)...)
		case errors.Is(err, broker.ErrNotFound):
			missing[name] = true
		case broker.IsDenied(err):
			linked = append(linked, filter(setAside, func(other *topology.Vhost) bool { return other.Name == name })...)
		default:
			return nil, nil, err
		}
	}
	return linked, missing, nil
}

// linkedVhosts has "" for each end on another broker.
func linkedVhosts(vhost *topology.Vhost) (names []string) {
	for _, shovel := range vhost.Shovels {
		l := link.OfShovel(vhost.Name, shovel)
		names = append(names, l.From.Vhost, l.To.Vhost)
	}
	for _, upstream := range vhost.Upstreams {
		names = append(names, link.PlaceOfUpstream(vhost.Name, upstream).Vhost)
	}
	return names
}

// references is all that the changes of one vhost can refer to outside it, once the plan is carried out.
type references struct {
	// vhosts are indexed on first use.
	vhosts        map[string]func() *index
	missingVhosts map[string]bool
	hasUser       func(name string) bool
	problems      topology.Problems
}

// checkReferences finds the permissions and links that the broker would refuse, or that could never run.
func (p planner) checkReferences(vhosts []*vhostPlan, linked []*topology.Vhost, missingVhosts map[string]bool) topology.Problems {
	r := references{vhosts: map[string]func() *index{}, missingVhosts: missingVhosts}
	for _, vhost := range linked {
		r.vhosts[vhost.Name] = sync.OnceValue(func() *index { return newIndex(vhost) })
	}
	created := map[string]bool{}
	for _, v := range vhosts {
		r.vhosts[v.name] = sync.OnceValue(func() *index { return newIndex(v.after) })
		r.missingVhosts[v.name] = !v.before.exists && len(v.changes) == 0
		for _, change := range v.selected(Create, topology.KindUser) {
			created[change.Name] = true
		}
	}
	r.hasUser = func(name string) bool {
		accounts, _ := p.snapshot.Accounts() // They have been read, or no permission would change.
		return created[name] || accounts.User(name) != nil
	}
	for _, v := range vhosts {
		for _, change := range filter(v.changes, func(c *Change) bool { return c.After != nil }) {
			r.check(v, change)
		}
	}
	return r.problems
}

func (r *references) report(pos topology.Position, fix, format string, arguments ...any) {
	r.problems = append(r.problems, topology.Problem{Rule: "schema", Pos: pos, Message: fmt.Sprintf(format, arguments...), Fix: fix})
}

func (r *references) check(v *vhostPlan, c *Change) {
	switch declared := v.desired.models[c.ref()]; c.Kind {
	case topology.KindPermission, topology.KindTopicPermission:
		if !r.hasUser(c.owner()) {
			r.report(declared.declaration().Pos, "declare it under users", "%s is neither in the file nor on the broker", ref{topology.KindUser, c.owner()})
		}
	case topology.KindShovel:
		shovel := link.OfShovel(v.name, valueIn[topology.Shovel](declared))
		r.checkEnd(shovel.From, shovel.Declares(setting.Source), shovel.At("from"))
		r.checkEnd(shovel.To, shovel.Declares(setting.Destination), shovel.At("to"))
	case topology.KindUpstream:
		upstream := valueIn[topology.Upstream](declared)
		r.checkEnd(link.End{Place: link.PlaceOfUpstream(v.name, upstream)}, true, upstream.Pos)
	default:
	}
}

func (r *references) checkEnd(end link.End, declaresQueue bool, pos topology.Position) {
	const message = "%s is neither in the plan nor on the broker"
	switch vhost := r.vhosts[end.Vhost]; {
	case end.Assumed:
		return
	case r.missingVhosts[end.Vhost]:
		r.report(pos, "declare it, or have its owner create it first", message, ref{topology.KindVhost, end.Vhost})
	case vhost == nil || end.Kind == "" || end.Kind == topology.KindQueue && declaresQueue:
		return
	case !vhost().has(ref{end.Kind, end.Name}):
		r.report(pos, "declare it, or have its owner create it first", message, end.String()+" "+end.Where())
	}
}
