package flow

import (
	"iter"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/keyset"
)

// risks are the keys that may fare differently in one dead-letter exchange, each with its queue.
type risks struct {
	terms  []keyset.Term
	queues []*Queue
	index  *keyset.Index
}

// add does nothing on nil, which is an exchange that gets no dead letters.
func (r *risks) add(set keyset.Set, q *Queue) {
	if r != nil && q != nil {
		r.terms = append(r.terms, keyset.Term{Key: set.Keys(), Owner: len(r.queues)})
		r.queues = append(r.queues, q)
	}
}

// rewired reports whether the two queues send their dead letters off differently.
func rewired(a, b *Queue) bool {
	if a.DeadLetter == nil || b.DeadLetter == nil {
		return a.DeadLetter != nil || b.DeadLetter != nil
	}
	keyA, keyB := a.DeadLetterRoutingKey, b.DeadLetterRoutingKey
	return a.DeadLetter.Name != b.DeadLetter.Name || keyA.Set != keyB.Set || keyA.Value != keyB.Value
}

// compareDeadLettering takes the messages that can be in a queue, before or after, and
// compares where they go when they die there.
func (c *Comparison) compareDeadLettering(sides []*side) {
	var traffic []*Traffic
	for _, s := range sides {
		for _, q := range s.from.Queues {
			other := s.to.Queue(q.Name)
			if other == nil && s.effect == Lost {
				other = &Queue{QueueSettings: q.QueueSettings} // deleted, so its dead letters go nowhere
			}
			if other == nil || q.DeadLetter == nil || !rewired(q, other) && len(s.atRisk[q.DeadLetter].terms) == 0 {
				continue
			}
			if traffic == nil {
				traffic = []*Traffic{Possible(c.after), Possible(c.before)}
			}
			for _, t := range traffic {
				if there := t.Queue(q.Name); there != nil {
					for _, f := range t.Intake(there).Flows {
						s.ask(q.Place(), func() { s.compareDeaths(f, q, other) })
					}
				}
			}
		}
	}
	for _, t := range traffic {
		for _, place := range t.Undecided {
			c.Undecided[place] = false
		}
	}
}

// compareDeaths has a flow die in q on this side, and in other on the other.
func (s *side) compareDeaths(f *Flow, q, other *Queue) {
	reasons := []Reason{Rejected}
	if s.from.readsDeaths {
		// A way to die that only one side has is no change in routing.
		reasons = append(reasons, slices.DeleteFunc(q.Limits(), func(r Reason) bool { return !slices.Contains(other.Limits(), r) })...)
	}
	for _, reason := range reasons {
		for target, delivered := range s.deliveriesAtRisk(s.from.Die(f.With(q, f.Set), reason), rewired(q, other)) {
			// What was learnt of the dead letters is carried back to the messages in the queue.
			alive := delivered.Stamped(f.Set.Stamps())
			if q.DeadLetterRoutingKey.Set {
				alive = alive.WithKeysOf(f.Set)
			}
			for _, subject := range s.subjects(q.Place(), target) {
				if s.wants(subject, f.Publisher) {
					s.examineDeath(subject, s.to.Die(f.With(other, alive), reason))
				}
			}
		}
	}
}

// deliveriesAtRisk yields the parts of the dead letters that may fare differently, each with its queue.
func (s *side) deliveriesAtRisk(dead *Flow, all bool) iter.Seq2[*Queue, keyset.Set] {
	return func(yield func(*Queue, keyset.Set) bool) {
		if all {
			for hop := range s.from.Route(dead.Entry, dead.Set, Scope{}) {
				if hop.Queue != nil && !yield(hop.Queue, hop.Set) {
					return
				}
				if x := hop.Exchange; x != nil && x.Opaque && len(x.Links) > 0 {
					s.Undecided[x.Place()] = true
				}
			}
			return
		}
		r := s.atRisk[dead.Entry]
		if r.index == nil {
			r.index = keyset.NewIndex(r.terms)
		}
		for i, part := range s.from.Overlapping(r.index, dead.Set) {
			for delivered := range s.from.Deliveries(dead.Entry, part, r.queues[i]) {
				if !yield(r.queues[i], delivered) {
					return
				}
			}
		}
	}
}

// examineDeath looks for a message that misses the subject's queue when it dies on the other side.
func (s *side) examineDeath(subject Subject, dead *Flow) {
	m, found := s.miss(subject, dead.Entry, dead.Set)
	if !found {
		return
	}
	alive, rekeyed := dead.Cause.Set, dead.Cause.Queue.DeadLetterRoutingKey.Set
	if rekeyed {
		sample, _ := s.to.Sample(keyset.Set{}.WithKeysOf(alive))
		m.Key = sample.Key
	}
	died := func(m keyset.Message) keyset.Message {
		if rekeyed {
			m.Key = dead.Set.Keys()
		}
		return m
	}
	m = s.from.Realize(m, func(m keyset.Message) bool {
		return s.from.Contains(alive, m) && s.misses(subject, dead.Entry, died(m))
	})
	s.record(subject, dead.Publisher, m, s.effect == Lost && !s.to.Reaches(dead.Entry, died(m), nil))
}
