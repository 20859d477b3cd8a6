package graph

import (
	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/topology"
)

// routeBudget bounds the edges that all routes list together. Past it, a dead letter is taken
// to go every way, as one with no fixed key is.
const routeBudget = 200_000

// keyedEdge carries messages that all have one routing key.
type keyedEdge struct {
	*edge
	key string
}

// addRoutes works out where each fixed key goes from its exchange. Without that, every queue
// behind a shared dead-letter exchange would be downstream of every queue before it.
func (b *builder) addRoutes(keyed []keyedEdge) {
	type routeID struct {
		exchange int
		key      string
	}
	routes, matchers, listed := map[routeID]*int{}, map[int]func(string) []int{}, 0
	for _, e := range keyed {
		exchange := b.vhost.Exchange(b.Nodes[e.To].name)
		if exchange == nil || exchange.Type != topology.Direct && exchange.Type != topology.Topic {
			continue
		}
		if len(b.site.LinksFrom(topology.KindExchange, exchange.Name)) > 0 {
			continue // Their bindings are not in the picture.
		}
		id := routeID{e.To, e.key}
		if routes[id] == nil && listed < routeBudget {
			if matchers[e.To] == nil {
				matchers[e.To] = b.matcher(exchange)
			}
			edges := matchers[e.To](e.key)
			if alternate := exchange.AlternateExchange; len(edges) == 0 && alternate.Set {
				edges = []int{b.edges[edgeID{alternateEdge, e.To, b.node(exchangeNode, alternate.Value)}]}
			}
			listed += len(edges)
			routes[id] = new(len(b.Routes))
			b.Routes = append(b.Routes, route{e.To, edges})
		}
		e.Route = routes[id]
	}
}

// matcher returns a function from a key to the edges of the bindings that match it.
func (b *builder) matcher(exchange *topology.ExchangeSettings) func(key string) []int {
	from := b.node(exchangeNode, exchange.Name)
	index := routing.NewIndex(exchange.Type, exchange.Bindings)
	return func(key string) (edges []int) {
		for _, match := range index.Match([]string{key}, nil) {
			edges = append(edges, b.edges[edgeID{bindingEdge, from, b.destination(match.Binding)}])
		}
		return edges
	}
}
