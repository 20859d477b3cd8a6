package simulate

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/framework"
	"github.com/rmqtopo/rmqtopo/internal/flow"
	"github.com/rmqtopo/rmqtopo/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

func catches(role flow.Role) bool {
	return role.Kind == flow.DeadLetters || role.Kind == flow.UnroutableMessages
}

func surelyCatches(role flow.Role) bool {
	return catches(role) && role.Reason != flow.MayFollowDelay && role.Reason != flow.SetAside
}

// findRoles gives each queue its role, from what it declares and what reaches it. The loops must have been found.
func (v *surveyor) findRoles() {
	v.unroutableFrom = v.unroutableSources()
	deadLetterExchanges := map[*flow.Exchange]bool{}
	for _, q := range v.Queues {
		deadLetterExchanges[q.DeadLetter] = true
	}
	for _, q := range v.Queues {
		v.roles[q] = v.roleOf(q, deadLetterExchanges)
	}
}

func (v *surveyor) roleOf(q *flow.Queue, deadLetterExchanges map[*flow.Exchange]bool) flow.Role {
	hasAlert := q.Alert != topology.Alert{}
	keepsDeadLetters := !v.passesOn(q) && v.keepsDeadLetters(q, deadLetterExchanges)
	switch {
	case keepsDeadLetters && flow.IsDeadLetterName(q.Name):
		return flow.Role{Kind: flow.DeadLetters, Reason: flow.NamedForDeadLetters}
	case keepsDeadLetters && !hasAlert && !v.collectsUnroutable(q) && v.mayFollowDelay(q):
		return flow.Role{Kind: flow.DeadLetters, Reason: flow.MayFollowDelay}
	case keepsDeadLetters:
		return flow.Role{Kind: flow.DeadLetters, Reason: flow.FedByFailures}
	case v.collectsUnroutable(q):
		return flow.Role{Kind: flow.UnroutableMessages, Reason: flow.BehindAlternate}
	case hasAlert:
		return flow.Role{Kind: flow.DeadLetters, Reason: flow.HasAlert}
	case v.isSetAside(q):
		return flow.Role{Kind: flow.DeadLetters, Reason: flow.SetAside}
	default:
		return q.Role
	}
}

// isSetAside reports whether consumers themselves seem to put failed messages in q. A queue for
// events such as payment.failed differs in being bound by that name to an exchange for other events too.
func (v *surveyor) isSetAside(q *flow.Queue) bool {
	if q.Role.Waits() || q.Role.Reason == flow.StatedConsumed || !q.Durable || q.AutoDelete || q.Expires.Set || v.passesOn(q) {
		return false
	}
	owner, isNamedSo := framework.OwnerOf(q.Name)
	isNamedSo = isNamedSo && (owner == "" || v.Queue(owner) != nil)
	if !isNamedSo && !flow.IsFailureName(q.Name) {
		return len(q.Bindings) > 0 && !slices.ContainsFunc(q.Incoming, func(link *flow.Link) bool { return link.Binding != nil && !routesOnlyErrorKeys(link.From) })
	}
	getsEvents := slices.ContainsFunc(q.Incoming, func(link *flow.Link) bool {
		isItsOwn := link.From.Name == q.Name && len(link.From.Incoming) == 0
		return link.Binding != nil && !isItsOwn && !flow.IsFailureName(link.From.Name) && !framework.IsErrorKey(link.Binding.Key)
	})
	return !getsEvents && (isNamedSo || len(q.Bindings) > 0 && q.Bindings[0].Source != q.Name)
}

// routesOnlyErrorKeys tells an exchange that a framework republishes to from one for logs, which has other keys too.
func routesOnlyErrorKeys(x *flow.Exchange) bool {
	return !slices.ContainsFunc(x.Links, func(link flow.Link) bool { return link.Binding == nil || !framework.IsErrorKey(link.Binding.Key) })
}

// declaredRole is the queue's own Role, but for one case. `consumed: false` is as true of a queue that
// holds failed messages as of a wait queue. So there the role is what it would be without that field.
func (v *surveyor) declaredRole(q *flow.Queue) flow.Role {
	if q.Consumed != nil && !*q.Consumed && v.holdsFailures(q) {
		return flow.DeclaredRole(q.QueueSettings, nil)
	}
	return q.Role
}

// holdsFailures reports whether q is on the way of failed messages that never return to a consumer.
func (v *surveyor) holdsFailures(q *flow.Queue) bool {
	if holds, known := v.failureHolders[q]; known {
		return holds
	}
	v.failureHolders[q] = false // This ends the search where feeders form a cycle.
	if v.looping[q] != "" {
		return false
	}
	intake := v.Intake(q)
	fedByFailures := !intake.Published && len(intake.Feeders) > 0 && !slices.ContainsFunc(intake.Feeders, func(feeder *flow.Queue) bool {
		return feeder.Role.PlainlyWaits() && !v.holdsFailures(feeder)
	})
	holds := !flow.IsDelayName(q.Name) && (flow.IsDeadLetterName(q.Name) || len(v.unroutableFrom[q]) > 0 || fedByFailures)
	v.failureHolders[q] = holds
	return holds
}

// passesOn reports whether messages only pass through q, on a retry loop or for a delay.
func (v *surveyor) passesOn(q *flow.Queue) bool {
	return v.looping[q] != "" || v.declaredRole(q).PlainlyWaits()
}

func (v *surveyor) collectsUnroutable(q *flow.Queue) bool {
	return len(v.unroutableFrom[q]) > 0 && !v.passesOn(q)
}

func (v *surveyor) keepsDeadLetters(q *flow.Queue, deadLetterExchanges map[*flow.Exchange]bool) bool {
	intake := v.Intake(q)
	if flow.IsDeadLetterName(q.Name) {
		return len(intake.Feeders) > 0 ||
			slices.ContainsFunc(q.Incoming, func(link *flow.Link) bool { return link.Binding != nil && deadLetterExchanges[link.From] })
	}
	if intake.Published || v.declaredRole(q).Waits() && q.DeadLetter != nil {
		return false
	}
	looksLikeWork := q.DeadLetter != nil || q.Role.Reason == flow.StatedConsumed
	sendsFailures := func(feeder *flow.Queue) bool {
		role := v.declaredRole(feeder)
		return !role.PlainlyWaits() && (!role.Waits() || !looksLikeWork)
	}
	return slices.ContainsFunc(intake.Feeders, sendsFailures) && !v.sharesPublishes(q)
}

// mayFollowDelay reports whether nothing tells q from a work queue behind a delay:
// all its feeders let messages expire, and no name speaks of failure.
func (v *surveyor) mayFollowDelay(q *flow.Queue) bool {
	return effective.MayBeConsumed(q.QueueSettings) && !flow.IsFailureName(q.Name) &&
		!slices.ContainsFunc(v.Intake(q).Feeders, func(feeder *flow.Queue) bool { return !feeder.Role.Waits() || v.takesFailures(feeder.DeadLetter) })
}

// sharesPublishes reports whether q also gets what is published for the queues that feed it,
// as a listener does on an exchange that serves for dead letters too.
func (v *surveyor) sharesPublishes(q *flow.Queue) (shares bool) {
	sources := map[*flow.Exchange]bool{}
	for _, link := range q.Incoming {
		sources[link.From] = link.Binding != nil
	}
	v.Ask(q.Place(), func() {
		for _, feeder := range v.Intake(q).Feeders {
			for _, f := range v.Intake(feeder).Flows {
				if f.Cause != nil || !sources[f.Entry] {
					continue
				}
				for range v.Deliveries(f.Entry, f.Set, q) {
					shares = true
					return
				}
			}
		}
	})
	return shares
}

// takesFailures reports whether the exchange's name speaks of failure, or the key or queue of each of its bindings.
func (v *surveyor) takesFailures(x *flow.Exchange) bool {
	takes, known := v.forFailures[x]
	if !known {
		takes = flow.IsFailureName(x.Name) || len(x.Bindings) > 0 && !slices.ContainsFunc(x.Bindings, func(b *topology.Binding) bool {
			return !flow.IsFailureName(b.Key) && !flow.IsFailureName(b.Destination)
		})
		v.forFailures[x] = takes
	}
	return takes
}

// unroutableSources lists, for each queue, the exchanges whose alternate leads to it. An
// alternate that has publishers is an ordinary exchange that serves as a fallback.
func (v *surveyor) unroutableSources() map[*flow.Queue][]string {
	sources := map[*flow.Queue][]string{}
	for _, alternate := range v.Exchanges {
		var names []string
		for _, x := range alternate.AlternateOf {
			if x != alternate && x.Name != "" && (!x.Builtin() || len(x.Links) > 0) {
				names = append(names, x.Name)
			}
		}
		if len(names) == 0 || len(alternate.Publishers) > 0 {
			continue
		}
		v.Ask(alternate.Place(), func() {
			reached := map[*flow.Queue]bool{}
			for hop := range v.Route(alternate, keyset.Of(keyset.AnyKey()), flow.Scope{BindingsOnly: true}) {
				if q := hop.Queue; q != nil && !reached[q] && v.Spend(len(names)) {
					reached[q], sources[q] = true, append(sources[q], names...)
				}
			}
		})
	}
	return sources
}
