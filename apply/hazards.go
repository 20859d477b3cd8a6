package apply

import (
	"fmt"
	"maps"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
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
			change.block("unfinished-migration", hazard.Migrate, fmt.Sprintf("an earlier apply began to replace %s and did not finish", change.ref()))
			continue
		}
		fields := change.Fields()
		compared := filter(fields, func(field Field) bool { return v.brokerCompares(change, field.Name) })
		message := fmt.Sprintf("%s cannot change in place, so the %s must be replaced", fieldNames(fields), change.Kind)
		if v.policyCouldDo(change, fields) {
			message += "; a policy could make this change in place"
		}
		change.block("replacement", hazard.Migrate, message)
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
	case alternateExchange:
		return change.Kind == topology.KindExchange
	}
	return change.Kind == topology.KindQueue && change.After.queue(change.Name).ComparesArgument(field, v.version)
}

// policyCouldDo tries it: the old object under a policy of the changed values must run as
// the new one would. A policy cannot, for one, raise a TTL that an argument sets.
func (v *vhostPlan) policyCouldDo(change *Change, fields []Field) bool {
	effect := func(object *Object, policies ...*topology.Policy) settingValues {
		vhost := &topology.Vhost{Version: v.version, Policies: policies}
		if change.Kind == topology.KindExchange {
			vhost.Exchanges = []*topology.Exchange{object.exchange(change.Name)}
			return exchangeValues(topology.Resolve(vhost).Exchanges[0])
		}
		vhost.Queues = []*topology.Queue{object.queue(change.Name)}
		return queueValues(topology.Resolve(vhost).Queues[0])
	}
	wanted := effect(change.After)
	policy := &topology.Policy{ApplyTo: "all", Definition: topology.Table{}}
	for _, field := range fields {
		key := strings.TrimPrefix(field.Name, "x-")
		if _, known := wanted[key]; !known || field.After == nil || !v.brokerCompares(change, field.Name) {
			return false
		}
		policy.Definition[key] = field.After
	}
	return maps.EqualFunc(effect(change.Before, policy), wanted, func(a, b *SettingValue) bool {
		return topology.EqualValues(valueOf(a).Value, valueOf(b).Value)
	})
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
	case !l.consumersCounted:
		change.warn("at-stake", "it has "+l.String()+"; apply counts them, and does not delete a queue that has any")
	}
}
