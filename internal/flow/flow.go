package flow

import (
	"maps"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Reason is why a message leaves a queue, spelt as in x-death.
type Reason string

// The reasons.
const (
	Rejected      Reason = facts.Rejected
	Expired       Reason = facts.Expired
	MaxLength     Reason = facts.MaxLength
	DeliveryLimit Reason = facts.DeliveryLimit
)

// Flow is a set of messages with a common past.
type Flow struct {
	Set keyset.Set
	// Entry is where their latest routing pass began, and Queue where it ended, if it has.
	Entry *Exchange
	Queue *Queue
	// Cause is the same messages in the queue that they last died in, for Reason. It is nil
	// for a publish. Narrowing a flow leaves its Cause wider than it.
	Cause  *Flow
	Reason Reason
	// Publisher is nil if the publish is only assumed.
	Publisher *topology.Publisher
	// Guessed marks a key that stands in for unknown ones, behind an opaque exchange.
	Guessed bool
}

// With returns the flow narrowed to a set, in that queue.
func (f *Flow) With(q *Queue, set keyset.Set) *Flow {
	narrowed := *f
	narrowed.Queue, narrowed.Set = q, set
	return &narrowed
}

// HasDiedIn reports whether the messages have been dead-lettered from that queue.
func (f *Flow) HasDiedIn(q *Queue) bool {
	return f.Cause != nil && (f.Cause.Queue == q || f.Cause.HasDiedIn(q))
}

// Die returns the messages as they enter the dead-letter exchange of their queue.
func (n *Network) Die(f *Flow, reason Reason) *Flow {
	q := f.Queue
	dead := &Flow{Set: f.Set, Entry: q.DeadLetter, Cause: f, Reason: reason, Publisher: f.Publisher, Guessed: f.Guessed}
	if q.DeadLetterRoutingKey.Set {
		dead.Set, dead.Guessed = f.Set.WithKeysOf(keyset.Of(keyset.Literal(q.DeadLetterRoutingKey.Value))), false
	}
	if n.readsDeaths {
		stamps := topology.Table{}
		facts.FirstDeath.Write(stamps, q.Name, string(reason), f.Entry.Name)
		maps.Copy(stamps, f.Set.Stamps()) // An earlier death keeps the first mark.
		facts.LastDeath.Write(stamps, q.Name, string(reason), f.Entry.Name)
		dead.Set = dead.Set.Stamped(stamps)
	}
	return dead
}

// Limits lists the reasons for which the broker itself can remove a message from the queue.
func (q *Queue) Limits() []Reason {
	var reasons []Reason
	for _, reason := range effective.Removals(q.QueueSettings) {
		reasons = append(reasons, Reason(reason))
	}
	return reasons
}

// Reasons lists the ways for a flow to die in its queue that routing can tell apart, the usual one first.
func (n *Network) Reasons(f *Flow) []Reason {
	q := f.Queue
	reasons := q.Limits()
	switch {
	case !q.Role.Waits():
		reasons = append([]Reason{Rejected}, reasons...)
	case effective.MayBeConsumed(q.QueueSettings):
		reasons = append(reasons, Rejected)
	case !q.MessageTTL.Set && f.Cause == nil:
		// Only a message that has not died yet can have an expiration of its own.
		reasons = append([]Reason{Expired}, reasons...)
	}
	if !n.readsDeaths {
		return reasons[:min(len(reasons), 1)]
	}
	return reasons
}

// Barred reports whether the broker's cycle rule keeps these dead letters out of the queue.
func (n *Network) Barred(dead *Flow, q *Queue) bool {
	for f := dead; f.Cause != nil && f.Reason != Rejected; f = f.Cause {
		n.Spend(1)
		if f.Cause.Queue == q {
			return true
		}
	}
	return false
}

// Scenario returns a publish, and what must happen to it, that makes m take the flow's path.
// The message must be real, not a sample.
func (n *Network) Scenario(f *Flow, m keyset.Message) topology.Scenario {
	scenario := topology.Scenario{Message: topology.Message{Key: m.Key.Key(), Headers: m.Headers}}
	for ; f.Cause != nil; f = f.Cause {
		Provoke(&scenario, f.Cause.Queue, f.Reason)
		if f.Cause.Queue.DeadLetterRoutingKey.Set {
			scenario.Message.Key = n.Example(keyset.Set{}.WithKeysOf(f.Cause.Set)).Key.Key()
		}
	}
	scenario.Message.Exchange = f.Entry.Name
	scenario.Message.Mandatory = f.Publisher != nil && f.Publisher.Mandatory
	return scenario
}

// Example returns a real member of a set that is not empty.
func (n *Network) Example(set keyset.Set) keyset.Message {
	m, _ := n.Sample(set)
	return n.Realize(m, func(m keyset.Message) bool { return n.Contains(set, m) })
}

// Provoke adds to the scenario whatever makes the message die in the queue for that reason.
func Provoke(scenario *topology.Scenario, q *Queue, reason Reason) {
	switch reason {
	case Rejected:
		if scenario.Reject == nil {
			scenario.Reject = map[string]int{}
		}
		scenario.Reject[q.Name]++
	case DeliveryLimit:
		if scenario.Requeue == nil {
			scenario.Requeue = map[string]int{}
		}
		scenario.Requeue[q.Name] = topology.EveryTime
	case MaxLength:
		scenario.Full = append(scenario.Full, q.Name)
	case Expired:
		if !q.MessageTTL.Set {
			scenario.Message.ExpirationMillis = new(int64(1000))
		}
	}
}
