package migrate

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

// shop has a queue with bindings of every sort, most of them other teams', and a policy that
// would cap any other queue at three messages.
func shop(settings string) string {
	return fmt.Sprintf(`
exchanges:
  orders: {type: topic}
  theirs: {type: direct, auto_delete: true}
queues:
  work:
    <<: %s
    bindings:
      - {exchange: orders, keys: [order.*, "null"]}
      - {exchange: theirs, key: a/b ü}
      - {exchange: amq.match, match: any, headers: {kind: order, size: 3}}
policies:
  cap: {pattern: "^(?!work)", apply_to: queues, definition: {max-length: 3}}
`, settings)
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}

func TestQueueIsReplacedUnderLoad(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		for name, c := range map[string][2]string{
			"new TTL":           {"{type: classic}", "{message_ttl: 1h}"},
			"classic to quorum": {"{type: classic}", "{type: quorum}"},
			"quorum to classic": {"{type: quorum}", "{dead_letter: {exchange: amq.fanout}}"},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				s := newStage(t, b, shop(c[0]))
				backlog := s.fill("orders", "order.old", 1500, amqp.Publishing{})
				ours, theirs := s.publish("orders", "order.new"), s.publish("theirs", "a/b ü")
				var moved int64
				s.ok(s.replaceQueue(c[1], Options{Progress: func(p Progress) { moved = max(moved, p.Moved) }}))
				sequence := ours.stopRouted()
				confirmed := slices.Concat(sequence, theirs.stopRouted())

				s.wantQueue(c[1])
				s.wantTidy()
				got := idsOf(s.take("work"))
				if duplicates := s.wantAll(got, backlog, confirmed); duplicates > 0 {
					t.Errorf("%d duplicates without an interruption", duplicates)
				}
				if !slices.Equal(got[:len(backlog)], backlog) {
					t.Error("the backlog is not first, in its order")
				}
				t.Logf("%d of one publisher's %d came after a later one", countLate(got, sequence), len(sequence))
				if moved < int64(len(backlog)) {
					t.Errorf("progress went up to %d messages", moved)
				}
			})
		}
	})
}

func countLate(got, sent []string) (late int) {
	place := map[string]int{}
	for i, id := range sent {
		place[id] = i
	}
	latest := 0
	for _, id := range got {
		if i, found := place[id]; found && i < latest {
			late++
		} else if found {
			latest = i
		}
	}
	return late
}

func TestDeadLetterQueueIsReplacedWhileItIsFed(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		s := newStage(t, b, `queues:
  dying: {message_ttl: 0, dead_letter: {exchange: amq.direct, routing_key: dead}, bindings: [{exchange: amq.fanout}]}
  work: {bindings: [{exchange: amq.direct, key: dead}]}`)
		p := s.publish("amq.fanout", "k")
		s.ok(s.replaceQueue("{max_priority: 3}", Options{}))
		confirmed := p.stopRouted()
		testbroker.Eventually(t, "the last one is dead-lettered", holdsOver(b.Dial(t, s.vhost), "work", int64(len(confirmed)-1)))
		got := s.take("work")
		if s.wantAll(idsOf(got), confirmed); got[0].Headers["x-first-death-queue"] != "dying" || got[0].Headers["x-death"] == nil {
			t.Errorf("the history is gone from %v", got[0].Headers)
		}
	})
}

func TestMessagesKeepTheirProperties(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		s := newStage(t, b, `
exchanges: {orders: {type: direct}}
queues:
  work: {bindings: [{exchange: orders, key: k}]}
  copied: {}`)
		sent := amqp.Publishing{
			Headers:     amqp.Table{"CC": []any{"copied"}, "small": int8(1), "bytes": []byte{0xff}, "nested": amqp.Table{"void": nil}},
			ContentType: "a/b", ContentEncoding: "gzip", DeliveryMode: amqp.Persistent, Priority: 3, CorrelationId: "c", ReplyTo: "r",
			Expiration: "3600000", MessageId: "backlog-0", Timestamp: time.Unix(1e9, 0), Type: "t", UserId: b.Username, AppId: "a", Body: []byte{0, 1, 2},
		}
		s.fill("orders", "k", 1, sent)
		s.ok(s.replaceQueue("{type: quorum}", Options{Progress: s.at("deleting the old queue once it is empty", func() { s.fill("orders", "k", 1, sent) })}))

		got := s.take("work")
		if len(got) != 2 || len(s.take("copied")) > 0 {
			t.Fatalf("%d messages, want 2 and no copy by CC", len(got))
		}
		for _, d := range got {
			delete(d.Headers, "x-delivery-count")
			received := amqp.Publishing{
				Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode,
				Priority: d.Priority, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId,
				Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
			}
			if diff := cmp.Diff(sent, received); diff != "" || d.RoutingKey != "k" {
				t.Errorf("key %q, properties (-sent +received):\n%s", d.RoutingKey, diff)
			}
		}
	})
}

// In a wait queue, expiring is how a message goes on. It must not do so in a holding queue.
func TestMessageThatExpiresOnTheWayIsStillDeadLettered(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		for _, queueType := range []string{"classic", "quorum"} {
			t.Run(queueType, func(t *testing.T) {
				t.Parallel()
				s := newStage(t, b, `queues:
  work: {dead_letter: {queue: due}, bindings: [{exchange: amq.fanout}]}
  due: {}`)
				connection, p := b.Dial(t, s.vhost), partsOf(topology.KindQueue, "work")
				holds := func(queue string) func() bool {
					return func() bool { return must(broker.QueueDepth(connection, queue))(t).Ready == 3 }
				}
				s.ok(s.replaceQueue("{type: "+queueType+", max_length: 9, dead_letter: {queue: due}}", Options{Progress: s.at("deleting the old queue once it is empty", func() {
					s.fill("amq.fanout", "k", 3, amqp.Publishing{Expiration: "50"})
					testbroker.Eventually(t, "they expire among the arrivals", holds(p.backlog()))
				})}))
				testbroker.Eventually(t, "they are dead-lettered", holds("due"))
				for _, d := range s.take("due") {
					if deaths, _ := d.Headers["x-death"].([]any); len(deaths) != 1 || d.Headers["x-first-death-queue"] != "work" {
						t.Errorf("the holding queue shows in %v", d.Headers)
					}
				}
			})
		}
	})
}

func TestAnotherUsersIDNeedsTheImpersonatorTag(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		s := newStage(t, b, "queues: {work: {bindings: [{exchange: amq.fanout}]}}")
		backlog := s.fill("amq.fanout", "", 3, amqp.Publishing{UserId: b.Username})
		// Without the policymaker tag too, which is not needed while no policy matches.
		s.w = writerFor(t, b.User(t, "management", testbroker.FullAccess(s.vhost)))
		wantError(t, s.replaceQueue("{message_ttl: 1h}", Options{}), "impersonator", "called off")
		s.wantTidy()

		plain := s.w
		s.w = writerFor(t, b.User(t, "management,impersonator", testbroker.FullAccess(s.vhost)))
		s.ok(s.replaceQueue("{message_ttl: 1h}", Options{}))
		got := s.take("work")
		if s.wantAll(idsOf(got), backlog); got[0].UserId != b.Username {
			t.Errorf("user_id is %q", got[0].UserId)
		}

		s.fill("amq.fanout", "", 1, amqp.Publishing{UserId: b.Username})
		s.w = plain
		s.ok(s.replaceQueue("{}", Options{Allowances: hazard.Allowances{DataLoss: []string{"work"}}}))
		if got := s.take("work"); len(got) != 1 || got[0].Headers[mover.UserIDHeader] != b.Username {
			t.Errorf("got %+v, want the user_id in a header", got)
		}
	})
}

func TestConsumersAreCancelledOnlyOnRequest(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		for _, before := range []string{"{type: classic}", "{single_active_consumer: true}", "{type: quorum}"} {
			t.Run(before, func(t *testing.T) {
				t.Parallel()
				s := newStage(t, b, shop(before))
				backlog := s.fill("orders", "order.old", 100, amqp.Publishing{})
				channel := b.Channel(t, s.vhost)
				s.ok(channel.Qos(5, 0, false))
				deliveries := must(channel.Consume("work", "", false, false, false, false, nil))(t)
				held := <-deliveries
				wantError(t, s.replaceQueue("{message_ttl: 1h}", Options{}), hazard.CancelConsumersFlag)
				s.wantTidy()

				p := s.publish("orders", "order.new")
				consumed := []string{held.MessageId}
				var consumer sync.WaitGroup
				s.ok(s.replaceQueue("{message_ttl: 1h}", Options{Allowances: hazard.Allowances{CancelConsumers: true}, Progress: s.at("deleting the old queue once it is empty", func() {
					consumer.Go(func() {
						time.Sleep(time.Second) // a slow consumer, which the delete must wait for
						if held.Ack(false) != nil {
							return
						}
						for delivery := range deliveries {
							if delivery.Ack(false) == nil {
								consumed = append(consumed, delivery.MessageId)
							}
						}
					})
				})}))
				consumer.Wait() // ends with the broker's cancel
				confirmed := p.stopRouted()
				s.wantAll(append(idsOf(s.take("work")), consumed...), backlog, confirmed)
				s.wantTidy()
			})
		}
	})
}

func TestMigrationIsCalledOffWithEverythingRouting(t *testing.T) {
	const before = "{type: classic}"
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		for name, c := range map[string]struct {
			after, reason string
			disturb       func(s *stage, options *Options)
		}{
			"backlog over the limit":  {after: "{max_length: 99}", reason: "over the new limit"},
			"backlog over the bytes":  {after: "{max_length_bytes: 999}", reason: "over the new limit"},
			"broker refuses new form": {after: "{arguments: {x-message-ttl: -1}}", reason: "declaring the new queue"},
			"arrivals over the limit": {"{max_length: 3000}", "over the new limit", func(s *stage, options *Options) {
				options.Progress = s.at("deleting the old queue once it is empty", func() { s.fill("orders", "order.burst", 3000, amqp.Publishing{}) })
			}},
			"message never acknowledged": {"{message_ttl: 1h}", "unacknowledged or held back: 1", func(s *stage, options *Options) {
				channel := s.b.Channel(s, s.vhost)
				_, _, err := channel.Get("work", false)
				s.ok(err)
				options.CancelConsumers, options.Patience = true, time.Second
				options.Progress = s.at("removing temporary objects", func() { s.ok(channel.Close()) })
			}},
			"queue keeps growing": {"{message_ttl: 1h}", "keep arriving", func(s *stage, options *Options) {
				// Refilled at every step, so that the test does not depend on a publisher's pace.
				s.publish("", "work")
				options.Progress = func(p Progress) {
					if strings.HasPrefix(p.Step, "deleting") {
						s.fill("", "work", 1, amqp.Publishing{})
					}
				}
			}},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				s := newStage(t, b, shop(before))
				backlog := s.fill("orders", "order.old", 100, amqp.Publishing{Body: make([]byte, 10)})
				var options Options
				if c.disturb != nil {
					c.disturb(s, &options)
				}
				p := s.publish("orders", "order.new")
				wantError(t, s.replaceQueue(c.after, options), c.reason)
				confirmed := p.stopRouted()
				s.wantQueue(before)
				s.wantTidy()
				s.wantAll(idsOf(s.take("work")), backlog, confirmed)
			})
		}
	})
}

func TestAllowedGapStillMovesTheBacklog(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		for _, before := range []string{"{type: classic}", "{type: quorum}"} {
			t.Run(before, func(t *testing.T) {
				t.Parallel()
				s := newStage(t, b, shop(before))
				backlog := s.fill("", "work", 300, amqp.Publishing{})
				direct, named := s.publish("", "work"), s.publish("orders", "order.new")
				s.ok(s.replaceQueue("{message_ttl: 1h}", Options{Allowances: hazard.Allowances{DataLoss: []string{"work"}}}))
				direct.stop()
				confirmed := named.stopRouted()
				s.wantQueue("{message_ttl: 1h}")
				s.wantTidy()
				if duplicates := s.wantAll(idsOf(s.take("work")), backlog, confirmed); duplicates > 0 {
					t.Errorf("%d duplicates without an interruption", duplicates)
				}
			})
		}
	})
}

func TestWhatDoesNotFitWaitsInTheHoldingQueue(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		for _, after := range []string{"{max_length: 20}", "{max_length_bytes: 200}"} {
			t.Run(after, func(t *testing.T) {
				t.Parallel()
				s := newStage(t, b, shop("{type: classic}"))
				body := amqp.Publishing{Body: make([]byte, 10)}
				s.fill("orders", "order.old", 10, body)
				var late []string
				err := s.replaceQueue(after, Options{Progress: s.at("moving the backlog back", func() { late = s.fill("orders", "order.new", 25, body) })})
				wantError(t, err, "length limit", "15 messages wait", "unfinished")

				got := idsOf(s.take("work"))
				s.ok(s.replaceQueue(after, Options{}))
				if got = append(got, idsOf(s.take("work"))...); len(got) != 35 || !slices.Equal(got[10:], late) {
					t.Errorf("got %v, want all 35 in order", got)
				}
				s.wantTidy()
			})
		}
	})
}

func TestApplicationsThatDeclareMeanwhile(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		s := newStage(t, b, shop("{type: classic}"))
		backlog := s.fill("orders", "order.old", 10, amqp.Publishing{})
		late := &topology.Binding{Source: "amq.direct", Destination: "work", DestinationKind: topology.KindQueue, Key: "late"}
		s.bindings = append(s.bindings, late.String())
		slices.Sort(s.bindings)

		// One binds the queue while it is diverted; one declares it as it was the moment it is gone.
		proxy := b.Proxy(t)
		redeclare := sync.OnceValue(func() error { return s.w.DeclareQueue(t.Context(), s.vhost, queueOf(t, "{}")) })
		proxy.Intercept(func(r *http.Request) testbroker.Fault {
			if r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, "/work") && redeclare() != nil {
				t.Error(redeclare())
			}
			return testbroker.Pass
		})
		err := replaceQueue(t.Context(), writerFor(t, proxy.Broker), s.vhost, queueOf(t, "{message_ttl: 1h}"), Options{
			Progress: s.at("deleting the old queue once it is empty", func() { s.ok(s.w.Bind(t.Context(), s.vhost, late)) }),
		})
		wantError(t, err, "declared the queue again", "called off")
		s.wantTidy()
		s.wantAll(idsOf(s.take("work")), backlog)
	})
}
