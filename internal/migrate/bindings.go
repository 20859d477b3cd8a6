package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/topology"
)

// bindingList reads some bindings afresh each time, as their owners add and remove them meanwhile.
type bindingList func(context.Context) ([]*topology.Binding, error)

func (m *migration) bindingsInto(kind topology.Kind, name string) bindingList {
	return func(ctx context.Context) ([]*topology.Binding, error) {
		return noneIfMissing(m.w.BindingsTo(ctx, m.vhost, kind, name))
	}
}

func (m *migration) bindingsFrom(exchange string) bindingList {
	return func(ctx context.Context) ([]*topology.Binding, error) {
		return noneIfMissing(m.w.BindingsFrom(ctx, m.vhost, exchange))
	}
}

func noneIfMissing(bindings []*topology.Binding, err error) ([]*topology.Binding, error) {
	if errors.Is(err, broker.ErrNotFound) {
		return nil, nil
	}
	return bindings, err
}

func (list bindingList) without(test func(*topology.Binding) bool) bindingList {
	return func(ctx context.Context) ([]*topology.Binding, error) {
		bindings, err := list(ctx)
		return slices.DeleteFunc(bindings, test), err
	}
}

// changed gives the distinct bindings that come of changing a copy of each.
func (list bindingList) changed(change func(*topology.Binding)) bindingList {
	return func(ctx context.Context) (copies []*topology.Binding, err error) {
		bindings, err := list(ctx)
		seen := map[topology.BindingID]bool{}
		for _, b := range bindings {
			b = new(*b)
			change(b)
			if !seen[b.ID()] {
				seen[b.ID()], copies = true, append(copies, b)
			}
		}
		return copies, err
	}
}

func (list bindingList) into(kind topology.Kind, name string) bindingList {
	return list.changed(func(b *topology.Binding) { b.DestinationKind, b.Destination = kind, name })
}

func fixed(bindings ...*topology.Binding) bindingList {
	return func(context.Context) ([]*topology.Binding, error) { return slices.Clone(bindings), nil }
}

func fanoutBinding(source, queue string) bindingList {
	return fixed(&topology.Binding{Source: source, Destination: queue, DestinationKind: topology.KindQueue})
}

// bind makes every binding on the list. If an end has just been deleted, it reads the list again.
func (m *migration) bind(list bindingList) func(context.Context) error {
	return func(ctx context.Context) error {
		for try := 1; ; try++ {
			err := forEach(ctx, list, "binding", func(b *topology.Binding) error { return m.bindOne(ctx, b) })
			if try == 3 || !errors.Is(err, broker.ErrNotFound) {
				return err
			}
		}
	}
}

// bindOne makes a binding that routes even if the run is killed meanwhile. The management API
// then confirms it, and covers whatever AMQP could not do.
func (m *migration) bindOne(ctx context.Context, b *topology.Binding) error {
	m.w.TryBindOverAMQP(ctx, m.vhost, b)
	return m.w.Bind(ctx, m.vhost, b)
}

func (m *migration) unbind(list bindingList) func(context.Context) error {
	return func(ctx context.Context) error {
		return forEach(ctx, list, "unbinding", func(b *topology.Binding) error { return m.w.Unbind(ctx, m.vhost, b) })
	}
}

// transfer replaces the bindings on a list by changed copies, with never a moment of neither.
// It removes only those that it has copied, and goes on until no more turn up.
func (m *migration) transfer(originals bindingList, copies func(bindingList) bindingList) func(context.Context) error {
	return func(ctx context.Context) error {
		for range 10 {
			var copied []*topology.Binding
			remember := func(ctx context.Context) (_ []*topology.Binding, err error) {
				copied, err = originals(ctx)
				return slices.Clone(copied), err
			}
			if err := m.bind(copies(remember))(ctx); err != nil || len(copied) == 0 {
				return err
			}
			if err := inOrder(ctx, awaitRouting, m.unbind(fixed(copied...))); err != nil {
				return err
			}
		}
		return fmt.Errorf("an application keeps binding the %s again", m.kind)
	}
}

func forEach(ctx context.Context, list bindingList, doing string, do func(*topology.Binding) error) error {
	bindings, err := list(ctx)
	if err != nil {
		return err
	}
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(broker.Workers)
	for _, b := range bindings {
		group.Go(func() error {
			if failed.Err() != nil {
				return context.Cause(failed)
			}
			if err := do(b); err != nil {
				return fmt.Errorf("%s %q: %w", doing, b, err)
			}
			return nil
		})
	}
	return group.Wait()
}
