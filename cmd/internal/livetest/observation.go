package livetest

import (
	"fmt"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/simulate"
)

// Observation is what a client can see of a message's life. Its times are zero.
type Observation struct {
	Publish simulate.Outcome
	Resting []simulate.Resting
	Acked   []simulate.Ending
	// Strays counts copies of an earlier play's message.
	Strays int
	// Early is set if the message came to rest before its TTLs could have brought it there.
	Early bool
}

// Observable returns the part of a trace that a client could see.
func Observable(trace *simulate.Trace) *Observation {
	return &Observation{Publish: trace.Publish, Resting: trace.Resting, Acked: trace.Acked}
}

// String has a line for each fact, in a fixed order, so equal observations read the same.
func (o *Observation) String() string {
	var lines []string
	for _, resting := range o.Resting {
		line := fmt.Sprintf("in %q with key %q", resting.Queue, resting.RoutingKey)
		for _, d := range resting.Deaths {
			line += fmt.Sprintf("; %s %d times in %q, from %q with %q", d.Reason, d.Count, d.Queue, d.Exchange, d.RoutingKeys)
			line += describeExpiration(d.OriginalExpiration)
		}
		lines = append(lines, line+describeMark("first", resting.FirstDeath)+describeMark("last", resting.LastDeath))
	}
	for _, acked := range o.Acked {
		lines = append(lines, fmt.Sprintf("acknowledged in %q%s", acked.Where, describeMark("last", acked.LastDeath)))
	}
	if o.Strays > 0 {
		lines = append(lines, fmt.Sprintf("%d late copies of an earlier message", o.Strays))
	}
	if o.Early {
		lines = append(lines, "sooner than predicted")
	}
	slices.Sort(lines)
	return strings.Join(append([]string{"publish " + string(o.Publish)}, lines...), "\n")
}

func describeExpiration(millis string) string {
	if millis == "" {
		return ""
	}
	return " and expiration " + millis + "ms"
}

func describeMark(which string, mark *simulate.DeathMark) string {
	if mark == nil {
		return ""
	}
	return fmt.Sprintf("; %s death %s in %q, from %q", which, mark.Reason, mark.Queue, mark.Exchange)
}

func restingCopy(queue string, delivery *amqp.Delivery) simulate.Resting {
	resting := simulate.Resting{Queue: queue, RoutingKey: delivery.RoutingKey, Deaths: []simulate.Death{}}
	entries, _ := delivery.Headers["x-death"].([]any)
	for _, entry := range entries {
		table, _ := entry.(amqp.Table)
		death := simulate.Death{
			Queue: text(table["queue"]), Reason: simulate.Reason(text(table["reason"])),
			Exchange: text(table["exchange"]), OriginalExpiration: text(table["original-expiration"]),
		}
		death.Count, _ = table["count"].(int64)
		keys, _ := table["routing-keys"].([]any)
		for _, key := range keys {
			death.RoutingKeys = append(death.RoutingKeys, text(key))
		}
		resting.Deaths = append(resting.Deaths, death)
	}
	if len(entries) > 0 {
		resting.FirstDeath, resting.LastDeath = deathMark(delivery.Headers, "x-first-death-"), deathMark(delivery.Headers, "x-last-death-")
	}
	return resting
}

func deathMark(headers amqp.Table, prefix string) *simulate.DeathMark {
	return &simulate.DeathMark{Queue: text(headers[prefix+"queue"]), Reason: simulate.Reason(text(headers[prefix+"reason"])), Exchange: text(headers[prefix+"exchange"])}
}

func text(value any) string {
	s, _ := value.(string)
	return s
}
