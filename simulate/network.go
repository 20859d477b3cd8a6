package simulate

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/simulate/internal/flow"
	"github.com/rmqtopo/rmqtopo/simulate/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

// readBindings is the [flow.Reader]: it restates the router's rules as sets of messages.
func readBindings(exchange *topology.ExchangeSettings) func(*topology.Binding) []keyset.Term {
	algorithm, _ := routingType(exchange.Exchange)
	if algorithm == topology.ConsistentHash && !slices.ContainsFunc(exchange.Bindings, func(b *topology.Binding) bool {
		return b.Destination != exchange.Bindings[0].Destination || b.DestinationKind != exchange.Bindings[0].DestinationKind
	}) {
		algorithm = topology.Fanout // with one destination there is nothing to choose
	}
	switch algorithm {
	case topology.Direct:
		return func(b *topology.Binding) []keyset.Term { return []keyset.Term{{Key: keyset.Literal(b.Key)}} }
	case topology.Topic:
		return func(b *topology.Binding) []keyset.Term { return []keyset.Term{{Key: keyset.Topic(b.Key)}} }
	case topology.Fanout:
		return func(*topology.Binding) []keyset.Term { return []keyset.Term{{Key: keyset.AnyKey()}} }
	case topology.Headers:
		return headerTerms
	}
	return nil
}

func headerTerms(binding *topology.Binding) []keyset.Term {
	rule := newHeaderRule(binding.Arguments)
	var terms []keyset.Term
	all := topology.Table{}
	for _, condition := range rule.conditions {
		all[condition.name] = condition.value
		terms = append(terms, keyset.Term{Key: keyset.AnyKey(), Headers: topology.Table{condition.name: condition.value}})
	}
	if rule.any {
		return terms
	}
	return []keyset.Term{{Key: keyset.AnyKey(), Headers: all}}
}

// Undecided is a place where reasoning over all keys has no answer, so that something may be missed.
type Undecided struct {
	Vhost string        `json:"vhost"`
	Kind  topology.Kind `json:"kind"`
	Name  string        `json:"name"`
	// Reason is [UncertainLimit] for the work limit, or [UncertainExchangeType].
	Reason UncertaintyKind `json:"reason"`
}

func undecidedAt(resolved *topology.Resolved, place flow.Place, reason UncertaintyKind) Undecided {
	return Undecided{resolved.Vhost.Name, place.Kind, place.Name, reason}
}
