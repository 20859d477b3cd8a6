package validate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

var deadLetterUnroutable = Rule{
	Name:     "dead-letter-unroutable",
	Severity: Error,
	Summary:  "Dead letters reach no queue.",
	Doc: `A dead letter keeps its own routing key unless the queue sets another, and the broker drops it in
silence if the dead-letter exchange has no binding for that key. Bind the key, set a routing key that
is bound, or make the exchange a fanout. It is a warning if only some of the messages that can arrive
are dropped.`,
	Bad: `exchanges:
  orders.dlx: {type: direct}
queues:
  orders:
    dead_letter: {exchange: orders.dlx}
    bindings: [{exchange: amq.topic, key: order.*}]
  orders.dead:
    bindings: [{exchange: orders.dlx, key: dead}]
`,
	Good: `exchanges:
  orders.dlx: {type: direct}
queues:
  orders:
    dead_letter: {exchange: orders.dlx, routing_key: dead}
    bindings: [{exchange: amq.topic, key: order.*}]
  orders.dead:
    bindings: [{exchange: orders.dlx, key: dead}]
`,
	check: checkDeadLetterRoutes,
}

var deadLetterMissing = Rule{
	Name:     "dead-letter-missing",
	Severity: Info,
	Summary:  "A TTL, a length limit or a delivery limit discards messages, as there is no dead-letter exchange.",
	Doc: `From RabbitMQ 4.0 every quorum queue has a delivery limit, of 20 unless it says otherwise. It is a
warning on a queue that keeps dead letters or unroutable messages, which holds the last copy: there,
looking at a message and putting it back counts as a delivery.`,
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
	Summary:  "`expires` can delete a wait queue or a dead-letter queue with its messages.",
	Doc: `A queue is unused while it has no consumer and nobody declares it; messages that arrive do not count.
The broker then deletes it with its bindings and messages, and dead-letters nothing.`,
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

var notDurable = Rule{
	Name:     "not-durable",
	Severity: Warning,
	Summary:  "Dead letters or unroutable messages depend on a transient exchange or queue.",
	Doc: `A restart removes a transient object and its bindings. The durable queue or exchange that hands messages
to it comes back, and from then on they are dropped. A transient queue beside a durable one is fine.`,
	Bad: `exchanges:
  orders.dlx: {type: fanout, durable: false}
queues:
  orders:
    dead_letter: {exchange: orders.dlx}
  orders.dead:
    bindings: [{exchange: orders.dlx}]
`,
	Good: `exchanges:
  orders.dlx: {type: fanout}
queues:
  orders:
    dead_letter: {exchange: orders.dlx}
  orders.dead:
    bindings: [{exchange: orders.dlx}]
`,
	check: checkDurability,
}

// deadEnd is a cause of unroutable dead letters. For an exchange that is of no use, that is all.
type deadEnd struct {
	exchange, key  string
	keyed, partial bool
}

func checkDeadLetterRoutes(p *pass) {
	nearest, useless := &nearestFinder{pass: p}, map[string]bool{}
	for _, exchange := range p.Exchanges {
		useless[exchange.Name] = exchange.Name != "" && !slices.ContainsFunc(exchange.Bindings, func(b *topology.Binding) bool { return !isMisreadPattern(b, exchange) })
	}
	reportByCause(p, p.faults(fault.DeadLettersUnrouted), func(f *fault.Fault) deadEnd {
		if key := f.Queue.DeadLetterRoutingKey; !useless[f.Exchange.Name] {
			return deadEnd{f.Exchange.Name, key.Value, key.Set, f.Partial}
		}
		return deadEnd{exchange: f.Exchange.Name, partial: f.Partial}
	}, func(faults []*fault.Fault) Finding {
		finding := describeDeadEnd(faults)
		nearest.add(&finding, faults[0])
		if useless[faults[0].Exchange.Name] && len(faults[0].Exchange.Bindings) > 0 {
			finding.Fix = "its bindings are read as text, not as patterns: make the exchange a topic, with each wildcard a whole word"
		}
		return finding
	})
}

// isMisreadPattern reports whether a binding has wildcards that its exchange reads as text.
func isMisreadPattern(binding *topology.Binding, exchange *topology.ExchangeSettings) bool {
	whole, partial := wildcardsIn(binding.Key)
	return exchange.RoutesAs() == topology.Direct && whole || exchange.RoutesAs() == topology.Topic && partial
}

func describeDeadEnd(faults []*fault.Fault) Finding {
	f := faults[0]
	exchange, key := exchangeLabel(f.Exchange.Name), f.Queue.DeadLetterRoutingKey
	finding := Finding{Pos: f.Queue.DeadLetterExchange.From.Pos}
	var why string
	switch {
	case f.Exchange.Name == "":
		why = fmt.Sprintf("they keep their own key, such as %s, and no queue has that name", display.Name(f.Key))
		finding.Fix = "name the queue that should get them: dead_letter: {queue: NAME}"
	case len(f.Exchange.Bindings) == 0:
		why = exchange + " has no bindings"
		finding.Fix = "bind a queue to " + display.Name(f.Exchange.Name)
	case routesByHeaders(f.Exchange) || f.Exchange.Type == topology.Fanout:
		why = fmt.Sprintf("%s takes %s to no queue", exchange, describeExample(f, f.Exchange))
		finding.Fix = "bind a queue that takes them, or give the exchange an alternate exchange"
	case key.Set:
		keys, noun := group.Names(faults, func(f *fault.Fault) string { return f.Key }), "key"
		if len(keys) > 1 {
			noun = "keys"
		}
		why = fmt.Sprintf("%s routes dead-letter %s %s to no queue", exchange, noun, display.Names(keys))
		finding.Pos, finding.Fix = key.From.Pos, "bind a queue with that key, or change the dead-letter routing key to one that is bound"
	default:
		why = fmt.Sprintf("they keep their own key, and %s routes %s to no queue", exchange, describeExample(f, f.Exchange))
		finding.Fix = "set a dead-letter routing key that is bound, or bind the keys that arrive"
	}
	some, fate := "", "dropped"
	if f.Partial {
		some, finding.Severity = "some ", Warning
		if f.Queue.MessageTTL.Set && f.Queue.Consumed == nil && !key.Set {
			finding.Fix += "; if it is a delay queue, say so with consumed: false"
		}
	}
	if f.Queue.AtLeastOnce.Value {
		fate = "stuck in the queue, unseen by consumers"
	}
	finding.Message = fmt.Sprintf("%sdead letters of %s are %s: %s", some, queueNames(faults), fate, why)
	return finding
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
		cause := discard{keeps: keeps[f.Queue.Name]}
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
		if len(f.Path) == 1 && simulate.Reason(f.Path[0].Reason) == simulate.DeliveryLimit {
			finding.Fix = "set delivery_limit: unlimited"
		}
	}
	finding.Message = fmt.Sprintf("%s in %s are discarded past %s, as there is no dead-letter exchange", what, queueNames(faults), strings.Join(limits, " or "))
	return finding
}

func checkExpiry(p *pass) {
	reportByCause(p, p.faults(fault.QueueExpires), func(f *fault.Fault) written {
		return writtenAt(f.Queue.Expires.From, f.Queue.Name)
	}, func(faults []*fault.Fault) Finding {
		expires := faults[0].Queue.Expires
		return Finding{
			Pos: expires.From.Pos, Fix: "remove expires from queues in which messages lie with no consumer, or say consumed: true if there is one",
			Message: fmt.Sprintf("after %s with no consumer%s, the broker deletes %s with all messages, and dead-letters none",
				units.FormatDuration(expires.Value), byPolicy(expires.From), queueNames(faults)),
		}
	})
}

func checkDurability(p *pass) {
	reportByCause(p, p.faults(fault.LinkTransient), func(f *fault.Fault) [2]string {
		return [2]string{string(f.CulpritKind), f.Culprit}
	}, func(faults []*fault.Fault) Finding {
		var lost []string
		if queues := slices.DeleteFunc(slices.Clone(faults), func(f *fault.Fault) bool { return f.Queue == nil }); len(queues) > 0 {
			lost = append(lost, "dead letters of "+queueNames(queues))
		}
		if exchanges := slices.DeleteFunc(slices.Clone(faults), func(f *fault.Fault) bool { return f.Exchange == nil }); len(exchanges) > 0 {
			lost = append(lost, "unroutable messages of "+exchangeNames(exchanges))
		}
		f := faults[0]
		return Finding{
			Pos: p.culprit(f).At("durable"), Fix: "make it durable",
			Message: fmt.Sprintf("%s %s is transient: after a restart it is gone, and %s are dropped", f.CulpritKind, display.Name(f.Culprit), strings.Join(lost, " and ")),
		}
	})
}
