package validate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

var linkEndMissing = Rule{
	Name:     "link-end-missing",
	Severity: Error,
	Summary:  "A shovel or a federation link names an exchange, a queue or a vhost that is not declared.",
	Doc: `A shovel never declares an exchange, so it keeps failing if its exchange is missing. A missing queue is a warning, as
the link declares it with none of your settings. A misspelt name then fills a queue that nobody reads. A missing
upstream exchange is a warning too, as the link creates it as a copy of the federated exchange. So is a shovel that
reads from an exchange with no binding key. A vhost that the input lacks is info, or a warning if its name looks like
a misspelling of a declared vhost.`,
	Bad: `exchanges:
  orders: {type: fanout}
queues:
  outbox: {}
  billing: {bindings: [{exchange: orders}]}
shovels:
  relay: {from: {queue: outbox}, to: {exchange: order}}
`,
	Good: `exchanges:
  orders: {type: fanout}
queues:
  outbox: {}
  billing: {bindings: [{exchange: orders}]}
shovels:
  relay: {from: {queue: outbox}, to: {exchange: orders}}
`,
	check: checkLinkEnds,
}

func checkLinkEnds(p *pass) {
	for _, l := range p.web.Links {
		if l.Vhost != p.Vhost.Name || l.External {
			continue
		}
		p.checkEnd(l, setting.Source, "from", l.From)
		if !l.IsFederation() {
			p.checkEnd(l, setting.Destination, "to", l.To)
			p.checkBindingKey(l)
		}
	}
}

func (p *pass) checkEnd(l *link.Link, side setting.ShovelSide, field string, end link.End) {
	site := p.web.SiteOf(end)
	if site == nil {
		p.checkVhostOf(l, field, end)
		return
	}
	finding := Finding{Pos: l.At(field, string(end.Kind))}
	missing := fmt.Sprintf("%s of %s is not declared %s", end, l, end.Where())
	switch exchange := site.Declared.Exchange(end.Name); {
	case end.Kind == "", end.Kind == topology.KindQueue && site.Declared.Queue(end.Name) != nil:
		return
	case end.Kind == topology.KindQueue && l.Options[side.Key(setting.EndQueueArgs)] != nil && l.Declares(side):
		return // The shovel is plainly meant to declare it.
	case end.Kind == topology.KindQueue && l.Declares(side):
		finding.Severity, finding.Message = Warning, missing+", so the link creates it with its own settings"
	case exchange == nil && end.Kind == topology.KindExchange && l.IsFederation():
		finding.Severity, finding.Message = Warning, missing+", so the link creates it with the settings of the federated exchange"
	case exchange == nil || end.Kind == topology.KindQueue:
		finding.Message = missing + ", so the shovel delivers nothing"
	case exchange.Internal && side == setting.Destination && !l.IsLocal():
		finding.Message = fmt.Sprintf("%s of %s is internal, so the shovel delivers nothing", end, l)
		finding.Fix = "send to an exchange that is bound to it, or remove `internal`"
	default:
		return
	}
	if finding.Fix == "" {
		finding.Fix = fixForMissing(end, site.Declared)
	}
	if end.Assumed {
		finding.Severity = Warning
	}
	if from := p.web.SiteOf(l.From); from != nil && l.From.Kind != "" && side == setting.Destination {
		finding.Witness = p.witnessOfTaking(l, from)
	}
	p.report(ofLink(l), finding)
}

// witnessOfTaking is nil unless a run shows the shovel taking the message. Its source may take no publishes.
func (p *pass) witnessOfTaking(l *link.Link, from *link.Site) []string {
	scenario := topology.Scenario{Message: messageFor(l)}
	trace, err := simulate.New(from.Declared).Run(scenario)
	if err != nil || !slices.ContainsFunc(trace.Steps, func(step simulate.Step) bool { return step.Kind == simulate.StepShovel && step.Where == l.Name }) {
		return nil
	}
	return p.witnessIn(from.Name, scenario)
}

// messageFor gives a publish that reaches a shovel's source.
func messageFor(l *link.Link) topology.Message {
	if l.From.Kind == topology.KindQueue {
		return topology.Message{Key: l.From.Name}
	}
	return topology.Message{Exchange: l.From.Name, Key: facts.InstanceOf(*cmp.Or(l.BindingKey, new("")))}
}

func fixForMissing(end link.End, vhost *topology.Resolved) string {
	names := group.Names(vhost.Exchanges, func(x *topology.ExchangeSettings) string { return x.Name })
	if end.Kind == topology.KindQueue {
		names = group.Names(vhost.Queues, func(q *topology.QueueSettings) string { return q.Name })
	}
	return cmp.Or(suggest.DidYouMean(end.Name, names), "declare it, with `external: true` if someone else creates it")
}

func (p *pass) checkVhostOf(l *link.Link, field string, end link.End) {
	if end.Vhost == "" || end.Assumed {
		return
	}
	finding := Finding{
		Pos: l.At(field, "uri"), Severity: Info, Fix: "add that vhost's files to the input, to have the link checked and traced",
		Message: fmt.Sprintf("%s has an end in vhost %s, which the input does not have", l, display.Name(end.Vhost)),
	}
	if question := suggest.DidYouMean(end.Vhost, group.Names(p.Peers(), func(peer *topology.Resolved) string { return peer.Vhost.Name })); question != "" {
		finding.Severity, finding.Fix = Warning, question
	}
	p.report(ofLink(l), finding)
}

func (p *pass) checkBindingKey(l *link.Link) {
	site := p.web.SiteOf(l.From)
	if site == nil || l.From.Kind != topology.KindExchange || l.HasBindingKey() || l.Converts() {
		return
	}
	exchange := site.Declared.Exchange(l.From.Name)
	if exchange == nil || exchange.Name == "" || exchange.RoutesAs() != topology.Direct && exchange.RoutesAs() != topology.Topic {
		return
	}
	finding := Finding{
		Pos: l.At("from", "exchange"), Severity: Warning,
		Message: fmt.Sprintf("%s has no key, or an empty one, so it binds to %s with the name of its own queue and gets nothing", l, l.From),
		Fix:     "give from.key; on a topic exchange '#' takes everything",
	}
	if !exchange.Internal {
		finding.Witness = p.witnessIn(site.Name, topology.Scenario{Message: messageFor(l)})
	}
	p.report(ofLink(l), finding)
}
