package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// setState takes the broker's side as it would be without any migration's scaffolding.
func (v *vhostPlan) setState(state *broker.State) (err error) {
	if v.state, v.migrations, err = migrate.Recover(state); err != nil {
		return err
	}
	v.before = newCatalog(v.state.Whole())
	v.holding = migrate.Holding(state.Vhost)
	return nil
}

func (v *vhostPlan) unfinished() map[ref]bool {
	refs := map[ref]bool{}
	for _, migration := range v.migrations {
		refs[ref{migration.Kind, migration.Name}] = true
	}
	return refs
}

// resume plans the rest of each declared object's migration, even if it already has its new form.
func (v *vhostPlan) resume(unfinished map[ref]bool) {
	if len(unfinished) == 0 {
		return
	}
	v.changes = filter(v.changes, func(c *Change) bool { return !unfinished[c.ref()] })
	for r := range unfinished {
		if v.desired.manages(r) {
			change := v.newChange(Replace, r, v.before.object(r, v.version), v.desired.object(r, v.version))
			change.Resumes = true
			v.changes = append(v.changes, change)
		}
	}
}

// protectHoldingQueues refuses a policy change that could cost an unfinished migration its messages.
// Counts are no guide: the holding queues may be taking all that is published.
func (v *vhostPlan) protectHoldingQueues() {
	if len(v.migrations) == 0 {
		return
	}
	live := &topology.Vhost{
		Version: v.version, Policies: slices.Concat(v.before.vhost.Policies, v.holding.Policies), OperatorPolicies: v.before.vhost.OperatorPolicies,
	}
	for _, change := range slices.Concat(v.policyWrites(), v.policyDeletions()) {
		if slices.ContainsFunc(replay(live, change, v.holding.Queues), func(s shift) bool { return effective.LimitsOf(s.after, v.version).CouldDiscard() }) {
			change.block("migration-holds-messages", "", "it could discard the messages that an unfinished migration holds; finish that first")
		}
	}
}

// policiesDuringReplacements includes those that are to be pruned, which are still in force while messages move.
func (v *vhostPlan) policiesDuringReplacements() []*topology.Policy {
	policies := slices.Clone(v.after.Policies)
	for _, change := range v.policyDeletions() {
		policies = append(policies, change.Before.policy(change.Name))
	}
	return policies
}

// explainMigrations adds what is at stake in each replacement, and what it cannot do safely.
func (v *vhostPlan) explainMigrations(ctx context.Context, reader *broker.Reader, loads map[string]load, tags []string) error {
	replacements := v.selected(Replace, topology.KindExchange, topology.KindQueue)
	if len(replacements) == 0 {
		return nil
	}
	during := *v.after
	during.Policies = v.policiesDuringReplacements()
	facts := migrate.Facts{
		Live: v.state, After: topology.Resolve(&during), Unfinished: v.migrations,
		Counts: map[string]broker.Counts{}, Consumers: map[string]int{}, Bytes: map[string]int64{}, Tags: tags,
	}
	if err := facts.ReadSurroundings(ctx, reader); err != nil {
		return err
	}
	for name, l := range loads {
		facts.Counts[name] = l.Counts
		if l.consumersCounted {
			facts.Consumers[name] = l.consumers
		}
	}
	// Even if lint is skipped, the old object must not go when the new one cannot come.
	replaced := byRef(replacements)
	for _, refusal := range facts.After.Refusals() {
		if change := replaced[ref{refusal.Kind, refusal.Name}]; change != nil {
			change.block("invalid", "", "the broker would not accept its new form: "+refusal.Message)
		}
	}
	for _, change := range v.selected(Replace, topology.KindQueue) {
		if after, count := facts.After.Queue(change.Name), loads[change.Name].Messages; count > 0 && after != nil && effective.LimitsOf(after, v.version).MaxBytes.Set {
			// An unknown size reads as 0, and is left to the migration, which waits for it.
			facts.Bytes[change.Name], _, _ = reader.BacklogBytes(ctx, v.name, change.Name, count)
		}
	}
	checker := migrate.NewChecker(facts)
	for _, change := range replacements {
		check := checker.Exchange
		if change.Kind == topology.KindQueue {
			check = checker.Queue
			if l := loads[change.Name]; l.Messages > 0 || l.consumers > 0 {
				change.warn("at-stake", fmt.Sprintf("it has %s", l))
			}
		}
		for _, h := range check(change.Name) {
			change.Hazards = append(change.Hazards, Hazard{Code: h.Code, Message: h.Message, Blocks: h.Blocks, Flag: h.Flag, Queue: h.FlagValue})
		}
	}
	return nil
}

func (s *session) replace(ctx context.Context, v *vhostPlan, c *Change) error {
	options := migrate.Options{
		CancelConsumers: s.Allow.CancelConsumers, AllowDataLoss: s.Allow.DataLoss,
		Progress: func(p migrate.Progress) { s.report(Progress{Change: c, Note: p.String(), Notice: p.Notice}) },
	}
	if c.Kind == topology.KindQueue {
		return migrate.ReplaceQueue(ctx, s.writer, v.name, c.After.queue(c.Name), options)
	}
	outgoing := filter(v.after.Bindings, func(b *topology.Binding) bool { return b.Source == c.Name })
	return migrate.ReplaceExchange(ctx, s.writer, v.name, c.After.exchange(c.Name), outgoing, options)
}
