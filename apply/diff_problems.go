package apply

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// problems lists what keeps a topology from being planned against this broker at all.
func (v *vhostPlan) problems(overview *broker.Overview) topology.Problems {
	var found topology.Problems
	report := func(pos topology.Position, fix, format string, arguments ...any) {
		found = append(found, topology.Problem{Rule: "schema", Pos: pos, Message: fmt.Sprintf(format, arguments...), Fix: fix})
	}
	for _, r := range v.desired.named {
		// Nothing depends on a policy as a binding does on its ends, and one file may serve brokers that lack it.
		if v.desired.external(r) && !v.before.has(r) && !isPolicy(r.kind) {
			where := " in vhost " + display.Name(v.name)
			if r.kind == topology.KindUser {
				where = ""
			}
			report(v.desired.models[r].declaration().Pos, "its owner must create it first", "external %s does not exist%s", r, where)
		}
	}

	liveDefault := overview.DefaultQueueType
	if v.before.exists {
		liveDefault = v.before.vhost.DefaultQueueType
	}
	liveDefault = cmp.Or(v.desired.vhost.DefaultQueueType, liveDefault)
	for _, change := range v.changes {
		switch {
		case change.After == nil, change.Resumes && !v.desired.manages(change.ref()):
		case change.Kind == topology.KindQueue:
			queue := v.desired.queue(change.Name)
			if queue.TypeImplied && facts.TakesDefaultQueueType(queue.Durable, queue.AutoDelete) && queue.Type != liveDefault {
				report(queue.Pos, "give the queue a type, or the vhost a default_queue_type",
					"%s has no type, which in this file means %s, but the vhost's default on the broker is %s", change.ref(), queue.Type, liveDefault)
			}
		case change.Kind == topology.KindExchange:
			if exchange := v.desired.exchange(change.Name); !offers(overview, exchange.Type) {
				report(exchange.At("type"), "enable its plugin", "the broker has no exchange type %s", display.Name(string(exchange.Type)))
			}
		case change.Kind == topology.KindShovel && change.shovelLink(change.After).DeletesItself():
			report(v.desired.models[change.ref()].declaration().Pos, "make a one-time move by hand, or mark the shovel external",
				"%s deletes itself, so every apply would start it again", change.ref())
		case change.Kind == topology.KindBinding:
			binding := v.desired.bindings[change.binding().ID()]
			// Lint can be skipped, but one bad binding can leave the broker unable to list any.
			for _, refusal := range binding.Refusals(v.sourceType(binding.Source), v.version) {
				report(refusal.Pos, refusal.Fix, "%s", refusal.Message)
			}
			for _, end := range []ref{sourceOf(binding), destinationOf(binding)} {
				if !v.desired.has(end) && !v.before.has(end) {
					report(binding.At("exchange"), "declare it", "%s is neither in the file nor on the broker", end)
				}
			}
		}
	}
	return found
}

// sourceType is that of an exchange once the plan is carried out, or "" if there is none.
func (v *vhostPlan) sourceType(name string) topology.ExchangeType {
	if builtin, isBuiltin := facts.FindBuiltinExchange(name); isBuiltin {
		return topology.ExchangeType(builtin.Type)
	}
	if v.desired.manages(exchangeRef(name)) {
		return v.desired.exchange(name).Type
	}
	return valueOf(v.before.exchange(name)).Type
}

// offers gives a plugin's type the benefit of the doubt when the broker lists none.
func offers(overview *broker.Overview, exchangeType topology.ExchangeType) bool {
	return len(overview.ExchangeTypes) == 0 || slices.Contains(overview.ExchangeTypes, exchangeType)
}

// checkPruneBounds leaves alone a vhost that sets no bounds, as long as another one does.
func checkPruneBounds(desired *topology.Topology) error {
	if slices.ContainsFunc(desired.Vhosts, func(v *topology.Vhost) bool { return len(v.Prune.Only) > 0 }) {
		return nil
	}
	return errors.New(`--prune needs bounds: add prune: {only: ["PREFIX.*"]} to the file, or "*" if the whole vhost is yours`)
}
