package mover

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/spool"
	"github.com/rmqtopo/rmqtopo/internal/broker/verbatim"
)

const (
	idleInterval = 100 * time.Millisecond
	// busyTimeout is how long a queue with other consumers may keep its ready messages from us.
	busyTimeout = 5 * time.Second
	// transitTimeout is how long [batch.waitsForAll] waits for messages that have left the queue.
	transitTimeout = 10 * time.Second
)

// batch has a consumer of its own, whose prefetch is its size. Nothing is acknowledged until
// that consumer is cancelled, so the broker cannot deliver a message that was not asked for.
type batch struct {
	*run
	sent           []flight
	largest, bytes int64
	// staying has the delivery tags that are not acknowledged.
	staying []uint64
	// With Keep, originals are the messages by delivery tag, and failure is why the rest is not sent.
	originals map[uint64]*Message
	failure   error
	// onlyRedelivered is set for the messages that a look has put back. If another consumer has
	// taken those, the ones behind them are unseen, and go back to be looked at.
	onlyRedelivered bool
	unseen          []uint64
	// collects is set where one of the messages may break the connection. None is sent until all are
	// in, since those that were sent could not be acknowledged, and would be repeated.
	collects  bool
	collected []spool.Delivery
}

// flight is a message that has been sent and not yet acknowledged.
type flight struct {
	*Message
	deliveryTag uint64
	receipt     *amqp.DeferredConfirmation // nil if it had no destination
	exchange    string
	returned    bool
	// refusal is why it was not published.
	refusal error
}

func (b *batch) move(ctx context.Context, size int64) error {
	if err := b.in.Qos(int(size), 0, false); err != nil {
		return err
	}
	consumer := "rmqtopo-" + rand.Text()
	var arguments amqp.Table
	if b.Until != nil {
		arguments = amqp.Table{"x-priority": int64(math.MaxInt32)}
	}
	consumed, err := b.in.Consume(b.From, consumer, false, false, false, false, arguments)
	if broker.IsAMQP(err, amqp.AccessRefused) && strings.Contains(err.Error(), "exclusive use") {
		return ErrBusy
	}
	if err != nil {
		return fmt.Errorf("consuming from %q: %w", b.From, err)
	}

	waiting := spool.New(consumed, int(size), b.batchBytes())
	defer waiting.Close()
	deliveries := waiting.Deliveries

	if b.Listening != nil {
		b.Listening()
	}
	stopped := b.receive(ctx, deliveries, size)
	for i := 0; i < len(b.collected) && stopped == nil && !b.in.IsClosed(); i++ {
		stopped = b.send(ctx, &b.collected[i])
	}
	// If our node dies, a quorum queue takes back a live consumer's messages at once, but
	// a cancelled one's only when the node returns. So the cancel comes as late as it can.
	b.awaitReceipts()
	if err := b.in.Cancel(consumer, false); err != nil {
		return cmp.Or(stopped, err)
	}
	for delivery := range deliveries { // those that were already on their way
		if stopped == nil || errors.Is(stopped, ErrBusy) {
			stopped = b.send(ctx, &delivery)
		}
	}
	for _, tag := range b.unseen {
		if err := b.in.Nack(tag, false, true); err != nil {
			return cmp.Or(stopped, err)
		}
	}
	// What was sent before a stop is still settled, or it would be repeated.
	err = cmp.Or(b.settle(), stopped)
	if b.keeps {
		return errors.Join(cmp.Or(err, b.failure), b.keepStaying())
	}
	return err
}

// waitsForAll is true where no delivery may be wasted: a quorum queue requeues, and counts,
// what is on its way to a consumer that is cancelled.
func (b *batch) waitsForAll() bool { return b.DeliveryLimit != nil }

// receive sends deliveries on until the batch is full or the queue has no more.
func (b *batch) receive(ctx context.Context, deliveries <-chan spool.Delivery, size int64) error {
	idle := time.NewTicker(idleInterval)
	defer idle.Stop()
	last := time.Now()
	for received := int64(0); received < size && (b.bytes < b.batchBytes() || b.waitsForAll()); {
		select {
		case delivery, open := <-deliveries:
			if !open {
				return nil // the next call on the channel or the queue says why
			}
			if b.collects {
				b.collected = append(b.collected, delivery)
				b.watchdog.Reset(stallTimeout)
			} else if err := b.send(ctx, &delivery); err != nil {
				return err
			}
			received, last = received+1, time.Now()
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-b.Until:
			return nil
		case <-idle.C:
			if b.Until != nil {
				b.watchdog.Reset(stallTimeout)
			}
			if b.Until != nil || time.Since(last) < idleInterval {
				continue
			}
			depth, err := broker.QueueDepth(b.connection, b.From)
			if err != nil || depth.Ready == 0 && (!b.waitsForAll() || time.Since(last) > transitTimeout) {
				return err
			}
			if received == 0 && depth.Consumers > 1 && time.Since(last) > busyTimeout {
				return ErrBusy
			}
		}
	}
	return nil
}

func (b *batch) send(ctx context.Context, delivery *spool.Delivery) error {
	switch {
	case !b.keeps && ctx.Err() != nil:
		return context.Cause(ctx)
	case b.onlyRedelivered && !delivery.Redelivered:
		b.unseen = append(b.unseen, delivery.DeliveryTag)
		return nil
	case b.keeps:
		b.takeAll(ctx, delivery)
		return nil
	}
	return b.forward(ctx, b.take(delivery))
}

func (b *batch) take(delivery *spool.Delivery) flight {
	b.taken++
	b.natives.pastReturned = b.natives.pastReturned || !delivery.Redelivered
	m := b.newMessage(&delivery.Delivery)
	m.stored = delivery.Stored
	// Headers count too, as they can hold a stack trace.
	size := int64(m.bodySize() + verbatim.PropertiesSize(&m.Publishing))
	b.bytes += size
	b.largest = max(b.largest, size)
	return flight{Message: m, deliveryTag: delivery.DeliveryTag}
}

func (b *batch) forward(ctx context.Context, f flight) error {
	isLoaded := false
	err := f.withBody(func() error {
		isLoaded = true
		return b.forwardLoaded(ctx, f)
	})
	if !isLoaded {
		b.staying = append(b.staying, f.deliveryTag)
	}
	return err
}

func (b *batch) forwardLoaded(ctx context.Context, f flight) error {
	send, refusal, err := b.route(ctx, f.Message)
	f.refusal = refusal
	if original := b.originals[f.deliveryTag]; original != nil {
		original.ForeignUser = f.ForeignUser
	}
	if err == nil && send && refusal == nil && !f.Drop {
		f.exchange, f.receipt, err = b.out.publish(ctx, f.Message)
		if b.out.channel.IsClosed() && !b.connection.IsClosed() { // settle finds out why
			err = nil
		}
	}
	if err != nil || !send {
		b.staying = append(b.staying, f.deliveryTag)
		return err
	}
	b.sent = append(b.sent, f)
	return nil
}

func (b *batch) awaitReceipts() {
	for _, f := range b.sent {
		if f.receipt != nil {
			<-f.receipt.Done()
			b.watchdog.Reset(stallTimeout)
		}
	}
}

// awaitVerdicts gives the reason if the channel has closed.
func (b *batch) awaitVerdicts(out *publisher) error {
	b.awaitReceipts()
	// A return comes before its confirm, so by now all are in.
	returns, broken := out.takeReturns()
	b.markReturned(returns)
	return broken
}

// settle waits for the broker's verdicts and acknowledges the messages that arrived.
func (b *batch) settle() error {
	broken := b.awaitVerdicts(b.out)
	if broker.IsAMQP(broken, amqp.PreconditionFailed) {
		broken = b.resendSingly()
	}
	uncommitted := b.commit()
	for i := 0; uncommitted != nil && i < len(b.sent); i++ {
		if b.sent[i].Drop {
			b.sent[i].refusal = uncommitted
		}
	}
	if err := b.acknowledge(); err != nil {
		return err
	}
	var stayed error
	for _, f := range b.sent {
		if verdict := f.verdict(); verdict == nil || broken == nil {
			stayed = cmp.Or(stayed, b.conclude(f.Message, verdict))
		}
	}
	b.reportProgress()
	return cmp.Or(broken, uncommitted, stayed)
}

// resendSingly finds the message that the broker closed the channel over, so that it holds up no others.
func (b *batch) resendSingly() error {
	for i := range b.sent {
		f := &b.sent[i]
		if f.verdict() == nil || f.refusal != nil {
			continue
		}
		if err := b.out.reopen(); err != nil {
			return err
		}
		var err error
		if f.exchange, f.receipt, err = b.out.publish(context.Background(), f.Message); err != nil {
			return err
		}
		alone := &batch{run: b.run, sent: b.sent[i : i+1]}
		err = alone.awaitVerdicts(b.out)
		if broker.IsAMQP(err, amqp.PreconditionFailed) {
			f.refusal = fmt.Errorf("%w: %w", ErrRefused, err)
		} else if err != nil {
			return err
		}
	}
	return b.out.reopen()
}

// acknowledge takes one frame for the whole batch, unless that would cover a message that stays.
func (b *batch) acknowledge() error {
	var arrived []uint64
	for _, f := range b.sent {
		if f.verdict() == nil {
			arrived = append(arrived, f.deliveryTag)
		} else {
			b.staying = append(b.staying, f.deliveryTag)
		}
	}
	if len(arrived) > 0 && len(b.held) == 0 && len(b.staying) == 0 {
		return b.in.Ack(arrived[len(arrived)-1], true)
	}
	for _, tag := range arrived {
		if err := b.in.Ack(tag, false); err != nil {
			return err
		}
	}
	return nil
}

func (f *flight) verdict() error {
	switch {
	case f.refusal != nil, f.Drop:
		return f.refusal
	case f.receipt == nil, f.returned:
		return ErrUnroutable
	case !f.receipt.Acked():
		return ErrRejected
	}
	return nil
}

// markReturned errs towards a duplicate. A return carries no sequence number, so it
// marks every message that looks like it, and all of them if none does.
func (b *batch) markReturned(returns []amqp.Return) {
	for _, r := range returns {
		found := false
		for i := range b.sent {
			f := &b.sent[i]
			if f.exchange == r.Exchange && f.Key == r.RoutingKey && f.MessageId == r.MessageId && f.mayHaveBody(r.Body) {
				f.returned, found = true, true
			}
		}
		for i := 0; !found && i < len(b.sent); i++ {
			b.sent[i].returned = true
		}
	}
}
