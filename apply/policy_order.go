package apply

import (
	"cmp"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/topology"
)

// policyWrites are in an order that keeps a low-priority policy from winning for a moment.
func (v *vhostPlan) policyWrites() []*Change {
	writes := filter(v.changes, func(c *Change) bool { return isPolicy(c.Kind) && c.Action != Delete })
	slices.SortStableFunc(writes, func(a, b *Change) int { return cmp.Compare(valueOf(b.After.Priority), valueOf(a.After.Priority)) })
	return writes
}

// splitPolicyWrites picks out the new policies that apply to new objects alone. They come before the
// bindings, or a new queue would expire and drop messages without its dead-letter exchange.
// The rest come after, when the routes that they name are there.
func (v *vhostPlan) splitPolicyWrites() (early, late []*Change) {
	writes := v.policyWrites()
	if len(writes) == 0 {
		return nil, nil
	}
	created := &topology.Vhost{Version: v.version}
	for _, change := range v.selected(Create, topology.KindExchange, topology.KindQueue) {
		if change.Kind == topology.KindQueue {
			created.Queues = append(created.Queues, change.After.queue(change.Name))
		} else {
			created.Exchanges = append(created.Exchanges, change.After.exchange(change.Name))
		}
	}
	onExisting, onCreated := matchingAny(writes, *v.before.vhost), matchingAny(writes, *created)
	isEarly := func(c *Change) bool { return c.Action == Create && onCreated[c] && !onExisting[c] }
	return filter(writes, isEarly), filter(writes, func(c *Change) bool { return !isEarly(c) })
}

// matchingAny returns the writes whose policy may apply to one of the vhost's objects.
func matchingAny(writes []*Change, probe topology.Vhost) map[*Change]bool {
	owners, found := map[*topology.Policy]*Change{}, map[*Change]bool{}
	probe.Policies, probe.OperatorPolicies, probe.Bindings = nil, nil, nil
	for _, change := range writes {
		policy := &topology.Policy{Pattern: valueOf(change.After.Pattern), ApplyTo: change.After.ApplyTo}
		probe.Policies, owners[policy] = append(probe.Policies, policy), change
	}
	note := func(choice topology.PolicyChoice) {
		for _, policy := range contenders(choice) {
			found[owners[policy]] = true
		}
	}
	resolved := topology.Resolve(&probe)
	for _, queue := range resolved.Queues {
		note(queue.Policy)
	}
	for _, exchange := range resolved.Exchanges {
		note(exchange.Policy)
	}
	return found
}

// contenders are the policies that may apply, and nil if there is no winner.
func contenders(choice topology.PolicyChoice) []*topology.Policy {
	return slices.Concat(choice.Tied, choice.Undecided, []*topology.Policy{choice.Winner})
}

// policyDeletions are lowest priority first, for the same reason.
func (v *vhostPlan) policyDeletions() []*Change {
	deletions := v.selected(Delete, topology.KindPolicy, topology.KindOperatorPolicy)
	slices.SortStableFunc(deletions, func(a, b *Change) int { return cmp.Compare(valueOf(a.Before.Priority), valueOf(b.Before.Priority)) })
	return deletions
}

func isPolicy(kind topology.Kind) bool {
	return kind == topology.KindPolicy || kind == topology.KindOperatorPolicy
}

// shift is one queue's settings on either side of one policy change.
type shift struct {
	cause         *Change
	before, after *topology.QueueSettings
}

// policyShifts replays the policy changes one at a time, in the order of the apply: a state
// that lasts a millisecond is enough to trim a queue.
func (v *vhostPlan) policyShifts() []shift {
	writes, deletions := v.policyWrites(), v.policyDeletions()
	if len(writes)+len(deletions) == 0 {
		return nil
	}
	matched := v.queuesMatchedBy(slices.Concat(writes, deletions))
	live := &topology.Vhost{Version: v.version, Policies: v.before.vhost.Policies, OperatorPolicies: v.before.vhost.OperatorPolicies}
	var shifts []shift
	for _, change := range writes {
		shifts = append(shifts, replay(live, change, matched[change])...)
	}
	// By the time that policies are deleted, queues have been replaced.
	changed := byRef(v.changes)
	for _, deletion := range deletions {
		var queues []*topology.Queue
		for _, queue := range matched[deletion] {
			if change := changed[queueRef(queue.Name)]; change == nil || change.After == nil {
				queues = append(queues, queue)
			} else {
				queues = append(queues, change.After.queue(queue.Name))
			}
		}
		shifts = append(shifts, replay(live, deletion, queues)...)
	}
	return shifts
}

func applyPolicyChange(live *topology.Vhost, change *Change) {
	list := policiesOf(live, change.Kind)
	*list = filter(*list, func(p *topology.Policy) bool { return p.Name != change.Name })
	if change.After != nil {
		*list = append(*list, change.After.policy(change.Name))
	}
}

// replay makes one policy change in live, and returns the shifts that threaten one of the queues.
// Where several policies may apply, the broker can go from any of them to any other.
func replay(live *topology.Vhost, change *Change, queues []*topology.Queue) []shift {
	before := *live
	applyPolicyChange(live, change)
	if len(queues) == 0 {
		return nil
	}
	after := *live
	before.Queues, after.Queues = queues, queues

	var shifts []shift
	old := topology.Resolve(&before).Queues
	for i, queue := range topology.Resolve(&after).Queues {
		if sameCandidates(old[i].Policy, queue.Policy) && sameCandidates(old[i].OperatorPolicy, queue.OperatorPolicy) {
			continue
		}
		for _, was := range effective.Possible(old[i], live.Version) {
			for _, is := range effective.Possible(queue, live.Version) {
				shifts = append(shifts, shift{change, was, is})
			}
		}
	}
	return filter(shifts, func(s shift) bool { return len(s.threats()) > 0 })
}

func winnerName(queue *topology.QueueSettings, kind topology.Kind) string {
	winner := queue.Policy.Winner
	if kind == topology.KindOperatorPolicy {
		winner = queue.OperatorPolicy.Winner
	}
	return valueOf(winner).Name
}

func policiesOf(vhost *topology.Vhost, kind topology.Kind) *[]*topology.Policy {
	if kind == topology.KindOperatorPolicy {
		return &vhost.OperatorPolicies
	}
	return &vhost.Policies
}

// queuesMatchedBy returns, for each change, the only queues whose settings it can touch:
// those whose names its old or new pattern matches.
func (v *vhostPlan) queuesMatchedBy(changes []*Change) map[*Change][]*topology.Queue {
	probe := &topology.Vhost{Version: v.version, Queues: v.before.vhost.Queues}
	owners := map[*topology.Policy]*Change{}
	for _, change := range changes {
		for _, side := range []*Object{change.Before, change.After} {
			if side != nil {
				pattern := &topology.Policy{Pattern: valueOf(side.Pattern), ApplyTo: "all"}
				probe.Policies, owners[pattern] = append(probe.Policies, pattern), change
			}
		}
	}
	matched := map[*Change][]*topology.Queue{}
	for _, queue := range topology.Resolve(probe).Queues {
		// The probes have one priority, so all that match are tied.
		for _, pattern := range contenders(queue.Policy) {
			if change := owners[pattern]; change != nil {
				matched[change] = append(matched[change], queue.Queue)
			}
		}
	}
	for change, queues := range matched {
		matched[change] = slices.Compact(queues)
	}
	return matched
}
