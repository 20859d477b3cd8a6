package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// A consistent-hash exchange has each destination on its ring once, with the weight of its first
// binding. Removing any binding to the destination takes it off, although the others are still
// listed. So all of them are removed, and those that stay are made again. Meanwhile a stand-in
// exchange is on the ring and feeds the destination. One that a killed apply leaves is an ordinary
// route, which the next plan deletes in the same way.

// seat is a destination of a consistent-hash exchange.
type seat struct {
	source      string
	destination ref
}

func seatOf(b *topology.Binding) seat { return seat{b.Source, destinationOf(b)} }

func (s seat) standIn() *topology.Exchange {
	return migrate.RingStandIn(s.source, s.destination.kind, s.destination.name)
}

func isRingStandIn(r ref) bool {
	return r.kind == topology.KindExchange && migrate.IsRingStandIn(r.name)
}

// seatHeldBy reads a stand-in's arguments.
func (v *vhostPlan) seatHeldBy(standIn ref) seat {
	source, kind, name := migrate.RingSeat(v.before.exchange(standIn.name))
	return seat{source, ref{kind, name}}
}

// seatsAfter lists the bindings that each seat has once the plan is carried out.
func (v *vhostPlan) seatsAfter() map[seat][]*topology.Binding {
	hashes := map[string]bool{}
	for _, exchange := range v.after.Exchanges {
		if exchange.RoutesAs() == topology.ConsistentHash {
			hashes[exchange.Name] = true
		}
	}
	seats := map[seat][]*topology.Binding{}
	for _, b := range v.after.Bindings {
		if hashes[b.Source] {
			seats[seatOf(b)] = append(seats[seatOf(b)], b)
		}
	}
	return seats
}

// changesWeight reports whether the change removes a binding whose destination must stay on its ring.
func (v *vhostPlan) changesWeight(c *Change) bool {
	return c.Kind == topology.KindBinding && c.Action == Delete && len(v.seats[seatOf(c.binding())]) > 0
}

// reseat leaves the destination on the ring with the bindings that the plan keeps.
func (s *session) reseat(ctx context.Context, v *vhostPlan, place seat) error {
	staying, standIn := v.seats[place], place.standIn()
	listed, err := s.reader.BindingsFrom(ctx, v.name, place.source)
	if err != nil && !errors.Is(err, broker.ErrNotFound) {
		return err
	}
	direct := filter(listed, func(b *topology.Binding) bool { return seatOf(b) == place })
	if len(staying) > 0 {
		if err := s.seatStandIn(ctx, v, place); err != nil {
			return err
		}
	}
	for _, b := range direct {
		if err := s.writer.Unbind(ctx, v.name, b); err != nil {
			return err
		}
	}
	for _, b := range staying {
		if err := s.bind(ctx, v, b); err != nil {
			return err
		}
	}
	return s.removeStandIn(ctx, v, standIn.Name)
}

func (s *session) seatStandIn(ctx context.Context, v *vhostPlan, place seat) error {
	standIn := place.standIn()
	if err := s.writer.EnsureExchange(ctx, v.name, standIn); err != nil {
		return fmt.Errorf("declaring exchange %q: %w", standIn.Name, err)
	}
	for _, b := range []*topology.Binding{
		{Source: standIn.Name, Destination: place.destination.name, DestinationKind: place.destination.kind},
		{Source: place.source, Destination: standIn.Name, DestinationKind: topology.KindExchange, Key: v.seats[place][0].Key},
	} {
		if err := s.bind(ctx, v, b); err != nil {
			return err
		}
	}
	return broker.Pause(ctx, migrate.RoutingTime)
}

// removeStandIn takes it off the ring first, since a message that is on its way to it would be dropped.
func (s *session) removeStandIn(ctx context.Context, v *vhostPlan, name string) error {
	incoming, err := s.reader.BindingsTo(ctx, v.name, topology.KindExchange, name)
	if err != nil && !errors.Is(err, broker.ErrNotFound) {
		return err
	}
	for _, b := range slices.Backward(incoming) {
		if err := s.writer.Unbind(ctx, v.name, b); err != nil {
			return err
		}
	}
	if err := broker.Pause(ctx, migrate.RoutingTime); err != nil {
		return err
	}
	return s.writer.DeleteExchange(ctx, v.name, name)
}
