package validate

import (
	"fmt"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

var deadLetterMissing = Rule{
	Name:     "dead-letter-missing",
	Severity: Info,
	Summary:  "A TTL, a length limit or a delivery limit discards messages, as there is no dead-letter exchange.",
	Doc: `From RabbitMQ 4.0 every quorum queue has a delivery limit, of 20 unless it says otherwise. The finding is a warning on
a queue that keeps dead letters or unroutable messages, as that queue holds the last copy. Even looking at a message
and putting it back counts as a delivery. A limit that was plainly chosen as a retention gets no warning. Such a limit
is at least a day, 1,000 messages or 10 MB, and is not shared with work queues through defaults or a policy.`,
	Bad: `queues:
  orders:
    dead_letter: {queue: orders.dead}
  orders.dead:
    type: quorum
`,
	Good: `queues:
  orders:
    dead_letter: {queue: orders.dead}
  orders.dead:
    type: quorum
    delivery_limit: unlimited
`,
	check: checkDiscards,
}

var expiresDropsMessages = Rule{
	Name:     "expires-drops-messages",
	Severity: Warning,
	Summary:  "`expires` can delete a queue with its messages.",
	Doc: `A queue is unused while it has no consumer and nobody declares it; messages that arrive do not count. The broker then
deletes it with its bindings and messages, and dead-letters nothing. The finding is info on a work queue, which
includes any queue with ` + "`consumed: true`" + `. It is also info on a wait queue that gets only publishes, if its expires is
up to an hour over its TTL, or twice its TTL. Applications declare such a queue before each publish.`,
	Bad: `queues:
  orders.delay:
    message_ttl: 1h
    expires: 30m
    consumed: false
    dead_letter: {queue: orders}
  orders: {}
`,
	Good: `queues:
  orders.delay:
    message_ttl: 1h
    consumed: false
    dead_letter: {queue: orders}
  orders: {}
`,
	check: checkExpiry,
}

// limitOf describes the setting that removes a message from the queue, and says where it is from.
func limitOf(leg fault.Leg) (string, topology.Origin) {
	switch q, reason := leg.Queue, simulate.Reason(leg.Reason); {
	case reason == simulate.Expired:
		return "TTL of " + units.FormatDuration(q.MessageTTL.Value), q.MessageTTL.From
	case reason == simulate.MaxLength && q.MaxLength.Set:
		return "length limit of " + display.Number(q.MaxLength.Value), q.MaxLength.From
	case reason == simulate.MaxLength:
		return "size limit of " + units.FormatSize(q.MaxLengthBytes.Value), q.MaxLengthBytes.From
	case q.DeliveryLimit.From.Kind == topology.FromDefault:
		return "default delivery limit of " + display.Number(q.DeliveryLimit.Value), q.DeliveryLimit.From
	}
	return "delivery limit of " + display.Number(leg.Queue.DeliveryLimit.Value), leg.Queue.DeliveryLimit.From
}

// discard is a cause of discarded messages: where each of a queue's limits is written.
type discard struct {
	limits [3]written
	keeps  string
	meant  bool
}

func checkDiscards(p *pass) {
	keeps := map[string]string{}
	for _, catcher := range p.survey().Catchers {
		keeps[catcher.Queue] = "unroutable messages"
		if catcher.DeadLetters {
			keeps[catcher.Queue] = "dead letters"
		}
	}
	reportByCause(p, p.faults(fault.DeadLettersDiscard), func(f *fault.Fault) discard {
		cause := discard{keeps: keeps[f.Queue.Name], meant: f.Meant}
		for i, leg := range f.Path {
			if _, from := limitOf(leg); from.Kind != topology.FromDefault {
				cause.limits[i] = writtenAt(from, f.Queue.Name)
			} else {
				cause.limits[i].object = string(from.Kind)
			}
		}
		return cause
	}, func(faults []*fault.Fault) Finding { return describeDiscard(faults, keeps[faults[0].Queue.Name]) })
}

func describeDiscard(faults []*fault.Fault, keeps string) Finding {
	f := faults[0]
	var limits []string
	for _, leg := range f.Path {
		limit, from := limitOf(leg)
		limits = append(limits, "the "+limit+byPolicy(from))
	}
	_, from := limitOf(f.Path[0])
	finding := Finding{Pos: from.Pos, Fix: "add dead_letter, or silence this rule if the loss is meant"}
	what := "messages"
	if keeps != "" {
		what, finding.Severity, finding.Fix = "the last copies of "+keeps, Warning, "remove the limit, or silence this rule if the loss is meant"
		switch limitsDeliveries := simulate.Reason(f.Path[len(f.Path)-1].Reason) == simulate.DeliveryLimit; {
		case f.Meant:
			finding.Severity = Info
		case limitsDeliveries && len(f.Path) == 1:
			finding.Fix = unlimitedDeliveriesFix(f.Queue)
		case limitsDeliveries:
			finding.Fix = unlimitedDeliveriesFix(f.Queue) + ", and " + finding.Fix
		}
	}
	finding.Message = fmt.Sprintf("%s in %s are discarded past %s, as there is no dead-letter exchange", what, queueNames(faults), strings.Join(limits, " or "))
	return finding
}

// unlimitedDeliveriesFix allows for a policy's limit, which is lower than "unlimited" and so wins.
func unlimitedDeliveriesFix(q *topology.QueueSettings) string {
	const fix = "set delivery_limit: unlimited"
	if from := q.DeliveryLimit.From; from.Policy != nil {
		return fmt.Sprintf("keep the delivery-limit of %s off %s, and %s", from, display.Name(q.Name), fix)
	}
	return fix
}

// expiry is a cause of deleted queues.
type expiry struct {
	written
	partial, meant bool
}

func checkExpiry(p *pass) {
	reportByCause(p, p.faults(fault.QueueExpires), func(f *fault.Fault) expiry {
		return expiry{writtenAt(f.Queue.Expires.From, f.Queue.Name), f.Partial, f.Meant}
	}, func(faults []*fault.Fault) Finding {
		expires := faults[0].Queue.Expires
		finding := Finding{
			Pos: expires.From.Pos, Fix: "remove expires from queues in which messages lie with no consumer",
			Message: fmt.Sprintf("after %s with no consumer%s, the broker deletes %s with all messages, and dead-letters none",
				units.FormatDuration(expires.Value), byPolicy(expires.From), queueNames(faults)),
		}
		switch {
		case faults[0].Meant:
			finding.Severity, finding.Fix = Info, "remove expires, or silence this rule if publishers declare the queue before each message"
		case faults[0].Partial:
			finding.Severity, finding.Fix = Info, "remove expires, or silence this rule if the loss is meant"
		}
		return finding
	})
}
