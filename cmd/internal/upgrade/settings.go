package upgrade

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

const replacesQueue = "a change of arguments replaces the queue (`rmqtopo apply --migrate`), and applications that declare it must change too"

// changedQueue is a queue that runs with other settings.
type changedQueue struct {
	before, after *topology.QueueSettings
	changes       []change
}

// valueCause is one value that is read in another way, which defaults and templates share among queues.
type valueCause struct {
	pos          topology.Position
	message, fix string
	severity     validate.Severity
}

func (p *pass) checkSettings() {
	var byPolicy group.Groups[*topology.Policy, changedQueue]
	var byValue group.Groups[valueCause, *topology.QueueSettings]
	for _, after := range p.ownQueues() {
		before := p.before.Queue(after.Name)
		q := changedQueue{before, after, slices.DeleteFunc(changesOfQueue(before, after), isDefaultLimit)}
		if len(q.changes) > 0 {
			p.explain(q)
		}
		if p.silencedFor(settingRule, after) {
			continue
		}
		if cause, starts := p.retryDelayStarts(q); starts {
			byValue.Add(cause, after)
		}
		if len(q.changes) > 0 && before.Policy.Winner != after.Policy.Winner {
			byPolicy.Add(q.switchedPolicy(), q)
			continue
		}
		for _, c := range q.changes {
			byValue.Add(q.causeOf(c), after)
		}
	}
	for _, policy := range byPolicy.Keys {
		p.reportSwitch(policy, byPolicy.Members[policy])
	}
	for _, cause := range byValue.Keys {
		queues := byValue.Members[cause]
		p.reportQueues(settingRule, queues, validate.Finding{
			Pos: cause.pos, Severity: cause.severity, Fix: cause.fix + "; " + replacesQueue,
			Message: fmt.Sprintf("%s: on RabbitMQ %s, %s", named(queues), p.To, cause.message),
		})
	}
}

func isDefaultLimit(c change) bool {
	return c.key == setting.DeliveryLimit && !c.before.Set && c.after.From.Kind == topology.FromDefault
}

// explain keeps lint from reporting again what follows from the change.
func (p *pass) explain(q changedQueue) {
	p.explained[object{topology.KindQueue, q.after.Name}] = true
	for _, policy := range []*topology.Policy{q.before.Policy.Winner, q.after.Policy.Winner} {
		if policy != nil && q.before.Policy.Winner != q.after.Policy.Winner {
			p.explained[object{topology.KindPolicy, policy.Name}] = true
		}
	}
}

func (q changedQueue) severity() validate.Severity {
	before, after := q.before, q.after
	switch {
	case effective.Tightened(before.MessageTTL, after.MessageTTL), effective.Tightened(before.Expires, after.Expires),
		effective.Tightened(before.MaxLength, after.MaxLength), effective.Tightened(before.MaxLengthBytes, after.MaxLengthBytes),
		before.DeadLetterExchange.Set && !after.DeadLetterExchange.Set:
		return validate.Error
	case slices.ContainsFunc(q.changes, func(c change) bool {
		return setting.Find(c.key).ShapesLife || slices.Contains(setting.FederationKeys(), c.key)
	}):
		return validate.Warning
	}
	return validate.Info
}

// causeOf is for a change under the same policies, which then turns on an argument.
func (q changedQueue) causeOf(c change) valueCause {
	argument := setting.Argument(c.key)
	cause := valueCause{
		pos: q.after.At("arguments", argument), severity: q.severity(), message: c.String(),
		fix: fmt.Sprintf("remove %s, so that both versions take the value that is in effect today", argument),
	}
	if c.key == setting.DeliveryLimit && q.before.DeliveryLimit.Value < 0 {
		cause.message += ": today a negative limit removes a message at its first requeue"
		cause.fix = "set delivery_limit to 0 to keep that, or to unlimited if that was meant"
	}
	return cause
}

func (p *pass) retryDelayStarts(q changedQueue) (valueCause, bool) {
	before, _ := q.before.RetryDelay(p.before.Version)
	after, _ := q.after.RetryDelay(p.after.Version)
	argument := setting.Argument(setting.DelayedRetryType)
	return valueCause{
		pos: q.after.At("arguments", argument), severity: validate.Warning, fix: "remove " + argument + " unless that is meant",
		message: fmt.Sprintf("%s starts to have an effect, and a requeued message is held back for %s or more", argument, units.FormatDuration(after)),
	}, after != before && q.after.Arguments[argument] != nil
}

func skippedKeys(choice topology.PolicyChoice, policy *topology.Policy) []string {
	for _, skipped := range choice.Skipped {
		if skipped.Policy == policy {
			return skipped.Keys
		}
	}
	return nil
}

// switchedPolicy is the one that only one of the versions passes over.
func (q changedQueue) switchedPolicy() *topology.Policy {
	if len(skippedKeys(q.after.Policy, q.before.Policy.Winner)) > 0 {
		return q.before.Policy.Winner
	}
	return cmp.Or(q.after.Policy.Winner, q.before.Policy.Winner)
}

func (p *pass) reportSwitch(policy *topology.Policy, changed []changedQueue) {
	worst := changed[0]
	var queues []*topology.QueueSettings
	for _, q := range changed {
		queues = append(queues, q.after)
		if !worst.severity().AtLeast(q.severity()) {
			worst = q
		}
	}
	keys := skippedKeys(worst.before.Policy, policy)
	how, why, fix := "starts to apply", "now supports", p.keepSkipped(policy)
	if worst.before.Policy.Winner == policy {
		keys = skippedKeys(worst.after.Policy, policy)
		how, why, fix = "stops applying", "no longer supports", "remove "+display.Names(keys)+" from it"
	}
	p.reportQueues(settingRule, queues, validate.Finding{
		Pos: policy.At("definition", keys...), Severity: worst.severity(), Fix: fix,
		Message: fmt.Sprintf("on RabbitMQ %s, policy %s %s to %s, as a %s queue %s %s. On %s, %s. After an upgrade in place that waits for the next change of any policy in the vhost",
			p.To, display.Name(policy.Name), how, named(queues), worst.after.Type, why, display.Names(keys),
			display.Name(worst.after.Name), strings.Join(group.Names(worst.changes, change.String), ", ")),
	})
}

// keepSkipped narrows the policy to what it applies to today.
func (p *pass) keepSkipped(policy *topology.Policy) string {
	if policy.ApplyTo == toClassic {
		return "it applies to nothing today, so unless the change is meant, " + p.spellRemoval(topology.KindPolicy, policy)
	}
	way := p.firstAlike(policy, p.narrowed(policy, toQuorum), p.narrowed(policy, toQuorum, toStreams), p.narrowed(policy, toQuorum, toStreams, toExchanges))
	return "unless the change is meant, keep the policy from those queues: " + p.spellPolicies(topology.KindPolicy, way)
}
