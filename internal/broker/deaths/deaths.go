// Package deaths reads the x-death header of a delivered message.
package deaths

import (
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/simulate"
)

// Entry is one entry of the header.
type Entry struct {
	simulate.Death
	// Time is that of the first of Count deaths.
	Time time.Time `json:"time,omitzero"`
}

// Read returns the entries, newest first. It skips whatever is malformed, as any publisher can write this header.
func Read(headers amqp.Table) []Entry {
	entries := []Entry{}
	for _, raw := range rawEntries(headers) {
		if entry := readEntry(raw); entry.wellFormed() {
			entries = append(entries, entry)
		}
	}
	return entries
}

func rawEntries(headers amqp.Table) []any {
	entries, _ := headers[facts.DeathsHeader].([]any)
	return entries
}

func readEntry(raw any) Entry {
	fields, _ := raw.(amqp.Table)
	entry := Entry{Death: simulate.Death{
		Queue: text(fields["queue"]), Reason: simulate.Reason(text(fields["reason"])), Count: Integer(fields["count"]),
		Exchange: text(fields["exchange"]), RoutingKeys: []string{}, OriginalExpiration: text(fields["original-expiration"]),
	}}
	if at, isTime := fields["time"].(time.Time); isTime && IsPlausible(at) {
		entry.Time = at.UTC()
	}
	keys, _ := fields["routing-keys"].([]any)
	for _, key := range keys {
		entry.RoutingKeys = append(entry.RoutingKeys, text(key))
	}
	return entry
}

func (e Entry) wellFormed() bool {
	tooLong := func(name string) bool { return len(name) > facts.MaxNameBytes }
	return e.Queue != "" && e.Reason != "" && !tooLong(e.Queue) && !slices.ContainsFunc(e.RoutingKeys, tooLong)
}

// Undo removes every trace of the newest death, if that was in the queue, and returns its entry.
func Undo(headers amqp.Table, queue string) (undone Entry, found bool) {
	entries := rawEntries(headers)
	if len(entries) == 0 || readEntry(entries[0]).Queue != queue {
		return Entry{}, false
	}
	if firstQueue, _, _ := facts.FirstDeath.Read(headers); firstQueue == queue {
		facts.FirstDeath.Remove(headers)
	}
	delete(headers, facts.DeathsHeader)
	facts.LastDeath.Remove(headers)
	if earlier := entries[1:]; len(earlier) > 0 {
		previous := readEntry(earlier[0])
		headers[facts.DeathsHeader] = earlier
		facts.LastDeath.Write(headers, previous.Queue, string(previous.Reason), previous.Exchange)
	}
	return readEntry(entries[0]), true
}

// IsPlausible is false for a timestamp that is missing, or where a publisher put milliseconds in place of seconds.
func IsPlausible(at time.Time) bool { return at.Year() >= 1970 && at.Year() < 9999 }

// Integer reads a header's whole number of any width, and gives 0 for anything else.
func Integer(value any) int64 {
	number, _ := broker.FromAMQP(amqp.Table{"": value})[""].(int64)
	return number
}

func text(value any) string {
	if raw, isBytes := value.([]byte); isBytes {
		return string(raw)
	}
	s, _ := value.(string)
	return s
}
