package soak

import (
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// ringMark begins the name of the queue that stands for the members of a consistent-hash exchange.
const ringMark = "one of "

// routes says where one topology sends a message.
type routes struct {
	vhost     *topology.Vhost
	simulator *simulate.Simulator
	// rings has the destinations of each consistent-hash exchange, by the queue that stands for them.
	rings map[string][]string
}

// newRoutes adds to the vhost the binding of a link that taps an exchange. It also routes each
// ring to one stand-in, as the member that a key goes to cannot be known.
func newRoutes(source *topology.Vhost, l *link) *routes {
	v := &topology.Vhost{Name: source.Name, Version: source.Version, Queues: slices.Clone(source.Queues), Policies: source.Policies}
	r := &routes{vhost: v, rings: map[string][]string{}}
	addQueue := func(name, exchange, key string) {
		v.Queues = append(v.Queues, &topology.Queue{Name: name, Type: topology.Classic, Durable: true})
		v.Bindings = append(v.Bindings, &topology.Binding{Source: exchange, Destination: name, DestinationKind: topology.KindQueue, Key: key})
	}
	hashes := map[string]bool{}
	for _, exchange := range source.Exchanges {
		if exchange.Type == topology.ConsistentHash {
			hashes[exchange.Name] = true
			exchange = &topology.Exchange{Name: exchange.Name, Type: topology.Fanout, Durable: true, Internal: exchange.Internal}
		}
		v.Exchanges = append(v.Exchanges, exchange)
	}
	for _, binding := range source.Bindings {
		if !hashes[binding.Source] {
			v.Bindings = append(v.Bindings, binding)
			continue
		}
		ring := ringMark + binding.Source
		if r.rings[ring] == nil {
			addQueue(ring, binding.Source, "")
		}
		r.rings[ring] = append(r.rings[ring], binding.Destination)
	}
	if l != nil && l.tapsExchange() {
		// An exchange that a link uses must outlast a prune.
		if !r.hasExchange(l.end) {
			v.Exchanges = append(v.Exchanges, &topology.Exchange{Name: l.end, Type: topology.Topic, Durable: true})
		}
		addQueue(farQueue, l.end, l.key)
	}
	r.simulator = simulate.New(topology.Resolve(v))
	return r
}

func (r *routes) hasExchange(name string) bool {
	return slices.ContainsFunc(r.vhost.Exchanges, func(e *topology.Exchange) bool { return e.Name == name })
}

// of returns the queues and rings that a message reaches.
func (r *routes) of(to address) []string {
	message := topology.Message{Exchange: to.exchange, Key: to.key, Headers: topology.Table{topicHeader: to.key}}
	return must(r.simulator.Run(topology.Scenario{Message: message})).Routed
}

// queuesOf returns the queues that a message may reach.
func (r *routes) queuesOf(to address) []string {
	var queues []string
	for _, name := range r.of(to) {
		queues = append(queues, r.members(name)...)
	}
	return queues
}

// members returns the queues that a name from [routes.of] stands for.
func (r *routes) members(name string) []string {
	if strings.HasPrefix(name, ringMark) {
		return r.rings[name]
	}
	return []string{name}
}

// addresses returns every key on every exchange that applications publish to.
func (r *routes) addresses() []address {
	var all []address
	for _, exchange := range []string{entryExchange, innerExchange, ringExchange, legacyExchange, deadExchange, jobExchange} {
		if !r.hasExchange(exchange) {
			continue
		}
		for _, key := range routingKeys {
			all = append(all, address{exchange: exchange, key: key})
		}
	}
	return all
}

func (r *routes) waysTo(queue string) []address {
	return slices.DeleteFunc(r.addresses(), func(to address) bool { return !slices.Contains(r.queuesOf(to), queue) })
}

// standIn returns the name under which [routes.of] gives the queue.
func (r *routes) standIn(queue string) string {
	for _, ring := range sortedNames(r.rings) {
		if slices.Contains(r.rings[ring], queue) {
			return ring
		}
	}
	return queue
}
