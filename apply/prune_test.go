package apply_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func TestPruneKeepsWithinItsBounds(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply(`
exchanges:
  our.gone: {type: fanout}
  our.far: {type: fanout}
  our.near: {type: fanout, bindings: [{exchange: our.far}]}
  our.dlx: {type: fanout}
  our.private: {type: fanout}
queues:
  our.kept: {bindings: [{exchange: our.gone}]}
  our.old: {bindings: [{exchange: our.gone}]}
  our.quorum: {type: quorum}
  our.excepted: {}
  theirs: {dead_letter: {exchange: our.dlx}, bindings: [{exchange: our.near}]}
policies: {our.policy: {pattern: none, definition: {max-length: 1}}, their.policy: {pattern: none, definition: {max-length: 1}}}
operator_policies: {our.policy: {pattern: none, definition: {max-length: 1}}}`)
		channel := s.broker.Channel(s, s.vhost)
		_, err := channel.QueueDeclare("our.exclusive", false, false, true, false, nil)
		s.must(errors.Join(err, channel.QueueBind("our.exclusive", "", "our.private", false, nil)))

		result := s.apply("queues: {our.kept: {}}\nprune: {only: ['our.*'], except: ['*.exc*ed']}")
		expect(s, "changes", changes(result.Plan), "delete exchange our.gone", "delete queue our.old", "delete queue our.quorum",
			"delete binding our.gone -> our.kept", "delete binding our.gone -> our.old", "delete policy our.policy")
		expect(s, "unmanaged", unmanaged(result.Plan),
			"exchange our.dlx: it is the dead-letter exchange of queue theirs, which stays",
			"exchange our.far: it is bound to exchange our.near, which stays",
			"exchange our.near: it is bound to queue theirs, which stays",
			"exchange our.private: it is bound to queue our.exclusive, which stays",
			"queue our.excepted", "queue theirs", "binding our.far -> our.near", "binding our.near -> theirs",
			"policy their.policy", "operator_policy our.policy: operator policies are never pruned")
	})
}

func TestPruneDeletesAQueueInUseOnlyByName(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply("queues: {ready: {}, unacked: {}, consumed: {}, quorum: {type: quorum}, stream: {type: stream}, empty: {}}")
		channel := s.broker.Channel(s, s.vhost)
		for _, queue := range []string{"ready", "unacked", "quorum"} {
			s.publish(queue, 1)
		}
		_, _, err := channel.Get("unacked", false)
		s.must(err)
		_, err = channel.Consume("consumed", "", false, false, false, false, nil)
		s.must(err)

		const text = "queues: {new: {}}\nprune: {only: ['*']}"
		s.expectRefusal(text, apply.Allowances{DataLoss: []string{"ready"}},
			"--allow-data-loss consumed --allow-data-loss quorum --allow-data-loss stream --allow-data-loss unacked")
		s.expectDepth("ready", 1)
		s.applyWith(text, apply.Allowances{DataLoss: []string{"ready", "consumed", "quorum", "stream", "unacked"}})
	})
}

func TestAMessageThatArrivesDuringAPruneSavesItsQueue(t *testing.T) {
	onBrokers(t, func(s site) {
		const before = "queues: {kept: {}, old: {type: quorum, bindings: [{exchange: amq.direct, key: k}]}}"
		s.apply(before)
		proxy := s.broker.Proxy(s)
		arrive := sync.OnceFunc(func() { s.publish("old", 1) })
		proxy.Intercept(func(r *http.Request) testbroker.Fault {
			if strings.HasSuffix(r.URL.Path, "/old") { // only the wait for the delete asks for the one queue
				arrive()
			}
			return testbroker.Pass
		})
		_, err := s.through(proxy.Broker).try("queues: {kept: {}}\nprune: {only: ['*']}", apply.Options{})
		expectError(s, err, "could not delete queue old")
		s.expectDepth("old", 1)
		expect(s, "what the old file lacks", changes(s.plan(before)))
	})
}

func TestPruneNeedsBounds(t *testing.T) {
	_, err := apply.NewPlan(t.Context(), apply.Connection{URL: "unusable"}, parse(t, "queues: {q: {}}"), apply.PlanOptions{Prune: true})
	expectError(t, err, "--prune needs bounds")
}

func TestPruningSparesAQueueThatSomeoneElsesDeadLettersToByName(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply("queues: {theirs: {dead_letter: {queue: old.parked}}, old.parked: {}}")
		plan := s.plan("queues: {ours: {}}\nprune: {only: ['old.*']}")
		expect(s, "changes", changes(plan), "create queue ours")
		expect(s, "unmanaged", unmanaged(plan), "queue old.parked: it is the dead-letter queue of queue theirs, which stays", "queue theirs")
	})
}

func TestAnExchangeThatGainsABindingDuringTheApplyIsNotPruned(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply("exchanges: {old: {type: fanout}}\nqueues: {theirs: {}}")
		_, err := s.try("queues: {ours: {}}\nprune: {only: [old]}", apply.Options{Progress: func(apply.Progress) {
			if err := s.broker.Channel(s, s.vhost).QueueBind("theirs", "", "old", false, nil); err != nil {
				s.Error(err)
			}
		}})
		expectError(s, err, "could not delete exchange old: it has gained the binding old -> theirs")
	})
}

func TestAnOldDeadLetterRouteOutlivesThePolicyThatUsesIt(t *testing.T) {
	onBrokers(t, func(s site) {
		const route = `exchanges: {%[1]s.dlx: {type: fanout}}
queues: {work: {message_ttl: 0}, %[1]s.dead: {bindings: [{exchange: %[1]s.dlx}]}}
policies: {%[1]s.p: {pattern: ^work$, priority: %[2]d, definition: {dead-letter-exchange: %[1]s.dlx}}}
`
		s.apply(fmt.Sprintf(route, "old", 1))
		_, err := s.try(fmt.Sprintf(route, "new", 0)+"prune: {only: ['old.*']}", apply.Options{Progress: func(p apply.Progress) {
			if p.Change.Name == "old.dead" {
				s.publish("work", 1)
			}
		}})
		s.must(err)
		testbroker.Eventually(s, "the dead letter to arrive", func() bool { return s.depth("new.dead") == 1 })
	})
}

func TestPruneSeesThroughAHolderThatACascadeTakes(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply(`
exchanges:
  our.old: {type: fanout}
  passing: {type: fanout, auto_delete: true, bindings: [{exchange: our.old}]}
queues:
  our.last: {bindings: [{exchange: passing}]}`)
		result := s.apply("queues: {our.kept: {}}\nprune: {only: ['our.*']}")
		expect(s, "changes", changes(result.Plan), "delete exchange our.old", "create queue our.kept", "delete queue our.last",
			"delete binding our.old -> passing", "delete binding passing -> our.last")
	})
}
