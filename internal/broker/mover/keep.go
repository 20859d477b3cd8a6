package mover

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/spool"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// beginKeeping makes sure, before any message depends on it, that copies can enter the queue.
func (r *run) beginKeeping() error {
	if r.Keep == nil || r.keeps || r.holding < r.KeepAfter {
		return nil
	}
	way, err := r.out.entrance(destination{queue: r.From})
	if err == nil && !way.open {
		err = ErrUnroutable
	}
	switch {
	case err == nil:
		r.keeps = true
	case r.DeliveryLimit == nil && broker.IsAMQP(err, amqp.AccessRefused):
		r.Keep = nil
		r.NoWayBack(err)
	default:
		return fmt.Errorf("opening a way back into %q, for messages that must stay: %w", r.From, err)
	}
	return nil
}

// leastKeepingBatch is what the held messages must leave of [MaxBatch], for the batches that follow them.
const leastKeepingBatch = 100

// roomInHand keeps all that is unacknowledged within [MaxBatch].
func (r *run) roomInHand() int64 {
	if r.keeps {
		return max(1, MaxBatch-r.holding)
	}
	return MaxBatch - leastKeepingBatch - r.holding
}

// keepStaying swaps each message that stays for a copy at the tail. The originals have left
// the count of ready messages, so the copies bring the queue no nearer to its length limit.
func (b *batch) keepStaying() error {
	if len(b.staying) == 0 {
		return nil
	}
	slices.Sort(b.staying)
	copies := make([]flight, len(b.staying))
	for i, tag := range b.staying {
		m := b.originals[tag]
		b.Keep(m)
		m.Queue = b.From
		copies[i] = flight{Message: m, deliveryTag: tag}
		if !m.makeSendable() {
			copies[i].refusal = ErrTooLarge
		}
	}
	b.staying = nil
	refused, _ := b.copyToTail(copies)
	var cause error
	// One message that the broker will not take closes the channel on all that follow it.
	for _, f := range refused {
		if again, err := b.copyToTail([]flight{f}); len(again) > 0 {
			b.staying, cause = append(b.staying, f.deliveryTag), cmp.Or(cause, err)
		}
	}
	if cause != nil {
		return b.refusedCopies(len(b.staying), cause)
	}
	return nil
}

func (r *run) refusedCopies(count int, cause error) error {
	if r.DeliveryLimit == nil {
		return fmt.Errorf("%q took no copy of %s, and has the originals back: %w", r.From, display.Count(count, "message"), cause)
	}
	return fmt.Errorf("%q took no copy of %s, so going back cost each one delivery: %w", r.From, display.Count(count, "message"), cause)
}

// copyToTail acknowledges the originals of the copies that arrive. It takes a new channel, since a
// quorum queue that was once over its limit refuses an old one until it is well below.
func (b *batch) copyToTail(copies []flight) (refused []flight, err error) {
	out, err := newPublisher(b.connection, b.InletPrefix)
	if err != nil {
		return copies, err
	}
	defer out.channel.Close()
	out.destinations = b.out.destinations
	tail := &batch{run: b.run, sent: copies}
	for i := range copies {
		f := &copies[i]
		if f.refusal != nil {
			continue
		}
		if f.exchange, f.receipt, err = out.publish(context.Background(), f.Message); err != nil {
			f.receipt = nil
		}
	}
	err = tail.awaitVerdicts(out)
	for _, f := range copies {
		verdict := f.verdict()
		if verdict == nil {
			verdict = b.in.Ack(f.deliveryTag, false)
		}
		if verdict != nil {
			refused, err = append(refused, f), cmp.Or(err, verdict)
		}
	}
	return refused, err
}

// takeAll is send for a job with Keep. After a failure it still takes what was asked for: the
// broker requeues whatever is on its way to a consumer that is cancelled.
func (b *batch) takeAll(ctx context.Context, delivery *spool.Delivery) {
	f := b.take(delivery)
	b.originals[f.deliveryTag] = f.clone() // Route may change it
	if b.failure != nil {
		b.originals[f.deliveryTag].ForeignUser, _ = b.isForeign(ctx, f.UserId) // if this fails, so does the copy
		b.staying = append(b.staying, f.deliveryTag)
		return
	}
	b.failure = b.forward(ctx, f)
}
