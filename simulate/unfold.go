package simulate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/flow"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

// An unfolding is one side of a routing diff as a single vhost with no links. In it, each exchange that
// links lead to is copied once for each way of getting there, as an internal exchange that routes as
// the original does for messages that have come that way. Policies are folded into arguments.
type unfolding struct {
	web   *link.Web
	vhost *topology.Vhost
	commonGround
	made    map[string]bool
	pending []func()
	// bypassed are the queues that messages are taken to pass straight through.
	bypassed  map[link.QueueID]bool
	undecided []Undecided
	// keepsEntry is true if some shovel publishes each message to the exchange that it came by.
	keepsEntry bool
}

type origin struct {
	vhost, name string
	// leavesFor is set instead for a link's destination outside the input.
	leavesFor string
}

// way is how messages have come to a vhost, as far as that decides where they go there.
type way struct {
	site *link.Site
	// own is true for what is published in the vhost of the diff.
	own bool
	// key, unless nil, is one that a shovel has given them all.
	key *string
	// left are the vhosts that they have left by federation, and entry is the exchange that they were published to.
	left  []string
	entry string
}

const (
	// byNameStandIn is for the default exchange, which can have no bindings.
	byNameStandIn = flow.MadeUp + "by name"
	// newByNameStandIn is the same for new queues. It is internal, since it is no news that their names lead to them.
	newByNameStandIn = flow.MadeUp + "by new name"
	// deadEndExchange is where a binding leads that matches, and takes the message nowhere.
	deadEndExchange = flow.MadeUp + "nowhere"
	// maxUnfolded bounds the made-up objects, which a mesh of links multiplies.
	maxUnfolded = 20_000
)

func unfold(web *link.Web, both commonGround) *unfolding {
	home := web.Home.Declared
	u := &unfolding{
		web: web, commonGround: both, made: map[string]bool{}, bypassed: map[link.QueueID]bool{},
		vhost:      &topology.Vhost{Name: home.Vhost.Name, Version: home.Version, Publishers: slices.Clone(home.Vhost.Publishers), Tests: home.Vhost.Tests},
		keepsEntry: slices.ContainsFunc(web.Links, func(l *link.Link) bool { return l.To.Kind == "" }),
	}
	u.vhost.Exchanges = []*topology.Exchange{{Name: deadEndExchange, Type: topology.Fanout, Internal: true}}
	own := way{site: web.Home, own: true}
	for _, queue := range web.Home.Resolved().Queues {
		u.addOwnQueue(queue)
	}
	for _, exchange := range web.Home.Resolved().Exchanges {
		if exchange.Name != "" {
			own.entry = exchange.Name
			u.addExchange(own, exchange.Name, exchange)
		}
	}
	own.entry = ""
	for _, standIn := range []string{byNameStandIn, newByNameStandIn} {
		u.addByName(own, standIn, u.queuesBehind(standIn))
	}
	for _, publisher := range home.Vhost.Publishers {
		if publisher.Exchange == "" {
			standIn := *publisher
			standIn.Exchange = byNameStandIn
			u.vhost.Publishers = append(u.vhost.Publishers, &standIn)
		}
	}
	for ; len(u.pending) > 0; u.pending = u.pending[1:] {
		u.pending[0]()
	}
	return u
}

func (u *unfolding) addOwnQueue(queue *topology.QueueSettings) {
	folded := *queue.Queue
	folded.Arguments, folded.UnlimitedDeliveries = topology.Table{}, queue.Type == topology.Quorum && !queue.DeliveryLimit.Set
	for key, value := range effective.OfQueue(queue) {
		if value.Set {
			folded.Arguments[setting.Argument(key)] = value.Value
		}
	}
	if target, byName := effective.DeadLetterQueue(queue); byName && u.standIns[target] != "" {
		folded.Arguments[setting.Argument(setting.DeadLetterExchange)] = u.standIns[target]
	}
	u.vhost.Queues = append(u.vhost.Queues, &folded)
}

// exchange returns the name under which messages that come that way find the exchange.
func (u *unfolding) exchange(w way, name string) string {
	if w.own {
		return name
	}
	if !u.keepsEntry {
		w.entry = ""
	}
	parts := []string{w.site.Name, name, w.entry, joinExactly(w.left)}
	if w.key != nil {
		parts = append(parts, *w.key)
	}
	copyName, original := flow.MadeUp+joinExactly(parts), w.site.Resolved().Exchange(name)
	switch {
	case original == nil:
		return deadEndExchange
	case u.made[copyName]:
		return copyName
	case len(u.made) > maxUnfolded:
		u.undecided = append(u.undecided, Undecided{w.site.Name, topology.KindExchange, name, UncertainLimit})
		return deadEndExchange
	}
	u.made[copyName], u.origins[copyName] = true, origin{vhost: w.site.Name, name: name}
	u.pending = append(u.pending, func() {
		if name == "" {
			u.addByName(w, copyName, queueNames(w.site))
		} else {
			u.addExchange(w, copyName, original)
		}
	})
	return copyName
}

func queueNames(site *link.Site) []string {
	return group.Names(site.Resolved().Queues, func(q *topology.QueueSettings) string { return q.Name })
}

func (u *unfolding) addByName(w way, name string, queues []string) {
	byName := &topology.ExchangeSettings{Exchange: &topology.Exchange{Type: topology.Direct, Internal: name == newByNameStandIn}}
	for _, queue := range queues {
		if w.site.Resolved().Queue(queue) != nil {
			byName.Bindings = append(byName.Bindings, &topology.Binding{Key: queue, Destination: queue, DestinationKind: topology.KindQueue})
		}
	}
	u.addExchange(w, name, byName)
}

func (u *unfolding) addExchange(w way, name string, original *topology.ExchangeSettings) {
	exchange := *original.Exchange
	exchange.Name, exchange.Internal, exchange.Arguments = name, original.Internal || !w.own, topology.Table{}
	maps.Copy(exchange.Arguments, original.Arguments)
	delete(exchange.Arguments, setting.AlternateExchange)
	if alternate := original.AlternateExchange; alternate.Set && alternate.Value != "" {
		exchange.Arguments[setting.AlternateExchange] = u.exchange(w, alternate.Value)
	}
	// Where all messages have one key, the bindings that admit it take them all.
	algorithm := original.RoutesAs()
	isDecided := w.key != nil && (algorithm == topology.Direct || algorithm == topology.Topic)
	if isDecided {
		exchange.Type = topology.Fanout
	}
	u.vhost.Exchanges = append(u.vhost.Exchanges, &exchange)

	bind := func(binding *topology.Binding, destinations func() []flow.Place) {
		if isDecided && !routing.AdmitsKey(algorithm, binding.Key, *w.key) {
			return
		}
		for _, to := range destinations() {
			u.vhost.Bindings = append(u.vhost.Bindings, &topology.Binding{Source: name, Destination: to.Name, DestinationKind: to.Kind, Key: binding.Key, Arguments: binding.Arguments})
		}
	}
	for _, binding := range original.Bindings {
		if !slices.Contains(u.linksOwn[w.site.Name], binding.ID()) {
			bind(binding, func() []flow.Place { return u.destinationsOf(w, binding) })
		}
	}
	for _, tap := range w.site.Taps(original.Name) {
		bind(tap.Binding, func() []flow.Place { return []flow.Place{u.beyond(w, tap.Link)} })
	}
}

func (u *unfolding) destinationsOf(w way, binding *topology.Binding) (places []flow.Place) {
	if binding.DestinationKind == topology.KindExchange {
		return []flow.Place{{Kind: topology.KindExchange, Name: u.exchange(w, binding.Destination)}}
	}
	queue := w.site.Resolved().Queue(binding.Destination)
	for _, shovel := range w.site.Shovels(queue.Name) {
		places = append(places, u.beyond(w, shovel))
	}
	// A shovel's source stays a destination if it keeps the message too, or has dead letters to compare.
	if len(places) > 0 && queue.Type != topology.Stream && !queue.DeadLetterExchange.Set {
		u.bypassed[link.QueueID{Vhost: w.site.Name, Name: queue.Name}] = true
		return places
	}
	if w.site == u.web.Home {
		return append(places, flow.Place{Kind: topology.KindQueue, Name: queue.Name})
	}
	return append(places, u.farQueue(origin{vhost: w.site.Name, name: queue.Name}))
}

func (u *unfolding) farQueue(o origin) flow.Place {
	name := flow.MadeUp + "queue" + joinExactly([]string{o.vhost, o.name, o.leavesFor})
	if !u.made[name] {
		u.made[name], u.origins[name] = true, o
		u.vhost.Queues = append(u.vhost.Queues, &topology.Queue{Name: name, Type: topology.Classic, Durable: true})
	}
	return flow.Place{Kind: topology.KindQueue, Name: name}
}

// beyond gives where a link takes the messages that come that way.
func (u *unfolding) beyond(w way, l *link.Link) flow.Place {
	to := u.web.SiteOf(l.To)
	if to == nil {
		return u.farQueue(origin{leavesFor: l.Destination()})
	}
	if l.Converts() || w.own && l.To.Kind == "" && isFedByExchanges(w.site.Resolved(), w.entry) {
		u.undecided = append(u.undecided, Undecided{l.Vhost, l.Kind, l.Name, UncertainLink})
	}
	target, key := l.Target(w.entry)
	next := way{site: to, key: cmp.Or(key, w.key), left: w.left, entry: target}
	if l.IsFederation() {
		next.left = append(slices.Clone(w.left), w.site.Name)
	}
	if entry := to.Resolved().Exchange(target); !l.Admits(w.left) || entry == nil || entry.Internal {
		return flow.Place{Kind: topology.KindExchange, Name: deadEndExchange}
	}
	return flow.Place{Kind: topology.KindExchange, Name: u.exchange(next, target)}
}

// isFedByExchanges reports whether a message in the exchange may have been published to another one.
func isFedByExchanges(vhost *topology.Resolved, name string) bool {
	feeders := effective.FeedersByExchange(vhost)[name]
	return len(feeders.AlternateOf)+len(feeders.BoundTo) > 0
}
