package mover

import (
	"context"
	"errors"
	"slices"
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
	// ahead says, for each message at the head that a look has put back, whether it is native.
	ahead     []bool
	plainSeen int64
	// singly counts the messages still to be looked at one by one, to pass one that breaks a look.
	singly int64
	// crashes counts those since a native message last moved. The first look after one is due.
	crashes int
	lookDue bool
}

// mostCrashes allows for a look that misses the message, as another consumer has it just then.
const mostCrashes = 2

func (n *natives) close() {
	if n.session != nil {
		n.session.Close()
		n.session = nil
	}
}

// runAhead counts the messages at the head that are known to be native, or known to be plain.
func (n *natives) runAhead(native bool) int64 {
	count := slices.Index(n.ahead, !native)
	if count < 0 {
		count = len(n.ahead)
	}
	return int64(count)
}

// pass notes that so many messages have left the head.
func (n *natives) pass(count int64) {
	n.ahead = n.ahead[min(count, int64(len(n.ahead))):]
	n.singly = max(0, n.singly-count)
}

// recoverFromCrash has the batch that went back looked at, so that it does not break the connection again.
func (r *run) recoverFromCrash() error {
	n := &r.natives
	n.ahead, n.lookDue, r.ExpectNative = nil, true, true
	n.crashes++
	if r.SawNative != nil {
		r.SawNative()
	}
	if n.crashes > mostCrashes || r.Until != nil {
		return ErrUnreadable
	}
	return nil
}

func (r *run) mustLook() bool {
	n := &r.natives
	switch {
	case !n.available:
		return false
	case len(n.ahead) > 0:
		return n.ahead[0]
	}
	return n.lookDue || r.MayLook && (r.ExpectNative || n.plainSeen < lookBudget)
}

// sighting is a message that a look has in hand.
type sighting struct {
	delivery *amqp10.Message
	// message is nil for one that is going back.
	message *verbatim.Message10
	native  bool
	// returned is true if a quorum queue has had it back before.
	returned bool
}

// look moves up to size native messages from the head, and notes what follows them.
// It is false if the same messages are next for AMQP 0-9-1.
func (r *run) look(ctx context.Context, size int64) (movedOn bool, err error) {
	n := &r.natives
	n.lookDue = false
	if known := n.runAhead(true); known > 0 {
		size = min(size, known)
	}
	if n.session == nil {
		if n.session, err = r.w.DialAMQP10(ctx, r.vhost, "rmqtopo mover"); err != nil {
			return false, err
		}
	}
	receiver, err := n.session.NewReceiver(ctx, broker.QueueAddress(r.From), &amqp10.ReceiverOptions{Credit: -1})
	if _, refused := errors.AsType[*amqp10.Error](err); refused {
		n.close() // AMQP 0-9-1 is refused too, and says better why
		n.ahead, r.MayLook = nil, false
		return false, nil
	}
	if err != nil {
		return false, n.session.Explain(ctx, err)
	}
	leading, others, err := r.sight(ctx, receiver, size)
	if broker.IsAMQP10(err, amqp10.ErrCondInternalError) {
		return r.recoverFromFailedLook(size), nil
	}
	if err != nil {
		return false, n.session.Explain(ctx, err)
	}

	n.pass(int64(len(leading)))
	if len(others) > 0 || len(leading) == 0 {
		n.ahead = nil
	}
	for _, other := range others {
		n.ahead = append(n.ahead, other.native)
		r.ExpectNative = r.ExpectNative || other.native
	}
	n.plainSeen += n.runAhead(false)
	b := &nativeBatch{run: r, receiver: receiver, senders: map[string]*amqp10.Sender{}}
	err = b.move(ctx, leading, others)
	if len(leading) > 0 {
		n.crashes, r.ExpectNative = 0, true
		r.resize(size, b.largest)
	}
	return len(leading) > 0, err
}

// recoverFromFailedLook is for a plain message that the broker cannot convert.
func (r *run) recoverFromFailedLook(size int64) (lookAgain bool) {
	n := &r.natives
	n.close()
	r.awaitReady(r.ready)
	if size > 1 {
		n.ahead, n.singly = nil, size
		return true
	}
	n.ahead = []bool{false}
	n.plainSeen += MaxBatch // such messages seldom come alone, and each costs a connection
	return false
}

// sight takes size messages, and gives apart the native ones at their start.
//
// A quorum queue delivers the messages that it has had back first, and adds more of those behind them.
// So if any must go back, all such are taken too. The head then keeps its order.
func (r *run) sight(ctx context.Context, receiver *amqp10.Receiver, size int64) (leading, others []sighting, err error) {
	note := func(s sighting) {
		if s.native && len(others) == 0 {
			leading = append(leading, s)
			return
		}
		s.message = nil
		others = append(others, s)
	}
	complete, err := r.receive(ctx, receiver, size, note)
	for err == nil && complete && len(others) > 0 && others[len(others)-1].returned {
		complete, err = r.receive(ctx, receiver, min(int64(len(others)), MaxBatch), note)
	}
	return leading, others, err
}

// receive is not complete if the queue had fewer messages for us.
func (r *run) receive(ctx context.Context, receiver *amqp10.Receiver, count int64, note func(sighting)) (complete bool, err error) {
	depth, err := broker.QueueDepth(r.connection, r.From)
	if err != nil || depth.Ready == 0 {
		return false, err
	}
	count = min(count, depth.Ready)
	if err := receiver.IssueCredit(uint32(count)); err != nil {
		return false, err
	}
	// With no other consumer, all that was ready is on its way to us.
	patience := transitTimeout
	if depth.Consumers > 1 {
		patience = competitionTimeout
	}
	for range count {
		delivery, err := receiveWithin(ctx, receiver, patience)
		if err != nil || delivery == nil {
			return false, err
		}
		message := verbatim.ParseMessage10(delivery.Data)
		delivery.Data = nil
		note(sighting{delivery, message, message.Native(), slices.ContainsFunc(returnCountHeaders, message.HasAnnotation)})
		r.watchdog.Reset(stallTimeout)
	}
	return true, nil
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
