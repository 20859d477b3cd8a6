package apply

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/topology"
)

// choosePruned splits the undeclared objects that are within the bounds into those that
// go and those that are spared, with the reason.
func (v *vhostPlan) choosePruned(strays []ref) (doomed map[ref]bool, spared map[ref]string) {
	doomed, spared = map[ref]bool{}, map[ref]string{}
	bounds := v.desired.vhost.Prune
	for _, r := range strays {
		switch {
		case !matchesAny(bounds.Only, r.name) || matchesAny(bounds.Except, r.name):
		case r.kind == topology.KindOperatorPolicy:
			spared[r] = "operator policies are never pruned"
		default:
			doomed[r] = true
		}
	}
	if len(doomed) == 0 {
		return doomed, spared
	}
	// The file may bind to what it does not declare, if lint is skipped.
	for _, binding := range v.desired.vhost.Bindings {
		if source := sourceOf(binding); doomed[source] {
			delete(doomed, source)
			spared[source] = "the file binds " + destinationOf(binding).String() + " to it"
		}
	}

	// Whatever stays and is not ours holds on to the exchanges that it uses, and they to theirs.
	resolved := topology.Resolve(v.before.vhost)
	holders := filter(v.before.refs(), func(r ref) bool { return !doomed[r] && !v.desired.manages(r) })
	for ; len(holders) > 0; holders = holders[1:] {
		for _, use := range v.exchangesUsedBy(holders[0], resolved) {
			if doomed[use.exchange] {
				delete(doomed, use.exchange)
				spared[use.exchange] = fmt.Sprintf("it is %s %s, which stays", use.relation, holders[0])
				holders = append(holders, use.exchange)
			}
		}
	}
	return doomed, spared
}

type exchangeUse struct {
	exchange ref
	relation string
}

func (v *vhostPlan) exchangesUsedBy(user ref, resolved *topology.Resolved) []exchangeUse {
	uses := handsTo(user, resolved)
	for _, binding := range v.before.bindingsOn(user) {
		uses = append(uses, exchangeUse{sourceOf(binding), "bound to"})
		// An external source is one that the file names, so what it feeds is not held by it.
		if binding.DestinationKind == topology.KindExchange && !v.desired.has(user) {
			uses = append(uses, exchangeUse{destinationOf(binding), "bound to"})
		}
	}
	return uses
}

// handsTo gives the dead-letter or alternate exchange of an object, if it has one.
func handsTo(user ref, resolved *topology.Resolved) []exchangeUse {
	switch user.kind {
	case topology.KindQueue:
		if target := resolved.Queue(user.name).DeadLetterExchange; target.Set {
			return []exchangeUse{{exchangeRef(target.Value), "the dead-letter exchange of"}}
		}
	case topology.KindExchange:
		if target := resolved.Exchange(user.name).AlternateExchange; target.Set {
			return []exchangeUse{{exchangeRef(target.Value), "the alternate exchange of"}}
		}
	}
	return nil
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
