package dlq

import (
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker/deaths"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/framework"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

const (
	// replaysHeader counts replays, since 4.x starts x-death anew after a publish.
	replaysHeader = facts.OwnHeaderPrefix + "replays"
	// replayedAtHeader holds the start of the latest replay, which by it knows a message that has come back.
	replayedAtHeader = facts.OwnHeaderPrefix + "replayed-at"
	// earlierDeathsHeader takes an x-death that the broker would go on to use.
	earlierDeathsHeader = facts.OwnHeaderPrefix + "earlier-deaths"
	// A copy at the tail has the start of the pass that made it, and the exchange of the original.
	keptAtHeader   = facts.OwnHeaderPrefix + "kept-at"
	exchangeHeader = facts.OwnHeaderPrefix + "exchange"
)

// The reasons that the broker does not give.
const (
	// Failed and Skipped are those of a message that a framework has set aside.
	Failed  simulate.Reason = "failed"
	Skipped simulate.Reason = "skipped"
	// UnknownReason is that of any other message that was published straight to the queue.
	UnknownReason simulate.Reason = "unknown"
)

// Reasons lists why a message can be in the queue.
func Reasons() []string {
	return []string{
		string(simulate.Rejected), string(simulate.Expired), string(simulate.MaxLength), string(simulate.DeliveryLimit),
		string(simulate.Unroutable), string(Failed), string(Skipped), string(UnknownReason),
	}
}

// Origin says why a message is in the queue, and where it belongs.
type Origin struct {
	Reason simulate.Reason `json:"reason"`
	// From is the queue of death or, for an unroutable message, the exchange. It is "" if that cannot be told.
	From string `json:"from"`
	// Key is the routing key that the message had there.
	Key string `json:"routing_key"`
}

// history is what a message's headers say about its past.
type history struct {
	Origin
	// deaths are newest first.
	deaths  []deaths.Entry
	replays int64
	// died says that the origin is that of the newest death.
	died bool
	// failure is nil unless a framework has set the message aside.
	failure *framework.Failure
	// at is when it died or failed, or else was published. It is zero if nothing says.
	at time.Time
}

// historian reads the histories of one queue's messages.
type historian struct {
	live *topology.Resolved
	// boundTo holds the exchanges that route straight to the queue.
	boundTo      map[string]bool
	failedQueues *failedQueues
}

func (s *Source) historian() historian {
	h := historian{s.live, map[string]bool{"": true}, newFailedQueues(s)}
	for _, binding := range s.queue.Bindings {
		h.boundTo[binding.Source] = true
	}
	return h
}

// read takes a message as it was delivered.
func (r historian) read(m *mover.Message) history {
	exchange := firstExchange(m.Exchange, m.Headers)
	h := history{Origin: Origin{Reason: UnknownReason, Key: m.Key}, deaths: deaths.Read(m.Headers), replays: max(0, deaths.Integer(m.Headers[replaysHeader]))}
	failure := framework.Read(func(name string) (string, bool) { return headerText(m.Headers, name) })
	switch {
	case failure != nil && !r.cameByDeath(exchange, h.deaths) && (r.boundTo[exchange] || !r.hasAlternate(exchange)):
		h.failure, h.at, h.Reason, h.From = failure, failure.Time, Failed, r.failedQueues.find(failure, m)
		if failure.Skipped {
			h.Reason = Skipped
		}
		if failure.HasRoute && len(failure.Key) <= facts.MaxNameBytes {
			h.Key = failure.Key
		}
	case len(h.deaths) > 0 && !r.republishedUnroutable(exchange, h.deaths[0]):
		newest := h.deaths[0]
		h.died, h.at, h.Reason, h.From = true, newest.Time, newest.Reason, newest.Queue
		if len(newest.RoutingKeys) > 0 {
			h.Key = newest.RoutingKeys[0]
		}
	case facts.IsOwnName(exchange):
		// A move through one of our own exchanges has replaced the name of the first.
	case r.hasAlternate(exchange) || !r.boundTo[exchange]:
		h.Reason, h.From = simulate.Unroutable, exchange
	}
	if h.at.IsZero() && deaths.IsPlausible(m.Timestamp) {
		h.at = m.Timestamp
	}
	return h
}

// cameByDeath reports whether the newest death's queue dead-letters to that exchange. A framework's
// headers are then from an earlier failure, and otherwise the death is.
func (r historian) cameByDeath(exchange string, entries []deaths.Entry) bool {
	if len(entries) == 0 {
		return false
	}
	q := r.live.Queue(entries[0].Queue)
	if q == nil || !q.DeadLetterExchange.Set {
		return false
	}
	if target, byName := effective.DeadLetterQueue(q); byName && target != r.failedQueues.queue.Name {
		return false
	}
	return q.DeadLetterExchange.Value == exchange
}

// headerText spells a header that is not a table or an array.
func headerText(headers amqp.Table, name string) (text string, found bool) {
	switch value := headers[name].(type) {
	case nil, amqp.Table, []any:
		return "", false
	case string:
		return value, true
	case []byte:
		return string(value), true
	case time.Time:
		return value.UTC().Format(time.RFC3339), true
	case amqp.Decimal:
		return decimalText(value), true
	default:
		return fmt.Sprint(value), true
	}
}

// unmark undoes what a copy to the tail did to the message.
func unmark(m *mover.Message) {
	m.Exchange = firstExchange(m.Exchange, m.Headers)
	delete(m.Headers, exchangeHeader)
	delete(m.Headers, keptAtHeader)
}

// firstExchange is the one through which the message, or the original of a copy, reached the queue.
func firstExchange(exchange string, headers amqp.Table) string {
	if first, kept := headers[exchangeHeader].(string); kept && facts.IsOwnName(exchange) {
		return first
	}
	return exchange
}

// republishedUnroutable recognises a message that an application published with an old x-death.
func (r historian) republishedUnroutable(exchange string, newest deaths.Entry) bool {
	q := r.live.Queue(newest.Queue)
	return q != nil && q.DeadLetterExchange.Set && q.DeadLetterExchange.Value != exchange && r.hasAlternate(exchange) && !r.boundTo[exchange]
}

func (r historian) hasAlternate(exchange string) bool {
	x := r.live.Exchange(exchange)
	return exchange != "" && x != nil && x.AlternateExchange.Set
}
