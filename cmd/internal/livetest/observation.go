package livetest

import (
	"fmt"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker/deaths"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/simulate"
)

// Observation is what a client can see of a message's life. Its times are zero.
type Observation struct {
	Publish simulate.Outcome
	Resting []simulate.Resting
	Acked   []simulate.Ending
	// Left counts the copies that links took out of the input.
	Left int
	// Strays counts copies of an earlier play's message.
	Strays int
	// Early is set if the message came to rest before its TTLs could have brought it there.
	Early bool

	// home is the vhost that it was published in.
	home string
	// routed are the queues that it is in and that no federation link brought it to.
	routed []string
}

// Observable returns the part of a trace that a client could see.
func Observable(trace *simulate.Trace) *Observation {
	return &Observation{Publish: trace.Publish, Resting: trace.Resting, Acked: trace.Acked, Left: len(trace.Left), home: trace.Steps[0].Vhost}
}

func (o *Observation) nameOf(vhost, queue string) string {
	if vhost == o.home {
		return queue
	}
	return link.QueueID{Vhost: vhost, Name: queue}.Qualified()
}

// String has a line for each fact, in a fixed order, so equal observations read the same.
func (o *Observation) String() string {
	var lines []string
	for _, resting := range o.Resting {
		line := fmt.Sprintf("in %q with key %q", o.nameOf(resting.Vhost, resting.Queue), resting.RoutingKey)
		for _, d := range resting.Deaths {
			line += fmt.Sprintf("; %s %d times in %q, from %q with %q", d.Reason, d.Count, d.Queue, d.Exchange, d.RoutingKeys)
			line += describeExpiration(d.OriginalExpiration)
		}
		if len(resting.Deaths) > 0 {
			line += describeMark("first", resting.FirstDeath) + describeMark("last", resting.LastDeath)
		}
		lines = append(lines, line)
	}
	for _, acked := range o.Acked {
		lines = append(lines, fmt.Sprintf("acknowledged in %q%s", o.nameOf(acked.Vhost, acked.Where), describeMark("last", acked.LastDeath)))
	}
	if o.Left > 0 {
		lines = append(lines, display.Count(o.Left, "copy")+" taken elsewhere by a link")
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

func restingCopy(queue link.QueueID, delivery *amqp.Delivery) simulate.Resting {
	resting := simulate.Resting{Vhost: queue.Vhost, Queue: queue.Name, RoutingKey: delivery.RoutingKey, Deaths: []simulate.Death{}}
	for _, entry := range deaths.Read(delivery.Headers) {
		resting.Deaths = append(resting.Deaths, entry.Death)
	}
	if len(resting.Deaths) > 0 {
		resting.FirstDeath, resting.LastDeath = deathMark(delivery.Headers, facts.FirstDeath), deathMark(delivery.Headers, facts.LastDeath)
	}
	return resting
}

func deathMark(headers amqp.Table, mark facts.DeathMark) *simulate.DeathMark {
	queue, reason, exchange := mark.Read(headers)
	return &simulate.DeathMark{Queue: queue, Reason: simulate.Reason(reason), Exchange: exchange}
}
