package flow

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Place names an exchange or a queue.
type Place struct {
	Kind topology.Kind
	Name string
}

// Place names the queue or, for a link's own, the exchange that it is bound to.
func (q *Queue) Place() Place {
	if q.Carrier != nil {
		return Place{topology.KindExchange, q.Carrier.From.Name}
	}
	return Place{topology.KindQueue, q.Name}
}

// Place names the exchange.
func (x *Exchange) Place() Place { return Place{topology.KindExchange, x.Name} }

// Traffic is what can arrive where in a network.
type Traffic struct {
	*Network
	// Undecided are the places at which the work limit was reached.
	Undecided []Place
	// Unmatched are the links that nothing matches, on exchanges whose publishers are declared.
	Unmatched []*Link
	// Entering holds the flows that pass through each internal exchange.
	Entering map[*Exchange][]*Flow

	intakes   []Intake
	undecided map[Place]bool
	// incomplete are the places to which more may come than is known.
	incomplete map[Place]bool
	// spares is nil until the common reserve runs low.
	spares map[Place]*spare
	// wordsRead has, for the dead-letter exchanges of crowded queues, what is read of a key from there on.
	wordsRead map[*Exchange]*keyset.WordsRead
	crossed   map[crossing]bool
	// used is indexed by a link's number.
	used []bool
	// known holds the arrivals that do not fit in their queue's intake.
	known   map[arrival]bool
	fed     map[[2]*Queue]bool
	pending []*Flow
	// room is how many more flows may be kept.
	room int
	// rejectAnywhere has messages die by rejection, which the cycle rule never stops.
	rejectAnywhere bool
}

// Intake is what one queue receives.
type Intake struct {
	// Flows are those with the shortest past first.
	Flows []*Flow
	// Feeders are the queues whose dead letters come to it.
	Feeders []*Queue
	// Published says that it is known to get ordinary publishes.
	Published bool

	// first identifies the first few Flows. Most queues have no more, and so need no entry in a map.
	first [flowsPerItem]arrival
}

type arrival struct {
	queue     *Queue
	set       keyset.ID
	publisher *topology.Publisher
	// entry is set only where bindings can read it, in the death headers.
	entry *Exchange
}

// At most baseFlows are kept, plus flowsPerItem for each binding and queue. Past that limit,
// a queue keeps only its first flowsPerItem.
const (
	baseFlows    = 100_000
	flowsPerItem = 4
)

func newTraffic(n *Network) *Traffic {
	items := len(n.Resolved.Vhost.Bindings) + len(n.Queues)
	return &Traffic{
		Network: n, Entering: map[*Exchange][]*Flow{}, intakes: make([]Intake, n.Size()),
		undecided: map[Place]bool{}, used: make([]bool, n.links), known: map[arrival]bool{}, fed: map[[2]*Queue]bool{},
		wordsRead: map[*Exchange]*keyset.WordsRead{}, crossed: map[crossing]bool{}, room: baseFlows + flowsPerItem*items,
	}
}

// Intake returns what the queue receives.
func (t *Traffic) Intake(q *Queue) *Intake { return &t.intakes[q.Number] }

// publish routes a flow from its entry.
func (t *Traffic) publish(f *Flow, scope Scope) {
	t.Ask(f.Entry.Place(), func() { t.spread(f.Entry, f, scope, true) })
}

// spread routes a flow on from x. It is certain unless it was made up for an idle binding.
func (t *Traffic) spread(x *Exchange, f *Flow, scope Scope, certain bool) {
	for hop := range t.Route(x, f.Set, scope) {
		if hop.Link != nil {
			t.used[hop.Link.number] = true
		}
		switch {
		case hop.Queue == nil:
			t.pass(f, hop.Exchange, hop.Set)
		case f.Cause == nil:
			t.Intake(hop.Queue).Published = t.Intake(hop.Queue).Published || certain
			t.arrive(f.With(hop.Queue, hop.Set))
		case !t.Barred(f, hop.Queue):
			t.feed(f.Cause.Queue, hop.Queue)
			t.arrive(f.With(hop.Queue, hop.Set))
		}
	}
}

// pass notes a flow's way through an exchange.
func (t *Traffic) pass(f *Flow, x *Exchange, set keyset.Set) {
	if x.Internal && t.room > 0 {
		t.room--
		t.Entering[x] = append(t.Entering[x], f.With(nil, set))
	}
	for i := 0; x.Opaque && f.Cause != nil && i < len(x.Links) && t.Spend(1); i++ {
		if q := x.Links[i].Queue; q != nil {
			t.feed(f.Cause.Queue, q)
		}
	}
}

func (t *Traffic) feed(from, to *Queue) {
	if pair := [2]*Queue{from, to}; !t.fed[pair] && from != to {
		t.fed[pair] = true
		t.Intake(to).Feeders = append(t.Intake(to).Feeders, from)
	}
}

func (t *Traffic) arrive(f *Flow) {
	q, intake := f.Queue, t.Intake(f.Queue)
	plenty := len(intake.Flows) >= flowsPerItem
	if plenty && q.DeadLetter == nil && !q.Shovelled && !t.rejectAnywhere {
		return // they go no further, and a few serve as examples
	}
	key := arrival{queue: q, set: t.likeness(f), publisher: f.Publisher}
	if t.readsDeaths {
		key.entry = f.Entry
	}
	switch {
	case slices.Contains(intake.first[:], key), plenty && t.known[key], t.isCovered(f):
	case plenty && t.room <= 0 && t.spareAt(q.Place()).flows <= 0:
		t.giveUp(q.Place())
	default:
		if plenty {
			t.known[key] = true
		} else {
			intake.first[len(intake.Flows)] = key
		}
		intake.Flows = append(intake.Flows, f)
		t.takeRoom(q.Place())
		if q.DeadLetter != nil {
			t.pending = append(t.pending, f)
		}
	}
}

// followDeadLetters follows dead letters until nothing new arrives anywhere.
func (t *Traffic) followDeadLetters() {
	for len(t.pending) > 0 {
		f := t.pending[0]
		t.pending = t.pending[1:]
		if t.saturated(f.Queue) {
			continue
		}
		reasons := t.Reasons(f)
		if t.rejectAnywhere && !slices.Contains(reasons, Rejected) {
			reasons = append(reasons, Rejected)
		}
		t.Ask(f.Queue.Place(), func() {
			for _, reason := range reasons {
				if dead := t.Die(f, reason); !dead.Unknowable() && !t.retraces(dead) {
					t.spread(dead.Entry, dead, t.scopeOf(dead), true)
				}
			}
		})
	}
}

// saturated reports whether more dead letters of q can teach nothing: all that its
// dead-letter exchange leads to are a few queues that keep them, and q is known to feed each.
func (t *Traffic) saturated(q *Queue) bool {
	x := q.DeadLetter
	if t.rejectAnywhere || x.Internal || x.Alternate != nil || len(x.Links) > flowsPerItem {
		return false
	}
	for i := range x.Links {
		to := x.Links[i].Queue
		if to == nil || to.DeadLetter != nil || to.Shovelled || !t.used[x.Links[i].number] || !t.fed[[2]*Queue{q, to}] {
			return false
		}
	}
	return true
}

// Unknowable reports whether the dead letters would go by a key that was only guessed.
func (f *Flow) Unknowable() bool { return f.Guessed && f.Entry.Type != topology.Fanout }

// retraces reports whether dead letters enter an exchange just as they did before, as
// retries do, so that routing them again would show nothing new.
func (t *Traffic) retraces(dead *Flow) bool {
	for f := dead; !t.readsDeaths && f.Cause != nil && !f.Cause.Queue.DeadLetterRoutingKey.Set && t.Spend(1); f = f.Cause {
		if f.Cause.Entry == dead.Entry {
			return true
		}
	}
	return false
}
