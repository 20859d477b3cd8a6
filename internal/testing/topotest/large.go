package topotest

import (
	"fmt"

	"github.com/rmqtopo/rmqtopo/topology"
)

// Shape is a large vhost that must not take quadratic time.
type Shape struct {
	Name string
	// Build makes it with that many queues. The first binding is the one to edit in a diff.
	Build func(queues int) *topology.Vhost
}

// Shapes returns the usual workload and the awkward ones.
func Shapes() []Shape {
	return []Shape{
		{"usual", func(n int) *topology.Vhost { return editable(Usual(n)) }},
		{"one-topic", func(n int) *topology.Vhost {
			return editable(Workload{Exchanges: 1, Queues: n, QueuesPerDeadLetterExchange: n})
		}},
		{"own-dead-letter-queues", func(n int) *topology.Vhost { return onOneTopic(n/2, ownDeadLetterQueue) }},
		{"shared-wait-queue", func(n int) *topology.Vhost { return onOneTopic(n, sharedWaitQueue) }},
		{"own-wait-queues", func(n int) *topology.Vhost { return onOneTopic(n/2, ownWaitQueue) }},
		{"exchange-chain", func(n int) *topology.Vhost { return chain(n/10, false) }},
		{"alternate-chain", func(n int) *topology.Vhost { return chain(n/10, true) }},
	}
}

// editable puts a binding first whose key has a # to narrow.
func editable(w Workload) *topology.Vhost {
	v := w.vhost()
	v.Bindings[0], v.Bindings[1] = v.Bindings[1], v.Bindings[0]
	return v
}

type builder struct{ *topology.Vhost }

func (b builder) exchange(name string, kind topology.ExchangeType, arguments topology.Table) {
	b.Exchanges = append(b.Exchanges, &topology.Exchange{Name: name, Type: kind, Durable: true, Arguments: arguments})
}

func (b builder) queue(name string, arguments topology.Table) {
	b.Queues = append(b.Queues, &topology.Queue{Name: name, Type: topology.Classic, Durable: true, Arguments: arguments})
}

func (b builder) bind(source string, kind topology.Kind, destination, key string) {
	b.Bindings = append(b.Bindings, &topology.Binding{Source: source, Destination: destination, DestinationKind: kind, Key: key})
}

// failures declares what the dead letters of a service's queue need, and returns the queue's arguments.
type failures func(b builder, service int, queue string) topology.Table

// services binds a queue for each service with all the keys, which take the service's number.
func (b builder) services(count, exchanges int, keys []string, arguments failures) {
	for i := range exchanges {
		b.exchange(fmt.Sprint("events.", i), topology.Topic, nil)
	}
	for i := range count {
		name := fmt.Sprintf("service%d.work", i)
		for j, key := range keys {
			b.bind(fmt.Sprint("events.", (i+j)%exchanges), topology.KindQueue, name, fmt.Sprintf(key, i))
		}
		b.queue(name, arguments(b, i, name))
	}
}

// onOneTopic has keys that no two services share, so that a retry reaches only its own queue.
func onOneTopic(services int, arguments failures) *topology.Vhost {
	b := builder{&topology.Vhost{Name: "/"}}
	b.services(services, 1, []string{"service%d.order.#", "service%d.*.created", "service%d.user.*"}, arguments)
	b.exchange("dlx", topology.Topic, nil)
	return b.Vhost
}

func ownDeadLetterQueue(b builder, service int, queue string) topology.Table {
	b.queue(queue+".dead", nil)
	b.bind("dlx", topology.KindQueue, queue+".dead", fmt.Sprintf("service%d.#", service))
	return topology.Table{"x-message-ttl": int64(60_000), "x-dead-letter-exchange": "dlx"}
}

func sharedWaitQueue(b builder, i int, _ string) topology.Table {
	if i == 0 {
		b.queue("wait", topology.Table{"x-message-ttl": int64(5000), "x-dead-letter-exchange": "events.0"})
		b.bind("dlx", topology.KindQueue, "wait", "#")
	}
	return topology.Table{"x-dead-letter-exchange": "dlx"}
}

func ownWaitQueue(b builder, _ int, queue string) topology.Table {
	b.queue(queue+".wait", topology.Table{"x-message-ttl": int64(5000), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue})
	return topology.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue + ".wait"}
}

// chain leads through the exchanges, by bindings or as alternates, to one queue.
func chain(length int, byAlternates bool) *topology.Vhost {
	b := builder{&topology.Vhost{Name: "/"}}
	b.queue("end", nil)
	b.bind(fmt.Sprint("x", length-1), topology.KindQueue, "end", "order.#")
	for i := range length {
		name, next, arguments := fmt.Sprint("x", i), fmt.Sprint("x", i+1), topology.Table{}
		switch {
		case i == length-1:
		case byAlternates:
			arguments["alternate-exchange"] = next
			b.bind(name, topology.KindQueue, "end", name+".*")
		default:
			b.bind(name, topology.KindExchange, next, "order.#")
		}
		b.exchange(name, topology.Topic, arguments)
	}
	return b.Vhost
}
