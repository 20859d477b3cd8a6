package losses

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

const frameMax = 131072

// awkward are valid messages that amqp091-go can publish and not read, among ordinary ones.
func awkward() []amqp.Publishing {
	nested, many := amqp.Table{"end": true}, amqp.Table{}
	for range 40 {
		nested = amqp.Table{"in": nested}
	}
	for i := range 9000 {
		many[fmt.Sprint(i)] = true
	}
	return slices.Concat(numbered("before", 2), []amqp.Publishing{
		{Body: []byte("array"), Headers: amqp.Table{"numbers": slices.Repeat([]any{int32(7)}, 10_000), "plain": "kept"}},
		{Body: []byte("nested"), Headers: nested},
		{Body: []byte("many"), Headers: many},
		{Body: []byte("full"), Expiration: "3600000", Headers: amqp.Table{"pad": strings.Repeat("x", frameMax-45)}},
	}, numbered("after", 2))
}

// publishZeros sends what amqp091-go leaves out.
func (s *scene) publishZeros(exchange string) {
	s.Helper()
	s.admin.API(s, http.MethodPost, testbroker.Path("exchanges", s.vhost, exchange, "publish"), json.RawMessage(
		`{"routing_key": "k", "payload": "zeros", "payload_encoding": "string",
		  "properties": {"priority": 0, "delivery_mode": 2, "content_type": "", "cluster_id": "c", "headers": {"a": 1}}}`), nil)
}

// described gives each message's key and properties by its id, without what a quorum queue adds.
func (s *scene) described(messages []stored) map[string]string {
	s.Helper()
	descriptions := map[string]string{}
	for _, message := range messages {
		var properties, headers map[string]json.RawMessage
		s.ok(json.Unmarshal(message.Properties, &properties))
		_ = json.Unmarshal(properties["headers"], &headers) // there may be none
		delete(headers, "x-delivery-count")
		delete(properties, "headers")
		descriptions[message.Payload] = fmt.Sprintf("%s %s %s", message.Key, properties, headers)
	}
	return descriptions
}

func withWitness(work string) string {
	return "queues:\n  witness: {bindings: [{exchange: amq.fanout}]}\n  work: {<<: " + work + ", bindings: [{exchange: amq.fanout}]}"
}

func TestAwkwardMessagesMoveWhole(t *testing.T) {
	eachCase(t, map[string][2]string{
		"from quorum":             {"{type: quorum}", "{type: quorum, message_ttl: 2h}"},
		"from a limit of its own": {"{type: quorum, delivery_limit: 1}", "{type: classic}"},
		"from classic":            {"{type: classic}", "{message_ttl: 2h}"},
	}, func(t *testing.T, forms [2]string) {
		onBrokers(t, withWitness(forms[0]), func(s *scene) {
			s.publish("amq.fanout", "k", awkward()...)
			s.publishZeros("amq.fanout")
			// More come while the queue is missing, and so go by the other holding queue.
			through, reached := s.atRequest(http.MethodPut, "/work", func() {
				for _, message := range awkward() {
					message.Body = append([]byte("late "), message.Body...)
					s.publish("amq.fanout", "k", message)
				}
			})
			through.migrate(withWitness(forms[1])).succeeds()
			want, got := s.described(s.take("witness")), s.described(s.take("work"))
			for id, description := range want {
				if got[id] != description {
					s.Errorf("%s is %.200q, want %.200q", id, got[id], description)
				}
			}
			if !reached() || len(want) != 2*len(awkward())+1 {
				s.Errorf("only %d messages were published", len(want))
			}
			s.isApplied(withWitness(forms[1]))
		})
	})
}

const deadLetters = `queues:
  dead: {type: quorum}
  work: {dead_letter: {queue: dead}, max_length: %d, bindings: [{exchange: amq.fanout}]}`

func TestRepeatedReplaysKeepAwkwardMessages(t *testing.T) {
	onBrokers(t, fmt.Sprintf(deadLetters, 0)+"\n  again: {}\n  full: {max_length: 0}", func(s *scene) {
		confirmed := s.publish("amq.fanout", "k", awkward()...)
		s.awaitDepth("dead", len(confirmed))
		for range 22 {
			s.start("dlq", "replay", "dead", "--vhost", s.vhost, "--yes", "--to", "full").fails()
		}
		s.start("dlq", "replay", "dead", "--vhost", s.vhost, "--yes", "--to", "again", "--allow-data-loss", "again").succeeds()
		if diff := cmp.Diff(confirmed, s.takeIDs("again")); diff != "" {
			s.Errorf("replayed (-want +got):\n%s", diff)
		}
	})
}

func TestPeekShowsAwkwardMessages(t *testing.T) {
	onBrokers(t, "queues: {dead: {}}", func(s *scene) {
		s.publish("", "dead", awkward()...)
		s.start("dlq", "peek", "dead", "--vhost", s.vhost, "--output", "json").succeeds(`"read": 8`, `"numbers"`, `"plain": "kept"`).neverSays("parcel")
	})
}

// Dead-lettering adds headers whether or not they fit, and then no client can publish the message as it is.
func TestHeadersOverFrameMaxCallTheMigrationOff(t *testing.T) {
	const before, after = "queues: {dead: {bindings: [{exchange: amq.direct}]}}", "queues: {dead: {message_ttl: 2h, bindings: [{exchange: amq.direct}]}}"
	onBrokers(t, fmt.Sprintf(strings.Replace(deadLetters, "type: quorum", "bindings: [{exchange: amq.direct}]", 1), 0), func(s *scene) {
		confirmed := s.publish("amq.fanout", "k", awkward()...)
		s.awaitDepth("dead", len(confirmed))
		s.admin.API(s, http.MethodDelete, testbroker.Path("queues", s.vhost, "work"), nil, nil)
		s.migrate(after).fails("frame_max", "called off", "--allow-data-loss dead")
		s.isApplied(before)
		s.migrate(after, "--allow-data-loss", "dead").succeeds("without x-death")
		s.noneLost(s.takeIDs("dead"), confirmed)
	})
}

func TestRefusedRunsDoNotUseUpDeliveries(t *testing.T) {
	const file = "queues: {work: {type: quorum, delivery_limit: 2, %s bindings: [{exchange: amq.fanout}]}}"
	onBrokers(t, fmt.Sprintf(file, ""), func(s *scene) {
		confirmed := s.publish("amq.fanout", "k", append([]amqp.Publishing{{Body: []byte("signed"), UserId: s.admin.Username}}, numbered("m", 3)...)...)
		plain := s.through(s.admin.User(s, "administrator", testbroker.FullAccess(s.vhost)))
		plain.migrate(fmt.Sprintf(file, "message_ttl: 2h,")).fails("impersonator", "called off")
		// The message has no delivery to spare now, so its user_id gives way.
		plain.migrate(fmt.Sprintf(file, "message_ttl: 2h,")).succeeds("x-rmqtopo-user-id")
		s.noneLost(s.takeIDs("work"), confirmed)
	})
}

func TestUserIDIsJudgedByTheAMQPAccount(t *testing.T) {
	const file = "queues: {work: {message_ttl: %dh, bindings: [{exchange: amq.fanout}]}}"
	onBrokers(t, fmt.Sprintf(file, 1), func(s *scene) {
		sender := s.admin.User(s, "", testbroker.FullAccess(s.vhost))
		(&scene{s.T, sender, sender, s.vhost}).publish("amq.fanout", "k", amqp.Publishing{Body: []byte("signed"), UserId: sender.Username})
		mixed := *s.admin.User(s, "administrator,impersonator", testbroker.FullAccess(s.vhost))
		mixed.AMQPURL = s.admin.AMQPURL
		s.through(&mixed).migrate(fmt.Sprintf(file, 2)).fails(`user "`+s.admin.Username+`" can keep only with the impersonator tag`, "called off")

		mixed = *s.admin
		mixed.AMQPURL = s.admin.User(s, "impersonator", testbroker.FullAccess(s.vhost)).AMQPURL
		s.through(&mixed).migrate(fmt.Sprintf(file, 2)).succeeds()
		if got := s.take("work"); len(got) != 1 || !strings.Contains(string(got[0].Properties), `"user_id":"`+sender.Username) {
			s.Errorf("the user_id is not kept: %s", got)
		}
	})
}
