package migrate

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Many consumers declare and bind their queue whenever they connect. While the queue is diverted,
// such a binding gives it a second copy, an echo, of each message that goes to the arrivals.
// So the binding is taken off again at once, and echoes that are caught meanwhile are dropped.

const (
	// rebindingPoll is for a queue whose consumers will be cancelled, and so will connect again.
	rebindingPoll = 25 * time.Millisecond
	// rebindingPollPerQueue bounds the requests of many queues together.
	rebindingPollPerQueue = 8 * time.Millisecond
	idleRebindingPoll     = 250 * time.Millisecond
)

// guardDiversion keeps direct bindings off the queue until [queueMigration.endGuard] is called.
func (q *queueMigration) guardDiversion(ctx context.Context) {
	if q.stopGuard != nil {
		return
	}
	interval := idleRebindingPoll
	if q.hadConsumers() {
		interval = max(rebindingPoll, time.Duration(q.queuesAtOnce)*rebindingPollPerQueue)
	}
	// A round that has begun is finished, or its unbind could land after the bindings are back.
	waiting, stop := context.WithCancel(ctx)
	var guard sync.WaitGroup
	guard.Go(func() {
		for broker.Pause(waiting, interval) == nil {
			_ = q.removeRebindings(ctx) // a failure costs only duplicates, and the next round tries again
		}
	})
	q.stopGuard = func() {
		stop()
		guard.Wait()
	}
}

func (q *queueMigration) endGuard() {
	if q.stopGuard != nil {
		q.stopGuard()
	}
}

func (q *queueMigration) removeRebindings(ctx context.Context) error {
	direct, err := q.direct()(ctx)
	if err != nil || len(direct) == 0 {
		return err
	}
	diverted, err := q.bindingsInto(topology.KindExchange, q.relay()).into(topology.KindQueue, q.name)(ctx)
	if err != nil {
		return err
	}
	isNew := func(b *topology.Binding) bool {
		return !slices.ContainsFunc(diverted, func(other *topology.Binding) bool { return other.ID() == b.ID() })
	}
	if slices.ContainsFunc(direct, isNew) {
		q.echoes.distrust()
		return q.divertBindings(ctx)
	}
	return q.unbind(fixed(direct...))(ctx)
}

// echoes drops a caught message only after one that is the same in every byte has moved.
type echoes struct {
	mutex sync.Mutex
	// originals counts, for each message that was caught, the equal messages that have moved. Each lets one echo be dropped.
	originals map[fingerprint]int
	// distrusted is set where a message can reach the queue and not the relay: by a binding that is
	// new, or from a consistent-hash exchange. An equal message is then no duplicate.
	distrusted bool
}

type fingerprint [sha256.Size]byte

func fingerprintOf(m *mover.Message) fingerprint {
	properties := m.Publishing
	properties.Body = nil
	return sha256.Sum256(append(fmt.Appendf(nil, "%q %+v ", m.Key, properties), m.Body...))
}

func (e *echoes) distrust() {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.distrusted = true
}

// mark notes a message that reached the diverted queue through a named exchange.
func (e *echoes) mark(m *mover.Message) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.originals == nil {
		e.originals = map[fingerprint]int{}
	}
	e.originals[fingerprintOf(m)] = 0
	m.SetHeader(echoHeader, "true")
}

// isDuplicate takes the mark off a message from the arrivals, and reports whether its original has moved.
func (e *echoes) isDuplicate(m *mover.Message) bool {
	if m.Headers[echoHeader] == nil {
		return false
	}
	delete(m.Headers, echoHeader)
	e.mutex.Lock()
	defer e.mutex.Unlock()
	same := fingerprintOf(m)
	if e.distrusted || e.originals[same] == 0 {
		return false
	}
	e.originals[same]--
	return true
}

// noteMoved is for a message from the arrivals that had no mark.
func (e *echoes) noteMoved(m *mover.Message) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if len(e.originals) == 0 {
		return
	}
	same := fingerprintOf(m)
	if _, caught := e.originals[same]; caught {
		e.originals[same]++
	}
}
