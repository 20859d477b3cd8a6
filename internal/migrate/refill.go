package migrate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/display"
	"github.com/rmqtopo/rmqtopo/internal/mover"
	"github.com/rmqtopo/rmqtopo/topology"
)

// nearlyEmpty is the size of a round of arrivals at which the switch back is not put off any longer.
const nearlyEmpty = 20

var errNoRoom = errors.New("the queue is at its length limit")

// refill moves messages from the holding queues into the queue, but never past its limits:
// with drop-head the broker would confirm them all and discard the oldest.
type refill struct {
	*queueMigration
	target *topology.QueueSettings
	// bytesFree is the room that was left at the last weighing, less what has moved since.
	bytesFree int64
	weighed   bool
	// forced is set once the user's consent to losing messages has been drawn on.
	forced bool
	warned bool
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
	for _, queue := range []string{r.arrivals(), r.backlog()} {
		if _, err := r.moveBack(ctx, "moving the last messages", queue); err != nil {
			return err
		}
	}
	return nil
}

// moveBack moves as many messages as are ready now, waiting a while for consumers to make room.
func (r *refill) moveBack(ctx context.Context, step, from string) (moved int64, err error) {
	depth, err := r.depth(ctx, from)
	if err != nil {
		return 0, err
	}
	for deadline := time.Now().Add(r.Patience); moved < depth.Ready; {
		room, consumers, err := r.measureRoom(ctx)
		if err != nil {
			return moved, err
		}
		round := min(depth.Ready-moved, room)
		count, err := r.move(ctx, step, from, round, r.admit)
		moved += count
		switch {
		case err == nil && count < round:
			return moved, nil // the rest has expired into the backlog queue
		case err != nil && !errors.Is(err, errNoRoom) && !errors.Is(err, mover.ErrRejected):
			return moved, err
		case count > 0:
			deadline = time.Now().Add(r.Patience)
		case (consumers > 0 || errors.Is(err, mover.ErrRejected)) && time.Now().Before(deadline):
			r.weighed = false
			if err := settle(ctx); err != nil {
				return moved, err
			}
		case r.lossAllowed() && !r.forced && r.target.Overflow.Value == topology.DropHead:
			r.forced = true
			r.report(Progress{Step: "the queue is at its length limit, and will drop its oldest messages", Notice: true})
		default:
			return moved, fmt.Errorf("%w, so %s wait in %q until consumers make room or the limit is raised",
				errNoRoom, display.Count(depth.Ready-moved, "message"), from)
		}
	}
	return moved, nil
}

// measureRoom returns how many messages may move before it must be asked again.
func (r *refill) measureRoom(ctx context.Context) (room, consumers int64, err error) {
	depth, err := r.depth(ctx, r.name)
	if err != nil || r.forced {
		return unlimited, 0, err
	}
	if limit := r.target.MaxLengthBytes; limit.Set && !r.weighed {
		size, err := r.weigh(ctx, r.name)
		if err != nil {
			return 0, 0, err
		}
		r.bytesFree, r.weighed = limit.Value-size, true
	}
	if limit := r.target.MaxLength; limit.Set {
		return max(0, limit.Value-depth.Ready), depth.Consumers, nil
	}
	return unlimited, depth.Consumers, nil
}

const unlimited = 1 << 62

func (r *refill) admit(m *mover.Message) error {
	if r.target.MaxLengthBytes.Set && !r.forced {
		if int64(len(m.Body)) > r.bytesFree {
			return errNoRoom
		}
		r.bytesFree -= int64(len(m.Body))
	}
	// Refusing now would only strand the message, so the user_id gives way.
	if m.ForeignUser && !r.warned {
		r.warned = true
		r.report(Progress{Notice: true, Step: fmt.Sprintf("messages that arrived meanwhile have their user_id in the header %s, as user %q lacks the impersonator tag", mover.UserIDHeader, r.w.Username())})
	}
	m.Queue = r.name
	resumeExpiration(m, r.arrivals())
	return nil
}

// move runs the mover, and reconnects for as long as that gets it further.
func (q *queueMigration) move(ctx context.Context, step, from string, limit int64, route func(*mover.Message) error) (moved int64, err error) {
	job := mover.Job{
		From: from, InletPrefix: string(q.parts), FewDeliveries: from == q.name && hasOwnDeliveryLimit(q.settings(q.before)),
		Route:    func(m *mover.Message) (bool, error) { return true, route(m) },
		Progress: func(count int64) { q.report(Progress{Step: step, Moved: moved + count, Total: limit}) },
	}
	for finished := limit == 0; !finished && err == nil; {
		err = broker.Retry(ctx, func() error {
			job.Limit = limit - moved
			count, err := mover.Move(ctx, q.w, q.vhost, job)
			moved, finished = moved+count, err == nil
			if _, broken := errors.AsType[*broker.ConnectionError](err); broken && count > 0 {
				return nil
			}
			return err
		})
	}
	return moved, err
}
