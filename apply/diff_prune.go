package apply

import (
	"fmt"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/wildcard"
	"github.com/rmqtopo/rmqtopo/topology"
)

// choosePruned splits the undeclared objects that are within the bounds into those that
// go and those that are spared, with the reason.
func (v *vhostPlan) choosePruned(undeclared []ref) (pruned map[ref]bool, spared map[ref]string) {
	pruned, spared = map[ref]bool{}, map[ref]string{}
	bounds := v.desired.vhost.Prune
	for _, r := range undeclared {
		switch owner := v.before.models[r].owner(); {
		case v.prunedUsers.goes(owner):
			pruned[r] = true
		case r.kind == topology.KindUser:
			spared[r] = v.prunedUsers.spared[owner]
		case !isWithin(bounds, r.name, owner):
			continue
		case !kindOf(r.kind).deletable:
			spared[r] = kindOf(r.kind).neverPruned
		case !bounds.Covers(r.kind):
			continue
		case r.kind == topology.KindPermission && owner == v.account:
			spared[r] = "it belongs to the account that rmqtopo is using"
		case r.kind == topology.KindTopicPermission && !v.desired.has(ref{topology.KindPermission, owner}) && !bounds.Covers(topology.KindPermission):
			spared[r] = "the file does not manage this user's permission, which would allow more without this restriction"
		case v.links != nil && len(v.links.EndsAfterwards(r.kind, r.name)) > 0:
			spared[r] = "it " + v.links.EndsAfterwards(r.kind, r.name)[0].Role
		default:
			pruned[r] = true
		}
	}
	if len(pruned) == 0 {
		return pruned, spared
	}
	// The file may bind to what it does not declare, if lint is skipped.
	for _, binding := range v.desired.vhost.Bindings {
		if source := sourceOf(binding); pruned[source] {
			delete(pruned, source)
			spared[source] = "the file binds " + destinationOf(binding).String() + " to it"
		}
	}

	v.spareNamedUpstreams(pruned, spared)

	// An undeclared object that stays may need some of these. They are spared, and so is what they need in turn.
	resolved := topology.Resolve(v.before.vhost)
	holders := filter(v.before.named, func(r ref) bool { return !pruned[r] && !v.desired.manages(r) && !isRingStandIn(r) })
	for ; len(holders) > 0; holders = holders[1:] {
		if v.cascaded[holders[0]] {
			continue
		}
		for _, use := range v.usedBy(holders[0], resolved) {
			if pruned[use.target] {
				delete(pruned, use.target)
				spared[use.target] = fmt.Sprintf("it is %s %s, which stays", use.relation, holders[0])
				holders = append(holders, use.target)
			}
		}
	}
	return pruned, spared
}

// isWithin takes the user that the object belongs to, or "". Either name can bring it in, or keep it out.
func isWithin(bounds topology.PruneBounds, name, owner string) bool {
	return matchesEither(bounds.Only, name, owner) && !matchesEither(bounds.Except, name, owner)
}

func matchesEither(globs []string, name, owner string) bool {
	return wildcard.MatchesAny(globs, name) || owner != "" && wildcard.MatchesAny(globs, owner)
}

// spareNamedUpstreams keeps the sets and upstreams that a policy or a set which stays has by name.
func (v *vhostPlan) spareNamedUpstreams(pruned map[ref]bool, spared map[ref]string) {
	for _, kind := range []topology.Kind{topology.KindPolicy, topology.KindUpstreamSet} {
		for _, side := range []*index{v.desired, v.before} {
			for _, user := range filter(side.named, func(r ref) bool { return r.kind == kind && !pruned[r] && (side == v.desired || !v.desired.has(r)) }) {
				for _, named := range filter(upstreamsNamedBy(user.kind, side.object(user, v.version)), func(r ref) bool { return pruned[r] }) {
					delete(pruned, named)
					spared[named] = fmt.Sprintf("%s, which stays, names it", user)
				}
			}
		}
	}
}

// upstreamsNamedBy gives the upstream or the set that a policy names, or the members of a set.
func upstreamsNamedBy(kind topology.Kind, form *Object) (named []ref) {
	if kind == topology.KindUpstreamSet {
		for _, member := range form.upstreamSet("").Members {
			name, _ := member[setting.SetMember].(string)
			named = append(named, ref{topology.KindUpstream, name})
		}
	}
	for key, kind := range map[string]topology.Kind{setting.FederationUpstream: topology.KindUpstream, setting.FederationUpstreamSet: topology.KindUpstreamSet} {
		if name, given := form.Definition[key].(string); given {
			named = append(named, ref{kind, name})
		}
	}
	return named
}

type use struct {
	target   ref
	relation string
}

func (v *vhostPlan) usedBy(user ref, resolved *topology.Resolved) []use {
	uses := handsTo(user, resolved)
	for _, binding := range v.before.bindingsOn(user) {
		uses = append(uses, use{sourceOf(binding), "bound to"})
		// An external source is one that the file names, so what it feeds is not held by it.
		if binding.DestinationKind == topology.KindExchange && !v.desired.has(user) {
			uses = append(uses, use{destinationOf(binding), "bound to"})
		}
	}
	return uses
}

// handsTo gives an object's dead-letter or alternate exchange, or the queue that it dead-letters to by name.
func handsTo(user ref, resolved *topology.Resolved) (uses []use) {
	switch user.kind {
	case topology.KindQueue:
		for _, to := range effective.Handovers(resolved.Queue(user.name), resolved.Version) {
			uses = append(uses, use{ref{to.Kind, to.Name}, "the dead-letter " + string(to.Kind) + " of"})
		}
	case topology.KindExchange:
		for _, to := range effective.PossibleAlternates(resolved.Exchange(user.name)) {
			uses = append(uses, use{exchangeRef(to), "the alternate exchange of"})
		}
	}
	return uses
}
