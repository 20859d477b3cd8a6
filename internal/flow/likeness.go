package flow

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

// A ladder of n wait queues, each of which a key enters or passes by, has 2^n ways through it.
// These functions keep one flow for all those that have the same future.

// crowdedFlows is how many flows a queue keeps before it asks whether the next would fare differently.
const crowdedFlows = 16

// likeness is equal for two flows in one queue only if their dead letters go the same ways.
func (t *Traffic) likeness(f *Flow) keyset.ID {
	q := f.Queue
	// A comparison routes the flows through another network, and a shovel through another vhost.
	goesElsewhere := t.rejectAnywhere || q.Shovelled
	if len(t.Intake(q).Flows) < crowdedFlows || q.DeadLetter == nil || q.DeadLetterRoutingKey.Set || goesElsewhere {
		return f.Set.ID()
	}
	return t.LikenessAt(q.DeadLetter, f.Set)
}

// LikenessAt is equal for two sets only if they go the same ways from x on.
func (t *Traffic) LikenessAt(x *Exchange, set keyset.Set) keyset.ID {
	read, known := t.wordsRead[x]
	if !known {
		read = t.wordsReadFrom(x)
		t.wordsRead[x] = read
	}
	if read == nil {
		return set.ID()
	}
	return read.ID(set)
}

// crossing is dead letters of one queue on their way through an exchange.
type crossing struct {
	from      *Queue
	reason    Reason
	publisher *topology.Publisher
	exchange  *Exchange
	likeness  keyset.ID
}

// scopeOf keeps a crowded queue's dead letters from a wide exchange that their like has passed. That
// is the foot of a ladder, where each flow of each level would otherwise meet every endpoint's binding.
func (t *Traffic) scopeOf(dead *Flow) Scope {
	q := dead.Cause.Queue
	if len(t.Intake(q).Flows) < crowdedFlows || t.rejectAnywhere || t.Levels[dead.Entry] == nil {
		return Scope{}
	}
	return Scope{Enter: func(next *Hop) bool {
		if len(next.Exchange.Links) < crowdedFlows {
			return true
		}
		key := crossing{q, dead.Reason, dead.Publisher, next.Exchange, t.LikenessAt(next.Exchange, next.Set)}
		isNew := !t.crossed[key]
		t.crossed[key] = true
		return isNew
	}}
}

// wordsReadFrom gathers the bindings that a key can meet from x on. It is nil if the key can leave the vhost.
func (t *Traffic) wordsReadFrom(x *Exchange) *keyset.WordsRead {
	read, seen := keyset.NewWordsRead(), map[*Exchange]bool{nil: true}
	for pending := []*Exchange{x}; len(pending) > 0; pending = pending[1:] {
		at := pending[0]
		if seen[at] {
			continue
		}
		seen[at] = true
		t.Spend(len(at.Links))
		pending = append(pending, at.Alternate)
		for _, link := range at.Links {
			for _, term := range link.Terms {
				read.Add(term.Key)
			}
			switch q := link.Queue; {
			case q == nil:
				pending = append(pending, link.Exchange)
			case q.Shovelled || q.Carrier != nil:
				return nil
			case !q.DeadLetterRoutingKey.Set:
				pending = append(pending, q.DeadLetter)
			}
		}
	}
	return read
}

// isCovered reports whether the queue has all of these messages already. It is asked only where their past does not count.
func (t *Traffic) isCovered(f *Flow) bool {
	if !t.rejectAnywhere || t.readsDeaths {
		return false
	}
	flows := t.Intake(f.Queue).Flows
	return slices.ContainsFunc(flows[:min(len(flows), flowsPerItem)], func(known *Flow) bool {
		return known.Publisher == f.Publisher && known.Set.Covers(f.Set)
	})
}
