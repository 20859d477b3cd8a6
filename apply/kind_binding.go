package apply

import (
	"cmp"
	"context"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/topology"
)

// A binding is known by its ends, key and arguments, so an [index] keeps bindings apart from the models.
var bindingKind = &kind{
	name: topology.KindBinding, listing: broker.ListBindings, deletable: true,
	complete: func(o *Object) bool {
		return o.RoutingKey != nil && (o.DestinationType == topology.KindQueue || o.DestinationType == topology.KindExchange)
	},
	writer: bindingWriter{},
}

func bindingObject(b *topology.Binding) *Object {
	if b == nil {
		return nil
	}
	return &Object{Source: b.Source, Destination: b.Destination, DestinationType: b.DestinationKind, RoutingKey: new(b.Key), Arguments: orEmpty(b.Arguments)}
}

func (o *Object) binding() *topology.Binding {
	return &topology.Binding{Source: o.Source, Destination: o.Destination, DestinationKind: o.DestinationType, Key: valueOf(o.RoutingKey), Arguments: o.Arguments}
}

type bindingWriter struct{}

func (bindingWriter) phase(s *schedule, c *Change) phase {
	source, destination := s.changeTo(sourceOf(c.binding())), s.changeTo(destinationOf(c.binding()))
	switch {
	case s.changesWeight(c):
		return phaseChangeWeights
	case c.Action == Delete && (source.Action == Delete || destination.Action == Delete):
		return phaseWithItsEnd
	case c.Action == Delete:
		return phaseUnbind
	case s.awaitsMigration(c.binding()):
		return phaseBindResumed
	case source.Action == Replace:
		return phaseBindFromReplaced
	case source.Action == Create:
		return phaseBindFromNew
	default:
		return phaseBindFromExisting
	}
}

func (bindingWriter) put(ctx context.Context, s *session, v *vhostPlan, c *Change) error {
	if v.awaitsMigration(c.binding()) {
		return s.bind(ctx, v, c.binding())
	}
	return s.bind(ctx, v, v.beforeRenames(c.binding()))
}

// awaitsMigration reports whether the binding's destination is in a migration that this plan resumes, and so may be missing.
func (v *vhostPlan) awaitsMigration(binding *topology.Binding) bool {
	if len(v.migrations) == 0 {
		return false
	}
	destination := destinationOf(v.beforeRenames(binding))
	return slices.ContainsFunc(v.changes, func(c *Change) bool { return c.Resumes && c.ref() == destination })
}

func (bindingWriter) remove(ctx context.Context, s *session, v *vhostPlan, c *Change) error {
	if v.changesWeight(c) {
		return s.reseat(ctx, v, seatOf(c.binding()))
	}
	return s.unbind(ctx, v, c.binding())
}

// manyChanges is the size of plan from which a connection for its bindings is worth its cost.
const manyChanges = 200

// bind goes over AMQP where a request that is cut short could leave a binding that routes
// nothing: on the versions that use Mnesia by default, for exchanges that keep their own index.
// A large plan does so on any version, as the broker makes a binding faster that way.
func (s *session) bind(ctx context.Context, v *vhostPlan, binding *topology.Binding) error {
	source := cmp.Or(v.desired.exchange(binding.Source), v.before.exchange(binding.Source))
	plain := source != nil && slices.Contains([]topology.ExchangeType{topology.Direct, topology.Fanout, topology.Headers}, source.Type)
	mayBeLeftHalfDone := !plain && !facts.KhepriByDefault.In(v.version)
	if !s.NoLock && (mayBeLeftHalfDone || len(v.changes) >= manyChanges) {
		bound := s.writer.TryBindOverAMQP(ctx, v.name, binding)
		if bound {
			return nil
		}
	}
	return s.writer.Bind(ctx, v.name, binding)
}

func (s *session) unbind(ctx context.Context, v *vhostPlan, binding *topology.Binding) error {
	// A migration makes its bindings anew, which can change the handle of one that has arguments.
	if len(binding.Arguments) > 0 {
		return s.writer.Unbind(ctx, v.name, binding)
	}
	return s.writer.Unbind(ctx, v.name, binding, v.state.PropertiesKeys[binding.ID()]...)
}
