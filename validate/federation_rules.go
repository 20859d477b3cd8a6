package validate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
	"github.com/rmqtopo/rmqtopo/topology"
)

var upstreamUndeclared = Rule{
	Name:     "upstream-undeclared",
	Severity: Error,
	Summary:  "A policy or a set names an upstream that is not declared.",
	Doc: `The broker accepts the name and starts no link, so nothing arrives. Declare the upstream, with ` + "`external: true`" + `
if someone else does. It is a warning where the vhost declares no upstream at all.`,
	Bad: `upstreams:
  europe: {uri_env: EUROPE_URI}
policies:
  events: {pattern: ^amq\.topic$, definition: {federation-upstream: europa}}
`,
	Good: `upstreams:
  europe: {uri_env: EUROPE_URI}
policies:
  events: {pattern: ^amq\.topic$, definition: {federation-upstream: europe}}
`,
	check: checkUpstreamNames,
}

var federationDisplaced = Rule{
	Name:     "federation-displaced",
	Severity: Warning,
	Summary:  "A policy of higher priority takes federation away from an exchange or a queue.",
	Doc: `Only one policy applies to an object. If the winner names no upstream, the links stop and nothing more arrives.
Repeat the federation key in the winner. If the exception is meant, put this rule in the winner's lint_ignore.`,
	Bad: `exchanges:
  events: {type: topic}
upstreams:
  europe: {uri_env: EUROPE_URI}
policies:
  federate: {pattern: ^events$, definition: {federation-upstream: europe}}
  fallback: {pattern: ^events$, priority: 1, definition: {alternate-exchange: amq.fanout}}
queues:
  unrouted: {bindings: [{exchange: amq.fanout}]}
`,
	Good: `exchanges:
  events: {type: topic}
upstreams:
  europe: {uri_env: EUROPE_URI}
policies:
  events: {pattern: ^events$, definition: {federation-upstream: europe, alternate-exchange: amq.fanout}}
queues:
  unrouted: {bindings: [{exchange: amq.fanout}]}
`,
	check: checkDisplacedFederation,
}

func checkUpstreamNames(p *pass) {
	upstreams := group.Names(p.Vhost.Upstreams, func(u *topology.Upstream) string { return u.Name })
	sets := group.Names(p.Vhost.UpstreamSets, func(set *topology.UpstreamSet) string { return set.Name })
	report := func(s subject, pos topology.Position, what, name string, declared []string) {
		finding := Finding{
			Pos: pos, Message: fmt.Sprintf("%s names %s, so the broker starts no link for it", named([]subject{s}), what),
			Fix: cmp.Or(suggest.DidYouMean(name, declared), "declare it; an upstream that someone else keeps takes `external: true`"),
		}
		// The upstreams of an export must not keep its other objects from being applied.
		if len(upstreams) == 0 || p.Vhost.Upstreams[0].Unasked {
			finding.Severity = Warning
		}
		p.report(s, finding)
	}
	undeclared := func(kind topology.Kind, name string) string {
		return display.Object(kind, name) + ", which is not declared"
	}
	for _, policy := range p.Vhost.Policies {
		key := link.FederationKey(policy)
		name, isText := policy.Definition[key].(string)
		s, pos := ofPolicy(policy, topology.KindPolicy), policy.At("definition", key)
		switch {
		case !isText || p.foreign(&policy.Declaration):
		case key == setting.FederationUpstream && !slices.Contains(upstreams, name):
			report(s, pos, undeclared(topology.KindUpstream, name), name, upstreams)
		case key == setting.FederationUpstream:
		case key == setting.FederationUpstreamSet && name != facts.AllUpstreams && !slices.Contains(sets, name):
			report(s, pos, undeclared(topology.KindUpstreamSet, name), name, sets)
		case key == setting.FederationUpstreamSet && name != facts.AllUpstreams:
		case len(link.Federating(p.Vhost, policy, topology.KindExchange, "")) == 0:
			report(s, pos, fmt.Sprintf("%s %s, which stands for no declared upstream", key, display.Name(name)), name, nil)
		}
	}
	for _, set := range p.Vhost.UpstreamSets {
		for _, member := range set.Members {
			if name, _ := member[setting.SetMember].(string); !slices.Contains(upstreams, name) {
				report(ofUpstreamSet(set), set.At("upstreams", name), undeclared(topology.KindUpstream, name), name, upstreams)
			}
		}
	}
}

func checkDisplacedFederation(p *pass) {
	var displaced group.Groups[clash, subject]
	for m := range p.policyMatches() {
		i := slices.IndexFunc(m.Shadowed, link.Federates)
		if i < 0 || link.Federates(m.Winner) || m.object.kind == topology.KindExchange && !effective.CanBeFederated(p.Exchange(m.object.name)) {
			continue
		}
		// Whoever has accepted that the winner takes keys away has accepted this too.
		isAccepted := func(object *topology.Declaration) bool {
			return slices.Contains(object.LintIgnore, policyShadowed.Name)
		}
		if !slices.ContainsFunc([]*topology.Declaration{&m.Winner.Declaration, &m.Shadowed[i].Declaration, m.object.Declaration, &p.Vhost.Declaration}, isAccepted) {
			p.addClash(&displaced, clash{policy: m.Winner, other: m.Shadowed[i]}, m)
		}
	}
	for _, c := range displaced.Keys {
		objects := displaced.Members[c]
		p.reportClash(c, objects, Finding{
			Related: c.other.Pos, Witness: p.missedFromUpstream(c.other, objects[0]),
			Message: fmt.Sprintf("%s wins over %s on %s (priority %g against %g) and names no upstream, so nothing is federated there",
				c.label(c.policy), c.label(c.other), named(objects), c.policy.Priority, c.other.Priority),
			Fix: fmt.Sprintf("repeat %s in %s", link.FederationKey(c.other), c.label(c.policy)),
		})
	}
}

// missedFromUpstream gives a publish that the policy's links would have brought, if their upstream is in the input.
func (p *pass) missedFromUpstream(policy *topology.Policy, object subject) []string {
	if object.kind != topology.KindExchange || len(p.Exchange(object.name).Bindings) == 0 {
		return nil
	}
	for _, l := range link.Federating(p.Vhost, policy, object.kind, object.name) {
		if slices.ContainsFunc(p.Peers(), func(peer *topology.Resolved) bool { return peer.Vhost.Name == l.From.Vhost }) {
			key := facts.InstanceOf(p.Exchange(object.name).Bindings[0].Key)
			return p.witnessIn(l.From.Vhost, topology.Scenario{Message: topology.Message{Exchange: l.From.Name, Key: key}})
		}
	}
	return nil
}
