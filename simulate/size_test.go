package simulate_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// repeated builds a topology from a line for each number below n, which the line gets as
// its first value, with its successor as the second.
func repeated(tb testing.TB, head string, n int, line string) *topology.Resolved {
	tb.Helper()
	text := []string{"version: 1", head}
	for i := range n {
		text = append(text, fmt.Sprintf(line, i, i+1))
	}
	return topology.Resolve(parse(tb, "4.2", strings.Join(text, "\n")))
}

// diamonds has 2^n ways from the first fanout to the last.
func diamonds(tb testing.TB, n int) *topology.Resolved {
	tb.Helper()
	return repeated(tb, "", n, `---
version: 1
exchanges: {x%[1]d: {type: fanout}}
queues:
  a%[1]d: {message_ttl: 1s, dead_letter: {exchange: x%[2]d}, bindings: [{exchange: x%[1]d}]}
  b%[1]d: {message_ttl: 1s, dead_letter: {exchange: x%[2]d}, bindings: [{exchange: x%[1]d}]}`)
}

func TestExploreGrowsWithStates(t *testing.T) {
	const layers = 40
	trace, err := simulate.New(diamonds(t, layers)).Explore(topology.Message{Exchange: "x0"})
	if err != nil || len(trace.Uncertain) > 0 || len(trace.Steps) > 30*layers {
		t.Fatalf("%d steps, %v, %v", len(trace.Steps), trace.Uncertain, err)
	}
	if !strings.HasPrefix(trace.Summary, "The message can be lost in 4 ways") {
		t.Error(trace.Summary)
	}
}

// The same queue is safe after a rejection and a trap after an expiry, so these are two states.
func TestExploreKeepsThePastThatMatters(t *testing.T) {
	simulator, test := withTest(t, "", strings.Replace(retryLoop, "q: {", "q: {message_ttl: 1h, ", 1), toQ+", expect: {queues: []}")
	trace, err := simulator.Explore(test.Scenario.Message)
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(trace.Summary, "cycles back to q") || !strings.Contains(trace.Summary, "cycles back to wait") {
		t.Error(trace.Summary)
	}
}

func TestEveryRunEnds(t *testing.T) {
	trace, err := simulate.New(diamonds(t, 40)).Run(topology.Scenario{Message: topology.Message{Exchange: "x0"}})
	if err != nil || len(trace.Uncertain) != 1 || trace.Uncertain[0].Kind != simulate.UncertainLimit {
		t.Errorf("copies that double 40 times: %v, %v", trace.Uncertain, err)
	}

	storm := repeated(t, "queues:", 12, "  q%[1]d: {dead_letter: {exchange: amq.fanout}, bindings: [{exchange: amq.fanout}]}")
	scenario := topology.Scenario{Message: topology.Message{Exchange: "amq.fanout"}, Reject: map[string]int{}}
	for _, queue := range storm.Queues {
		scenario.Reject[queue.Name] = topology.EveryTime
	}
	if trace, err = simulate.New(storm).Run(scenario); err != nil || len(trace.Loops) != 12 || len(trace.Uncertain) > 0 {
		t.Errorf("queues that reject into each other: %v, %v, %v", trace.Loops, trace.Uncertain, err)
	}
}

// Each shape runs at two sizes, ten times apart, with its index built anew every time.
func BenchmarkAwkwardShapes(b *testing.B) {
	for _, shape := range []struct {
		name, head, line string
		size             int
		message          topology.Message
	}{
		{"one topic exchange", "queues:", "  q%[1]d: {bindings: [{exchange: amq.topic, keys: [a%[1]d.*, '#.b%[1]d', c.%[2]d.#]}]}", 10_000, topology.Message{Exchange: "amq.topic", Key: "no.such"}},
		{"one dead-letter exchange", "queues:", "  q%[1]d: {message_ttl: 1s, dead_letter: {exchange: amq.direct, routing_key: dead}, bindings: [{exchange: amq.fanout}, {exchange: amq.direct, key: k%[2]d}]}", 10_000, topology.Message{Exchange: "amq.fanout"}},
		{"chain of exchanges", "exchanges:\n  x0: {type: fanout}", "  x%[2]d: {type: fanout, bindings: [{exchange: x%[1]d}]}", 1000, topology.Message{Exchange: "x0"}},
		{"chain of queues", "queues:", "  q%[1]d: {message_ttl: 1s, dead_letter: {queue: q%[2]d}}", 1000, topology.Message{Key: "q0"}},
	} {
		for _, size := range []int{shape.size / 10, shape.size} {
			resolved := repeated(b, shape.head, size, shape.line)
			b.Run(fmt.Sprintf("run/%s/%d", shape.name, size), func(b *testing.B) {
				for b.Loop() {
					if _, err := simulate.New(resolved).Run(topology.Scenario{Message: shape.message}); err != nil {
						b.Fatal(err)
					}
				}
			})
			b.Run(fmt.Sprintf("explore/%s/%d", shape.name, size), func(b *testing.B) {
				for b.Loop() {
					if _, err := simulate.New(resolved).Explore(shape.message); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func TestWaitingCopiesStopAtTheLimitToo(t *testing.T) {
	const queues, limit = 1000, 60_000
	storm := repeated(t, "queues:", queues, "  q%[1]d: {message_ttl: 1s, dead_letter: {exchange: amq.fanout}, bindings: [{exchange: amq.fanout}]}")
	trace, err := simulate.New(storm).Run(topology.Scenario{Message: topology.Message{Exchange: "amq.fanout"}})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(trace.Uncertain, func(u simulate.Uncertainty) bool { return u.Kind == simulate.UncertainLimit }) {
		t.Errorf("the trace does not say that it stops: %v", trace.Uncertain)
	}
	// Each copy that is on its way at the limit takes a step more to say so.
	if len(trace.Steps) > 3*limit {
		t.Errorf("the trace has %d steps", len(trace.Steps))
	}
}
