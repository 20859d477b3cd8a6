// Package lock lets one apply at a time into a vhost. The lock is an exclusive queue, so the
// broker frees it when its holder's connection ends, however that happens.
package lock

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
)

// QueueName is the lock's name in every vhost.
const QueueName = facts.OwnPrefix + "lock"

const (
	// A silent broker is given up after one and a half heartbeats, before the broker gives us up after two.
	heartbeat    = 10 * time.Second
	pollInterval = 250 * time.Millisecond
	closeTimeout = 5 * time.Second
)

// ErrLost is the cause of [Held.Context] ending when the lock's connection breaks.
var ErrLost = errors.New("lost the lock")

// ErrNoRoom says that the vhost has as many queues as it may have.
var ErrNoRoom = errors.New("the lock is a queue, and the vhost is at its limit of queues")

// HeldError says that someone else has the lock.
type HeldError struct{ Vhost, Holder, Since string }

func (e *HeldError) Error() string {
	return fmt.Sprintf("vhost %q is locked by %q since %q", e.Vhost, e.Holder, e.Since)
}

// Options say how long to wait for a lock that is held.
type Options struct {
	// Timeout covers all the vhosts. With zero, a held lock is an error at once.
	Timeout time.Duration
	// Waiting, if not nil, is told of each holder that is waited for.
	Waiting func(*HeldError)
}

// Held is a set of locks.
type Held struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	locks  []*contender
}

// Acquire locks all the vhosts or none. They must exist. If AMQP is out of reach,
// the error holds a [broker.ConnectionError].
func Acquire(ctx context.Context, w *broker.Writer, vhosts []string, options Options) (*Held, error) {
	held := &Held{}
	held.ctx, held.cancel = context.WithCancelCause(ctx)
	deadline := time.Now().Add(options.Timeout)
	// One order for everyone, so that two applies cannot each wait for the other.
	for _, vhost := range slices.Compact(slices.Sorted(slices.Values(vhosts))) {
		if err := held.acquire(ctx, w, vhost, deadline, options.Waiting); err != nil {
			held.Release()
			return nil, err
		}
	}
	return held, nil
}

// Context ends when a lock is lost or released. Every write must be made under it.
func (h *Held) Context() context.Context { return h.ctx }

// Release frees the locks before it returns. It may be called again.
func (h *Held) Release() {
	h.cancel(nil)
	for _, c := range h.locks {
		timeout := time.AfterFunc(closeTimeout, func() { _ = c.connection.CloseDeadline(time.Now()) })
		// Closing would delete the queue too, but only after the next apply may have looked.
		_ = c.withdraw()
		_ = c.connection.Close()
		timeout.Stop()
	}
	h.locks = nil
}

func (h *Held) acquire(ctx context.Context, w *broker.Writer, vhost string, deadline time.Time, waiting func(*HeldError)) error {
	connection, err := w.DialAMQP(ctx, vhost, broker.AMQPOptions{Name: "rmqtopo lock", Heartbeat: heartbeat})
	if err != nil {
		return fmt.Errorf("locking vhost %q: %w", vhost, err)
	}
	defer context.AfterFunc(ctx, func() { _ = connection.CloseDeadline(time.Now()) })()
	closed := connection.NotifyClose(make(chan *amqp.Error, 1))
	c := &contender{w: w, connection: connection, vhost: vhost, token: rand.Text()}
	if err := c.contend(ctx, deadline, waiting); err != nil {
		_ = connection.CloseDeadline(time.Now().Add(closeTimeout))
		return cmp.Or(context.Cause(ctx), err)
	}
	h.locks = append(h.locks, c)
	go func() {
		h.cancel(fmt.Errorf("%w on vhost %q, so nothing more was written: %v", ErrLost, vhost, <-closed)) //nolint:errorlint // the reason may be nil
	}()
	return nil
}

// Holder returns who has a vhost's lock, or nil. It needs no AMQP.
func Holder(ctx context.Context, w *broker.Writer, vhost string) (*HeldError, error) {
	c := &contender{w: w, vhost: vhost}
	for _, name := range queueNames {
		holder, _, err := c.holderOf(ctx, name)
		if holder != nil || err != nil && !errors.Is(err, broker.ErrNotFound) {
			return holder, err
		}
	}
	return nil, nil
}
