package apply

import (
	"cmp"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/topology"
)

// policyChanges are in the order in which they are made: the writes, then the deletions.
func (v *vhostPlan) policyChanges() []*Change {
	changes := filter(v.changes, func(c *Change) bool { return isPolicy(c.Kind) })
	slices.SortStableFunc(changes, comparePolicyChanges)
	return changes
}

// comparePolicyChanges keeps a low-priority policy from winning for a moment: it is written last, and deleted first.
func comparePolicyChanges(a, b *Change) int {
	switch {
	case a.Action != Delete && b.Action != Delete:
		return cmp.Compare(valueOf(b.After.Priority), valueOf(a.After.Priority))
	case a.Action == Delete && b.Action == Delete:
		return cmp.Compare(valueOf(a.Before.Priority), valueOf(b.Before.Priority))
	case a.Action == Delete:
		return 1
	default:
		return -1
	}
}

// earlyPolicies are the new policies that apply to new objects alone. They come before the
// bindings, or a new queue would expire and drop messages without its dead-letter exchange.
// The rest come after, when the routes that they name are there.
func (v *vhostPlan) earlyPolicies() map[*Change]bool {
	early := map[*Change]bool{}
	newPolicies := v.selected(Create, topology.KindPolicy, topology.KindOperatorPolicy)
	if len(newPolicies) == 0 {
		return early
	}
	existing, created := v.compared().before, v.selected(Create, topology.KindExchange, topology.KindQueue)
	for _, change := range newPolicies {
		reach := v.reachOf(change.After)
		onCreated := slices.ContainsFunc(created, func(c *Change) bool {
			if c.Kind == topology.KindQueue {
				return effective.MayHavePolicy(reach.ForQueue(c.After.queue(c.Name)))
			}
			return effective.MayHavePolicy(reach.ForExchange(c.After.exchange(c.Name)))
		})
		early[change] = onCreated &&
			!slices.ContainsFunc(existing.Queues, func(q *topology.QueueSettings) bool { return effective.MayHavePolicy(reach.ForQueue(q.Queue)) }) &&
			!slices.ContainsFunc(existing.Exchanges, func(x *topology.ExchangeSettings) bool { return effective.MayHavePolicy(reach.ForExchange(x.Exchange)) })
	}
	return early
}

// reachOf matches whatever one of these forms of a policy names, whether or not it would win there. A form may be nil.
func (v *vhostPlan) reachOf(forms ...*Object) *topology.PolicySet {
	var patterns []*topology.Policy
	for _, form := range forms {
		if form != nil {
			patterns = append(patterns, &topology.Policy{Pattern: valueOf(form.Pattern), ApplyTo: form.ApplyTo})
		}
	}
	return topology.NewPolicySet(patterns, v.version)
}

// policyState is a vhost's policies at one moment of an apply.
type policyState struct {
	version            topology.Version
	ordinary, operator []*topology.Policy
}

func (v *vhostPlan) livePolicies() policyState {
	return policyState{v.version, v.before.vhost.Policies, v.before.vhost.OperatorPolicies}
}

// after returns the state once the change is made. The other policies stay the same objects.
func (p policyState) after(change *Change) policyState {
	list := &p.ordinary
	if change.Kind == topology.KindOperatorPolicy {
		list = &p.operator
	}
	*list = filter(*list, func(policy *topology.Policy) bool { return policy.Name != change.Name })
	if change.After != nil {
		*list = append(*list, change.After.policy(change.Name))
	}
	return p
}

func (p policyState) prepared() effective.Policies {
	return effective.NewPolicies(p.version, p.ordinary, p.operator)
}

// sameCandidates relies on a change making a new policy, and leaving the others as they are.
func sameCandidates(a, b topology.PolicyChoice) bool {
	return slices.Equal(effective.Candidates(a), effective.Candidates(b))
}

// tightening is one queue's settings on either side of a policy change that could cost it messages.
type tightening struct {
	before, after *topology.QueueSettings
}

// findTightenings goes through the policy changes one at a time, in the order of the apply:
// a state that lasts a millisecond is enough to trim a queue.
func (v *vhostPlan) findTightenings() map[*Change][]tightening {
	found := map[*Change][]tightening{}
	changes := v.policyChanges()
	if len(changes) == 0 {
		return found
	}
	before, replaced := v.livePolicies(), byRef(v.selected(Replace, topology.KindQueue))
	for _, change := range changes {
		reach := v.reachOf(change.Before, change.After)
		var queues []*topology.Queue
		for _, queue := range v.before.vhost.Queues {
			// By the time that policies are deleted, queues have been replaced.
			if replacement := replaced[queueRef(queue.Name)]; replacement != nil && change.Action == Delete {
				queue = replacement.After.queue(queue.Name)
			}
			if name := v.renames[queue.Name]; name != "" && change.Action == Delete {
				queue = v.queueAfter(name)
			}
			if effective.MayHavePolicy(reach.ForQueue(queue)) {
				queues = append(queues, queue)
			}
		}
		after := before.after(change)
		found[change] = tighteningsBetween(before, after, queues)
		before = after
	}
	return found
}

// tighteningsBetween allows for ties: where several policies may apply, the broker can go from any of them to any other.
func tighteningsBetween(before, after policyState, queues []*topology.Queue) (found []tightening) {
	if len(queues) == 0 {
		return nil
	}
	policiesBefore, policiesAfter := before.prepared(), after.prepared()
	for _, queue := range queues {
		old, updated := policiesBefore.Queue(queue), policiesAfter.Queue(queue)
		if sameCandidates(old.Policy, updated.Policy) && sameCandidates(old.OperatorPolicy, updated.OperatorPolicy) {
			continue
		}
		for _, was := range effective.Possible(old, before.version) {
			for _, is := range effective.Possible(updated, after.version) {
				found = append(found, tightening{was, is})
			}
		}
	}
	return filter(found, func(t tightening) bool { return len(t.losses()) > 0 })
}
