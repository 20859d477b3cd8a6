package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/room"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
)

// recount checks a policy change once more, since queues have been filling while the earlier phases ran.
func (s *session) recount(ctx context.Context, v *vhostPlan, c *Change) error {
	tightenings := filter(v.tightenings[c], func(t tightening) bool { return !hazard.MayLose(s.Allow, t.after.Name) && t.canBlock() })
	if len(tightenings) == 0 {
		return nil
	}
	wanted := countsWanted{}
	wanted.addTightenings(tightenings)
	since := time.Now()
	loads, err := s.counter.loads(ctx, v, wanted, since)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(tightenings, func(t tightening) bool { return t.limitsBytes() && loads[t.after.Name].Messages > 0 }) {
		s.report(Progress{Change: c, Note: "waiting for the broker to report the size of its queues", Notice: true})
		if err := broker.Pause(ctx, time.Until(since.Add(room.SizeDelay))); err != nil {
			return err
		}
		if loads, err = s.counter.loads(ctx, v, wanted, since); err != nil {
			return err
		}
	}
	for _, loss := range realLosses(tightenings, loads) {
		if loss.blocks {
			return fmt.Errorf("%s (allowed by %s)", loss.message, hazard.AllowLoss(loss.queue))
		}
	}
	return nil
}
