package graph

import (
	"maps"
	"slices"
	"strconv"

	"github.com/rmqtopo/rmqtopo/simulate"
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
	byKey := map[string][]int{}
	for _, binding := range exchange.Bindings {
		byKey[binding.Key] = append(byKey[binding.Key], b.edges[edgeID{bindingEdge, from, b.destination(binding)}])
	}
	if exchange.Type == topology.Direct {
		return func(key string) []int { return byKey[key] }
	}
	return topicMatcher(byKey)
}

// topicMatcher asks the simulator, on a vhost of one exchange with a queue for each pattern.
func topicMatcher(byPattern map[string][]int) func(key string) []int {
	const name = "patterns"
	vhost := &topology.Vhost{Exchanges: []*topology.Exchange{{Name: name, Type: topology.Topic}}}
	byQueue := map[string][]int{}
	bind := func(pattern string, edges []int) {
		queue := strconv.Itoa(len(byQueue))
		byQueue[queue] = edges
		vhost.Queues = append(vhost.Queues, &topology.Queue{Name: queue, Type: topology.Classic})
		vhost.Bindings = append(vhost.Bindings, &topology.Binding{Source: name, Destination: queue, DestinationKind: topology.KindQueue, Key: pattern})
	}
	bind("#", nil) // spares the simulator its search for near misses
	for _, pattern := range slices.Sorted(maps.Keys(byPattern)) {
		bind(pattern, byPattern[pattern])
	}
	simulator := simulate.New(topology.Resolve(vhost))
	return func(key string) []int {
		trace, err := simulator.Run(topology.Scenario{Message: topology.Message{Exchange: name, Key: key}})
		if err != nil {
			return nil // no message can have this key
		}
		var edges []int
		for _, queue := range trace.Routed {
			edges = append(edges, byQueue[queue]...)
		}
		return edges
	}
}
