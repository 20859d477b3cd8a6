package losses

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func work(settings string) string { return "queues: {work: {" + settings + "}}" }

const bound = "bindings: [{exchange: amq.direct, key: k}]"

// stopAll gives what the consumer has had or can still have, and what the publisher had confirmed.
func (s *scene) stopAll(publisher, consumer *client) (got, confirmed []string) {
	s.Helper()
	confirmed = publisher.awaitMore(2).stop()
	s.awaitDepth("work", 0)
	got = consumer.stop()
	return append(got, s.takeIDs("work")...), confirmed
}

func TestPublisherOnTheDefaultExchangeIsNoticedBehindAConsumer(t *testing.T) {
	eachCase(t, map[string]string{
		"classic":                "type: classic, " + bound,
		"quorum":                 "type: quorum, " + bound,
		"no bindings":            "type: classic",
		"single active consumer": "single_active_consumer: true, " + bound,
	}, func(t *testing.T, settings string) {
		onBrokers(t, work(settings), func(s *scene) {
			consumer, publisher := s.consumer("work", 10, 0, nil), s.publisher("", "work", 500*time.Millisecond)
			consumer.awaitMore(1)
			s.migrate(work(settings+", message_ttl: 2h")).fails("keep arriving through the default exchange", "called off")
			s.noneLost(s.stopAll(publisher, consumer))
			s.isApplied(work(settings))
		})
	})
}

func TestConsumerThatBindsOnReconnectingGetsFewDuplicates(t *testing.T) {
	eachCase(t, map[string]string{"classic": "message_ttl: 2h", "quorum": "type: quorum"}, func(t *testing.T, settings string) {
		onBrokers(t, work(bound), func(s *scene) {
			consumer := s.consumer("work", 10, 0, func(channel *amqp.Channel) error { return channel.QueueBind("work", "k", "amq.direct", false, nil) })
			publisher := s.publisher("amq.direct", "k", 10*time.Millisecond)
			consumer.awaitMore(1)
			s.migrate(work(settings + ", " + bound)).succeeds()
			// The consumer can win the race for the first few.
			duplicates := s.noneLost(s.stopAll(publisher, consumer))
			s.Logf("%d duplicates", duplicates)
			if duplicates > 10 {
				s.Errorf("%d duplicates", duplicates)
			}
			s.isApplied(work(settings + ", " + bound))
		})
	})
}

func TestSlowConsumerIsWaitedFor(t *testing.T) {
	onBrokers(t, work(bound), func(s *scene) {
		confirmed := s.publish("amq.direct", "k", numbered("m", 45)...)
		consumer := s.consumer("work", 100, time.Second, nil).awaitMore(1)
		s.migrate(work("message_ttl: 2h, " + bound)).succeeds()
		s.noneLost(consumer.stop(), confirmed)
	})
}

func TestPolicyIsJudgedOnMessagesThatWereJustPrefetched(t *testing.T) {
	eachCase(t, map[string]string{"length": "max-length: 10", "deliveries": "delivery-limit: 0"}, func(t *testing.T, setting string) {
		onBrokers(t, work("type: quorum"), func(s *scene) {
			confirmed := s.publish("", "work", numbered("m", 100)...)
			consumer := s.hold("work", 100)
			file := work("type: quorum") + fmt.Sprintf("\npolicies: {p: {pattern: work, definition: {%s}}}", setting)
			plan, apply := s.plan(file), s.apply(file)
			plan.succeeds("needs --allow-data-loss work")
			apply.fails("holds 100 messages")
			s.ok(consumer.Close())
			s.awaitDepth("work", 100)
			s.noneLost(s.takeIDs("work"), confirmed)
		})
	})
}

func TestMigrationAllowsForEveryTiedPolicy(t *testing.T) {
	const policies = `
policies:
  a: {pattern: work, apply_to: quorum_queues, definition: {delivery-limit: 50}}
  b: {pattern: work, apply_to: quorum_queues, definition: {max-length: 20}}`
	onBrokers(t, work(bound)+policies, func(s *scene) {
		confirmed := s.publish("amq.direct", "k", numbered("m", 300)...)
		s.migrate(work("type: quorum, "+bound)+policies).fails("over the new limit of 20", `policy "b"`, "nothing was changed")
		s.noneLost(s.takeIDs("work"), confirmed)
	})
}

// Taking one of two tied policies away changes nothing only if the other one had won.
func TestPolicyThatLeavesATieIsJudged(t *testing.T) {
	const tight = "\n  a: {pattern: work, definition: {max-length: 2, overflow: drop-head}}"
	onBrokers(t, work("overflow: reject-publish, type: quorum")+"\npolicies:"+tight+"\n  b: {pattern: work, definition: {max-length: 900}}", func(s *scene) {
		s.publish("", "work", numbered("m", 5)...)
		file := work("overflow: reject-publish, type: quorum") + "\nprune: {only: [b]}\npolicies:" + tight
		if s.depth("work") == 5 {
			s.apply(file, "--prune").fails("needs --allow-data-loss work")
		} else { // the tight one is in force already
			s.apply(file, "--prune").succeeds()
		}
	})
}

func TestPruneThatBacksOutKeepsRouting(t *testing.T) {
	eachCase(t, map[string]bool{"by itself": false, "after Ctrl-C": true}, func(t *testing.T, interrupted bool) {
		onBrokers(t, "queues: {kept: {}, work: {type: quorum, "+bound+"}}", func(s *scene) {
			// Only the wait for the delete asks for the one queue.
			through, reached := s.atRequest(http.MethodGet, "/work", func() {})
			run := through.apply("queues: {kept: {}}\nprune: {only: ['*']}", "--prune")
			run.await("it watches the queue", reached)
			var confirmed []string
			if interrupted {
				s.ok(run.command.Process.Signal(os.Interrupt))
				run.fails("interrupt")
			} else {
				confirmed = slices.Concat(s.publish("amq.direct", "k", numbered("routed", 5)...), s.publish("", "work", numbered("direct", 1)...))
				run.fails("could not delete queue work")
			}
			confirmed = append(confirmed, s.publish("amq.direct", "k", numbered("later", 5)...)...)
			s.noneLost(s.takeIDs("work"), confirmed)
		})
	})
}

// What piles up while the consumer waits is no backlog that the new limit must take at once.
func TestLimitThatAConsumerKeepsWithinIsNoObstacle(t *testing.T) {
	onBrokers(t, work(bound), func(s *scene) {
		consumer, publisher := s.consumer("work", 10, 0, nil), s.publisher("amq.direct", "k", 20*time.Millisecond)
		consumer.awaitMore(1)
		s.migrate(work("max_length: 60, overflow: reject-publish, " + bound)).succeeds()
		s.noneLost(s.stopAll(publisher, consumer))
	})
}

// On 3.13 a quorum queue that is back too soon keeps the old one's consumers, and sends them nothing.
func TestConsumerOfAReplacedQuorumQueueGoesOn(t *testing.T) {
	onBrokers(t, work("type: quorum, "+bound), func(s *scene) {
		consumer, publisher := s.consumer("work", 10, 0, nil), s.publisher("amq.direct", "k", 50*time.Millisecond)
		s.migrate(work("type: quorum, message_ttl: 2h, " + bound)).succeeds()
		s.awaitAll(publisher, consumer)
	})
}
