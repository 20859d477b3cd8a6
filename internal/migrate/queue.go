package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/emptiness"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/topology"
)

// queueMigration relies on two broker rules: a message that reaches a queue by two paths is
// stored once, and an exchange with no bindings hands over to its alternate. So with the queue's
// bindings on a relay, one bind or unbind switches all traffic between the queue and a holding queue.
type queueMigration struct {
	*migration
	before, want *topology.Queue
	// current is the queue that has the name once the old one has been retired, or kept.
	current *topology.Queue
	// bindings are those that the queue had at the start.
	bindings []*topology.Binding

	// holdingDeclared is when the holding queues were last known to be young, and lastFed
	// the last time that the queue with the name may have taken a message.
	holdingDeclared, lastFed time.Time
	// retired is true once this run has deleted the old queue.
	retired      bool
	hadConsumers bool
	// limitLeft is the old queue's delivery limit under the override.
	limitLeft *mover.DeliveryLimit
	// natives is set once AMQP 1.0 clients or messages have been seen.
	natives   atomic.Bool
	alarms    alarmWatch
	echoes    echoes
	stopGuard func()
}

// ReplaceQueue gives an existing queue a new form, with its messages and bindings, or finishes
// doing so. If it must give up, it puts everything back, unless ctx has ended or the broker is
// out of reach. The caller holds the vhost's lock.
func ReplaceQueue(ctx context.Context, w *broker.Writer, vhost string, want *topology.Queue, options Options) error {
	m, err := begin(ctx, w, vhost, object{topology.KindQueue, want.Name}, options)
	if err != nil {
		return err
	}
	q := &queueMigration{migration: m, want: want}
	q.before = find(m.logical.Vhost.Queues, func(q *topology.Queue) bool { return q.Name == want.Name })
	if q.before == nil {
		return fmt.Errorf("queue %q: %w", want.Name, broker.ErrNotFound)
	}
	stale := m.foundQueue(want.Name) != nil && !q.before.SameDeclaration(want, m.found.Vhost.Version)
	hazards, err := q.check(ctx)
	if err != nil && m.resumed {
		return m.leftUnfinished(ctx, err)
	}
	if err != nil {
		return err
	}

	watching, stopWatching := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { q.watchAlarms(watching) })
	defer watcher.Wait()
	defer stopWatching()
	defer q.endGuard()
	return m.run(ctx, q, Unfinished{Kind: m.kind, Name: m.name, Queue: q.before}, stale, m.refusal(hazards))
}

// check repeats the plan's checks on counts that are up to date, and notes what the migration must allow for.
func (q *queueMigration) check(ctx context.Context) ([]hazard.Hazard, error) {
	after := q.logical.Whole()
	after.Queues[slices.Index(after.Queues, q.before)] = q.want
	surroundings, err := ReadSurroundings(ctx, q.w.Reader, q.vhost)
	if err != nil {
		return nil, err
	}
	evidence := Evidence{Live: q.logical, Unfinished: q.unfinished, After: topology.Resolve(after), Surroundings: surroundings}
	var total broker.Depth
	for _, name := range []string{q.name, q.backlog(), q.arrivals()} {
		queue := q.foundQueue(name)
		if queue == nil {
			continue
		}
		if err := q.checkAnswers(ctx, queue); err != nil {
			return nil, err
		}
		depth, err := q.w.Depth(ctx, q.vhost, name)
		if err != nil {
			return nil, err
		}
		total.Ready += depth.Ready
		total.Consumers += depth.Consumers
	}
	evidence.Counts = map[string]broker.Counts{q.name: {Known: true, Messages: total.Ready, Ready: total.Ready}}
	evidence.Consumers = map[string]int{q.name: int(total.Consumers)}

	checker := NewChecker(evidence)
	q.bindings = checker.live.Queue(q.name).Bindings
	q.hadConsumers = total.Consumers > 0
	q.natives.Store(facts.NativeAMQP10.In(q.found.Vhost.Version) && slices.ContainsFunc(evidence.Protocols, broker.NamesAMQP10))
	if slices.ContainsFunc(q.bindings, func(b *topology.Binding) bool { return checker.live.Exchange(b.Source).Type == topology.ConsistentHash }) {
		q.echoes.distrust()
	}
	return checker.Queue(q.name), nil
}

func (q *queueMigration) checkAnswers(ctx context.Context, queue *topology.Queue) error {
	if queue.Type != topology.Quorum {
		return nil
	}
	return q.w.CheckQueueAnswers(ctx, q.vhost, queue.Name)
}

// ready adds up what passive declares say of the queues.
func (q *queueMigration) ready(ctx context.Context, queues ...string) (total int64, err error) {
	for _, queue := range queues {
		depth, err := q.w.Depth(ctx, q.vhost, queue)
		if err != nil {
			return 0, err
		}
		total += depth.Ready
	}
	return total, nil
}

// settings resolves a form of the queue under the user's policies.
func (q *queueMigration) settings(queue *topology.Queue) *topology.QueueSettings {
	v := q.logical.Vhost
	return effective.NewPolicies(v.Version, v.Policies, v.OperatorPolicies).Queue(queue)
}

func (q *queueMigration) limits(queue *topology.Queue) effective.Limits {
	return effective.LimitsOf(q.settings(queue), q.found.Vhost.Version)
}

func (q *queueMigration) lossAllowed() bool { return hazard.MayLose(q.Allowances, q.name) }

func (q *queueMigration) prepare(ctx context.Context) error {
	holding, vhost := q.holdingQueues(q.before, q.want), q.logical.Vhost
	// The shield also covers policies that are added later, so it is put up whenever it can be.
	err := q.putPolicy(ctx, q.shieldPolicy(vhost.Policies))
	if err != nil && (!broker.IsDenied(err) || anyPolicyMatches(holding, vhost.Policies, vhost.Version)) {
		return err
	}
	// As its own alternate, hold overrides any policy's, which would turn a return into a confirm.
	hold := &topology.Exchange{Name: q.hold(), Type: topology.Fanout, Durable: true, Arguments: topology.Table{setting.AlternateExchange: q.hold()}}
	if err := q.declareExchanges(ctx, hold, internalFanout(q.catch(), nil), internalFanout(q.relay(), topology.Table{setting.AlternateExchange: q.catch()})); err != nil {
		return err
	}
	for _, queue := range holding {
		if q.foundQueue(queue.Name) != nil {
			continue
		}
		if err := q.w.DeclareQueue(ctx, q.vhost, queue); err != nil {
			return fmt.Errorf("declaring queue %q: %w", queue.Name, err)
		}
	}
	if holding[0].Type == topology.Quorum {
		q.holdingDeclared = time.Now()
	}
	return inOrder(ctx, q.bind(fanoutBinding(q.hold(), q.backlog())), q.bind(fanoutBinding(q.catch(), q.arrivals())))
}

// direct lists the bindings that reach the queue without the relay.
func (q *queueMigration) direct() bindingList {
	return q.bindingsInto(topology.KindQueue, q.name).without(func(b *topology.Binding) bool {
		return b.Source == q.relay() || b.Source == mover.InletName(string(q.parts), q.name)
	})
}

func (q *queueMigration) divertBindings(ctx context.Context) error {
	return q.transfer(q.direct(), func(list bindingList) bindingList { return list.into(topology.KindExchange, q.relay()) })(ctx)
}

func (q *queueMigration) retire(ctx context.Context) error {
	direct, err := q.direct()(ctx)
	if err != nil {
		return err
	}
	through := fanoutBinding(q.relay(), q.name)
	if len(direct) > 0 {
		if err := q.step(ctx, "moving its bindings to a relay", q.bind(through), awaitRouting, q.divertBindings, awaitRouting); err != nil {
			return err
		}
	}
	if err := q.step(ctx, "diverting new messages", q.overridePolicy, q.awaitHoldingQueues, q.unbind(through), awaitRouting); err != nil {
		return err
	}
	q.guardDiversion(ctx)
	err = q.evacuate(ctx)
	q.retired = err == nil
	return err
}

// awaitHoldingQueues returns once they would survive a crash of the broker.
func (q *queueMigration) awaitHoldingQueues(ctx context.Context) error {
	return broker.Pause(ctx, time.Until(q.holdingDeclared.Add(broker.YoungQueueTime)))
}

// awaitQueue returns once the queue with the name works, and would survive a crash of the broker.
// Meanwhile it takes what cancelled consumers bring in by binding it again.
func (q *queueMigration) awaitQueue(ctx context.Context) error {
	q.lastFed = time.Now()
	if !q.retired && !q.resumed { // it is the old one
		return nil
	}
	intercepts := q.retired && q.hadConsumers && !q.natives.Load()
	if q.retired && !q.hadConsumers { // a new queue, into which nothing is routed
		q.lastFed = time.Time{}
	}
	if !intercepts && q.current.Type != topology.Quorum {
		return nil
	}
	q.report(Progress{Step: "waiting for the new queue to settle in"})
	if intercepts {
		i := q.intercept(ctx, func(_ *interception, m *mover.Message) bool {
			q.toArrivals(m)
			return true
		})
		// If it fails, what it had taken is back in the queue.
		defer func() { _ = i.end() }()
	}
	if err := broker.Pause(ctx, broker.YoungQueueTime); err != nil {
		return err
	}
	return q.checkAnswers(ctx, q.current)
}

func (q *queueMigration) declare(ctx context.Context, old bool) error {
	q.current = q.want
	if old {
		q.current = q.before
	}
	return q.w.DeclareQueue(ctx, q.vhost, q.current)
}

func (q *queueMigration) isWanted(ctx context.Context) (bool, error) {
	current, _, err := q.w.Queue(ctx, q.vhost, q.name)
	if err != nil {
		return false, err
	}
	q.current = current
	return current.SameDeclaration(q.want, q.found.Vhost.Version), nil
}

func (q *queueMigration) restore(ctx context.Context) error {
	if err := q.deletePolicy(ctx, q.override()); err != nil {
		return err
	}
	if q.resumed && q.isDiverted() {
		q.guardDiversion(ctx)
	}
	if err := q.awaitQueue(ctx); err != nil {
		return err
	}
	// Routing goes back even if the messages cannot, so that consumers are not left idle.
	r := q.newRefill()
	stuck := r.catchUp(ctx)
	q.endGuard()
	if err := q.step(ctx, "switching new messages back", q.bind(fanoutBinding(q.relay(), q.name)), awaitRouting); err != nil {
		return err
	}
	if stuck == nil {
		stuck = r.drain(ctx)
	}
	back := func(list bindingList) bindingList { return list.into(topology.KindQueue, q.name) }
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
	var group errgroup.Group
	for _, queue := range []string{q.arrivals(), q.backlog()} {
		group.Go(func() error { return emptiness.DeleteQueue(ctx, q.w, q.vhost, queue, emptiness.Options{}) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := q.deletePolicy(ctx, q.shield()); err != nil {
		return err
	}
	prefix := string(q.parts)
	return q.deleteExchanges(ctx, q.hold(), mover.InletName(prefix, q.name), mover.InletName(prefix, q.arrivals()), mover.ProbeName(prefix), q.record())
}
