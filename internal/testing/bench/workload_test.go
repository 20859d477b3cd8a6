package bench

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/testing/topotest"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

var small, large = workload(1000), workload(10_000)

// workload has half of its queues from a template, and a shovel for every hundred.
func workload(queues int) topotest.Workload {
	w := topotest.Usual(queues)
	w.Templated, w.Shovels = queues/2, queues/100
	return w
}

func withoutTemplates(w *topotest.Workload) { w.Templated = 0 }

// awkward are changes to the usual workload that tempt an algorithm to go quadratic.
var awkward = []struct {
	name   string
	change func(*topotest.Workload)
}{
	{"no-templates", withoutTemplates},
	{"one-exchange", func(w *topotest.Workload) { w.Exchanges = 1 }},
	{"one-dead-letter-exchange", func(w *topotest.Workload) { w.QueuesPerDeadLetterExchange = w.Queues }},
	{"200-policies", func(w *topotest.Workload) { w.Policies = 200 }},
	{"exchange-chain", func(w *topotest.Workload) { w.Exchanges, w.Chained = w.Queues/10, true }},
}

func changed(w topotest.Workload, change func(*topotest.Workload)) topotest.Workload {
	change(&w)
	return w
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
	workloads := []topotest.Workload{small}
	for _, a := range awkward {
		workloads = append(workloads, changed(small, a.change))
	}
	for _, w := range workloads {
		loaded, err := topology.Parse("workload.yaml", []byte(w.YAML()), topology.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if got := len(loaded.Vhosts[0].Bindings); got < 3*w.Queues {
			t.Errorf("%+v has %d bindings", w, got)
		}
		for _, finding := range validate.Check(topology.Resolve(loaded.Vhosts[0]), validate.Options{}) {
			if finding.Severity != validate.Info || strings.Contains(finding.Rule, "undecided") {
				t.Fatalf("%+v: %s: %s", w, finding.Rule, finding.Message)
			}
		}
	}
}
