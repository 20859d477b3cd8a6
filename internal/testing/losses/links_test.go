package losses

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func (s *scene) uri() string { return "amqp:///" + s.vhost }

// link defines a shovel or an upstream in the vhost. Its settings are JSON without the braces.
func (s *scene) link(component, name, settings string, values ...any) {
	s.Helper()
	body := json.RawMessage(`{"value": {` + fmt.Sprintf(settings, values...) + `}}`)
	// The write fails now and then while another test's link comes or goes.
	testbroker.Eventually(s, "the broker takes the "+component, func() bool {
		err := s.admin.Request(s.Context(), http.MethodPut, testbroker.Path("parameters", component, s.vhost, name), body, nil)
		if err != nil {
			s.Log(err)
		}
		return err == nil
	})
}

// awaitRunning waits for the vhost's one shovel or federation link.
func (s *scene) awaitRunning(list string) {
	s.Helper()
	testbroker.Eventually(s, "the link runs", func() bool {
		var links []struct{ State, Status string }
		// The list fails now and then while another test's link comes or goes.
		err := s.admin.Request(s.Context(), http.MethodGet, testbroker.Path(list, s.vhost), nil, &links)
		return err == nil && len(links) == 1 && links[0].State+links[0].Status == "running"
	})
}

const (
	upstreamFile   = "exchanges: {events: {type: topic}}"
	downstreamFile = `exchanges: {events: {type: %s}, spare: {type: fanout}}
queues: {mid: {bindings: [{exchange: events, key: k}]}}
policies:
  fed: {pattern: ^events$, apply_to: exchanges, definition: {federation-upstream-set: all}}
`
)

// federate gives a vhost whose exchange draws on that of s.
func (s *scene) federate(moreSettings string) *scene {
	s.Helper()
	down := newScene(s.T, s.admin, "")
	// The broker restarts the links of an upstream when one of its name is written in any vhost.
	down.link("federation-upstream", "up-"+down.vhost, `"uri": %q`+moreSettings, s.uri())
	down.apply(fmt.Sprintf(downstreamFile, "topic")).succeeds()
	down.awaitRunning("federation-links")
	// 3.13 lists the link's binding upstream before it routes, so only a message can tell.
	testbroker.Eventually(s, "a message crosses the link", func() bool {
		s.publish("events", "k", numbered("probe", 1)...)
		return down.depth("mid") > 0
	})
	return down
}

// arrive stops the publisher, and checks that all that it had confirmed reaches the queue.
func (s *scene) arrive(publisher *client, queue string) {
	s.Helper()
	confirmed := publisher.awaitMore(3).stop()
	var got []string
	testbroker.Eventually(s, "the last message arrives", func() bool {
		got = append(got, s.takeIDs(queue)...)
		return slices.Contains(got, confirmed[len(confirmed)-1])
	})
	s.noneLost(got, confirmed)
}

func TestFederationIsNotInterruptedUnasked(t *testing.T) {
	onBrokers(t, upstreamFile, func(up *scene) {
		down := up.federate("")
		publisher, file := up.publisher("events", "k", 20*time.Millisecond), fmt.Sprintf(downstreamFile, "topic")
		down.apply(file+"  ae: {pattern: ^events$, priority: 1, definition: {alternate-exchange: spare}}").
			fails("displaces the policy that federates exchange events", "--allow-data-loss events")
		down.apply(file+"  ae: {pattern: ^events$, priority: 1, definition: {alternate-exchange: spare, federation-upstream-set: all}}").
			fails("restart", "resource-cleanup-mode")
		down.apply(file + "operator_policies: {op: {pattern: ., definition: {max-length: 9000}}}").fails("restart")
		down.migrate(fmt.Sprintf(downstreamFile, "direct")).fails("it is federated")
		up.migrate("exchanges: {events: {type: direct}}").fails("federation upstream up-" + down.vhost + " in vhost " + down.vhost)
		up.apply("queues: {other: {}}\nprune: {only: ['*']}", "--prune").succeeds("federation")

		// What does not touch the exchange's policy, and a migration of a queue behind it, go ahead.
		down.migrate(strings.Replace(file, "mid: {", "mid: {message_ttl: 2h, ", 1) + "  low: {pattern: ., priority: -1, definition: {alternate-exchange: spare}}").succeeds()
		down.arrive(publisher, "mid")
	})
}

func TestFederationThatKeepsItsBacklogMayRestart(t *testing.T) {
	onBrokers(t, upstreamFile, func(up *scene) {
		down := up.federate(`, "resource-cleanup-mode": "never"`)
		publisher := up.publisher("events", "k", 20*time.Millisecond)
		down.apply(fmt.Sprintf(downstreamFile, "topic") + "  ae: {pattern: ^events$, priority: 1, definition: {alternate-exchange: spare, federation-upstream-set: all}}").
			succeeds("may repeat messages")
		down.arrive(publisher, "mid")
	})
}

const shovelEnds = `exchanges: {orders: {type: %s}}
queues:
  inbox: {%s bindings: [{exchange: amq.fanout}]}
  billing: {%s bindings: [{exchange: orders, key: k}]}`

func TestShovelEndsAreSparedAndNotReplaced(t *testing.T) {
	onBrokers(t, fmt.Sprintf(shovelEnds, "direct", "", ""), func(s *scene) {
		// It is defined in another vhost, with a password that must not be shown.
		elsewhere, user := newScene(s.T, s.admin, ""), s.admin.User(s, "", testbroker.FullAccess(s.vhost))
		elsewhere.link("shovel", "onward", `"src-uri": %q, "src-queue": "inbox", "dest-uri": %q, "dest-exchange": "orders"`, s.uri(), user.AMQPURL+"/"+s.vhost)
		elsewhere.awaitRunning("shovels")
		publisher := s.publisher("amq.fanout", "k", 20*time.Millisecond)
		s.migrate(fmt.Sprintf(shovelEnds, "topic", "", "")).fails("destination of shovel onward in vhost " + elsewhere.vhost).neverSays(user.Password)
		s.migrate(fmt.Sprintf(shovelEnds, "direct", "type: quorum,", "")).fails("source of shovel onward", "src-predeclared")
		s.apply("queues: {billing: {extra_bindings: keep}}\nprune: {only: ['*']}", "--prune").succeeds("destination of shovel onward", "source of shovel onward")
		s.arrive(publisher, "billing")
	})
}

func TestShovelsDestinationQueueIsNotReplaced(t *testing.T) {
	onBrokers(t, fmt.Sprintf(shovelEnds, "direct", "", ""), func(s *scene) {
		s.link("shovel", "onward", `"src-uri": %[1]q, "src-queue": "inbox", "dest-uri": %[1]q, "dest-queue": "billing"`, s.uri())
		s.migrate(fmt.Sprintf(shovelEnds, "direct", "", "type: quorum,")).fails("destination of shovel onward", "--allow-data-loss billing")
	})
}

func TestShovelWithAPredeclaredSourceIsKeptAlive(t *testing.T) {
	onBrokers(t, fmt.Sprintf(shovelEnds, "direct", "", ""), func(s *scene) {
		if strings.HasPrefix(s.admin.Version, "3.") {
			s.Skip("3.13 has no src-predeclared")
		}
		s.link("shovel", "onward", `"src-uri": %[1]q, "src-queue": "inbox", "src-predeclared": true, "dest-uri": %[1]q, "dest-exchange": "orders"`, s.uri())
		s.awaitRunning("shovels")
		publisher := s.publisher("amq.fanout", "k", 20*time.Millisecond)
		s.migrate(fmt.Sprintf(shovelEnds, "direct", "type: quorum,", "")).succeeds("carries on")
		s.arrive(publisher, "billing")
	})
}

func TestAccountThatMayNotReadLinksIsTold(t *testing.T) {
	onBrokers(t, "exchanges: {orders: {type: direct}}", func(s *scene) {
		const prune = "queues: {other: {}}\nprune: {only: ['*']}"
		manager := s.through(s.admin.User(s, "management", testbroker.FullAccess(s.vhost)))
		manager.plan("queues: {other: {}}").succeeds().neverSays("shovel")
		manager.plan(prune, "--prune").succeeds("may not read shovels")
		manager.apply(prune, "--prune").fails("may not read shovels", "policymaker tag", "nothing was changed")
		s.through(s.admin.User(s, "policymaker", testbroker.FullAccess(s.vhost))).apply(prune, "--prune").succeeds("an administrator sees all")
	})
}

// A shovel's URI without a vhost means "/", but an upstream's means the vhost that it is defined in.
func TestUpstreamWithoutAVhostIsInItsOwn(t *testing.T) {
	onBrokers(t, "queues: {old: {}, new: {}}", func(s *scene) {
		s.link("federation-upstream", "up-"+s.vhost, `"uri": "amqp://", "queue": "old"`)
		const file = "queues: {new: {}}\npolicies: {fed: {pattern: ^new$, apply_to: queues, definition: {federation-upstream-set: all}}}\n"
		s.apply(file).succeeds()
		s.awaitRunning("federation-links")
		s.apply(file+"prune: {only: [old]}", "--prune").succeeds("queue old: it is what federation upstream")
	})
}

func TestShovelIntoTheDefaultExchangeMayFeedAnyQueue(t *testing.T) {
	const file = "queues: {inbox: {bindings: [{exchange: amq.fanout}]}%s}\nprune: {only: [jobs]}"
	onBrokers(t, fmt.Sprintf(file, ", jobs: {}"), func(s *scene) {
		s.link("shovel", "onward", `"src-uri": %[1]q, "src-queue": "inbox", "dest-uri": %[1]q, "dest-exchange": ""`, s.uri())
		s.awaitRunning("shovels")
		s.apply(fmt.Sprintf(file, ""), "--prune").succeeds("queue jobs: it may be the destination of shovel onward")
		s.arrive(s.publisher("amq.fanout", "jobs", 20*time.Millisecond), "jobs")
	})
}

func TestCascadeDoesNotTakeAShovelsEnd(t *testing.T) {
	onBrokers(t, "exchanges: {orders: {type: fanout, auto_delete: true}}\nqueues: {inbox: {}, old: {bindings: [{exchange: orders}]}}", func(s *scene) {
		s.link("shovel", "onward", `"src-uri": %[1]q, "src-queue": "inbox", "dest-uri": %[1]q, "dest-exchange": "orders"`, s.uri())
		s.apply("queues: {inbox: {}}\nprune: {only: ['*']}", "--prune").fails("auto-delete exchange orders goes with it, and is the destination of shovel onward", "nothing was changed")
	})
}

func TestFederationCarriesOnAfterAFence(t *testing.T) {
	type fenced struct{ upstream, overTCP bool }
	eachCase(t, map[string]fenced{"downstream": {}, "upstream": {upstream: true}, "upstream over TCP": {true, true}}, func(t *testing.T, c fenced) {
		onBrokers(t, upstreamFile+"\n"+work(""), func(up *scene) {
			settings := `, "reconnect-delay": 2`
			if c.overTCP {
				settings += fmt.Sprintf(`, "uri": %q`, up.admin.AMQPURL+"/"+up.vhost)
			}
			down := up.federate(settings)
			publisher := up.publisher("events", "k", 20*time.Millisecond)
			if c.upstream {
				up.migrateFenced(work("message_ttl: 2h")).succeeds()
			} else {
				down.migrateFenced(strings.Replace(fmt.Sprintf(downstreamFile, "topic"), "mid: {", "mid: {message_ttl: 2h, ", 1)).succeeds()
			}
			down.arrive(publisher, "mid")
		})
	})
}

func TestFenceIsRefusedForAShovelThatItWouldHarm(t *testing.T) {
	const file = "queues: {work: {%s}, inbox: {bindings: [{exchange: amq.fanout}]}, outbox: {}}"
	eachCase(t, map[string]struct{ source, harm string }{
		"from an exchange": {`"src-exchange": "amq.fanout"`, "loses its own queue"},
		"no confirms":      {`"src-queue": "inbox", "ack-mode": "no-ack"`, "drops what it has in hand"},
		"unharmed":         {`"src-queue": "inbox", "reconnect-delay": 1`, ""},
	}, func(t *testing.T, c struct{ source, harm string }) {
		onBrokers(t, fmt.Sprintf(file, ""), func(s *scene) {
			s.link("shovel", "onward", `"src-uri": %[1]q, "dest-uri": %[1]q, "dest-queue": "outbox", %s`, s.uri(), c.source)
			s.awaitRunning("shovels")
			publisher := s.publisher("amq.fanout", "k", 20*time.Millisecond)
			if run := s.migrateFenced(fmt.Sprintf(file, "message_ttl: 2h")); c.harm == "" {
				run.succeeds()
			} else {
				run.fails("shovel onward "+c.harm, "nothing was changed")
			}
			s.arrive(publisher, "outbox")
		})
	})
}
