package flow

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

// termReader restates the rules of package routing as sets of messages. It returns the function
// that reads the exchange's bindings, or nil if its routing cannot be followed offline.
func termReader(exchange *topology.ExchangeSettings) func(*topology.Binding) []keyset.Term {
	algorithm := exchange.RoutesAs()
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
	rule := routing.NewHeaderRule(binding.Arguments)
	var terms []keyset.Term
	all := topology.Table{}
	for _, condition := range rule.Conditions {
		all[condition.Name] = condition.Value
		terms = append(terms, keyset.Term{Key: keyset.AnyKey(), Headers: topology.Table{condition.Name: condition.Value}})
	}
	if rule.Any {
		return terms
	}
	return []keyset.Term{{Key: keyset.AnyKey(), Headers: all}}
}
