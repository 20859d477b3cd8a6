package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/apply/internal/links"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/topology"
)

// readLinks asks the broker once for each plan of a vhost.
func (v *vhostPlan) readLinks(ctx context.Context, reader *broker.Reader) (err error) {
	if v.links == nil && v.before.exists {
		v.links, err = links.Read(ctx, reader, v.before.vhost)
	}
	return err
}

// explainLinks adds what the changes would do to shovels and federation.
// The account is the one that applies if it is known.
func (v *vhostPlan) explainLinks(ctx context.Context, reader *broker.Reader, applying bool) error {
	removals := slices.Concat(v.selected(Replace, topology.KindExchange, topology.KindQueue), v.selected(Delete, topology.KindExchange, topology.KindQueue))
	// What an earlier run began is finished or put back whatever has appeared since, unless the object is still to be swapped.
	removals = filter(removals, func(c *Change) bool { return !c.Before.equal(c.After) && !isRingStandIn(c.ref()) })
	policyChanges := slices.Concat(v.policyWrites(), v.policyDeletions())
	federated := slices.ContainsFunc(v.before.vhost.Policies, links.Federates)
	if len(removals)+len(v.cascadeCauses) == 0 && (len(policyChanges) == 0 || !federated) {
		return nil
	}
	if err := v.readLinks(ctx, reader); err != nil {
		return err
	}
	during := *v.before.vhost
	during.Policies = v.policiesDuringReplacements()
	resolved := topology.Resolve(&during)
	for _, change := range removals {
		v.explainLinkEnds(change)
		v.explainFederatedRemoval(change, resolved)
		v.explainUnreadLinks(change, applying)
	}
	for _, r := range v.before.refs() {
		if cause := v.cascadeCauses[r]; cause != nil {
			for _, end := range v.links.EndsAt(r.kind, r.name) {
				cause.risk("link-end", r.name, fmt.Sprintf("auto-delete %s goes with it, and %s; delete the link first", r, end.Role))
			}
		}
	}
	if federated {
		v.explainFederationShifts(policyChanges)
	}
	return nil
}

func (v *vhostPlan) explainLinkEnds(change *Change) {
	for _, end := range v.links.EndsAt(change.Kind, change.Name) {
		switch {
		case change.Action == Delete: // only from a saved plan, as pruning spares an end
			change.risk("link-end", change.Name, "it "+end.Role+"; plan again")
		case end.Harm == "":
			change.warn("link-end", "it "+end.Role+", which waits for the new queue and carries on")
		default:
			change.risk("link-end", change.Name, fmt.Sprintf("it %s, and %s; %s", end.Role, end.Harm, end.Remedy))
		}
	}
}

func (v *vhostPlan) explainFederatedRemoval(change *Change, resolved *topology.Resolved) {
	if change.Kind == topology.KindQueue {
		if change.Action == Replace && v.links.Federation(resolved.Queue(change.Name).Policy).Linked {
			change.risk("federated", change.Name, "it is federated, and its links send to it by name, so what they bring during the swap is lost; take its federation policy off for the migration")
		}
		return
	}
	x := resolved.Exchange(change.Name)
	// A link brings only what the exchange has bindings for.
	if !x.Internal && len(x.Bindings) > 0 && v.links.Federation(x.Policy).Linked {
		change.risk("federated", change.Name, "it is federated, and its links stop with it, which loses what waits for them or is published upstream meanwhile; "+
			"bind its queues to a new federated exchange first")
	}
}

// explainUnreadLinks blocks where there is reason to expect shovels, and the account can see none.
func (v *vhostPlan) explainUnreadLinks(change *Change, applying bool) {
	const unread = "this account may not read shovels or federation upstreams, so it cannot tell whether one depends on it"
	switch l := v.links; {
	case l.Access == links.None && l.ShovelsEnabled && applying:
		change.risk("links-unread", change.Name, unread+"; the broker has the shovel plugin, so give the account the policymaker tag")
	case l.Access == links.None:
		change.warn("links-unread", unread+"; that takes the policymaker tag")
	case l.Access == links.OwnVhosts && l.ShovelsEnabled:
		change.warn("links-unread", "this account sees only the shovels and federation upstreams of vhosts that it has permissions in; an administrator sees all")
	}
}

// explainFederationShifts replays the policy changes. The broker restarts a federated object's links
// whenever the policy that applies to it is another, or has changed in any way.
func (v *vhostPlan) explainFederationShifts(changes []*Change) {
	live := &topology.Vhost{
		Version: v.version, Exchanges: v.before.vhost.Exchanges, Queues: v.before.vhost.Queues,
		Policies: v.before.vhost.Policies, OperatorPolicies: v.before.vhost.OperatorPolicies,
	}
	before := federationViewOf(live)
	for _, change := range changes {
		applyPolicyChange(live, change)
		after := federationViewOf(live)
		for _, x := range before.byPolicy.Exchanges {
			if x.Name != "" && !x.Internal && len(v.before.bindingsOn(exchangeRef(x.Name))) > 0 {
				v.explainExchangeShift(change, x.Name, before, after)
			}
		}
		for i, q := range before.byPolicy.Queues {
			if v.links.Federation(q.Policy).Linked && !surelyFederated(after.byPolicy.Queues[i].Policy) && !sameCandidates(q.Policy, after.byPolicy.Queues[i].Policy) {
				change.warn("federation-stops", fmt.Sprintf("%s is no longer federated, so its messages stay upstream", queueRef(q.Name)))
			}
		}
		before = after
	}
}

// federationView has a vhost's objects under its policies, and its exchanges under its operator
// policies. Those set nothing on an exchange, but a change of one restarts its links too.
type federationView struct{ byPolicy, byOperatorPolicy *topology.Resolved }

func federationViewOf(live *topology.Vhost) federationView {
	return federationView{
		topology.Resolve(live),
		topology.Resolve(&topology.Vhost{Version: live.Version, Exchanges: live.Exchanges, Policies: live.OperatorPolicies}),
	}
}

func (v *vhostPlan) explainExchangeShift(change *Change, name string, before, after federationView) {
	was, is := before.byPolicy.Exchange(name).Policy, after.byPolicy.Exchange(name).Policy
	federation := v.links.Federation(was)
	if !federation.Linked || sameCandidates(was, is) && sameCandidates(before.byOperatorPolicy.Exchange(name).Policy, after.byOperatorPolicy.Exchange(name).Policy) {
		return
	}
	const keepBacklog = "set resource-cleanup-mode to never on its upstreams first"
	exchange := exchangeRef(name)
	deliberate := change.Before != nil && links.Federates(change.Before.policy(change.Name))
	switch continues := surelyFederated(is); {
	case continues && federation.KeepsBacklog:
		change.warn("federation-restarts", fmt.Sprintf("the links of federated %s restart, and may repeat messages", exchange))
	case continues:
		change.risk("federation-restarts", name, fmt.Sprintf("the links of federated %s restart, which deletes their queues upstream with what is in them; %s", exchange, keepBacklog))
	case !deliberate:
		change.risk("federation-stops", name, fmt.Sprintf("it displaces the policy that federates %s, so messages from upstream stop arriving; repeat that policy's federation key in this one, and %s", exchange, keepBacklog))
	case federation.KeepsBacklog:
		change.warn("federation-stops", fmt.Sprintf("%s is no longer federated, so its messages collect upstream", exchange))
	default:
		change.risk("federation-stops", name, fmt.Sprintf("%s is no longer federated, which deletes its links' queues upstream with what is in them", exchange))
	}
}

func surelyFederated(choice topology.PolicyChoice) bool {
	return !slices.ContainsFunc(effective.Candidates(choice), func(p *topology.Policy) bool { return !links.Federates(p) })
}

// sameCandidates relies on a change making a new policy, and leaving the others as they are.
func sameCandidates(a, b topology.PolicyChoice) bool {
	return slices.Equal(effective.Candidates(a), effective.Candidates(b))
}
