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
	desired, before *catalog
	after           *topology.Vhost
	changes         []*Change
	unmanaged       []Unmanaged
	// restores put back the declared objects that an auto-delete cascade takes.
	restores []*Change
	// cascaded are the undeclared exchanges that such a cascade takes for good.
	cascaded map[ref]bool
	// cascadeCauses has, for each exchange that a cascade deletes, the unbind that sets it off.
	cascadeCauses map[ref]*Change
	// shifts are the policy changes that could cost a queue its messages, were it full enough.
	shifts map[*Change][]shift
	// state is nil offline, and for a vhost that does not exist.
	state      *broker.State
	migrations []migrate.Unfinished
	// holding are the queues in which unfinished migrations keep messages, and their policies.
	holding *topology.Vhost
	// links is nil until a change calls for them.
	links *links.Links
	// seats are the bindings that each destination of a consistent-hash exchange is left with.
	seats map[seat][]*topology.Binding
	// comparison is made on first use.
	comparison *comparison
}

// Diff compares two topologies with no broker. What updated lacks counts as deleted. The
// plan has the hazards that need no message counts, and cannot be saved or applied.
func Diff(old, updated *topology.Topology) *Plan {
	var vhosts []*vhostPlan
	for _, vhost := range updated.Vhosts {
		before := missingVhost(vhost.Name, vhost.Version)
		if existing := old.Vhost(vhost.Name); existing != nil {
			before = newCatalog(existing)
		}
		vhosts = append(vhosts, diffFiles(newCatalog(vhost), before))
	}
	for _, vhost := range old.Vhosts {
		if updated.Vhost(vhost.Name) == nil {
			vhosts = append(vhosts, diffFiles(missingVhost(vhost.Name, vhost.Version), newCatalog(vhost)))
		}
	}
	slices.SortFunc(vhosts, func(a, b *vhostPlan) int { return cmp.Compare(a.name, b.name) })
	plan := newPlan(nil, vhosts)
	plan.inputs = nil
	return plan
}

func diffFiles(desired, before *catalog) *vhostPlan {
	v := &vhostPlan{name: desired.vhost.Name, version: cmp.Or(desired.vhost.Version, topology.DefaultVersion()), desired: desired, before: before}
	v.diffDeclared()
	for _, r := range before.refs() {
		if before.manages(r) && !desired.has(r) {
			v.add(Delete, r, before.object(r, v.version), nil)
		}
	}
	for id, binding := range before.bindings {
		if desired.bindings[id] == nil {
			v.addBinding(Delete, binding)
		}
	}
	slices.SortFunc(v.changes, compareChanges)
	v.explainReplacements()
	// From here on, only the two vhosts are read.
	v.after, before.vhost = withExternals(desired, before), withExternals(before, desired)
	return v
}

// diffLive follows the rules of ownership.
func (v *vhostPlan) diffLive(prune bool) {
	v.diffDeclared()
	unfinished := v.unfinished()
	v.resume(unfinished)
	// What the broker or a connection owns is neither deleted nor listed.
	owned := missingVhost(v.name, v.version)
	if v.state != nil {
		owned = newCatalog(v.state.Owned)
	}
	untouchable := func(r ref) bool { return owned.manages(r) && !v.desired.has(r) }
	var strays []ref
	for _, r := range v.before.refs() {
		if !v.desired.has(r) && !untouchable(r) {
			strays = append(strays, r)
		}
	}
	doomed, spared := map[ref]bool{}, map[ref]string{}
	if prune {
		doomed, spared = v.choosePruned(filter(strays, func(r ref) bool { return !unfinished[r] && !isRingStandIn(r) }))
	}
	for _, r := range filter(strays, isRingStandIn) {
		// Only the file that declares the destination knows its bindings.
		destination := v.seatHeldBy(r).destination
		doomed[r] = v.desired.manages(destination) || doomed[destination] || !v.before.has(destination)
		spared[r] = "it stands in for " + destination.String() + " while its weight changes; apply the file that declares that"
	}
	if v.before.has(policyMarker) {
		// An account that has no policies to write may lack the tag for this one.
		doomed[policyMarker] = doomed[policyMarker] || len(v.migrations) > 0 || len(v.desired.policies) > 0 || prune
		spared[policyMarker] = "an apply that was writing policies did not finish; run it again"
	}
	for r := range unfinished {
		if !v.desired.manages(r) {
			spared[r] = "its migration is unfinished; apply the file that declares it, with --migrate"
			if v.desired.has(r) { // an external object, which is otherwise not listed
				strays = append(strays, r)
			}
		}
	}
	for _, r := range strays {
		if doomed[r] {
			v.add(Delete, r, v.before.object(r, v.version), nil)
		} else {
			v.unmanaged = append(v.unmanaged, Unmanaged{r.kind, v.name, r.name, spared[r]})
		}
	}
	v.diffExtraBindings(doomed, untouchable)
	slices.SortFunc(v.changes, compareChanges)
	slices.SortStableFunc(v.unmanaged, func(a, b Unmanaged) int {
		return cmp.Or(compareKinds(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
}

func (v *vhostPlan) diffExtraBindings(doomed map[ref]bool, untouchable func(ref) bool) {
	named := map[string]bool{}
	for _, binding := range v.desired.vhost.Bindings {
		named[binding.Source] = true
	}
	for _, binding := range v.before.vhost.Bindings {
		source, destination := sourceOf(binding), destinationOf(binding)
		switch {
		case v.desired.bindings[binding.ID()] != nil:
		case doomed[source] || doomed[destination]:
			v.addBinding(Delete, binding)
		case untouchable(source) && !named[source.name] || untouchable(destination):
		case !v.before.has(source) || !v.before.has(destination):
		case v.desired.manages(destination) && !v.desired.keepsExtraBindings(destination) && (v.desired.has(source) || named[source.name]):
			v.addBinding(Delete, binding)
		default:
			v.unmanaged = append(v.unmanaged, Unmanaged{Kind: topology.KindBinding, Vhost: v.name, Name: binding.String()})
		}
	}
}

// diffDeclared finds what must be created, updated or replaced.
func (v *vhostPlan) diffDeclared() {
	v.diffVhost()
	for _, r := range v.desired.refs() {
		if !v.desired.manages(r) {
			continue
		}
		before, after := v.before.object(r, v.version), v.desired.object(r, v.version)
		if !v.before.manages(r) {
			v.add(Create, r, nil, after)
			continue
		}
		if r.kind == topology.KindQueue && (v.desired.queues[r.name].UnlimitedDeliveries || v.before.queues[r.name].UnlimitedDeliveries) {
			v.acceptEitherUnlimited(before, after)
		}
		switch {
		case before.equal(after):
		case r.kind == topology.KindQueue || r.kind == topology.KindExchange:
			v.add(Replace, r, before, after)
		default:
			v.add(Update, r, before, after)
		}
	}
	for id, binding := range v.desired.bindings {
		if v.before.bindings[id] == nil {
			v.addBinding(Create, binding)
		}
	}
}

// acceptEitherUnlimited keeps a queue that was declared on 3.13 from being replaced after an upgrade.
func (v *vhostPlan) acceptEitherUnlimited(before, after *Object) {
	const limit = "x-delivery-limit"
	if topology.MeansUnlimitedDeliveries(before.Arguments[limit], v.version) && topology.MeansUnlimitedDeliveries(after.Arguments[limit], v.version) {
		after.Arguments[limit] = before.Arguments[limit]
	}
}

func (v *vhostPlan) diffVhost() {
	r, stated := ref{topology.KindVhost, v.name}, statedFields(v.desired.vhost)
	switch {
	case !v.desired.exists:
		v.add(Delete, r, statedFields(v.before.vhost), nil)
	case !v.before.exists:
		v.add(Create, r, nil, stated)
	case !vhostObject(v.before.vhost, stated).equal(stated):
		v.add(Update, r, vhostObject(v.before.vhost, stated), stated)
	}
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
	index := make(map[ref]*Change, len(changes))
	for _, change := range changes {
		index[change.ref()] = change
	}
	return index
}
