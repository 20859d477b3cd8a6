package flow

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Effect is what a change does to some messages.
type Effect string

// The effects.
const (
	Lost       Effect = "lost"
	Gained     Effect = "gained"
	Unroutable Effect = "unroutable"
)

// Subject is an effect on the publishes to an exchange, or on the dead letters of a queue.
type Subject struct {
	Effect Effect
	Source Place
	// Queue is "" for Unroutable.
	Queue string
}

// Evidence shows that an effect is real.
type Evidence struct {
	Example keyset.Message
	// Stranded says that the example reaches no queue after the change.
	Stranded bool
	// Publishers are the declared ones that send such messages. The example is the first one's.
	Publishers []string
}

// Comparison is every difference in routing between two networks.
type Comparison struct {
	Changes map[Subject]*Evidence
	// Undecided holds true for a place that is opaque, and false for one over the work limit.
	Undecided map[Place]bool

	before, after *Network
	senders       map[string]*senders
}

// side looks for messages that get somewhere in one network and not in the other.
type side struct {
	*Comparison
	effect   Effect
	from, to *Network
	seen     map[examinedSet]bool
	// dropped are the links to exchanges that the other network lacks.
	dropped map[*Link]bool
	// atRisk holds, for each dead-letter exchange, the keys and queues that may be affected.
	atRisk map[*Exchange]*risks
}

type examinedSet struct {
	exchange *Exchange
	queue    *Queue
	set      keyset.ID
}

// Compare starts from each edge that one network has and the other lacks, and follows it
// down to queues and up to exchanges. No other message can fare differently.
func Compare(before, after *Network) *Comparison {
	before.readsDeaths = before.readsDeaths || after.readsDeaths
	after.readsDeaths = before.readsDeaths
	before.adoptPublishers(after)
	after.adoptPublishers(before)
	c := &Comparison{Changes: map[Subject]*Evidence{}, Undecided: map[Place]bool{}, before: before, after: after, senders: map[string]*senders{}}
	sides := []*side{{Comparison: c, effect: Lost, from: before, to: after}, {Comparison: c, effect: Gained, from: after, to: before}}
	for _, s := range sides {
		s.compareExchanges()
	}
	c.compareDeadLettering(sides)
	return c
}

// adoptPublishers adds those that only other declares, as a live broker declares none.
func (n *Network) adoptPublishers(other *Network) {
	own := map[string]bool{}
	for _, publisher := range n.publishers {
		own[publisher.Name] = true
	}
	others := slices.DeleteFunc(slices.Clone(other.publishers), func(p *topology.Publisher) bool { return own[p.Name] })
	n.publishers = slices.Concat(n.publishers, others)
}

func (c *Comparison) ask(place Place, question func()) {
	if opaque, given := c.Undecided[place]; (opaque || !given) && !c.before.Decide(question) {
		c.Undecided[place] = false
	}
}

func (s *side) compareExchanges() {
	s.seen, s.atRisk, s.dropped = map[examinedSet]bool{}, map[*Exchange]*risks{}, map[*Link]bool{}
	for _, q := range s.from.Queues {
		if q.DeadLetter != nil && s.atRisk[q.DeadLetter] == nil {
			s.atRisk[q.DeadLetter] = &risks{}
		}
	}
	// A new exchange matters only through the new edges that lead to it.
	compared := slices.DeleteFunc(slices.Clone(s.from.Exchanges), func(x *Exchange) bool { return s.effect == Gained && s.to.Exchange(x.Name) == nil })
	missing := make([][]*keyset.Term, len(compared))
	for i, x := range compared {
		missing[i] = missingTerms(x, s.to.Exchange(x.Name))
		for _, t := range missing[i] {
			if link := &x.Links[t.Owner]; link.Exchange != nil && len(link.Terms) == 1 {
				s.dropped[link] = true
			}
		}
	}
	for i, x := range compared {
		s.compareExchange(x, s.to.Exchange(x.Name), missing[i])
	}
	s.compareExchange(s.from.defaultAsAlternate, s.to.defaultAsAlternate, nil)
}

// compareExchange follows whatever x routes and y, which may be nil, does not.
func (s *side) compareExchange(x, y *Exchange, missing []*keyset.Term) {
	everything := keyset.Of(keyset.AnyKey())
	if x.Opaque && len(x.Links) > 0 && !sameBindings(x, y) {
		s.Undecided[x.Place()] = true
		if x.Type == topology.ConsistentHash {
			s.ask(x.Place(), func() { s.upstream(x, everything, nil) })
		}
	}
	for _, t := range missing {
		s.ask(x.Place(), func() {
			for _, set := range s.from.Narrow(everything, t) {
				if link := &x.Links[t.Owner]; link.Queue != nil {
					s.upstream(x, set, link.Queue)
				} else {
					s.downstream(x, link.Exchange, set)
				}
			}
		})
	}
	if y != nil && y.Internal && !x.Internal {
		s.ask(x.Place(), func() { s.downstream(x, x, everything) })
	}
	if x.Alternate == nil || x.Opaque && len(x.Links) > 0 {
		return
	}
	diverted := []*keyset.Term{{Key: keyset.AnyKey()}}
	if y != nil && y.Alternate != nil && y.Alternate.Name == x.Alternate.Name && !y.Opaque {
		diverted = missingTerms(y, x)
	} else if y != nil && y.Opaque && len(y.Links) > 0 {
		return // undecided, as the other side reports
	}
	for _, t := range diverted {
		s.ask(x.Place(), func() {
			for _, set := range s.from.Narrow(everything, t) {
				if rest, some := s.from.Without(set, x.Index()); some {
					s.downstream(x, x.Alternate, rest)
				}
			}
		})
	}
}

// downstream follows a set that x passes to next, as far as a link that is followed in its own right.
func (s *side) downstream(x, next *Exchange, set keyset.Set) {
	for hop := range s.from.Route(next, set, Scope{Enter: func(hop *Hop) bool { return !s.dropped[hop.Link] }}) {
		if hop.Queue != nil {
			s.upstream(x, hop.Set, hop.Queue)
		} else if hop.Exchange.Opaque && len(hop.Exchange.Links) > 0 {
			s.Undecided[hop.Exchange.Place()] = true
			if hop.Exchange.Type == topology.ConsistentHash {
				s.upstream(x, hop.Set, nil)
			}
		}
	}
}

// upstream examines a set that gets from x to q, at x and at every exchange that leads to x.
// A nil q is whichever queue a consistent-hash exchange picks.
func (s *side) upstream(x *Exchange, set keyset.Set, q *Queue) {
	key := examinedSet{x, q, set.ID()}
	if s.seen[key] || !s.from.Spend(stepsPerExaminedSet) {
		return
	}
	s.seen[key] = true
	s.atRisk[x].add(set, q)
	if x != s.from.defaultAsAlternate && !x.Internal {
		s.examine(x, set, q)
	}
	for _, link := range x.Incoming {
		if link.From.Opaque {
			s.Undecided[link.From.Place()] = true
		}
		for t := range link.Terms {
			for _, part := range s.from.Narrow(set, &link.Terms[t]) {
				s.upstream(link.From, part, q)
			}
		}
	}
	for _, source := range x.AlternateOf {
		if rest, some := s.from.Without(set, source.Index()); some && (!source.Opaque || len(source.Links) == 0) {
			s.upstream(source, rest, q)
		}
	}
}

// stepsPerExaminedSet charges the work limit for the memory that each one takes.
const stepsPerExaminedSet = 20
