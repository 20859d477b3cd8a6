package apply_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func TestAReplacementShowsEveryHazardAtOnce(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply(`exchanges: {e: {type: direct}, theirs: {type: fanout}}
queues: {q: {bindings: [{exchange: e, keys: [kept, old]}, {exchange: theirs}]}}`)
		s.publish("q", 3)
		_, err := s.broker.Channel(s, s.vhost).Consume("q", "", false, false, false, false, nil)
		s.must(err)
		const text = `exchanges: {e: {type: topic}}
queues: {q: {type: quorum, bindings: [{exchange: e, keys: [kept, "new.*"]}]}, other: {}}`
		result := s.expectRefusal(text, apply.Allowances{}, "--migrate --cancel-consumers")
		expect(s, "hazards", hazards(result.Plan, "replacement", "redeclare-406", "bindings", "at-stake", "consumers"),
			"e replacement --migrate", "e redeclare-406", "e bindings",
			"q replacement --migrate", "q redeclare-406", "q bindings", "q at-stake", "q consumers --cancel-consumers")
	})
}

func TestMigrateReplacesAnExchangeAndItsQueueTogether(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply(`exchanges: {e: {type: direct}, theirs: {type: fanout}}
queues: {q: {bindings: [{exchange: e, keys: [kept, old]}, {exchange: e, arguments: {a: 1}}, {exchange: theirs}]}}`)
		s.publish("q", 3)
		result := s.applyWith(`exchanges: {e: {type: topic}}
queues: {q: {type: quorum, bindings: [{exchange: e, keys: [kept, "new.*"]}]}}`, apply.Allowances{Migrate: true})
		expect(s, "unmanaged", unmanaged(result.Plan), "exchange theirs", "binding theirs -> q")
		s.expectDepth("q", 3)
	})
}

func TestAnUnfinishedMigrationIsShownSparedAndFinished(t *testing.T) {
	onBrokers(t, func(s site) {
		const file = "queues: {q: {max_length: %d, bindings: [{exchange: amq.topic, key: k}]}}\nprune: {only: ['*']}"
		s.apply(fmt.Sprintf(file, 10))
		s.publish("q", 3)
		text, allow := fmt.Sprintf(file, 20), apply.Allowances{Migrate: true}
		saved, pruning := s.save(text), s.save("queues: {other: {}}\nprune: {only: [q]}")

		// The broker is lost for good at the worst moment: the old queue is gone, and the new one is not there.
		ctx, interrupt := context.WithCancel(s.Context())
		proxy := s.broker.Proxy(s)
		proxy.Intercept(func(r *http.Request) testbroker.Fault {
			if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/q") {
				interrupt()
			}
			if ctx.Err() != nil {
				return testbroker.CutBefore
			}
			return testbroker.Pass
		})
		if _, err := apply.Apply(ctx, s.through(proxy.Broker).connection(), s.file(text), apply.Options{Allow: allow}); err == nil {
			s.Fatal("the migration was not interrupted")
		}

		plan := s.plan(text)
		expect(s, "changes", changes(plan), "replace queue q")
		expect(s, "hazards", hazards(plan, "unfinished-migration"), "q unfinished-migration --migrate")
		other := s.plan("exchanges: {e: {type: topic}}\nprune: {only: ['*']}")
		expect(s, "changes of a file without the queue", changes(other), "create exchange e")
		expect(s, "unmanaged", unmanaged(other)[:1], "queue q: its migration is unfinished; apply the file that declares it, with --migrate")

		const expiry = "operator_policies: {sweep: {pattern: '^[^q]', apply_to: queues, definition: {expires: 1}}}"
		expect(s, "hazards of a policy", hazards(s.expectRefusal(expiry, allow, "").Plan, "migration-holds-messages"), "sweep migration-holds-messages")
		expect(s, "hazards of a shielded policy", hazards(s.plan(strings.TrimPrefix(expiry, "operator_")), "migration-holds-messages"))
		_, err := s.applySaved(pruning, apply.Allowances{DataLoss: []string{"q"}})
		expectError(s, err, "queue q has an unfinished migration")

		reviewed, err := apply.ReadPlan(strings.NewReader(saved))
		s.must(err)
		_, err = apply.ApplySaved(s.Context(), s.connection(), reviewed, apply.Options{Allow: allow, LockTimeout: time.Minute})
		s.must(err)
		expect(s, "second plan", changes(s.plan(text)))
		s.expectDepth("q", 3)
	})
}

func TestAPolicyThatIsPrunedStillLimitsAMigration(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply("queues: {q: {}}\npolicies: {cap: {pattern: q, apply_to: quorum_queues, definition: {max-length: 1}}}")
		s.publish("q", 3)
		result := s.expectRefusal("queues: {q: {type: quorum}}\nprune: {only: [cap]}", apply.Allowances{Migrate: true}, "")
		expect(s, "hazards", hazards(result.Plan, "backlog-over-limit"), "q backlog-over-limit")
	})
}

func TestAReplacementThatWouldExpireWithItsBacklogIsAHazard(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply("queues: {q: {}}")
		s.publish("q", 1)
		s.expectRefusal("queues: {q: {expires: 1s}}", apply.Allowances{Migrate: true}, "--allow-data-loss q")
	})
}

func TestAnInvalidReplacementIsRefused(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply("queues: {q: {}}")
		result := s.expectRefusal("queues: {q: {type: quorum, max_priority: 5}}", apply.Allowances{Migrate: true}, "")
		expect(s, "hazards", hazards(result.Plan, "invalid"), "q invalid")
	})
}

func TestThe406WarningIsGivenJustWhenTheBrokerRefuses(t *testing.T) {
	onBrokers(t, func(s site) {
		for i, c := range [][2]string{
			{"classic", "x-message-ttl: 1"}, {"classic", "x-max-priority: 1"}, {"classic", "x-single-active-consumer: true"},
			{"classic", "x-consumer-timeout: 60000"}, {"classic", "owner: us"},
			{"quorum", "x-delivery-limit: 1"}, {"quorum", "x-consumer-timeout: 60000"},
			{"stream", "x-max-age: 1D"}, {"stream", "x-stream-filter-size-bytes: 32"},
		} {
			old := fmt.Sprintf("queues: {q%d: {type: %s}}", i, c[0])
			updated := fmt.Sprintf("queues: {q%d: {type: %s, arguments: {%s}}}", i, c[0], c[1])
			s.apply(updated)
			from, to := s.file(old), s.file(updated)
			to.Vhosts[0].Version = s.plan(updated).Vhosts[0].Before.Version
			queue := from.Vhosts[0].Queues[0]
			_, err := s.broker.Channel(s, s.vhost).QueueDeclare(queue.Name, true, false, false, false, broker.ToAMQP(queue.BrokerArguments(to.Vhosts[0].Version)))
			if warned := hazards(apply.Diff(from, to), "redeclare-406") != nil; warned != broker.IsAMQP(err, 406) {
				s.Errorf("%v: warned is %t, and the broker said %v", c, warned, err)
			}
		}
	})
}
