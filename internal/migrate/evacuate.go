package migrate

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/deaths"
	"github.com/rmqtopo/rmqtopo/internal/broker/emptiness"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/broker/room"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/topology"
)

const (
	// growthRounds is how often a diverted queue may be seen to have grown before it counts as fed.
	growthRounds = 3
)

// errDisturbed calls for another try at deleting the queue.
var errDisturbed = errors.New("messages keep reaching the queue: applications bind it again, put them back, or publish to its name")

// evacuation empties the old queue into the backlog queue.
type evacuation struct {
	*queueMigration
	source, target effective.Limits
	divertedAt     time.Time
	// expected counts what the queue held when it was diverted. movedByName counts those of
	// the moved messages that had come through the default exchange.
	expected, moved, movedByName int64
	// grown counts the rounds that moved more such messages than were expected.
	grown int
	// fewest is the least that the queue has been found to hold.
	fewest int64
	// objection is why a message was left in the queue.
	objection error
	// watch and proof are those of the latest try at finding the queue empty.
	watch *quietWatch
	proof *emptiness.Proof
}

func (q *queueMigration) newEvacuation() *evacuation {
	return &evacuation{queueMigration: q, source: q.limits(q.before), target: q.limits(q.want), divertedAt: time.Now(), fewest: math.MaxInt64}
}

// measure finds, before anything has moved, what would call the migration off.
func (e *evacuation) measure(ctx context.Context) error {
	return inOrder(ctx, e.checkBytes, e.checkLength, e.checkGrowth)
}

// mustFit are the queues whose messages the new one must have room for. Consumers will make room
// for the arrivals, which pile up only because of the migration.
func (e *evacuation) mustFit() []string {
	queues := []string{e.name, e.backlog()}
	if !e.hadConsumers() {
		queues = append(queues, e.arrivals())
	}
	if e.renames() {
		queues = append(queues, e.want.Name)
	}
	return queues
}

func (e *evacuation) checkLength(ctx context.Context) error {
	if !e.target.MaxLength.Set {
		return nil
	}
	ready, err := e.ready(ctx, e.mustFit()...)
	if err != nil {
		return err
	}
	return overLimit(e.target, ready, 0)
}

func (e *evacuation) checkBytes(ctx context.Context) error {
	if !e.target.MaxBytes.Set {
		return nil
	}
	e.report(Progress{Step: "measuring the backlog"})
	queues := e.mustFit()
	if ready, err := e.ready(ctx, queues...); err != nil || ready == 0 {
		return err
	}
	if err := broker.Pause(ctx, room.SizeDelay); err != nil {
		return err
	}
	var total int64
	for _, queue := range queues {
		size, err := e.awaitSize(ctx, queue)
		if err != nil {
			return err
		}
		total += size
	}
	return overLimit(e.target, 0, total)
}

func (e *evacuation) awaitSize(ctx context.Context, queue string) (int64, error) {
	for deadline := time.Now().Add(e.Patience); time.Now().Before(deadline); {
		size, known, err := e.w.BacklogBytes(ctx, e.vhost, queue, 0)
		if err != nil || known {
			return size, err
		}
		if err := awaitRouting(ctx); err != nil {
			return 0, err
		}
	}
	return 0, fmt.Errorf("the broker does not report the size of queue %q, so the limit in bytes cannot be checked", queue)
}

// checkGrowth catches a fast stream before anything has moved, so that a refusal keeps the order.
func (e *evacuation) checkGrowth(ctx context.Context) error {
	last, err := room.Count(ctx, e.w, e.vhost, e.name)
	if err != nil {
		return err
	}
	e.expected = last.Messages()
	if e.group.feedsByName() {
		return nil
	}
	for range growthRounds - 1 {
		if err := awaitRouting(ctx); err != nil {
			return err
		}
		depth, err := e.w.Depth(ctx, e.vhost, e.name)
		if err != nil || depth.Ready <= last.Ready || depth.Consumers+last.Consumers > 0 { // consumers may be requeueing
			return err
		}
		last.Ready = depth.Ready
	}
	return e.errPublisher()
}

func (e *evacuation) errPublisher() error {
	if e.renames() {
		return errOldName
	}
	return errFedByName
}

// moveOn is a round of [evacuation.moveOut] that notices a publisher who keeps up with it.
// It reports whether the backlog that was there at the start has shrunk.
func (e *evacuation) moveOn(ctx context.Context) (progressed bool, err error) {
	byNameBefore := e.movedByName
	moved, err := e.moveOut(ctx)
	if err != nil && !errors.Is(err, mover.ErrBusy) { // then its own consumer has to drain it
		return false, err
	}
	if e.moved > e.expected && e.movedByName > byNameBefore {
		e.grown++
	}
	if e.grown == growthRounds {
		return false, e.errPublisher()
	}
	return moved > 0 && e.moved <= e.expected, nil
}

// wasPublishedByName tells a client's message from a dead letter of a queue that is being emptied too.
func (e *evacuation) wasPublishedByName(m *mover.Message) bool {
	if m.Exchange != "" {
		return false
	}
	history := deaths.Read(m.Headers)
	return len(history) == 0 || e.group.member(history[0].Queue) == nil
}

// lastChecks come just before the delete, since the watch takes seconds.
func (e *evacuation) lastChecks(ctx context.Context) error {
	direct, err := e.direct()(ctx)
	if err != nil {
		return err
	}
	if len(direct) > 0 {
		return errors.Join(errDisturbed, inOrder(ctx, e.divertBindings, awaitRouting))
	}
	if err := e.checkLength(ctx); err != nil {
		return err
	}
	depth, err := e.w.Depth(ctx, e.vhost, e.name)
	if err == nil && depth.Consumers > 0 && e.stale && !hazard.MayCancel(e.Allowances) {
		return &emptiness.OccupiedError{Queue: e.name, Ready: depth.Ready, Consumers: depth.Consumers}
	}
	e.consumers = max(e.consumers, depth.Consumers)
	return err
}

// moveOut moves as many messages as are ready now.
func (e *evacuation) moveOut(ctx context.Context) (moved int64, err error) {
	ready, err := e.ready(ctx, e.name)
	if err != nil || e.objection != nil {
		return 0, errors.Join(err, e.objection)
	}
	moved, err = e.move(ctx, "moving the backlog aside", ready, mover.Job{
		From: e.name, DeliveryLimit: e.limitLeft, Route: e.setAside,
		NextBatch: func() (int64, error) { return mover.MaxBatch, e.objection },
	})
	e.moved += moved
	if err == nil {
		err = e.objection
	}
	return moved, err
}

// setAside sends a message to the backlog queue, unless that would change it.
func (e *evacuation) setAside(m *mover.Message) (send bool, err error) {
	if objection := e.objectionTo(m); objection != nil && e.mayPutBack(m) {
		e.objection = fmt.Errorf("%w (accept that with %s)", objection, hazard.AllowLoss(e.name))
		if e.source.DeliveryLimit.Set { // the rest of the batch goes on, rather than lose a delivery too
			return false, nil
		}
		return false, e.objection
	}
	if e.wasPublishedByName(m) {
		e.movedByName++
	}
	suspendExpiration(m)
	e.markIfByName(m)
	m.Exchange = e.hold()
	if !m.Fits() && m.Headers[expirationHeader] != nil {
		// The arrivals keep what expires, without a header for it.
		resumeExpiration(m, e.arrivals())
		m.Queue = e.arrivals()
	}
	e.noteAlterations(m)
	return true, nil
}

func (e *evacuation) objectionTo(m *mover.Message) error {
	switch {
	case e.lossAllowed():
	case m.ForeignUser:
		return fmt.Errorf("a message has the user_id %q, which user %q can keep only with the impersonator tag, and would otherwise move to the header %s",
			m.UserId, e.w.AMQPUsername(), mover.UserIDHeader)
	case !m.Fits():
		return errors.New("a message has headers that are larger than the broker's frame_max, and would have to move without x-death and the like: consume it, or raise frame_max")
	}
	return nil
}

// mayPutBack is false once half of a message's deliveries are gone, so that no number of runs can use them up.
func (e *evacuation) mayPutBack(m *mover.Message) bool {
	limit := e.source.DeliveryLimit
	return !limit.Set || m.Returns < limit.Value/2
}

// deleteDespiteGrowth gives up only what arrives from now on: never the backlog, nor what a consumer holds.
func (e *evacuation) deleteDespiteGrowth(ctx context.Context) error {
	if err := inOrder(ctx, e.catchUp, e.awaitAcknowledgements); err != nil {
		return err
	}
	return broker.Retry(ctx, func() error {
		if err := inOrder(ctx, e.divertBindings, e.checkLength, e.catchUp); err != nil {
			return err
		}
		return e.w.DeleteQueue(ctx, e.vhost, e.name, false)
	})
}

// catchUp moves messages in rounds for as long as the rounds get shorter.
func (e *evacuation) catchUp(ctx context.Context) error {
	for last := int64(-1); ; {
		moved, err := e.moveOut(ctx)
		if err != nil || moved == 0 || last >= 0 && moved >= last {
			return err
		}
		last = moved
	}
}

func (e *evacuation) awaitAcknowledgements(ctx context.Context) error {
	pause := RoutingTime
	if e.before.Type == topology.Quorum {
		pause = broker.StatisticsInterval
	}
	fewest := int64(math.MaxInt64)
	for deadline := time.Now().Add(e.Patience); ; pause = RoutingTime {
		if err := broker.Pause(ctx, pause); err != nil {
			return err
		}
		load, err := room.Count(ctx, e.w, e.vhost, e.name)
		switch {
		case err != nil, load.Counted && load.Outstanding == 0 && (load.Consumers == 0 || hazard.MayCancel(e.Allowances)):
			return err
		case load.Outstanding < fewest:
			fewest, deadline = load.Outstanding, time.Now().Add(e.Patience)
		case time.Now().After(deadline):
			return fmt.Errorf("after %s without progress, %w", e.Patience, emptiness.Occupied(e.name, load))
		}
	}
}
