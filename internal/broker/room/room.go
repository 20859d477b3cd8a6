// Package room counts what a queue holds, and keeps whoever fills it within its limits.
package room

import (
	"context"
	"math"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/verbatim"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/topology"
)

// SizeDelay is how far a queue's size in bytes can be behind: one interval until the queue
// reports it, and one until the report is collected.
const SizeDelay = 2 * broker.StatisticsInterval

// MessageSize is no less than what the message counts for in a queue, with a few more headers.
func MessageSize(m *amqp.Publishing, version topology.Version) int64 {
	const margin = 256
	if !facts.HeadersCountAsBytes.In(version) {
		return int64(len(m.Body))
	}
	return int64(len(m.Body) + verbatim.PropertiesSize(m) + margin)
}

// Load is what a queue holds.
type Load struct {
	// Ready is up to date. Outstanding is unacknowledged or held back, and seconds old unless the queue is classic.
	Ready, Outstanding, Consumers int64
	// Reported is the management API's total. Counted is false if it gave none.
	Reported int64
	Counted  bool
}

// Messages counts the outstanding ones too, which push others out when they are put back.
func (l Load) Messages() int64 { return l.Ready + l.Outstanding }

// Count looks at a queue from both sides. A missing one is [broker.ErrNotFound].
func Count(ctx context.Context, w *broker.Writer, vhost, queue string) (Load, error) {
	_, counts, err := w.Queue(ctx, vhost, queue)
	if err != nil {
		return Load{}, err
	}
	depth, err := w.Depth(ctx, vhost, queue)
	return Load{
		Ready: depth.Ready, Consumers: depth.Consumers, Outstanding: max(0, counts.Messages-counts.Ready),
		Reported: counts.Messages, Counted: counts.Known,
	}, err
}

// Room keeps whoever fills a queue within its limits. A confirm is no guide: a drop-head queue
// confirms and pushes out another message, reject-publish-dlx dead-letters a copy of what it
// refuses, and a quorum queue refuses late.
type Room struct {
	effective.Limits
	// Consumers is from the last [Room.Measure].
	Consumers int64

	w            *broker.Writer
	vhost, queue string
	// messages and bytes are upper bounds, with what has been reserved.
	messages, bytes int64
	// bytesKnown is false until the statistics, or an empty queue, have given a size to start from.
	bytesKnown bool
	// since is the earliest moment that the statistics must cover.
	since time.Time
	// recent are the reservations that the statistics may not show yet.
	recent []time.Time
}

// New does not talk to the broker. Messages may have reached the queue up to since,
// so statistics from before then are not used.
func New(w *broker.Writer, vhost, queue string, limits effective.Limits, since time.Time) *Room {
	return &Room{Limits: limits, w: w, vhost: vhost, queue: queue, since: since}
}

// Limited is false if everything fits, and there is nothing to measure.
func (r *Room) Limited() bool { return r.MaxLength.Set || r.MaxBytes.Set }

// Fits is how many more messages of that size the queue can take.
func (r *Room) Fits(size int64) int64 {
	fits := int64(math.MaxInt64)
	if r.MaxLength.Set {
		fits = r.MaxLength.Value - r.messages
	}
	if r.MaxBytes.Set && size > 0 {
		fits = min(fits, (r.MaxBytes.Value-r.bytes)/size)
	}
	return max(0, fits)
}

// Reserve notes a message that is about to be sent.
func (r *Room) Reserve(size int64) {
	r.messages++
	r.bytes += size
	if r.hidesHeldMessages() {
		r.recent = append(r.recent, time.Now())
	}
}

// hidesHeldMessages is true where a consumer can hold messages that no count shows yet, and that
// would push others out if it put them back.
func (r *Room) hidesHeldMessages() bool { return r.Type == topology.Quorum && r.DropsOldest }

// Measure comes when all that was reserved has arrived or been given up. It may wait for statistics.
func (r *Room) Measure(ctx context.Context) error {
	load, err := Count(ctx, r.w, r.vhost, r.queue)
	if err != nil {
		return err
	}
	r.messages, r.Consumers = load.Messages(), load.Consumers
	if load.Consumers > 0 && r.hidesHeldMessages() {
		if wait := time.Until(r.since.Add(broker.StatisticsInterval)); wait > 0 {
			if err := broker.Pause(ctx, wait); err != nil {
				return err
			}
			return r.Measure(ctx)
		}
		r.recent = slices.DeleteFunc(r.recent, func(at time.Time) bool { return time.Since(at) > broker.StatisticsInterval })
		r.messages = max(r.messages, load.Reported+int64(len(r.recent)))
	}
	if !load.Counted { // full, until it can be counted
		r.messages, r.bytes = r.MaxLength.Value, r.MaxBytes.Value
		return nil
	}
	if !r.MaxBytes.Set {
		return nil
	}
	return r.measureBytes(ctx, load.Messages())
}

// measureBytes waits for a first figure. A later one can only raise the bound, as it lacks what was sent since.
func (r *Room) measureBytes(ctx context.Context, messages int64) error {
	if r.messages == 0 {
		r.bytes, r.bytesKnown = 0, true
		return nil
	}
	if !r.bytesKnown {
		if err := broker.Pause(ctx, time.Until(r.since.Add(SizeDelay))); err != nil {
			return err
		}
	}
	size, known, err := r.w.BacklogBytes(ctx, r.vhost, r.queue, max(messages, 1))
	switch {
	case known && r.bytesKnown:
		r.bytes = max(r.bytes, size)
	case known:
		r.bytes, r.bytesKnown = size, true
	case !r.bytesKnown:
		r.bytes = r.MaxBytes.Value
	}
	return err
}

// ForgetSize has the next [Room.Measure] wait for a new size, which shows what consumers have taken.
func (r *Room) ForgetSize() {
	if r.bytesKnown {
		r.bytesKnown, r.since = false, time.Now()
	}
}

// Over reports whether the queue may hold more ready messages than its limits allow.
func (r *Room) Over(ctx context.Context) (bool, error) {
	depth, err := r.w.Depth(ctx, r.vhost, r.queue)
	if err != nil || depth.Ready == 0 {
		return false, err
	}
	if r.MaxLength.Set && depth.Ready > r.MaxLength.Value {
		return true, nil
	}
	if !r.MaxBytes.Set {
		return false, nil
	}
	r.messages = depth.Ready
	err = r.measureBytes(ctx, depth.Ready)
	return err == nil && r.bytes >= r.MaxBytes.Value, err
}
