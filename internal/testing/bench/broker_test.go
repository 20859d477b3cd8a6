package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/internal/testing/topotest"
)

func onEachBroker(b *testing.B, benchmark func(b *testing.B, broker *testbroker.Broker, file string)) {
	for _, broker := range testbroker.All(b) {
		b.Run(broker.Version, func(b *testing.B) { benchmark(b, broker, writeFile(b, small.YAML())) })
	}
}

func BenchmarkEmptyPlan(b *testing.B) {
	onEachBroker(b, func(b *testing.B, broker *testbroker.Broker, file string) {
		vhost := broker.Vhost(b)
		environment := append(broker.Env(), "VHOST="+vhost)
		new(series).run(b, environment, "apply", "--yes", file)
		const runsPerRound = 3
		var plan, get, lists series
		for b.Loop() {
			for range runsPerRound {
				plan.run(b, environment, "plan", "--detailed-exitcode", file)
				get.getAtOnce(b, broker, testbroker.Path("definitions", vhost))
				lists.getAtOnce(b, broker, listsOf(vhost)...)
			}
		}
		plan.reportAgainst(b, get, "get")
		b.ReportMetric(medianMillis(lists.wall)/medianMillis(get.wall), "lists-x-get")
	})
}

// listsOf are the requests for a vhost's objects that a plan makes. No plan can be quicker than they are.
func listsOf(vhost string) []string {
	return []string{
		testbroker.Path("exchanges", vhost) + "?disable_stats=true",
		testbroker.Path("queues", vhost) + "?disable_stats=true&columns=name,type,durable,auto_delete,exclusive,internal,arguments",
		testbroker.Path("bindings", vhost),
		testbroker.Path("policies", vhost),
		testbroker.Path("operator-policies", vhost),
	}
}

// getAtOnce times requests that run side by side. It does not decode the replies.
func (s *series) getAtOnce(b *testing.B, broker *testbroker.Broker, paths ...string) {
	s.time(func() {
		var requests errgroup.Group
		for _, path := range paths {
			requests.Go(func() error { return broker.Request(b.Context(), http.MethodGet, path, nil, nil) })
		}
		if err := requests.Wait(); err != nil {
			b.Fatal(err)
		}
	})
}

// onOwnNodes is for workloads that take longer to delete than the broker lets a request last.
func onOwnNodes(b *testing.B, benchmark func(*testing.B, *testbroker.Broker)) {
	for _, broker := range testbroker.All(b) {
		b.Run(broker.Version, func(b *testing.B) { benchmark(b, broker.OwnNodeWith(b, "", testbroker.LinkPlugins()).Broker) })
	}
}

func BenchmarkPlanLarge(b *testing.B) {
	onOwnNodes(b, func(b *testing.B, broker *testbroker.Broker) {
		tenth := deploy(b, append(broker.Env(), "VHOST=small"), writeFile(b, small.YAML()))
		whole := deploy(b, append(broker.Env(), "VHOST=large"), writeFile(b, large.YAML()))
		benchmarkGrowth(b, broker, tenth, whole, testbroker.Path("definitions", "large"))
	})
}

func BenchmarkPlanManyVhosts(b *testing.B) {
	const vhosts = 500
	onOwnNodes(b, func(b *testing.B, broker *testbroker.Broker) {
		document := topotest.Workload{Exchanges: 1, Queues: 2, QueuesPerDeadLetterExchange: 2}.YAML()
		documents := make([]string, vhosts)
		for i := range documents {
			documents[i] = strings.Replace(document, "${VHOST:-bench}", fmt.Sprint("tenant", i), 1)
		}
		whole := deploy(b, broker.Env(), writeFile(b, strings.Join(documents, "---\n")))
		tenth := deployment{broker.Env(), writeFile(b, strings.Join(documents[:vhosts/10], "---\n"))}
		benchmarkGrowth(b, broker, tenth, whole, testbroker.Path("definitions"))
	})
}

// deployment is a file that a broker matches.
type deployment struct {
	environment []string
	file        string
}

func deploy(b *testing.B, environment []string, file string) deployment {
	new(series).run(b, environment, "apply", "--yes", file)
	return deployment{environment, file}
}

// benchmarkGrowth compares a plan with that of a tenth as much on the same broker, and with an export of the whole.
func benchmarkGrowth(b *testing.B, broker *testbroker.Broker, tenth, whole deployment, export string) {
	var ofTenth, ofWhole, get series
	for b.Loop() {
		ofTenth.run(b, tenth.environment, "plan", "--detailed-exitcode", tenth.file)
		ofWhole.run(b, whole.environment, "plan", "--detailed-exitcode", whole.file)
		get.getAtOnce(b, broker, export)
	}
	ofWhole.reportAgainst(b, ofTenth, "tenth")
	ofWhole.reportCPUAgainst(b, ofTenth, "tenth")
	ofWhole.reportAgainst(b, get, "get")
}

func BenchmarkFirstApply(b *testing.B) {
	onEachBroker(b, func(b *testing.B, broker *testbroker.Broker, file string) {
		var apply, post series
		for b.Loop() {
			applied, imported := broker.Vhost(b), broker.Vhost(b)
			apply.run(b, append(broker.Env(), "VHOST="+applied), "apply", "--yes", file)
			var definitions json.RawMessage
			broker.API(b, http.MethodGet, testbroker.Path("definitions", applied), nil, &definitions)
			broker.API(b, http.MethodDelete, testbroker.Path("vhosts", applied), nil, nil)
			post.time(func() { broker.API(b, http.MethodPost, testbroker.Path("definitions", imported), definitions, nil) })
			broker.API(b, http.MethodDelete, testbroker.Path("vhosts", imported), nil, nil)
		}
		apply.reportAgainst(b, post, "post")
	})
}
