package migrate

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// exchangeReplacement is an exchange on either side of its migration.
type exchangeReplacement struct {
	*Checker
	before, after *topology.ExchangeSettings
}

// impossibleExchangeChecks rule a migration out altogether, so nothing else is then worth saying.
var impossibleExchangeChecks = []hazard.Check[exchangeReplacement]{
	{Type: hazard.ExchangeTypeUnknown, Find: exchangeReplacement.findUnknownType},
}

var exchangeChecks = []hazard.Check[exchangeReplacement]{
	{Type: hazard.DeadLettersInGap, Find: exchangeReplacement.findDeadLetters},
	{Type: hazard.HeldStill, Find: exchangeReplacement.findHeld},
	{Type: hazard.DefaultExchangePublisher, Find: exchangeReplacement.findPublishersToHeld},
	{Type: hazard.AlternateInGap, Find: exchangeReplacement.findUseAsAlternate},
	{Type: hazard.ExclusiveBindings, Find: exchangeReplacement.findExclusiveBindings},
	{Type: hazard.BindingInvalid, Find: exchangeReplacement.findInvalidBindings},
	{Type: hazard.AlternateExchange, Find: exchangeReplacement.findSharedAlternates},
	{Type: hazard.AlternateCopies, Find: exchangeReplacement.findBorrowedAlternates},
	{Type: hazard.PolicyTie, Find: exchangeReplacement.findTie},
	{Type: hazard.NeedsPolicymaker, Find: exchangeReplacement.findMissingTag},
	{Type: hazard.PublishersInterrupted, Find: exchangeReplacement.findPublishers},
}

// Exchange returns the hazards of replacing an exchange with its form in [Evidence.After].
func (c *Checker) Exchange(name string) []hazard.Hazard {
	x := exchangeReplacement{c, c.live.Exchange(name), c.After.Exchange(name)}
	if x.before == nil || x.after == nil || x.before.SameDeclaration(x.after.Exchange) {
		return nil
	}
	if found := hazard.Run(impossibleExchangeChecks, x); len(found) > 0 {
		return found
	}
	moved := movedBindings{c.live, slices.Concat(x.before.Bindings, c.liveInto[name])}
	found := append(hazard.Run(exchangeChecks, x), hazard.Run(bindingChecks, moved)...)
	if len(x.heldQueues()) == 0 { // there is then no fence
		return found
	}
	return append(found, hazard.Run(fenceChecks, c)...)
}

func (x exchangeReplacement) findUnknownType(r *hazard.Report) {
	for _, exchangeType := range []topology.ExchangeType{x.before.Type, x.after.Type} {
		if !hasStandIn(exchangeType) {
			r.Block("an exchange of type %s cannot be migrated, as it may hold messages or route in ways of its own; declare a new one under another name", display.Name(string(exchangeType)))
			return
		}
	}
}

func (x exchangeReplacement) findUseAsAlternate(r *hazard.Report) {
	for _, source := range distinct(x.feeders[x.before.Name].AlternateOf) {
		r.BlockLoss(source, "it is the alternate exchange of %s, whose unroutable messages would be lost while it is replaced; use a new exchange under another name", display.Name(source))
	}
}

func (x exchangeReplacement) findExclusiveBindings(r *hazard.Report) {
	var private []string
	for _, b := range x.before.Bindings {
		if b.DestinationKind == topology.KindQueue && x.owned[b.Destination] {
			private = append(private, b.Destination)
		}
	}
	if len(private) > 0 {
		r.Block("it is bound to %s, which only the owning connection or plugin can bind again; disconnect those clients first", display.Names(distinct(private)))
	}
}

func (x exchangeReplacement) findInvalidBindings(r *hazard.Report) {
	for _, b := range x.after.Bindings {
		if len(b.Refusals(x.after.Type, x.live.Version)) > 0 {
			r.Block("binding %s could not be put back, as a %s exchange does not accept it", display.Text(b.String()), x.after.Type)
		}
	}
}

func (x exchangeReplacement) findSharedAlternates(r *hazard.Report) {
	for _, alternate := range alternateArguments(x.before.Exchange, x.after.Exchange) {
		if !x.canFeedTwin(alternate, x.before.Name) {
			r.BlockLoss(x.before.Name, "messages that are published during the swap would go to alternate exchange %s instead of their queues; "+
				"that is avoided only if it is a fanout that nothing else feeds, or is set by a policy", display.Name(alternate))
		}
	}
}

func (x exchangeReplacement) findBorrowedAlternates(r *hazard.Report) {
	for _, alternate := range alternateArguments(x.before.Exchange, x.after.Exchange) {
		if x.canFeedTwin(alternate, x.before.Name) {
			r.Warn("alternate exchange %s may get copies of messages that are published during the swap", display.Name(alternate))
		}
	}
}

func (x exchangeReplacement) findTie(r *hazard.Report) {
	choice := x.before.Policy
	if slices.ContainsFunc(effective.Rivals(choice), func(rival *topology.Policy) bool {
		return effective.DifferFor(topology.KindExchange, choice.Winner, rival)
	}) {
		refuseTie(r, choice)
	}
}

func (x exchangeReplacement) findMissingTag(r *hazard.Report) {
	x.requirePolicymaker(r, "routes messages while the exchange has no bindings")
}

func (x exchangeReplacement) findPublishers(r *hazard.Report) {
	if !x.before.Internal {
		r.Warn("a publisher that sends while it is missing has its channel closed, and must resend what was not confirmed")
	}
}

// alternateArguments returns the alternate exchanges that would win over the override policy.
// An internal exchange needs no override, since nobody can publish to it.
func alternateArguments(exchanges ...*topology.Exchange) (alternates []string) {
	for _, exchange := range exchanges {
		if alternate, set := exchange.Arguments[setting.AlternateExchange].(string); set && !exchange.Internal {
			alternates = append(alternates, alternate)
		}
	}
	return distinct(alternates)
}

// canFeedTwin reports whether an alternate exchange can be bound to the twin of an exchange. That
// must pass on every message, let in no other exchange's, and leave its own routing as it is.
func (c *Checker) canFeedTwin(alternate, exchange string) bool {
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
	feeders := c.feeders[alternate]
	return len(feeders.DeadLettering) == 0 && len(feeders.BoundTo) == 0 &&
		!slices.ContainsFunc(feeders.AlternateOf, func(name string) bool { return name != exchange }) &&
		!slices.ContainsFunc(c.After.Vhost.Publishers, func(p *topology.Publisher) bool { return p.Exchange == alternate })
}
