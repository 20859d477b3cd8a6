package apply_test

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// The files in testdata are what users keep between releases. Never regenerate them:
// a new format gets a new file, and these must go on working.

const (
	fixtureBefore = `
exchanges: {e: {type: direct}, up: {type: fanout, auto_delete: true}, old.e: {type: fanout}}
queues:
  q: {max_length: 10, bindings: [{exchange: amq.topic, key: k}]}
  fed: {bindings: [{exchange: e, key: k}, {exchange: up}, {exchange: old.e}]}
  old.q: {}
policies: {p: {pattern: none, definition: {max-length: 1}}, old.p: {pattern: never, definition: {max-length: 1}}}`
	fixtureAfter = `
exchanges: {e: {type: topic}, up: {type: fanout, auto_delete: true}, new: {type: headers, bindings: [{exchange: e, key: '#'}]}}
queues:
  q: {max_length: 20, bindings: [{exchange: amq.topic, key: k}]}
  fed: {bindings: [{exchange: e, key: k}]}
  new: {type: quorum, message_ttl: 1m, bindings: [{exchange: new, match: any, headers: {n: 9007199254740993, f: 1.0, s: text}}]}
policies: {p: {pattern: none, priority: 2, definition: {max-length: 2}}}
operator_policies: {cap: {pattern: none, apply_to: queues, definition: {max-length: 3}}}
publishers: {shop: {exchange: e, keys: [k], headers: {s: text}}}
prune: {only: ["old.*"]}`
)

func (s site) stored(name string) string {
	s.Helper()
	data, err := os.ReadFile("testdata/" + name)
	s.must(err)
	return strings.ReplaceAll(string(data), "VHOST", s.vhost)
}

func TestAPlanOfFormatVersion1IsCarriedOut(t *testing.T) {
	onBrokers(t, func(s site) {
		here := s.apply(fixtureBefore).Cluster
		s.publish("q", 3)
		plan, err := apply.ReadPlan(strings.NewReader(s.stored("plan-v1.json")))
		s.must(err)
		expect(s, "cluster", []string{plan.Cluster.Name, plan.Cluster.ID, plan.Cluster.Version}, "shop", "rabbitmq-cluster-id-1", "3.13.7")
		plan.Cluster = here
		_, err = apply.ApplySaved(s.Context(), s.connection(), plan, apply.Options{Allow: apply.Allowances{Migrate: true}})
		s.must(err)
		expect(s, "still to do", changes(s.plan(fixtureAfter)))
		s.expectDepth("q", 3)
	})
}

// The file is a vhost's definitions, exported with a queue and an exchange each deleted and not yet declared again.
func TestMigrationsInLayoutVersion1AreFinished(t *testing.T) {
	onBrokers(t, func(s site) {
		s.broker.API(s, http.MethodPost, testbroker.Path("definitions", s.vhost), json.RawMessage(s.stored("unfinished-v1.json")), nil)
		s.publish("rmqtopo.migration.v1.queue.8e35c2cd3bf6641b.backlog", 3)
		s.publish("rmqtopo.migration.v1.queue.8e35c2cd3bf6641b.arrivals", 2)
		result := s.applyWith("exchanges: {e: {type: topic}}\nqueues: {q: {max_length: 20, extra_bindings: keep}}", apply.Allowances{Migrate: true})
		expect(s, "changes", changes(result.Plan), "replace exchange e", "replace queue q")
		s.expectDepth("q", 5)

		var left json.RawMessage
		s.broker.API(s, http.MethodGet, testbroker.Path("definitions", s.vhost), nil, &left)
		if strings.Contains(string(left), "rmqtopo.") {
			s.Errorf("temporary objects are left: %s", left)
		}
		expect(s, "bindings", inventory(result.Vhosts[0].After)[:4],
			"binding amq.topic -> q (k)", "binding e -> fed (k)", "binding old.e -> fed", "binding up -> fed")
	})
}
