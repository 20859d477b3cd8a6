package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/emptiness"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// stage is a set of changes that do not depend on each other, or one to be made in order.
type stage struct {
	changes []*Change
	workers int
}

func together(changes []*Change) stage { return stage{changes, broker.Workers} }
func inOrder(changes []*Change) stage  { return stage{changes, 1} }

// stages put every new route in place before anything starts to use it, and before an old one goes.
// The first one declares the new exchanges and queues.
func (v *vhostPlan) stages() []stage {
	named := byRef(filter(v.changes, func(c *Change) bool { return c.Kind != topology.KindBinding }))
	is := func(r ref, action Action) bool { return named[r] != nil && named[r].Action == action }
	var fromNew, fromExisting, fromReplaced, onResumed, unbinds, reseats []*Change
	for _, change := range v.changes {
		if change.Kind != topology.KindBinding {
			continue
		}
		source, destination := sourceOf(change.binding()), destinationOf(change.binding())
		switch {
		case change.Action == Delete:
			if v.changesWeight(change) {
				reseats = append(reseats, change)
			} else if !is(source, Delete) && !is(destination, Delete) {
				unbinds = append(unbinds, change)
			}
		case valueOf(named[destination]).Resumes:
			onResumed = append(onResumed, change)
		case is(source, Replace):
			fromReplaced = append(fromReplaced, change)
		case is(source, Create):
			fromNew = append(fromNew, change)
		default:
			fromExisting = append(fromExisting, change)
		}
	}
	early, late := v.splitPolicyWrites()
	marker := filter(v.policyDeletions(), func(c *Change) bool { return c.ref() == policyMarker })
	exchanges := v.selected(Delete, topology.KindExchange)
	standIns := filter(exchanges, func(c *Change) bool { return isRingStandIn(c.ref()) })
	return []stage{
		together(v.selected(Create, topology.KindExchange, topology.KindQueue)),
		inOrder(marker), inOrder(early), together(fromNew), together(fromExisting), inOrder(late),
		inOrder(v.selected(Replace, topology.KindExchange)), together(fromReplaced),
		inOrder(v.selected(Replace, topology.KindQueue)), together(onResumed),
		inOrder(filter(v.policyDeletions(), func(c *Change) bool { return c.ref() != policyMarker })), // one may still send dead letters down a route that is about to go
		inOrder(standIns), inOrder(reseats), together(unbinds),
		together(v.selected(Delete, topology.KindQueue)),
		together(filter(exchanges, func(c *Change) bool { return !isRingStandIn(c.ref()) })),
	}
}

func (s *session) applyVhost(ctx context.Context, v *vhostPlan) error {
	existed := v.before.exists
	own := filter(v.changes, func(c *Change) bool { return c.Kind == topology.KindVhost })
	if err := s.runStage(ctx, v, inOrder(own)); err != nil {
		return err
	}
	// A vhost cannot be locked before it exists, and another apply may have got there first.
	if !s.NoLock && s.releases[v.name] == nil {
		if err := s.lock(ctx, v.name); err != nil {
			return err
		}
		if err := s.refresh(ctx, v); err != nil {
			return err
		}
	}
	v.before.bindingsOn(ref{}) // builds the index before workers share it
	stages := v.stages()
	if err := s.runStage(ctx, v, stages[0]); err != nil {
		return err
	}
	if err := s.awaitQuorumQueues(ctx, v, existed); err != nil {
		return err
	}
	for _, stage := range stages[1:] {
		if err := cmp.Or(s.runStage(ctx, v, stage), s.removePolicyMarker(ctx, v)); err != nil {
			return err
		}
	}
	for _, restore := range v.restores {
		if err := s.write(ctx, v, restore); err != nil {
			return fmt.Errorf("putting back %s after an auto-delete cascade: %w", restore.Subject(), err)
		}
	}
	return s.readBack(ctx, v)
}

// runStage starts nothing after a failure, but lets what is under way finish.
func (s *session) runStage(ctx context.Context, v *vhostPlan, stage stage) error {
	var group errgroup.Group
	var failed atomic.Bool
	// Workers last for the stage: a new goroutine for each request spends much of its time growing its stack.
	var taken atomic.Int64
	for range min(stage.workers, len(stage.changes)) {
		group.Go(func() error {
			for !failed.Load() && ctx.Err() == nil {
				next := int(taken.Add(1)) - 1
				if next >= len(stage.changes) {
					break
				}
				if err := s.attempt(ctx, v, stage.changes[next]); err != nil {
					failed.Store(true)
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// attempt makes one change, and records how that went.
func (s *session) attempt(ctx context.Context, v *vhostPlan, change *Change) error {
	err := s.write(ctx, v, change)
	if err != nil && ctx.Err() != nil {
		s.record(change, fmt.Errorf("cut short, so it may or may not have been made: %w", err))
		return context.Cause(ctx)
	}
	if s.record(change, err); err != nil {
		return fmt.Errorf("could not %s %s: %w", change.Action, change.Subject(), err)
	}
	if change.Action == Delete {
		for _, binding := range v.before.bindingsOn(change.ref()) {
			s.record(v.bindingChange(Delete, binding), nil)
		}
	}
	return nil
}

func (s *session) write(ctx context.Context, v *vhostPlan, c *Change) error {
	switch {
	case c.Action == Replace:
		return s.replace(ctx, v, c)
	case c.Kind == topology.KindVhost:
		return s.writer.PutVhost(ctx, c.After.overlay(&topology.Vhost{Name: v.name}))
	case isPolicy(c.Kind):
		return s.writePolicy(ctx, v, c)
	case c.Kind == topology.KindBinding && c.Action == Create:
		return s.bind(ctx, v, c.binding())
	case v.changesWeight(c):
		return s.reseat(ctx, v, seatOf(c.binding()))
	case isRingStandIn(c.ref()):
		return s.reseat(ctx, v, v.seatHeldBy(c.ref()))
	case c.Kind == topology.KindBinding:
		return s.unbind(ctx, v, c.binding())
	case c.Kind == topology.KindExchange && c.Action == Create:
		return s.writer.DeclareExchange(ctx, v.name, c.After.exchange(c.Name))
	case c.Kind == topology.KindExchange:
		return s.deleteExchange(ctx, v, c)
	case c.Action == Create:
		return s.writer.DeclareQueue(ctx, v.name, c.After.queue(c.Name))
	}
	return s.deleteQueue(ctx, v, c)
}

// bind goes over AMQP where a request that is cut short could leave a binding that routes
// nothing: on the versions that use Mnesia by default, for exchanges that keep their own index.
func (s *session) bind(ctx context.Context, v *vhostPlan, binding *topology.Binding) error {
	source := cmp.Or(v.desired.exchanges[binding.Source], v.before.exchanges[binding.Source])
	plain := source != nil && slices.Contains([]topology.ExchangeType{topology.Direct, topology.Fanout, topology.Headers}, source.Type)
	if !plain && !s.NoLock && !v.version.AtLeast(4, 2) && s.writer.TryBindOverAMQP(ctx, v.name, binding) {
		return nil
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

// deleteExchange looks once more, as the stages before it can take minutes, and applications take no lock.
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

// deleteQueue leaves the queue bound to the last. Unbound, one that turns out to be in use would have missed messages.
func (s *session) deleteQueue(ctx context.Context, v *vhostPlan, c *Change) error {
	if s.Allow.mayLose(c.Name) {
		return broker.Retry(ctx, func() error { return s.writer.DeleteQueue(ctx, v.name, c.Name, false) })
	}
	return emptiness.DeleteQueue(ctx, s.writer, v.name, c.Name, emptiness.Options{})
}

// readBack is needed because the broker answers a declaration that it ignores with success.
func (s *session) readBack(ctx context.Context, v *vhostPlan) error {
	now, err := s.read(ctx, v.name)
	if err != nil {
		return fmt.Errorf("the changes were sent, but reading them back failed: %w", err)
	}
	unfinished := now.unfinished()
	var wrong []string
	for _, change := range slices.Concat(v.changes, v.restores) {
		current := now.before.current(change)
		var fault string
		switch {
		case change.Action == Replace && unfinished[change.ref()]:
			fault = "is still being migrated"
		case current.equal(change.After):
			continue
		case current == nil:
			fault = "is missing"
		case change.After == nil:
			fault = "is still there"
		default:
			fault = "differs in " + fieldNames(differences(change.After, current))
		}
		s.record(change, errors.New("on reading back, it "+fault))
		wrong = append(wrong, change.Subject()+" "+fault)
	}
	if len(wrong) > 0 {
		return fmt.Errorf("the broker accepted every change, but vhost %s does not read back as planned:\n%s", display.Name(v.name), bulleted(wrong))
	}
	return nil
}
