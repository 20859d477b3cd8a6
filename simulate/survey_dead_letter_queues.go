package simulate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/flow"
	"github.com/rmqtopo/rmqtopo/topology"
)

// checkMixedDeadLetters looks for a queue that is named for the dead letters of one queue, and also
// gets those of another that has its own. A copy for an audit is named after no queue, and so passes.
func (v *surveyor) checkMixedDeadLetters() {
	var keepers []*flow.Queue
	for _, q := range v.Queues {
		if v.roles[q].Kind == flow.DeadLetters && !q.External {
			keepers = append(keepers, q)
		}
	}
	if len(keepers) < 2 || !slices.ContainsFunc(keepers, func(q *flow.Queue) bool { return len(v.Intake(q).Feeders) > 1 }) {
		return
	}
	stems := v.stems()
	ownKeeper, isOwned := map[*flow.Queue]*flow.Queue{}, map[*flow.Queue]bool{}
	for _, q := range keepers {
		for _, feeder := range v.Intake(q).Feeders {
			if stems[q] != "" && stems[feeder] == stems[q] {
				ownKeeper[feeder], isOwned[q] = q, true
			}
		}
	}
	for _, q := range keepers {
		// orders.dlq may well be meant for orders.eu too.
		i := slices.IndexFunc(v.Intake(q).Feeders, func(feeder *flow.Queue) bool {
			return ownKeeper[feeder] != nil && !strings.HasPrefix(stems[feeder], stems[q])
		})
		if i >= 0 && isOwned[q] {
			stranger := v.Intake(q).Feeders[i]
			v.addMixed(q, stranger, ownKeeper[stranger])
		}
	}
}

func (v *surveyor) addMixed(q, stranger, strangersOwn *flow.Queue) {
	var first *flow.Flow
	v.eachDeadLetter(stranger, func(dead *flow.Flow) {
		if first == nil && dead.Queue == q {
			first = dead
		}
	})
	if first == nil {
		return
	}
	flaw := fault.Fault{
		Kind: fault.DeadLettersMixed, Queue: q.QueueSettings, Exchange: first.Entry.ExchangeSettings,
		Culprit: stranger.Name, CulpritKind: topology.KindQueue, Other: strangersOwn.QueueSettings,
	}
	v.add(flaw, v.along(first), func(trace *Trace) bool { return trace.visits(topology.KindQueue, q.Name) > 0 })
}

func (v *surveyor) stems() map[*flow.Queue]string {
	stems := make(map[*flow.Queue]string, len(v.Queues))
	for _, q := range v.Queues {
		stems[q] = flow.Stem(q.Name)
	}
	return stems
}

// checkIdleDeadLetterQueues pairs each dead-letter queue that nothing feeds with the queues that discard
// what it seems to be for: those that it is named after or, if there are none, any that has no such queue.
func (v *surveyor) checkIdleDeadLetterQueues() {
	idle := slices.DeleteFunc(slices.Clone(v.Queues), func(q *flow.Queue) bool { return !v.isIdleDeadLetterQueue(q) })
	if len(idle) == 0 {
		return
	}
	stems := v.stems()
	isWork := map[string]bool{}
	for _, q := range v.Queues {
		isWork[stems[q]] = isWork[stems[q]] || !isNamedForDeadLetters(q)
	}
	var general *flow.Queue
	named := map[string]*flow.Queue{}
	for _, q := range slices.Backward(idle) {
		if isWork[stems[q]] && stems[q] != "" {
			named[stems[q]] = q
		} else if !flow.IsParkingName(q.Name) {
			general = q
		}
	}
	for _, q := range v.Queues {
		keeper := cmp.Or(named[stems[q]], general)
		if reason := v.statedDiscard(q); keeper != nil && reason != "" {
			v.addDiscard(fault.Fault{Kind: fault.DeadLetterQueueIdle, Queue: keeper.QueueSettings, Culprit: q.Name, CulpritKind: topology.KindQueue}, q, reason)
		}
	}
}

// isNamedForDeadLetters takes a name such as orders.failed only if the queue's exchanges are named so.
func isNamedForDeadLetters(q *flow.Queue) bool {
	return flow.IsDeadLetterName(q.Name) || flow.IsFailureName(q.Name) && len(q.Bindings) > 0 &&
		!slices.ContainsFunc(q.Bindings, func(b *topology.Binding) bool { return !flow.IsDeadLetterName(b.Source) })
}

func (v *surveyor) isIdleDeadLetterQueue(q *flow.Queue) bool {
	intake := v.Intake(q)
	if q.External || len(intake.Feeders) > 0 || !isNamedForDeadLetters(q) || len(v.unroutableFrom[q]) > 0 || v.MayGetMore(q.Place()) {
		return false
	}
	isSentTo := slices.ContainsFunc(intake.Flows, func(f *flow.Flow) bool { return f.Publisher != nil || f.Cause != nil })
	isFedByOthers := slices.ContainsFunc(q.Incoming, func(link *flow.Link) bool { return link.From.Foreign() || link.From.FedByLink || link.From.Opaque })
	isShovelledTo := slices.ContainsFunc(v.simulator.web.Links, func(l *link.Link) bool {
		return l.To.Vhost == v.Resolved.Vhost.Name && (l.To.Name == q.Name || slices.ContainsFunc(q.Bindings, func(b *topology.Binding) bool { return b.Source == l.To.Name }))
	})
	return !isSentTo && !isFedByOthers && !isShovelledTo
}

// statedDiscard is a limit that the input gives a lasting work queue with no dead-letter exchange, or "".
func (v *surveyor) statedDiscard(q *flow.Queue) flow.Reason {
	lasts := q.Durable && !q.AutoDelete && !q.Expires.Set
	if q.External || q.DeadLetterExchange.Set || !lasts || catches(v.roles[q]) || isNamedForDeadLetters(q) {
		return ""
	}
	for _, reason := range q.Limits() {
		if reason != flow.DeliveryLimit || q.DeliveryLimit.From.Kind != topology.FromDefault {
			return reason
		}
	}
	return ""
}
