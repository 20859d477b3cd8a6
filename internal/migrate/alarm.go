package migrate

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/broker"
)

const alarmPollInterval = 2 * time.Second

// alarmWatch tells the user of an alarm, and keeps moves from taking messages that they could not publish.
type alarmWatch struct {
	current atomic.Pointer[raisedAlarm]
}

type raisedAlarm struct {
	*broker.AlarmError
	since time.Time
}

// watchAlarms runs until ctx ends.
func (q *queueMigration) watchAlarms(ctx context.Context) {
	for {
		err := q.w.CheckAlarms(ctx)
		alarm, raised := errors.AsType[*broker.AlarmError](err)
		switch known := q.alarms.current.Load() != nil; {
		case raised && !known:
			q.alarms.current.Store(&raisedAlarm{alarm, time.Now()})
			q.report(Progress{Notice: true, Step: alarm.Error() + "; consumers cannot reach the messages that are set aside until then"})
		case err == nil && known:
			q.alarms.current.Store(nil)
			q.report(Progress{Notice: true, Step: "the broker's alarm is over"})
		}
		if broker.Pause(ctx, alarmPollInterval) != nil {
			return
		}
	}
}

// awaitNoAlarm gives up once an alarm has lasted for the patience.
func (q *queueMigration) awaitNoAlarm(ctx context.Context) error {
	for {
		alarm := q.alarms.current.Load()
		if alarm == nil {
			return nil
		}
		if time.Since(alarm.since) > q.Patience {
			return alarm.AlarmError
		}
		if err := awaitRouting(ctx); err != nil {
			return err
		}
	}
}
