package simulate

import (
	"slices"
	"sync"

	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Simulator runs messages through one vhost. It indexes an exchange when a message first
// reaches it, so keep it for many runs. It is safe for concurrent use.
type Simulator struct {
	resolved *topology.Resolved
	indexes  sync.Map // *topology.ExchangeSettings to *routing.Index
	// routesOnDeaths reports whether some binding reads x-first-death-* or x-last-death-*.
	routesOnDeaths func() bool
	refusals       func() map[*topology.Declaration]topology.Refusal
}

// New returns a simulator for the vhost, under the rules of its version.
func New(resolved *topology.Resolved) *Simulator {
	s := &Simulator{resolved: resolved}
	s.routesOnDeaths = sync.OnceValue(func() bool { return routing.ReadsDeathMarks(resolved.Vhost) })
	s.refusals = sync.OnceValue(func() map[*topology.Declaration]topology.Refusal {
		byObject := map[*topology.Declaration]topology.Refusal{}
		for _, refusal := range slices.Backward(resolved.Refusals()) {
			byObject[refusal.Object] = refusal
		}
		return byObject
	})
	return s
}

func (s *Simulator) index(exchange *topology.ExchangeSettings) *routing.Index {
	index, found := s.indexes.Load(exchange)
	if !found {
		index, _ = s.indexes.LoadOrStore(exchange, routing.NewIndex(exchange.RoutesAs(), exchange.Bindings))
	}
	typed, _ := index.(*routing.Index)
	return typed
}
