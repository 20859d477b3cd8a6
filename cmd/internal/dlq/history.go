package dlq

import (
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker/deaths"
	"github.com/rmqtopo/rmqtopo/internal/facts"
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
	// A copy at the tail has the start of the replay that made it, and the exchange of the original.
	keptAtHeader   = facts.OwnHeaderPrefix + "kept-at"
	exchangeHeader = facts.OwnHeaderPrefix + "exchange"
)

// UnknownReason is that of a message that was published straight to the queue.
const UnknownReason simulate.Reason = "unknown"

// Reasons lists why a message can be in the queue.
func Reasons() []string {
	return []string{
		string(simulate.Rejected), string(simulate.Expired), string(simulate.MaxLength), string(simulate.DeliveryLimit),
		string(simulate.Unroutable), string(UnknownReason),
	}
}

// Origin says why a message is in the queue, and where it belongs.
type Origin struct {
	Reason simulate.Reason `json:"reason"`
	// From is the queue of death or, for an unroutable message, the exchange.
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
}

func (h history) died() bool { return h.Reason != simulate.Unroutable && h.Reason != UnknownReason }

// historian reads the histories of one queue's messages.
type historian struct {
	live *topology.Resolved
	// boundTo holds the exchanges that route straight to the queue.
	boundTo map[string]bool
}

func (s *Source) historian() historian {
	h := historian{s.live, map[string]bool{"": true}}
	for _, binding := range s.queue.Bindings {
		h.boundTo[binding.Source] = true
	}
	return h
}

// read takes the exchange and key that the message was delivered with.
func (r historian) read(exchange, key string, headers amqp.Table) history {
	exchange = firstExchange(exchange, headers)
	h := history{Origin: Origin{Reason: UnknownReason, Key: key}, deaths: deaths.Read(headers), replays: max(0, deaths.Integer(headers[replaysHeader]))}
	switch {
	case len(h.deaths) > 0 && !r.republishedUnroutable(exchange, h.deaths[0]):
		newest := h.deaths[0]
		h.Reason, h.From = newest.Reason, newest.Queue
		if len(newest.RoutingKeys) > 0 {
			h.Key = newest.RoutingKeys[0]
		}
	case facts.IsOwnName(exchange):
		// A move through one of our own exchanges has replaced the name of the first.
	case r.hasAlternate(exchange) || !r.boundTo[exchange]:
		h.Reason, h.From = simulate.Unroutable, exchange
	}
	return h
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

// Filter picks messages by their [Origin]. An empty list accepts all.
type Filter struct{ Reasons, From []string }

func (f Filter) matches(o Origin) bool {
	return (len(f.Reasons) == 0 || slices.Contains(f.Reasons, string(o.Reason))) && (len(f.From) == 0 || slices.Contains(f.From, o.From))
}
