package adopt

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/topology"
)

// deadEndRules report messages that the broker hands to an exchange which has no route for them.
var deadEndRules = []string{"dead-letter-unroutable", "alternate-ineffective", "shovel-unroutable"}

// addRoutes mends the dead ends that the split has made, with stubs that carry other parts' bindings.
// Two files then declare each such binding, so none is repeated without a fault that calls for it.
func (p *part) addRoutes(added []fault) {
	for _, f := range filter(added, func(f fault) bool { return slices.Contains(deadEndRules, f.rule) }) {
		s := p.shareOf(f.vhost)
		switch f.kind {
		case topology.KindQueue:
			s.followDeadLetters(f.name)
		case topology.KindExchange:
			s.followAlternates(s.whole.Exchange(f.name), nil, map[string]bool{})
		case topology.KindShovel:
			p.followShovel(s, f.name)
		default:
		}
	}
}

func (s *share) followDeadLetters(queue string) {
	for _, possible := range effective.Possible(s.whole.Queue(queue), s.whole.Version) {
		var key *string
		if possible.DeadLetterRoutingKey.Set {
			key = &possible.DeadLetterRoutingKey.Value
		}
		s.follow(possible.DeadLetterExchange.Value, key, map[string]bool{})
	}
}

func (p *part) followShovel(home *share, name string) {
	for _, shovel := range filter(home.Shovels, func(s *topology.Shovel) bool { return s.Name == name }) {
		l := link.OfShovel(home.Name, shovel)
		if s := p.shareOf(l.To.Vhost); s != nil && l.To.Kind == topology.KindExchange {
			s.follow(l.To.Name, l.Key, map[string]bool{})
		}
	}
}

// follow takes nil for any key. It stops at another part's exchange, where lint counts a message as routed.
func (s *share) follow(name string, key *string, seen map[string]bool) {
	exchange := s.whole.Exchange(name)
	if exchange == nil || seen[name] {
		return
	}
	seen[name] = true
	if !exchange.Builtin() && !s.choice.takes(name) {
		s.stub(topology.KindExchange, name)
		return
	}
	for _, binding := range exchange.Bindings {
		if key != nil && !routing.AdmitsKey(exchange.RoutesAs(), binding.Key, *key) {
			continue
		}
		s.borrow(binding)
		if binding.DestinationKind == topology.KindExchange {
			s.follow(binding.Destination, key, seen)
		}
	}
	s.followAlternates(exchange, key, seen)
}

func (s *share) followAlternates(exchange *topology.ExchangeSettings, key *string, seen map[string]bool) {
	for _, alternate := range effective.PossibleAlternates(exchange) {
		s.follow(alternate, key, seen)
	}
}

func (s *share) borrow(binding *topology.Binding) {
	if s.choice.takes(binding.Destination) || s.borrowed[binding] {
		return
	}
	s.borrowed[binding] = true
	s.Bindings = append(s.Bindings, binding)
	s.stub(binding.DestinationKind, binding.Destination)
}
