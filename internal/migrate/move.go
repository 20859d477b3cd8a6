package migrate

import (
	"context"
	"errors"
	"fmt"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
)

// move runs a job of the mover on up to limit messages, and reconnects for as long as that gets it further.
func (q *queueMigration) move(ctx context.Context, step string, limit int64, job mover.Job) (moved int64, err error) {
	nextBatch := job.NextBatch
	job.InletPrefix, job.Beside = string(q.parts), q.queuesAtOnce-1
	job.SawNative = func() { q.natives.Store(true) }
	job.Progress = func(count int64) { q.report(Progress{Step: step, Moved: moved + count, Total: limit}) }
	job.NextBatch = func() (int64, error) {
		if err := q.awaitNoAlarm(ctx); err != nil {
			return 0, err
		}
		return nextBatch()
	}
	for finished := limit == 0; !finished && err == nil; {
		err = broker.Retry(ctx, func() error {
			job.Limit, job.ExpectNative = limit-moved, q.natives.Load()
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

// noteAlterations tells the user, once for each kind, how sending a message will change it.
func (q *queueMigration) noteAlterations(m *mover.Message) {
	if m.ForeignUser {
		q.noticeOnce(fmt.Sprintf("some messages have their user_id in the header %s now, as user %q lacks the impersonator tag", mover.UserIDHeader, q.w.AMQPUsername()))
	}
	if m.Converted {
		q.noticeOnce("some messages had no delivery left, and moved over AMQP 1.0 without their headers that are tables or arrays")
	}
	if !m.Fits() {
		q.noticeOnce("some messages move without x-death and the like, as their headers are larger than the broker's frame_max")
	}
}
