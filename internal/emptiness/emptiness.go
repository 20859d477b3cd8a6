// Package emptiness decides whether a queue can be deleted without losing a message.
//
// No one count is enough. A passive declare misses messages that are unacknowledged or held
// back for dead-lettering, and the management API's total is seconds old for a quorum queue.
// So both must say 0, and for a quorum queue throughout a statistics interval.
package emptiness

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/topology"
)

const pollInterval = 250 * time.Millisecond

// Options adjust the check.
type Options struct {
	// IgnoreConsumers accepts consumers that hold no message. Deleting the queue cancels them.
	IgnoreConsumers bool
	// Veto, if not nil, is asked once the queue has been empty for long enough, and may
	// object with an error. The queue is looked at once more afterwards.
	Veto func() error
}

// OccupiedError says why a queue is not known to be empty.
type OccupiedError struct {
	Queue string
	// Ready messages wait for a consumer. Outstanding ones are unacknowledged, or held back for dead-lettering.
	Ready, Outstanding, Consumers int64
	// Uncounted is true for a stream, and for a queue that the broker gives no total for.
	Uncounted bool
}

func (e *OccupiedError) Error() string {
	if e.Uncounted {
		return fmt.Sprintf("queue %q may hold messages: the broker gives no dependable count for it", e.Queue)
	}
	return fmt.Sprintf("queue %q is in use (ready: %d, unacknowledged or held back: %d, consumers: %d)", e.Queue, e.Ready, e.Outstanding, e.Consumers)
}

// Check returns nil if the queue is empty or missing, and else an [OccupiedError].
func Check(ctx context.Context, w *broker.Writer, vhost, name string, options Options) error {
	return ifEmpty(ctx, w, vhost, name, options, func(*amqp.Connection, topology.QueueType) error { return nil })
}

// DeleteQueue deletes the queue straight after it passes [Check]. It is safe for concurrent use.
func DeleteQueue(ctx context.Context, w *broker.Writer, vhost, name string, options Options) error {
	return ifEmpty(ctx, w, vhost, name, options, func(connection *amqp.Connection, queueType topology.QueueType) error {
		channel, err := connection.Channel()
		if err != nil {
			return err
		}
		// Only a classic queue can refuse at the last moment; a quorum queue takes the flags as an error.
		classic := queueType == topology.Classic
		_, err = channel.QueueDelete(name, classic && !options.IgnoreConsumers, classic, false)
		switch {
		case broker.IsAMQP(err, amqp.PreconditionFailed):
			depth, _ := broker.QueueDepth(connection, name) // only for the message
			return &OccupiedError{Queue: name, Ready: depth.Ready, Consumers: depth.Consumers}
		case broker.IsAMQP(err, amqp.AccessRefused):
			return fmt.Errorf("user %q needs configure permission on %q: %w", w.Username(), name, err)
		}
		return err
	})
}

func ifEmpty(ctx context.Context, w *broker.Writer, vhost, name string, options Options, then func(*amqp.Connection, topology.QueueType) error) error {
	err := broker.Retry(ctx, func() error {
		return w.WithAMQP(ctx, vhost, "rmqtopo emptiness check", func(connection *amqp.Connection) error {
			lookNow := func() (sample, error) { return look(ctx, w, connection, vhost, name, options) }
			queueType, err := watch(ctx, lookNow)
			if err == nil && options.Veto != nil {
				err = askVeto(options.Veto, lookNow)
			}
			if err != nil {
				return err
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return then(connection, queueType)
		})
	})
	if veto, ok := errors.AsType[vetoError](err); ok {
		return veto.error
	}
	if errors.Is(err, broker.ErrNotFound) {
		return nil
	}
	return err
}

func askVeto(veto func() error, look func() (sample, error)) error {
	if err := veto(); err != nil {
		return vetoError{err}
	}
	s, err := look()
	if err == nil && (s.live || s.reported) {
		return &s.OccupiedError
	}
	return err
}

// vetoError keeps something else that is missing from reading as a missing queue.
type vetoError struct{ error }

// sample is one look at a queue from both sides.
type sample struct {
	OccupiedError
	queueType topology.QueueType
	// live is true if the passive declare objects, and reported if the management API does.
	live, reported bool
}

func look(ctx context.Context, w *broker.Writer, connection *amqp.Connection, vhost, name string, options Options) (sample, error) {
	queue, counts, err := w.Queue(ctx, vhost, name)
	if err != nil {
		return sample{}, err
	}
	depth, err := broker.QueueDepth(connection, name)
	if err != nil {
		return sample{}, err
	}
	stream := queue.Type == topology.Stream
	return sample{
		OccupiedError: OccupiedError{
			Queue: name, Ready: depth.Ready, Consumers: depth.Consumers,
			Outstanding: max(0, counts.Messages-max(counts.Ready, depth.Ready)), Uncounted: stream || !counts.Known,
		},
		queueType: queue.Type,
		live:      stream || depth.Ready > 0 || depth.Consumers > 0 && !options.IgnoreConsumers,
		reported:  !counts.Known || counts.Messages > 0,
	}, nil
}

// watch looks until the queue has been empty for long enough, or is seen not to be.
func watch(ctx context.Context, look func() (sample, error)) (topology.QueueType, error) {
	start := time.Now()
	quietSince := start
	for {
		now := time.Now()
		s, err := look()
		if err != nil {
			return "", err
		}
		window := broker.StatisticsInterval
		if s.queueType == topology.Classic {
			window = 0
		}
		switch {
		case s.live, s.reported && now.Sub(start) >= window:
			return "", &s.OccupiedError
		case s.reported: // perhaps a total from before the queue was emptied
			quietSince = time.Now()
		case now.Sub(quietSince) >= window:
			return s.queueType, nil
		}
		if err := broker.Pause(ctx, pollInterval); err != nil {
			return "", err
		}
	}
}
