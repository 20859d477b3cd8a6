package dlq

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// drainUnspent is drain for a queue in which no message may have been requeued.
func (s *stage) drainUnspent(queue string, count int) (ids []string) {
	s.Helper()
	s.await(queue, int64(count))
	for range count {
		d := s.take(queue)
		if d.Redelivered {
			s.Errorf("%s was requeued", d.MessageId)
		}
		ids = append(ids, d.MessageId)
		s.check(d.Ack(false))
	}
	return ids
}

func TestRepeatedReplaysSpendNoDelivery(t *testing.T) {
	onEachBroker(t, `
exchanges: {orders: {type: topic, alternate_exchange: unrouted}, unrouted: {type: fanout}}
queues:
  dead: {type: quorum, delivery_limit: 1, bindings: [{exchange: unrouted}]}
  work: {}
  full: {max_length: 0}
`, func(s *stage) {
		worn := diedIn("work", 1)
		worn[0].MessageId, worn[0].Headers[replaysHeader] = "worn", int64(DefaultMaxReplays)
		gone, full, lost := diedIn("gone", 70), diedIn("full", 2), numbered("lost", 2)
		s.publish("orders", "order.new", lost...)
		s.publish("", "dead", slices.Concat(worn, gone, diedIn("work", 5), full)...)
		stay := []string{"1 max_replays", "2 still_unroutable orders", "2 target_full full", "70 target_missing gone"}
		s.replay("dead", ReplayOptions{}, append([]string{"5 to work"}, stay...)...)
		for range 3 {
			contains(s, s.replay("dead", ReplayOptions{}, stay...).Notes, "copied to the tail", "delivery limit of 1")
		}

		s.declare("exchanges: {orders: {external: true}}\nqueues: {billing: {bindings: [{exchange: orders, key: order.*}]}}")
		s.replay("dead", ReplayOptions{Limit: 2}, "2 to orders")
		equal(s, "billing", s.drain("billing", 2), idsOf(lost))
		s.replay("dead", ReplayOptions{Limit: 3, Rate: 50, To: "work"}, "3 to work", "1 max_replays")
		equal(s, "work", s.drain("work", 8), idsOf(diedIn("work", 5), gone[:3]))
		equal(s, "dead", s.drainUnspent("dead", 70), idsOf(worn, gone[3:], full))
	})
}

func TestCopyAtTheTailIsWhole(t *testing.T) {
	onEachBroker(t, `
exchanges: {orders: {type: topic}}
queues:
  dead: {type: quorum, delivery_limit: 2}
  audit: {bindings: [{exchange: orders, key: "#"}]}
  first: {dead_letter: {queue: second}, bindings: [{exchange: orders, key: "#"}]}
  second: {dead_letter: {queue: work}}
  work: {dead_letter: {queue: dead}}
  refuses: {max_length: 0, overflow: reject-publish}
`, func(s *stage) {
		sent := amqp.Publishing{
			Headers: amqp.Table{"CC": []any{"audit"}, "small": int16(7)}, ContentType: "a/b", DeliveryMode: amqp.Persistent, Priority: 2,
			MessageId: "m", Timestamp: time.Unix(1_700_000_000, 0), UserId: s.Username, Expiration: "3600000", Body: []byte{1, 255},
		}
		s.publish("orders", "order.new", sent)
		for _, queue := range []string{"first", "second", "work"} {
			s.reject(queue, 1, false)
		}
		before := s.take("dead")
		s.check(before.Reject(true))
		for range 3 {
			s.await("dead", 1)
			s.replay("dead", ReplayOptions{To: "refuses"}, "1 target_full refuses")
		}
		after := s.take("dead")
		for _, d := range []*amqp.Delivery{&before, &after} {
			d.Exchange = firstExchange(d.Exchange, d.Headers)
			maps.DeleteFunc(d.Headers, func(name string, _ any) bool {
				return slices.Contains([]string{keptAtHeader, exchangeHeader, "x-delivery-count", "x-acquired-count"}, name)
			})
		}
		equal(s, "copy", newArchive(mover.FromDelivery(&after)), newArchive(mover.FromDelivery(&before)))

		s.check(after.Reject(true))
		s.await("dead", 1)
		s.replay("dead", ReplayOptions{}, "1 to work")
		got := s.take("work")
		equal(s, "replayed", []any{got.RoutingKey, got.Headers[keptAtHeader]}, []any{"work", nil})
		equal(s, "audit", s.depth("audit"), 1)
	})
}

func TestFailedReplaySpendsNoDelivery(t *testing.T) {
	onEachBroker(t, `
exchanges: {orders: {type: topic, alternate_exchange: unrouted}, unrouted: {type: fanout}}
queues:
  dead: {type: quorum, delivery_limit: 1}
  unrouted: {type: quorum, delivery_limit: 1, bindings: [{exchange: unrouted}]}
  work: {}
`, func(s *stage) {
		messages := diedIn("work", 4)
		s.publish("", "dead", messages...)
		s.publish("orders", "k", numbered("m", 4)...)
		s.check(s.channel.QueueBind("work", "k", "orders", false, nil))
		admin := s.Broker
		// The first may not write to the targets, and the second not even to the queues themselves.
		for _, write := range []string{`^(rmqtopo\..*|dead|unrouted)$`, `^rmqtopo\.`} {
			s.actAs(admin.User(s, "management", testbroker.Permissions{Vhost: s.vhost, Configure: `^rmqtopo\.`, Write: write, Read: ".*"}))
			for _, queue := range []string{"dead", "unrouted", "dead", "unrouted"} {
				_, err := Replay(s.Context(), s.open(queue), ReplayOptions{MaxReplays: 1})
				contains(s, err, "ACCESS_REFUSED")
			}
		}
		// Each failed replay has moved its batch to the tail.
		equal(s, "dead", slices.Sorted(slices.Values(s.drainUnspent("dead", 4))), idsOf(messages))
		equal(s, "unrouted", slices.Sorted(slices.Values(s.drainUnspent("unrouted", 4))), idsOf(numbered("m", 4)))
	})
}

func TestInterruptedReplayFinishesItsBatch(t *testing.T) {
	onEachBroker(t, "queues: {dead: {type: quorum, delivery_limit: 3}, work: {}}", func(s *stage) {
		messages := diedIn("work", 60)
		s.publish("", "dead", messages...)
		ctx, interrupt := context.WithCancel(s.Context())
		deliveries := must(s.Channel(s, s.vhost).Consume("work", "", false, false, false, false, nil))
		go func() {
			<-deliveries
			interrupt()
		}()
		result, err := Replay(ctx, s.open("dead"), ReplayOptions{MaxReplays: 1, Rate: 4})
		contains(s, err, "canceled")
		sent := int(result.Replayed)
		equal(s, "stopped part of the way", 0 < sent && sent < len(messages), true)
		// Batches are of 4, after a first one of 1 on 4.x.
		equal(s, "part of a batch", sent%4 == 0 || sent%4 == 1 && !strings.HasPrefix(s.Version, "3."), true)
		equal(s, "dead", s.drainUnspent("dead", 60-sent), idsOf(messages[sent:]))
	})
}

func TestCopiesKeepToTheQueuesOwnLimits(t *testing.T) {
	onEachBroker(t, `
queues:
  head: {type: quorum, delivery_limit: 1, max_length: 6}
  size: {type: quorum, delivery_limit: 1, max_length_bytes: 30}
  nack: {type: quorum, delivery_limit: 1, max_length: 6, overflow: reject-publish}
  over: {type: quorum, delivery_limit: 1, max_length: 1, overflow: reject-publish}
  zero: {type: quorum, delivery_limit: 0}
  work: {message_ttl: 0, dead_letter: {queue: over}}
`, func(s *stage) {
		messages := diedIn("gone", 6)
		for _, queue := range []string{"head", "size", "nack"} {
			s.publish("", queue, messages...)
			for range 3 {
				s.replay(queue, ReplayOptions{}, "6 target_missing gone")
			}
			equal(s, queue, s.drainUnspent(queue, 6), idsOf(messages))
		}
		s.publish("", "zero", messages[:2]...)
		s.publish("", "work", messages[:2]...)
		for queue, refusal := range map[string]string{"over": "over its length limit", "zero": "A crash"} {
			s.await(queue, 2)
			_, err := Replay(s.Context(), s.open(queue), ReplayOptions{MaxReplays: 1})
			contains(s, err, refusal, "delivery_limit: unlimited")
			equal(s, queue, s.drainUnspent(queue, 2), idsOf(messages[:2]))
		}
	})
}

func TestUrgentCopiesDoNotHideTheRest(t *testing.T) {
	onEachBroker(t, "queues: {dead: {type: quorum, delivery_limit: 1}, work: {}}", func(s *stage) {
		urgent := diedIn("gone", 3)
		for i := range urgent {
			urgent[i].Priority = 9
		}
		s.publish("", "dead", slices.Concat(urgent, diedIn("work", 12))...)
		s.replay("dead", ReplayOptions{}, "12 to work", "3 target_missing gone")
		equal(s, "dead", slices.Sorted(slices.Values(s.drainUnspent("dead", 3))), idsOf(urgent))
	})
}

func TestRefusedCopyLeavesItsOriginal(t *testing.T) {
	onEachBroker(t, `
queues:
  dead: {type: quorum, delivery_limit: 1, max_length: 2, overflow: reject-publish}
  work: {message_ttl: 0, dead_letter: {queue: dead}}
`, func(s *stage) {
		old, arrivals := numbered("old", 1), numbered("new", 3)
		s.publish("", "dead", old...)
		overflow := func(*mover.Message) (bool, error) {
			s.publish("", "work", arrivals...)
			s.await("dead", 3)
			return false, nil
		}
		job := mover.Job{From: "dead", Limit: 1, InletPrefix: inletPrefix, DeliveryLimit: &mover.DeliveryLimit{Returns: 1}, Route: overflow, Keep: func(*mover.Message) {}}
		_, err := mover.Move(s.Context(), s.writer, s.vhost, job)
		contains(s, err, "took no copy of 1 message", "one delivery")
		equal(s, "dead", s.drain("dead", 4), idsOf(old, arrivals))
	})
}
