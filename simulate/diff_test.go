package simulate_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rmqtopo/rmqtopo/internal/testing/topotest"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

func diffLines(d *simulate.RoutingDiff) []string {
	var lines []string
	add := func(source string, effect simulate.Effect, a simulate.Affected) {
		line := fmt.Sprintf("%s %s %s: %s %s %s", source, effect, a.Queue, a.Example.RoutingKey, a.Example.Headers, strings.Join(a.Publishers, ","))
		lines = append(lines, strings.Join(strings.Fields(strings.ReplaceAll(line, "{}", "")), " "))
	}
	for _, c := range d.Routing {
		add(c.Exchange, c.Effect, c.Affected)
	}
	for _, c := range d.DeadLettering {
		add("from "+c.From, c.Effect, c.Affected)
	}
	for _, u := range d.Undecided {
		lines = append(lines, fmt.Sprintf("undecided %s: %s", u.Name, u.Reason))
	}
	return lines
}

func TestDiff(t *testing.T) {
	for name, c := range map[string]struct {
		// The text has @ where old is replaced by edited.
		text, old, edited string
		want              []string
	}{
		"an equivalent rewrite": {
			`queues: {q: {bindings: [{exchange: amq.topic, keys: [@]}]}}`, `"a.#"`, `a, "a.*", "a.*.#.*"`, nil,
		},
		"a type that routes alike": {
			`{exchanges: {x: {type: @}}, queues: {q: {bindings: [{exchange: x, key: "#"}]}}}`, "topic", "fanout", nil,
		},
		"publishers give the example": {
			`{queues: {q: {bindings: [{exchange: amq.topic, key: "@"}]}}, publishers: {
			  shop: {exchange: amq.topic, keys: [order.paid, order.paid.us]}, till: {exchange: amq.topic, keys: [order.paid]}}}`, "order.#", "order.*",
			[]string{"amq.topic lost q: order.paid.us shop", "amq.topic unroutable : order.paid.us shop"},
		},
		"a new binding takes from the alternate": {
			`{exchanges: {x: {type: topic, alternate_exchange: amq.fanout}}, queues: {rest: {bindings: [{exchange: amq.fanout}]}, q: {bindings: [@]}}}`,
			"", "{exchange: x, key: a}", []string{"x lost rest: a", "x gained q: a"},
		},
		"a policy takes the dead-letter exchange away": {
			`{queues: {q: {bindings: [{exchange: amq.direct, key: k}]}, dead: {bindings: [{exchange: amq.fanout}]}}, policies: {
			  dlx: {pattern: q, priority: 1, definition: {dead-letter-exchange: amq.fanout}}, cap: {pattern: q, priority: @, definition: {max-length: 5}}}}`, "0", "2",
			[]string{"from q lost dead: k", "from q unroutable : k"},
		},
		"dead letters with keys that never arrive": {
			`{exchanges: {dlx: {type: direct, internal: true}}, queues: {
			  q: {dead_letter: {exchange: dlx}, bindings: [{exchange: amq.direct, key: k}]}, dead: {bindings: [{exchange: dlx, keys: [@]}]}}}`, "k, other", "k", nil,
		},
		"routing on the reason of death": {
			`{exchanges: {dlx: {type: headers, internal: true}}, queues: {q: {message_ttl: 1s, dead_letter: {exchange: dlx}},
			  dead: {bindings: [{exchange: dlx, match: all-with-x, headers: {x-first-death-reason: @}}]}}}`, "expired", "maxlen",
			[]string{"from q lost dead: q", "from q unroutable : q"},
		},
		"headers": {
			`queues: {q: {bindings: [{exchange: amq.match, match: @, headers: {a: 1, b: x}}]}}`, "all", "any",
			[]string{`amq.match gained q: example {"a":1}`},
		},
		"a deleted queue loses its dead letters": {
			`queues: {dead: {}, @}`, "q: {dead_letter: {queue: dead}}", "",
			[]string{"lost q: q", "unroutable : q", "from q lost dead: q", "from q unroutable : q"},
		},
		"a publisher that only the new side declares": {
			`{exchanges: {dlx: {type: fanout, internal: true}}, queues: {dead: {bindings: [{exchange: dlx}]}, q: @}`,
			`{dead_letter: {exchange: dlx}, bindings: [{exchange: amq.direct, key: k}]}}`, `{}}, publishers: {shop: {exchange: amq.direct, keys: [k]}}`,
			[]string{"amq.direct lost q: k shop", "amq.direct unroutable : k shop", "from q lost dead: k shop", "from q unroutable : k shop"},
		},
		"the default exchange only loses": {`queues: {@: {}}`, "a", "b", []string{"lost a: a", "unroutable : a"}},
		"an exchange of unknown type": {
			`{exchanges: {x: {external: true}}, queues: {q: {bindings: [{exchange: x, key: @}]}}}`, "a", "b", []string{"undecided x: exchange_type"},
		},
		"a consistent-hash exchange is cut off": {
			`{exchanges: {h: {type: x-consistent-hash, bindings: [@]}}, queues: {a: {bindings: [{exchange: h, key: "1"}]}, b: {bindings: [{exchange: h, key: "1"}]}}}`,
			"{exchange: amq.direct, key: k}", "", []string{"amq.direct unroutable : k", "undecided h: exchange_type"},
		},
		"past the work limit": {
			`queues: {q: {bindings: [{exchange: amq.topic, keys: [@ "#", "*.*.*.*.*.*.*.*.*.*.*.*.*.*.*.*.*.*.*.*"]}]}}`, `"#.a.#.b.#.c.#.d.#.e.#",`, "",
			[]string{"undecided amq.topic: limit"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			side := func(value string) *topology.Resolved {
				return topology.Resolve(parse(t, "4.2", strings.NewReplacer("@", value, "\t", "").Replace(c.text)))
			}
			if difference := cmp.Diff(c.want, diffLines(simulate.Diff(side(c.old), side(c.edited)))); difference != "" {
				t.Error(difference)
			}
		})
	}
}

func ExampleDiff() {
	withKey := func(key string) *topology.Resolved {
		return topology.Resolve(&topology.Vhost{
			Name:      "shop",
			Exchanges: []*topology.Exchange{{Name: "orders", Type: topology.Topic}},
			Queues:    []*topology.Queue{{Name: "billing", Type: topology.Classic}},
			Bindings:  []*topology.Binding{{Source: "orders", Destination: "billing", DestinationKind: topology.KindQueue, Key: key}},
		})
	}
	first, _ := json.Marshal(simulate.Diff(withKey("order.#"), withKey("order.*")).Routing[0])
	fmt.Println(string(first))
	// Output:
	// {"effect":"lost","vhost":"shop","exchange":"orders","queue":"billing","example":{"routing_key":"order.created.eu","headers":{}},"example_unroutable":true,"publishers":[]}
}

// oneEdit returns a shape before and after one binding is narrowed.
func oneEdit(shape topotest.Shape, queues int) (before, after *topology.Resolved) {
	edited := shape.Build(queues)
	edited.Bindings[0].Key = strings.Replace(edited.Bindings[0].Key, "#", "*", 1)
	return topology.Resolve(shape.Build(queues)), topology.Resolve(edited)
}

func TestDiffDecidesLargeShapes(t *testing.T) {
	t.Parallel()
	for _, shape := range topotest.Shapes() {
		if d := simulate.Diff(oneEdit(shape, 10_000)); len(d.Undecided) > 0 || !d.LosesRoutes() {
			t.Errorf("%s: %d entries, undecided: %v", shape.Name, len(d.Routing), d.Undecided)
		}
	}
}

func BenchmarkDiffOfOneBinding(b *testing.B) {
	for _, shape := range topotest.Shapes() {
		for _, queues := range []int{1000, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", shape.Name, queues), func(b *testing.B) {
				before, after := oneEdit(shape, queues)
				for b.Loop() {
					simulate.Diff(before, after)
				}
			})
		}
	}
}

func BenchmarkDiffOfEveryBinding(b *testing.B) {
	for _, shape := range topotest.Shapes() {
		b.Run(shape.Name, func(b *testing.B) {
			edited := shape.Build(10_000)
			for _, binding := range edited.Bindings {
				binding.Key = "v2." + binding.Key
			}
			before, after := topology.Resolve(shape.Build(10_000)), topology.Resolve(edited)
			for b.Loop() {
				b.ReportMetric(float64(len(simulate.Diff(before, after).Undecided)), "undecided")
			}
		})
	}
}
