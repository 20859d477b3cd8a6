package validate

import (
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

var settingIgnored = Rule{
	Name:     "setting-ignored",
	Severity: Warning,
	Summary:  "The broker accepts a setting that then has no effect.",
	Doc: `The broker stores a misspelt argument without a word, runs drop-head on a quorum queue that asks
for reject-publish-dlx, drops to at-most-once without reject-publish, and lets a queue's argument
beat a policy's key. A policy that lowers an argument is not reported, nor is an operator
policy's cap: that is what they are for.`,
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

var priorityOverflow = Rule{
	Name:     "priority-overflow",
	Severity: Info,
	Summary:  "A full priority queue with drop-head loses its highest priority first.",
	Doc: `drop-head removes the message that would be delivered next, which in a priority queue is the most
urgent one. With reject-publish the publisher is told instead.`,
	Bad: `queues:
  jobs: {max_priority: 5, max_length: 1000}
`,
	Good: `queues:
  jobs: {max_priority: 5, max_length: 1000, overflow: reject-publish}
`,
	check: checkPriorityOverflow,
}

// cause is a value at fault, which defaults, aliases and policies share among objects.
type cause struct {
	pos          topology.Position
	message, fix string
}

// named reads "queue a", or "queues a and b".
func named(subjects []subject) string {
	var byKind group.Groups[topology.Kind, subject]
	for _, s := range subjects {
		byKind.Add(s.kind, s)
	}
	text := ""
	for i, kind := range byKind.Keys {
		if i > 0 {
			text += " and "
		}
		names := group.Names(byKind.Members[kind], func(s subject) string { return s.name })
		if kind == topology.KindBinding {
			text += "binding " + names[0]
		} else {
			text += display.Objects(kind, names)
		}
	}
	return text
}

// namesAfterFirst names the subjects after the first, as [Finding.Also] has them.
func namesAfterFirst(subjects []subject) []string {
	sameKind := slices.DeleteFunc(slices.Clone(subjects), func(s subject) bool { return s.kind != subjects[0].kind })
	return group.Names(sameKind, func(s subject) string { return s.name })[1:]
}

// blame adds an object to a cause, unless the rule is silenced for it or the value is refused anyway.
func (p *pass) blame(causes *group.Groups[cause, subject], c cause, s subject) {
	if !p.silenced(s) && !p.resultOf(settingInvalid).refused[c.pos] {
		causes.Add(c, s)
	}
}

func (p *pass) reportCauses(causes group.Groups[cause, subject]) {
	for _, c := range causes.Keys {
		subjects := causes.Members[c]
		p.report(subjects[0], Finding{Pos: c.pos, Also: namesAfterFirst(subjects), Message: named(subjects) + ": " + c.message, Fix: c.fix})
	}
}

func checkIgnoredSettings(p *pass) {
	var causes group.Groups[cause, subject]
	for _, queue := range p.Queues {
		if !queue.External {
			p.blameOverrides(&causes, ofQueue(queue.Queue), queue.Overrides)
		}
	}
	for _, exchange := range p.Exchanges {
		if !exchange.External {
			p.blameOverrides(&causes, ofExchange(exchange.Exchange), exchange.Overrides)
		}
	}
	for _, shovel := range p.Vhost.Shovels {
		if !shovel.External {
			p.blameOverrides(&causes, ofShovel(shovel), shovel.Overrides(p.Version))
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
}

func appliesToKind(policy *topology.Policy) topology.Kind {
	if policy.ApplyTo == "exchanges" {
		return topology.KindExchange
	}
	return topology.KindQueue
}

func (p *pass) blameOverrides(causes *group.Groups[cause, subject], s subject, overrides []topology.Override) {
	for _, o := range overrides {
		what := display.Name(o.Key)
		if o.From.Policy != nil {
			if p.silenced(ofPolicy(o.From.Policy, topology.KindPolicy)) {
				continue
			}
			what += " of " + o.From.String()
		}
		switch {
		case o.Why != "":
			p.blame(causes, cause{o.From.Pos, what + " has no effect: " + o.Why, o.Fix}, s)
		case o.From.Kind == topology.FromPolicy && o.By.Kind == topology.FromArgument:
			p.blame(causes, cause{
				o.From.Pos, fmt.Sprintf("%s has no effect: the %s's own argument wins", what, s.kind),
				"remove the argument, or narrow the policy's pattern",
			}, s)
		}
	}
}

func checkPriorityOverflow(p *pass) {
	var causes group.Groups[cause, subject]
	for _, q := range p.Queues {
		if !q.External && q.MaxPriority.Value > 0 && effective.DropsOldest(q) {
			p.blame(&causes, cause{
				q.MaxPriority.From.Pos, "at the length limit the message of highest priority is the one that goes, since it is the head",
				"set overflow: reject-publish",
			}, ofQueue(q.Queue))
		}
	}
	p.reportCauses(causes)
}
