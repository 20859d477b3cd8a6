package dlq

import (
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/broker/room"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

func TestFullTargetLosesNothing(t *testing.T) {
	onEachType(t, `
policies: {cap: {pattern: ^policy$, definition: {max-length: 5}}}
queues:
  dead: {$TYPE}
  head: {$TYPE, max_length: 5}
  nack: {$TYPE, max_length: 5, overflow: reject-publish}
  copy: {max_length: 5, overflow: reject-publish-dlx, dead_letter: {queue: dead}}
  policy: {$TYPE}
  size: {$TYPE, max_length_bytes: 26}
`, func(s *stage) {
		targets := []string{"copy", "head", "nack", "policy"}
		for _, queue := range targets {
			s.publish("", queue, numbered("old", 2)...)
			s.publish("", "dead", diedIn(queue, 8)...)
		}
		s.publish("", "dead", diedIn("size", 8)...)
		want := []string{
			"3 to copy", "3 to head", "3 to nack", "3 to policy", "5 to size",
			"5 target_full copy", "5 target_full head", "5 target_full nack", "5 target_full policy", "3 target_full size",
		}
		s.replay("dead", ReplayOptions{DryRun: true}, want...)
		s.await("dead", 40)
		s.replay("dead", ReplayOptions{}, want...)
		for _, queue := range targets {
			equal(s, queue, s.drain(queue, 5), idsOf(numbered("old", 2), diedIn(queue, 3)))
		}
		equal(s, "size", s.drain("size", 5), idsOf(diedIn("size", 5)))
		s.await("dead", 23)
	})
}

func TestRoomCountsBacklogBytesAndUnacknowledgedMessages(t *testing.T) {
	onEachBroker(t, "queues: {dead: {}, size: {max_length_bytes: 20}, busy: {max_length: 2}}", func(s *stage) {
		s.publish("", "size", amqp.Publishing{Body: make([]byte, 9)})
		s.publish("", "busy", numbered("old", 1)...)
		s.take("busy")
		s.publish("", "dead", slices.Concat(diedIn("size", 3), diedIn("busy", 3))...)
		testbroker.Eventually(s, "statistics", func() bool {
			bytes, _, _ := s.writer.BacklogBytes(s.Context(), s.vhost, "size", 1)
			return bytes == 9
		})
		s.replay("dead", ReplayOptions{}, "1 to busy", "2 to size", "2 target_full busy", "1 target_full size")
	})
}

func TestReplayWaitsForConsumersToMakeRoom(t *testing.T) {
	onEachBroker(t, "queues: {dead: {}, work: {max_length: 10}}", func(s *stage) {
		messages := diedIn("work", 100)
		s.publish("", "dead", messages...)
		deliveries := must(s.Channel(s, s.vhost).Consume("work", "", true, false, false, false, nil))
		s.replay("dead", ReplayOptions{}, "100 to work")
		for _, id := range idsOf(messages) {
			if !s.Failed() {
				equal(s, "id", (<-deliveries).MessageId, id)
			}
		}
	})
}

func TestTargetThatGoesOrFillsDuringTheReplay(t *testing.T) {
	onEachBroker(t, "queues: {dead: {}, goes: {}, fills: {}}", func(s *stage) {
		s.publish("", "dead", slices.Concat(diedIn("goes", 2), diedIn("fills", 2), diedIn("goes", 3), diedIn("fills", 3))...)
		afterFirstBatch := func(r *ReplayResult) {
			if r.Examined > 4 {
				return
			}
			must(s.channel.QueueDelete("goes", false, false, false))
			s.declare("policies: {full: {pattern: fills, definition: {max-length: 2, overflow: reject-publish}}}")
			testbroker.Eventually(s, "the limit", func() bool {
				return !must(s.channel.PublishWithDeferredConfirm("", "fills", false, false, amqp.Publishing{})).Wait()
			})
		}
		s.replay("dead", ReplayOptions{Progress: afterFirstBatch}, "2 to fills", "2 to goes", "3 target_full fills", "3 target_missing goes")
		equal(s, "dead", s.drain("dead", 6), idsOf(diedIn("goes", 3), diedIn("fills", 3)))
	})
}

func TestTargetThatMayDiscard(t *testing.T) {
	onEachBroker(t, `
exchanges: {dlx: {type: direct}}
queues:
  dead: {message_ttl: 7d, bindings: [{exchange: dlx, key: order.created}]}
  safe: {message_ttl: 1h, dead_letter: {exchange: dlx}}
  bare: {message_ttl: 1h}
  astray: {message_ttl: 1h, dead_letter: {exchange: dlx, routing_key: typo}}
  leased: {expires: 1h}
  auto: {auto_delete: true}
  plain: {}
`, func(s *stage) {
		must(s.channel.QueueDeclare("private", false, false, true, false, nil))
		for _, queue := range []string{"safe", "bare", "astray", "leased", "auto", "private", "dead"} {
			s.publish("", "dead", diedIn(queue, 1)...)
		}
		expiring := diedIn("plain", 1)[0]
		expiring.Headers[facts.DeathsHeader].([]any)[0].(amqp.Table)["original-expiration"] = "60000"
		s.publish("", "dead", expiring)

		s.replay("dead", ReplayOptions{}, "1 to safe", "1 no_origin", "1 target_closed private", "1 target_may_discard astray",
			"1 target_may_discard auto", "1 target_may_discard bare", "1 target_may_discard leased", "1 target_may_discard plain")
		s.await("dead", 7)
		allowed := ReplayOptions{Filter: Filter{From: []string{"bare", "plain"}}, AllowDataLoss: []string{"bare"}, DropExpiration: true}
		contains(s, s.replay("dead", allowed, "1 to bare", "1 to plain", "5 filtered").Notes, "plain has no dead-letter exchange")
	})
}

func TestUnroutableMessageGoesBackOnceItCanBeRouted(t *testing.T) {
	onEachType(t, `
exchanges:
  orders: {type: topic, alternate_exchange: unrouted}
  unrouted: {type: fanout}
  front: {type: fanout}
  inner: {type: direct, alternate_exchange: unrouted, bindings: [{exchange: front}]}
queues:
  unrouted: {$TYPE, bindings: [{exchange: unrouted}]}
  had.it: {bindings: [{exchange: front}]}
  retried: {dead_letter: {queue: unrouted}}
`, func(s *stage) {
		s.publish("orders", "order.new", slices.Concat(numbered("m", 2), diedIn("retried", 1))...)
		s.publish("orders", "typo", numbered("typo", 1)...)
		s.publish("front", "late", numbered("late", 1)...)
		s.replay("unrouted", ReplayOptions{}, "1 still_unroutable inner", "4 still_unroutable orders")

		s.declare(`
exchanges: {orders: {external: true}, inner: {external: true}}
queues:
  billing: {bindings: [{exchange: orders, key: order.*}]}
  shipping: {bindings: [{exchange: orders, key: order.*}]}
  late: {bindings: [{exchange: inner, key: late}]}
`)
		s.await("unrouted", 5)
		s.replay("unrouted", ReplayOptions{}, "1 to inner", "3 to orders", "1 still_unroutable orders")
		for queue, want := range map[string][]string{
			"billing": {"m0", "m1", "retried0"}, "shipping": {"m0", "m1", "retried0"}, "late": {"late0"}, "had.it": {"late0"}, "unrouted": {"typo0"},
		} {
			equal(s, queue, s.drain(queue, len(want)), want)
		}
	})
}

func TestMessageThatOthersHadIsNotPublishedAgain(t *testing.T) {
	onEachBroker(t, `
exchanges:
  unrouted: {type: fanout}
  elsewhere: {type: fanout}
  front: {type: fanout, alternate_exchange: unrouted}
  inner: {type: direct, alternate_exchange: unrouted, bindings: [{exchange: front}]}
  tapped: {type: fanout, alternate_exchange: elsewhere}
  plain: {type: fanout}
  outer: {type: direct, alternate_exchange: unrouted}
queues:
  unrouted: {bindings: [{exchange: unrouted}, {exchange: tapped}, {exchange: plain}]}
  had.it: {bindings: [{exchange: front}, {exchange: tapped}, {exchange: plain}]}
  late: {}
`, func(s *stage) {
		for _, exchange := range []string{"front", "tapped", "plain", "outer"} {
			s.publish(exchange, "k", numbered(exchange, 1)...)
		}
		s.check(s.channel.QueueUnbind("unrouted", "", "tapped", nil))
		s.check(s.channel.QueueUnbind("unrouted", "", "plain", nil))
		s.check(s.channel.QueueBind("late", "k", "inner", false, nil))
		s.check(s.channel.ExchangeBind("inner", "k", "outer", false, nil))
		s.replay("unrouted", ReplayOptions{}, "1 to outer", "1 may_repeat front", "1 may_repeat plain", "1 may_repeat tapped")
		equal(s, "had.it", s.drain("had.it", 3), []string{"front0", "tapped0", "plain0"})
		equal(s, "late", s.drain("late", 1), []string{"outer0"})
	})
}

func TestHeadersCountTowardsTheSizeFrom43(t *testing.T) {
	message := &mover.Message{Publishing: amqp.Publishing{Body: make([]byte, 10), Headers: amqp.Table{"trace": strings.Repeat("x", 5000)}}}
	for version, counted := range map[string]bool{"4.2": false, "4.3": true} {
		live := topology.Resolve(parse("rabbitmq: '" + version + "'\nqueues: {dead: {type: quorum, max_length_bytes: 9000}}"))
		s := &Source{live: live, queue: live.Queue("dead"), limit: findDeliveryLimit(live, live.Queue("dead"))}
		_, err := s.CheckReplay(ReplayOptions{})
		equal(t, version+": headers counted, and replay refused", []bool{room.MessageSize(&message.Publishing, live.Version) > 5010, err != nil}, []bool{counted, counted})
	}
}
