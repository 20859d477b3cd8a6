package apply_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/testbroker"
)

// workload has 200 topic exchanges, 1,000 classic queues and 3,000 bindings.
func workload(b *testing.B) string {
	var text strings.Builder
	text.WriteString("version: 1\nvhost: ${VHOST}\nexchanges:\n  dead: {type: fanout}\n")
	for i := range 200 {
		fmt.Fprintf(&text, "  e%d: {type: topic}\n", i)
	}
	text.WriteString("queues:\n  dead: {bindings: [{exchange: dead}]}\n")
	for i := range 1000 {
		fmt.Fprintf(&text, "  q%d: {message_ttl: 1m, dead_letter: {exchange: dead}, bindings: [{exchange: e%d, keys: ['s%[1]d.*.new', 's%[1]d.old.#', 't%[1]d']}]}\n", i, i%200)
	}
	path := filepath.Join(b.TempDir(), "workload.yaml")
	if err := os.WriteFile(path, []byte(text.String()), 0o600); err != nil {
		b.Fatal(err)
	}
	return path
}

// race times the built program and the broker's own way of doing the job, turn by turn.
type race struct{ ours, baseline time.Duration }

func (r *race) run(b *testing.B, broker *testbroker.Broker, vhost string, arguments ...string) {
	command := exec.Command(testbroker.Binary(b), append(arguments, "--var", "VHOST="+vhost)...)
	command.Env = append(os.Environ(), broker.Env()...)
	start := time.Now()
	if output, err := command.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output[max(0, len(output)-2000):])
	}
	r.ours += time.Since(start)
}

func (r *race) definitions(b *testing.B, broker *testbroker.Broker, method, vhost string, body, result any) {
	start := time.Now()
	broker.API(b, method, testbroker.Path("definitions", vhost), body, result)
	r.baseline += time.Since(start)
}

func (r *race) report(b *testing.B) {
	b.ReportMetric(float64(r.ours)/float64(b.N), "ns/op")
	b.ReportMetric(float64(r.baseline)/float64(b.N), "baseline-ns/op")
	b.ReportMetric(float64(r.ours)/float64(r.baseline), "x-baseline")
}

func BenchmarkEmptyPlan(b *testing.B) {
	for _, broker := range testbroker.All(b) {
		b.Run(broker.Version, func(b *testing.B) {
			file, vhost := workload(b), broker.Vhost(b)
			new(race).run(b, broker, vhost, "apply", "--yes", file)
			var r race
			for b.Loop() {
				r.run(b, broker, vhost, "plan", "--detailed-exitcode", file)
				r.definitions(b, broker, http.MethodGet, vhost, nil, nil)
			}
			r.report(b)
		})
	}
}

func BenchmarkFirstApply(b *testing.B) {
	for _, broker := range testbroker.All(b) {
		b.Run(broker.Version, func(b *testing.B) {
			file := workload(b)
			var r race
			for b.Loop() {
				applied, imported := broker.Vhost(b), broker.Vhost(b)
				r.run(b, broker, applied, "apply", "--yes", file)
				var definitions json.RawMessage
				broker.API(b, http.MethodGet, testbroker.Path("definitions", applied), nil, &definitions)
				broker.API(b, http.MethodDelete, testbroker.Path("vhosts", applied), nil, nil)
				r.definitions(b, broker, http.MethodPost, imported, definitions, nil)
				broker.API(b, http.MethodDelete, testbroker.Path("vhosts", imported), nil, nil)
			}
			r.report(b)
		})
	}
}
