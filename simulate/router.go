package simulate

import (
	"slices"
	"sync"

	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Simulator runs messages through one vhost, and along its links into its peers. It indexes an exchange
// when a message first reaches it, so keep it for many runs. It is safe for concurrent use.
type Simulator struct {
	resolved *topology.Resolved
	web      *link.Web
	// sites are those that a message can get to, this vhost first.
	sites   []*link.Site
	routers sync.Map // *topology.ExchangeSettings to *router
	// routesOnDeaths reports whether some binding reads x-first-death-* or x-last-death-*.
	routesOnDeaths func() bool
	refusals       func() map[*topology.Declaration]topology.Refusal
	// size is the number of queues and exchanges in the sites.
	size func() int
}

// New returns a simulator for the vhost, under the rules of its version.
func New(resolved *topology.Resolved) *Simulator {
	s := &Simulator{resolved: resolved, web: link.Around(resolved)}
	s.sites = s.web.Downstream()
	s.routesOnDeaths = sync.OnceValue(func() bool {
		return slices.ContainsFunc(s.sites, func(site *link.Site) bool { return routing.ReadsDeathMarks(site.Declared.Vhost) })
	})
	s.refusals = sync.OnceValue(func() map[*topology.Declaration]topology.Refusal {
		byObject := map[*topology.Declaration]topology.Refusal{}
		for _, site := range s.web.Connected() {
			for _, refusal := range slices.Backward(site.Declared.Refusals()) {
				byObject[refusal.Object] = refusal
			}
		}
		return byObject
	})
	s.size = sync.OnceValue(func() (size int) {
		for _, site := range s.sites {
			size += len(site.Declared.Queues) + len(site.Declared.Exchanges)
		}
		return size
	})
	return s
}

// router matches an exchange's own bindings, and those that links have on it.
type router struct {
	*routing.Index
	linkOf map[*topology.Binding]*link.Link
}

func (s *Simulator) router(site *link.Site, exchange *topology.ExchangeSettings) *router {
	kept, found := s.routers.Load(exchange)
	if !found {
		r, bindings := &router{linkOf: map[*topology.Binding]*link.Link{}}, slices.Clip(exchange.Bindings)
		for _, tap := range site.Taps(exchange.Name) {
			r.linkOf[tap.Binding] = tap.Link
			bindings = append(bindings, tap.Binding)
		}
		r.Index = routing.NewIndex(exchange.RoutesAs(), bindings)
		kept, _ = s.routers.LoadOrStore(exchange, r)
	}
	typed, _ := kept.(*router)
	return typed
}
