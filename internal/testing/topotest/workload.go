package topotest

import (
	"fmt"
	"strings"

	"github.com/rmqtopo/rmqtopo/topology"
)

// Workload is the topology of docs/performance.md: classic queues, each with a TTL, a dead-letter
// exchange and three topic bindings.
type Workload struct {
	Exchanges, Queues int
	// QueuesPerDeadLetterExchange says how many queues share one.
	QueuesPerDeadLetterExchange int
	Policies                    int
	// Chained binds each exchange to the one before.
	Chained bool
}

// Usual returns the workload with that many queues, which must be a multiple of 100.
func Usual(queues int) Workload {
	return Workload{Exchanges: queues / 5, Queues: queues, QueuesPerDeadLetterExchange: 100}
}

func (w Workload) vhost() *topology.Vhost {
	b := builder{&topology.Vhost{Name: "/"}}
	deadLetterExchanges := w.Queues / w.QueuesPerDeadLetterExchange
	for i := range deadLetterExchanges {
		b.queue(fmt.Sprint("dead.", i), nil)
	}
	keys := []string{"service%d.*.created", "service%d.order.#", "*.service%d.#"}
	b.services(w.Queues, w.Exchanges, keys, func(_ builder, service int, _ string) topology.Table {
		return topology.Table{"x-message-ttl": int64(60_000), "x-dead-letter-exchange": fmt.Sprint("dlx.", service%deadLetterExchanges)}
	})
	for i := range deadLetterExchanges {
		b.exchange(fmt.Sprint("dlx.", i), topology.Topic, nil)
		b.bind(fmt.Sprint("dlx.", i), topology.KindQueue, fmt.Sprint("dead.", i), "#")
	}
	for i := 1; w.Chained && i < w.Exchanges; i++ {
		b.bind(fmt.Sprint("events.", i-1), topology.KindExchange, fmt.Sprint("events.", i), "#")
	}
	for i := range w.Policies {
		b.Policies = append(b.Policies, &topology.Policy{
			Name: fmt.Sprint("cap", i), Pattern: fmt.Sprintf(`^service%d\d\.`, i), ApplyTo: "queues", Priority: float64(i),
			Definition: topology.Table{"max-length": int64(100_000)},
		})
	}
	return b.Vhost
}

// YAML returns the workload as a file whose vhost is $VHOST. It does not use the writer in
// topology, so that a change of layout there does not change what the benchmarks read.
func (w Workload) YAML() string {
	vhost := w.vhost()
	bindings := map[string]string{}
	for _, b := range vhost.Bindings {
		if bindings[b.Destination] == "" {
			bindings[b.Destination] = "    bindings:\n"
		}
		bindings[b.Destination] += fmt.Sprintf("      - {exchange: %s, key: '%s'}\n", b.Source, b.Key)
	}
	var text strings.Builder
	text.WriteString("version: 1\nvhost: ${VHOST:-bench}\nexchanges:\n")
	for _, x := range vhost.Exchanges {
		fmt.Fprintf(&text, "  %s:\n    type: %s\n%s", x.Name, x.Type, bindings[x.Name])
	}
	text.WriteString("queues:\n")
	for _, q := range vhost.Queues {
		fmt.Fprintf(&text, "  %s:\n", q.Name)
		if ttl, expires := q.Arguments["x-message-ttl"].(int64); expires {
			fmt.Fprintf(&text, "    type: %s\n    message_ttl: %ds\n    dead_letter: {exchange: %s}\n", q.Type, ttl/1000, q.Arguments["x-dead-letter-exchange"])
		}
		text.WriteString(bindings[q.Name])
	}
	text.WriteString("policies:\n")
	for _, p := range vhost.Policies {
		fmt.Fprintf(&text, "  %s: {pattern: '%s', apply_to: %s, priority: %g, definition: {max-length: %d}}\n", p.Name, p.Pattern, p.ApplyTo, p.Priority, p.Definition["max-length"])
	}
	return text.String()
}
