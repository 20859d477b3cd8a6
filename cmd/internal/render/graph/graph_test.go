package graph

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

func parse(tb testing.TB, text string) *topology.Resolved {
	tb.Helper()
	loaded, err := topology.Parse("test.yaml", []byte("version: 1\n"+text), topology.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	return topology.Resolve(loaded.Vhosts[0])
}

func shop(t *testing.T) *topology.Resolved {
	t.Helper()
	loaded, err := topology.Load([]string{"testdata/shop.yaml"}, topology.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return topology.Resolve(loaded.Vhosts[0])
}

func linted(vhost *topology.Resolved) *Graph {
	return drawn(vhost, validate.Check(vhost, validate.Options{}))
}

// crowded has that many queues on the exchanges in turn, each with that many bindings, and
// each with a queue of its own behind one dead-letter exchange.
func crowded(tb testing.TB, queues, exchanges, bindings int) *topology.Resolved {
	var text strings.Builder
	text.WriteString("exchanges:\n  dlx: {type: topic}\n")
	for i := range exchanges {
		fmt.Fprintf(&text, "  x%d: {type: topic}\n", i)
	}
	text.WriteString("queues:\n")
	for i := range queues {
		fmt.Fprintf(&text, "  q%d.dead: {bindings: [{exchange: dlx, key: q%[1]d.*}]}\n", i)
		fmt.Fprintf(&text, "  q%d:\n    dead_letter: {exchange: dlx, routing_key: q%[1]d.dead}\n    bindings:\n", i)
		for j := range bindings {
			fmt.Fprintf(&text, "      - {exchange: x%d, key: k%d.%d}\n", (i+j)%exchanges, i, j)
		}
	}
	return parse(tb, text.String())
}

func edgesOf(g *Graph) []string {
	var edges []string
	for _, e := range g.Edges {
		edges = append(edges, fmt.Sprintf("%s -%s-> %s %s", g.Nodes[e.From].Label, e.Kind, g.Nodes[e.To].Label, e.Labels))
	}
	return edges
}

func labelsOf(g *Graph) []string {
	var labels []string
	for _, n := range g.Nodes {
		labels = append(labels, n.Label)
	}
	return slices.Sorted(slices.Values(labels))
}

func nodeNamed(t *testing.T, g *Graph, name string) *node {
	t.Helper()
	i := slices.IndexFunc(g.Nodes, func(n *node) bool { return n.Name == name })
	if i < 0 {
		t.Fatalf("no node %q among %q", name, labelsOf(g))
	}
	return g.Nodes[i]
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestEdges(t *testing.T) {
	g := drawn(parse(t, `
exchanges:
  in: {type: direct, alternate_exchange: amq.fanout}
  copy: {type: fanout, bindings: [{exchange: in, keys: [a, ""]}]}
queues:
  one:
    dead_letter: {queue: two}
    bindings: [{exchange: copy}, {exchange: amq.match, match: any, headers: {n: 1, s: "1"}}]
  two: {dead_letter: {exchange: ""}}
  three: {bindings: [{exchange: gone, key: k}]}
policies:
  dlx: {pattern: ^three$, definition: {dead-letter-exchange: in, dead-letter-routing-key: a}}
publishers:
  app: {exchange: "", keys: [one, other]}
`), nil)
	equal(t, "edges", edgesOf(g), []string{
		"app -publish-> one [by name]",
		"app -publish-> (default exchange) [other]",
		`in -binding-> copy [a ""]`,
		"copy -binding-> one []",
		`amq.match -binding-> one [n=1, s="1", x-match="any"]`,
		"gone -binding-> three [k]",
		"one -dead-letter-> two [dead letters]",
		"two -dead-letter-> (default exchange) [dead letters]",
		"three -dead-letter-> in [dead letters as a]",
		"in -alternate-> amq.fanout [alternate]",
		"(default exchange) -binding-> two [by name]",
	})
	equal(t, "nodes", labelsOf(g), []string{"(default exchange)", "amq.fanout", "amq.match", "app", "copy", "gone", "in", "one", "three", "two"})
	equal(t, "an undeclared exchange", nodeNamed(t, g, "gone").lines(), []string{"gone", "not declared"})
}

func TestSettingsAreTheEffectiveOnes(t *testing.T) {
	n := nodeNamed(t, drawn(parse(t, `
queues:
  q: {type: quorum, message_ttl: 1h, single_active_consumer: true}
operator_policies:
  cap: {pattern: q, definition: {message-ttl: 60000}}
`), nil), "q")
	equal(t, "facts", n.Facts, []string{"quorum · TTL 1m", "delivery limit 20"})
	equal(t, "settings", n.Settings, []listedSetting{
		{"type", "quorum", ""}, {"durable", "true", ""}, {"auto-delete", "false", ""},
		{"message-ttl", "1m", `operator policy "cap"`},
		{"overflow", "drop-head", "broker default"},
		{"delivery-limit", "20", "broker default"},
		{"operator policy", "cap", ""},
		{"x-single-active-consumer", "true", "argument"},
		{"message-ttl", "not from argument", `overridden by operator policy "cap"`},
	})
}

func TestFindingsGoOnTheirObjects(t *testing.T) {
	vhost := parse(t, "exchanges: {x: {type: fanout}}\nqueues: {x: {}, q: {bindings: [{exchange: x}]}}")
	g := drawn(vhost, []validate.Finding{
		{Rule: "note", Severity: validate.Info, Kind: topology.KindQueue, Name: "q"},
		{Rule: "mild", Severity: validate.Warning, Kind: topology.KindQueue, Name: "q"},
		{Rule: "mild", Severity: validate.Warning, Kind: topology.KindQueue, Name: "q"},
		{Rule: "bound", Severity: validate.Error, Kind: topology.KindBinding, Name: vhost.Vhost.Bindings[0].String()},
		{Rule: "routes", Severity: validate.Warning, Kind: topology.KindExchange, Name: "x"},
		{Rule: "unused", Severity: validate.Warning, Kind: topology.KindPolicy, Name: "q"},
		{Rule: "shared", Severity: validate.Warning, Kind: topology.KindQueue, Name: "q", Also: []string{"x"}},
	})
	var got [][]string
	for _, n := range g.withNote() {
		got = append(got, n.lines())
	}
	equal(t, "nodes", got, [][]string{
		{"x", "fanout", "warning: routes"}, {"x", "classic", "warning: shared"},
		{"q", "classic", "error: bound", "warning: mild", "warning: shared"}, {"Other findings", "warning: unused"},
	})
}

func TestFocus(t *testing.T) {
	unmatched := parse(t, `
exchanges: {dlx: {type: topic, alternate_exchange: ae}, ae: {type: fanout}}
queues:
  keyed: {dead_letter: {exchange: dlx, routing_key: other}}
  plain: {dead_letter: {exchange: dlx}, bindings: [{exchange: amq.fanout}]}
  dead: {bindings: [{exchange: dlx, key: dead.#}]}
`)
	for _, c := range []struct {
		vhost *topology.Resolved
		names string
		depth int
		want  string
	}{
		{shop(t), "shipping", 0, "checkout dlx orders parked shipping"},
		{shop(t), "parked", 0, "checkout dlx orders parked shipping"},
		{shop(t), "billing", 0, "billing billing.wait checkout dlx orders"},
		{shop(t), "dlx", 1, "billing billing.wait dlx parked shipping"},
		{shop(t), "checkout", 2, "billing checkout email orders shipping"},
		{shop(t), "email strays", 1, "email orders strays unrouted"},
		{crowded(t, 50, 5, 1), "q7", 0, "dlx q7 q7.dead x2"},
		{crowded(t, 50, 5, 1), "q7.dead", 0, "dlx q7 q7.dead x2"},
		{unmatched, "keyed", 0, "ae dlx keyed"},
		{unmatched, "plain", 0, "ae amq.fanout dead dlx plain"},
		{unmatched, "dead", 0, "amq.fanout dead dlx plain"},
	} {
		graphs, names := []*Graph{drawn(parse(t, "queues: {elsewhere: {}}"), nil), drawn(c.vhost, nil)}, strings.Fields(c.names)
		// A second cut changes nothing only if the first kept the states right.
		for range 2 {
			var err error
			if graphs, err = Focus(graphs, names, c.depth); err != nil || len(graphs) != 1 {
				t.Fatalf("%s: %d graphs, error %v", c.names, len(graphs), err)
			}
			equal(t, c.names, labelsOf(graphs[0]), strings.Fields(c.want))
		}
	}
}

// BenchmarkSharedDeadLetterExchange should take about ten times as long at ten times the size.
func BenchmarkSharedDeadLetterExchange(b *testing.B) {
	for _, queues := range []int{1_000, 10_000} {
		vhost := crowded(b, queues, 1, 3)
		b.Run(fmt.Sprint(queues), func(b *testing.B) {
			for b.Loop() {
				graphs, err := Focus([]*Graph{drawn(vhost, nil)}, []string{"dlx"}, 0)
				if err != nil {
					b.Fatal(err)
				}
				Mermaid(graphs...)
			}
		})
	}
}

// drawn is the graph of one vhost that has something in it.
func drawn(vhost *topology.Resolved, findings []validate.Finding) *Graph {
	return New([]*topology.Resolved{vhost}, func(*topology.Resolved) []validate.Finding { return findings })[0]
}

func TestLinksJoinVhostsInOnePicture(t *testing.T) {
	loaded, err := topology.Parse("test.yaml", []byte(`
vhost: shop
exchanges: {events: {type: topic}}
queues: {outbox: {}, abroad: {}}
shovels:
  to-hub: {from: {queue: outbox}, to: {vhost: hub, exchange: in, key: k}}
  away: {from: {queue: abroad}, to: {uri: "amqp://u:hunter2@eu.example.com/v", queue: inbox}}
---
vhost: alone
queues: {q: {}}
---
vhost: hub
exchanges: {in: {type: direct}, events: {type: topic}}
upstreams: {shop: {vhost: shop}}
policies: {f: {pattern: ^events$, definition: {federation-upstream: shop}}}
`), topology.Options{})
	if err != nil {
		t.Fatal(err)
	}
	graphs := New(loaded.Resolve(), func(vhost *topology.Resolved) []validate.Finding { return validate.Check(vhost, validate.Options{}) })
	var got []string
	for _, g := range graphs {
		got = append(got, g.Title)
		for _, e := range g.Edges {
			from, to := g.Nodes[e.From], g.Nodes[e.To]
			got = append(got, fmt.Sprint(from.Label, " ", from.Facts[0], " ", e.Labels, " ", to.Label, " ", to.Facts[0]))
		}
	}
	slices.Sort(got)
	want := []string{
		"abroad vhost shop [shovel away] inbox at amqp://eu.example.com/v",
		"alone",
		"events vhost shop [federation upstream shop] events vhost hub",
		"outbox vhost shop [shovel to-hub as k] in vhost hub",
		"shop and hub",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if page, _ := HTML(graphs...); strings.Contains(page, "hunter2") || !strings.Contains(page, "shovel-unroutable") {
		t.Error("the page has the password, or lacks the shovel's finding")
	}
}
