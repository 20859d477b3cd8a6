package simulate

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/flow"
	"github.com/rmqtopo/rmqtopo/internal/keyset"
)

// unroutedDeadLetter is a dead letter with no route, and its flow.
type unroutedDeadLetter struct {
	flow    *flow.Flow
	message keyset.Message
	// unlessDelay is that of the fault.
	unlessDelay bool
}

// checkDeadLetters looks for dead letters of q that reach no queue.
func (v *surveyor) checkDeadLetters(q *flow.Queue) {
	if _, byName := effective.DeadLetterQueue(q.QueueSettings); q.DeadLetter == nil || byName {
		return // a missing name is no matter of keys
	}
	if v.routesEverything(q.DeadLetter) {
		return
	}
	var first *unroutedDeadLetter
	delivered := false
	for _, f := range v.Intake(q).Flows {
		decided := v.Ask(q.Place(), func() {
			for _, reason := range v.Reasons(f) {
				dead := v.Die(f, reason)
				lost, some := v.findUnrouted(dead, first == nil)
				delivered = delivered || some
				if lost != nil && (!some || !v.choosesKey(dead)) {
					first = lost
					first.unlessDelay = some && f.Cause == nil && f.Publisher == nil
				}
			}
		})
		delivered = delivered || !decided
		if first != nil && delivered {
			break
		}
	}
	if first != nil && !v.repeatsLadderMiss(first) {
		flaw := fault.Fault{Kind: fault.DeadLettersUnrouted, Queue: q.QueueSettings, Exchange: q.DeadLetter.ExchangeSettings, UnlessDelay: first.unlessDelay}
		flaw.Partial = delivered || v.MayGetMore(q.Place()) && !q.DeadLetterRoutingKey.Set && len(q.DeadLetter.Links) > 0
		v.addUnrouted(flaw, first.flow, first.message)
	}
}

func (v *surveyor) routesEverything(x *flow.Exchange) bool {
	if _, known := v.catchAll[x]; !known {
		var misses bool
		v.catchAll[x] = v.Decide(func() { _, misses = v.Miss(x, keyset.Of(keyset.AnyKey()), nil) }) && !misses
	}
	return v.catchAll[x]
}

// findUnrouted returns a dead letter with no route, if one is wanted, and whether any has a route.
func (v *surveyor) findUnrouted(dead *flow.Flow, wanted bool) (lost *unroutedDeadLetter, delivered bool) {
	if dead.Unknowable() && v.Delivers(dead.Entry, keyset.Of(keyset.AnyKey()), flow.Scope{}) {
		return nil, true
	}
	if wanted {
		m, found := v.unrouted(dead)
		if !found {
			return nil, true
		}
		lost = &unroutedDeadLetter{flow: dead, message: m}
	}
	return lost, v.Delivers(dead.Entry, dead.Set, flow.Scope{})
}

// choosesKey reports whether these are undeclared publishes to a wait queue. Their keys are
// chosen for where they go next, so a binding that takes more keys than that proves nothing.
func (v *surveyor) choosesKey(dead *flow.Flow) bool {
	f, q := dead.Cause, dead.Cause.Queue
	if f.Publisher != nil {
		return false
	}
	if f.Cause != nil {
		// A key that was chosen for one wait queue was chosen for those that follow it too.
		return q.Role.PlainlyWaits() && !f.Cause.Queue.DeadLetterRoutingKey.Set && v.choosesKey(f)
	}
	// A wait queue with no TTL relies on each message's own expiration.
	likelyDelay := q.Role.Waits() && f.Set.Keys().IsAny() || q.Role.Reason == flow.NamedForDelay
	return q.Role.PlainlyWaits() || likelyDelay && !v.takesFailures(dead.Entry)
}

// checkDurability reports transient links that dead letters or unroutable messages depend on.
func (v *surveyor) checkDurability() {
	if !slices.ContainsFunc(v.Queues, func(q *flow.Queue) bool { return !q.Durable && !q.External }) &&
		!slices.ContainsFunc(v.Exchanges, func(x *flow.Exchange) bool { return !x.Durable && !x.External }) {
		return
	}
	for _, q := range v.Queues {
		found := !q.Durable || q.External || q.DeadLetter == nil
		for _, f := range v.Intake(q).Flows {
			if reasons := v.Reasons(f); !found && len(reasons) > 0 {
				v.Ask(q.Place(), func() {
					dead := v.Die(f, reasons[0])
					found = !dead.Unknowable() && v.checkPath(fault.Fault{Queue: q.QueueSettings}, dead, dead.Entry)
				})
			}
		}
	}
	for _, x := range v.Exchanges {
		if x.Durable && x.Alternate != nil && x.Alternate != x && isOwn(x) {
			v.eachUnmatched(x, func(f *flow.Flow) bool { return v.checkPath(fault.Fault{Exchange: x.ExchangeSettings}, f, x.Alternate) })
		}
	}
}

// checkPath reports the first transient link on the flow's way from x, unless it also has a durable way.
func (v *surveyor) checkPath(flaw fault.Fault, f *flow.Flow, x *flow.Exchange) bool {
	var weak *flow.Hop
	behind := map[*flow.Hop]bool{}
	for hop := range v.Route(x, f.Set, flow.Scope{}) {
		transient := hop.Queue != nil && !hop.Queue.Durable && !hop.Queue.External || hop.Exchange != nil && !hop.Exchange.Durable && !hop.Exchange.External
		behind[hop] = transient || behind[hop.From]
		if transient && weak == nil && (hop.Queue == nil || !v.Barred(f, hop.Queue)) {
			weak = hop
		}
		if !behind[hop] && (hop.Queue != nil || hop.Exchange.Foreign()) {
			return false
		}
	}
	if weak == nil || v.Exhausted() {
		return false
	}
	place := weak.Place()
	flaw.Kind, flaw.Culprit, flaw.CulpritKind = fault.LinkTransient, place.Name, place.Kind
	v.add(flaw, v.along(f.With(nil, weak.Set)), func(trace *Trace) bool { return trace.visits(place.Kind, place.Name) > 0 })
	return true
}
