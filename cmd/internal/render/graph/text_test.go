package graph

import (
	"slices"
	"testing"

	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Mermaid 11 and 13, and Graphviz 2.43, show each of these forms as the text.
func TestLabelsStayText(t *testing.T) {
	for _, c := range []struct{ text, mermaid, dot string }{
		{"orders.eu-1 (new)", "orders.eu-1 (new)", "orders.eu-1 (new)"},
		{`a"b\N`, "a#34;b#92;N", `a\"b\\N`},
		{"<b>&lt;", "#60;b#62;#38;lt#59;", "<b>&amp;lt;"},
		{"#35;", "#35;35#59;", "#35;"},
		{"%%{init}%%", "#37;#37;#123;init#125;#37;#37;", "%%{init}%%"},
		{"`a` *b* _c_|]", "#96;a#96; #42;b#42; #95;c#95;#124;#93;", "`a` *b* _c_|]"},
		{"direction TB", "direction#32;TB", "direction TB"},
		{"1. a", "1#46; a", "1. a"},
		{"- a", "#45; a", "- a"},
		{"www.example.com", "www#46;example.com", "www.example.com"},
		{"$$x", "#36;#8288;#36;#8288;x", "$$x"},
		{"fa:fa-car", "fa#58;#8288;fa-car", "fa:fa-car"},
		{`a\nb`, "a#92;#8288;nb", `a\\nb`},
		{"日本 🐇", "日本 #128007;", "日本 🐇"},
	} {
		equal(t, "Mermaid", mermaidLabel(c.text), `"`+c.mermaid+`"`)
		equal(t, "DOT", dotLabel(c.text), `"`+c.dot+`"`)
	}
}

func TestMermaidKnowsItsLimit(t *testing.T) {
	for queues, want := range map[int]bool{166: true, 167: false} {
		g := drawn(crowded(t, queues, 1, 1), nil)
		if _, fits := Mermaid(g); fits != want {
			t.Errorf("with %d edges, fits is %v", len(g.Edges), fits)
		}
	}
}

func TestTrace(t *testing.T) {
	trace, err := simulate.New(shop(t)).Run(topology.Scenario{
		Message: topology.Message{Exchange: "orders", Key: "order.created"},
		Reject:  map[string]int{"billing": 1}, Ack: []string{"billing"},
	})
	if err != nil {
		t.Fatal(err)
	}
	g := FromTrace(trace)
	for _, e := range g.Edges {
		if e.Kind == deadLetterEdge {
			e.Labels = slices.Delete(e.Labels, 1, 2) // the simulator's own words
		}
	}
	equal(t, "edges", slices.Sorted(slices.Values(edgesOf(g))), []string{
		"(default exchange) -binding-> billing [by name]",
		"billing -binding-> acknowledged []",
		"billing -dead-letter-> dlx [rejected]",
		"billing.wait -dead-letter-> (default exchange) [expired at 30s]",
		"dlx -binding-> billing.wait [retry]",
		"email -dead-letter-> lost [expired at 1h]",
		"orders -binding-> billing [order.created]",
		"orders -binding-> email [order.created]",
		"publish -publish-> orders []",
	})
}

func TestRepeatsPointBack(t *testing.T) {
	simulator, message := simulate.New(shop(t)), topology.Message{Key: "billing"}
	explored, err := simulator.Explore(message)
	if err != nil {
		t.Fatal(err)
	}
	looping, err := simulator.Run(topology.Scenario{Message: message, Reject: map[string]int{"billing": topology.EveryTime}})
	if err != nil {
		t.Fatal(err)
	}
	for name, trace := range map[string]*simulate.Trace{"an exploration": explored, "a loop": looping} {
		g := FromTrace(trace)
		var targets []nodeKind
		for _, e := range g.Edges {
			if e.To < e.From {
				targets = append(targets, g.Nodes[e.To].Kind)
			}
		}
		equal(t, "what "+name+" points back to", targets, []nodeKind{queueNode})
	}
}
