// Package effective says what a queue or an exchange may run with, and so what it might discard.
//
// The broker may settle a tie between policies either way, and may match a pattern that we cannot.
// So every answer holds for whichever policy it has chosen.
package effective

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/topology"
)

// Candidates are the policies that the broker may have chosen. A nil among them stands for none.
func Candidates(choice topology.PolicyChoice) []*topology.Policy {
	candidates := slices.Concat([]*topology.Policy{choice.Winner}, choice.Tied)
	for _, policy := range choice.Undecided {
		if choice.Winner == nil || policy.Priority >= choice.Winner.Priority {
			candidates = append(candidates, policy)
		}
	}
	return candidates
}

// Possible gives the queue's settings under each policy and operator policy that may apply.
func Possible(q *topology.QueueSettings, version topology.Version) []*topology.QueueSettings {
	policies, operatorPolicies := Candidates(q.Policy), Candidates(q.OperatorPolicy)
	if len(policies) == 1 && len(operatorPolicies) == 1 {
		return []*topology.QueueSettings{q}
	}
	var possible []*topology.QueueSettings
	for _, policy := range policies {
		for _, operatorPolicy := range operatorPolicies {
			settings := topology.Resolve(&topology.Vhost{
				Version: version, Queues: []*topology.Queue{q.Queue},
				Policies: matchingAnyName(policy), OperatorPolicies: matchingAnyName(operatorPolicy),
			}).Queues[0]
			settings.Bindings = q.Bindings
			possible = append(possible, settings)
		}
	}
	return possible
}

// PossibleAlternates names each exchange that may be the alternate of this one.
func PossibleAlternates(x *topology.ExchangeSettings) (names []string) {
	if x.AlternateExchange.From.Kind == topology.FromArgument {
		return []string{x.AlternateExchange.Value}
	}
	for _, policy := range Candidates(x.Policy) {
		if policy == nil {
			continue
		}
		if name, set := policy.Definition["alternate-exchange"].(string); set {
			names = append(names, name)
		}
	}
	return names
}

func matchingAnyName(policy *topology.Policy) []*topology.Policy {
	if policy == nil {
		return nil
	}
	matching := *policy
	matching.Pattern = ""
	return []*topology.Policy{&matching}
}

// Limits are the tightest that a queue may be under.
type Limits struct {
	Type topology.QueueType
	// MaxLength and MaxBytes leave out a stream's retention.
	MaxLength, MaxBytes                topology.Setting[int64]
	MessageTTL, Expires, DeliveryLimit topology.Setting[int64]
	// Each of these holds under at least one policy that may apply.
	DropsOldest, RefusesWhenFull, LacksDeadLetterExchange bool
	// Uncertain is true if more than one policy may apply.
	Uncertain bool
}

// LimitsOf finds a queue's limits.
func LimitsOf(q *topology.QueueSettings, version topology.Version) Limits {
	possible := Possible(q, version)
	l := Limits{Type: q.Type, Uncertain: len(possible) > 1}
	for _, settings := range possible {
		l.MessageTTL = lower(l.MessageTTL, settings.MessageTTL)
		l.Expires = lower(l.Expires, settings.Expires)
		l.DeliveryLimit = lower(l.DeliveryLimit, settings.DeliveryLimit)
		l.LacksDeadLetterExchange = l.LacksDeadLetterExchange || !settings.DeadLetterExchange.Set
		if q.Type == topology.Stream || !settings.MaxLength.Set && !settings.MaxLengthBytes.Set {
			continue
		}
		l.MaxLength = lower(l.MaxLength, settings.MaxLength)
		l.MaxBytes = lower(l.MaxBytes, settings.MaxLengthBytes)
		l.DropsOldest = l.DropsOldest || settings.Overflow.Value == topology.DropHead
		l.RefusesWhenFull = l.RefusesWhenFull || settings.Overflow.Value != topology.DropHead
	}
	return l
}

func lower(a, b topology.Setting[int64]) topology.Setting[int64] {
	if Tightened(a, b) {
		return b
	}
	return a
}

// Tightened reports whether a limit is new, or lower than before.
func Tightened(before, after topology.Setting[int64]) bool {
	return after.Set && (!before.Set || after.Value < before.Value)
}

// CouldDiscard reports whether the queue might drop a message that it has confirmed.
func (l Limits) CouldDiscard() bool {
	return l.MessageTTL.Set || l.Expires.Set || l.DeliveryLimit.Set || l.DropsOldest
}

// TieNote says why a limit is taken to hold that may not.
const TieNote = "several policies may apply, and the broker is free to choose"

// Caveat completes a sentence about a limit whose policy is not the only one that may apply.
func (l Limits) Caveat(limit topology.Setting[int64]) string {
	if !l.Uncertain || limit.From.Policy == nil {
		return ""
	}
	return " (from " + limit.From.String() + "; " + TieNote + ")"
}
