package mover

import (
	"context"
	"errors"
	"time"

	amqp10 "github.com/Azure/go-amqp"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/verbatim"
)

// From 4.0 a queue keeps a message in the protocol that it was published with, and converts it
// for a consumer of the other one. Each conversion drops something, and nothing marks a converted
// message. But one from AMQP 1.0, a native one, can be recognised over AMQP 1.0. So the messages at
// the head are looked at that way. Native ones are sent on at once. The plain ones are put back,
// and taken again over AMQP 0-9-1.
//
// The broker crashes the connection when it cannot convert a message, as for a UUID among its
// properties. So that shows a native message too, where looks are not allowed.

// lookBudget is how many plain messages are looked at before the rest is taken to be plain too.
// A look nearly doubles the broker's work.
const lookBudget = 10_000

// natives is what a run knows about native messages.
type natives struct {
	available bool
	// session is dialled on first use.
	session *broker.AMQP10
	// plainAhead counts the messages at the head that a look has found to be plain, and plainSeen all such.
	plainAhead, plainSeen int64
	// singly counts the messages still to be taken one by one, to find the one that the broker fails on.
	singly int64
	// crashes counts those in a row over the message at the head.
	crashes int
}

func (n *natives) close() {
	if n.session != nil {
		n.session.Close()
		n.session = nil
	}
}

// passPlain notes a batch that AMQP 0-9-1 has carried.
func (n *natives) passPlain(size int64) {
	n.plainAhead = max(0, n.plainAhead-size)
	n.singly = max(0, n.singly-size)
	n.crashes = 0
}

// recoverFromCrash sees to it that the batch in hand, which has gone back once, does not again.
func (r *run) recoverFromCrash() error {
	n := &r.natives
	n.plainAhead, r.ExpectNative = 0, true
	if r.inHand > 1 {
		n.singly = r.inHand
		return nil
	}
	n.singly = max(n.singly, 1)
	n.crashes++
	if n.crashes > 1 {
		return ErrUnreadable
	}
	return nil
}

func (r *run) mustLook() bool {
	n := &r.natives
	switch {
	case !n.available || n.plainAhead > 0:
		return false
	case n.crashes > 0:
		return true
	}
	return r.MayLook && r.Until == nil && (r.ExpectNative || n.plainSeen < lookBudget)
}

// sighting is a message that a look has in hand.
type sighting struct {
	delivery *amqp10.Message
	*verbatim.Message10
}

// look moves the native messages at the head, and counts the plain ones that follow them.
// It is false if the same messages are next for AMQP 0-9-1.
func (r *run) look(ctx context.Context, size int64) (movedOn bool, err error) {
	n := &r.natives
	if n.session == nil {
		if n.session, err = r.w.DialAMQP10(ctx, r.vhost, "rmqtopo mover"); err != nil {
			return false, err
		}
	}
	receiver, err := n.session.NewReceiver(ctx, broker.QueueAddress(r.From), &amqp10.ReceiverOptions{Credit: -1})
	if _, refused := errors.AsType[*amqp10.Error](err); refused {
		n.close() // AMQP 0-9-1 is refused too, and says better why
		return false, nil
	}
	if err != nil {
		return false, n.session.Explain(ctx, err)
	}
	seen, err := r.receiveSightings(ctx, receiver, size)
	if broker.IsAMQP10(err, amqp10.ErrCondInternalError) {
		return r.recoverFromFailedLook(size), nil
	}
	if err != nil {
		return false, n.session.Explain(ctx, err)
	}

	leading := countLeading(seen, true)
	n.plainAhead = int64(countLeading(seen[leading:], false))
	n.plainSeen += n.plainAhead
	b := &nativeBatch{run: r, receiver: receiver, senders: map[string]*amqp10.Sender{}}
	err = b.move(ctx, seen[:leading], seen[leading:])
	if leading > 0 {
		n.singly, n.crashes, r.ExpectNative = max(0, n.singly-int64(leading)), 0, true
		r.resize(int64(leading)+n.plainAhead, b.largest)
	}
	return leading > 0, err
}

// recoverFromFailedLook is for a plain message that the broker cannot convert.
func (r *run) recoverFromFailedLook(size int64) (lookAgain bool) {
	r.natives.close()
	if size > 1 {
		r.natives.singly = size
		return true
	}
	r.natives.plainAhead = 1
	return false
}

func countLeading(seen []sighting, native bool) (count int) {
	for count < len(seen) && seen[count].Native() == native {
		count++
	}
	return count
}

func (r *run) receiveSightings(ctx context.Context, receiver *amqp10.Receiver, size int64) (seen []sighting, err error) {
	if err := receiver.IssueCredit(uint32(size)); err != nil {
		return nil, err
	}
	last := time.Now()
	for int64(len(seen)) < size {
		delivery, err := receiveWithin(ctx, receiver, idleInterval)
		if err != nil {
			return nil, err
		}
		if delivery != nil {
			seen, last = append(seen, sighting{delivery, verbatim.ParseMessage10(delivery.Data)}), time.Now()
			delivery.Data = nil
			r.watchdog.Reset(stallTimeout)
			continue
		}
		depth, err := broker.QueueDepth(r.connection, r.From)
		if err != nil {
			return nil, err
		}
		// With no other consumer, what has left the queue is on its way to us.
		patience := transitTimeout
		if depth.Consumers > 1 {
			patience = competitionTimeout
		}
		if time.Since(last) > patience {
			break
		}
	}
	return seen, nil
}

// competitionTimeout is how long a look waits for messages that other consumers may have taken.
const competitionTimeout = 300 * time.Millisecond

// receiveWithin gives no message and no error if none comes in time.
func receiveWithin(ctx context.Context, receiver *amqp10.Receiver, wait time.Duration) (*amqp10.Message, error) {
	if delivery := receiver.Prefetched(); delivery != nil {
		return delivery, nil
	}
	limited, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	delivery, err := receiver.Receive(limited, nil)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return nil, nil
	}
	return delivery, err
}
