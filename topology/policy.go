package topology

import (
	"cmp"
	"slices"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/pattern"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
)

var applyToValues = []string{"all", "exchanges", "queues", "classic_queues", "quorum_queues", "streams"}

var applyToQueueType = map[string]QueueType{"classic_queues": Classic, "quorum_queues": Quorum, "streams": Stream}

// PolicySet is a list of policies, or of operator policies, ready for matching.
// It is not safe for concurrent use.
type PolicySet struct {
	// matchers are in order of priority, highest first.
	matchers []policyMatcher
	index    pattern.Index
}

type policyMatcher struct {
	*Policy
	pattern     *pattern.Pattern
	allowance   *time.Duration
	unsupported map[QueueType][]string
}

// NewPolicySet prepares the policies for matching under the rules of that version.
// [Resolve] does the same for a whole vhost.
func NewPolicySet(policies []*Policy, version Version) *PolicySet {
	return newPolicySet(policies, setting.In(cmp.Or(version, DefaultVersion())), new(pattern.Allowance))
}

func newPolicySet(policies []*Policy, rows setting.Rows, allowance *time.Duration) *PolicySet {
	policies = slices.DeleteFunc(slices.Clone(policies), (*Policy).isOnlyName)
	matchers := make([]policyMatcher, len(policies))
	for i, policy := range policies {
		matchers[i] = policyMatcher{policy, pattern.Compile(policy.Pattern), allowance, map[QueueType][]string{}}
		for _, key := range policy.Definition.Keys() {
			for _, queueType := range []QueueType{Classic, Quorum, Stream} {
				if supported := rows.Get(key).InPolicy; supported != 0 && !supported.Has(string(queueType)) {
					matchers[i].unsupported[queueType] = append(matchers[i].unsupported[queueType], key)
				}
			}
		}
	}
	slices.SortFunc(matchers, func(a, b policyMatcher) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	})
	patterns := make([]*pattern.Pattern, len(matchers))
	for i := range matchers {
		patterns[i] = matchers[i].pattern
	}
	return &PolicySet{matchers, pattern.NewIndex(patterns)}
}

// ForExchange says which of the policies the broker would apply to the exchange.
func (s *PolicySet) ForExchange(exchange *Exchange) PolicyChoice {
	var choice PolicyChoice
	for _, i := range s.index.Candidates(exchange.Name) {
		if policy := &s.matchers[i]; facts.AppliesToExchanges(policy.ApplyTo) {
			choice.consider(policy, exchange.Name, "")
		}
	}
	return choice
}

// ForQueue says which of the policies the broker would apply to the queue.
func (s *PolicySet) ForQueue(queue *Queue) PolicyChoice {
	var choice PolicyChoice
	for _, i := range s.index.Candidates(queue.Name) {
		if policy := &s.matchers[i]; policy.ApplyTo == "all" || policy.ApplyTo == "queues" || applyToQueueType[policy.ApplyTo] == queue.Type {
			choice.consider(policy, queue.Name, queue.Type)
		}
	}
	return choice
}

func (c *PolicyChoice) consider(policy *policyMatcher, name string, queueType QueueType) {
	matches, err := policy.pattern.Match(name, policy.allowance)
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
