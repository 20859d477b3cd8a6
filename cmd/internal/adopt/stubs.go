package adopt

import (
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/lifetime"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/topology"
)

// addStubs declares as external what the part names and does not take.
func (p *part) addStubs() {
	for _, s := range p.shares {
		// An object's targets depend on policies, of which validate sees the part's and the broker runs all.
		s.stubHandovers(topology.Resolve(s.Vhost))
		s.stubHandovers(s.whole)
		s.stubNamed()
		s.stubPolicies()
		for _, l := range filter(link.DefinedIn(s.whole), p.dependsOn) {
			p.stubEnd(l.From)
			p.stubEnd(l.To)
		}
	}
}

func (p *part) dependsOn(l *link.Link) bool {
	if l.IsFederation() {
		return !l.Unasked && p.choice.takes(l.Name) && p.choice.takes(l.To.Name)
	}
	return !l.Unasked && p.choice.takes(l.Name)
}

func (p *part) stubEnd(end link.End) {
	if s := p.shareOf(end.Vhost); s != nil {
		s.stub(end.Kind, end.Name)
	}
}

func (s *share) stubHandovers(view *topology.Resolved) {
	for _, queue := range filter(view.Queues, func(q *topology.QueueSettings) bool { return s.choice.takes(q.Name) }) {
		for _, target := range effective.Handovers(queue, view.Version) {
			s.stub(target.Kind, target.Name)
		}
	}
	for _, exchange := range filter(view.Exchanges, func(e *topology.ExchangeSettings) bool { return s.choice.takes(e.Name) }) {
		for _, alternate := range effective.PossibleAlternates(exchange) {
			s.stub(topology.KindExchange, alternate)
		}
	}
}

func (s *share) stubNamed() {
	for _, binding := range s.Bindings {
		s.stub(topology.KindExchange, binding.Source)
	}
	for _, policy := range s.Policies {
		for _, key := range []string{setting.DeadLetterExchange, setting.AlternateExchange} {
			if name, given := policy.Definition[key].(string); given {
				s.stub(topology.KindExchange, name)
			}
		}
	}
	for _, permission := range s.TopicPermissions {
		s.stub(topology.KindExchange, permission.Exchange)
	}
	for _, publisher := range s.Publishers {
		s.stub(topology.KindExchange, publisher.Exchange)
		s.stubUser(publisher.User)
	}
}

// stubPolicies accepts the policies of other parts that may be in force on this one's objects, which would otherwise be drift.
func (s *share) stubPolicies() {
	inForce := map[*topology.Policy]bool{}
	note := func(object string, choices ...topology.PolicyChoice) {
		for _, choice := range choices {
			for _, policy := range effective.Candidates(choice) {
				inForce[policy] = inForce[policy] || s.choice.takes(object)
			}
		}
	}
	for _, queue := range s.whole.Queues {
		note(queue.Name, queue.Policy, queue.OperatorPolicy)
	}
	for _, exchange := range filter(s.whole.Exchanges, func(e *topology.ExchangeSettings) bool { return !e.Builtin() }) {
		note(exchange.Name, exchange.Policy)
	}
	stubs := func(policies []*topology.Policy) (stubs []*topology.Policy) {
		for _, policy := range filter(policies, func(p *topology.Policy) bool { return inForce[p] && !s.choice.takes(p.Name) }) {
			stubs = append(stubs, &topology.Policy{Name: policy.Name, External: true})
		}
		return stubs
	}
	s.Policies, s.OperatorPolicies = append(s.Policies, stubs(s.whole.Vhost.Policies)...), append(s.OperatorPolicies, stubs(s.whole.Vhost.OperatorPolicies)...)
}

// stub passes over a name that the whole lacks too, so that lint still reports it.
func (s *share) stub(kind topology.Kind, name string) {
	object := lifetime.Object{Kind: kind, Name: name}
	if s.choice.takes(name) || s.stubbed[object] {
		return
	}
	s.stubbed[object] = true
	if queue := s.whole.Queue(name); kind == topology.KindQueue && queue != nil {
		s.Queues = append(s.Queues, &topology.Queue{Name: name, Type: queue.Type, Durable: true, External: true})
	}
	if exchange := s.whole.Exchange(name); kind == topology.KindExchange && exchange != nil && !exchange.Builtin() {
		// The other arguments say how a plugin's exchange reads a binding.
		arguments := maps.Clone(exchange.Arguments)
		delete(arguments, setting.AlternateExchange)
		s.Exchanges = append(s.Exchanges, &topology.Exchange{Name: name, Type: exchange.Type, Durable: true, External: true, Arguments: arguments})
	}
}

func (s *share) stubUser(name string) {
	if name != "" && !s.choice.takes(name) && !slices.ContainsFunc(s.Users, func(u *topology.User) bool { return u.Name == name }) {
		s.Users = append(s.Users, &topology.User{Name: name, External: true})
	}
}
