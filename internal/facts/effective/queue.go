package effective

import (
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/topology"
)

// MayBeConsumed is false only if the input says that nothing consumes from the queue.
func MayBeConsumed(q *topology.QueueSettings) bool { return q.Consumed == nil || *q.Consumed }

// HasLengthLimit leaves out a stream's retention, which removes no single message.
func HasLengthLimit(q *topology.QueueSettings) bool {
	return q.Type != topology.Stream && (q.MaxLength.Set || q.MaxLengthBytes.Set)
}

// DropsOldest reports whether the queue makes room by removing the message at its head.
func DropsOldest(q *topology.QueueSettings) bool {
	return HasLengthLimit(q) && q.Overflow.Value == topology.DropHead
}

// DeadLettersWhatItRefuses reports whether a message that the full queue turns away is also dead-lettered.
func DeadLettersWhatItRefuses(q *topology.QueueSettings) bool {
	return HasLengthLimit(q) && q.Overflow.Value == topology.RejectPublishDLX && q.DeadLetterExchange.Set
}

// RefusesAt is how many messages a queue with that max-length holds when it turns the next one away.
// A quorum queue refuses only once it is over its limit.
func RefusesAt(q *topology.QueueSettings, maxLength int64) int64 {
	if q.Type == topology.Quorum {
		return maxLength + 1
	}
	return maxLength
}

// Removals lists the reasons, as x-death spells them, for which the broker itself can take a message from the queue.
func Removals(q *topology.QueueSettings) []string {
	var reasons []string
	if q.MessageTTL.Set {
		reasons = append(reasons, facts.Expired)
	}
	if DropsOldest(q) || DeadLettersWhatItRefuses(q) {
		reasons = append(reasons, facts.MaxLength)
	}
	if q.DeliveryLimit.Set && MayBeConsumed(q) {
		reasons = append(reasons, facts.DeliveryLimit)
	}
	return reasons
}

// DeadLetterQueue names the queue that all dead letters go to, if they go by name through the default exchange.
func DeadLetterQueue(q *topology.QueueSettings) (name string, byName bool) {
	exchange, key := q.DeadLetterExchange, q.DeadLetterRoutingKey
	if exchange.Set && exchange.Value == "" && key.Set {
		return key.Value, true
	}
	return "", false
}
