package migrate

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/broker"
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
//
// A queue that is only held still goes through the same steps, but for the swap. One that is
// renamed has another name in want.
type queueMigration struct {
	*migration
	group        *group
	before, want *topology.Queue
	// current is the queue that gets the messages back: the new one, or the old one if that is kept.
	current *topology.Queue
	// stale is true if the old queue is there, and is to go.
	stale bool
	// heldFor is what a queue that is only held still is held for.
	heldFor object
	// bindings are those that the queue had at the start.
	bindings []*topology.Binding

	// opened is true once it has temporary objects, and retired once this run has deleted the old queue.
	opened, retired bool
	// failure is why current is not the wanted queue. obstacle is what keeps the migration unfinished.
	failure, obstacle error
	// evacuation is set once the queue is diverted.
	evacuation *evacuation

	// holdingDeclared and declared are when the holding queues and the queue were last known to be
	// young. lastFed is the last time that the current queue may have taken a message.
	holdingDeclared, declared, lastFed time.Time
	// consumers is the most that the old queue was seen to have.
	consumers int64
	// limitLeft is the old queue's delivery limit under the override.
	limitLeft *mover.DeliveryLimit
	// natives is set once AMQP 1.0 clients or messages have been seen.
	natives   atomic.Bool
	echoes    echoes
	stopGuard func()
}

func (q *queueMigration) renames() bool { return q.want.Name != q.name }

func (q *queueMigration) hadConsumers() bool { return q.consumers > 0 }

// count gives the messages in the queue and its holding queues, up to date. It also notes what the migration must allow for.
func (q *queueMigration) count(ctx context.Context, checker *Checker) (ready int64, err error) {
	for _, name := range []string{q.name, q.backlog(), q.arrivals()} {
		queue := q.foundQueue(name)
		if queue == nil {
			continue
		}
		if err := q.checkAnswers(ctx, queue); err != nil {
			return 0, err
		}
		depth, err := q.w.Depth(ctx, q.vhost, name)
		if err != nil {
			return 0, err
		}
		ready += depth.Ready
		q.consumers += depth.Consumers
	}
	q.bindings = checker.live.Queue(q.name).Bindings
	q.natives.Store(facts.NativeAMQP10.In(q.found.Vhost.Version) && slices.ContainsFunc(checker.Protocols, broker.NamesAMQP10))
	if slices.ContainsFunc(q.bindings, func(b *topology.Binding) bool { return checker.live.Exchange(b.Source).Type == topology.ConsistentHash }) {
		q.echoes.distrust()
	}
	if q.renames() {
		return ready, q.checkAnswers(ctx, q.want)
	}
	return ready, nil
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

// divert sends all that the queue's bindings bring to the arrivals instead.
func (q *queueMigration) divert(ctx context.Context) error {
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
	if err := q.step(ctx, "diverting new messages", q.overridePolicy, q.awaitHoldingQueues, q.unbind(through)); err != nil {
		return err
	}
	q.evacuation = q.newEvacuation()
	if err := awaitRouting(ctx); err != nil {
		return err
	}
	q.guardDiversion(ctx)
	return nil
}

// awaitHoldingQueues returns once they would survive a crash of the broker.
func (q *queueMigration) awaitHoldingQueues(ctx context.Context) error {
	return broker.Pause(ctx, time.Until(q.holdingDeclared.Add(broker.YoungQueueTime)))
}
