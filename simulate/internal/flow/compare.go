package flow

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/simulate/internal/keyset"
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
	seen     map[suspect]bool
	// atRisk holds, for each dead-letter exchange, the keys and queues that may be affected.
	atRisk map[*Exchange]*risks
}

type suspect struct {
	exchange *Exchange
	queue    *Queue
	set      keyset.ID
}

// Compare starts from each edge that one network has and the other lacks, and follows it
// down to queues and up to exchanges. No other message can fare differently.
func Compare(before, after *Network) *Comparison {
	before.readsDeaths = before.readsDeaths || after.readsDeaths
	after.readsDeaths = before.readsDeaths
	c := &Comparison{Changes: map[Subject]*Evidence{}, Undecided: map[Place]bool{}, before: before, after: after, senders: map[string]*senders{}}
	sides := []*side{{Comparison: c, effect: Lost, from: before, to: after}, {Comparison: c, effect: Gained, from: after, to: before}}
	for _, s := range sides {
		s.seen, s.atRisk = map[suspect]bool{}, map[*Exchange]*risks{}
		for _, q := range s.from.Queues {
			if q.DeadLetter != nil && s.atRisk[q.DeadLetter] == nil {
				s.atRisk[q.DeadLetter] = &risks{}
			}
		}
		for _, x := range s.from.Exchanges {
			// A new exchange matters only through the new edges that lead to it.
			if y := s.to.Exchange(x.Name); y != nil || s.effect == Lost {
				s.compareExchange(x, y)
			}
		}
		s.compareExchange(s.from.twin, s.to.twin)
	}
	c.compareDeadLettering(sides)
	return c
}

func (c *Comparison) ask(place Place, question func()) {
	if opaque, given := c.Undecided[place]; (opaque || !given) && !c.before.Decide(question) {
		c.Undecided[place] = false
	}
}

// compareExchange follows whatever x routes and y, which may be nil, does not.
func (s *side) compareExchange(x, y *Exchange) {
	everything := keyset.Of(keyset.AnyKey())
	if x.Opaque && len(x.Links) > 0 && !sameBindings(x, y) {
		s.Undecided[x.Place()] = true
		if x.Type == topology.ConsistentHash {
			s.ask(x.Place(), func() { s.upstream(x, everything, nil) })
		}
	}
	for _, t := range missingTerms(x, y) {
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

// downstream follows a set that x passes to next.
func (s *side) downstream(x, next *Exchange, set keyset.Set) {
	for hop := range s.from.Route(next, set, Scope{}) {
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
	key := suspect{x, q, set.ID()}
	if s.seen[key] || !s.from.Spend(stepsPerSuspect) {
		return
	}
	s.seen[key] = true
	s.atRisk[x].add(set, q)
	if x != s.from.twin && !x.Internal {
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

// stepsPerSuspect weighs the memory that a suspect takes.
const stepsPerSuspect = 20

// examine looks in a set, which reaches q when published to x, for messages that do not on the other side.
func (s *side) examine(x *Exchange, set keyset.Set, q *Queue) {
	other := s.to.Exchange(x.Name)
	if s.effect == Gained && (other == nil || x.Name == "") {
		return
	}
	if other != nil && other.Internal {
		other = nil // it refuses publishes
	}
	for _, subject := range s.subjects(x.Place(), q) {
		try := func(set keyset.Set, publisher *topology.Publisher) {
			if !s.wants(subject, publisher) {
				return
			}
			if m, found := s.miss(subject, other, set); found {
				m = s.from.Realize(m, func(m keyset.Message) bool { return s.from.Contains(set, m) && s.misses(subject, other, m) })
				s.record(subject, publisher, m, s.effect == Lost && !s.to.Reaches(other, m, nil))
			}
		}
		senders := s.sendersTo(x.Name)
		for i, part := range s.from.Overlapping(senders.index, set) {
			if sent, possible := part.Exactly(senders.publishers[i].Headers); possible {
				try(sent, senders.publishers[i])
			}
		}
		try(set, nil)
	}
}

// subjects lists what may have happened to messages from that source that reach q on this side.
func (s *side) subjects(source Place, q *Queue) []Subject {
	var subjects []Subject
	if q != nil {
		subjects = append(subjects, Subject{s.effect, source, q.Name})
	}
	if s.effect == Lost {
		subjects = append(subjects, Subject{Effect: Unroutable, Source: source})
	}
	return subjects
}

// target is the subject's queue on the other side, or nil for any queue.
func (s *side) target(subject Subject) (q *Queue, exists bool) {
	if subject.Effect == Unroutable {
		return nil, true
	}
	q = s.to.Queue(subject.Queue)
	return q, q != nil
}

func (s *side) miss(subject Subject, x *Exchange, set keyset.Set) (keyset.Message, bool) {
	if q, exists := s.target(subject); exists {
		return s.to.Miss(x, set, q)
	}
	return s.to.Sample(set)
}

func (s *side) misses(subject Subject, x *Exchange, m keyset.Message) bool {
	q, exists := s.target(subject)
	return !exists || !s.to.Reaches(x, m, q)
}

// wants reports whether an example from that publisher, or from nobody, would add anything.
func (c *Comparison) wants(subject Subject, publisher *topology.Publisher) bool {
	known := c.Changes[subject]
	return known == nil || publisher != nil && !slices.Contains(known.Publishers, publisher.Name)
}

func (c *Comparison) record(subject Subject, publisher *topology.Publisher, example keyset.Message, stranded bool) {
	evidence := c.Changes[subject]
	if evidence == nil || len(evidence.Publishers) == 0 {
		evidence = &Evidence{Example: example, Stranded: stranded}
		c.Changes[subject] = evidence
	}
	if publisher != nil {
		evidence.Publishers = append(evidence.Publishers, publisher.Name)
	}
}

// senders are the keys that publishers declare for one exchange.
type senders struct {
	index      *keyset.Index
	publishers []*topology.Publisher
}

// sendersTo takes the publishers of both sides, as the old ones run until they are replaced.
func (c *Comparison) sendersTo(exchange string) *senders {
	if c.senders[exchange] == nil {
		var publishers []*topology.Publisher
		for _, n := range []*Network{c.after, c.before} {
			if x := n.Exchange(exchange); x != nil {
				publishers = append(publishers, x.Publishers...)
			}
		}
		var terms []keyset.Term
		for i, publisher := range publishers {
			for _, key := range publisher.Keys {
				terms = append(terms, keyset.Term{Key: keyset.Topic(key), Owner: i})
			}
		}
		c.senders[exchange] = &senders{keyset.NewIndex(terms), publishers}
	}
	return c.senders[exchange]
}
