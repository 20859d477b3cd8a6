package apply

import (
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/topology"
)

// phase is a moment in an apply. The order puts every new route in place before anything
// starts to use it, and before an old one goes.
type phase int

const (
	// phaseCluster has what is outside any vhost, such as the vhost itself. It comes before a new vhost is locked.
	phaseCluster phase = iota
	// phaseNarrowGrants has the topic permissions that must be there before a permission is.
	phaseNarrowGrants
	// phaseGrant has the permissions and limits that allow more.
	phaseGrant
	phaseDeleteShovelsEarly
	phaseDeclare
	phaseRemovePolicyMarker
	phaseEarlyPolicies
	phaseBindFromNew
	phaseBindFromExisting
	phasePolicies
	phaseReplaceExchanges
	phaseBindFromReplaced
	phaseReplaceQueues
	phaseBindResumed
	// phaseUpstreamSets restarts every link, so it comes before new ones start.
	phaseUpstreamSets
	// phaseLinks comes when their ends are there and routed. A link declares a missing end in a form of its own.
	phaseLinks
	phaseDeleteLinks
	// phaseDeletePolicies comes before the unbinds, as a policy may still send dead letters down a route that is about to go.
	phaseDeletePolicies
	phaseRemoveStandIns
	phaseChangeWeights
	phaseUnbind
	phaseDeleteQueues
	phaseDeleteExchanges
	// phaseRevoke has the permissions and limits that allow less.
	phaseRevoke
	// phaseLift deletes topic permissions, which allows more to a user that still has its permission.
	phaseLift
	phaseDeleteUsers
	// phaseWithItsEnd is never run. It has the bindings that the broker deletes with one of their ends.
	phaseWithItsEnd
)

// workers is how many of the phase's changes may be made at once.
func (p phase) workers() int {
	switch p {
	case phaseDeclare, phaseBindFromNew, phaseBindFromExisting, phaseBindFromReplaced, phaseBindResumed,
		phaseUnbind, phaseDeleteQueues, phaseDeleteExchanges:
		return broker.Workers
	default:
		return 1
	}
}

// schedule is what a kind may go by when it picks a change's phase.
type schedule struct {
	*vhostPlan
	named         map[ref]*Change
	earlyPolicies map[*Change]bool
}

// changeTo is zero for an object that stays as it is.
func (s *schedule) changeTo(r ref) Change { return valueOf(s.named[r]) }

// phases sorts the changes into their phases, each in its order.
func (v *vhostPlan) phases() map[phase][]*Change {
	s := &schedule{v, byRef(filter(v.changes, func(c *Change) bool { return c.Kind != topology.KindBinding })), v.earlyPolicies()}
	phases := map[phase][]*Change{}
	for _, change := range append(filter(v.changes, func(c *Change) bool { return !isPolicy(c.Kind) }), v.policyChanges()...) {
		p := kindOf(change.Kind).writer.phase(s, change)
		phases[p] = append(phases[p], change)
	}
	return phases
}
