package migrate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/allow"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/display"
	"github.com/rmqtopo/rmqtopo/internal/emptiness"
	"github.com/rmqtopo/rmqtopo/internal/mover"
	"github.com/rmqtopo/rmqtopo/internal/units"
	"github.com/rmqtopo/rmqtopo/topology"
)

const (
	// growthRounds is how often new messages may turn up in a diverted queue before it counts as growing.
	growthRounds = 3
	// quietTime is how long a queue must then go without them.
	quietTime = 3 * time.Second
)

var (
	errGrowing = errors.New("the queue keeps growing although its bindings are diverted, so something reaches it through the default exchange")
	errRebound = errors.New("an application has bound the queue again")
)

// evacuation empties the old queue into the backlog queue, and deletes it.
type evacuation struct {
	*queueMigration
	target *topology.QueueSettings
	// expected counts what the queue held when it was diverted.
	expected, moved int64
}

func (q *queueMigration) evacuate(ctx context.Context) error {
	e := &evacuation{queueMigration: q, target: q.settings(q.want)}
	err := inOrder(ctx, e.checkBytes, e.checkLength, e.checkGrowth, e.emptyAndDelete)
	switch {
	case !errors.Is(err, errGrowing):
		return err
	case !q.lossAllowed():
		return fmt.Errorf("%w (accept losing what arrives during the swap with %s)", err, allow.Spell(allow.DataLoss, q.name))
	}
	q.report(Progress{Step: "messages keep arriving through the default exchange: those of the next moments will be lost", Notice: true})
	return e.deleteDespiteGrowth(ctx)
}

func (e *evacuation) checkLength(ctx context.Context) error {
	if !e.target.MaxLength.Set {
		return nil
	}
	depth, err := e.depth(ctx, e.name, e.backlog(), e.arrivals())
	if limit := e.target.MaxLength.Value; err == nil && depth.Ready > limit {
		return fmt.Errorf("the backlog of %s is over the new limit of %s", display.Count(depth.Ready, "message"), display.Number(limit))
	}
	return err
}

func (e *evacuation) checkBytes(ctx context.Context) error {
	if !e.target.MaxLengthBytes.Set {
		return nil
	}
	e.report(Progress{Step: "weighing the backlog"})
	size, err := e.weigh(ctx, e.name, e.backlog(), e.arrivals())
	if limit := e.target.MaxLengthBytes.Value; err == nil && size > limit {
		return fmt.Errorf("the backlog of %s is over the new limit of %s", display.Count(size, "byte"), units.FormatSize(limit))
	}
	return err
}

// weigh returns the bytes in the queues. Only the statistics have them, and are up to two
// intervals behind: one until the queue reports, and one until the report is collected.
func (q *queueMigration) weigh(ctx context.Context, queues ...string) (total int64, err error) {
	if depth, err := q.depth(ctx, queues...); err != nil || depth.Ready == 0 {
		return 0, err
	}
	if err := broker.Pause(ctx, 2*broker.StatisticsInterval); err != nil {
		return 0, err
	}
	for _, queue := range queues {
		size, err := q.awaitSize(ctx, queue)
		if err != nil {
			return 0, err
		}
		total += size
	}
	return total, nil
}

func (q *queueMigration) awaitSize(ctx context.Context, queue string) (int64, error) {
	for deadline := time.Now().Add(q.Patience); time.Now().Before(deadline); {
		size, known, err := q.w.BacklogBytes(ctx, q.vhost, queue, 0)
		if err != nil || known {
			return size, err
		}
		if err := settle(ctx); err != nil {
			return 0, err
		}
	}
	return 0, fmt.Errorf("the broker does not report the size of queue %q, so the limit in bytes cannot be checked", queue)
}

// checkGrowth catches a steady stream before anything has moved, so that a refusal keeps the order.
func (e *evacuation) checkGrowth(ctx context.Context) error {
	_, counts, err := e.w.Queue(ctx, e.vhost, e.name)
	if err != nil {
		return err
	}
	last, err := e.depth(ctx, e.name)
	if err != nil {
		return err
	}
	e.expected = last.Ready + counts.Messages - counts.Ready
	for range growthRounds - 1 {
		if err := settle(ctx); err != nil {
			return err
		}
		depth, err := e.depth(ctx, e.name)
		if err != nil || depth.Ready <= last.Ready || depth.Consumers > 0 { // consumers may be requeueing
			return err
		}
		last = depth
	}
	return errGrowing
}

func (e *evacuation) emptyAndDelete(ctx context.Context) error {
	deadline := time.Now().Add(e.Patience)
	lowest := e.expected + 1
	for grown := 0; ; {
		left, moved, err := e.moveOut(ctx)
		if err != nil && !errors.Is(err, mover.ErrBusy) { // then its own consumer has to drain it
			return err
		}
		if left < lowest || moved > 0 && e.moved <= e.expected {
			lowest, deadline = min(lowest, left), time.Now().Add(e.Patience)
		}
		quiet := settleTime
		if moved > 0 && e.moved > e.expected {
			if grown, quiet = grown+1, quietTime; grown == growthRounds {
				return errGrowing
			}
		}
		if err := broker.Pause(ctx, quiet); err != nil {
			return err
		}
		e.report(Progress{Step: "deleting the old queue once it is empty"})
		err = emptiness.DeleteQueue(ctx, e.w, e.vhost, e.name, emptiness.Options{
			IgnoreConsumers: e.CancelConsumers, Veto: func() error { return e.lastChecks(ctx) },
		})
		occupied, isOccupied := errors.AsType[*emptiness.OccupiedError](err)
		switch {
		case !isOccupied && !errors.Is(err, errRebound):
			return err
		case time.Now().Before(deadline):
		case isOccupied && occupied.Consumers > 0 && !e.CancelConsumers:
			return fmt.Errorf("%w (allow cancelling consumers with %s)", err, allow.CancelConsumers)
		default:
			return fmt.Errorf("after a wait of %s, %w", e.Patience, err)
		}
	}
}

// lastChecks come just before the delete, since waiting for a quorum queue takes seconds.
func (e *evacuation) lastChecks(ctx context.Context) error {
	direct, err := e.direct()(ctx)
	if err != nil {
		return err
	}
	if len(direct) == 0 {
		return e.checkLength(ctx)
	}
	if err := inOrder(ctx, e.divertBindings, settle); err != nil {
		return err
	}
	return errRebound
}

// moveOut moves as many messages as are ready now. Left is that number less those moved.
func (e *evacuation) moveOut(ctx context.Context) (left, moved int64, err error) {
	depth, err := e.depth(ctx, e.name)
	if err != nil || depth.Ready == 0 {
		return 0, 0, err
	}
	moved, err = e.move(ctx, "moving the backlog aside", e.name, depth.Ready, func(m *mover.Message) error {
		if m.ForeignUser && !e.lossAllowed() {
			return fmt.Errorf("a message has the user_id %q, which user %q can keep only with the impersonator tag (accept it moving to the header %s with %s)",
				m.UserId, e.w.Username(), mover.UserIDHeader, allow.Spell(allow.DataLoss, e.name))
		}
		m.Exchange = e.hold()
		suspendExpiration(m)
		return nil
	})
	e.moved += moved
	return depth.Ready - moved, moved, err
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
		_, moved, err := e.moveOut(ctx)
		if err != nil || moved == 0 || last >= 0 && moved >= last {
			return err
		}
		last = moved
	}
}

func (e *evacuation) awaitAcknowledgements(ctx context.Context) error {
	pause := settleTime
	if e.before.Type == topology.Quorum {
		pause = broker.StatisticsInterval
	}
	for deadline := time.Now().Add(e.Patience); ; pause = settleTime {
		if err := broker.Pause(ctx, pause); err != nil {
			return err
		}
		_, counts, err := e.w.Queue(ctx, e.vhost, e.name)
		if err != nil {
			return err
		}
		depth, err := e.depth(ctx, e.name)
		if err != nil || counts.Known && counts.Messages == counts.Ready && (depth.Consumers == 0 || e.CancelConsumers) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after a wait of %s, %w", e.Patience, &emptiness.OccupiedError{
				Queue: e.name, Ready: depth.Ready, Outstanding: counts.Messages - counts.Ready, Consumers: depth.Consumers, Uncounted: !counts.Known,
			})
		}
	}
}
