package simulate

import (
	"slices"
	"sync"

	"github.com/rmqtopo/rmqtopo/topology"
)

// Simulator runs messages through one vhost. It indexes an exchange when a message first
// reaches it, so keep it for many runs. It is safe for concurrent use.
type Simulator struct {
	resolved *topology.Resolved
	indexes  sync.Map // *topology.ExchangeSettings to *exchangeIndex
	// routesOnDeaths reports whether some binding reads x-first-death-* or x-last-death-*.
	routesOnDeaths func() bool
	refusals       func() map[*topology.Declaration]topology.Refusal
}

// New returns a simulator for the vhost, under the rules of its version.
func New(resolved *topology.Resolved) *Simulator {
	s := &Simulator{resolved: resolved}
	s.routesOnDeaths = sync.OnceValue(func() bool {
		return slices.ContainsFunc(resolved.Vhost.Bindings, func(binding *topology.Binding) bool {
			return len(binding.Arguments) > 0 && slices.ContainsFunc(newHeaderRule(binding.Arguments).conditions,
				func(condition headerCondition) bool { return isDeathHeader(condition.name) })
		})
	})
	s.refusals = sync.OnceValue(func() map[*topology.Declaration]topology.Refusal {
		byObject := map[*topology.Declaration]topology.Refusal{}
		for _, refusal := range slices.Backward(resolved.Refusals()) {
			byObject[refusal.Object] = refusal
		}
		return byObject
	})
	return s
}

// routingType is the algorithm that an exchange routes by. Only the four built-in types can
// be followed offline.
func routingType(exchange *topology.Exchange) (algorithm topology.ExchangeType, known bool) {
	switch algorithm = exchange.RoutesAs(); algorithm {
	case topology.Direct, topology.Fanout, topology.Topic, topology.Headers:
		return algorithm, true
	}
	return algorithm, false
}

// exchangeIndex finds an exchange's matching bindings. Its numbers are positions in bindings.
type exchangeIndex struct {
	algorithm topology.ExchangeType
	bindings  []*topology.Binding
	direct    map[string][]int
	topic     topicNode
	headers   []headerRule
}

func (s *Simulator) index(exchange *topology.ExchangeSettings) *exchangeIndex {
	index, found := s.indexes.Load(exchange)
	if !found {
		index, _ = s.indexes.LoadOrStore(exchange, newExchangeIndex(exchange))
	}
	typed, _ := index.(*exchangeIndex)
	return typed
}

func newExchangeIndex(exchange *topology.ExchangeSettings) *exchangeIndex {
	index := &exchangeIndex{bindings: exchange.Bindings, direct: map[string][]int{}}
	index.algorithm, _ = routingType(exchange.Exchange)
	for i, binding := range exchange.Bindings {
		switch index.algorithm {
		case topology.Direct:
			index.direct[binding.Key] = append(index.direct[binding.Key], i)
		case topology.Topic:
			index.topic.insert(binding.Key, i)
		case topology.Headers:
			index.headers = append(index.headers, newHeaderRule(binding.Arguments))
		}
	}
	return index
}

// match is a binding that matches, with the first of the message's keys that it matches.
type match struct {
	binding *topology.Binding
	key     string
}

// match returns the matching bindings in the order of the input. If the algorithm is not
// known, that is all of them, since any may match.
func (x *exchangeIndex) match(keys []string, headers topology.Table) []match {
	var matches []match
	if x.algorithm != topology.Direct && x.algorithm != topology.Topic {
		for i, binding := range x.bindings {
			if x.algorithm != topology.Headers || x.headers[i].matches(headers) {
				matches = append(matches, match{binding, keys[0]})
			}
		}
		return matches
	}
	keyOf := map[int]string{}
	var positions []int
	for _, key := range keys {
		found := x.direct[key]
		if x.algorithm == topology.Topic {
			found = x.topic.match(key, nil)
		}
		for _, position := range found {
			if _, seen := keyOf[position]; !seen {
				keyOf[position] = key
				positions = append(positions, position)
			}
		}
	}
	slices.Sort(positions)
	for _, position := range positions {
		matches = append(matches, match{x.bindings[position], keyOf[position]})
	}
	return matches
}
