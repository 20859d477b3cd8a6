package topology_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/topology"
)

func resolveOn(t *testing.T, version, text string) *topology.Resolved {
	t.Helper()
	loaded, err := topology.Parse("t.yaml", fmt.Appendf(nil, "rabbitmq: %q\n%s", version, text), topology.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return loaded.Resolve()[0]
}

// The releases are those of the tags in RabbitMQ's repository at which its checks change.
func TestRefusalsByRelease(t *testing.T) {
	ring := func(weight string) string {
		return "exchanges: {x: {type: x-consistent-hash}}\nqueues: {q: {bindings: [{exchange: x, key: '" + weight + "'}]}}"
	}
	pattern := func(bytes int) string { return strings.Repeat("é", bytes/2) + strings.Repeat("a", bytes%2) }
	policy := func(definition string) string { return "policies: {p: {pattern: q, definition: {" + definition + "}}}" }
	queue := func(fields string) string { return "queues: {q: {" + fields + "}}" }
	shovel := func(options string) string {
		return "shovels: {s: {from: {queue: a}, to: {queue: b}, options: {" + options + "}}}"
	}
	for _, c := range []struct{ text, accepted, uncertain, refused string }{
		{ring("10000"), "4.2.9 4.3", "", ""},
		{ring("10001"), "3.13 4.1 4.2.5", "4.2", "4.2.6 4.3.0 4.3 4.4"},
		{"policies: {p: {definition: {max-length: 1}, pattern: " + pattern(1024) + "}}", "4.3.5", "", ""},
		{"policies: {p: {definition: {max-length: 1}, pattern: " + pattern(1025) + "}}", "4.1 4.2.7 4.3.1", "4.2 4.3", "4.2.8 4.3.2 5.0"},
		{"permissions: {u: {read: " + pattern(1025) + "}}", "4.2.7", "4.2", "4.2.8"},
		{queue("bindings: [{exchange: amq.topic, key: '#.a.#.b.#'}]"), "4.2 4.3.4", "4.3", "4.3.5"},
		{queue("durable: false"), "4.2", "4.3.5 4.4", ""},
		{queue("arguments: {x-queue-mode: lazy}"), "4.2 4.3", "", ""},
		{queue("arguments: {x-queue-mode: idle}"), "4.3", "", "4.2"},
		{queue("type: quorum, arguments: {x-queue-mode: lazy}"), "", "", "4.2 4.3"},
		{queue("arguments: {x-queue-master-locator: min-masters}"), "4.2", "", "4.3"},
		{queue("arguments: {x-consumer-timeout: 60000}"), "4.2 4.3.1", "4.3", "4.3.2"},
		{queue("type: quorum, arguments: {x-consumer-timeout: '60000'}"), "4.2 4.3.1", "4.3", "4.3.2"},
		{queue("arguments: {x-stream-filter-size-bytes: 16}"), "4.2.6 4.3.0", "4.2 4.3", "4.2.7 4.3.1"},
		{queue("type: quorum, arguments: {x-delayed-retry-min: '5s'}"), "4.2 4.3", "", ""},
		{policy("queue-mode: idle"), "", "", "4.2 4.3"},
		{policy("queue-master-locator: min-masters"), "4.2", "", "4.3"},
		{policy("delayed-retry-type: all, delayed-retry-min: 1, delayed-retry-max: 1"), "4.3.1 4.3", "", "4.2 4.3.0"},
		{policy("delayed-retry-type: disabled"), "4.3", "", ""},
		{policy("delayed-retry-type: all"), "", "", "4.3"},
		{policy("delayed-retry-type: banana, delayed-retry-min: 1"), "", "", "4.3"},
		{policy("delayed-retry-min: 0"), "", "", "4.3"},
		{policy("delayed-retry-min: 2, delayed-retry-max: 1"), "", "", "4.3"},
		{policy("shards-per-node: 2, routing-key: k"), "4.2", "", ""},
		{policy("shards-per-node: '2'"), "", "", "4.2"},
		{policy("routing-key: k"), "", "", "4.2"},
		{policy("new-key: 1"), "", "4.4 5.0.1", "4.3"},
		{policy("max-priority: 1"), "", "", "4.4"},
		{policy("max-length: -1"), "", "", "4.4"},
		{shovel("new-key: 1"), "", "4.4", "4.3"},
		{shovel("dest-queue-args: {x-max-length: '5'}"), "", "3.13 4.2.4", "4.2.5 4.2"},
		{shovel("dest-queue-args: {x-delivery-limit: 5}"), "4.2.5 4.2", "", "3.13 4.2.4"},
		{shovel("src-consumer-name: c"), "4.3", "", "4.2"},
		{shovel("src-delete-after-duration: 60"), "4.3.5 4.3", "", "4.3.4"},
	} {
		for want, versions := range map[string]string{"accepted": c.accepted, "uncertain": c.uncertain, "refused": c.refused} {
			for version := range strings.FieldsSeq(versions) {
				got := "accepted"
				for _, refusal := range resolveOn(t, version, c.text).Refusals() {
					got = map[bool]string{true: "uncertain", false: "refused"}[refusal.Uncertain]
				}
				if got != want {
					t.Errorf("on %s it is %s, want %s:\n%.120s", version, got, want, c.text)
				}
			}
		}
	}
}

// A diff stops at a binding's refusals, so a doubt must not be among them.
func TestBindingRefusalsAreCertain(t *testing.T) {
	heavy := &topology.Binding{Source: "x", Destination: "q", DestinationKind: topology.KindQueue, Key: "10001"}
	for version, want := range map[string]int{"4.2": 0, "4.2.6": 1} {
		if got := heavy.Refusals(topology.ConsistentHash, resolveOn(t, version, "queues: {q: {}}").Version); len(got) != want {
			t.Errorf("on %s: %v", version, got)
		}
	}
}

func TestRetryDelayPrecedence(t *testing.T) {
	const policy = "policies: {p: {pattern: q, definition: {delayed-retry-type: all, delayed-retry-min: 1000, delayed-retry-max: 600000}}}\n"
	for _, c := range []struct {
		arguments, operator string
		step, longest       int64
	}{
		{"", "delayed-retry-min: 60000", 60000, 600000},
		{"", "delayed-retry-min: 10, delayed-retry-max: 5000", 1000, 5000},
		{"x-delayed-retry-min: 500", "delayed-retry-min: 60000", 500, 600000},
		{"x-delayed-retry-min: '500'", "max-length: 1", 1000, 600000},
	} {
		resolved := resolveOn(t, "4.3", policy+"queues: {q: {type: quorum, arguments: {"+c.arguments+"}}}\noperator_policies: {o: {pattern: q, definition: {"+c.operator+"}}}")
		if step, longest := resolved.Queue("q").RetryDelay(resolved.Version); step != c.step || longest != c.longest {
			t.Errorf("%+v: got %d up to %d", c, step, longest)
		}
	}
}

func TestTextAsDeliveryLimitByRelease(t *testing.T) {
	for version, limit := range map[string]int64{"4.1": 0, "4.2.4": 0, "4.2.5": 20, "4.3": 20} {
		got := resolveOn(t, version, "queues: {q: {type: quorum, arguments: {x-delivery-limit: '2'}}}").Queue("q").DeliveryLimit
		if got.Value != limit || got.Set != (limit > 0) {
			t.Errorf("on %s the limit is %+v", version, got)
		}
	}
}
