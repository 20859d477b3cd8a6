package apply

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Effects are what a plan does to messages. The lists are never nil, and are in order of vhost.
type Effects struct {
	// RoutingDiff's Undecided also has, with [simulate.UncertainPolicy], the objects for which
	// the plan leaves it open which policy applies.
	simulate.RoutingDiff
	// Settings change on a queue or an exchange although its own arguments do not say so.
	Settings []SettingChange `json:"settings"`
}

func effectsOf(vhosts []*vhostPlan) Effects {
	effects := Effects{Settings: []SettingChange{}, RoutingDiff: simulate.RoutingDiff{
		Routing: []simulate.RouteChange{}, DeadLettering: []simulate.DeadLetterChange{}, Undecided: []simulate.Undecided{},
	}}
	for _, v := range vhosts {
		// Two files can differ in nothing but the release whose rules apply.
		if len(v.changes) == 0 && v.before.vhost.Version == v.after.Version && v.linked == nil {
			continue
		}
		routes := v.compared()
		before, after := routes.before, routes.after
		effects.Routing = append(effects.Routing, routes.Routing...)
		effects.DeadLettering = append(effects.DeadLettering, routes.DeadLettering...)
		effects.Undecided = append(effects.Undecided, routes.Undecided...)
		if before.Version != after.Version || slices.ContainsFunc(v.changes, canChangeSettings) {
			effects.compareSettings(before, after, v.givenNewForms())
		}
	}
	return effects
}

type sides struct{ before, after *topology.Resolved }

// joinByLinks lets the routing of each vhost be followed into the others, and into those outside the plan.
func joinByLinks(vhosts []*vhostPlan, othersBefore, othersAfter []*topology.Vhost) {
	old, updated := &topology.Topology{Others: othersBefore}, &topology.Topology{Others: othersAfter}
	for _, v := range vhosts {
		old.Vhosts, updated.Vhosts = append(old.Vhosts, v.beforeWithNewNames()), append(updated.Vhosts, v.after)
	}
	changes := slices.ContainsFunc(vhosts, func(v *vhostPlan) bool { return len(v.changes) > 0 })
	if !changes || !slices.ContainsFunc(slices.Concat(old.Vhosts, old.Others, updated.Vhosts, updated.Others), hasLinks) {
		return
	}
	before, after := old.Resolve(), updated.Resolve()
	for i, v := range vhosts {
		v.linked = &sides{before[i], after[i]}
	}
}

// comparison is a vhost on either side of a plan, and how its routing differs.
type comparison struct {
	sides
	*simulate.RoutingDiff
}

func (v *vhostPlan) compared() *comparison {
	if v.comparison == nil {
		both := v.linked
		if both == nil {
			both = &sides{topology.Resolve(v.beforeWithNewNames()), topology.Resolve(v.after)}
		}
		routes := simulate.Diff(both.before, both.after)
		routes.DeadLettering = v.withoutRenamedRoutes(routes.DeadLettering)
		v.comparison = &comparison{*both, routes}
	}
	return v.comparison
}

// withoutRenamedRoutes drops each pair in which dead letters leave an old name and reach the new one.
func (v *vhostPlan) withoutRenamedRoutes(routes []simulate.DeadLetterChange) []simulate.DeadLetterChange {
	if len(v.renames) == 0 {
		return routes
	}
	pair := func(lost, gained simulate.DeadLetterChange) bool {
		return lost.Effect == simulate.EffectLost && gained.Effect == simulate.EffectGained && lost.From == gained.From && v.renames[lost.Queue] == gained.Queue
	}
	return slices.DeleteFunc(slices.Clone(routes), func(route simulate.DeadLetterChange) bool {
		return slices.ContainsFunc(routes, func(other simulate.DeadLetterChange) bool { return pair(route, other) || pair(other, route) })
	})
}

func canChangeSettings(change *Change) bool { return isPolicy(change.Kind) || change.migrates() }

// givenNewForms has each replacement, and each rename under its new name.
func (v *vhostPlan) givenNewForms() map[ref]*Change {
	changes := byRef(v.selected(Replace, topology.KindExchange, topology.KindQueue))
	for _, change := range filter(v.changes, (*Change).renames) {
		changes[queueRef(change.RenamedTo)] = change
	}
	return changes
}

// withExternals returns a copy of one side of an offline diff, with what the other side knows
// of objects that are someone else's. Those exist whether or not a file mentions them, and
// one that is handed over keeps the settings that it had.
func withExternals(side, other *index) *topology.Vhost {
	vhost := *side.vhost
	vhost.Exchanges = mergeExternals(side, other, vhost.Exchanges, other.vhost.Exchanges, func(e *topology.Exchange) ref { return exchangeRef(e.Name) })
	vhost.Queues = mergeExternals(side, other, vhost.Queues, other.vhost.Queues, func(q *topology.Queue) ref { return queueRef(q.Name) })
	for kind, list := range map[topology.Kind]func(*topology.Vhost) *[]*topology.Policy{topology.KindPolicy: policiesIn, topology.KindOperatorPolicy: operatorPoliciesIn} {
		*list(&vhost) = mergeExternals(side, other, *list(&vhost), *list(other.vhost), func(p *topology.Policy) ref { return ref{kind, p.Name} })
	}
	return &vhost
}

func mergeExternals[T any](side, other *index, own, others []T, refOf func(T) ref) []T {
	borrows := func(r ref) bool { return side.external(r) && other.manages(r) || !side.has(r) && other.external(r) }
	return append(filter(own, func(object T) bool { return !borrows(refOf(object)) }),
		filter(others, func(object T) bool { return borrows(refOf(object)) })...)
}
