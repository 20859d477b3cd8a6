package simulate

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/simulate/internal/flow"
	"github.com/rmqtopo/rmqtopo/topology"
)

// The functions below say how a message leaves a queue in each sort of loop, or "" if it cannot.

// unattended is how a message leaves a queue that is not known to have consumers.
func unattended(q *flow.Queue) flow.Reason {
	if q.Waits() || q.Consumed == nil && dropsAtOnce(q.QueueSettings) {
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
	if q.MayBeConsumed() && !isDelay(q) && !q.External {
		return flow.Rejected
	}
	return ""
}

// byWorker is byRejection without the queues whose TTL suggests that nobody rejects there.
func byWorker(q *flow.Queue) flow.Reason {
	if q.Waits() {
		return ""
	}
	return byRejection(q)
}

// atOnce leaves out a dead-letter queue that leads back: rejecting there is a way to replay.
func atOnce(q *flow.Queue) flow.Reason {
	switch {
	case q.External:
	case q.Waits() && q.MessageTTL.Set && q.MessageTTL.Value == 0:
		return flow.Expired
	case dropsAtOnce(q.QueueSettings):
		return flow.MaxLength
	case !q.Waits() && (q.Consumed != nil || !namedFor(deadWords, q.Name) && !namedFor(delayWords, q.Name)):
		return flow.Rejected
	}
	return ""
}

func afterWaiting(q *flow.Queue) flow.Reason {
	if q.Waits() && q.MessageTTL.Set && !q.External {
		return flow.Expired
	}
	return ""
}

// findLoops reports each loop once, as the worst thing that it does.
func (v *surveyor) findLoops() {
	var cycles []*flow.Loop
	cycleOf, certain := map[*flow.Queue]*flow.Loop{}, map[*flow.Loop]bool{}
	for i, leave := range []func(*flow.Queue) flow.Reason{unattended, byLimit} {
		finder := v.Loops(flow.LoopRule{First: leave, Then: leave})
		for _, q := range v.Queues {
			if cycleOf[q] != nil {
				continue
			}
			finder.From(q, func(loop *flow.Loop) bool {
				cycles, certain[loop] = append(cycles, loop), i == 0 && !pairsWorkWithDelay(loop)
				v.noteLoop(loop, cycleOf)
				return false
			})
		}
	}

	outranked, spinning := map[*flow.Loop]bool{}, map[*flow.Queue]*flow.Loop{}
	spins, retries := v.Loops(flow.LoopRule{First: byWorker, Then: atOnce}), v.Loops(flow.LoopRule{First: byRejection, Then: afterWaiting})
	for _, q := range v.Queues {
		cycle := cycleOf[q]
		if certain[cycle] || spinning[q] != nil {
			continue
		}
		if spin := v.endlessLoop(spins, q); spin != nil {
			v.noteLoop(spin, spinning)
			same := cycle != nil && len(cycle.Deaths) == len(spin.Deaths) && !slices.ContainsFunc(cycle.Deaths, func(dead *flow.Flow) bool {
				return spinning[dead.Cause.Queue] != spin
			})
			if !same || restsOnDefaultLimit(cycle) {
				outranked[cycle] = outranked[cycle] || same
				v.addEndless(RejectionsSpin, spin)
			}
		} else if retry := v.endlessLoop(retries, q); retry != nil {
			v.noteLoop(retry, map[*flow.Queue]*flow.Loop{})
			v.addEndless(RejectionsRetry, retry)
		}
	}
	for _, cycle := range cycles {
		if !outranked[cycle] {
			v.add(Fault{Kind: DeadLettersCycle, Path: legsOf(cycle), Partial: !certain[cycle]}, v.along(cycle.Return()), func(trace *Trace) bool {
				return trace.ends(func(e Ending) bool { return e.Reason == Cycle })
			})
		}
	}
}

func (v *surveyor) noteLoop(loop *flow.Loop, loopOf map[*flow.Queue]*flow.Loop) {
	for _, dead := range loop.Deaths {
		q := dead.Cause.Queue
		if loopOf[q] == nil {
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
		if isDelay(dead.Cause.Queue) {
			delays++
		}
	}
	return delays > 0 && delays < len(loop.Deaths)
}

func restsOnDefaultLimit(cycle *flow.Loop) bool {
	return slices.ContainsFunc(cycle.Deaths, func(dead *flow.Flow) bool {
		return dead.Reason == flow.DeliveryLimit && dead.Cause.Queue.DeliveryLimit.From.Kind == topology.FromDefault
	})
}

func legsOf(loop *flow.Loop) []Leg {
	legs := make([]Leg, len(loop.Deaths))
	for i, dead := range loop.Deaths {
		legs[i] = Leg{dead.Cause.Queue.QueueSettings, Reason(dead.Reason)}
	}
	return legs
}

// endlessLoop returns a loop from q that a message can repeat, and reports the first
// loop from q, endless or not, that makes duplicates.
func (v *surveyor) endlessLoop(finder *flow.LoopFinder, q *flow.Queue) (endless *flow.Loop) {
	duplicates := false
	finder.From(q, func(loop *flow.Loop) bool {
		if endless == nil && v.Repeats(loop) {
			endless = loop
		}
		duplicates = duplicates || v.checkDuplicates(loop)
		return endless == nil || !duplicates
	})
	return endless
}

func (v *surveyor) addEndless(kind FaultKind, loop *flow.Loop) {
	v.add(Fault{Kind: kind, Path: legsOf(loop)}, func() topology.Scenario {
		scenario := v.along(loop.Return())()
		for _, dead := range loop.Deaths {
			if dead.Reason == flow.Rejected {
				scenario.Reject[dead.Cause.Queue.Name] = topology.EveryTime
			}
		}
		return scenario
	}, func(trace *Trace) bool {
		return slices.ContainsFunc(trace.Loops, func(l Loop) bool {
			return slices.Contains(l.Queues, loop.Start.Queue.Name) && (l.PeriodMillis == 0) == (kind == RejectionsSpin)
		})
	})
}

func (v *surveyor) checkDuplicates(loop *flow.Loop) bool {
	if cause := loop.Start.Cause; cause != nil && slices.ContainsFunc(loop.Deaths, func(dead *flow.Flow) bool { return dead.Cause.Queue == cause.Queue }) {
		return false // a queue that gets each retry and no original has asked for just that
	}
	second := v.Duplicate(loop)
	if second != nil {
		fault := Fault{Kind: RetriesDuplicate, Path: legsOf(loop), Queue: second.Queue.QueueSettings, Exchange: second.Entry.ExchangeSettings}
		v.add(fault, v.along(second), func(trace *Trace) bool { return trace.visits(topology.KindQueue, second.Queue.Name) > 1 })
	}
	return second != nil
}
