package simulate_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rmqtopo/rmqtopo/internal/testing/topotest"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// beyondLinks names a route's destination, with its vhost unless that is the one of the diff.
func beyondLinks(a simulate.Affected) string {
	return strings.TrimSuffix(a.Queue+a.LeavesFor+"@"+a.QueueVhost, "@")
}

func TestDiffAcrossLinks(t *testing.T) {
	const (
		outbox = "queues: {outbox: {bindings: [{exchange: amq.direct, key: k}]}}\n"
		hub    = "\n---\nvhost: hub\nqueues: {ledger: {bindings: [{exchange: amq.topic, key: a.*}]}}\n"
	)
	for name, c := range map[string]struct {
		// The text has % where old is replaced by edited.
		text, old, edited string
		want              []string
	}{
		"a shovel's key changes": {
			outbox + "shovels: {s: {from: {queue: outbox}, to: {vhost: hub, exchange: amq.topic, key: %}}}" + hub, "a.b", "b.b",
			[]string{" lost ledger@hub", " unroutable ", "amq.direct lost ledger@hub", "amq.direct unroutable "},
		},
		"a key that routes alike": {
			outbox + "shovels: {s: {from: {queue: outbox}, to: {vhost: hub, exchange: amq.topic, key: %}}}" + hub, "a.b", "a.c", nil,
		},
		"a shovel to another broker goes": {
			"shovels: {%}", "s: {from: {exchange: amq.direct, key: k}, to: {uri: 'amqp://u:p@eu.example.com', queue: inbox}}", "",
			[]string{"amq.direct lost queue inbox at amqp://eu.example.com", "amq.direct unroutable "},
		},
		"a new queue's name is no news": {
			"%" + hub, "queues: {}", "queues: {outbox: {}}\nshovels: {s: {from: {queue: outbox}, to: {vhost: hub, queue: ledger}}}", nil,
		},
		"a policy stops federation": {
			runningFederation + hub + "upstreams: {up: {vhost: /}}\npolicies: {p: {pattern: %, definition: {federation-upstream: up}}}", "amq.topic", "none",
			[]string{"amq.topic lost ledger@hub", "amq.topic unroutable "},
		},
	} {
		t.Run(name, func(t *testing.T) {
			side := func(value string) *topology.Resolved { return resolveFirst(t, strings.Replace(c.text, "%", value, 1)) }
			d := simulate.Diff(side(c.old), side(c.edited))
			var got []string
			for _, change := range d.Routing {
				got = append(got, entry(change.Exchange, change.Effect, beyondLinks(change.Affected)))
			}
			if difference := cmp.Diff(c.want, got); difference != "" || len(d.Undecided) > 0 {
				t.Error(difference, d.Undecided)
			}
		})
	}
}

// onlyRouting has queues that keep what they get, so that a trace shows routes and nothing else.
func onlyRouting(all *topology.Topology) *topology.Topology {
	for _, vhost := range all.Vhosts {
		for i, queue := range vhost.Queues {
			vhost.Queues[i] = &topology.Queue{Name: queue.Name, Type: topology.Classic, Durable: true}
		}
		vhost.Policies = slices.DeleteFunc(vhost.Policies, func(p *topology.Policy) bool { return p.ApplyTo != "exchanges" })
	}
	return all
}

// editLinked returns a copy with another link, or with changes to one vhost.
func editLinked(r topotest.Random, all *topology.Topology) *topology.Topology {
	edited := &topology.Topology{}
	for _, vhost := range all.Vhosts {
		edited.Vhosts = append(edited.Vhosts, new(*vhost))
	}
	if i := r.IntN(len(all.Vhosts) + 1); i < len(all.Vhosts) {
		edited.Vhosts[i] = r.Edit(all.Vhosts[i])
	} else {
		r.AddLink(edited, "new")
	}
	return edited
}

// restingPlaces is false for a message whose way the diff does not claim to know.
func restingPlaces(t *testing.T, simulator *simulate.Simulator, exchange string, m simulate.SampleMessage) (places []string, comparable bool) {
	trace, err := simulator.Run(topology.Scenario{Message: topology.Message{Exchange: exchange, Key: m.RoutingKey, Headers: m.Headers}})
	if err != nil {
		t.Fatal(err)
	}
	for _, resting := range trace.Resting {
		places = append(places, strings.TrimSuffix(resting.Queue+"@"+resting.Vhost, "@a"))
	}
	isEndless := func(step simulate.Step) bool {
		return slices.Contains([]simulate.StepKind{simulate.StepPutBack, simulate.StepLoop, simulate.StepStopped}, step.Kind)
	}
	return places, !slices.ContainsFunc(trace.Steps, isEndless)
}

func hasShovelFrom(place string, sides ...*topology.Topology) bool {
	queue, vhost, isFar := strings.Cut(place, "@")
	if !isFar {
		vhost = "a"
	}
	return slices.ContainsFunc(sides, func(side *topology.Topology) bool {
		return slices.ContainsFunc(side.Vhost(vhost).Shovels, func(s *topology.Shovel) bool { return s.From.Queue == queue })
	})
}

func TestDiffAcrossLinksAgreesWithBruteForce(t *testing.T) {
	t.Parallel()
	beyond := 0
	for seed := range *diffSeeds {
		r := topotest.Seeded(seed)
		old := r.Linked()
		updated := editLinked(r, old)
		if seed%2 == 1 {
			old, updated = updated, old
		}
		before, after := onlyRouting(old).Resolve()[0], onlyRouting(updated).Resolve()[0]
		was, is := simulate.New(before), simulate.New(after)
		changesOf := func(exchange string, m simulate.SampleMessage) ([]string, bool) {
			from, fromKnown := restingPlaces(t, was, exchange, m)
			to, toKnown := restingPlaces(t, is, exchange, m)
			return effects(exchange, from, to), fromKnown && toKnown
		}
		fail := func(problem string) {
			t.Fatalf("seed %d: %s\nbefore:\n%safter:\n%s", seed, problem, topotest.DescribeLinked(old), topotest.DescribeLinked(updated))
		}
		listed := map[string]bool{}
		for _, c := range simulate.Diff(before, after).Routing {
			claim := entry(c.Exchange, c.Effect, beyondLinks(c.Affected))
			listed[claim] = true
			if found, known := changesOf(c.Exchange, c.Example); known && c.Exchange != "" && !slices.Contains(found, claim) {
				fail(fmt.Sprintf("false: %s for %+v", claim, c.Example))
			}
			if c.QueueVhost != "" {
				beyond++
			}
		}
		for _, key := range topotest.Keys(2, "a", "b", "z") {
			for _, x := range before.Vhost.Exchanges {
				found, known := changesOf(x.Name, simulate.SampleMessage{RoutingKey: key})
				for _, change := range found {
					// A queue that gains or loses its shovel still gets the same messages.
					if known && !listed[change] && !hasShovelFrom(strings.SplitN(change, " ", 3)[2], old, updated) {
						fail(fmt.Sprintf("missed: %s for key %q", change, key))
					}
				}
			}
		}
	}
	if beyond < *diffSeeds/4 {
		t.Errorf("only %d entries were beyond a link", beyond)
	}
}
