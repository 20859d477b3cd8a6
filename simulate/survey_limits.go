package simulate

import (
	"slices"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/lifetime"
	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/flow"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

// checkDiscards reports the limits of a queue that has nowhere to send what they remove.
func (v *surveyor) checkDiscards(q *flow.Queue) {
	if q.DeadLetterExchange.Set {
		return
	}
	isRetention := func(reason flow.Reason) bool { return surelyCatches(v.roles[q]) && v.isRetention(q, reason) }
	for _, limits := range group.By(q.Limits(), isRetention) {
		flaw := fault.Fault{Kind: fault.DeadLettersDiscard, Queue: q.QueueSettings, Meant: isRetention(limits[0])}
		for _, reason := range limits {
			flaw.Path = append(flaw.Path, fault.Leg{Queue: q.QueueSettings, Reason: string(reason)})
		}
		v.addDiscard(flaw, q, limits[0])
	}
}

// addDiscard records a fault whose witness has q discard a message for that reason.
func (v *surveyor) addDiscard(flaw fault.Fault, q *flow.Queue, reason flow.Reason) {
	v.addLoss(flaw, func() topology.Scenario {
		scenario := v.along(v.Intake(q).Flows[0])()
		flow.Provoke(&scenario, q, reason)
		return scenario
	}, func(e Ending) bool { return e.Where == q.Name && e.Reason == Reason(reason) })
}

// The least that leaves people time and room to look at failed messages.
const (
	retentionTime     = 24 * time.Hour
	retentionMessages = 1000
	retentionBytes    = 10_000_000
)

// isRetention reports whether the limit of a queue that keeps failed messages was plainly
// chosen for that: it is generous, and does not come with the limits of the work queues.
func (v *surveyor) isRetention(q *flow.Queue, reason flow.Reason) bool {
	if v.workLimits == nil {
		v.workLimits = map[topology.Origin]bool{}
		for _, other := range v.Queues {
			for _, limit := range []topology.Setting[int64]{other.MessageTTL, other.MaxLength, other.MaxLengthBytes} {
				// An argument with no place is read from a broker, where no two queues share one.
				isShared := limit.From.Policy != nil || limit.From.Pos.Line > 0
				v.workLimits[limit.From] = v.workLimits[limit.From] || isShared && !catches(v.roles[other])
			}
		}
	}
	isChosen := func(limit topology.Setting[int64], least int64) bool {
		return !limit.Set || limit.Value >= least && !v.workLimits[limit.From]
	}
	switch reason {
	case flow.Expired:
		return isChosen(q.MessageTTL, retentionTime.Milliseconds())
	case flow.MaxLength:
		return isChosen(q.MaxLength, retentionMessages) && isChosen(q.MaxLengthBytes, retentionBytes)
	default:
		return false
	}
}

// checkExpiry reports each queue that expires. The fault is partial unless messages lie there with no consumer.
func (v *surveyor) checkExpiry() {
	if !slices.ContainsFunc(v.Queues, func(q *flow.Queue) bool { return q.Expires.Set }) {
		return
	}
	feedsWork := map[*flow.Queue]bool{}
	for _, q := range v.Queues {
		for _, feeder := range v.Intake(q).Feeders {
			feedsWork[feeder] = feedsWork[feeder] || !surelyCatches(v.roles[q]) && !q.Role.Waits()
		}
	}
	for _, q := range v.Queues {
		if !q.Expires.Set || q.External || q.Shovelled {
			continue
		}
		goesFirst := q.MessageTTL.Set && q.Expires.Value <= q.MessageTTL.Value
		waits := q.Role.PlainlyWaits() || q.Role.Waits() && (v.looping[q] == flow.Expired || feedsWork[q] || goesFirst)
		flaw := fault.Fault{Kind: fault.QueueExpires, Queue: q.QueueSettings}
		flaw.Partial = q.Role.Reason == flow.StatedConsumed || !catches(v.roles[q]) && !waits
		// A publisher can declare the queue before each message. The broker, as it dead-letters, does not.
		flaw.Meant = len(v.Intake(q).Feeders) == 0 && v.looping[q] == "" && lifetime.IsForOneDelay(q.QueueSettings, v.Resolved.Version)
		v.addLoss(flaw, v.along(v.Intake(q).Flows[0]), func(e Ending) bool { return e.Reason == QueueExpired && e.Where == q.Name })
		if q.MessageTTL.Set && !goesFirst {
			// A run starts the queue's clock at the publish, so the TTL comes first there.
			v.faults[len(v.faults)-1].Witness = func() (topology.Scenario, bool) { return topology.Scenario{}, false }
		}
	}
}

// checkRefusedDeadLetters looks for dead letters that are sent at most once to a queue that refuses messages when it is full.
func (v *surveyor) checkRefusedDeadLetters() {
	unchecked := map[*flow.Queue]bool{}
	for _, q := range v.Queues {
		refuses := effective.HasLengthLimit(q.QueueSettings) && !effective.DropsOldest(q.QueueSettings) && !effective.DeadLettersWhatItRefuses(q.QueueSettings)
		// A retry that overruns a work queue only takes back the room that it had.
		if refuses && !q.External && (q.Type != topology.Quorum || catches(v.roles[q])) {
			unchecked[q] = true
		}
	}
	for _, feeder := range v.Queues {
		if len(unchecked) == 0 || feeder.AtLeastOnce.Value {
			continue
		}
		v.eachDeadLetter(feeder, func(dead *flow.Flow) {
			if q := dead.Queue; unchecked[q] && (q.Type != topology.Quorum || !dead.HasDiedIn(q)) {
				delete(unchecked, q)
				v.addRefusal(dead)
			}
		})
	}
}

func (v *surveyor) addRefusal(dead *flow.Flow) {
	q := dead.Queue
	flaw := fault.Fault{Kind: fault.DeadLettersRefused, Queue: q.QueueSettings, Culprit: dead.Cause.Queue.Name, CulpritKind: topology.KindQueue}
	scenario := func() topology.Scenario {
		scenario := v.along(dead)()
		scenario.Full = append(scenario.Full, q.Name)
		return scenario
	}
	if q.Type == topology.Quorum {
		flaw.Kind = fault.DeadLettersOverrun
		v.add(flaw, scenario, func(trace *Trace) bool { return trace.visits(topology.KindQueue, q.Name) > 0 })
		return
	}
	v.addLoss(flaw, scenario, func(e Ending) bool { return e.Reason == MaxLength && e.Where == q.Name && e.LastDeath != nil })
}

// eachDeadLetter offers the dead letters of a queue as they come to each other one.
func (v *surveyor) eachDeadLetter(q *flow.Queue, found func(*flow.Flow)) {
	if q.DeadLetter == nil {
		return
	}
	for _, f := range v.Intake(q).Flows {
		v.Ask(q.Place(), func() {
			reasons := v.Reasons(f)
			// A rejection opens the ways that the cycle rule shuts.
			if effective.MayBeConsumed(q.QueueSettings) && !slices.Contains(reasons, flow.Rejected) {
				reasons = append(reasons, flow.Rejected)
			}
			for _, reason := range reasons {
				dead := v.Die(f, reason)
				for hop := range v.Route(dead.Entry, dead.Set, flow.Scope{}) {
					if hop.Queue != nil && !dead.Unknowable() && !v.Barred(dead, hop.Queue) {
						found(dead.With(hop.Queue, hop.Set))
					}
				}
			}
		})
	}
}
