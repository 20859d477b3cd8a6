package migrate

import (
	"context"
	"errors"
	"sync"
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

func (s *site) watchAlarms(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		s.lookForAlarms(ctx)
		for broker.Pause(ctx, alarmPollInterval) == nil {
			s.lookForAlarms(ctx)
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}

func (s *site) lookForAlarms(ctx context.Context) {
	err := s.w.CheckAlarms(ctx)
	alarm, raised := errors.AsType[*broker.AlarmError](err)
	switch known := s.alarms.current.Load() != nil; {
	case raised && !known:
		s.alarms.current.Store(&raisedAlarm{alarm, time.Now()})
		s.notice(alarm.Error() + "; consumers cannot reach the messages that are set aside until then")
	case err == nil && known:
		s.alarms.current.Store(nil)
		s.notice("the broker's alarm is over")
	}
}

// awaitNoAlarm gives up once an alarm has lasted for the patience.
func (s *site) awaitNoAlarm(ctx context.Context) error {
	for {
		alarm := s.alarms.current.Load()
		if alarm == nil {
			return nil
		}
		if time.Since(alarm.since) > s.Patience {
			return alarm.AlarmError
		}
		if err := awaitRouting(ctx); err != nil {
			return err
		}
	}
}
