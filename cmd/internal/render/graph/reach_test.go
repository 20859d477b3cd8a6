package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/internal/testing/topotest"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// queuesFrom lists those that the arcs lead to from the states. With routedOnly they are not followed out of a queue.
func queuesFrom(g *Graph, starts []int, routedOnly bool) (names []string) {
	edges := make([]bool, len(g.Edges))
	walk(func(state int) [][2]int {
		if routedOnly && g.Nodes[g.States[state].Node].Kind == queueNode {
			return nil
		}
		return g.States[state].Arcs
	}, starts, 0, edges)
	for i, e := range g.Edges {
		if to := g.Nodes[e.To]; edges[i] && to.Kind == queueNode {
			names = append(names, to.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func TestDeadLettersThatKeepTheirKeyGoOnFromTheDefaultExchange(t *testing.T) {
	g := drawn(parse(t, `
exchanges: {retry: {type: fanout}}
queues:
  mail: {dead_letter: {exchange: retry}}
  sms: {dead_letter: {exchange: retry}}
  wait: {message_ttl: 5s, dead_letter: {exchange: ""}, bindings: [{exchange: retry}]}
  other: {}
`), nil)
	equal(t, "from mail", queuesFrom(g, nodeNamed(t, g, "mail").Starts, false), []string{"mail", "wait"})
	equal(t, "from wait", queuesFrom(g, nodeNamed(t, g, "wait").Starts, false), []string{"mail", "sms", "wait"})
}

func TestALadderHasFewStates(t *testing.T) {
	var exchanges, queues strings.Builder
	for level := range 28 {
		skipped := strings.Repeat("*.", level)
		fmt.Fprintf(&exchanges, "  l%d: {type: topic, bindings: [{exchange: l%d, key: '%s0.#'}]}\n", level+1, level, skipped)
		fmt.Fprintf(&queues, "  q%d: {message_ttl: 1s, dead_letter: {exchange: l%d}, bindings: [{exchange: l%[1]d, key: '%[3]s1.#'}]}\n", level, level+1, skipped)
	}
	g := drawn(parse(t, "exchanges:\n  l0: {type: topic}\n"+exchanges.String()+"queues:\n  end: {bindings: [{exchange: l28, key: '#.end'}]}\n"+queues.String()), nil)
	if reached := queuesFrom(g, nodeNamed(t, g, "q20").Starts, false); g.Approximate || len(g.States) > 3000 || len(reached) != 8 {
		t.Errorf("%d states, approximate: %v, and q20 reaches %q", len(g.States), g.Approximate, reached)
	}
}

func TestLongLabelsStayDifferent(t *testing.T) {
	long := func(middle string) string { return strings.Repeat("a", 40) + middle + strings.Repeat("z", 40) }
	labels := []string{long("eu"), long("us"), long(""), long("eu" + strings.Repeat("m", 30) + "1"), long("eu" + strings.Repeat("m", 30) + "2"), strings.Repeat("é", 90), "short"}
	short := shorten(labels)
	equal(t, "different ones", len(group.Names(labels, func(label string) string { return cmp.Or(short[label], label) })), len(labels))
	equal(t, "the middle", short[long("us")], "aaaaaaaa…aaaaaaaauszzzzzzzzzzzzzz…zzzzzzzz")
}

func queuesVisited(trace *simulate.Trace) (names []string) {
	for _, step := range trace.Steps {
		if step.Kind == simulate.StepQueue {
			names = append(names, step.Where)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func TestAPublisherLightsWhatSimulateReaches(t *testing.T) {
	keys, exact := topotest.Keys(2, "a", "b"), 0
	for seed := range 1500 {
		random := topotest.Seeded(seed)
		vhost := random.Vhost()
		sent := topology.Message{Exchange: vhost.Exchanges[random.IntN(len(vhost.Exchanges))].Name, Key: keys[random.IntN(len(keys))], Headers: topology.Table{"k": "a"}}
		vhost.Publishers = []*topology.Publisher{{Name: "sender", Exchange: sent.Exchange, Keys: []string{sent.Key}, Headers: sent.Headers}}
		for _, q := range vhost.Queues {
			q.Consumed = nil
		}
		resolved := topology.Resolve(vhost)
		trace, err := simulate.New(resolved).Explore(sent)
		must(t, err)
		g := drawn(resolved, nil)
		lit, want := queuesFrom(g, nodeNamed(t, g, "sender").Starts, false), queuesVisited(trace)
		// The picture allows for every reason of death, and for every choice of a plugin.
		mayLightMore := routing.ReadsDeathMarks(vhost) || len(trace.Uncertain) > 0 || trace.Publish == simulate.Refused
		if slices.ContainsFunc(want, func(name string) bool { return !slices.Contains(lit, name) }) || !mayLightMore && len(lit) != len(want) {
			t.Fatalf("seed %d: %+v lights %q, and reaches %q in\n%s", seed, sent, lit, want, topotest.Describe(vhost))
		}
		if !mayLightMore && len(want) > 1 {
			exact++
		}
		for i, spot := range g.Locate(trace) {
			if step := trace.Steps[i]; step.Kind == simulate.StepQueue && (spot.Edge < 0 || g.Nodes[spot.Node].Name != step.Where) {
				t.Fatalf("seed %d: step %+v lies at %+v in\n%s", seed, step, spot, topotest.Describe(vhost))
			}
		}
	}
	if exact < 100 {
		t.Errorf("only %d cases were compared exactly", exact)
	}
}

func TestAKeyLightsWhatSimulateRoutes(t *testing.T) {
	compared := 0
	for seed := range 500 {
		resolved := topology.Resolve(topotest.Seeded(seed).Vhost())
		if slices.ContainsFunc(resolved.Exchanges, func(x *topology.ExchangeSettings) bool {
			return x.RoutesAs() == topology.Headers && len(x.Bindings) > 0
		}) {
			continue // A search does not say which headers.
		}
		g := drawn(resolved, nil)
		for _, key := range g.Keys {
			for _, start := range key.Starts {
				trace, err := simulate.New(resolved).Run(topology.Scenario{Message: topology.Message{Exchange: g.Nodes[g.States[start].Node].Name, Key: key.Key}})
				must(t, err)
				if trace.Publish == simulate.Refused || len(trace.Uncertain) > 0 {
					continue
				}
				compared++
				if lit := queuesFrom(g, []int{start}, true); !slices.Equal(lit, trace.Routed) {
					t.Fatalf("seed %d: key %q lights %q, and reaches %q", seed, key.Key, lit, trace.Routed)
				}
			}
		}
	}
	if compared < 100 {
		t.Errorf("only %d keys were compared", compared)
	}
}
