package topology_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

// probes are values on both sides of each setting's limits.
var probes = map[string][]any{
	"message-ttl": {int64(0), int64(-1), int64(315_360_000_001), "5", 5.0}, "expires": {int64(600_000), int64(0)},
	"max-length": {int64(0), int64(-1)}, "max-length-bytes": {int64(1 << 40), "1"}, "overflow": {"reject-publish-dlx", "drop"},
	"dead-letter-exchange": {"", int64(1)}, "dead-letter-routing-key": {"k"}, "dead-letter-strategy": {"at-least-once", "twice"},
	"delivery-limit": {int64(-1), int64(2), "2"}, "single-active-consumer": {true, "true"}, "max-priority": {int64(255), int64(256), "5"},
	"consumer-timeout": {int64(60_000), int64(-1), "60000"}, "alternate-exchange": {"x", int64(1)}, "queue-mode": {"lazy", "idle"},
	"queue-version": {int64(1), int64(3)}, "queue-master-locator": {"min-masters", "balanced", "nowhere"},
	"queue-leader-locator": {"balanced", "min-masters", "nowhere"}, "max-in-memory-length": {int64(1)}, "max-in-memory-bytes": {int64(-1)},
	"quorum-initial-group-size": {int64(1), int64(0)}, "target-group-size": {int64(1), int64(0)}, "max-age": {"7D", "7d", "0s"},
	"initial-cluster-size": {int64(1), int64(0)}, "stream-max-segment-size-bytes": {int64(1e6)},
	"stream-filter-size-bytes": {int64(16), int64(15), "16"}, "ha-mode": {"all", "exactly", "some"}, "ha-sync-mode": {"automatic"}, "made-up": {int64(1)},
}

var mirroringProbes = []topology.Table{
	{"ha-mode": "exactly", "ha-params": int64(2)}, {"ha-mode": "exactly", "ha-params": "2"}, {"ha-mode": "exactly", "ha-params": int64(0)},
	{"ha-mode": "nodes", "ha-params": []any{"rabbit@a"}}, {"ha-mode": "nodes", "ha-params": "rabbit@a"}, {"ha-mode": "nodes", "ha-params": []any{int64(1)}},
	{"ha-mode": "all", "ha-sync-batch-size": int64(5)}, {"ha-mode": "all", "ha-sync-batch-size": "5"},
	{"ha-mode": "all", "ha-promote-on-failure": "when-synced"}, {"ha-mode": "all", "ha-promote-on-failure": "never"}, {"ha-mode": "all", "ha-promote-on-shutdown": "never"},
}

var shovelProbes = []topology.Table{
	{"reconnect-delay": "5"}, {"src-prefetch-count": "5"}, {"internal": false}, {"src-consumer-name": "c"},
	{"src-delete-after": "5"}, {"src-delete-after": int64(5)}, {"src-delete-after": "never"}, {"delete-after": int64(-1)},
	{"dest-queue-args": topology.Table{"x-max-length": "5"}}, {"dest-queue-args": topology.Table{"x-max-length": int64(5)}},
	{"dest-queue-args": topology.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "k"}},
	{"dest-queue-args": topology.Table{"x-queue-type": "quorum", "x-delivery-limit": "5"}}, {"dest-queue-args": topology.Table{"x-team": "a"}},
	{"dest-queue-args": topology.Table{"x-queue-type": "stream", "x-max-age": "7D"}}, {"dest-queue-args": topology.Table{"x-queue-master-locator": "none"}},
	{"src-consumer-args": topology.Table{"x-priority": "5"}}, {"src-consumer-args": topology.Table{"x-priority": int64(5)}},
	{"dest-publish-properties": topology.Table{"delivery_mode": "2"}}, {"dest-publish-properties": topology.Table{"expiration": int64(5)}},
	{"dest-publish-properties": topology.Table{"delivery_mode": int64(2), "expiration": "5"}}, {"dest-publish-properties": topology.Table{"colour": "red"}},
}

// TestRefusalsAreTheBrokers sends each probe as an argument of each queue type, in a policy
// and in an operator policy, and compares the broker's answer with the prediction.
func TestRefusalsAreTheBrokers(t *testing.T) {
	testbroker.Each(t, func(t *testing.T, b *testbroker.Broker) {
		t.Parallel()
		vhost, count := b.Vhost(t), 0
		version, err := topology.ParseVersion(b.Version)
		if err != nil {
			t.Fatal(err)
		}
		compare := func(what string, model topology.Vhost, resource string, body topology.Table) {
			model.Name, model.Version = vhost, version
			refusals := slices.DeleteFunc(topology.Resolve(&model).Refusals(), func(r topology.Refusal) bool { return r.Uncertain })
			count++
			if err := b.Request(t.Context(), http.MethodPut, testbroker.Path(append(strings.Split(resource, "/"), vhost, fmt.Sprint("probe", count))...), body, nil); (err != nil) != (len(refusals) > 0) {
				t.Errorf("%s: the broker says %v; predicted %v", what, err, refusals)
			}
		}
		for key, values := range probes {
			for _, value := range values {
				for _, queueType := range []topology.QueueType{topology.Classic, topology.Quorum, topology.Stream} {
					queue := &topology.Queue{Name: "q", Type: queueType, Durable: true, Arguments: topology.Table{"x-" + key: value}}
					arguments := queue.BrokerArguments(version)
					compare(arguments.String(), topology.Vhost{Queues: []*topology.Queue{queue}}, "queues", topology.Table{"durable": true, "arguments": arguments})
				}
				policies := []*topology.Policy{{Name: "p", Pattern: "^none$", ApplyTo: "queues", Definition: topology.Table{key: value}}}
				body := topology.Table{"pattern": "^none$", "apply-to": "queues", "definition": policies[0].Definition}
				compare("policy "+body.String(), topology.Vhost{Policies: policies}, "policies", body)
				compare("operator policy "+body.String(), topology.Vhost{OperatorPolicies: policies}, "operator-policies", body)
			}
		}
		for _, definition := range mirroringProbes {
			policies := []*topology.Policy{{Name: "p", Pattern: "^none$", ApplyTo: "queues", Definition: definition}}
			compare(definition.String(), topology.Vhost{Policies: policies}, "policies", topology.Table{"pattern": "^none$", "definition": definition})
		}
		for _, options := range shovelProbes {
			shovels := []*topology.Shovel{{Name: "s", From: topology.ShovelEnd{Queue: "from"}, To: topology.ShovelEnd{Queue: "to"}, Options: options}}
			here := "amqp:///" + vhost
			value := topology.Table{"src-uri": here, "src-queue": "from", "dest-uri": here, "dest-queue": "to"}
			maps.Copy(value, options)
			compare(options.String(), topology.Vhost{Shovels: shovels}, "parameters/shovel", topology.Table{"value": value})
		}
		for _, pattern := range []string{"*", "(", "[a", `^(?!amq\.).*`, `(a)\1`, `a\Kb`, "a++", "a{2,1}", `\Qa\E`, `(?i)a`, `(?<n>a)`, strings.Repeat("a", 1025)} {
			policies := []*topology.Policy{{Name: "p", Pattern: pattern, ApplyTo: "exchanges", Definition: topology.Table{"alternate-exchange": "x"}}}
			compare("pattern "+pattern, topology.Vhost{Policies: policies}, "policies", topology.Table{"pattern": pattern, "apply-to": "exchanges", "definition": policies[0].Definition})
		}
		for _, value := range []any{"x", int64(1), nil} {
			exchanges := []*topology.Exchange{{Name: "x", Type: topology.Direct, Arguments: topology.Table{"alternate-exchange": value}}}
			compare(exchanges[0].Arguments.String(), topology.Vhost{Exchanges: exchanges}, "exchanges", topology.Table{"type": "direct", "arguments": exchanges[0].Arguments})
		}
	})
}
