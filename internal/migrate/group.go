package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// group is queues that dead-letter to one another by name, which cannot be diverted. So all of them
// are emptied before any is deleted, and all are there again before any is refilled.
// Most groups have one member.
type group struct {
	*site
	checker *Checker
	members []*queueMigration
	// exchange is the one, if any, for whose swap the members are held still.
	exchange *exchangeMigration
	// atRisk names the queues for which the user could accept a loss instead.
	atRisk []string
	// failure is why the group is called off. With an obstacle, it is left as it is instead.
	failure, obstacle error
}

func (g *group) add(name string, want *topology.Queue, progress func(Progress)) *queueMigration {
	q := &queueMigration{migration: g.begin(object{topology.KindQueue, name}, progress), group: g, before: g.checker.live.Queue(name).Queue, want: want}
	q.stale = q.foundQueue(name) != nil && (q.renames() || !q.before.SameDeclaration(want, g.atStart.Vhost.Version))
	g.members = append(g.members, q)
	return q
}

// hold adds a queue that stays as it is. Its steps are shown as those of the cause.
func (g *group) hold(name string, cause object, progress func(Progress)) {
	q := g.add(name, g.checker.live.Queue(name).Queue, func(p Progress) {
		p.Step = fmt.Sprintf("holding %s still: %s", display.Object(topology.KindQueue, name), p.Step)
		progress(p)
	})
	q.heldFor = cause
}

func (g *group) member(name string) *queueMigration {
	return find(g.members, func(q *queueMigration) bool { return q.name == name })
}

// swaps is false if there is at most an unfinished migration to clear up.
func (g *group) swaps() bool {
	return g.exchange != nil || slices.ContainsFunc(g.members, func(q *queueMigration) bool { return q.stale })
}

func (g *group) goesOn() bool { return g.swaps() && g.failure == nil && g.obstacle == nil }

func (g *group) hasRetired() bool {
	return slices.ContainsFunc(g.members, func(q *queueMigration) bool { return q.retired })
}

// feedsByName reports whether messages are expected through the default exchange.
func (g *group) feedsByName() bool { return g.DisconnectClients || len(g.members) > 1 }

// naming says which queue an error is about, where that could be in doubt.
func (g *group) naming(queue string, err error) error {
	if err == nil || len(g.members) == 1 && g.exchange == nil {
		return err
	}
	return fmt.Errorf("in %s: %w", display.Object(topology.KindQueue, queue), err)
}

func (g *group) each(members []*queueMigration, do func(*queueMigration) error) error {
	return sideBySide(members, func(q *queueMigration) error { return g.naming(q.name, do(q)) })
}

func (g *group) opened() []*queueMigration {
	return those(g.members, func(q *queueMigration) bool { return q.opened })
}

func (g *group) evacuations() (evacuations []*evacuation) {
	for _, q := range g.members {
		if q.evacuation != nil {
			evacuations = append(evacuations, q.evacuation)
		}
	}
	return evacuations
}

func (g *group) eachEvacuation(do func(*evacuation) error) error {
	return sideBySide(g.evacuations(), func(e *evacuation) error { return g.naming(e.name, do(e)) })
}

// check repeats the plan's checks on counts that are up to date.
func (g *group) check(ctx context.Context) (refusal, err error) {
	ready := make([]int64, len(g.members))
	err = g.each(g.members, func(q *queueMigration) (err error) {
		ready[slices.Index(g.members, q)], err = q.count(ctx, g.checker)
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, q := range g.members {
		if q.renames() && !q.stale { // its messages can only go on to the new name
			continue
		}
		counted := *g.checker
		counted.Counts = map[string]broker.Counts{q.name: {Known: true, Messages: ready[i], Ready: ready[i]}}
		counted.Consumers = map[string]int{q.name: int(q.consumers)}
		refusal = cmp.Or(refusal, g.naming(q.name, g.refusal(counted.Queue(q.name))))
	}
	return refusal, nil
}

// open checks the members, and gives temporary objects to those that need them.
func (g *group) open(ctx context.Context) {
	var refusal error
	if g.obstacle == nil {
		refusal, g.obstacle = g.check(ctx)
	}
	g.failure = cmp.Or(g.failure, refusal)
	if g.obstacle != nil {
		for _, q := range g.members {
			q.opened = q.resumed
		}
		return
	}
	all := g.goesOn()
	failure := g.each(those(g.members, func(q *queueMigration) bool { return all || q.resumed }), func(q *queueMigration) (err error) {
		q.opened, err = q.open(ctx, q, Unfinished{Kind: q.kind, Name: q.name, Queue: q.before, HeldForKind: q.heldFor.kind, HeldFor: q.heldFor.name})
		if q.opened {
			q.obstacle = err
		}
		return err
	})
	if slices.ContainsFunc(g.members, func(q *queueMigration) bool { return q.obstacle != nil }) {
		g.obstacle = failure
	} else {
		g.failure = cmp.Or(g.failure, failure)
	}
}

// divert takes the members out of service. One that an earlier run left missing is declared first, and then held still.
func (g *group) divert(ctx context.Context) error {
	err := g.each(g.members, func(q *queueMigration) error {
		if q.foundQueue(q.name) != nil {
			return q.divert(ctx)
		}
		if err := q.findCurrent(ctx, nil); err != nil || q.current.Name != q.name {
			return err
		}
		q.before = q.current
		return q.divert(ctx)
	})
	if err != nil {
		return err
	}
	return g.eachEvacuation(func(e *evacuation) error { return e.measure(ctx) })
}

// swap comes once every member's proof has watched it. Each queue is declared again at once, to keep its gap short.
func (g *group) swap(ctx context.Context) error {
	if err := g.eachEvacuation(func(e *evacuation) error { return e.proof.Confirm(ctx) }); err != nil {
		return err
	}
	if g.exchange != nil {
		return g.exchange.swap(ctx)
	}
	return g.each(those(g.members, func(q *queueMigration) bool { return q.stale }), func(q *queueMigration) error {
		if err := q.evacuation.proof.Delete(ctx); err != nil {
			return err
		}
		q.retired = true
		return q.findCurrent(ctx, nil)
	})
}

// finish puts every member back in service, in its new form or its old one.
func (g *group) finish(ctx context.Context) {
	opened := g.opened()
	defer func() {
		for _, q := range opened {
			q.endGuard()
		}
	}()
	if g.obstacle == nil {
		g.obstacle = g.each(opened, func(q *queueMigration) error { return q.findCurrent(ctx, g.failure) })
	}
	if g.obstacle == nil {
		g.obstacle = g.each(opened, func(q *queueMigration) error { return q.awaitQueue(ctx) })
	}
	if g.obstacle != nil {
		return
	}
	// A renamed queue's messages come last, since the queue that they go to may be a member too.
	for _, renames := range []bool{false, true} {
		_ = sideBySide(those(opened, func(q *queueMigration) bool { return q.renames() == renames }), func(q *queueMigration) error {
			q.obstacle = q.restore(ctx)
			return nil
		})
	}
}

// outcomeOf comes after the finish.
func (g *group) outcomeOf(ctx context.Context, q *queueMigration) error {
	if !q.opened {
		return cmp.Or(g.outcomeOfHeld(ctx), g.obstacle, g.failure)
	}
	failure := q.failure
	if q.current == nil {
		failure = g.failure
	}
	return cmp.Or(q.outcome(ctx, failure, cmp.Or(g.obstacle, q.obstacle)), g.outcomeOfHeld(ctx))
}

// outcomeOfHeld is nil unless a queue that was held still is not back in service.
func (g *group) outcomeOfHeld(ctx context.Context) error {
	for _, q := range g.opened() {
		if obstacle := cmp.Or(g.obstacle, g.naming(q.name, q.obstacle)); obstacle != nil && q.heldFor != (object{}) {
			return leftUnfinished(ctx, obstacle)
		}
	}
	return nil
}
