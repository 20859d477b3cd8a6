package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// workload is a topology of classic queues, each with a TTL, a dead-letter exchange and
// three topic bindings.
type workload struct {
	exchanges, queues int
	// queuesPerDeadLetterExchange says how many queues share one.
	queuesPerDeadLetterExchange int
	policies                    int
	// chained binds each exchange to the one before.
	chained bool
}

var (
	small = workload{exchanges: 200, queues: 1000, queuesPerDeadLetterExchange: 100}
	large = workload{exchanges: 2000, queues: 10_000, queuesPerDeadLetterExchange: 100}
)

// awkward are shapes that tempt an algorithm to go quadratic, at a scale from 1 to 10.
var awkward = []struct {
	name  string
	shape func(scale int) workload
}{
	{"one-exchange", func(scale int) workload { return workload{1, 1000 * scale, 100, 0, false} }},
	{"one-dead-letter-exchange", func(scale int) workload { return workload{200 * scale, 1000 * scale, 1000 * scale, 0, false} }},
	{"200-policies", func(scale int) workload { return workload{200 * scale, 1000 * scale, 100, 200, false} }},
	{"exchange-chain", func(scale int) workload { return workload{100 * scale, 1000 * scale, 100, 0, true} }},
}

func (w workload) text() string {
	var text strings.Builder
	deadLetterExchanges := w.queues / w.queuesPerDeadLetterExchange
	text.WriteString("version: 1\nvhost: ${VHOST:-bench}\nexchanges:\n")
	for i := range w.exchanges {
		fmt.Fprintf(&text, "  events.%d:\n    type: topic\n", i)
		if w.chained && i > 0 {
			fmt.Fprintf(&text, "    bindings:\n      - {exchange: events.%d, key: '#'}\n", i-1)
		}
	}
	for i := range deadLetterExchanges {
		fmt.Fprintf(&text, "  dlx.%d:\n    type: topic\n", i)
	}
	text.WriteString("queues:\n")
	for i := range deadLetterExchanges {
		fmt.Fprintf(&text, "  dead.%d:\n    bindings:\n      - {exchange: dlx.%[1]d, key: '#'}\n", i)
	}
	for i := range w.queues {
		fmt.Fprintf(&text, "  service%d.work:\n    type: classic\n    message_ttl: 60s\n    dead_letter: {exchange: dlx.%d}\n    bindings:\n", i, i%deadLetterExchanges)
		for j, key := range []string{"service%d.*.created", "service%d.order.#", "*.service%d.#"} {
			fmt.Fprintf(&text, "      - {exchange: events.%d, key: '%s'}\n", (i+j)%w.exchanges, fmt.Sprintf(key, i))
		}
	}
	text.WriteString("policies:\n")
	for i := range w.policies {
		fmt.Fprintf(&text, "  cap%d: {pattern: '^service%[1]d\\d\\.', apply_to: queues, priority: %[1]d, definition: {max-length: 100000}}\n", i)
	}
	return text.String()
}

func writeFile(b *testing.B, text string) string {
	b.Helper()
	path := filepath.Join(b.TempDir(), "workload.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		b.Fatal(err)
	}
	return path
}

// A benchmark of a linter that gave up, or that spent its time printing, would measure nothing.
func TestWorkloadsAreSound(t *testing.T) {
	workloads := []workload{small}
	for _, a := range awkward {
		workloads = append(workloads, a.shape(1))
	}
	for _, w := range workloads {
		loaded, err := topology.Parse("workload.yaml", []byte(w.text()), topology.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := len(loaded.Vhosts[0].Bindings); got < 3*w.queues {
			t.Errorf("%+v has %d bindings", w, got)
		}
		for _, finding := range validate.Check(topology.Resolve(loaded.Vhosts[0]), validate.Options{}) {
			if finding.Severity != validate.Info || strings.Contains(finding.Rule, "undecided") {
				t.Fatalf("%+v: %s: %s", w, finding.Rule, finding.Message)
			}
		}
	}
}
