package soak

import (
	"slices"
	"time"
)

// excuse is a way in which the broker discards a confirmed message whatever the tool does.
type excuse string

const (
	expired          excuse = "TTL with no dead-letter exchange"
	droppedHead      excuse = "drop-head under new traffic"
	deliveriesUsedUp excuse = "deliveries used up by the round's consumer"
	deadLetterInKill excuse = "at-most-once dead letter in a broker kill"
	linkInKill       excuse = "on a link in a broker kill"
	homeNodeDown     excuse = "classic queue on a cluster with a node down"
)

const (
	// linkRecovery is how long a link may take to run again once its node is back.
	linkRecovery = 20 * time.Second
	// outageMargin allows for messages under way as a node dies, and for its peers to see it return.
	outageMargin = 5 * time.Second
)

// excuses hands out the excuses of one balance. Those for limits are counted, so that a queue
// cannot lose more messages than its traffic explains.
type excuses struct {
	accountant
	queues map[string]*allowance
}

type allowance struct {
	discards
	// drops and returns are how many more messages the length and the delivery limit may take.
	drops, returns int
	// lateReturns are more returns, for messages that came after the tool started.
	lateReturns int
	// kills says that the round's traffic makes the queue dead-letter.
	kills bool
}

func newExcuses(a accountant) excuses { return excuses{a, map[string]*allowance{}} }

// take returns why the message may be missing from the queues, or "".
func (x excuses) take(e *entry, queues []string) excuse {
	for _, queue := range queues {
		if why := x.takeFor(e, queue); why != "" {
			return why
		}
	}
	return ""
}

func (x excuses) takeFor(e *entry, queue string) excuse {
	if x.queues[queue] == nil {
		x.queues[queue] = x.allowanceOf(queue)
	}
	q := x.queues[queue]
	expires := q.expires || e.kind == expiresSoon
	onLink := e.to.far || queue == farQueue || x.link != nil && x.link.kind == shovelFromQueue && x.link.end == queue
	switch {
	// The queues of a link have no dead-letter exchange either.
	case expires && q.lacksDeadLettering, e.kind == expiresSoon && onLink:
		return expired
	case onLink && x.sentBeforeRecovery(e, linkRecovery):
		return linkInKill
	case (expires || q.kills) && q.atMostOnce && x.sentBeforeRecovery(e, outageMargin):
		return deadLetterInKill
	case x.history.clustered && q.classic && x.sentInOutage(e):
		return homeNodeDown
	case q.lacksDeadLettering && q.drops > 0:
		q.drops--
		return droppedHead
	case q.lacksDeadLettering && q.lateReturns > 0 && !x.precedesTool(e):
		q.lateReturns--
		return deliveriesUsedUp
	case q.lacksDeadLettering && q.returns > 0:
		q.returns--
		return deliveriesUsedUp
	default:
		return ""
	}
}

func (x excuses) sentBeforeRecovery(e *entry, margin time.Duration) bool {
	return slices.ContainsFunc(x.history.outages, func(o outage) bool { return e.sentAt.Before(o.until.Add(margin)) })
}

func (x excuses) sentInOutage(e *entry) bool {
	return slices.ContainsFunc(x.history.outages, func(o outage) bool {
		return e.confirmedAt.After(o.from) && e.sentAt.Before(o.until.Add(outageMargin))
	})
}

func (x excuses) allowanceOf(queue string) *allowance {
	q := &allowance{discards: x.model.discards(queue)}
	early, late := x.arrivals(queue)
	// Each message that arrives at a full queue pushes out one. A new limit must take none of
	// those that were there already.
	if q.length != never {
		q.drops = late + max(0, early-q.oldLength)
	}
	rejected := false
	for _, c := range x.consumers {
		if c.queue == queue {
			q.returns, q.lateReturns = x.returnsBy(c, q.discards)
			rejected = c.habit == rejects
		}
	}
	q.kills = rejected || q.drops > 0 || x.ledger.subscriptions[queue] > q.deliveries
	return q
}

// arrivals counts the messages that may have reached the queue before the tool started, and since.
func (x excuses) arrivals(queue string) (early, late int) {
	reaches := map[*stream]bool{}
	for _, s := range x.streams {
		reaches[s] = x.model.mayReach(s.to, queue)
	}
	for _, e := range x.ledger.entries {
		switch {
		case !reaches[e.stream]:
		case e.backlog || x.precedesTool(e):
			early++
		default:
			late++
		}
	}
	return early, late
}

// returnsBy is how many messages the consumer may have requeued more often than the queue allows.
func (x excuses) returnsBy(c *consumer, d discards) (returns, lateReturns int) {
	subscriptions := x.ledger.subscriptions[c.queue]
	switch {
	case subscriptions <= d.deliveries:
		return 0, 0
	case subscriptions <= d.oldDeliveries && c.habit == holds && !c.onset.late:
		// What it took before the change was safe to requeue then, and must stay so.
		return subscriptions - 1, c.prefetch
	default:
		return subscriptions * c.prefetch, 0
	}
}
