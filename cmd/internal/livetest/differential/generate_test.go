package differential

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/rmqtopo/rmqtopo/cmd/internal/livetest"
	"github.com/rmqtopo/rmqtopo/topology"
)

// generator makes one topology, and messages for it. Every name starts with its prefix,
// so that many topologies can share a vhost.
type generator struct {
	*rand.Rand
	prefix            string
	version           topology.Version
	exchanges, queues []string
	vhost             *topology.Vhost
}

func newGenerator(seed uint64, number int, version topology.Version) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, uint64(number))), prefix: fmt.Sprintf("t%d-", number), version: version}
	for i := range 1 + g.IntN(4) {
		g.exchanges = append(g.exchanges, fmt.Sprintf("%sx%d", g.prefix, i))
	}
	for i := range 2 + g.IntN(4) {
		g.queues = append(g.queues, fmt.Sprintf("%sq%d", g.prefix, i))
	}
	g.newVhost("a")
	return g
}

// newVhost makes another with the same names, and other settings and bindings.
func (g *generator) newVhost(name string) *topology.Vhost {
	g.vhost = &topology.Vhost{Name: name, Version: g.version}
	for _, name := range g.queues {
		g.addQueue(name)
	}
	for _, name := range g.exchanges {
		g.addExchange(name)
	}
	for i := 0; i < 3 && g.chance(35); i++ {
		g.vhost.Policies = append(g.vhost.Policies, g.policy(i, false))
	}
	if g.chance(12) {
		g.vhost.OperatorPolicies = append(g.vhost.OperatorPolicies, g.policy(0, true))
	}
	return g.vhost
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// maybe sets an entry of the table, that often.
func (g *generator) maybe(percent int, table topology.Table, name string, value any) {
	if g.chance(percent) {
		table[name] = value
	}
}

func (g *generator) ttl() int64   { return pick[int64](g, 0, 20, 20, 40, 60, 600_000) }
func (g *generator) limit() int64 { return pick[int64](g, 0, 1, 1, 2) }

func (g *generator) overflow() string {
	return pick(g, "drop-head", "reject-publish", "reject-publish", "reject-publish-dlx")
}

// target is an exchange to dead-letter or fall back to: now and then the default or a missing one.
func (g *generator) target() string {
	switch {
	case g.chance(4):
		return g.prefix + "missing"
	case g.chance(18):
		return ""
	}
	return pick(g, g.exchanges...)
}

func (g *generator) words(choices ...string) string {
	words := make([]string, pick(g, 0, 1, 1, 1, 1, 2, 2, 2, 3, 4))
	for i := range words {
		words[i] = pick(g, choices...)
	}
	return strings.Join(words, ".")
}

func (g *generator) key() string {
	if g.chance(25) {
		return pick(g, g.queues...)
	}
	return g.words("a", "a", "a", "a", "b", "b", "b", "A", "", "*", "#")
}

// keyFor is a key that has a fair chance of being routed by that exchange.
func (g *generator) keyFor(exchange string) string {
	if exchange == "" && g.chance(85) {
		return pick(g, g.queues...)
	}
	return g.key()
}

func (g *generator) headers() topology.Table {
	headers := topology.Table{}
	for _, name := range []string{"kind", "n", "x-tag"} {
		g.maybe(45, headers, name, pick[any](g, "a", "a", "a", "a", int64(1), int64(1), 1.0, "1", true, "", []any{"a"}))
	}
	return headers
}

func (g *generator) addQueue(name string) {
	queue := &topology.Queue{Name: name, Type: topology.Classic, Durable: true, Arguments: topology.Table{}}
	g.vhost.Queues = append(g.vhost.Queues, queue)
	arguments := queue.Arguments
	switch {
	case g.chance(2):
		queue.Type = topology.Stream
		return
	case name == g.queues[0] && g.chance(60):
		return // a plain queue, where copies stay to be seen
	case g.chance(30):
		queue.Type = topology.Quorum
		g.maybe(50, arguments, "x-delivery-limit", pick[int64](g, -1, 0, 1, 2))
	default:
		g.maybe(10, arguments, "x-max-priority", int64(3))
	}
	g.maybe(40, arguments, "x-message-ttl", g.ttl())
	g.maybe(25, arguments, "x-max-length", g.limit())
	g.maybe(3, arguments, "x-max-length-bytes", int64(0))
	g.maybe(30, arguments, "x-overflow", g.overflow())
	if g.chance(75) {
		target := g.target()
		arguments["x-dead-letter-exchange"] = target
		g.maybe(60, arguments, "x-dead-letter-routing-key", g.keyFor(target))
		if queue.Type == topology.Quorum && g.chance(35) {
			arguments["x-dead-letter-strategy"] = "at-least-once"
			g.maybe(80, arguments, "x-overflow", "reject-publish")
		}
	}
}

func (g *generator) addExchange(name string) {
	kind := pick(g, topology.Direct, topology.Topic, topology.Topic, topology.Fanout, topology.Headers)
	exchange := &topology.Exchange{Name: name, Type: kind, Durable: true, Internal: g.chance(6), Arguments: topology.Table{}}
	g.maybe(30, exchange.Arguments, "alternate-exchange", g.target())
	g.vhost.Exchanges = append(g.vhost.Exchanges, exchange)
	for range 1 + g.IntN(3) {
		binding := &topology.Binding{Source: name, Destination: pick(g, g.queues...), DestinationKind: topology.KindQueue, Key: g.key()}
		if g.chance(20) {
			binding.Destination, binding.DestinationKind = pick(g, g.exchanges...), topology.KindExchange
		}
		if kind == topology.Topic {
			binding.Key = g.words("a", "a", "b", "*", "*", "#", "#", "#", "", "a*")
		}
		if kind == topology.Headers || g.chance(5) {
			binding.Arguments = g.conditions()
		}
		g.vhost.Bindings = append(g.vhost.Bindings, binding)
	}
}

func (g *generator) conditions() topology.Table {
	conditions := g.headers()
	g.maybe(85, conditions, "x-match", pick(g, "all", "any", "any", "all-with-x", "any-with-x"))
	g.maybe(12, conditions, pick(g, "kind", "CC", "BCC", "x-tag", "x-last-death-queue"), nil)
	g.maybe(15, conditions, pick(g, "x-first-death-reason", "x-last-death-reason"), pick(g, "expired", "rejected", "maxlen"))
	g.maybe(8, conditions, pick(g, "x-first-death-queue", "x-last-death-queue"), pick(g, g.queues...))
	return conditions
}

func (g *generator) policy(number int, operator bool) *topology.Policy {
	definition := topology.Table{}
	for len(definition) == 0 {
		g.maybe(35, definition, "message-ttl", g.ttl())
		g.maybe(25, definition, "max-length", g.limit())
		g.maybe(20, definition, "overflow", g.overflow())
		g.maybe(15, definition, "delivery-limit", pick[int64](g, 1, 2))
		if !operator {
			target := g.target()
			g.maybe(45, definition, "dead-letter-exchange", target)
			g.maybe(30, definition, "dead-letter-routing-key", g.keyFor(target))
			g.maybe(8, definition, "dead-letter-strategy", "at-least-once")
			g.maybe(30, definition, "alternate-exchange", g.target())
		}
	}
	applyTo := pick(g, "queues", "queues", "classic_queues", "quorum_queues", "all", "all", "exchanges")
	if operator {
		applyTo = pick(g, "queues", "queues", "classic_queues", "quorum_queues")
	}
	return &topology.Policy{
		Name: fmt.Sprintf("%sp%d", g.prefix, number), Pattern: "^" + g.prefix + pick(g, "", "", "q", ".[01]$", "(?!q0)"),
		ApplyTo: applyTo, Priority: float64(g.IntN(5)*3 + number), Definition: definition,
	}
}

func (g *generator) scenario(queues []livetest.Queue) topology.Scenario {
	m := topology.Message{Exchange: g.target(), Headers: g.headers(), Mandatory: g.chance(40)}
	m.Key = g.keyFor(m.Exchange)
	g.maybe(15, m.Headers, "CC", []any{g.key(), pick[any](g, g.key(), int64(1))})
	g.maybe(15, m.Headers, "BCC", []any{pick(g, g.key(), g.key(), m.Key)})
	g.maybe(1, m.Headers, "CC", "a")
	if g.chance(20) {
		m.ExpirationMillis = new(g.ttl())
	}
	if g.chance(10) {
		m.Priority = new(g.Int64N(6))
	}
	s := topology.Scenario{Message: m, Reject: map[string]int{}, Requeue: map[string]int{}}
	for _, queue := range queues {
		name := queue.ID.Qualified()
		if queue.MaxLength.Set && g.chance(50) {
			s.Full = append(s.Full, name)
			continue
		}
		if g.chance(15) || queue.Type == topology.Quorum && g.chance(50) {
			s.Requeue[name] = pick(g, 1, 2, 3, 3, 22, topology.EveryTime)
		}
		if g.chance(40) {
			s.Reject[name] = pick(g, 1, 1, 2, 3, topology.EveryTime)
		}
		if g.chance(10) {
			s.Ack = append(s.Ack, name)
		}
	}
	return s
}
