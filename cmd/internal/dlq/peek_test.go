package dlq

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/simulate"
)

func TestPeekLeavesMessagesInOrder(t *testing.T) {
	onEachType(t, "queues: {dead: {$TYPE}}", func(s *stage) {
		messages := diedIn("work", 40)
		s.publish("", "dead", messages...)
		for range 23 { // more than the default delivery limit of 4.x
			s.await("dead", 40)
			result := s.peek("dead", 35)
			equal(s, "read and ready", []int64{result.Read, result.Ready}, []int64{35, 40})
		}
		equal(s, "the queue", s.drain("dead", 40), idsOf(messages))
	})
}

func TestPeekGroupsAndFlagsLoops(t *testing.T) {
	onEachBroker(t, `
exchanges:
  orders: {type: topic, alternate_exchange: failed}
  failed: {type: fanout}
queues:
  work: {dead_letter: {queue: wait}, bindings: [{exchange: orders, key: order.*}]}
  wait: {message_ttl: 1ms, dead_letter: {queue: work}}
  dead: {bindings: [{exchange: failed}]}
`, func(s *stage) {
		s.publish("orders", "order.created", amqp.Publishing{Body: []byte("\x1b[2J\xff\n" + strings.Repeat("é", 500))})
		s.reject("work", 3, false)
		looped := s.take("work") // an application gives up, and parks it
		s.publish("", "dead", amqp.Publishing{Headers: looped.Headers, Body: looped.Body})
		s.publish("orders", "typo", amqp.Publishing{Timestamp: time.Now().Add(-90*time.Minute - time.Second)}, amqp.Publishing{})
		s.publish("failed", "", amqp.Publishing{Headers: amqp.Table{facts.DeathsHeader: []any{"junk", amqp.Table{"queue": 5}}}})

		result := s.peek("dead", 10)
		equal(s, "groups", result.Groups, []Group{
			{Origin{simulate.Unroutable, "orders", "typo"}, "", 2, 0},
			{Origin{simulate.Expired, "wait", "wait"}, "", 1, 1},
			{Origin{UnknownReason, "", ""}, "", 1, 0},
		})
		text, _ := s.run(0, "peek", "dead", "--limit", "100")
		contains(s, text, "possible loop: died 3 times in wait", "death: rejected in work, 3 times, first at 20",
			"from exchange orders with key order.created", `(1,006 bytes): \x1b[2J\xff\né`, "é...\n", "key typo, age 1h3")
		if strings.Contains(text, "\x1b") {
			s.Error("an escape character reached the output")
		}
	})
}

func TestPeekSparesUnusualQueues(t *testing.T) {
	onEachBroker(t, `
queues:
  stream: {type: stream}
  auto: {auto_delete: true}
  single: {type: quorum, delivery_limit: unlimited, single_active_consumer: true}
  capped: {max_length: 3, message_ttl: 1h, expires: 2h}
`, func(s *stage) {
		for _, queue := range []string{"stream", "auto", "single", "capped"} {
			s.publish("", queue, numbered("m", 3)...)
			for range 2 {
				if queue != "stream" {
					s.await(queue, 3)
				}
				equal(s, "read from "+queue, s.peek(queue, 3).Read, 3)
			}
		}
		contains(s, s.open("capped").Notes(), "expire from capped after 1h", "drops its oldest", "unused for 2h")
		for queue, why := range map[string]string{"stream": "is a stream", "auto": "is auto-delete"} {
			_, err := Replay(s.Context(), s.open(queue), ReplayOptions{To: "capped"})
			contains(s, err, why)
		}
		s.await("auto", 3)
	})
}

func TestArchiveKeepsEveryValueAndType(t *testing.T) {
	archive := newArchive(mover.FromDelivery(&amqp.Delivery{
		Exchange: "x", RoutingKey: "k", Body: []byte{0xff, 0}, CorrelationId: "\xfe", Priority: 3, Timestamp: time.Unix(1_700_000_000_000, 0),
		Headers: amqp.Table{
			"nan": math.NaN(), "raw": []byte{1}, "none": nil, "price": amqp.Decimal{Scale: 2, Value: 150},
			"nested": amqp.Table{"list": []any{int16(1), "a", true}},
		},
	}))
	equal(t, "JSON", string(must(json.Marshal(archive))), `{"exchange":"x","routing_key":"k",`+
		`"properties":{"correlation_id":"/g==","headers":{"nan":"NaN","nested":{"list":[1,"a",true]},"none":null,"price":"150e-2","raw":"AQ=="},`+
		`"priority":3,"timestamp":1700000000000},`+
		`"property_types":{"correlation_id":"string_base64","headers":{"nan":"float64","nested":{"list":["int16","string","bool"]},`+
		`"none":"void","price":"decimal","raw":"bytes_base64"},"priority":"uint8","timestamp":"timestamp"},`+
		`"body":"/wA=","body_encoding":"base64"}`)
}
