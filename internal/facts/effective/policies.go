package effective

import (
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Policies are a vhost's policies and operator policies, ready to be tried on objects that may not be in it.
type Policies struct {
	version            topology.Version
	ordinary, operator *topology.PolicySet
}

// NewPolicies takes either list as nil.
func NewPolicies(version topology.Version, policies, operatorPolicies []*topology.Policy) Policies {
	return Policies{version, topology.NewPolicySet(policies, version), topology.NewPolicySet(operatorPolicies, version)}
}

// Queue returns what the queue would run with.
func (p Policies) Queue(q *topology.Queue) *topology.QueueSettings {
	return q.Under(p.ordinary.ForQueue(q), p.operator.ForQueue(q), p.version)
}

// Exchange returns what the exchange would run with.
func (p Policies) Exchange(x *topology.Exchange) *topology.ExchangeSettings {
	return x.Under(p.ordinary.ForExchange(x))
}

// OperatorPolicyOf returns the operator policy that matches an exchange. It sets nothing there,
// but a change of it restarts the exchange's federation links.
func (p Policies) OperatorPolicyOf(x *topology.Exchange) topology.PolicyChoice {
	return p.operator.ForExchange(x)
}

// Rivals are the policies that the broker may have chosen in place of the winner.
func Rivals(choice topology.PolicyChoice) []*topology.Policy {
	rivals := slices.Clone(choice.Tied)
	for _, policy := range choice.Undecided {
		if choice.Winner == nil || policy.Priority >= choice.Winner.Priority {
			rivals = append(rivals, policy)
		}
	}
	return rivals
}

// Candidates are the winner, which is nil if there is none, and its [Rivals].
func Candidates(choice topology.PolicyChoice) []*topology.Policy {
	return append([]*topology.Policy{choice.Winner}, Rivals(choice)...)
}

// MayHavePolicy reports whether any policy may apply.
func MayHavePolicy(choice topology.PolicyChoice) bool {
	return choice.Winner != nil || len(choice.Undecided) > 0
}

// Possible gives the queue's settings under each policy and operator policy that may apply.
func Possible(q *topology.QueueSettings, version topology.Version) []*topology.QueueSettings {
	policies, operatorPolicies := Candidates(q.Policy), Candidates(q.OperatorPolicy)
	if len(policies) == 1 && len(operatorPolicies) == 1 {
		return []*topology.QueueSettings{q}
	}
	var possible []*topology.QueueSettings
	for _, policy := range policies {
		for _, operatorPolicy := range operatorPolicies {
			settings := q.Under(topology.PolicyChoice{Winner: policy}, topology.PolicyChoice{Winner: operatorPolicy}, version)
			settings.Bindings = q.Bindings
			possible = append(possible, settings)
		}
	}
	return possible
}

// PossibleAlternates names each exchange that may be the alternate of this one.
func PossibleAlternates(x *topology.ExchangeSettings) (names []string) {
	for _, policy := range Candidates(x.Policy) {
		if alternate := x.Under(topology.PolicyChoice{Winner: policy}).AlternateExchange; alternate.Set {
			names = append(names, alternate.Value)
		}
	}
	return slices.Compact(names)
}

// ActsOn reports whether a policy key can do anything to a queue, or to an exchange.
func ActsOn(key string, kind topology.Kind) bool {
	if kind == topology.KindExchange {
		return setting.ActsOn(key, setting.Exchanges)
	}
	return setting.ActsOn(key, setting.Queues)
}

// DifferFor reports whether two policies would do different things to that kind of object. Either may be nil.
func DifferFor(kind topology.Kind, a, b *topology.Policy) bool {
	return !definitionFor(kind, a).Equal(definitionFor(kind, b))
}

func definitionFor(kind topology.Kind, policy *topology.Policy) topology.Table {
	if policy == nil {
		return nil
	}
	definition := maps.Clone(policy.Definition)
	maps.DeleteFunc(definition, func(key string, _ any) bool { return !ActsOn(key, kind) })
	return definition
}
