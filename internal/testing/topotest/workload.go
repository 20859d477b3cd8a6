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
	// Templated is how many of the queues, from the last, the file declares through a template.
	Templated int
	// Shovels each take from a queue of their own, and all lead to one archive.
	Shovels int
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
	if w.Shovels > 0 {
		b.queue("archive", nil)
	}
	for i := range w.Shovels {
		b.queue(fmt.Sprint("outbox.", i), nil)
		b.bind(fmt.Sprint("events.", i%w.Exchanges), topology.KindQueue, fmt.Sprint("outbox.", i), fmt.Sprintf("audit%d.#", i))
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
	templated := map[string]bool{}
	for i := w.Queues - w.Templated; i < w.Queues; i++ {
		templated[fmt.Sprintf("service%d.work", i)] = true
	}
	for _, q := range vhost.Queues {
		if templated[q.Name] {
			continue
		}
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
	w.writeUses(&text)
	w.writeShovels(&text)
	return text.String()
}

const serviceTemplate = `templates:
  service:
    params: {first: null, second: null, third: null, dlx: null}
    queues:
      ${name}.work:
        type: classic
        message_ttl: 60s
        dead_letter: {exchange: '${dlx}'}
        bindings:
          - {exchange: '${first}', key: '${name}.*.created'}
          - {exchange: '${second}', key: '${name}.order.#'}
          - {exchange: '${third}', key: '*.${name}.#'}
`

func (w Workload) writeUses(text *strings.Builder) {
	if w.Templated > 0 {
		text.WriteString(serviceTemplate + "use:\n  service:\n")
	}
	for i := w.Queues - w.Templated; i < w.Queues; i++ {
		fmt.Fprintf(text, "    service%d: {first: events.%d, second: events.%d, third: events.%d, dlx: dlx.%d}\n",
			i, i%w.Exchanges, (i+1)%w.Exchanges, (i+2)%w.Exchanges, i%(w.Queues/w.QueuesPerDeadLetterExchange))
	}
}

func (w Workload) writeShovels(text *strings.Builder) {
	if w.Shovels > 0 {
		text.WriteString("shovels:\n")
	}
	for i := range w.Shovels {
		fmt.Fprintf(text, "  archive.%[1]d: {from: {queue: outbox.%[1]d}, to: {queue: archive}}\n", i)
	}
}
