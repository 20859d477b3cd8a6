package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

func (c checkedChange) findUnfinishedMigration(r *hazard.Report) {
	switch {
	case !c.Resumes:
	case c.Before.equal(c.After) && slices.ContainsFunc(c.migrations, func(u migrate.Unfinished) bool { return u.HeldFor != "" && u.Name == c.Name && u.Kind == c.Kind }):
		r.Block("an earlier apply was holding %s still and did not finish", c.ref())
	default:
		r.Block("an earlier apply began to replace %s and did not finish", c.ref())
	}
}

func (c *Change) startsReplacement() bool { return c.Action == Replace && !c.Resumes }

func (c *Change) deletesQueueOrExchange() bool {
	return c.Action == Delete && (c.Kind == topology.KindQueue || c.Kind == topology.KindExchange)
}

func (c checkedChange) findReplacement(r *hazard.Report) {
	if !c.startsReplacement() {
		return
	}
	advice := ""
	if c.PolicyInstead != nil {
		advice = "; a policy could make this change in place"
	}
	r.Block("%s cannot change in place, so the %s must be replaced%s", fieldNames(c.Fields()), c.Kind, advice)
}

func (c checkedChange) findRename(r *hazard.Report) {
	if c.renames() {
		bindings := display.Count(len(c.unrenamed.bindingsOn(c.ref())), "binding")
		r.Block("its messages and its %s move to %s before it is deleted", bindings, queueRef(c.RenamedTo))
	}
}

func (c checkedChange) findRenameTarget(r *hazard.Report) {
	if !c.renames() {
		return
	}
	target := queueRef(c.RenamedTo)
	if slices.ContainsFunc(c.changes, func(other *Change) bool { return other.ref() == target && other.startsReplacement() }) {
		r.Block("%s exists in another form; apply its replacement first, without renamed_from", target)
	}
	sharesSource := func(binding *topology.Binding) bool {
		return slices.ContainsFunc(c.unrenamed.bindingsOn(c.ref()), func(old *topology.Binding) bool { return old.Source == binding.Source })
	}
	if !c.Resumes && slices.ContainsFunc(c.unrenamed.bindingsOn(target), sharesSource) {
		r.Warn("%s is bound to the same exchange already, so a message that was routed to both will be there twice", target)
	}
}

func (c checkedChange) findRefusedRedeclaration(r *hazard.Report) {
	if !c.startsReplacement() {
		return
	}
	if compared := filter(c.Fields(), func(field Field) bool { return c.brokerCompares(c.Change, field.Name) }); len(compared) > 0 {
		r.Warn("applications that still declare its old form, which differs in %s, will get 406 PRECONDITION_FAILED", fieldNames(compared))
	}
}

func (c checkedChange) findBindings(r *hazard.Report) {
	if !c.startsReplacement() && !c.deletesQueueOrExchange() {
		return
	}
	switch bindings := c.before.bindingsOn(c.ref()); {
	case len(bindings) == 0:
		return
	case c.Action == Replace:
		r.Warn("the broker deletes %s with it; the migration puts back those that stay", describeBindings(bindings))
	default:
		r.Warn("deletes %s with it", describeBindings(bindings))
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
	case setting.AlternateExchange:
		return change.Kind == topology.KindExchange
	}
	return change.Kind == topology.KindQueue && change.After.queue(change.Name).ComparesArgument(field, v.version)
}

// findInvalidForm holds even if lint is skipped: the old object must not go when the new one cannot come.
func (c checkedChange) findInvalidForm(r *hazard.Report) {
	if c.Action != Replace {
		return
	}
	for _, refusal := range c.refusals[c.ref()] {
		r.Block("the broker would not accept its new form: %s", refusal.Message)
	}
}

// whyNotEmpty is "" for a queue that is to be deleted and is shown to hold nothing.
func (c checkedChange) whyNotEmpty() string {
	switch l := c.loads[c.Name]; {
	case c.Before.Type == string(topology.Stream):
		return "a stream is deleted with all its history, and cannot be shown to be empty"
	case !l.Known:
		return "the broker gives no message count for it, so it cannot be shown to be empty"
	case l.Messages > 0 || l.consumers > 0:
		return "it has " + l.String()
	default:
		return ""
	}
}

func (c checkedChange) findDeletedMessages(r *hazard.Report) {
	if c.Kind == topology.KindQueue && c.Action == Delete && !c.renames() && c.whyNotEmpty() != "" {
		r.BlockLoss(c.Name, "%s", c.whyNotEmpty())
	}
}

func (c checkedChange) findMessagesAtStake(r *hazard.Report) {
	if c.Kind != topology.KindQueue {
		return
	}
	switch l := c.loads[c.Name]; {
	case c.migrates() && (l.Messages > 0 || l.consumers > 0):
		r.Warn("it has %s", l)
	case !c.migrates() && c.Action == Delete && c.whyNotEmpty() == "" && !l.consumersCounted:
		r.Warn("it has %s; apply counts them, and does not delete a queue that has any", l)
	}
}
