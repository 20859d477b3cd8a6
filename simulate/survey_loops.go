package simulate

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/flow"
	"github.com/rmqtopo/rmqtopo/topology"
)

// The functions below say how a message leaves a queue in each sort of loop, or "" if it cannot.

// unattended is how a message leaves a queue that is not known to have consumers.
func unattended(q *flow.Queue) flow.Reason {
	if q.Shovelled {
		return ""
	}
	if q.Role.Waits() || q.Role.Reason != flow.StatedConsumed && dropsAtOnce(q.QueueSettings) {
		return byLimit(q)
	}
	return ""
}

func byLimit(q *flow.Queue) flow.Reason {
	if limits := q.Limits(); len(limits) > 0 && !q.External {
		return limits[0]
	}
	return ""
}

func byRejection(q *flow.Queue) flow.Reason {
	if effective.MayBeConsumed(q.QueueSettings) && !q.Role.PlainlyWaits() && !q.External {
		return flow.Rejected
	}
	return ""
}

// byWorker is byRejection without the queues whose TTL suggests that nobody rejects there.
func byWorker(q *flow.Queue) flow.Reason {
	if q.Role.Waits() {
		return ""
	}
	return byRejection(q)
}

// atOnce is how a message leaves a queue with no delay. A queue that is named for dead letters or
// for waiting does not count, even if it leads back, as people reject there in order to replay.
func atOnce(q *flow.Queue) flow.Reason {
	switch {
	case q.External:
	case q.Role.Waits() && q.MessageTTL.Set && q.MessageTTL.Value == 0:
		return flow.Expired
	case dropsAtOnce(q.QueueSettings):
		return flow.MaxLength
	case q.Role.PlainlyWorks():
		return flow.Rejected
	}
	return ""
}

func afterWaiting(q *flow.Queue) flow.Reason {
	if q.Role.Waits() && q.MessageTTL.Set && !q.External {
		return flow.Expired
	}
	return ""
}

// cycles are the loops that need no rejection.
type cycles struct {
	all     []*flow.Loop
	through map[*flow.Queue]*flow.Loop
	// certain are those that no consumer can prevent, and outranked those reported as hot loops instead.
	certain, outranked map[*flow.Loop]bool
}

// findLoops reports each loop once, as the worst thing that it does.
func (v *surveyor) findLoops() {
	found := v.findCycles()
	v.findRejectionLoops(found)
	for _, cycle := range found.all {
		if !found.outranked[cycle] {
			flaw := fault.Fault{Kind: fault.DeadLettersCycle, Path: legsOf(cycle), Partial: !found.certain[cycle]}
			v.addLoss(flaw, v.along(cycle.Return()), func(e Ending) bool { return e.Reason == Cycle })
		}
	}
}

func (v *surveyor) findCycles() *cycles {
	c := &cycles{through: map[*flow.Queue]*flow.Loop{}, certain: map[*flow.Loop]bool{}, outranked: map[*flow.Loop]bool{}}
	for i, leave := range []func(*flow.Queue) flow.Reason{unattended, byLimit} {
		finder := v.Loops(flow.LoopRule{First: leave, Then: leave})
		for _, q := range v.Queues {
			finder.From(q, func(*flow.Flow) bool { return c.through[q] == nil }, func(loop *flow.Loop) {
				c.all, c.certain[loop] = append(c.all, loop), i == 0 && !pairsWorkWithDelay(loop)
				v.noteLoop(loop, c.through)
			})
		}
	}
	return c
}

func (v *surveyor) findRejectionLoops(c *cycles) {
	spinning := map[*flow.Queue]*flow.Loop{}
	spins, retries := v.Loops(flow.LoopRule{First: byWorker, Then: atOnce}), v.Loops(flow.LoopRule{First: byRejection, Then: afterWaiting})
	for _, q := range v.Queues {
		cycle := c.through[q]
		if c.certain[cycle] || spinning[q] != nil {
			continue
		}
		if spin := v.endlessLoop(spins, q); spin != nil && (len(spin.Deaths) == 1 || atOnce(q) != "") {
			v.noteLoop(spin, spinning)
			same := cycle != nil && len(cycle.Deaths) == len(spin.Deaths) && !slices.ContainsFunc(cycle.Deaths, func(dead *flow.Flow) bool {
				return spinning[dead.Cause.Queue] != spin
			})
			if !same || restsOnDefaultLimit(cycle) {
				c.outranked[cycle] = c.outranked[cycle] || same && !endsByExpires(spin)
				v.addEndless(fault.RejectionsSpin, spin)
			}
		} else if retry := v.endlessLoop(retries, q); retry != nil && pauses(retry) {
			v.noteLoop(retry, nil)
			v.addEndless(fault.RejectionsRetry, retry)
		}
	}
}

// noteLoop marks the loop's queues as looping, and in loopOf unless that is nil.
func (v *surveyor) noteLoop(loop *flow.Loop, loopOf map[*flow.Queue]*flow.Loop) {
	for _, dead := range loop.Deaths {
		q := dead.Cause.Queue
		if loopOf != nil && loopOf[q] == nil {
			loopOf[q] = loop
		}
		if len(loop.Deaths) > 1 {
			v.looping[q] = dead.Reason
		}
	}
}

// pairsWorkWithDelay reports whether a loop of queues with a TTL marks some as wait queues
// and not others, which must then be where the consumers are.
func pairsWorkWithDelay(loop *flow.Loop) bool {
	delays := 0
	for _, dead := range loop.Deaths {
		if dead.Cause.Queue.Role.PlainlyWaits() {
			delays++
		}
	}
	return delays > 0 && delays < len(loop.Deaths)
}

func pauses(loop *flow.Loop) bool {
	return slices.ContainsFunc(loop.Deaths, func(dead *flow.Flow) bool {
		return dead.Reason == flow.Expired && dead.Cause.Queue.MessageTTL.Value > 0
	})
}

func restsOnDefaultLimit(cycle *flow.Loop) bool {
	return slices.ContainsFunc(cycle.Deaths, func(dead *flow.Flow) bool {
		return dead.Reason == flow.DeliveryLimit && dead.Cause.Queue.DeliveryLimit.From.Kind == topology.FromDefault
	})
}

func legsOf(loop *flow.Loop) []fault.Leg {
	legs := make([]fault.Leg, len(loop.Deaths))
	for i, dead := range loop.Deaths {
		legs[i] = fault.Leg{Queue: dead.Cause.Queue.QueueSettings, Reason: string(dead.Reason)}
	}
	return legs
}

// endlessLoop returns a loop from q that a message can repeat, and reports the first
// loop from q, endless or not, that makes duplicates.
func (v *surveyor) endlessLoop(finder *flow.LoopFinder, q *flow.Queue) (endless *flow.Loop) {
	duplicates := false
	finder.From(q, func(f *flow.Flow) bool { return endless == nil || !duplicates && v.Shared(f) }, func(loop *flow.Loop) {
		if endless == nil && v.Repeats(loop) {
			endless = loop
		}
		duplicates = duplicates || v.checkDuplicates(loop)
	})
	return endless
}

// endsByExpires reports whether the loop ends when one of its queues is deleted, which is then the fault to mend.
func endsByExpires(loop *flow.Loop) bool {
	return slices.ContainsFunc(loop.Deaths, func(dead *flow.Flow) bool { return dead.Reason != flow.Rejected && dead.Cause.Queue.Expires.Set })
}

func (v *surveyor) addEndless(kind fault.Kind, loop *flow.Loop) {
	if endsByExpires(loop) {
		return
	}
	v.add(fault.Fault{Kind: kind, Path: legsOf(loop)}, func() topology.Scenario {
		scenario := v.along(loop.Return())()
		for _, dead := range loop.Deaths {
			if dead.Reason == flow.Rejected {
				scenario.Reject[dead.Cause.Queue.Name] = topology.EveryTime
			}
		}
		return scenario
	}, func(trace *Trace) bool {
		// Where loops cross, a trace names only the first that it closes.
		return slices.ContainsFunc(trace.Loops, func(l Loop) bool {
			return (l.PeriodMillis == 0) == (kind == fault.RejectionsSpin) &&
				slices.ContainsFunc(loop.Deaths, func(dead *flow.Flow) bool { return slices.Contains(l.Queues, dead.Cause.Queue.Name) })
		})
	})
}

func (v *surveyor) checkDuplicates(loop *flow.Loop) bool {
	if !v.Shared(loop.Start) {
		return false
	}
	if cause := loop.Start.Cause; cause != nil && slices.ContainsFunc(loop.Deaths, func(dead *flow.Flow) bool { return dead.Cause.Queue == cause.Queue }) {
		return false // a queue that gets each retry and no original has asked for just that
	}
	second := v.Duplicate(loop)
	if second != nil {
		flaw := fault.Fault{Kind: fault.RetriesDuplicate, Path: legsOf(loop), Queue: second.Queue.QueueSettings, Exchange: second.Entry.ExchangeSettings}
		flaw.Link = second.Queue.Carrier
		v.add(flaw, v.along(second), func(trace *Trace) bool {
			if flaw.Link != nil {
				return trace.crossings(flaw.Link) > 1
			}
			return trace.visits(topology.KindQueue, second.Queue.Name) > 1
		})
	}
	return second != nil
}
