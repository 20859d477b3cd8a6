package simulate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/topology"
)

// diffAcrossLinks compares the unfoldings of two sides, and puts the result in the terms of the input.
func diffAcrossLinks(before, after *link.Web) *RoutingDiff {
	both := commonGroundOf(before, after)
	f := &folding{origins: both.origins, before: unfold(before, both), after: unfold(after, both)}
	d := diffVhosts(topology.Resolve(f.before.vhost), topology.Resolve(f.after.vhost))
	d.Routing = f.routes(d.Routing)
	d.DeadLettering = f.deadLetters(d.DeadLettering)
	d.Undecided = f.undecided(d.Undecided)
	return d
}

// commonGround is what the unfoldings of both sides go by.
type commonGround struct {
	// standIns names, for each queue that a shovel consumes from, the exchange that stands in for the default one.
	standIns map[string]string
	// origins says what each made-up object stands for.
	origins map[string]origin
	// linksOwn are the bindings that links have made, by vhost. A plan leaves them in place when it removes the link.
	linksOwn map[string][]topology.BindingID
}

func commonGroundOf(before, after *link.Web) commonGround {
	home := origin{vhost: after.Home.Name}
	both := commonGround{map[string]string{}, map[string]origin{byNameStandIn: home, newByNameStandIn: home}, map[string][]topology.BindingID{}}
	for _, l := range slices.Concat(before.Home.Outgoing, after.Home.Outgoing) {
		switch {
		case l.From.Kind != topology.KindQueue || l.IsFederation():
		case before.Home.Resolved().Queue(l.From.Name) == nil:
			both.standIns[l.From.Name] = newByNameStandIn
		default:
			both.standIns[l.From.Name] = byNameStandIn
		}
	}
	for _, site := range before.Downstream() {
		for _, binding := range site.OwnBindings() {
			both.linksOwn[site.Name] = append(both.linksOwn[site.Name], binding.ID())
		}
	}
	return both
}

func (c commonGround) queuesBehind(standIn string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.standIns)), func(queue string) bool { return c.standIns[queue] != standIn })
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
		// That a queue which loses its shovel is reached by its name is no news.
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
