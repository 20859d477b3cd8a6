package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// The warnings about objects that are not themselves in the plan.
const (
	codeCascade    = "auto-delete-cascade"
	codeStillInUse = "still-in-use"
)

// explainReplacements adds the hazards of a replacement that the declarations alone show.
func (v *vhostPlan) explainReplacements() {
	for _, change := range v.selected(Replace, topology.KindExchange, topology.KindQueue) {
		if change.Resumes {
			change.block("unfinished-migration", flagMigrate, fmt.Sprintf("an earlier apply began to replace %s and did not finish", change.ref()))
			continue
		}
		fields := change.Fields()
		compared := filter(fields, func(field Field) bool { return v.brokerCompares(change, field.Name) })
		message := fmt.Sprintf("%s cannot change in place, so the %s must be replaced", fieldNames(fields), change.Kind)
		if v.policyCouldDo(change, fields) {
			message += "; a policy could make this change in place"
		}
		change.block("replacement", flagMigrate, message)
		if len(compared) > 0 {
			change.warn("redeclare-406", fmt.Sprintf("applications that declare it with the old %s will get 406 PRECONDITION_FAILED", fieldNames(compared)))
		}
		if bindings := v.before.bindingsOn(change.ref()); len(bindings) > 0 {
			change.warn("bindings", "the broker deletes "+describeBindings(bindings)+" with it; the migration puts back those that stay")
		}
	}
}

func describeBindings(bindings []*topology.Binding) string {
	const shown = 3
	var names []string
	for _, binding := range bindings[:min(shown, len(bindings))] {
		names = append(names, display.Text(binding.String()))
	}
	if len(bindings) > shown {
		names = append(names, "...")
	}
	return fmt.Sprintf("%s [%s]", display.Count(len(bindings), "binding"), strings.Join(names, ", "))
}

// brokerCompares reports whether a redeclaration that differs in this field is refused.
// Other arguments are stored and then ignored.
func (v *vhostPlan) brokerCompares(change *Change, field string) bool {
	switch field {
	case "type", "durable", "auto_delete", "internal":
		return true
	case "alternate-exchange":
		return change.Kind == topology.KindExchange
	case "x-message-ttl", "x-expires", "x-max-length", "x-max-length-bytes", "x-overflow", "x-dead-letter-exchange",
		"x-dead-letter-routing-key", "x-dead-letter-strategy", "x-single-active-consumer", "x-delivery-limit",
		"x-max-priority", "x-queue-mode", "x-queue-version", "x-queue-master-locator", "x-queue-leader-locator",
		"x-quorum-initial-group-size", "x-max-in-memory-length", "x-max-in-memory-bytes", "x-max-age",
		"x-stream-max-segment-size-bytes", "x-initial-cluster-size":
		return change.Kind == topology.KindQueue
	case "x-consumer-timeout", "x-consumer-disconnected-timeout", "x-delayed-retry-type", "x-delayed-retry-min", "x-delayed-retry-max":
		return change.After.Type == string(topology.Quorum) && v.version.AtLeast(4, 3)
	case "x-stream-filter-size-bytes":
		return change.After.Type == string(topology.Stream) && v.version.AtLeast(4, 3)
	}
	return false
}

// policyCouldDo tries it: the old object under a policy of the changed values must run as
// the new one would. A policy cannot, for one, raise a TTL that an argument sets.
func (v *vhostPlan) policyCouldDo(change *Change, fields []Field) bool {
	policy := &topology.Policy{ApplyTo: "all", Definition: topology.Table{}}
	for _, field := range fields {
		if field.After == nil || !slices.Contains(settingsWithPolicyKeys, field.Name) {
			return false
		}
		policy.Definition[strings.TrimPrefix(field.Name, "x-")] = field.After
	}
	effect := func(object *Object, policies ...*topology.Policy) any {
		vhost := &topology.Vhost{Version: v.version, Policies: policies}
		if change.Kind == topology.KindExchange {
			vhost.Exchanges = []*topology.Exchange{object.exchange(change.Name)}
			alternate := topology.Resolve(vhost).Exchanges[0].AlternateExchange
			return [...]any{alternate.Set, alternate.Value}
		}
		vhost.Queues = []*topology.Queue{object.queue(change.Name)}
		q := topology.Resolve(vhost).Queues[0]
		return [...]any{
			bare(q.MessageTTL), bare(q.Expires), bare(q.MaxLength), bare(q.MaxLengthBytes), bare(q.MaxAge), bare(q.Overflow),
			bare(q.DeliveryLimit), bare(q.DeadLetterExchange), bare(q.DeadLetterRoutingKey), bare(q.AtLeastOnce),
		}
	}
	return effect(change.Before, policy) == effect(change.After)
}

var settingsWithPolicyKeys = []string{
	"alternate-exchange", "x-message-ttl", "x-expires", "x-max-length", "x-max-length-bytes", "x-max-age", "x-overflow",
	"x-delivery-limit", "x-dead-letter-exchange", "x-dead-letter-routing-key", "x-dead-letter-strategy",
}

// bare drops a setting's origin, so that values can be compared.
func bare[T any](setting topology.Setting[T]) topology.Setting[T] {
	setting.From = topology.Origin{}
	return setting
}

// explainDeletions adds the hazards of pruning.
func (v *vhostPlan) explainDeletions(loads map[string]load) {
	deletions := v.selected(Delete, topology.KindExchange, topology.KindQueue)
	if len(deletions) == 0 {
		return
	}
	for _, change := range deletions {
		if change.Kind == topology.KindQueue {
			explainQueueDeletion(change, loads[change.Name])
		}
		if bindings := v.before.bindingsOn(change.ref()); len(bindings) > 0 {
			change.warn("bindings", "deletes "+describeBindings(bindings)+" with it")
		}
	}
	deleted, after := byRef(deletions), newCatalog(v.after)
	resolved := topology.Resolve(v.after)
	for _, user := range after.refs() {
		for _, use := range handsTo(user, resolved) {
			if change := deleted[use.target]; change != nil {
				change.warn(codeStillInUse, fmt.Sprintf("it is %s %s, whose messages will find no %s there", use.relation, user, change.Kind))
			}
		}
	}
}

func explainQueueDeletion(change *Change, l load) {
	switch {
	case change.Before.Type == string(topology.Stream):
		change.risk("data-loss", change.Name, "a stream is deleted with all its history, and cannot be shown to be empty")
	case !l.Known:
		change.risk("data-loss", change.Name, "the broker gives no message count for it, so it cannot be shown to be empty")
	case l.Messages > 0 || l.consumers > 0:
		change.risk("data-loss", change.Name, "it has "+l.String())
	}
}
