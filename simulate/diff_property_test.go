package simulate_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/testing/topotest"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

var diffSeeds = flag.Int("diff-seeds", 120, "how many random changes to compare with brute force")

// world answers by running single messages through the simulator.
type world struct {
	*topology.Resolved
	// open is the vhost with no internal exchange and with queues that only keep what they get.
	open   *simulate.Simulator
	routes map[[3]string][]string
}

func newWorld(vhost *topology.Vhost) *world {
	w := &world{Resolved: topology.Resolve(vhost), routes: map[[3]string][]string{}}
	open := topology.Vhost{Bindings: vhost.Bindings, Policies: vhost.Policies}
	for _, x := range vhost.Exchanges {
		open.Exchanges = append(open.Exchanges, &topology.Exchange{Name: x.Name, Type: x.Type, Arguments: x.Arguments})
	}
	for _, q := range vhost.Queues {
		open.Queues = append(open.Queues, &topology.Queue{Name: q.Name, Type: topology.Classic})
	}
	w.open = simulate.New(topology.Resolve(&open))
	return w
}

func (w *world) route(exchange string, m simulate.SampleMessage) []string {
	key := [3]string{exchange, m.RoutingKey, m.Headers.String()}
	if _, known := w.routes[key]; !known {
		trace, err := w.open.Run(topology.Scenario{Message: topology.Message{Exchange: exchange, Key: m.RoutingKey, Headers: m.Headers}})
		if err != nil {
			panic(err)
		}
		w.routes[key] = trace.Routed
	}
	return w.routes[key]
}

func (w *world) published(exchange string, m simulate.SampleMessage) []string {
	if x := w.Exchange(exchange); x == nil || x.Internal {
		return nil
	}
	return w.route(exchange, m)
}

func (w *world) died(queue string, m simulate.SampleMessage) ([]string, simulate.SampleMessage) {
	q := w.Queue(queue)
	if q == nil {
		return nil, m
	}
	if q.DeadLetterRoutingKey.Set {
		m.RoutingKey = q.DeadLetterRoutingKey.Value
	}
	if !q.DeadLetterExchange.Set {
		return nil, m
	}
	return w.route(q.DeadLetterExchange.Value, m), m
}

// eachArrival visits every queue that a publish can get to, through any number of deaths.
func (w *world) eachArrival(exchange string, m simulate.SampleMessage, visit func(string, simulate.SampleMessage)) {
	seen := map[[2]string]bool{}
	var arrive func([]string, simulate.SampleMessage)
	arrive = func(queues []string, m simulate.SampleMessage) {
		for _, queue := range queues {
			if key := [2]string{queue, m.RoutingKey}; !seen[key] {
				seen[key] = true
				visit(queue, m)
				arrive(w.died(queue, m))
			}
		}
	}
	arrive(w.published(exchange, m), m)
}

// effects names what happens to one message, as entry does for the diff.
func effects(source string, before, after []string) []string {
	var found []string
	for _, queue := range before {
		if !slices.Contains(after, queue) {
			found = append(found, entry(source, simulate.EffectLost, queue))
		}
	}
	for _, queue := range after {
		if !slices.Contains(before, queue) && source != "" {
			found = append(found, entry(source, simulate.EffectGained, queue))
		}
	}
	if len(before) > 0 && len(after) == 0 {
		found = append(found, entry(source, simulate.EffectUnroutable, ""))
	}
	return found
}

func entry(source string, effect simulate.Effect, queue string) string {
	return fmt.Sprintf("%s %s %s", source, effect, queue)
}

func deathEffects(before, after *world, queue string, m simulate.SampleMessage) []string {
	if before.Queue(queue) == nil {
		return nil
	}
	was, _ := before.died(queue, m)
	is, _ := after.died(queue, m)
	return effects(queue, was, is)
}

func shortMessages(worlds ...*world) []simulate.SampleMessage {
	tables := []topology.Table{nil}
	if slices.ContainsFunc(worlds, func(w *world) bool {
		return slices.ContainsFunc(w.Vhost.Exchanges, func(x *topology.Exchange) bool { return x.Type == topology.Headers })
	}) {
		tables = append(tables, topology.Table{"k": "1"}, topology.Table{"k": int64(1)}, topology.Table{"j": "1"}, topology.Table{"j": "2"},
			topology.Table{"k": "1", "j": "1"}, topology.Table{"k": int64(1), "j": "1"})
	}
	var messages []simulate.SampleMessage
	for _, key := range append(topotest.Keys(3, "a", "b", "z"), "z.z.z.z", "q0", "q1", "q2", "q3") {
		for _, headers := range tables {
			messages = append(messages, simulate.SampleMessage{RoutingKey: key, Headers: headers})
		}
	}
	return messages
}

func TestDiffAgreesWithBruteForce(t *testing.T) {
	t.Parallel()
	entries := 0
	for seed := range *diffSeeds {
		r := topotest.Seeded(seed)
		vhost := r.Vhost()
		before, after := newWorld(vhost), newWorld(r.Edit(vhost))
		if seed%2 == 1 {
			before, after = after, before
		}
		d := simulate.Diff(before.Resolved, after.Resolved)
		entries += len(d.Routing) + len(d.DeadLettering)
		if problems := append(falseEntries(before, after, d), missedEntries(before, after, d)...); len(problems) > 0 || len(d.Undecided) > 0 {
			t.Fatalf("seed %d: %s, undecided %v\nbefore:\n%safter:\n%s", seed, problems[:min(len(problems), 3)], d.Undecided,
				topotest.Describe(before.Vhost), topotest.Describe(after.Vhost))
		}
	}
	if entries < *diffSeeds {
		t.Errorf("only %d entries were checked", entries)
	}
}

func falseEntries(before, after *world, d *simulate.RoutingDiff) (problems []string) {
	for _, c := range d.Routing {
		was, is := before.published(c.Exchange, c.Example), after.published(c.Exchange, c.Example)
		if before.Exchange(c.Exchange) == nil || !slices.Contains(effects(c.Exchange, was, is), entry(c.Exchange, c.Effect, c.Queue)) || c.Stranded != (len(is) == 0) {
			problems = append(problems, fmt.Sprintf("false: %+v", c))
		}
	}
	for _, c := range d.DeadLettering {
		arrives := false
		for _, w := range []*world{before, after} {
			for _, key := range append(topotest.Keys(3, "a", "b", "z"), c.Example.RoutingKey, "z.z.z.z", "q0", "q1", "q2", "q3") {
				for i := 0; i < len(w.Exchanges) && !arrives; i++ {
					w.eachArrival(w.Exchanges[i].Name, simulate.SampleMessage{RoutingKey: key, Headers: c.Example.Headers}, func(queue string, m simulate.SampleMessage) {
						arrives = arrives || queue == c.From && m.RoutingKey == c.Example.RoutingKey
					})
				}
			}
		}
		if !arrives || !slices.Contains(deathEffects(before, after, c.From, c.Example), entry(c.From, c.Effect, c.Queue)) {
			problems = append(problems, fmt.Sprintf("false (arrives: %t): %+v", arrives, c))
		}
	}
	return problems
}

func missedEntries(before, after *world, d *simulate.RoutingDiff) (problems []string) {
	listed := map[string][]string{}
	for _, c := range d.Routing {
		listed[entry(c.Exchange, c.Effect, c.Queue)] = c.Publishers
	}
	for _, c := range d.DeadLettering {
		listed[entry(c.From, c.Effect, c.Queue)] = c.Publishers
	}
	want := func(found []string, m simulate.SampleMessage, publisher string) {
		for _, effect := range found {
			if names, ok := listed[effect]; !ok || publisher != "" && !slices.Contains(names, publisher) {
				problems = append(problems, fmt.Sprintf("missed: %s for %+v %s", effect, m, publisher))
			}
		}
	}
	for _, m := range shortMessages(before, after) {
		for _, x := range append([]*topology.Exchange{{}}, before.Vhost.Exchanges...) {
			found := effects(x.Name, before.published(x.Name, m), after.published(x.Name, m))
			want(found, m, "")
			for _, p := range before.Vhost.Publishers {
				if p.Exchange == x.Name && p.Keys[0] == m.RoutingKey && p.Headers.Equal(m.Headers) {
					want(found, m, p.Name)
				}
			}
		}
		for _, w := range []*world{before, after} {
			for _, x := range w.Vhost.Exchanges {
				w.eachArrival(x.Name, m, func(queue string, m simulate.SampleMessage) { want(deathEffects(before, after, queue, m), m, "") })
			}
		}
	}
	return problems
}
