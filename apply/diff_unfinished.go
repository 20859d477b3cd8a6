package apply

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// setState takes the broker's side as it would be without any migration's scaffolding.
func (v *vhostPlan) setState(state *broker.State) (err error) {
	if v.state, v.migrations, err = migrate.Recover(state); err != nil {
		return err
	}
	v.before = newIndex(v.state.Whole())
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
	v.changes = filter(v.changes, func(c *Change) bool { return !unfinished[c.ref()] || c.renames() })
	for r := range unfinished {
		if v.desired.manages(r) {
			change := v.differenceIn(r)
			change.Resumes = true
			v.changes = append(v.changes, change)
		}
	}
}

// resumeHeld plans the release of each queue that is held still for one of ours, whoever declares it.
func (v *vhostPlan) resumeHeld(isOurs func(ref) bool) {
	planned := byRef(v.changes)
	for _, migration := range v.migrations {
		held := ref{migration.Kind, migration.Name}
		if migration.HeldFor != "" && planned[held] == nil && isOurs(ref{migration.HeldForKind, migration.HeldFor}) {
			change := v.newChange(Replace, held, v.before.object(held, v.version), v.before.object(held, v.version))
			change.Resumes = true
			v.changes = append(v.changes, change)
		}
	}
}

// policiesDuringReplacements includes those that are to be pruned, which are still in force while messages move.
func (v *vhostPlan) policiesDuringReplacements() []*topology.Policy {
	policies := slices.Clone(v.after.Policies)
	for _, change := range v.selected(Delete, topology.KindPolicy, topology.KindOperatorPolicy) {
		policies = append(policies, change.Before.policy(change.Name))
	}
	return policies
}
