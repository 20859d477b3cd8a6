package migrate

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/broker/room"
)

// interception takes whatever reaches the queue, ahead of its consumers. It is the one way to see
// arrivals as they happen: a queue whose consumers keep up is never seen to grow.
type interception struct {
	// stop ends it soon, and may be called from its own route.
	stop func()
	done chan struct{}
	err  error
}

// intercept returns once it is listening, or has failed.
func (q *queueMigration) intercept(ctx context.Context, route func(*interception, *mover.Message) (send bool)) *interception {
	until, listening := make(chan struct{}), make(chan struct{})
	i := &interception{stop: sync.OnceFunc(func() { close(until) }), done: make(chan struct{})}
	job := mover.Job{
		From: q.name, Limit: math.MaxInt64, InletPrefix: string(q.parts), Beside: q.queuesAtOnce - 1, Until: until,
		Listening: sync.OnceFunc(func() { close(listening) }), SawNative: func() { q.natives.Store(true) },
		Route: func(m *mover.Message) (bool, error) { return route(i, m), nil },
	}
	go func() {
		defer close(i.done)
		_, i.err = mover.Move(ctx, q.w, q.vhost, job)
	}()
	select {
	case <-listening:
	case <-i.done:
	}
	return i
}

// end waits until all that was taken is settled.
func (i *interception) end() error {
	i.stop()
	<-i.done
	return i.err
}

// toArrivals puts a message that reached the diverted queue with those that were diverted.
func (q *queueMigration) toArrivals(m *mover.Message) {
	if m.Exchange != "" {
		q.echoes.mark(m)
	}
	m.Queue = q.arrivals()
	q.noteAlterations(m)
}

// checkPublishCount is for a queue that delivers only to its own consumer, and so cannot be
// intercepted. The broker's count of what was published to it must come to rest.
func (e *evacuation) checkPublishCount(ctx context.Context) error {
	e.report(Progress{Step: "watching the broker's statistics for new messages"})
	var last int64
	var unchangedSince time.Time
	for unchangedSince.IsZero() || time.Since(unchangedSince) < room.SizeDelay {
		total, known, err := e.w.Published(ctx, e.vhost, e.name)
		switch {
		case err != nil:
			return err
		case e.natives.Load(), !known && time.Since(e.divertedAt) > room.SizeDelay:
			return errUnwatchable
		case !known:
		case unchangedSince.IsZero(), total != last && time.Since(e.divertedAt) <= room.SizeDelay+time.Second:
			last, unchangedSince = total, time.Now()
		case total != last:
			return e.errPublisher()
		}
		if err := broker.Pause(ctx, time.Second); err != nil {
			return err
		}
	}
	return nil
}

// errGap is why messages would be lost between the delete and the declare.
var errGap = errors.New("what is sent to its name during the swap would be lost")

var (
	errFedByName   = fmt.Errorf("messages keep arriving through the default exchange, which cannot be diverted, so %w: have their publisher use a named exchange", errGap)
	errOldName     = fmt.Errorf("messages keep arriving under its old name, so %w, and ever after: have their publisher use the new one", errGap)
	errUnwatchable = fmt.Errorf("the queue delivers only to its own consumer and the broker does not count what reaches it, so a publisher on the default exchange cannot be ruled out, and %w: stop the consumer", errGap)
)
