package soak

import (
	"fmt"
	"strings"
	"sync"
	"time"
)

// entry is the history of one message.
type entry struct {
	message
	// backlog marks a message that was published before all live traffic.
	backlog bool
	probe   bool
	sentAt  time.Time
	// confirmedAt is zero unless the broker confirmed it.
	confirmedAt time.Time
	returned    bool
	sightings   []sighting
}

func (e *entry) confirmed() bool { return !e.confirmedAt.IsZero() && !e.returned }

// sighting is a copy of a message that was taken from a queue.
type sighting struct{ queue, diedIn string }

// ledger records what was sent and what was seen. It is safe for concurrent use.
type ledger struct {
	mutex   sync.Mutex
	entries []*entry
	byID    map[string]*entry
	// subscriptions counts, by queue, those of the round's consumers. The end of each can requeue.
	subscriptions map[string]int
	// altered has the ids of changed messages, by what changed where.
	altered map[string][]string
}

func newLedger() *ledger {
	return &ledger{byID: map[string]*entry{}, subscriptions: map[string]int{}, altered: map[string][]string{}}
}

// purpose is why a message is sent.
type purpose int

const (
	asTraffic purpose = iota
	asBacklog
	asProbe
)

// open enters a message that is about to be sent.
func (l *ledger) open(s *stream, why purpose) message {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	m := message{s, fmt.Sprintf("%s-%d", s.name, len(l.entries)+1)}
	e := &entry{message: m, backlog: why == asBacklog, probe: why == asProbe, sentAt: time.Now()}
	l.entries = append(l.entries, e)
	l.byID[m.id] = e
	return m
}

func (l *ledger) confirm(id string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.byID[id].confirmedAt = time.Now()
}

func (l *ledger) markReturned(id string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.byID[id].returned = true
}

func (l *ledger) countSubscription(queue string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.subscriptions[queue]++
}

// see records a message that was taken from the queue for good.
func (l *ledger) see(queue string, got arrival) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	id := idOf(got.body)
	e := l.byID[id]
	if e == nil {
		if !isTemporary(queue) {
			what := "in " + queue + ", a message that nobody sent"
			l.altered[what] = append(l.altered[what], fmt.Sprintf("%.40q", id))
		}
		return
	}
	e.sightings = append(e.sightings, sighting{queue, got.diedIn})
	if changes := e.changes(got, queue); len(changes) > 0 {
		// Without the id, messages that changed in the same way share a line.
		what := fmt.Sprintf("%s message in %s: %s", e.kind, queue, strings.ReplaceAll(strings.Join(changes, "; "), id, "ID"))
		l.altered[what] = append(l.altered[what], id)
	}
}
