package topotest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/topology"
)

// awkward are texts that YAML, JSON, URLs or variables could each take for something else.
var awkward = []string{
	"plain", "a.b", "#", "*.x", "a #", "010", "1.10", "1e3", "true", "tRue", "false", "null", "~", "yes", "<<", "${X}", "$${X}", "$", "a: b",
	"- a", "[a]", "{a}", "a,b", "'", `"`, `\`, "a/b", "%2F", "a+b", "?", "&a", "!a", "@", " a ", "a\tb", "é", "注文", "😀", "\u00a0", "\u2028", "|", "undefined",
}

// generator is for spelling what Random is for routing.
type generator struct{ Random }

func (g generator) names(count int) []string {
	var names []string
	for _, i := range g.Perm(len(awkward))[:count] {
		names = append(names, awkward[i])
	}
	return names
}

func (g generator) value(depth int) any {
	switch kind := g.IntN(6); {
	case kind == 0 && depth < 2:
		return []any{g.value(depth + 1), g.value(depth + 1)}
	case kind == 1 && depth < 2:
		return topology.Table{pick(g.Random, awkward...): g.value(depth + 1)}
	case kind == 2:
		return pick(g.Random, awkward...)
	}
	return pick[any](g.Random, int64(1), 1.0, "1", true, int64(1<<53+1), -2.5, 1e21, "", int64(-7))
}

// some gives each name a value half of the time.
func (g generator) some(table topology.Table, choices map[string][]any) topology.Table {
	for _, name := range slices.Sorted(maps.Keys(choices)) {
		if g.IntN(2) == 0 {
			table[name] = pick(g.Random, choices[name]...)
		}
	}
	return table
}

func (g generator) queue(name string) *topology.Queue {
	q := &topology.Queue{Name: name, Type: pick(g.Random, topology.Classic, topology.Classic, topology.Classic, topology.Quorum, topology.Stream), Durable: true}
	q.Arguments = g.some(topology.Table{}, map[string][]any{"x-max-length-bytes": {int64(1 << 30), int64(1500), int64(1e7)}, "note": {g.value(0)}})
	switch q.Type {
	case topology.Stream:
		g.some(q.Arguments, map[string][]any{"x-max-age": {"7D", "90m"}})
		return q
	case topology.Quorum:
		g.some(q.Arguments, map[string][]any{"x-delivery-limit": {int64(3), int64(-1), int64(1<<31 - 1)}, "x-dead-letter-strategy": {"at-least-once"}})
	case topology.Classic:
		q.Durable, q.AutoDelete = g.IntN(4) > 0, g.IntN(4) == 0
		g.some(q.Arguments, map[string][]any{"x-max-priority": {int64(5)}})
	}
	g.some(q.Arguments, map[string][]any{
		"x-message-ttl": {int64(0), int64(5_400_001), int64(5e9)}, "x-expires": {int64(86_400_000)}, "x-overflow": {"reject-publish"},
		"x-single-active-consumer": {true, false}, "x-dead-letter-exchange": {"", pick(g.Random, awkward...)},
	})
	if q.Arguments["x-dead-letter-exchange"] != nil {
		g.some(q.Arguments, map[string][]any{"x-dead-letter-routing-key": {"", pick(g.Random, awkward...)}})
	}
	return q
}

func (g generator) binding(vhost *topology.Vhost) *topology.Binding {
	sources := append([]*topology.Exchange{{Name: "amq.match", Type: topology.Headers}}, vhost.Exchanges...)
	source := pick(g.Random, sources...)
	b := &topology.Binding{Source: source.Name, DestinationKind: topology.KindQueue, Destination: pick(g.Random, vhost.Queues...).Name, Key: pick(g.Random, "", pick(g.Random, awkward...))}
	if g.IntN(4) == 0 {
		b.DestinationKind, b.Destination = topology.KindExchange, pick(g.Random, sources...).Name
	}
	if source.Type == topology.Headers || g.IntN(8) == 0 {
		b.Arguments = g.some(topology.Table{}, map[string][]any{"x-match": {"any", "all-with-x"}, pick(g.Random, awkward...): {g.value(0)}})
	}
	return b
}

// Awkward returns a small vhost that a broker accepts, the same for the same seed.
func Awkward(name string, seed int) *topology.Vhost {
	g := generator{Seeded(seed)}
	vhost := &topology.Vhost{Name: name, DefaultQueueType: pick(g.Random, "", topology.Quorum)}
	if g.IntN(2) == 0 {
		vhost.Description, vhost.HasDescription, vhost.Tags = "for "+pick(g.Random, awkward[:20]...)+".", true, []string{"b", "a"}
	}
	for _, name := range g.names(4) {
		vhost.Exchanges = append(vhost.Exchanges, &topology.Exchange{
			Name: name, Type: pick(g.Random, topology.Direct, topology.Fanout, topology.Topic, topology.Headers),
			Durable: g.IntN(4) > 0, AutoDelete: g.IntN(4) == 0, Internal: g.IntN(4) == 0,
			Arguments: g.some(topology.Table{}, map[string][]any{"alternate-exchange": {pick(g.Random, awkward...)}, "note": {g.value(0)}}),
		})
	}
	for _, name := range g.names(5) {
		vhost.Queues = append(vhost.Queues, g.queue(name))
	}
	for range 12 {
		vhost.Bindings = append(vhost.Bindings, g.binding(vhost))
	}
	for i, name := range g.names(3) {
		list := pick(g.Random, &vhost.Policies, &vhost.OperatorPolicies)
		*list = append(*list, &topology.Policy{
			Name: name, Pattern: pick(g.Random, `^a\.b$`, `^(?!amq\.).*`, "", "é", `\$\{X\}`), ApplyTo: pick(g.Random, "all", "queues", "classic_queues"),
			Priority: pick(g.Random, float64(i), -1.5-float64(i)), Definition: topology.Table{"max-length": int64(1e6)},
		})
	}
	return vhost
}

// Objects lists, in order, everything that a broker of that version would hold for the vhost.
func Objects(vhost *topology.Vhost, version topology.Version) []string {
	lines := []string{fmt.Sprintf("vhost %q %q, default quorum: %t", vhost.Description, slices.Sorted(slices.Values(vhost.Tags)), vhost.DefaultQueueType == topology.Quorum)}
	for _, e := range vhost.Exchanges {
		if !e.External && !e.Builtin() {
			lines = append(lines, fmt.Sprintf("exchange %q %s %t %t %t %s", e.Name, e.Type, e.Durable, e.AutoDelete, e.Internal, e.Arguments))
		}
	}
	for _, q := range vhost.Queues {
		if !q.External {
			lines = append(lines, fmt.Sprintf("queue %q %t %t %s", q.Name, q.Durable, q.AutoDelete, q.BrokerArguments(version)))
		}
	}
	for _, b := range vhost.Bindings {
		lines = append(lines, fmt.Sprintf("binding %q %s %q %q %s", b.Source, b.DestinationKind, b.Destination, b.Key, b.Arguments))
	}
	for kind, policies := range [][]*topology.Policy{vhost.Policies, vhost.OperatorPolicies} {
		for _, p := range policies {
			lines = append(lines, fmt.Sprintf("policy %d %q %q %s %g %s", kind, p.Name, p.Pattern, p.ApplyTo, p.Priority, p.Definition))
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}
