package simulate

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/flow"
	"github.com/rmqtopo/rmqtopo/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

func (v *surveyor) checkPublishers() {
	for _, publisher := range v.Resolved.Vhost.Publishers {
		x := v.Exchange(publisher.Exchange)
		if x == nil || x.Foreign() {
			continue
		}
		for _, pattern := range publisher.Keys {
			sent, _ := keyset.Of(keyset.Topic(pattern)).Exactly(publisher.Headers)
			flaw := fault.Fault{Kind: fault.PublishUnrouted, Publisher: publisher, Pattern: pattern, Exchange: x.ExchangeSettings}
			v.Ask(x.Place(), func() { v.checkPublish(flaw, &flow.Flow{Entry: x, Set: sent, Publisher: publisher}) })
		}
	}
}

func (v *surveyor) checkPublish(flaw fault.Fault, f *flow.Flow) {
	x := f.Entry
	if x.Internal {
		v.addUnrouted(flaw, f, v.Example(f.Set))
		return
	}
	if slices.ContainsFunc(facts.ExtraKeys(f.Publisher.Headers), func(key string) bool {
		return v.Delivers(x, f.Set.WithKeysOf(keyset.Of(keyset.Literal(key))), flow.Scope{})
	}) {
		return
	}
	if m, found := v.unrouted(f); found {
		flaw.Partial = v.Delivers(x, f.Set, flow.Scope{}) || v.Exhausted()
		v.addUnrouted(flaw, f, m)
		return
	}
	diverted := func(m keyset.Message) bool {
		return !v.Delivers(x, f.Set.WithKeysOf(keyset.Of(m.Key)), flow.Scope{BindingsOnly: true})
	}
	for m := range v.Samples(f.Set) {
		if diverted(m) && !v.Exhausted() {
			m = v.Realize(m, diverted)
			flaw.Kind, flaw.Key, flaw.Headers = fault.PublishDiverted, m.Key.Key(), m.Headers
			flaw.Partial = v.Delivers(x, f.Set, flow.Scope{BindingsOnly: true})
			v.add(flaw, func() topology.Scenario { return v.Scenario(f, m) }, func(trace *Trace) bool {
				return slices.ContainsFunc(trace.Steps, func(step Step) bool { return step.Via == ViaAlternate })
			})
			return
		}
	}
}

// checkIdleBindings passes over an alternate exchange, which is there for what nobody declared.
func (v *surveyor) checkIdleBindings() {
	for _, link := range v.Unmatched {
		x := link.From
		if v.MayGetMore(x.Place()) || len(x.AlternateOf) > 0 || link.Queue != nil && link.Queue.Carrier != nil {
			continue
		}
		publisher := x.Publishers[0]
		sent := &flow.Flow{Entry: x, Set: flow.Sent(publisher, publisher.Keys[0]), Publisher: publisher}
		v.add(fault.Fault{Kind: fault.BindingIdle, Binding: link.Binding, Exchange: x.ExchangeSettings}, v.along(sent), nil)
	}
}

// isOwn reports whether the input answers for how the exchange routes.
func isOwn(x *flow.Exchange) bool {
	return x.Name != "" && !x.Foreign() && (!x.Builtin() || len(x.Links) > 0) && (!x.Opaque || len(x.Links) == 0)
}

// eachEntering offers the flows that can enter x, until found returns true.
func (v *surveyor) eachEntering(x *flow.Exchange, found func(*flow.Flow) bool) {
	flows := v.Entering[x]
	if !x.Internal {
		flows = []*flow.Flow{{Entry: x, Set: keyset.Of(keyset.AnyKey())}}
	}
	done := false
	for _, f := range flows {
		if !v.Ask(x.Place(), func() { done = found(f) }) || done {
			return
		}
	}
}

// eachUnmatched is eachEntering for the messages that none of x's bindings match.
func (v *surveyor) eachUnmatched(x *flow.Exchange, found func(*flow.Flow) bool) {
	v.eachEntering(x, func(f *flow.Flow) bool {
		rest, some := v.Without(f.Set, x.Index())
		return some && found(f.With(nil, rest))
	})
}

func (v *surveyor) checkAlternates() {
	for _, x := range v.Exchanges {
		if !isOwn(x) || !x.AlternateExchange.Set && (x.Builtin() || len(x.AlternateOf) > 0) {
			continue
		}
		v.eachUnmatched(x, func(f *flow.Flow) bool {
			m, found := v.unrouted(f)
			switch {
			case !found:
			case !x.AlternateExchange.Set:
				v.addUnrouted(fault.Fault{Kind: fault.AlternateAbsent, Exchange: x.ExchangeSettings}, f, m)
			case x.Alternate == nil:
				v.addUnrouted(fault.Fault{Kind: fault.AlternateUndeclared, Exchange: x.ExchangeSettings}, f, m)
			default:
				v.blameAlternate(x, f, m)
			}
			return found
		})
		if x.Alternate != nil {
			v.eachEntering(x, func(f *flow.Flow) bool { return v.checkSuppression(x, f) })
		}
	}
}

// blameAlternate reports the alternate of x that drops m.
func (v *surveyor) blameAlternate(x *flow.Exchange, f *flow.Flow, m keyset.Message) {
	end := v.lastAlternate(x, m)
	flaw := fault.Fault{Kind: fault.AlternateDrops, Exchange: x.ExchangeSettings, Culprit: end.Name, CulpritKind: topology.KindExchange}
	switch {
	case end.Alternate == end.Exchange:
		// A policy for all exchanges makes the alternate its own alternate, which changes nothing.
	case end.cycles:
		flaw.Kind = fault.AlternateCycles
	case end.AlternateExchange.Set:
		return // it is missing or suppressed, which is a fault of its own
	}
	v.addUnrouted(flaw, f, m)
}

// chainEnd is the last of a chain of alternates or, if they cycle, the cycle's first in the input.
type chainEnd struct {
	*flow.Exchange
	cycles bool
}

type chainStart struct {
	exchange *flow.Exchange
	message  keyset.ID
}

// lastAlternate follows m, which no binding of x matches. The answer holds for each exchange
// on the way, so a long chain is walked once.
func (v *surveyor) lastAlternate(x *flow.Exchange, m keyset.Message) chainEnd {
	id, seen := m.ID(), map[*flow.Exchange]bool{}
	end, known := v.chainEnds[chainStart{x, id}]
	for !known && !seen[x] && x.Alternate != nil && !v.Matches(x.Index(), m) {
		seen[x], x = true, x.Alternate
		end, known = v.chainEnds[chainStart{x, id}]
	}
	if !known {
		end = chainEnd{x, seen[x]}
		for member := x.Alternate; end.cycles && member != x; member = member.Alternate {
			if member.Number < end.Number {
				end.Exchange = member
			}
		}
	}
	for passed := range seen {
		v.chainEnds[chainStart{passed, id}] = end
	}
	return end
}

// checkSuppression looks for a message that a binding takes from x's alternate to a dead end.
func (v *surveyor) checkSuppression(x *flow.Exchange, f *flow.Flow) (found bool) {
	blamed := map[*flow.Exchange]bool{}
	for owner, part := range v.Overlapping(x.Onward(), f.Set) {
		link, bound := &x.Links[owner], f.With(nil, part)
		if blamed[link.Exchange] {
			continue
		}
		m, lost := v.unrouted(bound)
		if !lost {
			continue
		}
		if end, matched := v.deadEnd(link.Exchange, m); matched || !end.AlternateExchange.Set {
			flaw := fault.Fault{Kind: fault.AlternateSuppressed, Exchange: x.ExchangeSettings, Binding: link.Binding, Culprit: end.Name, CulpritKind: topology.KindExchange}
			v.addUnrouted(flaw, bound, m)
			blamed[link.Exchange], found = true, true
		}
	}
	return found
}

// deadEnd follows an unroutable message along bindings to the last exchange, and reports
// whether it matches a binding even there, as on a ring.
func (v *surveyor) deadEnd(x *flow.Exchange, m keyset.Message) (end *flow.Exchange, matched bool) {
	for seen := map[*flow.Exchange]bool{}; !seen[x]; {
		seen[x], matched = true, false
		for owner := range v.Matching(x.Onward(), m) {
			x, matched = x.Links[owner].Exchange, true
			break
		}
	}
	return x, matched
}
