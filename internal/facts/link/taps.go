package link

import (
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Tap is a binding that a link has on an exchange, and through which it gets messages.
type Tap struct {
	Link *Link
	// Binding has a source, a key and arguments.
	Binding *topology.Binding
}

// unknowableKey stands for the name of a shovel's own queue, which is its binding key if it is given none.
const unknowableKey = facts.ServerNamedPrefix + "(the shovel's own queue)"

// Taps returns the bindings of links on one of the site's exchanges.
func (s *Site) Taps(exchange string) []Tap {
	links := s.LinksFrom(topology.KindExchange, exchange)
	if len(links) == 0 || exchange == "" {
		return nil
	}
	if kept, found := s.taps.Load(exchange); found {
		taps, _ := kept.([]Tap)
		return taps
	}
	var taps []Tap
	for i, l := range links {
		// Two links between the same exchanges have one queue upstream, and so bring one copy.
		sharesQueue := func(other *Link) bool {
			return other.IsFederation() && other.To.Vhost == l.To.Vhost && other.To.Name == l.To.Name
		}
		switch {
		case !l.IsFederation():
			taps = append(taps, Tap{l, l.shovelBinding()})
		case !slices.ContainsFunc(links[:i], sharesQueue):
			for _, binding := range s.web.copiedBindings(l) {
				taps = append(taps, Tap{l, binding})
			}
		}
	}
	s.taps.Store(exchange, taps)
	return taps
}

func (l *Link) shovelBinding() *topology.Binding {
	binding := &topology.Binding{Source: l.From.Name, Key: unknowableKey}
	if l.HasBindingKey() {
		binding.Key = *l.BindingKey
	}
	return binding
}

// HasBindingKey is false for a shovel from an exchange that binds with the name of its own queue. The broker
// puts that in the place of an empty key too.
func (l *Link) HasBindingKey() bool { return l.BindingKey != nil && *l.BindingKey != "" }

// maxWays bounds the ways through a mesh of links that are searched for bindings, shortest first.
const maxWays = 10_000

// copiedBindings gives what a federation link binds upstream: the bindings of its own exchange, and
// those that other links have copied to that one in turn.
func (w *Web) copiedBindings(first *Link) (copies []*topology.Binding) {
	type way struct {
		last *Link
		left []string
	}
	visited, copied := map[*Link]bool{}, map[topology.BindingID]bool{}
	ways := []way{{first, nil}}
	for i := 0; i < len(ways) && i < maxWays; i++ {
		l := ways[i].last
		if !l.Admits(ways[i].left) {
			continue
		}
		downstream := w.SiteOf(l.To)
		var bindings []*topology.Binding
		if !visited[l] {
			bindings = slices.Clone(downstream.Resolved().Exchange(l.To.Name).Bindings)
		}
		visited[l] = true
		left := append(slices.Clone(ways[i].left), l.From.Vhost)
		for _, next := range downstream.LinksFrom(topology.KindExchange, l.To.Name) {
			if next.IsFederation() {
				ways = append(ways, way{next, left})
			} else {
				bindings = append(bindings, next.shovelBinding())
			}
		}
		for _, binding := range bindings {
			if upstream := first.copyOf(binding); !copied[upstream.ID()] {
				copied[upstream.ID()] = true
				copies = append(copies, upstream)
			}
		}
	}
	return copies
}

// copyOf adds the link's own argument, which a headers exchange reads as a condition under x-match all-with-x.
func (l *Link) copyOf(binding *topology.Binding) *topology.Binding {
	arguments := topology.Table{facts.BoundFromArgument: []any{}}
	maps.Copy(arguments, binding.Arguments)
	return &topology.Binding{Source: l.From.Name, Key: binding.Key, Arguments: arguments}
}
