package mover

import (
	"cmp"
	"context"
	"errors"

	amqp10 "github.com/Azure/go-amqp"

	"github.com/rmqtopo/rmqtopo/internal/broker"
)

// nativeBatch is [batch] over AMQP 1.0, for messages that a look has in hand.
type nativeBatch struct {
	*run
	receiver *amqp10.Receiver
	// senders are by address, which has the routing key in it.
	senders map[string]*amqp10.Sender
	flights []*nativeFlight
	largest int64
}

// nativeFlight is a message that the job has judged.
type nativeFlight struct {
	*Message
	delivery *amqp10.Message
	// original is the message as it was delivered.
	original *Message
	// routed is false for one that the job passed over. receipt is there until the verdict is.
	routed  bool
	receipt *amqp10.SendReceipt
	verdict error
}

// move settles the native messages, and puts the others back.
func (b *nativeBatch) move(ctx context.Context, native, others []sighting) error {
	// What is in hand when ctx ends is still settled, or it would be repeated.
	settling, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), stallTimeout, ErrStalled)
	defer cancel()
	defer broker.AfterGrace(ctx, cancel)()

	stopped := b.sendAll(settling, native)
	if err := b.awaitVerdicts(settling); err != nil {
		return b.explain(ctx, settling, err)
	}
	uncommitted := b.commit()
	stopped = cmp.Or(stopped, uncommitted)
	holds := false
	for _, f := range b.flights {
		if f.Drop && uncommitted != nil {
			f.verdict = uncommitted
		}
		stays, err := b.settle(settling, f)
		if err != nil {
			return b.explain(ctx, settling, err)
		}
		holds = holds || stays
		if f.routed {
			stopped = cmp.Or(stopped, b.conclude(f.Message, f.verdict))
		}
	}
	if len(native) > 0 {
		b.reportProgress()
	}
	if err := b.finish(settling, holds, others); err != nil {
		return b.explain(ctx, settling, err)
	}
	return stopped
}

func (b *nativeBatch) explain(ctx, settling context.Context, err error) error {
	if errors.Is(context.Cause(settling), ErrStalled) {
		return ErrStalled
	}
	return b.natives.session.Explain(ctx, err)
}

// sendAll passes over the messages that follow an error.
func (b *nativeBatch) sendAll(ctx context.Context, native []sighting) (stopped error) {
	for _, seen := range native {
		m := b.newMessage(seen.message.Delivery())
		m.native, m.Converted = seen.message, !seen.native
		b.taken++
		b.largest = max(b.largest, int64(len(m.Body)))
		if b.SawNative != nil {
			b.SawNative()
		}
		f := &nativeFlight{Message: m, delivery: seen.delivery, original: m.clone()}
		b.flights = append(b.flights, f)
		if stopped == nil {
			stopped = b.send(ctx, f)
		}
	}
	return stopped
}

func (b *nativeBatch) send(ctx context.Context, f *nativeFlight) error {
	send, refusal, err := b.route(ctx, f.Message)
	if err != nil || !send {
		return err
	}
	if refusal == nil && !f.Drop {
		f.receipt, refusal, err = b.publish(ctx, f.Message)
	}
	f.routed, f.verdict = err == nil, refusal
	return err
}

// publish gives a refusal if the destination is missing.
func (b *nativeBatch) publish(ctx context.Context, m *Message) (receipt *amqp10.SendReceipt, refusal, err error) {
	way, err := b.out.entrance(destinationOf(m))
	if err != nil || !way.open {
		return nil, ErrUnroutable, err
	}
	session, address := b.natives.session, broker.ExchangeAddress(way.exchange, m.Key)
	sender := b.senders[address]
	if sender == nil && len(b.senders) == linksPerSession {
		if err := b.closeSenders(ctx); err != nil {
			return nil, nil, session.Explain(ctx, err)
		}
	}
	if sender == nil {
		if sender, err = session.NewSender(ctx, address, nil); err != nil {
			return nil, nil, session.Explain(ctx, err)
		}
		b.senders[address] = sender
	}
	sent, err := sender.SendWithReceipt(ctx, amqp10.NewMessage(m.native.Encode(&m.Publishing)), nil)
	if err != nil {
		return nil, nil, session.Explain(ctx, err)
	}
	return &sent, nil, nil
}

// awaitVerdict gives nil for a message that has arrived.
func awaitVerdict(ctx context.Context, receipt *amqp10.SendReceipt) (verdict, err error) {
	state, err := receipt.Wait(ctx)
	switch state.(type) {
	case *amqp10.StateAccepted:
		return nil, err
	case *amqp10.StateReleased:
		return ErrUnroutable, err
	}
	return ErrRejected, err
}

func (b *nativeBatch) awaitVerdicts(ctx context.Context) (err error) {
	for _, f := range b.flights {
		if f.receipt == nil {
			continue
		}
		if f.verdict, err = awaitVerdict(ctx, f.receipt); err != nil {
			return err
		}
		f.receipt = nil
	}
	return nil
}

// closeSenders first hears what became of their messages.
func (b *nativeBatch) closeSenders(ctx context.Context) error {
	if err := b.awaitVerdicts(ctx); err != nil {
		return err
	}
	for _, sender := range b.senders {
		if err := sender.Close(ctx); err != nil {
			return err
		}
	}
	clear(b.senders)
	return nil
}

// settle acknowledges a message once it has arrived, or once its copy is at the tail.
func (b *nativeBatch) settle(ctx context.Context, f *nativeFlight) (stays bool, err error) {
	b.watchdog.Reset(stallTimeout)
	stays = !f.routed || f.verdict != nil
	if stays && !b.keeps {
		b.holding++
		return true, nil
	}
	if stays {
		f.original.ForeignUser = f.ForeignUser
		if err := b.copyToTail(ctx, f.original); err != nil {
			return true, err
		}
	}
	return false, b.receiver.AcceptMessage(ctx, f.delivery)
}

func (b *nativeBatch) copyToTail(ctx context.Context, m *Message) error {
	b.Keep(m)
	m.Queue = b.From
	m.makeSendable()
	receipt, verdict, err := b.publish(ctx, m)
	if receipt != nil {
		verdict, err = awaitVerdict(ctx, receipt)
	}
	if err == nil && verdict != nil {
		return b.refusedCopies(1, verdict)
	}
	return err
}

// finish ends the subscription, which puts back all that is in hand, in order. One that holds
// messages that were passed over must last until the job ends.
func (b *nativeBatch) finish(ctx context.Context, holds bool, others []sighting) error {
	if err := b.closeSenders(ctx); err != nil {
		return err
	}
	if !holds {
		return b.receiver.Close(ctx)
	}
	b.otherConsumers++
	b.natives.holders++
	for _, other := range others {
		if err := b.receiver.ReleaseMessage(ctx, other.delivery); err != nil {
			return err
		}
	}
	return b.receiver.DrainCredit(ctx, nil)
}
