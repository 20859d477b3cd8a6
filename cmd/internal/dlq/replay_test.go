package dlq

import (
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker/lock"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func TestReplayOfEachReasonReachesOnlyItsQueue(t *testing.T) {
	onEachType(t, `
exchanges: {orders: {type: topic}}
queues:
  dead: {$TYPE}
  audit: {bindings: [{exchange: orders, key: "#"}]}
  rejected: {$TYPE, dead_letter: {queue: dead}, bindings: [{exchange: orders, key: rejected.*}]}
  expired: {$TYPE, dead_letter: {queue: dead}, bindings: [{exchange: orders, key: expired.*}]}
  maxlen: {$TYPE, max_length: 1, dead_letter: {queue: dead}, bindings: [{exchange: orders, key: maxlen.*}]}
  delivery_limit: {type: quorum, delivery_limit: 1, dead_letter: {queue: dead}, bindings: [{exchange: orders, key: delivery_limit.*}]}
`, func(s *stage) {
		sent := amqp.Publishing{
			Headers:     amqp.Table{"CC": []any{"audit"}, "small": int16(7), "raw": []byte{0, 255}},
			ContentType: "application/json", ContentEncoding: "gzip", DeliveryMode: amqp.Persistent, Priority: 2, CorrelationId: "c",
			ReplyTo: "r", MessageId: "m", Timestamp: time.Unix(1_700_000_000, 0), Type: "t", UserId: s.Username, AppId: "a",
			Expiration: "3600000", Body: []byte{1, 2, 255},
		}
		brief := sent
		brief.Expiration = "1"
		s.publish("orders", "rejected.eu", sent)
		s.publish("orders", "expired.eu", brief)
		s.publish("orders", "maxlen.eu", sent, amqp.Publishing{})
		s.publish("orders", "delivery_limit.eu", sent)
		s.reject("rejected", 1, false)
		s.reject("delivery_limit", 2, true)
		s.await("dead", 4)
		s.drain("maxlen", 1)
		must(s.channel.QueuePurge("audit", false))
		for _, group := range s.peek("dead", 10).Groups {
			equal(s, "group", group, Group{Origin{group.Reason, string(group.Reason), string(group.Reason) + ".eu"}, "", 1, 0})
		}

		s.await("dead", 4)
		s.replay("dead", ReplayOptions{Filter: Filter{Reasons: []string{"expired"}}, DropExpiration: true}, "1 to expired", "3 filtered")
		s.await("dead", 3)
		s.replay("dead", ReplayOptions{}, "1 to delivery_limit", "1 to maxlen", "1 to rejected")
		for _, queue := range []string{"rejected", "expired", "maxlen", "delivery_limit"} {
			d, want := s.take(queue), sent
			if queue == "expired" {
				want.Expiration = ""
			}
			equal(s, "key", d.RoutingKey, queue+".eu")
			equal(s, "replays", d.Headers[replaysHeader], any(int64(1)))
			equal(s, "message in "+queue, amqp.Publishing{
				Headers:     amqp.Table{"CC": d.Headers["CC"], "small": d.Headers["small"], "raw": d.Headers["raw"]},
				ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
				CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, MessageId: d.MessageId, Timestamp: d.Timestamp, Type: d.Type,
				UserId: d.UserId, AppId: d.AppId, Expiration: d.Expiration, Body: d.Body,
			}, want)
		}
		equal(s, "copies in audit and dead", s.depth("audit")+s.depth("dead"), 0)
	})
}

func TestReplayLeavesTheRestInOrder(t *testing.T) {
	onEachType(t, "queues: {dead: {$TYPE}, a: {}, b: {}, other: {}}", func(s *stage) {
		a, b, gone := diedIn("a", 90), diedIn("b", 5), diedIn("gone", 2)
		s.publish("", "dead", slices.Concat(a, b, gone, numbered("stray", 1))...)
		step := func(ready int64, options ReplayOptions, want ...string) *ReplayResult {
			s.Helper()
			s.await("dead", ready)
			return s.replay("dead", options, want...)
		}
		step(98, ReplayOptions{DryRun: true}, "90 to a", "5 to b", "1 no_origin", "2 target_missing gone")
		equal(s, "moved by a dry run", s.depth("a")+s.depth("b"), 0)
		if step(98, ReplayOptions{Filter: Filter{From: []string{"b"}}, Limit: 3}, "3 to b", "90 filtered").Obstructed() {
			s.Error("a filter counts as an obstacle")
		}
		step(95, ReplayOptions{Limit: 2, To: "other"}, "2 to other")
		if !step(93, ReplayOptions{}, "88 to a", "2 to b", "1 no_origin", "2 target_missing gone").Obstructed() {
			s.Error("a missing target is no obstacle")
		}
		equal(s, "other", s.drain("other", 2), idsOf(a[:2]))
		equal(s, "a", s.drain("a", 88), idsOf(a[2:]))
		equal(s, "b", s.drain("b", 5), idsOf(b))
		equal(s, "dead", s.drain("dead", 3), []string{"gone0", "gone1", "stray0"})
	})
}

func TestReplayCrossesWhatStaysInASingleActiveQueue(t *testing.T) {
	onEachType(t, "queues: {dead: {$TYPE, single_active_consumer: true}, a: {}}", func(s *stage) {
		s.publish("", "dead", slices.Concat(diedIn("gone", 6), diedIn("a", 30))...)
		s.replay("dead", ReplayOptions{}, "30 to a", "6 target_missing gone")
		s.await("dead", 6)
	})
}

func TestReplayEndsAndCountsWhenMessagesDieAgain(t *testing.T) {
	onEachType(t, "queues: {dead: {$TYPE}, work: {message_ttl: 0, dead_letter: {queue: dead}}}", func(s *stage) {
		s.publish("", "work", numbered("m", 30)...)
		for _, want := range []string{"30 to work", "30 to work", "30 max_replays"} {
			s.await("dead", 30)
			s.replay("dead", ReplayOptions{MaxReplays: 2}, want)
		}
		s.await("dead", 30)
		equal(s, "loop", s.peek("dead", 1).Groups[0].Loops, 1)
	})
}

func TestReplaySendsNoMessageTwiceInOneRun(t *testing.T) {
	onEachBroker(t, "queues: {dead: {max_priority: 5}, work: {message_ttl: 0, dead_letter: {queue: dead}}}", func(s *stage) {
		messages := numbered("m", 6)
		messages[0].Priority = 5 // so it comes back to the head
		s.publish("", "work", messages...)
		s.await("dead", 6)
		waitForReturn := func(r *ReplayResult) {
			if r.Examined < 6 {
				s.await("dead", 6)
			}
		}
		s.replay("dead", ReplayOptions{Progress: waitForReturn}, "5 to work", "1 came_back")
	})
}

// With its old x-death, 3.13 would take the step from first to second for a cycle.
func TestReplayedMessageIsNoCycle(t *testing.T) {
	onEachBroker(t, `
queues:
  first: {message_ttl: 0, dead_letter: {queue: second}}
  second: {message_ttl: 0, dead_letter: {queue: dead}}
  dead: {}
`, func(s *stage) {
		s.publish("", "first", numbered("m", 1)...)
		s.await("dead", 1)
		s.replay("dead", ReplayOptions{To: "first"}, "1 to first")
		equal(s, "replays", s.take("dead").Headers[replaysHeader], any(int64(1)))
	})
}

func TestReplayOfAnotherUsersMessage(t *testing.T) {
	onEachBroker(t, "queues: {dead: {}, work: {max_length: 9}}", func(s *stage) {
		message := diedIn("work", 1)[0]
		message.UserId = s.Username
		s.publish("", "dead", message, message)
		least := testbroker.Permissions{Vhost: s.vhost, Configure: `^rmqtopo\.`, Write: `^(rmqtopo\..*|work)$`, Read: `^(rmqtopo\..*|dead)$`}

		s.actAs(s.User(s, "management", least))
		contains(s, s.replay("dead", ReplayOptions{Limit: 1}, "1 to work").Notes, "impersonator")
		got := s.take("work")
		equal(s, "user", []any{got.UserId, got.Headers[mover.UserIDHeader]}, []any{"", s.Username})

		s.actAs(s.User(s, "management,impersonator", least))
		s.replay("dead", ReplayOptions{}, "1 to work")
		equal(s, "user", s.take("work").UserId, s.Username)
	})
}

func TestReplayKeepsToItsRate(t *testing.T) {
	onEachBroker(t, "queues: {dead: {}, work: {}}", func(s *stage) {
		s.publish("", "dead", diedIn("work", 21)...)
		start := time.Now()
		s.replay("dead", ReplayOptions{Rate: 20}, "21 to work")
		if took := time.Since(start); took < 950*time.Millisecond {
			s.Errorf("21 messages at 20 a second took %s", took)
		}
	})
}

func TestReplayRespectsTheLock(t *testing.T) {
	onEachBroker(t, "queues: {dead: {}, work: {}}", func(s *stage) {
		s.publish("", "dead", diedIn("work", 1)...)
		defer must(lock.Acquire(s.Context(), s.writer, []string{s.vhost}, lock.Options{})).Release()
		_, err := Replay(s.Context(), s.open("dead"), ReplayOptions{MaxReplays: 1})
		contains(s, err, "lock")
		s.replay("dead", ReplayOptions{DryRun: true}, "1 to work")
		equal(s, "work", s.depth("work"), 0)
	})
}
