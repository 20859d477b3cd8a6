package dlq

import (
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

const (
	deathHeader = "x-death"
	// replaysHeader counts replays, since 4.x starts x-death anew after a publish.
	replaysHeader = "x-rmqtopo-replays"
	// replayedAtHeader holds the start of the latest replay, which by it knows a message that has come back.
	replayedAtHeader = "x-rmqtopo-replayed-at"
	// earlierDeathsHeader takes an x-death that the broker would go on to use.
	earlierDeathsHeader = "x-rmqtopo-earlier-deaths"
	// A copy at the tail has the start of the replay that made it, and the exchange of the original.
	keptAtHeader   = "x-rmqtopo-kept-at"
	exchangeHeader = "x-rmqtopo-exchange"
)

// unknownReason is that of a message that was published straight to the queue.
const unknownReason simulate.Reason = "unknown"

// Reasons lists why a message can be in the queue.
func Reasons() []string {
	return []string{
		string(simulate.Rejected), string(simulate.Expired), string(simulate.MaxLength), string(simulate.DeliveryLimit),
		string(simulate.Unroutable), string(unknownReason),
	}
}

// Death is one entry of x-death.
type Death struct {
	simulate.Death
	// Time is that of the first of Count deaths.
	Time time.Time `json:"time,omitzero"`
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
	deaths  []Death
	replays int64
}

func (h history) died() bool { return h.Reason != simulate.Unroutable && h.Reason != unknownReason }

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
	h := history{Origin: Origin{Reason: unknownReason, Key: key}, deaths: readDeaths(headers), replays: max(0, integer(headers[replaysHeader]))}
	switch {
	case len(h.deaths) > 0 && !r.republishedUnroutable(exchange, h.deaths[0]):
		newest := h.deaths[0]
		h.Reason, h.From = newest.Reason, newest.Queue
		if len(newest.RoutingKeys) > 0 {
			h.Key = newest.RoutingKeys[0]
		}
	case ours(exchange):
		// A move through one of our own exchanges has replaced the name of the first.
	case r.hasAlternate(exchange) || !r.boundTo[exchange]:
		h.Reason, h.From = simulate.Unroutable, exchange
	}
	return h
}

func ours(name string) bool { return strings.HasPrefix(name, "rmqtopo.") }

// firstExchange is the one through which the message, or the original of a copy, reached the queue.
func firstExchange(exchange string, headers amqp.Table) string {
	if first, kept := headers[exchangeHeader].(string); kept && ours(exchange) {
		return first
	}
	return exchange
}

// republishedUnroutable recognises a message that an application published with an old x-death.
func (r historian) republishedUnroutable(exchange string, newest Death) bool {
	q := r.live.Queue(newest.Queue)
	return q != nil && q.DeadLetterExchange.Set && q.DeadLetterExchange.Value != exchange && r.hasAlternate(exchange) && !r.boundTo[exchange]
}

func (r historian) hasAlternate(exchange string) bool {
	x := r.live.Exchange(exchange)
	return exchange != "" && x != nil && x.AlternateExchange.Set
}

// readDeaths skips whatever is malformed: any publisher can write this header.
func readDeaths(headers amqp.Table) []Death {
	deaths := []Death{}
	entries, _ := headers[deathHeader].([]any)
	for _, entry := range entries {
		fields, _ := entry.(amqp.Table)
		death := Death{Death: simulate.Death{
			Queue: text(fields["queue"]), Reason: simulate.Reason(text(fields["reason"])), Count: integer(fields["count"]),
			Exchange: text(fields["exchange"]), RoutingKeys: []string{}, OriginalExpiration: text(fields["original-expiration"]),
		}}
		if at, ok := fields["time"].(time.Time); ok && printableYear(at) {
			death.Time = at.UTC()
		}
		keys, _ := fields["routing-keys"].([]any)
		for _, key := range keys {
			death.RoutingKeys = append(death.RoutingKeys, text(key))
		}
		if death.Queue != "" && death.Reason != "" && !slices.ContainsFunc(death.RoutingKeys, tooLong) && !tooLong(death.Queue) {
			deaths = append(deaths, death)
		}
	}
	return deaths
}

// tooLong is for a name or key that AMQP cannot carry.
func tooLong(name string) bool { return len(name) > 255 }

// printableYear is false where a publisher put milliseconds in place of seconds.
func printableYear(at time.Time) bool { return at.Year() >= 1970 && at.Year() < 9999 }

func text(value any) string {
	if raw, ok := value.([]byte); ok {
		return string(raw)
	}
	s, _ := value.(string)
	return s
}

// integer takes any width.
func integer(value any) int64 {
	n, _ := broker.FromAMQP(amqp.Table{"": value})[""].(int64)
	return n
}

// Filter picks messages by their [Origin]. An empty list accepts all.
type Filter struct{ Reasons, From []string }

func (f Filter) matches(o Origin) bool {
	return (len(f.Reasons) == 0 || slices.Contains(f.Reasons, string(o.Reason))) && (len(f.From) == 0 || slices.Contains(f.From, o.From))
}
