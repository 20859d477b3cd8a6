package apply

import (
	"cmp"
	"slices"

	"github.com/rmqtopo/rmqtopo/topology"
)

// diffLive compares the file with a broker, where other people have objects too.
func (v *vhostPlan) diffLive(prune bool) {
	v.diffDeclared()
	unfinished := v.unfinished()
	v.resume(unfinished)
	v.resumeHeld(v.desired.manages)
	resumed := byRef(filter(v.changes, func(c *Change) bool { return c.Resumes }))
	// What the broker or a connection owns is neither deleted nor listed.
	owned := missingVhost(v.name, v.version)
	if v.state != nil {
		owned = newIndex(v.state.Owned)
	}
	untouchable := func(r ref) bool { return owned.manages(r) && !v.desired.has(r) }
	var undeclared []ref
	for _, r := range v.before.named {
		if !v.desired.has(r) && !untouchable(r) && !v.isRenamed(r) && resumed[r] == nil && !v.isNoConcern(r) {
			undeclared = append(undeclared, r)
		}
	}
	pruned, spared := map[ref]bool{}, map[ref]string{}
	if prune {
		pruned, spared = v.choosePruned(filter(undeclared, func(r ref) bool { return !unfinished[r] && !isRingStandIn(r) }))
	}
	for _, r := range filter(undeclared, isRingStandIn) {
		// Only the file that declares the destination knows its bindings.
		destination := v.seatHeldBy(r).destination
		pruned[r] = v.desired.manages(destination) || pruned[destination] || !v.before.has(destination)
		spared[r] = "it stands in for " + destination.String() + " while its weight changes; apply the file that declares that"
	}
	if v.before.has(policyMarker) {
		// An account that has no policies to write may lack the tag for this one.
		writesPolicies := slices.ContainsFunc(v.desired.named, func(r ref) bool { return isPolicy(r.kind) && v.desired.manages(r) })
		pruned[policyMarker] = pruned[policyMarker] || len(v.migrations) > 0 || writesPolicies || prune
		spared[policyMarker] = "an apply that was writing policies did not finish; run it again"
	}
	for r := range unfinished {
		if resumed[r] == nil {
			spared[r] = "its migration is unfinished; apply the file that declares it, with --migrate"
			if v.desired.has(r) { // an external object, which is otherwise not listed
				undeclared = append(undeclared, r)
			}
		}
	}
	for _, r := range undeclared {
		if pruned[r] {
			v.add(Delete, r, v.before.object(r, v.version), nil)
		} else {
			v.unmanaged = append(v.unmanaged, Unmanaged{r.kind, v.name, r.name, spared[r]})
		}
	}
	v.diffExtraBindings(pruned, untouchable)
	slices.SortFunc(v.changes, compareChanges)
	slices.SortStableFunc(v.unmanaged, func(a, b Unmanaged) int {
		return cmp.Or(compareKinds(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
}

// isNoConcern is true of a link that was read only to follow messages, and of the limits of someone else's user.
func (v *vhostPlan) isNoConcern(r ref) bool {
	return isLink(r.kind) && !v.scope.ownsLinks || r.kind == topology.KindLimit && v.desired.external(ref{topology.KindUser, v.before.models[r].owner()})
}

// diffExtraBindings sorts the bindings that the file lacks into those that are its to delete and those that are not.
func (v *vhostPlan) diffExtraBindings(pruned map[ref]bool, untouchable func(ref) bool) {
	named := map[string]bool{}
	for _, binding := range v.desired.vhost.Bindings {
		named[binding.Source] = true
	}
	for _, binding := range v.before.vhost.Bindings {
		source, destination := sourceOf(binding), destinationOf(binding)
		declared := v.desired.bindings[binding.ID()] != nil
		// A binding on an object of the broker or of a live connection is not listed, unless the file binds to that source too.
		hasEnds := v.before.has(source) && (v.before.has(destination) || v.oldNameOf(destination) != "")
		hidden := untouchable(source) && !named[source.name] || untouchable(destination) || !hasEnds
		knowsSource := v.desired.has(source) || named[source.name]
		switch {
		case declared:
			continue
		case pruned[source] || pruned[destination]:
			v.addBinding(Delete, binding)
		case hidden:
			continue
		case v.desired.manages(destination) && !v.desired.keepsExtraBindings(destination) && knowsSource:
			v.addBinding(Delete, binding)
		default:
			v.unmanaged = append(v.unmanaged, Unmanaged{Kind: topology.KindBinding, Vhost: v.name, Name: binding.String()})
		}
	}
}
