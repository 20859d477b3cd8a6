package effective

import (
	"github.com/rmqtopo/rmqtopo/topology"
)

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
		if !HasLengthLimit(settings) {
			continue
		}
		l.MaxLength = lower(l.MaxLength, settings.MaxLength)
		l.MaxBytes = lower(l.MaxBytes, settings.MaxLengthBytes)
		l.DropsOldest = l.DropsOldest || DropsOldest(settings)
		l.RefusesWhenFull = l.RefusesWhenFull || !DropsOldest(settings)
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
