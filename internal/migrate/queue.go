package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/emptiness"
	"github.com/rmqtopo/rmqtopo/internal/mover"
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
	if q.before = find(m.logical.Vhost.Queues, func(q *topology.Queue) bool { return q.Name == want.Name }); q.before == nil {
		return fmt.Errorf("queue %q: %w", want.Name, broker.ErrNotFound)
	}
	var refusal error
	stale := m.foundQueue(want.Name) != nil && !sameQueue(q.before, want, m.found.Vhost.Version)
	if stale {
		hazards, err := q.check(ctx)
		if err != nil {
			return err
		}
		refusal = m.refusal(hazards)
	}
	return m.run(ctx, q, Unfinished{Kind: m.kind, Name: m.name, Queue: q.before}, stale, refusal)
}

// check repeats the plan's checks on counts that are up to date.
func (q *queueMigration) check(ctx context.Context) ([]Hazard, error) {
	depth, err := q.depth(ctx, q.name)
	if err != nil {
		return nil, err
	}
	after := q.logical.Whole()
	after.Queues[slices.Index(after.Queues, q.before)] = q.want
	return NewChecker(Facts{
		Live: q.logical, Unfinished: q.unfinished, After: topology.Resolve(after),
		Counts:    map[string]broker.Counts{q.name: {Known: true, Messages: depth.Ready, Ready: depth.Ready}},
		Consumers: map[string]int{q.name: int(depth.Consumers)},
	}).Queue(q.name), nil
}

// depth adds up what passive declares say of the queues.
func (q *queueMigration) depth(ctx context.Context, queues ...string) (total broker.Depth, err error) {
	err = broker.Retry(ctx, func() error {
		total = broker.Depth{}
		return q.w.WithAMQP(ctx, q.vhost, "rmqtopo migration", func(connection *amqp.Connection) error {
			for _, queue := range queues {
				depth, err := broker.QueueDepth(connection, queue)
				if err != nil {
					return err
				}
				total.Ready += depth.Ready
				total.Consumers += depth.Consumers
			}
			return nil
		})
	})
	return total, err
}

// settings resolves a form of the queue under the user's policies.
func (q *queueMigration) settings(queue *topology.Queue) *topology.QueueSettings {
	v := q.logical.Vhost
	return topology.Resolve(&topology.Vhost{
		Version: v.Version, Queues: []*topology.Queue{queue}, Policies: v.Policies, OperatorPolicies: v.OperatorPolicies,
	}).Queues[0]
}

func (q *queueMigration) lossAllowed() bool { return slices.Contains(q.AllowDataLoss, q.name) }

func (q *queueMigration) prepare(ctx context.Context) error {
	holding, vhost := q.holdingQueues(q.before, q.want), q.logical.Vhost
	// The shield also covers policies that are added later, so it is put up whenever it can be.
	err := q.putPolicy(ctx, q.shieldPolicy(vhost.Policies))
	if err != nil && (!broker.IsDenied(err) || anyPolicyMatches(holding, vhost.Policies, vhost.Version)) {
		return err
	}
	// As its own alternate, hold overrides any policy's, which would turn a return into a confirm.
	hold := &topology.Exchange{Name: q.hold(), Type: topology.Fanout, Durable: true, Arguments: topology.Table{alternateExchange: q.hold()}}
	if err := q.declareExchanges(ctx, hold, internalFanout(q.catch(), nil), internalFanout(q.relay(), topology.Table{alternateExchange: q.catch()})); err != nil {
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
		if err := q.step(ctx, "moving its bindings to a relay", q.bind(through), settle, q.divertBindings, settle); err != nil {
			return err
		}
	}
	if err := q.step(ctx, "diverting new messages", q.unbind(through), settle); err != nil {
		return err
	}
	if before := q.settings(q.before); needsNet(before) {
		if err := q.putNet(ctx, before.Policy.Winner, "dead-letter-exchange", q.hold()); err != nil {
			return err
		}
	}
	return q.evacuate(ctx)
}

func (q *queueMigration) declare(ctx context.Context, old bool) error {
	if q.current = q.want; old {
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
	return sameQueue(current, q.want, q.found.Vhost.Version), nil
}

func (q *queueMigration) restore(ctx context.Context) error {
	if err := q.deletePolicy(ctx, q.net()); err != nil {
		return err
	}
	// Routing goes back even if the messages cannot, so that consumers are not left idle.
	r := &refill{queueMigration: q, target: q.settings(q.current)}
	stuck := r.catchUp(ctx)
	if err := q.step(ctx, "switching new messages back", q.bind(fanoutBinding(q.relay(), q.name)), settle); err != nil {
		return err
	}
	if stuck == nil {
		stuck = r.drain(ctx)
	}
	back := func(list bindingList) bindingList { return list.into(topology.KindQueue, q.name) }
	if err := q.step(ctx, "putting its bindings back", q.transfer(q.bindingsInto(topology.KindExchange, q.relay()), back), settle); err != nil {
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
			if err := inOrder(ctx, q.prepare, settle); err != nil {
				return err
			}
		}
	})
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
	return q.deleteExchanges(ctx, q.hold(), mover.InletName(string(q.parts), q.name), q.record())
}
