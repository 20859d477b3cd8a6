package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/topology"
)

// exchangeMigration has a twin route as the old exchange did. While the exchange has only some
// of its bindings, a message must not go to just those: so whatever matches one goes to the twin
// as well, by a scaffolding binding, and whatever matches none goes there as to an alternate.
type exchangeMigration struct {
	*migration
	before, want, current *topology.Exchange
	outgoing              []*topology.Binding
	checker               *Checker
}

// ReplaceExchange gives an existing exchange a new form, with its bindings in both directions,
// or finishes doing so. Outgoing are bindings from it that the new form needs from its first
// moment. It gives up as [ReplaceQueue] does. The caller holds the vhost's lock.
func ReplaceExchange(ctx context.Context, w *broker.Writer, vhost string, want *topology.Exchange, outgoing []*topology.Binding, options Options) error {
	m, err := begin(ctx, w, vhost, object{topology.KindExchange, want.Name}, options)
	if err != nil {
		return err
	}
	x := &exchangeMigration{migration: m, want: want, outgoing: outgoing}
	x.before = find(m.logical.Vhost.Exchanges, func(e *topology.Exchange) bool { return e.Name == want.Name })
	if x.before == nil {
		return fmt.Errorf("exchange %q: %w", want.Name, broker.ErrNotFound)
	}
	after := m.logical.Whole()
	after.Exchanges[slices.Index(after.Exchanges, x.before)] = want
	// The plan has refused unless the bindings that the new type rejects are on their way out.
	after.Bindings = slices.DeleteFunc(after.Bindings, func(b *topology.Binding) bool { return b.Source == want.Name && !m.accepts(want, b) })
	x.checker = NewChecker(Evidence{Live: m.logical, Unfinished: m.unfinished, After: topology.Resolve(after)})

	var refusal error
	stale := m.foundExchange(want.Name) != nil && !x.before.SameDeclaration(want)
	if stale {
		refusal = m.refusal(x.checker.Exchange(want.Name))
	}
	return m.run(ctx, x, Unfinished{Kind: m.kind, Name: m.name, Exchange: x.before}, stale, refusal)
}

// accepts reports whether the broker would take the binding on that form of its source.
func (m *migration) accepts(source *topology.Exchange, b *topology.Binding) bool {
	return len(b.Refusals(source.Type, m.found.Vhost.Version)) == 0
}

func (x *exchangeMigration) prepare(ctx context.Context) error {
	twin := &topology.Exchange{Name: x.twin(), Type: x.before.Type, Durable: true, Internal: true, Arguments: topology.Table{}}
	maps.Copy(twin.Arguments, x.before.Arguments)
	// As its own alternate it has none, whatever a policy says.
	twin.Arguments[setting.AlternateExchange] = x.twin()
	if alternate := x.checker.live.Exchange(x.name).AlternateExchange; alternate.Set {
		twin.Arguments[setting.AlternateExchange] = alternate.Value
	}
	if err := x.declareExchanges(ctx, twin); err != nil || x.foundExchange(x.name) != nil {
		return err
	}
	return x.overridePolicy(ctx) // the new form may differ from the one that the last run wanted
}

// overridePolicy sends to the twin whatever the exchange does not route.
func (x *exchangeMigration) overridePolicy(ctx context.Context) error {
	var feeds []*topology.Binding
	for _, alternate := range alternateArguments(x.before, x.want) {
		if x.checker.canFeedTwin(alternate, x.name) {
			feeds = append(feeds, &topology.Binding{Source: alternate, Destination: x.twin(), DestinationKind: topology.KindExchange, Key: alternateKey})
		}
	}
	// Under a tie, the check has made sure that the policies agree on all that an exchange reads.
	definition, _ := currentDefinition(x.checker.live.Exchange(x.name).Policy)
	definition[setting.AlternateExchange] = x.twin()
	if err := x.putOverride(ctx, definition); err != nil {
		return err
	}
	return inOrder(ctx, x.bind(fixed(feeds...)), awaitRouting)
}

// renamed changes either end from one exchange to another.
func (list bindingList) renamed(from, to string) bindingList {
	return list.changed(func(b *topology.Binding) {
		if b.Source == from {
			b.Source = to
		}
		if b.Destination == from && b.DestinationKind == topology.KindExchange {
			b.Destination = to
		}
	})
}

// scaffolding has the exchange send to the twin whatever matches one of the bindings.
// A consistent-hash exchange needs none: with any binding at all, it routes every message.
func (x *exchangeMigration) scaffolding(exchange *topology.Exchange, bindings bindingList) bindingList {
	if exchange.Type == topology.ConsistentHash {
		return fixed()
	}
	return bindings.into(topology.KindExchange, x.twin())
}

func (x *exchangeMigration) retire(ctx context.Context) error {
	outgoing := x.bindingsFrom(x.name).without(func(b *topology.Binding) bool { return b.Destination == x.twin() })
	incoming := x.bindingsInto(topology.KindExchange, x.name).without(func(b *topology.Binding) bool { return b.Source == x.name })
	toTwin := func(list bindingList) bindingList { return list.renamed(x.name, x.twin()) }
	if err := x.step(ctx, "copying its bindings to a twin", x.bind(toTwin(outgoing)), x.overridePolicy); err != nil {
		return err
	}
	// A delete removes bindings one by one, in full view of publishers. So they are taken off first.
	withScaffolding := func(list bindingList) bindingList {
		return func(ctx context.Context) ([]*topology.Binding, error) {
			bindings, err := list(ctx)
			copies, _ := toTwin(fixed(bindings...))(ctx)
			scaffolding, _ := x.scaffolding(x.before, fixed(bindings...))(ctx)
			return append(copies, scaffolding...), err
		}
	}
	if err := x.step(ctx, "routing through the twin", x.transfer(incoming, toTwin), x.transfer(outgoing, withScaffolding), awaitRouting); err != nil {
		return err
	}
	return x.step(ctx, "swapping the exchange", x.transfer(incoming, toTwin), x.transfer(outgoing, withScaffolding),
		func(ctx context.Context) error { return x.deleteExchanges(ctx, x.name) })
}

func (x *exchangeMigration) declare(ctx context.Context, old bool) error {
	x.current = x.want
	if old {
		x.current = x.before
	}
	return x.w.EnsureExchange(ctx, x.vhost, x.current)
}

func (x *exchangeMigration) isWanted(ctx context.Context) (bool, error) {
	current, err := x.w.Exchange(ctx, x.vhost, x.name)
	if err != nil {
		return false, err
	}
	x.current = current
	return current.SameDeclaration(x.want), nil
}

func (x *exchangeMigration) restore(ctx context.Context) error {
	remembered := x.bindingsFrom(x.twin()).renamed(x.twin(), x.name).without(func(b *topology.Binding) bool { return !x.accepts(x.current, b) })
	added := fixed()
	if x.current.SameDeclaration(x.want) {
		added = fixed(x.outgoing...)
	}
	bindAdded := func(ctx context.Context) error {
		return forEach(ctx, added, "binding", func(b *topology.Binding) error {
			// A destination that is missing is in a migration of its own, and is bound after that.
			if err := x.bindOne(ctx, b); !errors.Is(err, broker.ErrNotFound) {
				return err
			}
			return nil
		})
	}
	intoTwin := x.bindingsInto(topology.KindExchange, x.twin())
	upstream := intoTwin.without(func(b *topology.Binding) bool { return b.Source == x.twin() || isScaffolding(b, x.name) })
	if err := x.step(ctx, "putting its bindings back",
		x.bind(x.scaffolding(x.current, remembered)), x.bind(x.scaffolding(x.current, added)), awaitRouting,
		x.bind(remembered), bindAdded, awaitRouting,
		x.transfer(upstream, func(list bindingList) bindingList { return list.renamed(x.twin(), x.name) }),
	); err != nil {
		return err
	}
	return x.step(ctx, "removing temporary objects",
		func(ctx context.Context) error { return x.deletePolicy(ctx, x.override()) },
		x.unbind(intoTwin.without(func(b *topology.Binding) bool { return !isScaffolding(b, x.name) })), awaitRouting, x.discardParts)
}

func (x *exchangeMigration) discardParts(ctx context.Context) error {
	return x.deleteExchanges(ctx, x.twin(), x.record())
}
