package dlq

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

func TestMain(m *testing.M) { os.Exit(testbroker.RunWaitingTests(m)) }

// stage is a vhost on a real broker.
type stage struct {
	testing.TB
	*testbroker.Broker
	vhost      string
	writer     *broker.Writer
	connection *amqp.Connection
	channel    *amqp.Channel
}

func newStage(t testing.TB, b *testbroker.Broker) *stage {
	s := &stage{TB: t, Broker: b, vhost: b.Vhost(t)}
	s.connection = b.Dial(t, s.vhost)
	s.channel = must(s.connection.Channel())
	s.check(s.channel.Confirm(false))
	s.actAs(b)
	return s
}

// onEachBroker runs the test in parallel, in a vhost with those declarations.
func onEachBroker(t *testing.T, declarations string, test func(s *stage)) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		s := newStage(t, b)
		s.declare(declarations)
		test(s)
	})
}

// onEachType is onEachBroker with $TYPE as a classic queue, and as a quorum queue without a delivery limit.
func onEachType(t *testing.T, declarations string, test func(s *stage)) {
	t.Parallel()
	for name, settings := range queueTypes() {
		t.Run(name, func(t *testing.T) { onEachBroker(t, strings.ReplaceAll(declarations, "$TYPE", settings), test) })
	}
}

func queueTypes() map[string]string {
	return map[string]string{"classic": "type: classic", "quorum": "type: quorum, delivery_limit: unlimited"}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *stage) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Errorf("%s (-want +got):\n%s", what, difference)
	}
}

func (s *stage) actAs(b *testbroker.Broker) {
	s.writer = must(broker.NewWriter(broker.Config{URL: b.URL, AMQPURL: b.AMQPURL}))
	s.Cleanup(s.writer.Close)
}

func parse(declarations string) *topology.Vhost {
	return must(topology.Parse("test.yaml", []byte("version: 1\n"+declarations), topology.Options{})).Vhosts[0]
}

func (s *stage) declare(declarations string) {
	s.Helper()
	vhost := parse(declarations)
	for _, x := range vhost.Exchanges {
		if !x.External {
			s.check(s.channel.ExchangeDeclare(x.Name, string(x.Type), true, false, x.Internal, false, broker.ToAMQP(x.Arguments)))
		}
	}
	for kind, policies := range map[string][]*topology.Policy{"policies": vhost.Policies, "operator-policies": vhost.OperatorPolicies} {
		for _, p := range policies {
			body := map[string]any{"pattern": p.Pattern, "apply-to": "queues", "priority": int(p.Priority), "definition": p.Definition}
			s.API(s, "PUT", testbroker.Path(kind, s.vhost, p.Name), body, nil)
		}
	}
	for _, q := range vhost.Queues {
		if !q.External {
			arguments := broker.ToAMQP(q.BrokerArguments(must(topology.ParseVersion(s.Version))))
			must(s.channel.QueueDeclare(q.Name, q.Durable, q.AutoDelete, false, false, arguments))
		}
	}
	for _, b := range vhost.Bindings {
		if b.DestinationKind == topology.KindQueue {
			s.check(s.channel.QueueBind(b.Destination, b.Key, b.Source, false, nil))
		} else {
			s.check(s.channel.ExchangeBind(b.Destination, b.Key, b.Source, false, nil))
		}
	}
}

func (s *stage) publish(exchange, key string, messages ...amqp.Publishing) {
	s.Helper()
	var receipts []*amqp.DeferredConfirmation
	for _, message := range messages {
		receipts = append(receipts, must(s.channel.PublishWithDeferredConfirm(exchange, key, false, false, message)))
	}
	if slices.ContainsFunc(receipts, func(r *amqp.DeferredConfirmation) bool { return !r.Wait() }) {
		s.Fatalf("a publish to %q with key %q was refused", exchange, key)
	}
}

// numbered gives messages whose ids and bodies are the prefix and a number.
func numbered(prefix string, count int) []amqp.Publishing {
	messages := make([]amqp.Publishing, count)
	for i := range messages {
		id := prefix + strconv.Itoa(i)
		messages[i] = amqp.Publishing{MessageId: id, Body: []byte(id), DeliveryMode: amqp.Persistent}
	}
	return messages
}

// diedIn gives numbered messages the history of a rejection in that queue.
func diedIn(queue string, count int) []amqp.Publishing {
	messages := numbered(queue, count)
	for i := range messages {
		messages[i].Headers = amqp.Table{facts.DeathsHeader: []any{amqp.Table{
			"queue": queue, "reason": "rejected", "count": int64(1), "time": time.Now(),
			"exchange": "orders", "routing-keys": []any{"order.created"},
		}}}
	}
	return messages
}

func idsOf(messages ...[]amqp.Publishing) (ids []string) {
	for _, message := range slices.Concat(messages...) {
		ids = append(ids, message.MessageId)
	}
	return ids
}

func (s *stage) depth(queue string) int64 { return must(broker.QueueDepth(s.connection, queue)).Ready }

func (s *stage) await(queue string, ready int64) {
	s.Helper()
	testbroker.Eventually(s, fmt.Sprintf("%d messages in %s", ready, queue), func() bool { return s.depth(queue) == ready })
}

// take gets the next message, unacknowledged.
func (s *stage) take(queue string) (delivery amqp.Delivery) {
	s.Helper()
	testbroker.Eventually(s, "a message in "+queue, func() (found bool) {
		delivery, found, _ = s.channel.Get(queue, false)
		return found
	})
	return delivery
}

func (s *stage) reject(queue string, count int, requeue bool) {
	for range count {
		s.check(s.take(queue).Reject(requeue))
	}
}

// drain empties a queue that holds exactly that many messages, and returns their ids.
func (s *stage) drain(queue string, count int) (ids []string) {
	s.Helper()
	s.await(queue, int64(count))
	channel := must(s.connection.Channel())
	defer channel.Close()
	deliveries := must(channel.Consume(queue, "", true, false, false, false, nil))
	for range count {
		select {
		case delivery := <-deliveries:
			ids = append(ids, delivery.MessageId)
		case <-time.After(time.Minute):
			s.Fatalf("%s gave only %d of %d messages", queue, len(ids), count)
		}
	}
	return ids
}

func (s *stage) open(queue string) *Source {
	s.Helper()
	source, err := Open(s.Context(), s.writer, s.vhost, queue)
	s.check(err)
	return source
}

func (s *stage) peek(queue string, limit int64) *PeekResult {
	s.Helper()
	result, err := Peek(s.Context(), s.open(queue), PeekOptions{Limit: limit, Archive: true})
	s.check(err)
	return result
}

// replay checks the outcome, given as lines of "COUNT to NAME" and "COUNT CAUSE [NAME]".
func (s *stage) replay(queue string, options ReplayOptions, want ...string) *ReplayResult {
	s.Helper()
	if options.MaxReplays == 0 {
		options.MaxReplays = DefaultMaxReplays
	}
	result, err := Replay(s.Context(), s.open(queue), options)
	s.check(err)
	var got []string
	for _, sent := range result.Targets {
		got = append(got, fmt.Sprintf("%d to %s", sent.Count, sent.Name))
	}
	for _, stayed := range result.Stayed {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%d %s %s", stayed.Count, stayed.Cause, stayed.Name)))
	}
	equal(s, "the replay of "+queue, got, want)
	return result
}

func contains(t testing.TB, got any, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("want %q in:\n%v", want, got)
		}
	}
}
