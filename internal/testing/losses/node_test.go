package losses

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// These harm a whole node, so they take turns on one of their own.
func TestNodeInTrouble(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		node := b.OwnNode(t, "management_agent.disable_metrics_collector = true\n")
		for name, test := range map[string]func(*scene, *testbroker.Node){
			"without the metrics collector": consumersAreNotCalledZero,
			"alarm before a migration":      alarmKeepsAMigrationFromStarting,
			"alarm during a migration":      alarmIsAnnounced,
			"killed with a young queue":     youngQueueHoldsNoOnlyCopy,
		} {
			t.Run(name, func(t *testing.T) { test(newScene(t, node.Broker, work(bound)), node) })
		}
	})
}

var toQuorum = work("type: quorum, " + bound)

func consumersAreNotCalledZero(s *scene, _ *testbroker.Node) {
	s.publish("amq.direct", "k", numbered("m", 2)...)
	s.hold("work", 1)
	s.plan(toQuorum).succeeds("an unknown number of consumers").neverSays("0 consumers")
	s.apply(toQuorum, "--migrate").fails("its 1 consumer will be cancelled")
}

func raiseAlarm(s *scene, node *testbroker.Node, resource testbroker.Resource) (end func()) {
	s.ok(node.RaiseAlarm(s.Context(), resource))
	end = sync.OnceFunc(func() { s.ok(node.ClearAlarm(context.WithoutCancel(s.Context()), resource)) })
	s.Cleanup(end)
	testbroker.Eventually(s, "the alarm is up", func() bool {
		return s.admin.Request(s.Context(), http.MethodGet, "health/checks/alarms", nil, nil) != nil
	})
	return end
}

func alarmKeepsAMigrationFromStarting(s *scene, node *testbroker.Node) {
	s.publish("amq.direct", "k", numbered("m", 10)...)
	raiseAlarm(s, node, testbroker.Disk)
	s.plan(toQuorum).succeeds("has an alarm (disk")
	s.migrate(toQuorum).fails("has an alarm", "nothing was changed")
	s.start("dlq", "replay", "work", "--vhost", s.vhost, "--yes").fails("has an alarm", "no message was touched")
}

func alarmIsAnnounced(s *scene, node *testbroker.Node) {
	confirmed := s.publish("amq.direct", "k", numbered("m", 10)...)
	var endAlarm func()
	through, reached := s.atRequest(http.MethodPut, "/work", func() { endAlarm = raiseAlarm(s, node, testbroker.Memory) })
	run := through.migrate(toQuorum)
	run.await("it speaks of the alarm", func() bool { return reached() && strings.Contains(run.printed(), "has an alarm (memory on ") })
	endAlarm()
	// On a busy machine, clearing the alarm can take longer than the migration waits.
	if run.wait(); strings.Contains(run.printed(), "the migration is unfinished") {
		run = s.migrate(toQuorum)
	}
	run.succeeds()
	s.noneLost(s.takeIDs("work"), confirmed)
}

// The kill comes when a release that does not wait has just moved the backlog into the new queue.
// Whether the broker forgets the queue depends on its own clock, so it may take several tries.
func youngQueueHoldsNoOnlyCopy(s *scene, node *testbroker.Node) {
	for range 5 {
		if killAfterTheDeclare(newScene(s.T, node.Broker, work(bound)), node) {
			return
		}
	}
	s.Error("the broker never forgot the new queue")
}

func killAfterTheDeclare(s *scene, node *testbroker.Node) (forgotten bool) {
	confirmed := s.publish("amq.direct", "k", numbered("m", 20)...)
	killed, proxy := make(chan struct{}), s.admin.Proxy(s)
	killSoon := sync.OnceFunc(func() {
		time.AfterFunc(200*time.Millisecond, func() {
			node.Kill()
			close(killed)
		})
	})
	var declared atomic.Bool
	proxy.Intercept(func(r *http.Request) testbroker.Fault {
		// The request after the declare shows that it has been answered.
		if declared.Load() && strings.HasSuffix(r.URL.Path, "/work") {
			killSoon()
		}
		if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/work") {
			declared.Store(true)
		}
		return testbroker.Pass
	})
	run := s.through(proxy.Broker).migrate(toQuorum)
	run.fails()
	<-killed
	s.ok(node.Restart(s.Context()))

	rerun := s.migrate(toQuorum)
	rerun.wait()
	forgotten = rerun.err != nil
	if forgotten {
		rerun.says(`quorum queue "work" does not answer`, "delete it")
		s.admin.API(s, http.MethodDelete, testbroker.Path("queues", s.vhost, "work"), nil, nil)
		s.migrate(toQuorum).succeeds()
	}
	s.awaitDepth("work", len(confirmed))
	s.noneLost(s.takeIDs("work"), confirmed)
	return forgotten
}
