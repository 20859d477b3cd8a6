package simulate

import (
	"fmt"
	"math"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// manyRounds is the fewest rounds of a retry loop that are counted instead of followed.
const manyRounds = 1000

// roundSummary is what one round of a retry loop does.
type roundSummary struct {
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
func (r *run) skipRounds(q *liveQueue, msg messageCopy) messageCopy {
	earlier := q.lastRejected
	q.lastRejected = msg
	if q.consumer.rejects <= manyRounds || earlier.step == 0 || earlier.expiration != nil || r.agenda.Len() > 0 ||
		msg.step != len(r.trace.Steps) || r.stateOf(earlier, q.Name) != r.stateOf(msg, q.Name) {
		return msg
	}
	last, repeatable := r.roundSince(earlier.step)
	if !repeatable {
		return msg
	}
	period := msg.at - earlier.at
	rounds := int(min((math.MaxInt64/2-msg.at)/max(period, 1), math.MaxInt32))
	for queue, rejects := range last.rejects {
		if left := queue.consumer.rejects; left != topology.EveryTime {
			rounds = min(rounds, (left-1)/rejects) // the last reject is followed step by step
		}
	}
	if rounds < manyRounds {
		return msg
	}

	msg.at += int64(rounds) * period
	for queue, rejects := range last.rejects {
		queue.consumer.spend(&queue.consumer.rejects, int64(rounds*rejects), &msg)
	}
	msg.deaths = slices.Clone(msg.deaths)
	for i, death := range msg.deaths {
		counted := *death
		counted.Count += int64(rounds) * last.deaths[deathCause{death.Queue, death.Reason}]
		msg.deaths[i] = &counted
	}
	for _, queue := range last.queues {
		queue.lastRejected = messageCopy{}
	}
	text := fmt.Sprintf("%s, %s more, %s", describeRound(r.queuesSince(earlier.step, msg.step)), display.Count(rounds, "time"), describePeriod(period))
	return r.add(msg, Step{Kind: StepRepeat, Where: q.Name, SameAs: earlier.step, Text: text})
}

// roundSince reads the steps after that one. They can be repeated if they are one copy's, with no
// branch, and depend on nothing that runs out but the consumers' rejects.
func (r *run) roundSince(first int) (last roundSummary, repeatable bool) {
	last = roundSummary{rejects: map[*liveQueue]int{}, deaths: map[deathCause]int64{}}
	for _, step := range r.trace.Steps[first:] {
		if step.Parent != step.ID-1 {
			return last, false
		}
		switch queue := r.live[link.QueueID{Vhost: step.Vhost, Name: step.Where}]; step.Kind {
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
