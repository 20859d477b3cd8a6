package simulate

import (
	"fmt"
	"math"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// manyRounds is the fewest rounds of a retry loop that are counted instead of followed.
const manyRounds = 1000

// lap is what one round of a retry loop does.
type lap struct {
	queues  []*liveQueue
	rejects map[*liveQueue]int
	deaths  map[deathCause]int64
}

type deathCause struct {
	queue  string
	reason Reason
}

// skipRounds takes a copy that is about to be rejected again through all the rounds that
// would only repeat its last one, so that a large count is exact and costs no more than a small one.
func (r *run) skipRounds(q *liveQueue, l letter) letter {
	earlier := q.lastRejected
	q.lastRejected = l
	if q.consumer.rejects <= manyRounds || earlier.step == 0 || earlier.expiration != nil || r.agenda.Len() > 0 ||
		l.step != len(r.trace.Steps) || r.stateOf(earlier, q.Name) != r.stateOf(l, q.Name) {
		return l
	}
	last, repeatable := r.lapSince(earlier.step)
	if !repeatable {
		return l
	}
	period := l.at - earlier.at
	rounds := int(min((math.MaxInt64/2-l.at)/max(period, 1), math.MaxInt32))
	for queue, rejects := range last.rejects {
		if left := queue.consumer.rejects; left != topology.EveryTime {
			rounds = min(rounds, (left-1)/rejects) // the last reject is followed step by step
		}
	}
	if rounds < manyRounds {
		return l
	}

	l.at += int64(rounds) * period
	for queue, rejects := range last.rejects {
		queue.consumer.spend(&queue.consumer.rejects, int64(rounds*rejects), &l)
	}
	l.deaths = slices.Clone(l.deaths)
	for i, death := range l.deaths {
		counted := *death
		counted.Count += int64(rounds) * last.deaths[deathCause{death.Queue, death.Reason}]
		l.deaths[i] = &counted
	}
	for _, queue := range last.queues {
		queue.lastRejected = letter{}
	}
	text := fmt.Sprintf("%s, %s more, %s", describeRound(r.queuesSince(earlier.step, l.step)), display.Count(rounds, "time"), describePeriod(period))
	return r.add(l, Step{Kind: StepRepeat, Where: q.Name, SameAs: earlier.step, Text: text})
}

// lapSince reads the steps after that one. They can be repeated if they are one copy's, with no
// branch, and depend on nothing that runs out but the consumers' rejects.
func (r *run) lapSince(first int) (last lap, repeatable bool) {
	last = lap{rejects: map[*liveQueue]int{}, deaths: map[deathCause]int64{}}
	for _, step := range r.trace.Steps[first:] {
		if step.Parent != step.ID-1 {
			return last, false
		}
		switch queue := r.live[step.Where]; step.Kind {
		case StepExchange:
		case StepQueue:
			last.queues = append(last.queues, queue)
			if queue.Expires.Set {
				return last, false
			}
		case StepRequeue:
			if queue.consumer.requeues != topology.EveryTime {
				return last, false
			}
		case StepDeath:
			last.deaths[deathCause{step.Where, step.Reason}]++
			if step.Reason == Rejected {
				last.rejects[queue]++
			}
		default:
			return last, false
		}
	}
	return last, true
}
