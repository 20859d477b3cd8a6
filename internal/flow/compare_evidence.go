package flow

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

// examine takes a set that reaches q when it is published to x. It looks for a member that misses q in the other network.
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
