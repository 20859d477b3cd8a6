package apply

import (
	"context"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/topology"
)

// checkedChange is what a check is given: one change, and all that is known around it.
type checkedChange struct {
	*evidence
	*Change
}

// declarationChecks need nothing but the two forms of a vhost, so [Diff] runs them too.
var declarationChecks = []hazard.Check[checkedChange]{
	{Type: hazard.UnfinishedMigration, Find: checkedChange.findUnfinishedMigration},
	{Type: hazard.Replacement, Find: checkedChange.findReplacement},
	{Type: hazard.Rename, Find: checkedChange.findRename},
	{Type: hazard.RenameTarget, Find: checkedChange.findRenameTarget},
	{Type: hazard.Redeclare406, Find: checkedChange.findRefusedRedeclaration},
	{Type: hazard.Bindings, Find: checkedChange.findBindings},
	{Type: hazard.PermissionInUse, Find: checkedChange.findRefusedPublishers},
	{Type: hazard.ShovelStops, Find: checkedChange.findStoppedShovel},
	{Type: hazard.NoPassword, Find: checkedChange.findMissingPassword},
}

// checks are all but those of moving messages, which package migrate has, as it repeats them when it starts.
var checks = slices.Concat(declarationChecks, []hazard.Check[checkedChange]{
	{Type: hazard.Invalid, Find: checkedChange.findInvalidForm},
	{Type: hazard.DataLoss, Find: checkedChange.findDeletedMessages},
	{Type: hazard.AtStake, Find: checkedChange.findMessagesAtStake},
	{Type: hazard.AutoDeleteCascade, Find: checkedChange.findCascades},
	{Type: hazard.StillInUse, Find: checkedChange.findRemainingUsers},
	{Type: hazard.DeadLettersStranded, Find: checkedChange.findStrandedDeadLetters},

	{Type: hazard.PolicyDiscards, Find: checkedChange.findPolicyDiscards},
	{Type: hazard.PolicyTightens, Find: checkedChange.findPolicyTightens},
	{Type: hazard.MigrationHoldsMessages, Find: checkedChange.findHarmToHoldingQueues},
	{Type: hazard.UnfinishedPolicies, Find: checkedChange.findUnfinishedPolicies},

	{Type: hazard.HashRingChanges, Find: checkedChange.findRingChange},
	{Type: hazard.HashWeightIgnored, Find: checkedChange.findIgnoredWeight},
	{Type: hazard.UnfinishedWeight, Find: checkedChange.findUnfinishedWeight},

	{Type: hazard.LinkEnd, Find: checkedChange.findLinkEnds},
	{Type: hazard.Federated, Find: checkedChange.findFederatedRemoval},
	{Type: hazard.FederationRestarts, Find: checkedChange.findFederationRestarts},
	{Type: hazard.FederationStops, Find: checkedChange.findFederationStops},
	{Type: hazard.LinksUnread, Find: checkedChange.findUnreadLinks},
	{Type: hazard.FederationRestarts, Find: checkedChange.findUpstreamRestarts},
	{Type: hazard.FederationStops, Find: checkedChange.findDeletedUpstream},
	{Type: hazard.ShovelStops, Find: checkedChange.findCutOffShovels},
	{Type: hazard.CredentialsDropped, Find: checkedChange.findDroppedCredentials},
	{Type: hazard.ShovelDrains, Find: checkedChange.findDrainedQueue},
	{Type: hazard.PluginMissing, Find: checkedChange.findMissingPlugin},

	{Type: hazard.Lockout, Find: checkedChange.findLockout},
	{Type: hazard.LastAdministrator, Find: checkedChange.findLastAdministrator},
	{Type: hazard.PermissionInUse, Find: checkedChange.findAffectedClients},
	{Type: hazard.PasswordInUse, Find: checkedChange.findPasswordInUse},
	{Type: hazard.LimitReached, Find: checkedChange.findReachedLimit},
})

// assessOffline gives the changes the hazards that need no broker.
func (v *vhostPlan) assessOffline() {
	e := &evidence{vhostPlan: v}
	for _, change := range filter(v.changes, func(c *Change) bool { return c.migrates() || c.owner() != "" || isLink(c.Kind) }) {
		change.PolicyInstead = v.policyInstead(change)
		change.Hazards = hazard.Run(declarationChecks, checkedChange{e, change})
	}
}

// assess gives every change its hazards. It asks the broker only what some change makes it necessary to know.
func (p planner) assess(ctx context.Context, v *vhostPlan) error {
	e := newEvidence(v)
	observed, err := p.observe(ctx, e)
	if err != nil {
		return err
	}
	e.assess(observed)
	return nil
}

// assess is the part that needs no broker.
func (e *evidence) assess(observed observations) {
	e.addObservations(observed)
	for _, change := range e.changes {
		change.PolicyInstead = e.policyInstead(change)
		found := hazard.Run(checks, checkedChange{e, change})
		change.Hazards = hazard.Ordered(append(found, e.migrationHazards(change)...))
	}
	e.sideEffects = e.listSideEffects()
}

func (e *evidence) migrationHazards(change *Change) []Hazard {
	switch {
	case !change.migrates():
		return nil
	case change.Kind == topology.KindQueue:
		return e.migration.Queue(change.Name)
	default:
		return e.migration.Exchange(change.Name)
	}
}
