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
	// Alone says that no other client is connected, every node is up, and the queue holds back no dead
	// letters. A quorum queue counts whoever holds a message as a consumer, so the passive declare is then enough.
	Alone bool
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
	p := NewProof(w, vhost, name, options)
	err := broker.Retry(ctx, func() error {
		if err := p.Watch(ctx); err != nil {
			return err
		}
		if err := p.Confirm(ctx); err != nil {
			return err
		}
		return p.Delete(ctx)
	})
	if errors.Is(err, broker.ErrNotFound) {
		return nil
	}
	return err
}

// Proof is [DeleteQueue] in its three steps, for queues that must all be empty before any is deleted.
// After a step has failed, it begins again with the first.
type Proof struct {
	Options
	w           *broker.Writer
	vhost, name string
	queueType   topology.QueueType
}

// NewProof does not talk to the broker.
func NewProof(w *broker.Writer, vhost, name string, options Options) *Proof {
	return &Proof{Options: options, w: w, vhost: vhost, name: name}
}

// Watch returns nil once the queue has been empty for long enough.
func (p *Proof) Watch(ctx context.Context) error {
	queue, _, err := p.w.Queue(ctx, p.vhost, p.name)
	if err != nil {
		return err
	}
	p.queueType = queue.Type
	if p.queueType == topology.Stream {
		return &OccupiedError{Queue: p.name, Uncounted: true}
	}
	if err := p.checkAnswers(ctx); err != nil {
		return err
	}
	if err := p.watch(ctx); err != nil {
		return err
	}
	return p.checkAnswers(ctx)
}

// Confirm looks once more.
func (p *Proof) Confirm(ctx context.Context) error {
	load, err := p.count(ctx)
	if err == nil && (p.inUse(load) || reportedInUse(load)) {
		return Occupied(p.name, load)
	}
	return err
}

// Delete comes right after [Proof.Confirm].
func (p *Proof) Delete(ctx context.Context) error {
	return p.w.WithSharedAMQP(ctx, p.vhost, func(connection *amqp.Connection) error { return p.delete(ctx, connection) })
}

func (p *Proof) count(ctx context.Context) (room.Load, error) {
	if !p.Alone || p.queueType == topology.Classic {
		return room.Count(ctx, p.w, p.vhost, p.name)
	}
	depth, err := p.w.Depth(ctx, p.vhost, p.name)
	return room.Load{Ready: depth.Ready, Consumers: depth.Consumers, Counted: true}, err
}

func (p *Proof) checkAnswers(ctx context.Context) error {
	if p.queueType != topology.Quorum {
		return nil
	}
	return p.w.CheckQueueAnswers(ctx, p.vhost, p.name)
}

// inUse is what the passive declare says, and reportedInUse what the management API does.
func (p *Proof) inUse(load room.Load) bool {
	return load.Ready > 0 || load.Consumers > 0 && !p.IgnoreConsumers
}

func reportedInUse(load room.Load) bool { return !load.Counted || load.Reported > 0 }

// watch looks until the queue has been empty for long enough, or is seen not to be.
func (p *Proof) watch(ctx context.Context) error {
	var reportDelay time.Duration
	if p.queueType != topology.Classic && !p.Alone {
		reportDelay = broker.StatisticsInterval
	}
	quiet, start := max(reportDelay, p.Quiet), time.Now()
	quietSince, lastLook := start, start
	for {
		now := time.Now()
		if now.Sub(lastLook) > longestGap {
			quietSince = now
		}
		load, err := p.count(ctx)
		lastLook = time.Now()
		switch {
		case err != nil:
			return err
		case p.inUse(load), reportedInUse(load) && now.Sub(start) >= reportDelay:
			return Occupied(p.name, load)
		case reportedInUse(load): // perhaps a total from before the queue was emptied
			quietSince = lastLook
		case now.Sub(quietSince) >= quiet:
			return nil
		}
		if err := broker.Pause(ctx, untilNextLook(quietSince.Add(quiet))); err != nil {
			return err
		}
	}
}

// untilNextLook does not sleep past the end of the watch.
func untilNextLook(end time.Time) time.Duration {
	if left := time.Until(end); left > 0 {
		return min(left, pollInterval)
	}
	return pollInterval / 10
}

func (p *Proof) delete(ctx context.Context, connection *amqp.Connection) error {
	channel, err := connection.Channel()
	if err != nil {
		return err
	}
	defer channel.Close()
	// Only a classic queue can refuse at the last moment; a quorum queue takes the flags as an error.
	// So for that, the last look comes as late as it can.
	classic := p.queueType == topology.Classic
	depth, err := broker.QueueDepth(connection, p.name)
	switch {
	case err != nil:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case depth.Ready > 0:
		return &OccupiedError{Queue: p.name, Ready: depth.Ready, Consumers: depth.Consumers}
	}
	_, err = channel.QueueDelete(p.name, classic && !p.IgnoreConsumers, classic, false)
	switch {
	case broker.IsAMQP(err, amqp.PreconditionFailed):
		depth, _ := broker.QueueDepth(connection, p.name) // only for the message
		return &OccupiedError{Queue: p.name, Ready: depth.Ready, Consumers: depth.Consumers}
	case broker.IsAMQP(err, amqp.AccessRefused):
		return fmt.Errorf("user %q needs configure permission on %q: %w", p.w.AMQPUsername(), p.name, err)
	}
	return err
}
