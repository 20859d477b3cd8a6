package topology

import (
	"cmp"
	"slices"
	"time"
)

var applyToValues = []string{"all", "exchanges", "queues", "classic_queues", "quorum_queues", "streams"}

var applyToQueueType = map[string]QueueType{"classic_queues": Classic, "quorum_queues": Quorum, "streams": Stream}

// policySet holds policies ready for matching, highest priority first.
type policySet []policyMatcher

type policyMatcher struct {
	*Policy
	pattern     *namePattern
	allowance   *time.Duration
	unsupported map[QueueType][]string
}

func newPolicySet(policies []*Policy, keys map[string]brokerKey, allowance *time.Duration) policySet {
	set := make(policySet, len(policies))
	for i, policy := range policies {
		set[i] = policyMatcher{policy, compileNamePattern(policy.Pattern), allowance, map[QueueType][]string{}}
		for _, key := range policy.Definition.Keys() {
			for _, queueType := range []QueueType{Classic, Quorum, Stream} {
				if supported := keys[key].policy; supported != 0 && !supported.has(queueType) {
					set[i].unsupported[queueType] = append(set[i].unsupported[queueType], key)
				}
			}
		}
	}
	slices.SortFunc(set, func(a, b policyMatcher) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	})
	return set
}

func (set policySet) forExchange(exchange *Exchange) PolicyChoice {
	var choice PolicyChoice
	for i := range set {
		if policy := &set[i]; policy.ApplyTo == "all" || policy.ApplyTo == "exchanges" {
			choice.consider(policy, exchange.Name, "")
		}
	}
	return choice
}

func (set policySet) forQueue(queue *Queue) PolicyChoice {
	var choice PolicyChoice
	for i := range set {
		if policy := &set[i]; policy.ApplyTo == "all" || policy.ApplyTo == "queues" || applyToQueueType[policy.ApplyTo] == queue.Type {
			choice.consider(policy, queue.Name, queue.Type)
		}
	}
	return choice
}

func (c *PolicyChoice) consider(policy *policyMatcher, name string, queueType QueueType) {
	matches, err := policy.pattern.match(name, policy.allowance)
	switch {
	case err != nil:
		c.Undecided = append(c.Undecided, policy.Policy)
	case !matches:
	case len(policy.unsupported[queueType]) > 0:
		c.Skipped = append(c.Skipped, SkippedPolicy{policy.Policy, policy.unsupported[queueType]})
	case c.Winner == nil:
		c.Winner = policy.Policy
	case c.Winner.Priority == policy.Priority:
		c.Tied = append(c.Tied, policy.Policy)
	default:
		c.Shadowed = append(c.Shadowed, policy.Policy)
	}
}
