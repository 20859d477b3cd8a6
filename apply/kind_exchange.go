package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/topology"
)

var exchangeKind = &kind{
	name: topology.KindExchange, listing: broker.ListExchanges, onDifference: Replace, deletable: true,
	models: &modelList[topology.Exchange]{
		list:        func(v *topology.Vhost) *[]*topology.Exchange { return &v.Exchanges },
		name:        func(e *topology.Exchange) string { return e.Name },
		declaration: func(e *topology.Exchange) *topology.Declaration { return &e.Declaration },
		toObject:    func(e *topology.Exchange, _ site) *Object { return exchangeObject(e) },
		toModel:     (*Object).exchange,
		external:    func(e *topology.Exchange) bool { return e.External },
		same:        func(a, b *topology.Exchange, _ site) bool { return a.SameDeclaration(b) },
	},
	complete: hasTypeAndDurability,
	writer:   exchangeWriter{},
}

func hasTypeAndDurability(o *Object) bool { return o.Type != "" && o.Durable != nil }

func exchangeObject(e *topology.Exchange) *Object {
	return &Object{Type: string(e.Type), Durable: new(e.Durable), AutoDelete: new(e.AutoDelete), Internal: new(e.Internal), Arguments: orEmpty(e.Arguments)}
}

func (o *Object) exchange(name string) *topology.Exchange {
	return &topology.Exchange{
		Name: name, Type: topology.ExchangeType(o.Type),
		Durable: valueOf(o.Durable), AutoDelete: valueOf(o.AutoDelete), Internal: valueOf(o.Internal), Arguments: o.Arguments,
	}
}

type exchangeWriter struct{}

func (exchangeWriter) phase(_ *schedule, c *Change) phase {
	switch {
	case c.Action == Create:
		return phaseDeclare
	case c.Action == Replace:
		return phaseReplaceExchanges
	case isRingStandIn(c.ref()):
		return phaseRemoveStandIns
	default:
		return phaseDeleteExchanges
	}
}

func (exchangeWriter) put(ctx context.Context, s *session, v *vhostPlan, c *Change) error {
	exchange := c.After.exchange(c.Name)
	if c.Action == Create {
		return s.writer.DeclareExchange(ctx, v.name, exchange)
	}
	outgoing := filter(v.after.Bindings, func(b *topology.Binding) bool { return b.Source == c.Name })
	for i, binding := range outgoing {
		outgoing[i] = v.beforeRenames(binding)
	}
	return migrate.ReplaceExchange(ctx, s.writer, v.name, exchange, outgoing, s.migrationOptions(func(string) *Change { return c }))
}

func (exchangeWriter) remove(ctx context.Context, s *session, v *vhostPlan, c *Change) error {
	if isRingStandIn(c.ref()) {
		return s.reseat(ctx, v, v.seatHeldBy(c.ref()))
	}
	return s.deleteExchange(ctx, v, c)
}

// deleteExchange looks once more, as the phases before it can take minutes, and applications take no lock.
func (s *session) deleteExchange(ctx context.Context, v *vhostPlan, c *Change) error {
	outgoing, err := s.reader.BindingsFrom(ctx, v.name, c.Name)
	incoming, incomingErr := s.reader.BindingsTo(ctx, v.name, c.Kind, c.Name)
	if err = cmp.Or(err, incomingErr); err != nil && !errors.Is(err, broker.ErrNotFound) {
		return err
	}
	for _, binding := range slices.Concat(outgoing, incoming) {
		if v.before.bindings[binding.ID()] == nil {
			return fmt.Errorf("it has gained the %s since the plan was made", ref{topology.KindBinding, binding.String()})
		}
	}
	return s.writer.DeleteExchange(ctx, v.name, c.Name)
}
