package mover

import (
	"context"
	"errors"
	"slices"

	amqp10 "github.com/Azure/go-amqp"

	"github.com/rmqtopo/rmqtopo/internal/broker"
)

// From 4.0 a queue keeps a message in the protocol that it was published with, and converts it
// for a consumer of the other one. Each conversion drops something, and nothing marks a converted
// message. But one from AMQP 1.0, a native one, can be recognised over AMQP 1.0. So the messages at
// the head are looked at that way. Native ones are sent on at once. The plain ones are put back,
// and taken again over AMQP 0-9-1.
//
// Under a delivery limit a look costs a delivery, so there is none until the broker crashes the
// connection over a message that it cannot convert, as for a UUID among its properties. That has
// put the batch back once, and the look that follows may do so again. So batches hold only messages
// that can bear both, and a look sends on whatever cannot go back.

const (
	// lookBudget is how many plain messages are looked at before the rest is taken to be plain too.
	// A look nearly doubles the broker's work.
	lookBudget = 10_000
	// batchableLimit is the lowest delivery limit that bears a crash and a look.
	batchableLimit = 2
	// mostCrashes allows for a look that misses the message, as another consumer has it just then.
	mostCrashes = 2
	// linksPerSession is well under the 256 that the broker allows.
	linksPerSession = 100
)

// natives is what a run knows about native messages.
type natives struct {
	// possible is false before 4.0, and once the broker has refused a look.
	possible bool
	// expected is true once there is reason to look at every message.
	expected bool
	// session is dialled on first use. holders counts its links that hold messages until the job ends.
	session *broker.AMQP10
	holders int

	// ahead says, for each message at the head that a look has put back, whether it is native.
	ahead     []bool
	plainSeen int64
	// singly counts the messages still to be looked at one by one, to pass one that breaks a look.
	singly int64

	// crashes counts those since a native message last moved. A look is due after each.
	crashes int
	lookDue bool
	// pastReturned is true once a message has come that was never requeued. A quorum queue delivers
	// requeued messages first, so none of those that follow has used up any delivery.
	pastReturned bool
}

func (n *natives) close() {
	if n.session != nil {
		n.session.Close()
		n.session, n.holders = nil, 0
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

// mayCrash is true if the next batch is one that nobody has looked at, under a delivery limit.
func (r *run) mayCrash() bool {
	return r.natives.possible && r.DeliveryLimit != nil && len(r.natives.ahead) == 0
}

// takesSingly is true where a crash must put back no message but the one that causes it.
func (r *run) takesSingly() bool {
	if r.natives.singly > 0 {
		return true
	}
	return r.mayCrash() && !r.DeliveryLimit.Caught && (r.DeliveryLimit.Returns < batchableLimit || !r.natives.pastReturned)
}

// recoverFromCrash has the batch that went back looked at, so that it does not break the connection again.
func (r *run) recoverFromCrash() error {
	n := &r.natives
	n.ahead, n.lookDue, n.expected = nil, true, true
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
	case !n.possible || r.Until != nil:
		return false
	case len(n.ahead) > 0:
		return n.ahead[0]
	}
	return n.lookDue || r.DeliveryLimit == nil && (n.expected || n.plainSeen < lookBudget)
}

// look sends on what must travel over AMQP 1.0, and notes what is at the head afterwards.
// It is false if the same messages are next for AMQP 0-9-1.
func (r *run) look(ctx context.Context, size int64) (movedOn bool, err error) {
	n := &r.natives
	n.lookDue = false
	if known := n.runAhead(true); known > 0 {
		size = min(size, known)
	}
	receiver, err := r.subscribe(ctx)
	if receiver == nil {
		return false, err
	}
	s := &sightings{run: r, receiver: receiver}
	err = s.gather(ctx, size)
	if broker.IsAMQP10(err, amqp10.ErrCondInternalError) {
		return r.recoverFromFailedLook(size)
	}
	if err != nil {
		return false, n.session.Explain(ctx, err)
	}

	n.pass(int64(len(s.onward)))
	if len(s.back) > 0 || len(s.onward) == 0 {
		n.ahead = nil
	}
	for _, seen := range s.back {
		n.ahead = append(n.ahead, seen.native)
	}
	n.plainSeen += n.runAhead(false)
	if s.anyNative {
		n.crashes, n.expected = 0, true
	}
	b := &nativeBatch{run: r, receiver: receiver, senders: map[string]*amqp10.Sender{}}
	err = b.move(ctx, s.onward, s.back)
	if len(s.onward) > 0 {
		r.resize(size, b.largest)
	}
	return len(s.onward) > 0, err
}

// subscribe gives neither a receiver nor an error if the broker refuses. AMQP 0-9-1 is then refused
// too, and says better why.
func (r *run) subscribe(ctx context.Context) (receiver *amqp10.Receiver, err error) {
	n := &r.natives
	switch {
	case n.session == nil:
		n.session, err = r.w.DialAMQP10(ctx, r.vhost, "rmqtopo mover")
	case n.holders >= linksPerSession:
		n.holders = 0
		err = n.session.BeginAnother(ctx)
	}
	if err != nil {
		return nil, err
	}
	receiver, err = n.session.NewReceiver(ctx, broker.QueueAddress(r.From), &amqp10.ReceiverOptions{Credit: -1})
	if _, refused := errors.AsType[*amqp10.Error](err); refused {
		n.close()
		n.ahead, n.possible = nil, false
		return nil, nil
	}
	return receiver, n.session.Explain(ctx, err)
}

// recoverFromFailedLook is for a plain message that the broker cannot convert.
func (r *run) recoverFromFailedLook(size int64) (lookAgain bool, err error) {
	n := &r.natives
	n.close()
	if r.DeliveryLimit != nil {
		return false, ErrUnreadable
	}
	r.awaitReady(r.ready)
	if size > 1 {
		n.ahead, n.singly = nil, size
		return true, nil
	}
	n.ahead = []bool{false}
	n.plainSeen += MaxBatch // such messages seldom come alone, and each costs a connection
	return false, nil
}
