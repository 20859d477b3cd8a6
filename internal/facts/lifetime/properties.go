package lifetime

import (
	"slices"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/pattern"
	"github.com/rmqtopo/rmqtopo/topology"
)

const (
	// lastingExpiry is the shortest that lets a work queue sit out a day without its consumers.
	lastingExpiry = 24 * time.Hour
	// delayMargin is the most by which a queue that is made for one delay outlives its TTL.
	delayMargin = time.Hour
)

// reasonOfExchange does not count being transient: such an exchange outlives the process that declared it.
func reasonOfExchange(exchange *topology.ExchangeSettings) Reason {
	if exchange.AutoDelete && !exchange.External {
		return AutoDeleteExchange
	}
	return ""
}

// reasonOfQueue is "" if the queue lasts under any policy that may apply.
func reasonOfQueue(queue *topology.QueueSettings, version topology.Version) (reason Reason) {
	if queue.External {
		return ""
	}
	if queue.AutoDelete {
		return AutoDeleteQueue
	}
	for _, possible := range effective.Possible(queue, version) {
		reason = reasonOfExpiry(possible, version)
		if reason == "" {
			break
		}
	}
	return reason
}

func reasonOfExpiry(queue *topology.QueueSettings, version topology.Version) Reason {
	if !queue.Expires.Set {
		return ""
	}
	expires := queue.Under(unlessCatchAll(queue.Policy), unlessCatchAll(queue.OperatorPolicy), version).Expires
	margin := expires.Value - queue.MessageTTL.Value
	switch {
	case !expires.Set:
		return ""
	case passesOn(queue) && isDelayMargin(time.Duration(margin)*time.Millisecond):
		return SingleDelay
	case passesOn(queue) && expires.Value == 2*queue.MessageTTL.Value: // as Laravel has it
		return SingleDelay
	case !queue.Durable:
		return TransientExpiry
	case expires.Value < lastingExpiry.Milliseconds():
		return ShortExpiry
	default:
		return ""
	}
}

// isDelayMargin also allows for a queue that takes one day's messages, and goes just after the last of them.
func isDelayMargin(margin time.Duration) bool {
	const day = 24 * time.Hour
	return margin > 0 && margin <= delayMargin || margin > day && margin <= day+time.Minute
}

func passesOn(queue *topology.QueueSettings) bool {
	return queue.MessageTTL.Set && queue.DeadLetterExchange.Set
}

// unrelatedNames have nothing in common, so only a pattern for queues at large matches them all.
var unrelatedNames = []string{"q", "Zw", "7-k.j_v"}

// unlessCatchAll drops a policy for queues at large. That is housekeeping, and says nothing of any one of them.
func unlessCatchAll(choice topology.PolicyChoice) topology.PolicyChoice {
	misses := func(name string) bool {
		matches, err := pattern.Matches(choice.Winner.Pattern, name)
		return err == nil && !matches
	}
	if choice.Winner != nil && slices.ContainsFunc(unrelatedNames, misses) {
		return choice
	}
	return topology.PolicyChoice{}
}

// IsForOneDelay reports whether the queue is set to go just after its messages have. Whoever
// publishes to such a queue declares it first, which starts its time afresh.
func IsForOneDelay(queue *topology.QueueSettings, version topology.Version) bool {
	return reasonOfExpiry(queue, version) == SingleDelay
}
