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
		{"usual", func(n int) *topology.Vhost { return services(n, n/5, sharedDeadLetterQueue) }},
		{"one-topic", func(n int) *topology.Vhost { return services(n, 1, sharedDeadLetterQueue) }},
		{"own-dead-letter-queues", func(n int) *topology.Vhost { return services(n/2, 1, ownDeadLetterQueue) }},
		{"shared-wait-queue", func(n int) *topology.Vhost { return services(n, 1, sharedWaitQueue) }},
		{"own-wait-queues", func(n int) *topology.Vhost { return services(n/2, 1, ownWaitQueue) }},
		{"exchange-chain", func(n int) *topology.Vhost { return chain(n/10, false) }},
		{"alternate-chain", func(n int) *topology.Vhost { return chain(n/10, true) }},
	}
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

// services gives each queue three topic bindings, and has failures say what becomes of its dead letters.
func services(queues, exchanges int, failures func(b builder, i int, queue string) topology.Table) *topology.Vhost {
	b := builder{&topology.Vhost{Name: "/"}}
	for i := range exchanges {
		b.exchange(fmt.Sprint("events", i), topology.Topic, nil)
	}
	b.exchange("dlx", topology.Topic, nil)
	for i := range queues {
		name, source := fmt.Sprint("s", i), fmt.Sprint("events", i%exchanges)
		for _, key := range []string{".order.#", ".*.created", ".user.*"} {
			b.bind(source, topology.KindQueue, name, name+key)
		}
		b.queue(name, failures(b, i, name))
	}
	return b.Vhost
}

func sharedDeadLetterQueue(b builder, i int, _ string) topology.Table {
	if i == 0 {
		b.queue("dead", nil)
		b.bind("dlx", topology.KindQueue, "dead", "#")
	}
	return topology.Table{"x-message-ttl": int64(60_000), "x-dead-letter-exchange": "dlx"}
}

func ownDeadLetterQueue(b builder, _ int, queue string) topology.Table {
	b.queue(queue+".dead", nil)
	b.bind("dlx", topology.KindQueue, queue+".dead", queue+".#")
	return topology.Table{"x-message-ttl": int64(60_000), "x-dead-letter-exchange": "dlx"}
}

func sharedWaitQueue(b builder, i int, _ string) topology.Table {
	if i == 0 {
		b.queue("wait", topology.Table{"x-message-ttl": int64(5000), "x-dead-letter-exchange": "events0"})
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
