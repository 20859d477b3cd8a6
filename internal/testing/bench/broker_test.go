package bench

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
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
		var plan, get series
		for b.Loop() {
			for range runsPerRound {
				plan.run(b, environment, "plan", "--detailed-exitcode", file)
				get.time(func() { broker.API(b, http.MethodGet, testbroker.Path("definitions", vhost), nil, nil) })
			}
		}
		plan.reportAgainst(b, get, "get")
	})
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
