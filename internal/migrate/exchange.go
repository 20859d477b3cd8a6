package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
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
	// feeders are the queues that dead-letter into it. They are nil if none is held still.
	feeders *group
	// shut is set if a fence could not be lifted.
	shut error
}

// ReplaceExchange gives an existing exchange a new form, with its bindings in both directions,
// or finishes doing so. Outgoing are bindings from it that the new form needs from its first
// moment. It gives up as [ReplaceQueues] does. The caller holds the vhost's lock.
func ReplaceExchange(ctx context.Context, w *broker.Writer, vhost string, want *topology.Exchange, outgoing []*topology.Binding, options Options) error {
	s, err := openSite(ctx, w, vhost, options)
	if err != nil {
		return err
	}
	m := s.begin(object{topology.KindExchange, want.Name}, options.Progress)
	x := &exchangeMigration{migration: m, want: want, outgoing: outgoing}
	x.before = find(m.logical.Vhost.Exchanges, func(e *topology.Exchange) bool { return e.Name == want.Name })
	if x.before == nil {
		return fmt.Errorf("exchange %q: %w", want.Name, broker.ErrNotFound)
	}
	after := m.logical.Whole()
	after.Exchanges[slices.Index(after.Exchanges, x.before)] = want
	// The plan has refused unless the bindings that the new type rejects are on their way out.
	after.Bindings = slices.DeleteFunc(after.Bindings, func(b *topology.Binding) bool { return b.Source == want.Name && !m.accepts(want, b) })
	if x.checker, err = s.newChecker(ctx, after, nil); err != nil {
		return err
	}

	var refusal error
	stale := m.foundExchange(want.Name) != nil && !x.before.SameDeclaration(want)
	if stale {
		refusal = m.refusal(x.checker.Exchange(want.Name))
	}
	if !m.resumed && (!stale || refusal != nil) {
		return refusal
	}
	err = x.run(ctx, stale, refusal)
	return errors.Join(x.shut, err)
}

func (x *exchangeMigration) run(ctx context.Context, stale bool, failure error) error {
	opened, err := x.open(ctx, x, Unfinished{Kind: x.kind, Name: x.name, Exchange: x.before})
	if err != nil && opened {
		return leftUnfinished(ctx, err)
	}
	if err != nil {
		return err
	}
	if stale && failure == nil {
		defer x.watchAlarms(ctx)()
		failure = x.retire(ctx)
	}
	failure, obstacle := x.ensureDeclared(ctx, x, failure)
	if obstacle == nil {
		obstacle = x.restore(ctx)
	}
	if x.feeders == nil {
		return x.outcome(ctx, failure, obstacle)
	}
	x.feeders.obstacle = cmp.Or(x.feeders.obstacle, obstacle)
	x.feeders.finish(ctx)
	return cmp.Or(x.outcome(ctx, failure, obstacle), x.feeders.outcomeOfHeld(ctx))
}

// findFeeders gathers the queues whose dead letters would be lost while the exchange is missing.
func (x *exchangeMigration) findFeeders() {
	sources := those(x.checker.deadLetteringInto(x.name), x.checker.holdsFeedersFor)
	held := x.checker.holdOf(sources).queues
	if len(held) == 0 {
		return
	}
	x.feeders = &group{site: x.site, checker: x.checker, exchange: x, atRisk: sources}
	for _, name := range held {
		x.feeders.hold(name, x.object, x.report)
	}
	x.queuesAtOnce = len(held)
}

func (x *exchangeMigration) retire(ctx context.Context) error {
	x.findFeeders()
	g := x.feeders
	if g == nil {
		return inOrder(ctx, x.routeThroughTwin, x.swap)
	}
	var f *fence
	if x.DisconnectClients {
		f, g.failure = x.prepareFence(ctx, x.checker)
		if g.failure != nil {
			return g.failure
		}
		defer f.reserve.Close()
	}
	g.open(ctx)
	if !g.goesOn() {
		return cmp.Or(g.obstacle, g.failure)
	}
	err := inOrder(ctx, g.divert, x.routeThroughTwin)
	if f == nil {
		return g.swapAmongClients(ctx, err)
	}
	if err != nil {
		return err
	}
	if err := g.moveBulk(ctx); err != nil {
		return err
	}
	x.shut = f.swapBehind(ctx, []*group{g})
	return g.failure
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
	definition, _ := effective.DefinitionInForce(x.checker.live.Exchange(x.name).Policy)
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

func (x *exchangeMigration) bindingsOut() bindingList {
	return x.bindingsFrom(x.name).without(func(b *topology.Binding) bool { return b.Destination == x.twin() })
}

func (x *exchangeMigration) toTwin(list bindingList) bindingList {
	return list.renamed(x.name, x.twin())
}

// handOver takes the bindings off, as a delete removes them one by one, in full view of publishers.
func (x *exchangeMigration) handOver(ctx context.Context) error {
	incoming := x.bindingsInto(topology.KindExchange, x.name).without(func(b *topology.Binding) bool { return b.Source == x.name })
	withScaffolding := func(list bindingList) bindingList {
		return func(ctx context.Context) ([]*topology.Binding, error) {
			bindings, err := list(ctx)
			copies, _ := x.toTwin(fixed(bindings...))(ctx)
			scaffolding, _ := x.scaffolding(x.before, fixed(bindings...))(ctx)
			return append(copies, scaffolding...), err
		}
	}
	return inOrder(ctx, x.transfer(incoming, x.toTwin), x.transfer(x.bindingsOut(), withScaffolding))
}

func (x *exchangeMigration) routeThroughTwin(ctx context.Context) error {
	if err := x.step(ctx, "copying its bindings to a twin", x.bind(x.toTwin(x.bindingsOut())), x.overridePolicy); err != nil {
		return err
	}
	return x.step(ctx, "routing through the twin", x.handOver, awaitRouting)
}

func (x *exchangeMigration) swap(ctx context.Context) error {
	return x.step(ctx, "swapping the exchange", x.handOver, func(ctx context.Context) error { return x.deleteExchanges(ctx, x.name) })
}

// throughRelay gives a binding into a diverted queue to its relay. Made directly, it would bring second copies.
func (x *exchangeMigration) throughRelay(b *topology.Binding) {
	if b.DestinationKind != topology.KindQueue {
		return
	}
	relay := partsOf(topology.KindQueue, b.Destination).relay()
	if x.foundExchange(relay) != nil || x.feeders != nil && slices.ContainsFunc(x.feeders.opened(), func(q *queueMigration) bool { return q.name == b.Destination }) {
		b.DestinationKind, b.Destination = topology.KindExchange, relay
	}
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
		added = fixed(x.outgoing...).changed(x.throughRelay)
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
