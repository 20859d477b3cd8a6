package migrate

import (
	"maps"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Exchange returns the hazards of replacing an exchange with its form in [Facts.After].
func (c *Checker) Exchange(name string) []Hazard {
	before, after := c.live.Exchange(name), c.After.Exchange(name)
	if before == nil || after == nil || sameExchange(before.Exchange, after.Exchange) {
		return nil
	}
	var hs hazards
	for _, exchangeType := range slices.Compact([]topology.ExchangeType{before.Type, after.Type}) {
		if !knownRouting(exchangeType) {
			hs.refuse("exchange-type-unknown", "an exchange of type %s cannot be migrated, as it may hold messages or route in ways of its own; declare a new one under another name", display.Name(string(exchangeType)))
			return hs
		}
	}
	c.checkFeeders(&hs, name)
	c.checkOutgoing(&hs, before, after)
	c.checkBindings(&hs, slices.Concat(before.Bindings, c.liveInto[name]))
	for _, alternate := range alternateArguments(before.Exchange, after.Exchange) {
		if c.canNet(alternate, name) {
			hs.note("alternate-copies", "alternate exchange %s may get copies of messages that are published during the swap", display.Name(alternate))
		} else {
			hs.refuseWithout(hazard.DataLoss, name, "alternate-exchange",
				"messages that are published during the swap would go to alternate exchange %s instead of their queues; that is avoided only if it is a fanout that nothing else feeds, or is set by a policy", display.Name(alternate))
		}
	}
	if exchangePoliciesDisagree(before.Policy) {
		refuseTie(&hs, before.Policy)
	}
	c.requirePolicymaker(&hs, "routes messages while the exchange has no bindings")
	if !before.Internal {
		hs.note("publishers-interrupted", "a publisher that sends while it is missing has its channel closed, and must resend what was not confirmed")
	}
	return hs
}

func sameExchange(a, b *topology.Exchange) bool {
	return a.Type == b.Type && a.Durable == b.Durable && a.AutoDelete == b.AutoDelete && a.Internal == b.Internal && a.Arguments.Equal(b.Arguments)
}

// exchangePoliciesDisagree leaves out the keys that only queues read.
func exchangePoliciesDisagree(choice topology.PolicyChoice) bool {
	var outcomes []string
	for _, policy := range effective.Candidates(choice) {
		read := topology.Table{}
		if policy != nil {
			maps.Copy(read, policy.Definition)
		}
		maps.DeleteFunc(read, func(key string, _ any) bool {
			return key != alternateExchange && !strings.HasPrefix(key, "federation-upstream")
		})
		outcomes = append(outcomes, read.String())
	}
	return len(distinct(outcomes)) > 1
}

// checkFeeders finds what the broker itself sends to the exchange by name, and drops while it is missing.
func (c *Checker) checkFeeders(hs *hazards, name string) {
	// At-least-once dead-lettering keeps a message until the exchange is back.
	for _, source := range namesOf(c.deadLetterers[name], func(q *topology.QueueSettings) bool { return !q.AtLeastOnce.Value }) {
		hs.refuseWithout(hazard.DataLoss, source, "dead-letters-in-gap",
			"queue %s dead-letters into it, and what dies during the swap is lost; use at-least-once dead-lettering, or a new exchange under another name", display.Name(source))
	}
	for _, source := range distinct(c.alternateOf[name]) {
		hs.refuseWithout(hazard.DataLoss, source, "alternate-in-gap",
			"it is the alternate exchange of %s, and what that cannot route during the swap is lost; use a new exchange under another name", display.Name(source))
	}
}

func (c *Checker) checkOutgoing(hs *hazards, before, after *topology.ExchangeSettings) {
	var private []string
	for _, b := range before.Bindings {
		if b.DestinationKind == topology.KindQueue && c.owned[b.Destination] {
			private = append(private, b.Destination)
		}
	}
	if len(private) > 0 {
		hs.refuse("exclusive-bindings", "it is bound to %s, which only the owning connection or plugin can bind again; disconnect those clients first", display.Names(distinct(private)))
	}
	for _, b := range after.Bindings {
		if !bindable(after.Type, b) {
			hs.refuse("binding-invalid", "binding %s could not be put back, as a %s exchange does not accept it", display.Text(b.String()), after.Type)
		}
	}
}

// bindable reports whether an exchange of that type accepts the binding.
func bindable(exchangeType topology.ExchangeType, b *topology.Binding) bool {
	for _, refusal := range topology.Resolve(&topology.Vhost{
		Name:      "/",
		Exchanges: []*topology.Exchange{{Name: "x", Type: exchangeType, Durable: true}},
		Queues:    []*topology.Queue{{Name: "q", Type: topology.Classic, Durable: true}},
		Bindings:  []*topology.Binding{{Source: "x", Destination: "q", DestinationKind: topology.KindQueue, Key: b.Key, Arguments: b.Arguments}},
	}).Refusals() {
		if refusal.Kind == topology.KindBinding {
			return false
		}
	}
	return true
}

// alternateArguments returns the alternate exchanges that would win over the net policy.
// An internal exchange needs no net, since nobody can publish to it.
func alternateArguments(exchanges ...*topology.Exchange) (alternates []string) {
	for _, exchange := range exchanges {
		if alternate, set := exchange.Arguments[alternateExchange].(string); set && !exchange.Internal {
			alternates = append(alternates, alternate)
		}
	}
	return distinct(alternates)
}

// canNet reports whether an alternate exchange can be bound to the twin of an exchange. That
// must pass on every message, let in no other exchange's, and leave its own routing as it is.
func (c *Checker) canNet(alternate, exchange string) bool {
	a := c.live.Exchange(alternate)
	if a == nil {
		a = c.After.Exchange(alternate)
	}
	if a == nil || a.Type != topology.Fanout || a.Name == exchange {
		return false
	}
	if len(a.Bindings) == 0 && (a.AutoDelete || a.AlternateExchange.Set) {
		return false
	}
	return len(c.deadLetterers[alternate]) == 0 && !c.bound[alternate] &&
		!slices.ContainsFunc(c.alternateOf[alternate], func(name string) bool { return name != exchange }) &&
		!slices.ContainsFunc(c.After.Vhost.Publishers, func(p *topology.Publisher) bool { return p.Exchange == alternate })
}
