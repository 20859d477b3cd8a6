package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/topology"
)

// choosePruned splits the undeclared objects that are within the bounds into those that
// go and those that are spared, with the reason.
func (v *vhostPlan) choosePruned(undeclared []ref) (pruned map[ref]bool, spared map[ref]string) {
	pruned, spared = map[ref]bool{}, map[ref]string{}
	bounds := v.desired.vhost.Prune
	for _, r := range undeclared {
		switch {
		case !matchesAny(bounds.Only, r.name) || matchesAny(bounds.Except, r.name):
		case !kindOf(r.kind).deletable:
			spared[r] = kindOf(r.kind).neverPruned
		case v.links != nil && len(v.links.EndsAt(r.kind, r.name)) > 0:
			spared[r] = "it " + v.links.EndsAt(r.kind, r.name)[0].Role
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

func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return matchesGlob(glob, name) })
}

// matchesGlob differs from path.Match in that `*` takes slashes and nothing else is special.
func matchesGlob(glob, name string) bool {
	parts := strings.Split(glob, "*")
	rest, found := strings.CutPrefix(name, parts[0])
	if len(parts) == 1 {
		return glob == name
	}
	for _, part := range parts[1 : len(parts)-1] {
		if !found {
			break
		}
		_, rest, found = strings.Cut(rest, part)
	}
	return found && strings.HasSuffix(rest, parts[len(parts)-1])
}
