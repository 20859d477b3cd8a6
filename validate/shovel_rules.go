package validate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

var shovelUnroutable = Rule{
	Name:     "shovel-unroutable",
	Severity: Error,
	Summary:  "A shovel sends a key that reaches no queue.",
	Doc: `The broker confirms the message to the shovel and drops it, and the shovel then removes it from its source.
That is so in every ack mode. A message keeps its own key unless the shovel sets one. It is a warning if only some
of the messages that can reach the source are dropped.`,
	Bad: `queues:
  outbox: {}
  billing:
    bindings: [{exchange: amq.direct, key: order.paid}]
shovels:
  relay:
    from: {queue: outbox}
    to: {exchange: amq.direct, key: orders.paid}
`,
	Good: `queues:
  outbox: {}
  billing:
    bindings: [{exchange: amq.direct, key: order.paid}]
shovels:
  relay:
    from: {queue: outbox}
    to: {exchange: amq.direct, key: order.paid}
`,
	check: checkShovelRoutes,
}

var shovelLoop = Rule{
	Name:     "shovel-loop",
	Severity: Error,
	Summary:  "What a shovel sends comes back to its source.",
	Doc: `Nothing in the broker ends such a loop. Every other queue on the way gets a copy at each round, which
can be thousands a second.`,
	Bad: `queues:
  outbox:
    bindings: [{exchange: amq.topic, key: order.*}]
shovels:
  relay:
    from: {queue: outbox}
    to: {exchange: amq.topic, key: order.relayed}
`,
	Good: `queues:
  outbox:
    bindings: [{exchange: amq.topic, key: order.*}]
  relayed:
    bindings: [{exchange: amq.topic, key: relayed}]
shovels:
  relay:
    from: {queue: outbox}
    to: {exchange: amq.topic, key: relayed}
`,
	check: checkShovelLoops,
}

var shovelOverflow = Rule{
	Name:     "shovel-overflow",
	Severity: Warning,
	Summary:  "A full destination destroys the messages of a shovel's quorum source.",
	Doc: `A shovel puts back what its destination refuses, and gets it again at once. Each try counts against the
source's delivery limit, which from RabbitMQ 4.0 is 20 unless the queue says otherwise. That is used up within seconds.`,
	Bad: `queues:
  outbox: {type: quorum}
  inbox: {max_length: 1000, overflow: reject-publish}
shovels:
  relay: {from: {queue: outbox}, to: {queue: inbox}}
`,
	Good: `queues:
  outbox: {type: quorum, delivery_limit: unlimited}
  inbox: {max_length: 1000, overflow: reject-publish}
shovels:
  relay: {from: {queue: outbox}, to: {queue: inbox}}
`,
	check: checkShovelOverflow,
}

var linkAckUnsafe = Rule{
	Name:     "link-ack-unsafe",
	Severity: Warning,
	Summary:  "A shovel or an upstream lets go of a message before its destination has it.",
	Doc: `With ack-mode on-publish or no-ack, a message is lost if the destination refuses it, or if the link stops
while it is on its way. The default, on-confirm, can repeat a message and does not lose one that way.`,
	Bad: `queues: {outbox: {}, inbox: {}}
shovels:
  relay: {from: {queue: outbox}, to: {queue: inbox}, options: {ack-mode: no-ack}}
`,
	Good: `queues: {outbox: {}, inbox: {}}
shovels:
  relay: {from: {queue: outbox}, to: {queue: inbox}}
`,
	check: checkAckModes,
}

func byLink(f *fault.Fault) *link.Link { return f.Link }

func checkShovelRoutes(p *pass) {
	reportByCause(p, p.faults(fault.ShovelUnrouted), byLink, func(faults []*fault.Fault) Finding {
		f := faults[0]
		l := f.Link
		finding := Finding{Pos: l.At("to", "key"), Fix: "correct the shovel's key, or bind a queue for it"}
		sent := describeExample(f, f.Exchange)
		if l.Key == nil {
			finding.Pos, finding.Fix = l.At("to", "exchange"), "give the shovel a key that is bound, or bind the keys that arrive"
			sent = "each message with its own key, such as " + display.Name(f.Key) + ","
		}
		if f.Partial {
			finding.Severity = Warning
		}
		finding.Message = fmt.Sprintf("%s sends %s to %s %s, where that reaches no queue and is lost", l, sent, exchangeLabel(f.Exchange.Name), l.To.Where())
		there := simulate.New(p.web.SiteOf(l.To).Declared)
		if nearest := there.Nearest(topology.Message{Exchange: f.Exchange.Name, Key: f.Key, Headers: f.Headers}); len(nearest) > 0 {
			finding.Message += "; the nearest binding is " + nearest[0].String()
			finding.Related = nearest[0].Pos
		}
		return finding
	})
}

func checkShovelLoops(p *pass) {
	// The shovels of one loop each find it, starting from their own source.
	members := func(f *fault.Fault) string {
		return strings.Join(slices.Compact(slices.Sorted(strings.FieldsFuncSeq(f.Culprit, isSeparator))), " ")
	}
	reportByCause(p, p.faults(fault.ShovelLoops), members, func(faults []*fault.Fault) Finding {
		f := faults[0]
		return Finding{
			Pos:     f.Link.At("to"),
			Message: fmt.Sprintf("what %s sends comes back to it, so a message goes round for ever: %s", f.Link, f.Culprit),
			Fix:     "give the shovel a destination or a key that does not lead back to its source",
		}
	})
}

func isSeparator(r rune) bool { return r == ' ' || r == ',' }

func checkShovelOverflow(p *pass) {
	faults := slices.DeleteFunc(p.faults(fault.ShovelOverflows), func(f *fault.Fault) bool { return !f.Link.Confirms() })
	reportByCause(p, faults, byLink, func(faults []*fault.Fault) Finding {
		f := faults[0]
		source := p.web.SiteOf(f.Link.From).Resolved().Queue(f.Link.From.Name)
		limit, _ := limitOf(fault.Leg{Queue: source, Reason: facts.DeliveryLimit})
		return Finding{
			Pos: f.Link.At("from", "queue"), Related: f.Queue.Pos,
			Message: fmt.Sprintf("while queue %s %s is full, %s puts each message back until it is past the %s of %s, and it is discarded",
				display.Name(f.Queue.Name), f.Link.To.Where(), f.Link, limit, display.Name(source.Name)),
			Fix: fmt.Sprintf("%s on %s, or give it a dead_letter", unlimitedDeliveriesFix(source), display.Name(source.Name)),
		}
	})
}

func checkAckModes(p *pass) {
	witnesses := map[string][]string{}
	for _, f := range p.faults(fault.ShovelOverflows) {
		if scenario, shown := f.Witness(); shown {
			witnesses[f.Link.Name] = p.witnessIn(f.WitnessVhost, scenario)
		}
	}
	check := func(s subject, options topology.Table, witness []string) {
		pos := s.At("options", setting.AckMode)
		if mode := link.AckModeIn(options); mode != setting.OnConfirm && !p.resultOf(settingInvalid).refused[pos] {
			p.report(s, Finding{
				Pos: pos, Witness: witness, Fix: "remove ack-mode, which is then " + setting.OnConfirm,
				Message: fmt.Sprintf("%s has ack-mode %s, so it loses what its destination refuses, and what is under way when it stops", named([]subject{s}), mode),
			})
		}
	}
	for _, shovel := range p.Vhost.Shovels {
		if !shovel.External {
			check(ofShovel(shovel), shovel.Options, witnesses[shovel.Name])
		}
	}
	for _, upstream := range p.Vhost.Upstreams {
		if !upstream.External {
			check(ofUpstream(upstream), upstream.Options, nil)
		}
	}
	for _, set := range p.Vhost.UpstreamSets {
		for _, member := range set.Members {
			check(ofUpstreamSet(set), member, nil)
		}
	}
}
