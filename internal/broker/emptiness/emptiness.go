// Package emptiness deletes a queue only if that loses no message.
//
// No one count is enough. A passive declare misses messages that are unacknowledged or held
// back for dead-lettering, and the management API's total is seconds old for a quorum queue.
// So both must say 0, and for a quorum queue throughout a statistics interval. Both also say 0
// for a quorum queue that has no leader, so it must answer before and after.
package emptiness

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/room"
	"github.com/rmqtopo/rmqtopo/topology"
)

const (
	pollInterval = 250 * time.Millisecond
	// longestGap is the most time between two looks that count as one watch. A longer one means that
	// this process was stopped, or the broker stalled.
	longestGap = 5 * time.Second
)

// Options adjust the check.
type Options struct {
	// IgnoreConsumers accepts consumers that hold no message. Deleting the queue cancels them.
	IgnoreConsumers bool
	// Quiet is the least time for which the queue must stay empty.
	Quiet time.Duration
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

// Occupied describes a queue that has that load.
func Occupied(queue string, load room.Load) *OccupiedError {
	return &OccupiedError{Queue: queue, Ready: load.Ready, Outstanding: load.Outstanding, Consumers: load.Consumers, Uncounted: !load.Counted}
}

// DeleteQueue deletes a queue that is shown to be empty, and otherwise returns an [OccupiedError] or
// a [broker.SilentQueueError]. A missing queue is no error. It is safe for concurrent use.
func DeleteQueue(ctx context.Context, w *broker.Writer, vhost, name string, options Options) error {
	d := &deletion{Options: options, w: w, vhost: vhost, name: name}
	err := broker.Retry(ctx, func() error { return d.try(ctx) })
	if veto, ok := errors.AsType[vetoError](err); ok {
		return veto.error
	}
	if errors.Is(err, broker.ErrNotFound) {
		return nil
	}
	return err
}

// vetoError keeps something else that is missing from reading as a missing queue.
type vetoError struct{ error }

type deletion struct {
	Options
	w           *broker.Writer
	vhost, name string
	queueType   topology.QueueType
}

func (d *deletion) try(ctx context.Context) error {
	queue, _, err := d.w.Queue(ctx, d.vhost, d.name)
	if err != nil {
		return err
	}
	d.queueType = queue.Type
	if d.queueType == topology.Stream {
		return &OccupiedError{Queue: d.name, Uncounted: true}
	}
	if err := d.checkAnswers(ctx); err != nil {
		return err
	}
	if err := d.watch(ctx); err != nil {
		return err
	}
	if err := d.checkAnswers(ctx); err != nil {
		return err
	}
	if d.Veto != nil {
		if err := d.Veto(); err != nil {
			return vetoError{err}
		}
	}
	load, err := room.Count(ctx, d.w, d.vhost, d.name)
	if err != nil {
		return err
	}
	if d.inUse(load) || reportedInUse(load) {
		return Occupied(d.name, load)
	}
	return d.w.WithSharedAMQP(ctx, d.vhost, func(connection *amqp.Connection) error { return d.delete(ctx, connection) })
}

func (d *deletion) checkAnswers(ctx context.Context) error {
	if d.queueType != topology.Quorum {
		return nil
	}
	return d.w.CheckQueueAnswers(ctx, d.vhost, d.name)
}

// inUse is what the passive declare says, and reportedInUse what the management API does.
func (d *deletion) inUse(load room.Load) bool {
	return load.Ready > 0 || load.Consumers > 0 && !d.IgnoreConsumers
}

func reportedInUse(load room.Load) bool { return !load.Counted || load.Reported > 0 }

// watch looks until the queue has been empty for long enough, or is seen not to be.
func (d *deletion) watch(ctx context.Context) error {
	var reportDelay time.Duration
	if d.queueType != topology.Classic {
		reportDelay = broker.StatisticsInterval
	}
	start := time.Now()
	quietSince, lastLook := start, start
	for {
		now := time.Now()
		if now.Sub(lastLook) > longestGap {
			quietSince = now
		}
		load, err := room.Count(ctx, d.w, d.vhost, d.name)
		lastLook = time.Now()
		switch {
		case err != nil:
			return err
		case d.inUse(load), reportedInUse(load) && now.Sub(start) >= reportDelay:
			return Occupied(d.name, load)
		case reportedInUse(load): // perhaps a total from before the queue was emptied
			quietSince = lastLook
		case now.Sub(quietSince) >= max(reportDelay, d.Quiet):
			return nil
		}
		if err := broker.Pause(ctx, pollInterval); err != nil {
			return err
		}
	}
}

func (d *deletion) delete(ctx context.Context, connection *amqp.Connection) error {
	channel, err := connection.Channel()
	if err != nil {
		return err
	}
	defer channel.Close()
	// Only a classic queue can refuse at the last moment; a quorum queue takes the flags as an error.
	// So for that, the last look comes as late as it can.
	classic := d.queueType == topology.Classic
	depth, err := broker.QueueDepth(connection, d.name)
	switch {
	case err != nil:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case depth.Ready > 0:
		return &OccupiedError{Queue: d.name, Ready: depth.Ready, Consumers: depth.Consumers}
	}
	_, err = channel.QueueDelete(d.name, classic && !d.IgnoreConsumers, classic, false)
	switch {
	case broker.IsAMQP(err, amqp.PreconditionFailed):
		depth, _ := broker.QueueDepth(connection, d.name) // only for the message
		return &OccupiedError{Queue: d.name, Ready: depth.Ready, Consumers: depth.Consumers}
	case broker.IsAMQP(err, amqp.AccessRefused):
		return fmt.Errorf("user %q needs configure permission on %q: %w", d.w.AMQPUsername(), d.name, err)
	}
	return err
}
