package apply

import (
	"cmp"
	"slices"

	"github.com/rmqtopo/rmqtopo/apply/internal/links"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// vhostPlan is the part of a plan for one vhost.
type vhostPlan struct {
	name    string
	version topology.Version
	// desired holds, for a saved plan, only what [vhostInputs] records.
	desired, before *index
	after           *topology.Vhost
	changes         []*Change
	unmanaged       []Unmanaged
	// restores put back the declared objects that an auto-delete cascade takes.
	restores []*Change
	// cascaded are the undeclared exchanges that such a cascade takes for good.
	cascaded map[ref]bool
	// cascades are the exchanges that the broker deletes because of each unbind.
	cascades map[*Change][]cascade
	// tightenings are how each policy change could cost queues their messages, were they full enough.
	tightenings map[*Change][]tightening
	// sideEffects are what the changes do to objects that are not in the plan.
	sideEffects []sideEffect
	// state is nil offline, and for a vhost that does not exist.
	state      *broker.State
	migrations []migrate.Unfinished
	// holding are the queues in which unfinished migrations keep messages, and their policies.
	holding *topology.Vhost
	// links is nil until a change calls for them.
	links *links.Links
	// seats are the bindings that each destination of a consistent-hash exchange is left with.
	seats map[seat][]*topology.Binding
	// renames gives the new name of each queue that is to be renamed. In before, its bindings have that
	// name already. unrenamed is then the vhost as it is.
	renames   map[string]string
	unrenamed *index
	// leftOut are the changes that are not targeted, and whole is after with those too.
	leftOut   []*Change
	isLeftOut map[ref]bool
	whole     *topology.Vhost
	// largestGroup is the most queues that one of the new migrations must empty together.
	largestGroup int
	// fence is nil unless the vhost is shut.
	fence *migrate.Fence
	// comparison is made on first use.
	comparison *comparison
	// linked is the vhost on either side, resolved with those that links join it to. It is nil in a plan without links.
	linked *sides
	// outside are the vhosts that links lead to and that the plan does not cover.
	outside []*topology.Vhost

	scope  scope
	unread unread
	// unchecked are the managed objects that the account may not read. One without a name stands for those to prune.
	unchecked []ref
	// account is the broker's own user that is in use. It is empty offline, and with a token.
	account string
	// prunedUsers are the same in every vhost of the plan.
	prunedUsers prunedUsers
	// everyChange has those of all the plan's vhosts. While objects are chosen for pruning, it has only those of shovels.
	everyChange []*Change
}

// Diff compares two topologies with no broker. What updated lacks counts as deleted. The
// plan has the hazards that need no message counts, and cannot be saved or applied.
func Diff(old, updated *topology.Topology) *Plan {
	old = withUsersPlacedAs(old, updated)
	var vhosts []*vhostPlan
	for _, vhost := range updated.Vhosts {
		before := missingVhost(vhost.Name, vhost.Version)
		if existing := old.Vhost(vhost.Name); existing != nil {
			before = newIndex(existing)
		}
		vhosts = append(vhosts, diffFiles(newIndex(vhost), before))
	}
	for _, vhost := range old.Vhosts {
		if updated.Vhost(vhost.Name) == nil {
			vhosts = append(vhosts, diffFiles(missingVhost(vhost.Name, vhost.Version), newIndex(vhost)))
		}
	}
	slices.SortFunc(vhosts, func(a, b *vhostPlan) int { return cmp.Compare(a.name, b.name) })
	joinByLinks(vhosts, old.Others, updated.Others)
	plan := newPlan(nil, vhosts)
	plan.inputs = nil
	return plan
}

// withUsersPlacedAs moves each user to the vhost that has it on the other side. They belong to the
// cluster, so a declaration that goes to another document changes nothing.
func withUsersPlacedAs(old, updated *topology.Topology) *topology.Topology {
	placed := &topology.Topology{}
	byName := map[string]*topology.Vhost{}
	for i, vhost := range slices.Concat(old.Vhosts, old.Others) {
		copied := *vhost
		copied.Users, copied.Limits = nil, filter(vhost.Limits, func(l *topology.Limit) bool { return l.User == "" })
		byName[vhost.Name] = &copied
		if i < len(old.Vhosts) {
			placed.Vhosts = append(placed.Vhosts, &copied)
		} else {
			placed.Others = append(placed.Others, &copied)
		}
	}
	homes := homesOfUsers(updated)
	for _, vhost := range slices.Concat(old.Vhosts, old.Others) {
		for _, user := range vhost.Users {
			home := cmp.Or(byName[homes[user.Name]], byName[vhost.Name])
			home.Users = append(home.Users, user)
			home.Limits = append(home.Limits, filter(vhost.Limits, func(l *topology.Limit) bool { return l.User == user.Name })...)
		}
	}
	return placed
}

// homesOfUsers names the vhost whose documents declare each user.
func homesOfUsers(t *topology.Topology) map[string]string {
	homes := map[string]string{}
	for _, vhost := range slices.Concat(t.Vhosts, t.Others) {
		for _, user := range vhost.Users {
			homes[user.Name] = vhost.Name
		}
	}
	return homes
}

func diffFiles(desired, before *index) *vhostPlan {
	v := &vhostPlan{name: desired.vhost.Name, version: cmp.Or(desired.vhost.Version, topology.DefaultVersion()), desired: desired, before: before}
	v.setRenames(v.declaredRenames())
	before = v.before
	v.diffDeclared()
	for _, r := range before.named {
		if before.manages(r) && !desired.has(r) && !v.isRenamed(r) {
			v.add(Delete, r, before.object(r, v.version), nil)
		}
	}
	for id, binding := range before.bindings {
		if desired.bindings[id] == nil {
			v.addBinding(Delete, binding)
		}
	}
	slices.SortFunc(v.changes, compareChanges)
	v.after = withExternals(desired, before)
	v.assessOffline()
	// From here on, only the two vhosts are read.
	before.vhost = withExternals(before, desired)
	return v
}

// diffDeclared finds what must be created, updated or replaced.
func (v *vhostPlan) diffDeclared() {
	v.diffVhost()
	for _, r := range v.desired.named {
		if !v.desired.manages(r) {
			continue
		}
		switch {
		case !v.before.defines(r):
			v.add(Create, r, nil, v.desired.object(r, v.version))
		case !v.before.models[r].satisfies(v.desired.models[r], v.site()):
			v.changes = append(v.changes, v.differenceIn(r))
		}
	}
	for id, binding := range v.desired.bindings {
		if v.before.bindings[id] == nil {
			v.addBinding(Create, binding)
		}
	}
	v.addRenames()
}

// differenceIn is the change that takes an object from its present form to its declared one.
func (v *vhostPlan) differenceIn(r ref) *Change {
	change := v.newChange(kindOf(r.kind).onDifference, r, v.presentForm(r), v.desired.object(r, v.version))
	if r.kind == topology.KindQueue {
		keepDeliveryLimit(change, v.desired.queue(r.name), v.version)
	}
	return change
}

func (v *vhostPlan) newChange(action Action, r ref, before, after *Object) *Change {
	return &Change{Action: action, Kind: r.kind, Vhost: v.name, Name: r.name, Before: before, After: after, Hazards: []Hazard{}}
}

func (v *vhostPlan) bindingChange(action Action, binding *topology.Binding) *Change {
	change := v.newChange(action, ref{topology.KindBinding, binding.String()}, nil, bindingObject(binding))
	if action == Delete {
		change.Before, change.After = change.After, nil
	}
	return change
}

func (v *vhostPlan) add(action Action, r ref, before, after *Object) {
	v.changes = append(v.changes, v.newChange(action, r, before, after))
}

func (v *vhostPlan) addBinding(action Action, binding *topology.Binding) {
	v.changes = append(v.changes, v.bindingChange(action, binding))
}

// selected returns the changes with that action and one of the kinds.
func (v *vhostPlan) selected(action Action, kinds ...topology.Kind) []*Change {
	return filter(v.changes, func(c *Change) bool { return c.Action == action && slices.Contains(kinds, c.Kind) })
}

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func byRef(changes []*Change) map[ref]*Change {
	found := make(map[ref]*Change, len(changes))
	for _, change := range changes {
		found[change.ref()] = change
	}
	return found
}
