package validate

import (
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/pattern"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

var settingIgnored = Rule{
	Name:     "setting-ignored",
	Severity: Warning,
	Summary:  "The broker accepts a setting that then has no effect.",
	Doc: `The broker stores a misspelt argument without a word. It runs drop-head on a quorum queue that asks for
reject-publish-dlx. It falls back to at-most-once dead-lettering on a queue without reject-publish. And it lets a
queue's argument beat a policy's key. A policy that lowers an argument is not reported, nor is an operator policy's
cap: that is what they are for. An argument that beats a policy is info if the policy is for everything, or its key is
in effect elsewhere: that is how an exception is made.`,
	Bad: `queues:
  jobs:
    arguments: {x-message-tll: 60000}
`,
	Good: `queues:
  jobs:
    message_ttl: 60s
`,
	check: checkIgnoredSettings,
}

func checkIgnoredSettings(p *pass) {
	var causes, exceptions group.Groups[cause, subject]
	broad := p.broadKeys()
	blameOverrides := func(s subject, overrides []topology.Override) {
		for _, o := range overrides {
			if isBeatenByArgument(o) && broad[policyKey{o.From.Policy, o.Key}] {
				p.blameOverride(&exceptions, s, o)
			} else {
				p.blameOverride(&causes, s, o)
			}
		}
	}
	for _, queue := range p.Queues {
		if !queue.External {
			blameOverrides(ofQueue(queue.Queue), queue.Overrides)
		}
	}
	for _, exchange := range p.Exchanges {
		if !exchange.External {
			blameOverrides(ofExchange(exchange.Exchange), exchange.Overrides)
		}
	}
	for _, shovel := range p.Vhost.Shovels {
		if !shovel.External {
			blameOverrides(ofShovel(shovel), shovel.Overrides(p.Version))
		}
	}
	for policy, kind := range p.policies() {
		for _, key := range policy.Definition.Keys() {
			if policy.ApplyTo == "all" || p.foreign(&policy.Declaration) || effective.ActsOn(key, appliesToKind(policy)) {
				continue
			}
			p.blame(&causes, cause{
				policy.At("definition", key), fmt.Sprintf("%s has no effect on %s, which is all that it applies to", key, policy.ApplyTo),
				"change apply_to, or remove the key",
			}, ofPolicy(policy, kind))
		}
	}
	p.reportCauses(causes)
	p.reportCausesAs(Info, exceptions)
}

func appliesToKind(policy *topology.Policy) topology.Kind {
	if policy.ApplyTo == "exchanges" {
		return topology.KindExchange
	}
	return topology.KindQueue
}

func isBeatenByArgument(o topology.Override) bool {
	return o.From.Kind == topology.FromPolicy && o.By.Kind == topology.FromArgument
}

type policyKey struct {
	policy *topology.Policy
	key    string
}

// broadKeys are those of the policies for everything, and those that are in effect on some object.
func (p *pass) broadKeys() map[policyKey]bool {
	broad := map[policyKey]bool{}
	note := func(kind topology.Kind, policy *topology.Policy, overrides []topology.Override) {
		if policy == nil {
			return
		}
		for key := range policy.Definition {
			isBeaten := slices.ContainsFunc(overrides, func(o topology.Override) bool { return o.Key == key && isBeatenByArgument(o) })
			if id := (policyKey{policy, key}); !broad[id] {
				broad[id] = !isBeaten && effective.ActsOn(key, kind) || pattern.MatchesAll(policy.Pattern)
			}
		}
	}
	for _, q := range p.Queues {
		note(topology.KindQueue, q.Policy.Winner, q.Overrides)
	}
	for _, x := range p.Exchanges {
		note(topology.KindExchange, x.Policy.Winner, x.Overrides)
	}
	return broad
}

func (p *pass) blameOverride(causes *group.Groups[cause, subject], s subject, o topology.Override) {
	what := display.Name(o.Key)
	if o.From.Policy != nil {
		if p.silenced(ofPolicy(o.From.Policy, topology.KindPolicy)) {
			return
		}
		what += " of " + o.From.String()
	}
	switch {
	case o.Why != "":
		p.blame(causes, cause{o.From.Pos, what + " has no effect: " + o.Why, o.Fix}, s)
	case isBeatenByArgument(o):
		p.blame(causes, cause{
			o.From.Pos, fmt.Sprintf("%s has no effect: the %s's own argument wins", what, s.kind),
			"remove the argument, or narrow the policy's pattern",
		}, s)
	}
}
