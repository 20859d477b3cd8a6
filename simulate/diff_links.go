package simulate

import (
	"cmp"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/topology"
)

// diffAcrossLinks compares the unfoldings of two sides, and puts the result in the terms of the input.
func diffAcrossLinks(before, after *link.Web) *RoutingDiff {
	var byName []string
	for _, l := range slices.Concat(before.Home.Outgoing, after.Home.Outgoing) {
		if l.From.Kind == topology.KindQueue && !l.IsFederation() && !slices.Contains(byName, l.From.Name) {
			byName = append(byName, l.From.Name)
		}
	}
	origins := map[string]origin{byNameStandIn: {vhost: after.Home.Name}}
	f := &folding{origins: origins, before: unfold(before, byName, origins), after: unfold(after, byName, origins)}
	d := diffVhosts(topology.Resolve(f.before.vhost), topology.Resolve(f.after.vhost))
	d.Routing = f.routes(d.Routing)
	d.DeadLettering = f.deadLetters(d.DeadLettering)
	d.Undecided = f.undecided(d.Undecided)
	return d
}

// folding undoes an unfolding's names.
type folding struct {
	origins       map[string]origin
	before, after *unfolding
}

// fold reports whether the effect is one to show.
func (f *folding) fold(effect Effect, affected *Affected) bool {
	id := link.QueueID{Vhost: f.after.vhost.Name, Name: affected.Queue}
	if o, isMadeUp := f.origins[affected.Queue]; isMadeUp {
		affected.Queue, affected.QueueVhost, affected.LeavesFor = o.name, o.vhost, o.leavesFor
		id = link.QueueID{Vhost: o.vhost, Name: o.name}
	}
	// A queue that gains or loses its shovel gets what it got before.
	return effect == EffectUnroutable || !f.before.bypassed[id] && !f.after.bypassed[id] || affected.Stranded
}

func (f *folding) routes(changes []RouteChange) []RouteChange {
	type identity struct {
		effect                          Effect
		exchange, queue, vhost, leaving string
	}
	folded, seen := []RouteChange{}, map[identity]bool{}
	for _, c := range changes {
		if c.Exchange == byNameStandIn {
			c.Exchange = ""
		}
		// That a new queue is reached by its name is no news.
		isByOwnName := c.Exchange == "" && c.Effect == EffectGained && c.Example.RoutingKey == c.Queue
		if isByOwnName || !f.fold(c.Effect, &c.Affected) {
			continue
		}
		if id := (identity{c.Effect, c.Exchange, c.Queue, c.QueueVhost, c.LeavesFor}); !seen[id] {
			seen[id] = true
			folded = append(folded, c)
		}
	}
	slices.SortStableFunc(folded, func(a, b RouteChange) int {
		return cmp.Or(cmp.Compare(a.Exchange, b.Exchange), compareEffects(a.Effect, b.Effect), cmp.Compare(a.Queue, b.Queue))
	})
	return folded
}

func (f *folding) deadLetters(changes []DeadLetterChange) []DeadLetterChange {
	folded := []DeadLetterChange{}
	for _, c := range changes {
		if f.fold(c.Effect, &c.Affected) {
			folded = append(folded, c)
		}
	}
	slices.SortStableFunc(folded, func(a, b DeadLetterChange) int {
		return cmp.Or(cmp.Compare(a.From, b.From), compareEffects(a.Effect, b.Effect), cmp.Compare(a.Queue, b.Queue))
	})
	return folded
}

// undecided keeps a link's own doubts only if something about the links may have changed.
func (f *folding) undecided(places []Undecided) []Undecided {
	for i, place := range places {
		if o, isMadeUp := f.origins[place.Name]; isMadeUp {
			places[i].Vhost, places[i].Name = o.vhost, o.name
		}
	}
	sameBindings := slices.EqualFunc(f.before.vhost.Bindings, f.after.vhost.Bindings, func(a, b *topology.Binding) bool { return a.ID() == b.ID() })
	if !sameBindings {
		places = append(places, slices.Concat(f.before.undecided, f.after.undecided)...)
	}
	slices.SortFunc(places, compareUndecided)
	return slices.Compact(places)
}
