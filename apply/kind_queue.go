package apply

import (
	"context"
	"maps"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/emptiness"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/topology"
)

var queueKind = &kind{
	name: topology.KindQueue, listing: broker.ListQueues, onDifference: Replace, deletable: true,
	models: &modelList[topology.Queue]{
		list:        func(v *topology.Vhost) *[]*topology.Queue { return &v.Queues },
		name:        func(q *topology.Queue) string { return q.Name },
		declaration: func(q *topology.Queue) *topology.Declaration { return &q.Declaration },
		toObject:    func(q *topology.Queue, at site) *Object { return queueObject(q, at.version) },
		toModel:     (*Object).queue,
		external:    func(q *topology.Queue) bool { return q.External },
		same:        func(a, b *topology.Queue, at site) bool { return a.SameDeclaration(b, at.version) },
	},
	complete: hasTypeAndDurability,
	writer:   queueWriter{},
}

func queueObject(q *topology.Queue, version topology.Version) *Object {
	arguments := q.BrokerArguments(version)
	delete(arguments, facts.QueueTypeArgument)
	return &Object{Type: string(q.Type), Durable: new(q.Durable), AutoDelete: new(q.AutoDelete), Arguments: arguments}
}

func (o *Object) queue(name string) *topology.Queue {
	return &topology.Queue{
		Name: name, Type: topology.QueueType(o.Type),
		Durable: valueOf(o.Durable), AutoDelete: valueOf(o.AutoDelete), Arguments: o.Arguments,
	}
}

// keepDeliveryLimit leaves a queue's delivery limit as the broker spells it where that satisfies
// the declaration, so that a plan does not show it among the queue's changes.
func keepDeliveryLimit(change *Change, declared *topology.Queue, version topology.Version) {
	argument := setting.Argument(setting.DeliveryLimit)
	kept := change.After.queue(change.Name)
	kept.Arguments = maps.Clone(kept.Arguments)
	kept.Arguments[argument] = change.Before.Arguments[argument]
	if kept.SameDeclaration(declared, version) {
		change.After.Arguments = kept.Arguments
	}
}

type queueWriter struct{}

func (queueWriter) phase(_ *schedule, c *Change) phase {
	switch {
	case c.Action == Create:
		return phaseDeclare
	case c.migrates():
		return phaseReplaceQueues
	default:
		return phaseDeleteQueues
	}
}

// put only creates. The replacements go to [session.migrateQueues] together.
func (queueWriter) put(ctx context.Context, s *session, v *vhostPlan, c *Change) error {
	return s.writer.DeclareQueue(ctx, v.name, c.After.queue(c.Name))
}

// remove leaves the queue bound to the last. Unbound, one that turns out to be in use would have missed messages.
func (queueWriter) remove(ctx context.Context, s *session, v *vhostPlan, c *Change) error {
	if hazard.MayLose(s.Allow, c.Name) {
		return broker.Retry(ctx, func() error { return s.writer.DeleteQueue(ctx, v.name, c.Name, false) })
	}
	return emptiness.DeleteQueue(ctx, s.writer, v.name, c.Name, emptiness.Options{})
}
