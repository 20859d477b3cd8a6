package validate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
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
		if f.UnlessDelay && f.Queue.MessageTTL.Set && f.Queue.Consumed == nil && !key.Set {
			finding.Fix += "; if it is a wait queue, which nobody consumes from, say so with consumed: false"
		}
	}
	if f.Queue.AtLeastOnce.Value {
		fate = "stuck in the queue, unseen by consumers"
	}
	finding.Message = fmt.Sprintf("%sdead letters of %s are %s: %s", some, queueNames(faults), fate, why)
	return finding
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
