package validate

import (
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

var keyUnroutable = Rule{
	Name:     "key-unroutable",
	Severity: Error,
	Summary:  "A declared publisher sends a key that reaches no queue.",
	Doc: `The broker confirms such a message and drops it. The finding is a warning if only some keys of a pattern reach no
queue. It is also a warning if an alternate exchange catches the messages, or a mandatory publisher gets them back.
The same goes for an exchange with no bindings at all, as consumers may make their own.`,
	Bad: `queues:
  billing:
    bindings: [{exchange: amq.topic, key: order.created}]
publishers:
  checkout: {exchange: amq.topic, keys: [orders.created]}
`,
	Good: `queues:
  billing:
    bindings: [{exchange: amq.topic, key: order.created}]
publishers:
  checkout: {exchange: amq.topic, keys: [order.created]}
`,
	check: checkPublishedKeys,
}

var bindingUnreachable = Rule{
	Name:     "binding-unreachable",
	Severity: Warning,
	Summary:  "Nothing that is sent to an exchange matches one of its bindings.",
	Doc: `This is checked only on an exchange that has a declared publisher and is not external. What comes from other
exchanges, and dead letters, count as sent. Either the binding is stale or misspelt, or a publisher is not declared.`,
	Bad: `queues:
  billing:
    bindings: [{exchange: amq.topic, keys: [order.*, invoice.*]}]
publishers:
  checkout: {exchange: amq.topic, keys: [order.created]}
`,
	Good: `queues:
  billing:
    bindings: [{exchange: amq.topic, key: order.*}]
publishers:
  checkout: {exchange: amq.topic, keys: [order.created]}
`,
	check: checkIdleBindings,
}

var alternateIneffective = Rule{
	Name:     "alternate-ineffective",
	Severity: Warning,
	Summary:  "An exchange has an alternate exchange and still drops messages.",
	Doc: `The alternate routes by the message's own key, so it should be a fanout with a queue. Alternates that lead
round a cycle catch nothing. And a binding to another exchange counts as a match, which keeps the
message from the alternate even if that other exchange then drops it.`,
	Bad: `exchanges:
  orders: {type: topic, alternate_exchange: unrouted}
  unrouted: {type: direct}
queues:
  unrouted:
    bindings: [{exchange: unrouted}]
`,
	Good: `exchanges:
  orders: {type: topic, alternate_exchange: unrouted}
  unrouted: {type: fanout}
queues:
  unrouted:
    bindings: [{exchange: unrouted}]
`,
	check: checkAlternates,
}

var alternateMissing = Rule{
	Name:     "alternate-missing",
	Severity: Info,
	Summary:  "An exchange can drop messages and has no alternate exchange.",
	Doc: `A message that matches no binding is confirmed and dropped, unless its publisher set mandatory. An alternate
exchange keeps it for someone to look at. Raise this rule to error to demand one everywhere.
One finding names all such exchanges of a vhost.`,
	Bad: `exchanges:
  orders: {type: topic}
queues:
  billing:
    bindings: [{exchange: orders, key: order.*}]
`,
	Good: `exchanges:
  orders: {type: topic, alternate_exchange: unrouted}
  unrouted: {type: fanout}
queues:
  billing:
    bindings: [{exchange: orders, key: order.*}]
  unrouted:
    bindings: [{exchange: unrouted}]
`,
	check: checkMissingAlternates,
}

// sentKey is a cause of unroutable publishes. Where no key would do, it is only the publisher.
type sentKey struct {
	publisher *topology.Publisher
	pattern   string
}

func takesNoKey(exchange *topology.ExchangeSettings) bool {
	return exchange.Internal || exchange.Name != "" && len(exchange.Bindings) == 0
}

func checkPublishedKeys(p *pass) {
	nearest := &nearestFinder{pass: p}
	reportByCause(p, p.faults(fault.PublishUnrouted, fault.PublishDiverted), func(f *fault.Fault) sentKey {
		if takesNoKey(f.Exchange) || routesByHeaders(f.Exchange) {
			return sentKey{publisher: f.Publisher}
		}
		return sentKey{f.Publisher, f.Pattern}
	}, func(faults []*fault.Fault) Finding {
		finding := describeUnroutedKey(faults[0])
		if !faults[0].Exchange.Internal {
			nearest.add(&finding, faults[0])
		}
		return finding
	})
}

func describeUnroutedKey(f *fault.Fault) Finding {
	publisher, exchange := display.Name(f.Publisher.Name), exchangeLabel(f.Exchange.Name)
	if f.Exchange.Internal {
		return Finding{
			Pos: f.Publisher.At("exchange"), Fix: "publish to an exchange that is bound to it, or remove `internal`",
			Message: fmt.Sprintf("the broker closes the channel of publisher %s: %s is internal", publisher, exchange),
		}
	}
	finding := Finding{Pos: f.Publisher.At("keys", f.Pattern), Fix: "correct the publisher or the binding, or bind a queue for it"}
	sent, which, fate := describeExample(f, f.Exchange), "it", "reaches no queue and is dropped"
	if f.Key != f.Pattern && !routesByHeaders(f.Exchange) {
		sent, which = display.Name(f.Pattern), "every such key, like "+display.Name(f.Key)+","
		if f.Partial {
			which = "a key such as " + display.Name(f.Key)
		}
	}
	switch {
	case f.Kind == fault.PublishDiverted:
		fate = "reaches a queue only by an alternate exchange"
	case f.Publisher.Mandatory:
		fate = "reaches no queue and is returned"
	}
	if f.Partial || f.Kind == fault.PublishDiverted || f.Publisher.Mandatory || takesNoKey(f.Exchange) {
		finding.Severity = Warning
	}
	finding.Message = fmt.Sprintf("publisher %s sends %s to %s, where %s %s", publisher, sent, exchange, which, fate)
	switch {
	case takesNoKey(f.Exchange):
		finding.Message += ": the exchange has no bindings"
		finding.Fix = "bind a queue to it, or mark it `external: true` if its consumers make their own bindings"
	case f.Exchange.Name == "":
		finding.Fix = "use a queue's name as the key, or declare that queue"
	}
	return finding
}

func checkIdleBindings(p *pass) {
	// Other rules report a wildcard that is read as text, and a slip in a key that is sent.
	misspelt := slices.Concat(p.resultOf(deadLetterUnroutable).misspelt, p.resultOf(keyUnroutable).misspelt)
	faults := slices.DeleteFunc(p.faults(fault.BindingIdle), func(f *fault.Fault) bool {
		return isMisreadPattern(f.Binding, f.Exchange) ||
			slices.ContainsFunc(misspelt, func(b *topology.Binding) bool { return b.Source == f.Binding.Source && b.Key == f.Binding.Key })
	})
	reportByCause(p, faults, func(f *fault.Fault) [3]string {
		return [3]string{f.Binding.Source, f.Binding.Key, f.Binding.Arguments.String()}
	}, func(faults []*fault.Fault) Finding {
		f := faults[0]
		condition := display.Name(f.Binding.Key)
		if routesByHeaders(f.Exchange) {
			condition = f.Binding.Arguments.String()
		}
		return Finding{
			Message: fmt.Sprintf("nothing that is sent to %s matches %s, so that binding brings nothing to %s", exchangeLabel(f.Exchange.Name), condition,
				display.Names(group.Names(faults, func(f *fault.Fault) string { return f.Binding.Destination }))),
			Fix: "correct or remove the binding, or declare the publisher that sends it",
		}
	})
}

type alternateFault struct {
	kind    fault.Kind
	culprit string
}

func checkAlternates(p *pass) {
	reportByCause(p, p.faults(fault.AlternateDrops, fault.AlternateCycles, fault.AlternateSuppressed), func(f *fault.Fault) alternateFault {
		return alternateFault{f.Kind, f.Culprit}
	}, func(faults []*fault.Fault) Finding {
		f := faults[0]
		culprit := p.Exchange(f.Culprit)
		finding := Finding{Pos: f.Exchange.AlternateExchange.From.Pos, Related: culprit.Pos}
		switch f.Kind {
		case fault.AlternateSuppressed:
			finding.Pos = f.Binding.Pos
			finding.Message = fmt.Sprintf("%s is dropped at %s: it matches binding %s, so the alternate exchange of %s is not used",
				describeExample(f, culprit), exchangeLabel(f.Culprit), f.Binding, exchangeNames(faults))
			finding.Fix = fmt.Sprintf("give %s an alternate exchange too, or narrow the binding to what it routes", display.Name(f.Culprit))
			if culprit.AlternateExchange.Set {
				finding.Fix = fmt.Sprintf("remove binding %s, which leads such messages only round a ring of exchanges", f.Binding)
			}
		case fault.AlternateCycles:
			finding.Message = fmt.Sprintf("the alternate exchanges of %s lead round a cycle through %s, so %s is dropped", exchangeNames(faults), display.Name(f.Culprit), describeExample(f, culprit))
			finding.Fix = "end the chain at a fanout exchange with a queue"
		default:
			finding.Message = fmt.Sprintf("what %s cannot route goes to %s as the alternate, which drops %s", exchangeNames(faults), exchangeLabel(f.Culprit), describeExample(f, culprit))
			finding.Fix = "make the alternate a fanout exchange with a queue bound to it"
		}
		return finding
	})
}

func checkMissingAlternates(p *pass) {
	reportByCause(p, p.faults(fault.AlternateAbsent), func(*fault.Fault) string { return p.Vhost.Name }, func(faults []*fault.Fault) Finding {
		f := faults[0]
		if len(faults) == 1 {
			return Finding{
				Message: fmt.Sprintf("%s has no alternate exchange, so it drops what matches no binding, such as %s", exchangeLabel(f.Exchange.Name), describeExample(f, f.Exchange)),
				Fix:     "set alternate_exchange to a fanout exchange with a queue",
			}
		}
		return Finding{
			Message: fmt.Sprintf("exchanges %s have no alternate exchange, so they drop what matches no binding, such as %s on %s",
				exchangeNames(faults), describeExample(f, f.Exchange), display.Name(f.Exchange.Name)),
			Fix: "set alternate_exchange on each to a fanout exchange with a queue",
		}
	})
}
