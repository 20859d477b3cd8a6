// Package lock lets one apply at a time into a vhost. The lock is an exclusive queue, so the
// broker frees it when its holder's connection ends, however that happens.
package lock

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
)

// QueueName is the lock's name in every vhost.
const QueueName = "rmqtopo.lock"

const (
	holderArgument = "x-rmqtopo-holder"
	sinceArgument  = "x-rmqtopo-since"
	tokenArgument  = "x-rmqtopo-token"

	// A silent broker is given up after one and a half heartbeats, before the broker gives us up after two.
	heartbeat    = 10 * time.Second
	pollInterval = 250 * time.Millisecond
	closeTimeout = 5 * time.Second
)

// ErrLost is the cause of [Held.Context] ending when the lock's connection breaks.
var ErrLost = errors.New("lost the lock")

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
	ctx         context.Context
	cancel      context.CancelCauseFunc
	connections []*amqp.Connection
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
	for _, connection := range h.connections {
		timeout := time.AfterFunc(closeTimeout, func() { _ = connection.CloseDeadline(time.Now()) })
		// Closing would delete the queue too, but only after the next apply may have looked.
		if channel, err := connection.Channel(); err == nil {
			_, _ = channel.QueueDelete(QueueName, false, false, false)
		}
		_ = connection.Close()
		timeout.Stop()
	}
	h.connections = nil
}

func (h *Held) acquire(ctx context.Context, w *broker.Writer, vhost string, deadline time.Time, waiting func(*HeldError)) error {
	connection, err := w.DialAMQP(ctx, vhost, broker.AMQPOptions{Name: "rmqtopo lock", Heartbeat: heartbeat})
	if err != nil {
		return fmt.Errorf("locking vhost %q: %w", vhost, err)
	}
	defer context.AfterFunc(ctx, func() { _ = connection.CloseDeadline(time.Now()) })()
	closed := connection.NotifyClose(make(chan *amqp.Error, 1))
	if err := contend(ctx, w, connection, vhost, deadline, waiting); err != nil {
		_ = connection.CloseDeadline(time.Now().Add(closeTimeout))
		return cmp.Or(context.Cause(ctx), err)
	}
	h.connections = append(h.connections, connection)
	go func() {
		h.cancel(fmt.Errorf("%w on vhost %q, so nothing more was written: %v", ErrLost, vhost, <-closed)) //nolint:errorlint // the reason may be nil
	}()
	return nil
}

func contend(ctx context.Context, w *broker.Writer, connection *amqp.Connection, vhost string, deadline time.Time, waiting func(*HeldError)) error {
	token := rand.Text()
	var announced HeldError
	for unseen := 0; ; {
		won, err := declare(connection, w.Username(), token)
		if err != nil {
			return fmt.Errorf("locking vhost %q: %w", vhost, err)
		}
		holder, holderToken, err := readHolder(ctx, w, vhost)
		switch {
		case errors.Is(err, broker.ErrNotFound), err == nil && won && holderToken != token:
			// The holder has just left, or another node has not heard yet, or these are two brokers.
			if unseen++; unseen > 8 {
				return fmt.Errorf("the lock on vhost %q does not show at %s: the management and AMQP URLs must lead to the same cluster", vhost, w.Address())
			}
		case err != nil:
			return fmt.Errorf("locking vhost %q: %w", vhost, err)
		case won:
			return nil
		case !time.Now().Before(deadline):
			return holder
		default:
			unseen = 0
			if waiting != nil && *holder != announced {
				announced = *holder
				waiting(holder)
			}
		}
		if err := broker.Pause(ctx, pollInterval); err != nil {
			return err
		}
	}
}

func declare(connection *amqp.Connection, account, token string) (won bool, err error) {
	channel, err := connection.Channel()
	if err != nil {
		return false, err
	}
	defer channel.Close()
	_, err = channel.QueueDeclare(QueueName, false, false, true, false, amqp.Table{
		"x-queue-type": "classic",
		holderArgument: describeSelf(account),
		sinceArgument:  time.Now().UTC().Format(time.RFC3339),
		tokenArgument:  token,
	})
	switch {
	case broker.IsAMQP(err, amqp.AccessRefused):
		return false, fmt.Errorf("user %q needs configure, write and read permission on names that start with \"rmqtopo.\": %w", account, err)
	case broker.IsAMQP(err, amqp.ResourceLocked):
		if _, err := broker.QueueDepth(connection, QueueName); err == nil {
			return false, fmt.Errorf("an ordinary queue has the lock's name %q: delete it", QueueName)
		}
		return false, nil
	case err != nil:
		return false, err
	}
	// An `expires` policy would delete a queue that nobody consumes from.
	return true, keepInUse(connection)
}

// keepInUse consumes from the lock, and hangs up if the queue is deleted all the same.
func keepInUse(connection *amqp.Connection) error {
	channel, err := connection.Channel()
	if err != nil {
		return err
	}
	deliveries, err := channel.Consume(QueueName, "", true, false, false, false, nil)
	if broker.IsAMQP(err, amqp.AccessRefused) {
		return fmt.Errorf("the account needs read permission on names that start with \"rmqtopo.\": %w", err)
	}
	if err != nil {
		return err
	}
	go func() {
		for range deliveries { // only the end matters
		}
		_ = connection.CloseDeadline(time.Now().Add(closeTimeout))
	}()
	return nil
}

func readHolder(ctx context.Context, w *broker.Writer, vhost string) (holder *HeldError, token string, err error) {
	queue, _, err := w.Queue(ctx, vhost, QueueName)
	if err != nil {
		return nil, "", err
	}
	text := func(argument string) string {
		value, _ := queue.Arguments[argument].(string)
		return cmp.Or(value, "unknown")
	}
	return &HeldError{vhost, text(holderArgument), text(sinceArgument)}, text(tokenArgument), nil
}

func describeSelf(account string) string {
	login := "unknown"
	if current, err := user.Current(); err == nil {
		login = current.Username
	}
	host, _ := os.Hostname()
	return fmt.Sprintf("%s@%s (pid %d, broker user %s)", login, host, os.Getpid(), account)
}
