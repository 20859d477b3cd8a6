package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// evidence is all that the checks go by. What concerns several changes is worked out once, and kept by change.
type evidence struct {
	*vhostPlan
	observations

	// cutRoutes name the queues whose dead letters each change leaves with nowhere to go.
	cutRoutes map[*Change][]string
	// remainingUses are the uses that objects which stay make of each deleted one.
	remainingUses      map[*Change][]remainingUse
	harmsHoldingQueues map[*Change]bool

	// duringReplacements is the vhost while messages move, and refusals are its objects' by the broker.
	// They and migration are nil if nothing is replaced.
	duringReplacements *topology.Resolved
	refusals           map[ref][]topology.Refusal
	migration          *migrate.Checker

	federation federationEvidence
}

// observations are what only the broker can tell. The links that it has are in [vhostPlan].
type observations struct {
	loads map[string]load
	migrate.Surroundings
	// tags are those of the account that applies, and nil in a plan, which another account may carry out.
	tags    []string
	allowed Allowances
	clients *migrate.Clients

	accountObservations
	linkObservations
}

func newEvidence(v *vhostPlan) *evidence {
	v.tightenings = v.findTightenings()
	e := &evidence{vhostPlan: v, cutRoutes: v.findCutRoutes(), remainingUses: v.findRemainingUses(), harmsHoldingQueues: v.changesAgainstHoldingQueues()}
	if !slices.ContainsFunc(v.changes, (*Change).migrates) {
		return e
	}
	during := *v.after
	during.Policies = v.policiesDuringReplacements()
	e.duringReplacements = topology.Resolve(&during)
	e.refusals = map[ref][]topology.Refusal{}
	for _, refusal := range e.duringReplacements.Refusals() {
		r := ref{refusal.Kind, refusal.Name}
		e.refusals[r] = append(e.refusals[r], refusal)
	}
	return e
}

func (e *evidence) countsWanted() countsWanted {
	wanted := countsWanted{}
	for _, change := range e.changes {
		// A migration and a prune count again for themselves, and do no harm if they then stop.
		if change.Kind == topology.KindQueue && change.Before != nil {
			limitsBytes := change.migrates() && effective.LimitsOf(e.duringReplacements.Queue(cmp.Or(change.RenamedTo, change.Name)), e.version).MaxBytes.Set
			wanted.add(change.Name, precision{withBytes: limitsBytes})
		}
		wanted.addTightenings(e.tightenings[change])
		for _, queue := range e.cutRoutes[change] {
			wanted.add(queue, precision{exact: true})
		}
	}
	return wanted
}

func (p planner) observe(ctx context.Context, e *evidence) (observed observations, err error) {
	observed.tags, observed.allowed = p.tags, p.allowed
	if observed.loads, err = p.counter.loads(ctx, e.vhostPlan, e.countsWanted(), p.started); err != nil {
		return observed, fmt.Errorf("counting the messages at stake: %w", err)
	}
	if e.duringReplacements != nil {
		if observed.Surroundings, err = migrate.ReadSurroundings(ctx, p.reader, e.name); err != nil {
			return observed, err
		}
		if observed.clients, err = migrate.ReadClients(ctx, p.reader, e.name); err != nil {
			return observed, err
		}
	}
	if observed.accountObservations, err = p.observeAccounts(e.vhostPlan); err != nil {
		return observed, err
	}
	if observed.linkObservations, err = p.observeLinks(ctx, e.vhostPlan); err != nil {
		return observed, err
	}
	if e.mayDisturbLinks() {
		return observed, e.readLinks(ctx, p.snapshot)
	}
	return observed, nil
}

func (e *evidence) addObservations(observed observations) {
	e.observations = observed
	if e.mayDisturbLinks() {
		e.federation = e.findFederationEvidence()
		// Those shovels are gone by the time that their queue is moved or deleted, and it is counted again then.
		for name, l := range observed.loads {
			l.consumers = max(0, l.consumers-e.links.DeletedConsumers(name))
			observed.loads[name] = l
		}
	}
	if e.duringReplacements == nil {
		return
	}
	if observed.clients != nil && e.links != nil {
		observed.clients.FragileLinks = e.links.Fragile
	}
	forMigration := migrate.Evidence{
		Live: e.state, After: e.duringReplacements, Unfinished: e.migrations, Surroundings: observed.Surroundings, Tags: observed.tags,
		Allowed: observed.allowed, Renames: e.renames, Clients: observed.clients,
		Counts: map[string]broker.Counts{}, Consumers: map[string]int{}, Bytes: map[string]int64{},
	}
	for name, l := range observed.loads {
		forMigration.Counts[name] = l.Counts
		forMigration.Bytes[name] = l.bytes // An unknown size is 0, and is left to the migration, which waits for it.
		if l.consumersCounted {
			forMigration.Consumers[name] = l.consumers
		}
	}
	e.migration = migrate.NewChecker(forMigration)
	for _, change := range filter(e.changes, func(c *Change) bool { return c.migrates() && !c.Resumes }) {
		e.largestGroup = max(e.largestGroup, e.migration.QueuesAtOnce(change.Kind, change.Name))
	}
}
