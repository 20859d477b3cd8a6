package losses

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// retrier rejects each message the first time that it sees it, and notes it the second time.
func (s *scene) retrier(queue string) *client {
	seen := map[string]bool{}
	return s.connect(func(ctx context.Context, c *client, channel *amqp.Channel) {
		deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
		for err == nil {
			select {
			case delivery, open := <-deliveries:
				id := string(delivery.Body)
				switch {
				case !open:
					return
				case seen[id]:
					c.note(id)
					err = delivery.Ack(false)
				default:
					seen[id] = true
					err = delivery.Reject(false)
				}
			case <-ctx.Done():
				return
			}
		}
	})
}

// awaitAll stops the publisher, and waits until the consumer is done with all that it had confirmed.
func (s *scene) awaitAll(publisher, consumer *client) {
	s.Helper()
	confirmed := publisher.awaitMore(3).stop()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline) && !consumer.hasAll(confirmed); {
		time.Sleep(100 * time.Millisecond)
	}
	s.noneLost(consumer.stop(), confirmed)
}

func (c *client) hasAll(ids []string) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return !slices.ContainsFunc(ids, func(id string) bool { return !slices.Contains(c.ids, id) })
}

func retryLoop(workType, waitType string) string {
	return fmt.Sprintf("queues:\n  work: {type: %s, dead_letter: {queue: wait}, %s}\n  wait: {type: %s, message_ttl: 300ms, dead_letter: {queue: work}}\n", workType, bound, waitType)
}

func TestRetryLoopIsReplacedWithNoLoss(t *testing.T) {
	type loop struct {
		after, exchange, key, flag string
	}
	eachCase(t, map[string]loop{
		"both queues":       {retryLoop("quorum", "quorum"), "amq.direct", "k", "--cancel-consumers"},
		"one is held":       {retryLoop("classic", "quorum"), "amq.direct", "k", "--cancel-consumers"},
		"published by name": {retryLoop("quorum", "classic"), "", "work", "--disconnect-clients"},
	}, func(t *testing.T, c loop) {
		onBrokers(t, retryLoop("classic", "classic"), func(s *scene) {
			consumer, publisher := s.retrier("work"), s.publisher(c.exchange, c.key, 20*time.Millisecond)
			consumer.awaitMore(5)
			s.apply(c.after, "--migrate", c.flag).succeeds().neverSays("--allow-data-loss")
			s.awaitAll(publisher, consumer)
			s.isApplied(c.after)
		})
	})
}

// The queue that is held still is not in the file, and the run is killed while the other is missing.
func TestHeldQueueIsReleasedByTheNextRun(t *testing.T) {
	const after = "queues: {work: {dead_letter: {queue: wait}, max_length: 99999, " + bound + "}}"
	onBrokers(t, retryLoop("classic", "classic"), func(s *scene) {
		consumer, publisher := s.retrier("work"), s.publisher("amq.direct", "k", 50*time.Millisecond)
		consumer.awaitMore(5)
		saved := s.savePlan(after)
		s.killAt(isDeclarationOf("work"), func(through *scene) *process { return through.migrate(after) }).says("queue wait must be held still")
		s.plan(after).succeeds("was holding queue wait still")
		s.start("apply", "--yes", "--lock-timeout", "2m", "--plan", saved, "--migrate", "--cancel-consumers").succeeds()
		s.awaitAll(publisher, consumer)
		s.isApplied(after)
	})
}

// killAt kills the run at the first request that matches, which the broker does not get.
func (s *scene) killAt(isMoment func(*http.Request) bool, start func(through *scene) *process) *process {
	s.Helper()
	proxy := s.admin.Proxy(s)
	var reached atomic.Bool
	proxy.Intercept(func(r *http.Request) testbroker.Fault {
		reached.CompareAndSwap(false, isMoment(r))
		if reached.Load() {
			return testbroker.Unavailable
		}
		return testbroker.Pass
	})
	run := start(s.through(proxy.Broker))
	run.await("its moment", reached.Load)
	run.kill()
	return run
}

func TestDeadLetterExchangeIsReplacedWithNoLoss(t *testing.T) {
	const file = `exchanges: {hub: {type: %s}}
queues:
  work: {dead_letter: {exchange: hub, routing_key: later}, bindings: [{exchange: hub, key: now}, {exchange: amq.direct, key: k}]}
  wait: {message_ttl: 300ms, dead_letter: {exchange: hub, routing_key: now}, bindings: [{exchange: hub, key: later}]}`
	eachCase(t, map[string][]string{"named exchange": {"amq.direct", "k"}, "by name": {"", "work", "--disconnect-clients"}}, func(t *testing.T, c []string) {
		onBrokers(t, fmt.Sprintf(file, "direct"), func(s *scene) {
			consumer, publisher := s.retrier("work"), s.publisher(c[0], c[1], 20*time.Millisecond)
			consumer.awaitMore(5)
			// The exchange stays away for longer than a message waits.
			through, reached := s.atRequest(http.MethodPut, "/hub", func() { time.Sleep(time.Second) })
			through.apply(fmt.Sprintf(file, "topic"), append(c[2:], "--migrate")...).succeeds("must be held still")
			if !reached() {
				s.Error("the exchange was not declared")
			}
			s.awaitAll(publisher, consumer)
			s.isApplied(fmt.Sprintf(file, "topic"))
		})
	})
}

func TestNewFeederIsNoHazard(t *testing.T) {
	onBrokers(t, work(bound), func(s *scene) {
		backlog := s.publish("amq.direct", "k", numbered("m", 5)...)
		s.apply(retryLoop("classic", "classic"), "--migrate").succeeds().neverSays("must be held still")
		s.noneLost(s.takeIDs("work"), backlog)
	})
}

func manyQueues(count int, settings string) string {
	var file strings.Builder
	file.WriteString("queues:\n")
	for i := range count {
		fmt.Fprintf(&file, "  q%d: {%s, %s}\n", i, settings, bound)
	}
	return file.String()
}

// Ten more queues would be needed to do all at once.
func TestManyQueuesStayWithinTheVhostsLimits(t *testing.T) {
	eachCase(t, map[string]int{"max-queues": 14, "max-connections": 10}, func(t *testing.T, limit int) {
		onBrokers(t, manyQueues(5, "type: classic"), func(s *scene) {
			backlog := s.publish("amq.direct", "k", numbered("m", 3)...)
			s.limit(strings.Split(t.Name(), "/")[1], limit)
			s.migrate(manyQueues(5, "message_ttl: 2h")).succeeds("Each of the 5 queues")
			for i := range 5 {
				s.noneLost(s.takeIDs(fmt.Sprint("q", i)), backlog)
			}
		})
	})
}

func TestTargetTakesOneServiceFirst(t *testing.T) {
	const file = "queues: {billing: {%[1]s, " + bound + "}, shipping: {%[1]s, " + bound + "}}"
	onBrokers(t, fmt.Sprintf(file, "type: classic"), func(s *scene) {
		backlog, after := s.publish("amq.direct", "k", numbered("m", 3)...), fmt.Sprintf(file, "message_ttl: 2h")
		s.plan(after, "--target", "biling*").fails("matches no object")
		s.migrate(after, "--target", "bill*").succeeds("Left out by --target\n-/+ queue shipping", "1 replaced")
		s.plan(after).succeeds("-/+ queue shipping").neverSays("queue billing")
		s.noneLost(s.takeIDs("billing"), backlog)
	})
}
