package apply

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Drift is a setting that a declared queue or exchange does not run with as the topology says, because of a policy that it lacks.
type Drift struct {
	Vhost string        `json:"vhost"`
	Kind  topology.Kind `json:"kind"`
	Name  string        `json:"name"`
	// Setting is spelt as in a policy's definition.
	Setting string `json:"setting"`
	// Declared and Effective are as in a [topology.Table], and nil where the setting has no value.
	Declared  any `json:"declared"`
	Effective any `json:"effective"`
	// Policy gives the effective value, or wins over the policy that would give the declared one.
	Policy     string        `json:"policy"`
	PolicyKind topology.Kind `json:"policy_kind"`
	// Uncertain says that another policy may apply instead, as in a tie.
	Uncertain bool `json:"uncertain,omitempty"`
}

// driftCheck compares each object under all the broker's policies, and under those that the file knows.
type driftCheck struct {
	*vhostPlan
	all, known effective.Policies
	lacked     map[*topology.Policy]topology.Kind
	found      []Drift
}

func (v *vhostPlan) drift() []Drift {
	c := &driftCheck{vhostPlan: v, lacked: map[*topology.Policy]topology.Kind{}}
	policies, operatorPolicies := c.keepKnown(topology.KindPolicy, v.after.Policies), c.keepKnown(topology.KindOperatorPolicy, v.after.OperatorPolicies)
	if len(c.lacked) == 0 {
		return nil
	}
	c.all, c.known = effective.NewPolicies(v.version, v.after.Policies, v.after.OperatorPolicies), effective.NewPolicies(v.version, policies, operatorPolicies)
	for _, exchange := range v.after.Exchanges {
		if v.desired.manages(exchangeRef(exchange.Name)) {
			c.checkExchange(exchange)
		}
	}
	for _, queue := range v.after.Queues {
		if v.desired.manages(queueRef(queue.Name)) {
			c.checkQueue(queue)
		}
	}
	order := func(a, b Drift) int {
		return cmp.Or(compareKinds(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Setting, b.Setting),
			compareKinds(a.PolicyKind, b.PolicyKind), cmp.Compare(a.Policy, b.Policy))
	}
	slices.SortStableFunc(c.found, order)
	return slices.CompactFunc(c.found, func(a, b Drift) bool { return order(a, b) == 0 })
}

// keepKnown notes the others as lacked.
func (c *driftCheck) keepKnown(kind topology.Kind, policies []*topology.Policy) (known []*topology.Policy) {
	for _, policy := range policies {
		if r := (ref{kind, policy.Name}); c.desired.has(r) || r == policyMarker {
			known = append(known, policy)
		} else {
			c.lacked[policy] = kind
		}
	}
	return known
}

func (c *driftCheck) checkExchange(exchange *topology.Exchange) {
	candidates := effective.Candidates(c.all.Exchange(exchange).Policy)
	for _, policy := range candidates {
		if c.lacked[policy] != "" {
			actual := exchange.Under(topology.PolicyChoice{Winner: policy})
			c.compare(exchangeRef(exchange.Name), effective.WithPolicyKeysOfExchange(c.known.Exchange(exchange)), effective.WithPolicyKeysOfExchange(actual),
				winners{policy: policy, uncertain: len(candidates) > 1})
		}
	}
}

func (c *driftCheck) checkQueue(queue *topology.Queue) {
	possible := effective.Possible(c.all.Queue(queue), c.version)
	for _, actual := range possible {
		if under := (winners{actual.Policy.Winner, actual.OperatorPolicy.Winner, len(possible) > 1}); c.lacked[under.policy] != "" || c.lacked[under.operator] != "" {
			c.compare(queueRef(queue.Name), effective.WithPolicyKeysOfQueue(c.known.Queue(queue)), effective.WithPolicyKeysOfQueue(actual), under)
		}
	}
}

// winners are the policies that an object may be under. Either may be nil.
type winners struct {
	policy, operator *topology.Policy
	uncertain        bool
}

func (c *driftCheck) compare(r ref, declared, actual effective.Values, under winners) {
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(declared)), maps.Keys(actual)) {
		was, is := declared[name], actual[name]
		if cause := c.causeOf(was, is, under); cause != nil && !topology.EqualValues(was.Value, is.Value) {
			c.found = append(c.found, Drift{c.name, r.kind, r.name, name, was.Value, is.Value, cause.Name, c.lacked[cause], under.uncertain})
		}
	}
}

// causeOf is the lacked policy that gives the value, or else the one that has displaced its source. It is nil if there is none.
func (c *driftCheck) causeOf(declared, actual effective.Value, under winners) *topology.Policy {
	suspects := []*topology.Policy{actual.From.Policy}
	switch declared.From.Kind {
	case topology.FromPolicy:
		suspects = append(suspects, under.policy)
	case topology.FromOperatorPolicy:
		suspects = append(suspects, under.operator)
	default:
		// One setting can void another, as an overflow mode does at-least-once dead-lettering.
		suspects = append(suspects, under.policy, under.operator)
	}
	if i := slices.IndexFunc(suspects, func(policy *topology.Policy) bool { return c.lacked[policy] != "" }); i >= 0 {
		return suspects[i]
	}
	return nil
}
