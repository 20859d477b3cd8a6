package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/broker/room"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// nearlyEmpty is the size of a round of arrivals at which the switch back is not put off any longer.
const nearlyEmpty = 20

var errNoRoom = errors.New("the queue is at its length limit")

// refill moves messages from the holding queues into the queue, but never past its limits:
// with drop-head the broker would confirm them all and discard the oldest.
type refill struct {
	*queueMigration
	room *room.Room
	// forced is set once the user's consent to losing messages has been drawn on.
	forced bool
	// obstacle is why a message of the last round stayed, other than for want of room.
	obstacle error
	// needsOldKey keeps a rename from giving messages the new name as their key.
	needsOldKey bool
}

func (q *queueMigration) newRefill() *refill {
	return &refill{queueMigration: q, room: room.New(q.w, q.vhost, q.current.Name, q.limits(q.current), q.lastFed), needsOldKey: q.deadLettersNeedOldKey()}
}

// catchUp moves the backlog, then the arrivals for as long as it is gaining on the publishers.
func (r *refill) catchUp(ctx context.Context) error {
	if _, err := r.moveBack(ctx, "moving the backlog back", r.backlog()); err != nil {
		return err
	}
	for last := int64(-1); ; {
		moved, err := r.moveBack(ctx, "moving new messages", r.arrivals())
		if err != nil || moved <= nearlyEmpty || last >= 0 && moved > last*9/10 {
			return err
		}
		last = moved
	}
}

// drain empties both holding queues, once nothing new goes to them.
func (r *refill) drain(ctx context.Context) error {
	r.obstacle = nil
	for _, queue := range []string{r.arrivals(), r.backlog()} {
		if _, err := r.moveBack(ctx, "moving the last messages", queue); err != nil {
			return err
		}
	}
	return r.obstacle
}

// moveBack moves as many messages as are ready now, waiting a while for consumers to make room.
func (r *refill) moveBack(ctx context.Context, step, from string) (moved int64, err error) {
	ready, err := r.ready(ctx, from)
	if err != nil {
		return 0, err
	}
	for deadline := time.Now().Add(r.Patience); moved < ready; {
		round, err := r.measureRoom(ctx)
		if err != nil {
			return moved, err
		}
		round = min(round, ready-moved)
		count, err := r.moveRound(ctx, step, from, round)
		moved += count
		switch {
		case err == nil && count < round:
			return moved, nil // the rest has expired into the backlog queue, or cannot be sent
		case err != nil && !errors.Is(err, errNoRoom) && !errors.Is(err, mover.ErrRejected):
			return moved, err
		case count > 0:
			deadline = time.Now().Add(r.Patience)
		case (r.room.Consumers > 0 || errors.Is(err, mover.ErrRejected)) && time.Now().Before(deadline):
			r.room.ForgetSize()
			if err := awaitRouting(ctx); err != nil {
				return moved, err
			}
		case r.lossAllowed() && !r.forced && r.room.DropsOldest:
			r.forced = true
			r.report(Progress{Step: "the queue is at its length limit, and will drop its oldest messages", Notice: true})
		default:
			return moved, fmt.Errorf("%w, so %s wait in %q until consumers make room or the limit is raised",
				errNoRoom, display.Count(ready-moved, "message"), from)
		}
	}
	return moved, nil
}

// moveRound passes over a message that no client can publish, so that it strands no others.
func (r *refill) moveRound(ctx context.Context, step, from string, round int64) (moved int64, err error) {
	var refusal error
	moved, err = r.move(ctx, step, round, mover.Job{
		From: from, Route: r.admit,
		NextBatch: func() (int64, error) { return mover.MaxBatch, refusal },
		Settled: func(_ *mover.Message, verdict error) {
			if verdict == nil {
				return
			}
			stays := fmt.Errorf("a message stays in %q: %w", from, verdict)
			if errors.Is(verdict, mover.ErrTooLarge) || errors.Is(verdict, mover.ErrRefused) {
				r.obstacle = stays
			} else {
				refusal = stays
			}
		},
	})
	return moved, cmp.Or(err, refusal)
}

// measureRoom returns how many messages may move before it must be asked again.
func (r *refill) measureRoom(ctx context.Context) (int64, error) {
	if r.forced || !r.room.Limited() {
		return math.MaxInt64, nil
	}
	err := r.room.Measure(ctx)
	return r.room.Fits(0), err
}

func (r *refill) admit(m *mover.Message) (send bool, err error) {
	marked := m.Headers[echoHeader] != nil
	m.Drop = r.echoes.isDuplicate(m)
	if m.Drop {
		return true, nil
	}
	size := room.MessageSize(&m.Publishing, r.found.Vhost.Version)
	if !r.forced && r.room.Fits(size) == 0 {
		return false, errNoRoom
	}
	r.room.Reserve(size)
	if !marked {
		r.echoes.noteMoved(m)
	}
	r.addressTo(m)
	resumeExpiration(m, r.arrivals())
	// Objecting now would only strand the message, so what cannot be kept gives way.
	r.noteAlterations(m)
	return true, nil
}
