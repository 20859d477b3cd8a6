package dlq

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/lock"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// A pass goes once through the messages that were ready at its start. Those that stay are held, and go back in place
// at its end. But that costs each a delivery, and a broker pays for every message that is held. So under a delivery
// limit, and in a deep queue, a pass turns the queue instead: each message that stays is swapped for a copy at the tail.
// After a full turn they are in their old order.

const (
	inletPrefix = facts.OwnPrefix + "replay."
	// heldBeforeTurn lets a pass that ends near the head, or in which few messages stay, leave a deep classic queue as it is.
	heldBeforeTurn = 250
	// priorityRun is how many urgent messages a quorum queue delivers before an ordinary one.
	priorityRun = 2
)

// visitor is what one command does in a pass.
type visitor interface {
	// wanted is how many more messages it could take in one batch. With 0 it judges no more.
	wanted(ctx context.Context) (int64, error)
	isDone() bool
	// judge is [mover.Job].Route, and settled is its Settled.
	judge(ctx context.Context, m *mover.Message, h history) (send bool, err error)
	settled(m *mover.Message, verdict error)
}

// passPlan says what sort of pass a command needs.
type passPlan struct {
	// removes is false for a look or a dry run, and sends says that what it removes is published.
	removes, sends bool
	// leavesMost says that it will go through the whole queue, and that many messages may stay.
	leavesMost bool
	// takesArrivals is for a pass that looks for known messages, among which others may have landed.
	takesArrivals bool
	lock          lock.Options
	commit        func() error
	progress      func()
}

type pass struct {
	passPlan
	source    *Source
	historian historian
	visitor   visitor
	// stamp tells this pass from any other.
	stamp string
	// canTurn is false where the pass must hold what stays, or may as well.
	canTurn bool
	notes   map[string]bool

	// ready messages are to be gone through. Of those seen, some come after the visitor is done, and are not examined.
	ready, seen, examined int64
	// passed counts those of the current batch that stay, and copied those of all batches.
	passed, copied int64
	// anyStays is true once a message is held or copied.
	anyStays    bool
	sawPriority bool
	// copiesInARow counts the latest messages that were this pass's own copies.
	copiesInARow int
}

// inPass runs work with what the pass needs: the vhost's lock, and the queue as it is under that.
func (s *Source) inPass(ctx context.Context, plan passPlan, work func(context.Context, *pass) error) error {
	p := &pass{passPlan: plan, source: s, ready: s.depth.Ready, stamp: time.Now().UTC().Format(time.RFC3339Nano), notes: map[string]bool{}}
	if err := p.chooseTurn(ctx); err != nil {
		return fmt.Errorf("no message was touched: %w", err)
	}
	if p.ready > 0 && (plan.removes || p.canTurn) {
		// An apply could otherwise replace a queue under the messages that are entering it.
		held, err := lock.Acquire(ctx, s.writer, []string{s.vhost()}, plan.lock)
		switch {
		case err == nil:
			defer held.Release()
			ctx = held.Context()
			err = p.reopen(ctx)
		case !plan.removes && s.limit == nil && broker.IsAMQP(err, amqp.AccessRefused):
			p.holdBecause(err.Error())
			err = nil
		}
		if err != nil {
			return err
		}
	}
	p.historian = p.source.historian()
	return work(ctx, p)
}

// reopen comes after the lock, since the question or the wait may have taken long.
func (p *pass) reopen(ctx context.Context) error {
	fresh, err := Open(ctx, p.source.writer, p.source.vhost(), p.source.queue.Name)
	if err != nil {
		return err
	}
	p.source, p.ready = fresh, min(p.ready, fresh.depth.Ready)
	if p.takesArrivals {
		p.ready = fresh.depth.Ready
	}
	p.canTurn = p.canTurn || fresh.limit != nil
	return fresh.checkPass()
}

func (p *pass) chooseTurn(ctx context.Context) error {
	s := p.source
	p.canTurn = s.limit != nil || p.ready > mover.MaxBatch
	if p.ready == 0 || !p.canTurn && !p.sends {
		return nil
	}
	alarm := s.writer.CheckAlarms(ctx)
	switch {
	case alarm != nil && (p.sends || s.limit != nil):
		return alarm
	case s.limit != nil || !p.canTurn:
	case alarm != nil:
		p.holdBecause(alarm.Error())
	case s.queue.MaxPriority.Set:
		p.holdBecause("in a priority queue an urgent copy comes ahead of the rest")
	case effective.HasLengthLimit(s.queue) && effective.DeadLettersWhatItRefuses(s.queue):
		p.holdBecause("when it is full, it would dead-letter the copies")
	case s.copyMayNotFit():
		p.holdBecause("a copy may not fit in its max_length_bytes")
	default:
		over, err := s.isOverItsLimit(ctx, newRooms(s))
		if over {
			p.holdBecause("it is over its length limit")
		}
		return err
	}
	return nil
}

func (p *pass) holdBecause(reason string) {
	p.canTurn = false
	p.note(fmt.Sprintf("messages cannot be copied to the tail of %s, so any that stay are held until the end, however many: %s",
		display.Name(p.source.queue.Name), display.Text(reason)))
}

func (p *pass) note(notes ...string) {
	for _, note := range notes {
		p.notes[note] = true
	}
}

func (p *pass) sortedNotes() []string {
	return append([]string{}, slices.Sorted(maps.Keys(p.notes))...)
}

// run takes no new batch once ctx ends.
func (p *pass) run(ctx context.Context, v visitor) error {
	s, inHand, rooms := p.source, ctx, newRooms(p.source)
	p.visitor = v
	if s.limit != nil {
		// A stop waits for the end of the batch, whose messages would otherwise be requeued.
		inHand = context.WithoutCancel(ctx)
	}
	job := mover.Job{
		From: s.queue.Name, Limit: math.MaxInt64, InletPrefix: inletPrefix, ExpectNative: s.amqp10Clients, SendsNothing: !p.sends, Commit: p.commit,
		NextBatch: func() (int64, error) { return p.nextBatch(ctx, rooms) },
		Route:     func(m *mover.Message) (bool, error) { return p.route(inHand, m) },
		Settled:   p.settled,
		NoWayBack: func(err error) { p.holdBecause(err.Error()) },
		Progress: func(int64) {
			if p.progress != nil {
				p.progress()
			}
		},
	}
	if p.canTurn {
		job.Keep = p.keep
	}
	if s.limit != nil {
		job.DeliveryLimit = &mover.DeliveryLimit{Returns: s.limit.requeues}
	} else if !p.leavesMost && !p.heldMayGoToTail() {
		job.KeepAfter = heldBeforeTurn
	}
	moved, err := mover.Move(inHand, s.writer, s.vhost(), job)
	if p.copied > 0 && p.seen < p.ready {
		p.note("it did not get through the whole queue, so the messages that were copied are now behind the rest")
	}
	if err == nil {
		s.awaitReady(ctx, p.ready-moved)
		p.noteOvertaking(ctx, p.ready-moved)
	}
	return err
}

// noteOvertaking owns up that a pass only counts, so an urgent newcomer takes the turn of an older message.
func (p *pass) noteOvertaking(ctx context.Context, left int64) {
	if !p.sawPriority {
		return
	}
	if depth, err := p.source.writer.Depth(ctx, p.source.vhost(), p.source.queue.Name); err == nil && depth.Ready > left {
		p.note(fmt.Sprintf("%s arrived meanwhile. Any with a priority was handled in place of an older one, which was not seen: run it again to see those",
			display.Count(depth.Ready-left, "message")))
	}
}

// heldMayGoToTail is true of a quorum queue: without a delivery limit, that is where it requeues.
func (p *pass) heldMayGoToTail() bool { return p.source.queue.Type == topology.Quorum }

// mustFinishTurn reports whether a pass that ended here would leave the queue in another order.
func (p *pass) mustFinishTurn() bool {
	return p.copied > 0 || p.anyStays && p.heldMayGoToTail() && p.ready <= mover.MaxBatch
}

// nextBatch asks for no more than can be handled at once, so that little is put back or repeated.
func (p *pass) nextBatch(ctx context.Context, rooms *rooms) (int64, error) {
	left := p.ready - p.seen
	if left <= 0 || p.copiesInARow > priorityRun {
		return 0, nil
	}
	size, err := p.visitor.wanted(ctx)
	switch {
	case size == 0 && p.mustFinishTurn():
		size = left
	case size > 0:
		// A long run of messages that stay is crossed in growing steps.
		size = min(size, mover.MaxBatch) + 2*p.passed
	}
	p.passed = 0
	if err == nil && size > 0 && p.source.limit != nil {
		err = p.source.checkTailRoom(ctx, rooms)
	}
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	return min(size, left), err
}

func (p *pass) route(ctx context.Context, m *mover.Message) (send bool, err error) {
	// Its priority can bring a copy ahead of the messages still to be judged.
	if m.Headers[keptAtHeader] == p.stamp {
		p.copiesInARow++
		return false, nil
	}
	p.copiesInARow = 0
	p.seen++
	p.sawPriority = p.sawPriority || m.Priority > 0
	if p.visitor.isDone() {
		p.anyStays = true
		return false, nil
	}
	p.examined++
	send, err = p.visitor.judge(ctx, m, p.historian.read(m))
	if !send {
		p.passed, p.anyStays = p.passed+1, true
	}
	return send, err
}

func (p *pass) settled(m *mover.Message, verdict error) {
	if verdict != nil {
		p.passed, p.anyStays = p.passed+1, true
	} else if m.Converted {
		p.note("some messages had no delivery left, and went over AMQP 1.0 without their headers that are tables or arrays")
	}
	p.visitor.settled(m, verdict)
}

// keep marks the copy of a message that stays.
func (p *pass) keep(m *mover.Message) {
	s := p.source
	m.SetHeader(exchangeHeader, firstExchange(m.Exchange, m.Headers))
	m.SetHeader(keptAtHeader, p.stamp)
	if m.ForeignUser {
		p.note(s.foreignUserNote())
	}
	if !m.Fits() {
		p.note("the copies of some messages lack part of their history, such as x-death, as their headers would not have fitted in the broker's frame_max")
	}
	p.copied++
	switch name := display.Name(s.queue.Name); {
	case p.copied > 1:
	case s.limit != nil:
		p.note(fmt.Sprintf("messages that stay were copied to the tail of %s, to spare its delivery limit of %s", name, s.limit.text))
	default:
		p.note(fmt.Sprintf("messages that stay were copied to the tail of %s, so that at most %s are unacknowledged at once", name, display.Number(mover.MaxBatch)))
	}
}
