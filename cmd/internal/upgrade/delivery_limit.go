package upgrade

import (
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// fate is what becomes of a message that is past the limit. It completes a sentence.
type fate string

const (
	discarded    fate = "discarded, as there is no dead-letter exchange"
	unrouted     fate = "lost, as dead letters from there can reach no queue"
	deadLettered fate = "dead-lettered"
)

// limitCause has the policy, as each needs a fix of its own.
type limitCause struct {
	fate   fate
	policy *topology.Policy
}

func (p *pass) checkDeliveryLimits() {
	gaining := slices.DeleteFunc(p.ownQueues(), func(q *topology.QueueSettings) bool { return !p.gainsLimit(q) })
	if len(gaining) == 0 {
		return
	}
	looping := p.mendNewCycles()
	unroutable := map[string]bool{}
	for _, f := range p.survey().Faults {
		if f.Kind == fault.DeadLettersUnrouted {
			unroutable[f.Queue.Name] = true
		}
	}
	losing := map[string]bool{}
	var causes group.Groups[limitCause, *topology.QueueSettings]
	for _, q := range gaining {
		cause := limitCause{deadLettered, q.Policy.Winner}
		switch {
		case effective.LimitsOf(q, p.To).LacksDeadLetterExchange:
			cause.fate = discarded
		case looping[q.Name] || !effective.MayBeConsumed(q):
			continue
		case unroutable[q.Name] || p.after.Exchange(q.DeadLetterExchange.Value) == nil:
			cause.fate = unrouted
		}
		if cause.fate != deadLettered {
			losing[q.Name] = true
		}
		if !p.silencedFor(deliveryLimitRule, q) {
			causes.Add(cause, q)
		}
	}
	p.dropLintCausedBy(losing)
	for _, cause := range causes.Keys {
		p.reportLimit(cause.fate, causes.Members[cause])
	}
}

// gainsLimit reports whether the queue gets the default limit, under any policy that may apply.
func (p *pass) gainsLimit(q *topology.QueueSettings) bool {
	return slices.ContainsFunc(effective.Possible(q, p.To), func(after *topology.QueueSettings) bool {
		return after.DeliveryLimit.Set && after.DeliveryLimit.From.Kind == topology.FromDefault &&
			!q.Under(after.Policy, after.OperatorPolicy, p.before.Version).DeliveryLimit.Set
	})
}

// onlyWaits reports whether nothing is taken to consume from the queue, as lint assumes of one that lets messages expire.
func onlyWaits(q *topology.QueueSettings) bool {
	return !effective.MayBeConsumed(q) || q.Consumed == nil && isDelayQueue(q)
}

func isDelayQueue(q *topology.QueueSettings) bool {
	return q.MessageTTL.Set && q.DeadLetterExchange.Set
}

// mendNewCycles gives each cycle that the limit closes a fix that replaces no queue, and returns the queues with those limits.
func (p *pass) mendNewCycles() map[string]bool {
	limitedFrom := map[string][]*topology.QueueSettings{}
	for _, f := range p.survey().Faults {
		for _, leg := range f.Path {
			if f.Kind == fault.DeadLettersCycle && leg.Reason == facts.DeliveryLimit && p.gainsLimit(leg.Queue) {
				limitedFrom[f.Path[0].Queue.Name] = append(limitedFrom[f.Path[0].Queue.Name], leg.Queue)
			}
		}
	}
	looping := map[string]bool{}
	for i, f := range p.lint {
		var queues []*topology.QueueSettings
		for _, o := range f.objects {
			for _, q := range limitedFrom[o.name] {
				if f.Rule == lintCycle && !looping[q.Name] {
					looping[q.Name] = true
					queues = append(queues, q)
				}
			}
		}
		if len(queues) > 0 {
			p.lint[i].Fix = "before the upgrade, keep deliveries unlimited: " + p.keepUnlimited(queues)
		}
	}
	return looping
}

func (p *pass) reportLimit(end fate, queues []*topology.QueueSettings) {
	keep := "keep deliveries unlimited: " + p.keepUnlimited(queues)
	finding := validate.Finding{
		Message: fmt.Sprintf("quorum %s will get a delivery limit of %d on RabbitMQ %s, also in an upgrade in place: a message that is put back more often is %s",
			named(queues), facts.DefaultDeliveryLimit, p.To, end),
		Fix: "before the upgrade, give such messages a dead-letter queue, or " + keep,
	}
	if end == deadLettered {
		finding.Severity = validate.Info
		finding.Fix = "unless that is welcome, " + keep
		p.reportQueues(deliveryLimitRule, queues, finding)
		return
	}
	affected := map[string]bool{}
	for _, q := range queues {
		affected[q.Name] = true
	}
	catchers := slices.DeleteFunc(slices.Clone(p.survey().Catchers), func(c simulate.Catcher) bool { return !affected[c.Queue] })
	if len(catchers) > 0 {
		finding.Message += ". The last copies of failed messages lie in " +
			display.Names(group.Names(catchers, func(c simulate.Catcher) string { return c.Queue })) + ", and each look at one counts"
	}
	for _, f := range p.survey().Faults {
		if f.Kind != fault.ShovelOverflows || f.Link.From.Vhost != p.after.Vhost.Name || !affected[f.Link.From.Name] {
			continue
		}
		finding.Message += fmt.Sprintf(". While %s is full, %s uses the limit up within seconds", display.Name(f.Queue.Name), f.Link)
	}
	p.reportQueues(deliveryLimitRule, queues, finding)
}
