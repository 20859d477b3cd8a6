package losses

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func (s *scene) dial10() (*amqp10.Conn, *amqp10.Session) {
	s.Helper()
	connection, err := amqp10.Dial(s.Context(), s.admin.AMQPURL, &amqp10.ConnOptions{HostName: "vhost:" + s.vhost})
	s.ok(err)
	s.Cleanup(func() { _ = connection.Close() })
	session, err := connection.NewSession(s.Context(), nil)
	s.ok(err)
	return connection, session
}

// publish10 hangs up afterwards, so that only the messages show where they came from.
func (s *scene) publish10(messages ...*amqp10.Message) {
	s.Helper()
	connection, session := s.dial10()
	defer connection.Close()
	sender, err := session.NewSender(s.Context(), "/exchanges/amq.fanout/a%2Fkey", nil)
	s.ok(err)
	for _, message := range messages {
		s.ok(sender.Send(s.Context(), message, nil))
	}
}

// take10 empties a queue, and leaves out of each message what says how it got there.
func (s *scene) take10(queue string) (messages []*amqp10.Message) {
	s.Helper()
	count := s.depth(queue)
	_, session := s.dial10()
	receiver, err := session.NewReceiver(s.Context(), "/queues/"+queue, &amqp10.ReceiverOptions{Credit: 100})
	s.ok(err)
	for range count {
		message, err := receiver.Receive(s.Context(), nil)
		s.ok(err)
		s.ok(receiver.AcceptMessage(s.Context(), message))
		message.DeliveryTag, message.Header.FirstAcquirer = nil, false
		delete(message.Annotations, "x-exchange")
		messages = append(messages, message)
	}
	return messages
}

func native(id string, change func(*amqp10.Message)) *amqp10.Message {
	message := amqp10.NewMessage([]byte(id))
	message.Header = &amqp10.MessageHeader{Durable: true, Priority: 4}
	change(message)
	return message
}

// withUUID is a message that the broker crashes on when it converts it to AMQP 0-9-1.
func withUUID(id string) *amqp10.Message {
	return native(id, func(m *amqp10.Message) { m.ApplicationProperties = map[string]any{"order": amqp10.UUID{1, 2, 3}} })
}

func natives() []*amqp10.Message {
	return []*amqp10.Message{
		native("subject", func(m *amqp10.Message) {
			m.Properties = &amqp10.MessageProperties{Subject: new("paid"), GroupID: new("g"), GroupSequence: new(uint32(7))}
			m.Header.TTL, m.Header.Priority = time.Hour, 0
		}),
		native("typed ids", func(m *amqp10.Message) {
			m.Properties = &amqp10.MessageProperties{MessageID: uint64(42), CorrelationID: []byte{1, 2}}
			m.Annotations = amqp10.Annotations{"x-opt-own": int32(1)}
		}),
		withUUID("uuid"),
		native("mail", func(m *amqp10.Message) { m.ApplicationProperties = map[string]any{"CC": "bob@example.com"} }),
		native("wide", func(m *amqp10.Message) { m.ApplicationProperties = map[string]any{"blob": make([]byte, 200_000)} }),
		native("value", func(m *amqp10.Message) { m.Data, m.Value = nil, map[string]any{"n": uint64(1)} }),
		native("large", func(m *amqp10.Message) {
			m.Data, m.Footer = [][]byte{make([]byte, 700_000), {1}}, amqp10.Annotations{"x-opt-sum": "s"}
		}),
	}
}

func TestAMQP10MessagesMoveWholeAndInOrder(t *testing.T) {
	eachCase(t, map[string][2]string{
		"classic to quorum": {"{type: classic}", "{type: quorum}"},
		"quorum to classic": {"{type: quorum}", "{type: classic}"},
	}, func(t *testing.T, forms [2]string) {
		onBrokers(t, withWitness(forms[0]), func(s *scene) {
			s.skipBefore4()
			mixture := func() {
				for _, message := range natives() {
					s.publish("amq.fanout", "k", numbered("plain", 2)...)
					s.publish10(message, withUUID("next"))
				}
			}
			mixture()
			// A quorum queue keeps the messages that it has had back in a line of their own.
			connection, session := s.dial10()
			receiver, err := session.NewReceiver(s.Context(), "/queues/work", &amqp10.ReceiverOptions{Credit: -1})
			s.ok(err)
			s.ok(receiver.IssueCredit(11))
			s.awaitDepth("work", 4*len(natives())-11)
			s.ok(connection.Close())
			s.awaitDepth("work", 4*len(natives()))
			through, reached := s.atRequest(http.MethodPut, "/work", mixture)
			through.migrate(withWitness(forms[1])).succeeds()
			want, got := s.take10("witness"), s.take10("work")
			if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(amqp10.Message{})); diff != "" || !reached() || len(want) != 8*len(natives()) {
				s.Errorf("%d messages (-want +got):\n%.3000s", len(want), diff)
			}
		})
	})
}

// A look over AMQP 1.0 must not make a message of AMQP 0-9-1 travel that way, nor fail on one.
func TestPlainMessagesAmongAMQP10Ones(t *testing.T) {
	onBrokers(t, "queues: {work: {bindings: [{exchange: amq.fanout}]}}", func(s *scene) {
		s.skipBefore4()
		s.publish10(withUUID("uuid"))
		s.publish("amq.fanout", "k",
			amqp.Publishing{Body: []byte("nanoseconds"), Timestamp: time.Unix(1700000000123456789, 0), Headers: amqp.Table{"list": []any{"a"}}},
			amqp.Publishing{Body: []byte("nested"), Headers: amqp.Table{"table": amqp.Table{"a": "b"}}},
			amqp.Publishing{Body: []byte("decimal"), Headers: amqp.Table{"x-price": amqp.Decimal{Scale: 2, Value: 150}}},
			amqp.Publishing{Body: []byte("not amqp 1.0"), Type: "amqp-1.0"})
		s.migrate("queues: {work: {message_ttl: 2h, bindings: [{exchange: amq.fanout}]}}").succeeds()
		_, session := s.dial10()
		receiver, err := session.NewReceiver(s.Context(), "/queues/work", &amqp10.ReceiverOptions{Credit: -1})
		s.ok(err)
		s.ok(receiver.IssueCredit(1))
		first, err := receiver.Receive(s.Context(), nil)
		s.ok(err)
		s.ok(receiver.AcceptMessage(s.Context(), first))
		got := s.described(s.take("work"))
		if len(got) != 4 || !strings.Contains(got["nanoseconds"], `1700000000123456789] map[list:["a"]]`) || got["nested"] != `k map[delivery_mode:2] map[table:{"a":"b"}]` {
			s.Errorf("got %v", got)
		}
	})
}

// Under a limit that no policy can lift there are no looks, so only the broker's crash shows such a message.
func TestUnconvertibleMessageSpendsNobodysDeliveries(t *testing.T) {
	const file = "queues: {work: {type: quorum, delivery_limit: 3, %s bindings: [{exchange: amq.fanout}]}}"
	onBrokers(t, fmt.Sprintf(file, ""), func(s *scene) {
		s.skipBefore4()
		s.dial10()
		s.publish("amq.fanout", "k", numbered("before", 2)...)
		s.publish10(withUUID("uuid"))
		s.publish("amq.fanout", "k", numbered("after", 20)...)
		after := fmt.Sprintf(file, "message_ttl: 2h,")
		testbroker.Eventually(s, "the plan warns of the AMQP 1.0 client", func() bool {
			return strings.Contains(s.plan(after).succeeds().printed(), "AMQP 1.0 clients are connected")
		})
		s.migrate(after).succeeds()
		got, uuids := map[string]bool{}, 0
		for _, message := range s.take10("work") {
			got[string(message.GetData())] = true
			if message.ApplicationProperties["order"] == (amqp10.UUID{1, 2, 3}) {
				uuids++
			}
		}
		if len(got) != 23 || uuids != 1 {
			s.Errorf("%d of 23 messages are left, %d with the UUID", len(got), uuids)
		}
	})
}

// dying has a work queue whose messages all go to the dead-letter queue, until the policy is deleted.
const dying = `queues:
  dead: {<<: %s}
  full: {max_length: 0}
  work: {dead_letter: {queue: dead}, bindings: [{exchange: amq.fanout}]}
policies: {kill: {pattern: ^work$, definition: {max-length: 0}}}`

func (s *scene) stopDying(dead int) {
	s.Helper()
	s.awaitDepth("dead", dead)
	s.admin.API(s, http.MethodDelete, testbroker.Path("policies", s.vhost, "kill"), nil, nil)
}

func (s *scene) replay(flags ...string) *process {
	return s.dlq(append([]string{"replay", "dead", "--yes"}, flags...)...)
}

func TestReplayOfAMQP10Messages(t *testing.T) {
	eachCase(t, map[string]string{
		"classic": "{type: classic}", "quorum": "{type: quorum}",
		"limit of 2": "{type: quorum, delivery_limit: 2}", "limit of 1": "{type: quorum, delivery_limit: 1}",
	}, func(t *testing.T, dead string) {
		onBrokers(t, fmt.Sprintf(dying, dead), func(s *scene) {
			s.skipBefore4()
			s.publish("amq.fanout", "k", numbered("before", 30)...)
			s.publish10(withUUID("uuid"), withUUID("another"))
			s.publish("amq.fanout", "k", numbered("after", 30)...)
			s.stopDying(62)
			for range 4 {
				s.replay("--to", "full").fails("62  queue full is full")
			}
			s.replay().succeeds("Replayed 62 of 62")
			got := map[string]*amqp10.Message{}
			replayed := s.take10("work")
			for _, message := range replayed {
				got[string(message.GetData())] = message
			}
			uuid := got["uuid"]
			if len(got) != 62 || len(replayed) != 62 || uuid.ApplicationProperties["order"] != (amqp10.UUID{1, 2, 3}) || uuid.Annotations["x-routing-key"] != "a/key" {
				s.Errorf("%d of 62 messages are back, in %d copies, one as %+v", len(got), len(replayed), uuid)
			}
		})
	})
}

func TestUnconvertibleMessageBehindOnesThatHaveNoDeliveryLeft(t *testing.T) {
	onBrokers(t, fmt.Sprintf(dying, "{type: quorum, delivery_limit: 3}"), func(s *scene) {
		s.skipBefore4()
		s.publish("amq.fanout", "k", numbered("spent", 3)...)
		s.publish10(withUUID("uuid"))
		s.stopDying(4)
		for range 3 {
			s.ok(s.hold("dead", 3).Close())
			s.awaitDepth("dead", 4)
		}
		s.replay().succeeds("Replayed 4 of 4")
		s.awaitDepth("work", 4)
	})
}

func TestUnconvertibleMessageSendsNoOtherToTheDeadLetterQueue(t *testing.T) {
	const file = "queues: {dead: {}, work: {type: quorum, delivery_limit: 1, dead_letter: {queue: dead}, %s bindings: [{exchange: amq.fanout}]}}"
	onBrokers(t, fmt.Sprintf(file, ""), func(s *scene) {
		s.skipBefore4()
		s.publish("amq.fanout", "k", numbered("before", 30)...)
		s.publish10(withUUID("uuid"))
		s.publish("amq.fanout", "k", numbered("after", 30)...)
		s.migrate(fmt.Sprintf(file, "message_ttl: 2h,")).succeeds()
		if work, dead := s.depth("work"), s.depth("dead"); work != 61 || dead != 0 {
			s.Errorf("%d messages are in the queue, and %d dead", work, dead)
		}
	})
}

// The broker takes a link for each routing key, and allows 256 in a session.
func TestAMQP10MessagesWithManyKeys(t *testing.T) {
	const file = "queues: {work: {%s bindings: [{exchange: amq.fanout}]}}"
	onBrokers(t, fmt.Sprintf(file, ""), func(s *scene) {
		s.skipBefore4()
		_, session := s.dial10()
		sender, err := session.NewSender(s.Context(), "", nil)
		s.ok(err)
		for i := range 700 {
			message := withUUID(fmt.Sprint(i))
			message.Properties = &amqp10.MessageProperties{To: new(fmt.Sprint("/exchanges/amq.fanout/order.", i))}
			s.ok(sender.Send(s.Context(), message, nil))
		}
		s.migrate(fmt.Sprintf(file, "message_ttl: 2h,")).succeeds()
		if got := s.take10("work"); len(got) != 700 || got[699].Annotations["x-routing-key"] != "order.699" {
			s.Errorf("%d messages are in the queue", len(got))
		}
	})
}

func TestPeekNamesAnUnconvertibleMessage(t *testing.T) {
	onBrokers(t, fmt.Sprintf(dying, "{type: classic}"), func(s *scene) {
		s.skipBefore4()
		s.publish10(withUUID("uuid"))
		s.stopDying(1)
		s.start("dlq", "peek", "dead", "--vhost", s.vhost).fails("cannot convert from AMQP 1.0")
		s.awaitDepth("dead", 1)
	})
}
