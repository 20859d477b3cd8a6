package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/emptiness"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/topology"
)

func (q *queueMigration) declare(ctx context.Context, old bool) error {
	form := q.want
	if old {
		form = q.before
	}
	if !old && !q.stale && q.foundQueue(form.Name) != nil {
		return nil
	}
	if q.couldDeafenConsumers(form) {
		if err := broker.Pause(ctx, cancellationTime); err != nil {
			return err
		}
	}
	defer func() { q.declared = time.Now() }()
	return q.w.DeclareQueue(ctx, q.vhost, form)
}

// cancellationTime lets the broker find the queue missing; see [facts.DeletionAlwaysCancels].
const cancellationTime = 200 * time.Millisecond

func (q *queueMigration) couldDeafenConsumers(form *topology.Queue) bool {
	cancels := q.retired && q.hadConsumers() && !q.DisconnectClients
	bothQuorum := q.before.Type == topology.Quorum && form.Type == topology.Quorum
	return cancels && bothQuorum && !facts.DeletionAlwaysCancels.In(q.found.Vhost.Version)
}

// isWanted looks for the old name first: for as long as a queue has that, it is not renamed.
func (q *queueMigration) isWanted(ctx context.Context) (bool, error) {
	current, _, err := q.w.Queue(ctx, q.vhost, q.name)
	if q.renames() && errors.Is(err, broker.ErrNotFound) {
		current, _, err = q.w.Queue(ctx, q.vhost, q.want.Name)
	}
	if err != nil {
		return false, err
	}
	q.current = current
	return current.Name == q.want.Name && current.SameDeclaration(q.want, q.found.Vhost.Version), nil
}

// findCurrent sees to it that there is a queue to get the messages back. Earlier is why the old one was not retired.
func (q *queueMigration) findCurrent(ctx context.Context, earlier error) (err error) {
	if q.current != nil {
		return nil
	}
	if q.retired {
		earlier = nil
	}
	if q.failure, err = q.ensureDeclared(ctx, q, earlier); err != nil {
		return err
	}
	if q.current == nil { // it was missing, and has been declared in its old form
		q.current = q.before
	}
	return nil
}

// awaitQueue returns once the current queue works, and would survive a crash of the broker.
// Meanwhile it takes what cancelled consumers bring in by binding it again.
func (q *queueMigration) awaitQueue(ctx context.Context) error {
	if err := q.deletePolicy(ctx, q.override()); err != nil {
		return err
	}
	if q.resumed && q.isDiverted() {
		q.guardDiversion(ctx)
	}
	q.lastFed = time.Now()
	if q.declared.IsZero() && !q.resumed || q.current.Name != q.name { // it has been there all along
		return nil
	}
	if q.retired && !q.hadConsumers() && !q.group.feedsByName() { // a new queue, into which nothing is routed
		q.lastFed = time.Time{}
	}
	intercepts := q.retired && q.hadConsumers() && len(q.bindings) > 0 && !q.natives.Load()
	if !intercepts && q.current.Type != topology.Quorum {
		return nil
	}
	q.report(Progress{Step: "waiting for the new queue to settle in"})
	if q.declared.IsZero() { // an earlier run did it, at some time
		q.declared = time.Now()
	}
	if intercepts {
		i := q.intercept(ctx, func(_ *interception, m *mover.Message) bool {
			q.toArrivals(m)
			return true
		})
		// If it fails, what it had taken is back in the queue.
		defer func() { _ = i.end() }()
		if err := q.awaitConsumers(ctx); err != nil {
			return err
		}
	}
	if q.current.Type != topology.Quorum {
		return nil
	}
	if err := broker.Pause(ctx, time.Until(q.declared.Add(broker.YoungQueueTime))); err != nil {
		return err
	}
	return q.checkAnswers(ctx, q.current)
}

// consumersTime is how long cancelled consumers are waited for.
const consumersTime = 2 * time.Second

// awaitConsumers ends early once all are back, since a consumer binds before it subscribes.
func (q *queueMigration) awaitConsumers(ctx context.Context) error {
	for deadline := time.Now().Add(consumersTime); time.Now().Before(deadline); {
		depth, err := q.w.Depth(ctx, q.vhost, q.name)
		if err != nil {
			return err
		}
		if depth.Consumers > q.consumers { // one is ours
			return inOrder(ctx, q.removeRebindings, awaitRouting)
		}
		if err := broker.Pause(ctx, RoutingTime/4); err != nil {
			return err
		}
	}
	return nil
}

// restore hands everything back to the current queue, and clears up.
func (q *queueMigration) restore(ctx context.Context) error {
	// Routing goes back even if the messages cannot, so that consumers are not left idle.
	r := q.newRefill()
	stuck := r.catchUp(ctx)
	q.endGuard()
	if stuck == nil && q.evacuation != nil && q.hadConsumers() {
		waited := time.Since(q.evacuation.divertedAt).Seconds()
		q.report(Progress{Step: fmt.Sprintf("new messages were kept from its consumers for %.1f s", waited), Notice: true})
	}
	if err := q.step(ctx, "switching new messages back", q.bind(fanoutBinding(q.relay(), q.current.Name)), awaitRouting); err != nil {
		return err
	}
	if stuck == nil {
		stuck = r.drain(ctx)
	}
	back := func(list bindingList) bindingList { return list.into(topology.KindQueue, q.current.Name) }
	if err := q.step(ctx, "putting its bindings back", q.transfer(q.bindingsInto(topology.KindExchange, q.relay()), back), awaitRouting); err != nil {
		return err
	}
	if stuck != nil {
		return stuck
	}
	return q.step(ctx, "removing temporary objects", func(ctx context.Context) error {
		for try := 1; ; try++ {
			err := inOrder(ctx, r.drain, q.discardParts)
			if _, occupied := errors.AsType[*emptiness.OccupiedError](err); !occupied || try == 5 {
				return err
			}
			// One holding queue may be gone, and is needed again.
			if q.found, err = q.w.ReadVhost(ctx, q.vhost); err != nil {
				return err
			}
			if err := inOrder(ctx, q.prepare, awaitRouting); err != nil {
				return err
			}
		}
	})
}

// isDiverted reports whether an earlier run left the relay with bindings, and off the queue.
func (q *queueMigration) isDiverted() bool {
	bindings := q.found.Vhost.Bindings
	return slices.ContainsFunc(bindings, func(b *topology.Binding) bool { return b.Destination == q.relay() }) &&
		!slices.ContainsFunc(bindings, func(b *topology.Binding) bool { return b.Source == q.relay() })
}

// discardParts deletes the temporary objects, but no queue that holds a message.
func (q *queueMigration) discardParts(ctx context.Context) error {
	if err := q.deleteExchanges(ctx, q.relay(), q.catch()); err != nil {
		return err
	}
	var deletions errgroup.Group
	for _, queue := range []string{q.arrivals(), q.backlog()} {
		deletions.Go(func() error { return emptiness.DeleteQueue(ctx, q.w, q.vhost, queue, emptiness.Options{}) })
	}
	if err := deletions.Wait(); err != nil {
		return err
	}
	if err := q.deletePolicy(ctx, q.shield()); err != nil {
		return err
	}
	prefix := string(q.parts)
	inlets := slices.Compact([]string{mover.InletName(prefix, q.name), mover.InletName(prefix, q.want.Name)})
	if err := q.deleteExchanges(ctx, inlets...); err != nil {
		return err
	}
	return q.deleteExchanges(ctx, q.hold(), mover.InletName(prefix, q.arrivals()), mover.ProbeName(prefix), q.record())
}
