package topology

import (
	"cmp"
	"slices"
	"strings"
)

var applyToValues = []string{"all", "exchanges", "queues", "classic_queues", "quorum_queues", "streams"}

var applyToQueueType = map[string]QueueType{"classic_queues": Classic, "quorum_queues": Quorum, "streams": Stream}

// policySet holds policies ready for matching, highest priority first.
type policySet []policyMatcher

type policyMatcher struct {
	*Policy
	pattern     *namePattern
	unsupported map[QueueType][]string
}

func newPolicySet(policies []*Policy, version Version) policySet {
	set := make(policySet, len(policies))
	for i, policy := range policies {
		set[i] = policyMatcher{policy, compileNamePattern(policy.Pattern), map[QueueType][]string{}}
		for _, key := range policy.Definition.Keys() {
			for _, queueType := range []QueueType{Classic, Quorum, Stream} {
				if voidsPolicy(key, queueType, version) {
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

// voidsPolicy reports whether the key makes a whole policy pass over queues of that type.
func voidsPolicy(key string, queueType QueueType, version Version) bool {
	switch key {
	case "message-ttl", "expires", "max-length", "overflow", "dead-letter-exchange", "dead-letter-routing-key":
		return queueType == Stream
	case "delivery-limit", "dead-letter-strategy", "max-in-memory-length", "max-in-memory-bytes", "target-group-size":
		return queueType != Quorum
	case "max-age", "stream-max-segment-size-bytes", "initial-cluster-size":
		return queueType != Stream
	case "queue-mode", "queue-master-locator":
		return queueType != Classic
	case "queue-leader-locator":
		return queueType == Classic && !version.AtLeast(4, 0)
	}
	return strings.HasPrefix(key, "ha-") && queueType != Classic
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
	matches, err := policy.pattern.match(name)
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
