// Package topotest makes topologies for tests and benchmarks: small tangled or oddly spelt
// ones from a seed, and large ones of awkward shapes.
package topotest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/topology"
)

// Random makes small vhosts whose keys use only the words a and b, and whose headers only k and j.
type Random struct{ *rand.Rand }

// Seeded returns the same sequence of vhosts for the same seed.
func Seeded(seed int) Random { return Random{rand.New(rand.NewPCG(uint64(seed), 0))} } //nolint:gosec // Tests must repeat.

func pick[T any](r Random, choices ...T) T { return choices[r.IntN(len(choices))] }

func (r Random) oneIn(n int) bool { return r.IntN(n) == 0 }

// Vhost returns a vhost that a broker would accept.
func (r Random) Vhost() *topology.Vhost {
	v := &topology.Vhost{Name: "/"}
	for i := range 2 + r.IntN(3) {
		v.Exchanges = append(v.Exchanges, &topology.Exchange{Name: fmt.Sprint("x", i)})
	}
	for i := range 2 + r.IntN(3) {
		v.Queues = append(v.Queues, &topology.Queue{Name: fmt.Sprint("q", i)})
	}
	for i, x := range v.Exchanges {
		v.Exchanges[i] = r.exchange(v, x.Name)
	}
	for i, q := range v.Queues {
		v.Queues[i] = r.queue(v, q.Name)
	}
	for range 3 + r.IntN(9) {
		v.Bindings = append(v.Bindings, r.binding(v))
	}
	for i := range r.IntN(3) {
		v.Publishers = append(v.Publishers, &topology.Publisher{
			Name: fmt.Sprint("p", i), Exchange: pick(r, v.Exchanges...).Name, Keys: []string{r.key("a", "b", "a", "*", "#")}, Headers: r.headers(),
		})
	}
	return v
}

func (r Random) key(words ...string) string {
	key := make([]string, pick(r, 0, 1, 1, 1, 2, 2, 2, 3))
	for i := range key {
		key[i] = pick(r, words...)
	}
	return strings.Join(key, ".")
}

func (r Random) headers() topology.Table {
	headers := topology.Table{}
	if r.oneIn(2) {
		headers["k"] = pick[any](r, "1", int64(1))
	}
	if r.oneIn(3) {
		headers["j"] = "1"
	}
	return headers
}

func (r Random) exchange(v *topology.Vhost, name string) *topology.Exchange {
	x := &topology.Exchange{
		Name: name, Type: pick(r, topology.Topic, topology.Topic, topology.Topic, topology.Direct, topology.Fanout, topology.Headers),
		Durable: !r.oneIn(12), Internal: r.oneIn(8), Arguments: topology.Table{},
	}
	if r.oneIn(3) {
		x.Arguments["alternate-exchange"] = pick(r, v.Exchanges...).Name
	} else if r.oneIn(20) {
		x.Arguments["alternate-exchange"] = ""
	}
	return x
}

func (r Random) queue(v *topology.Vhost, name string) *topology.Queue {
	q := &topology.Queue{Name: name, Type: pick(r, topology.Classic, topology.Classic, topology.Quorum), Arguments: topology.Table{}}
	q.Durable, q.Consumed = q.Type == topology.Quorum || !r.oneIn(12), pick(r, nil, nil, new(true), new(false))
	if r.oneIn(3) {
		q.Arguments["x-message-ttl"] = pick[int64](r, 0, 1000, 1000, 5000)
	}
	if r.oneIn(8) {
		q.Arguments["x-max-length"] = int64(100)
	}
	if r.oneIn(12) {
		q.Arguments["x-expires"] = int64(3_600_000)
	}
	switch r.IntN(6) {
	case 0:
		q.Arguments["x-dead-letter-exchange"], q.Arguments["x-dead-letter-routing-key"] = "", pick(r, v.Queues...).Name
	case 1:
		q.Arguments["x-dead-letter-exchange"], q.Arguments["x-dead-letter-routing-key"] = pick(r, v.Exchanges...).Name, r.key("a", "b")
	case 2, 3:
		q.Arguments["x-dead-letter-exchange"] = pick(r, v.Exchanges...).Name
	}
	return q
}

func (r Random) binding(v *topology.Vhost) *topology.Binding {
	source := pick(r, v.Exchanges...)
	b := &topology.Binding{Source: source.Name, Destination: pick(r, v.Queues...).Name, DestinationKind: topology.KindQueue}
	if r.oneIn(4) {
		b.Destination, b.DestinationKind = pick(r, v.Exchanges...).Name, topology.KindExchange
	}
	switch source.Type {
	case topology.Headers:
		b.Arguments = r.headers()
		b.Arguments["x-match"] = pick(r, "all", "any")
		if r.oneIn(6) {
			b.Arguments["j"] = nil
		}
	case topology.Topic:
		b.Key = r.key("a", "b", "*", "#")
	default:
		b.Key = r.key("a", "b")
	}
	return b
}

// Edit returns a copy of v with one to three changes.
func (r Random) Edit(v *topology.Vhost) *topology.Vhost {
	edited := *v
	v = &edited
	v.Exchanges, v.Queues, v.Bindings = slices.Clone(v.Exchanges), slices.Clone(v.Queues), slices.Clone(v.Bindings)
	for range 1 + r.IntN(3) {
		x, q := r.IntN(len(v.Exchanges)), r.IntN(len(v.Queues))
		switch kind := r.IntN(12); {
		case kind < 3 && len(v.Bindings) > 0:
			i := r.IntN(len(v.Bindings))
			v.Bindings = slices.Delete(v.Bindings, i, i+1)
		case kind < 6:
			v.Bindings = append(v.Bindings, r.binding(v))
		case kind < 8:
			v.Exchanges[x] = r.exchange(v, v.Exchanges[x].Name)
		case kind == 8:
			v.Queues[q] = r.queue(v, v.Queues[q].Name)
		case kind == 9 && len(v.Exchanges) > 1:
			v.Exchanges = slices.Delete(v.Exchanges, x, x+1)
		case kind == 10 && len(v.Queues) > 1:
			v.Queues = slices.Delete(v.Queues, q, q+1)
		default:
			v.Policies = []*topology.Policy{{Name: "p", Pattern: pick(r, "0", "1", ".*"), ApplyTo: "all", Definition: topology.Table{
				pick(r, "alternate-exchange", "dead-letter-exchange"): v.Exchanges[x].Name,
			}}}
		}
	}
	return v
}

// Describe lists a vhost for a test's failure message.
func Describe(v *topology.Vhost) string {
	var text strings.Builder
	for _, x := range v.Exchanges {
		fmt.Fprintf(&text, "exchange %s %s internal=%t durable=%t %s\n", x.Name, x.Type, x.Internal, x.Durable, x.Arguments)
	}
	for _, q := range v.Queues {
		settings := maps.Clone(q.Arguments)
		if q.Consumed != nil {
			settings["consumed"] = *q.Consumed
		}
		fmt.Fprintf(&text, "queue %s %s durable=%t %s\n", q.Name, q.Type, q.Durable, settings)
	}
	for _, b := range v.Bindings {
		fmt.Fprintf(&text, "binding %s\n", b)
	}
	for _, p := range v.Policies {
		fmt.Fprintf(&text, "policy %s %s\n", p.Pattern, p.Definition)
	}
	for _, p := range v.Publishers {
		fmt.Fprintf(&text, "publisher %s %s %q %s\n", p.Name, p.Exchange, p.Keys, p.Headers)
	}
	return text.String()
}

// Keys returns every key of up to that many of the words.
func Keys(length int, words ...string) []string {
	keys, longest := []string{""}, []string{""}
	for i := range length {
		var longer []string
		for _, key := range longest {
			for _, word := range words {
				if i > 0 {
					word = key + "." + word
				}
				longer = append(longer, word)
			}
		}
		keys, longest = append(keys, longer...), longer
	}
	return keys
}
