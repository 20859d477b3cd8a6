package soak

import (
	"slices"
	"strings"
	"time"
)

// history is what happened in a round, as far as it bears on what the broker owes.
type history struct {
	toolStarted time.Time
	finished    bool
	// cutShort says that a run met a fault that gave it no chance to put things back.
	cutShort bool
	// outages are the times for which a node was down.
	outages   []outage
	clustered bool
	// queues are those on the broker at the end.
	queues []string
}

// balance is the ledger set against what the topologies promise.
type balance struct {
	confirmed, duplicates int
	// held counts the copies that wait in a holding queue of an unfinished migration.
	held int
	// missing has the ids that are lost, by the queue that they are owed to.
	missing map[string][]string
	excused map[excuse]int
}

func (b balance) lost() int {
	total := 0
	for _, ids := range b.missing {
		total += len(ids)
	}
	return total
}

// accountant strikes the balance of one round.
type accountant struct {
	*round
	model   *model
	ledger  *ledger
	history history
}

func (a accountant) strike() balance {
	a.ledger.mutex.Lock()
	defer a.ledger.mutex.Unlock()
	b := balance{missing: map[string][]string{}, excused: map[excuse]int{}}
	excuses := newExcuses(a)
	debts := map[*stream][]debt{}
	for _, s := range a.streams {
		debts[s] = a.debtsOf(s.to)
	}
	for _, e := range a.ledger.entries {
		if e.probe || !e.confirmed() {
			continue
		}
		b.confirmed++
		for _, d := range debts[e.stream] {
			if d.onlyEarly && !a.precedesTool(e) {
				continue
			}
			copies := a.copiesIn(e, d.queues)
			b.duplicates += max(0, copies-1)
			if copies > 0 {
				continue
			}
			if !a.history.finished && slices.ContainsFunc(e.sightings, func(s sighting) bool { return isTemporary(s.queue) }) {
				b.held++
				continue
			}
			if why := excuses.take(e, d.queues); why != "" {
				b.excused[why]++
				continue
			}
			where := strings.Join(d.queues, " or ")
			b.missing[where] = append(b.missing[where], e.id)
		}
	}
	return b
}

func (a accountant) precedesTool(e *entry) bool {
	return !e.confirmedAt.IsZero() && e.confirmedAt.Before(a.history.toolStarted)
}

// debt is a copy that one of the queues must get. There are several only for a ring or a loop.
type debt struct {
	queues []string
	// onlyEarly limits it to the messages that were confirmed before the tool started.
	onlyEarly bool
}

// debtsOf returns the copies that are owed for a message: one to each queue that both topologies
// send it to, and one to each queue that it was in before the change began.
func (a accountant) debtsOf(to address) []debt {
	var debts []debt
	after := a.model.after.of(to)
	for _, name := range a.model.before.of(to) {
		queues := slices.Concat(a.model.before.members(name), a.model.after.members(name))
		if inLoop(name) {
			queues = []string{jobQueue, waitQueue}
		}
		slices.Sort(queues)
		stillRouted := slices.Contains(after, name)
		if a.prunes(name) {
			// A prune that backs out must leave the queue as if it had never begun.
			spared := slices.Contains(a.history.queues, name) && !a.history.cutShort
			stillRouted = spared && slices.Contains(a.model.unpruned.of(to), name)
		}
		// A link takes its time, so what it carries may meet either topology.
		if stillRouted || !to.far {
			debts = append(debts, debt{queues: slices.Compact(queues), onlyEarly: !stillRouted})
		}
	}
	return debts
}

// copiesIn counts the copies that were in one of the queues, wherever those sent them on to.
func (a accountant) copiesIn(e *entry, queues []string) int {
	copies := 0
	for _, s := range e.sightings {
		if slices.Contains(queues, a.origin(s)) {
			copies++
		}
	}
	return copies
}

// origin is the queue that routing gave the copy to.
func (r *round) origin(s sighting) string {
	switch {
	case s.queue == deadQueue && s.diedIn != "" && !isTemporary(s.diedIn):
		return r.oldName(s.diedIn)
	case s.queue == farQueue && r.link.kind == shovelFromQueue:
		return r.link.end
	default:
		return r.oldName(s.queue)
	}
}

func (b balance) excusedTotal() int {
	total := 0
	for _, count := range b.excused {
		total += count
	}
	return total
}
