package apply

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/topology"
)

// federationEvidence is what the changes do to federated objects.
type federationEvidence struct {
	// policies are those in force while objects are replaced and deleted.
	policies effective.Policies
	// exchanges are the federated ones whose policy each change replaces or edits.
	exchanges map[*Change][]relinkedExchange
	// stoppedQueues name those that each change leaves unfederated.
	stoppedQueues map[*Change][]string
}

// relinkedExchange is a federated exchange whose links the broker stops. It does that whenever the
// policy or the operator policy that applies is another, or has changed in any way.
type relinkedExchange struct {
	ref
	// restarts is true if it is surely federated afterwards too.
	restarts bool
	// keepsBacklog is true if its links' queues upstream outlive them.
	keepsBacklog bool
}

// findFederationEvidence goes through the policy changes in the order of the apply.
func (v *vhostPlan) findFederationEvidence() federationEvidence {
	found := federationEvidence{
		policies:  effective.NewPolicies(v.version, v.policiesDuringReplacements(), nil),
		exchanges: map[*Change][]relinkedExchange{}, stoppedQueues: map[*Change][]string{},
	}
	if !slices.ContainsFunc(v.before.vhost.Policies, link.Federates) {
		return found
	}
	state := v.livePolicies()
	before := state.prepared()
	for _, change := range v.policyChanges() {
		state = state.after(change)
		after := state.prepared()
		found.exchanges[change] = v.relinkedExchanges(before, after)
		found.stoppedQueues[change] = v.unfederatedQueues(before, after)
		before = after
	}
	return found
}

func (v *vhostPlan) relinkedExchanges(before, after effective.Policies) (relinked []relinkedExchange) {
	for _, x := range v.compared().before.Exchanges {
		if !effective.CanBeFederated(x) || len(v.before.bindingsOn(exchangeRef(x.Name))) == 0 {
			continue
		}
		was, is := before.Exchange(x.Exchange).Policy, after.Exchange(x.Exchange).Policy
		untouched := sameCandidates(was, is) && sameCandidates(before.OperatorPolicyOf(x.Exchange), after.OperatorPolicyOf(x.Exchange))
		if federation := v.links.Federation(was); federation.Linked && !untouched {
			relinked = append(relinked, relinkedExchange{exchangeRef(x.Name), surelyFederated(is), federation.KeepsBacklog})
		}
	}
	return relinked
}

func (v *vhostPlan) unfederatedQueues(before, after effective.Policies) (names []string) {
	for _, q := range v.before.vhost.Queues {
		was, is := before.Queue(q).Policy, after.Queue(q).Policy
		if v.links.Federation(was).Linked && !surelyFederated(is) && !sameCandidates(was, is) {
			names = append(names, q.Name)
		}
	}
	return names
}

func surelyFederated(choice topology.PolicyChoice) bool {
	return !slices.ContainsFunc(effective.Candidates(choice), func(p *topology.Policy) bool { return !link.Federates(p) })
}

func (c checkedChange) findFederatedRemoval(r *hazard.Report) {
	if !c.takesObjectAway() {
		return
	}
	if c.Kind == topology.KindQueue {
		if c.migrates() && c.links.Federation(c.federation.policies.Queue(c.before.queue(c.Name)).Policy).Linked {
			r.BlockLoss(c.Name, "it is federated, and its links send to it by name, so what they bring during the swap is lost; take its federation policy off for the migration")
		}
		return
	}
	// A link brings only what the exchange has bindings for.
	x := c.compared().before.Exchange(c.Name)
	if effective.CanBeFederated(x) && len(x.Bindings) > 0 && c.links.Federation(c.federation.policies.Exchange(x.Exchange).Policy).Linked {
		r.BlockLoss(c.Name, "it is federated, and its links stop with it, which loses what waits for them or is published upstream meanwhile; "+
			"bind its queues to a new federated exchange first")
	}
}

const keepBacklog = "set resource-cleanup-mode to never on its upstreams first"

func (c checkedChange) findFederationRestarts(r *hazard.Report) {
	for _, x := range c.federation.exchanges[c.Change] {
		switch {
		case x.restarts && x.keepsBacklog:
			r.Warn("the links of federated %s restart, and may repeat messages", x.ref)
		case x.restarts:
			r.BlockLoss(x.name, "the links of federated %s restart, which deletes their queues upstream with what is in them; %s", x.ref, keepBacklog)
		}
	}
}

func (c checkedChange) findFederationStops(r *hazard.Report) {
	for _, x := range c.federation.exchanges[c.Change] {
		switch deliberate := c.Before != nil && link.Federates(c.Before.policy(c.Name)); {
		case x.restarts:
			continue
		case !deliberate:
			r.BlockLoss(x.name, "it displaces the policy that federates %s, so messages from upstream stop arriving; repeat that policy's federation key in this one, and %s", x.ref, keepBacklog)
		case x.keepsBacklog:
			r.Warn("%s is no longer federated, so its messages collect upstream", x.ref)
		default:
			r.BlockLoss(x.name, "%s is no longer federated, which deletes its links' queues upstream with what is in them", x.ref)
		}
	}
	for _, queue := range c.federation.stoppedQueues[c.Change] {
		r.Warn("%s is no longer federated, so its messages stay upstream", queueRef(queue))
	}
}
