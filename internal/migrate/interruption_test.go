package migrate

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

// stopAfterEachStep runs a migration again and again, each time stopping it after the first write
// or step that no earlier run came to. After every stop the vhost must read as it did at the start.
func (s *stage) stopAfterEachStep(migrate func(context.Context, *broker.Writer, Options) error) (stops int) {
	var mutex sync.Mutex
	seen, due := map[string]bool{}, false
	var stop context.CancelFunc
	isStopped := func(event string) bool {
		mutex.Lock()
		defer mutex.Unlock()
		if due {
			stop()
			return true
		}
		due = event != "" && !seen[event]
		seen[event] = true
		return false
	}
	proxy := s.b.Proxy(s)
	proxy.Intercept(func(r *http.Request) testbroker.Fault {
		var event string
		if r.Method != http.MethodGet {
			body, _ := io.ReadAll(r.Body)
			r.Body, event = io.NopCloser(bytes.NewReader(body)), r.Method+r.URL.Path+string(body)
		}
		if isStopped(event) {
			return testbroker.CutBefore
		}
		// The write is carried out even if the run is stopped meanwhile.
		*r = *r.WithContext(context.WithoutCancel(r.Context()))
		return testbroker.Pass
	})
	w := writerFor(s, proxy.Broker)
	for ; stops < 200; stops++ {
		ctx, cancel := context.WithCancel(s.Context())
		mutex.Lock()
		stop, due = cancel, false
		mutex.Unlock()
		err := migrate(ctx, w, Options{Progress: func(p Progress) {
			if !isStopped(p.Step) {
				isStopped("")
			}
		}})
		stopped := ctx.Err() != nil
		if cancel(); err == nil {
			return stops
		}
		if !stopped {
			s.Fatalf("after %d stops: %v", stops, err)
		}
		testbroker.Eventually(s, "the bindings read as at the start", func() bool {
			logical, _, err := Recover(s.read())
			s.ok(err)
			return cmp.Equal(s.bindings, describe(logical.Vhost.Bindings))
		})
	}
	s.Fatal("the migration gets no further")
	return stops
}

func TestQueueMigrationStoppedAfterEachStep(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		s := newStage(t, b, shop("{type: classic}"))
		backlog := s.fill("orders", "order.old", 300, amqp.Publishing{})
		p := s.publish("orders", "order.new")
		stops := s.stopAfterEachStep(func(ctx context.Context, w *broker.Writer, options Options) error {
			return replaceQueue(ctx, w, s.vhost, queueOf(t, "{message_ttl: 1h}"), options)
		})
		confirmed := p.stopRouted()
		if t.Logf("%d stops", stops); stops < 30 {
			t.Errorf("only %d stops", stops)
		}
		s.wantQueue("{message_ttl: 1h}")
		s.wantTidy()
		s.wantAll(idsOf(s.take("work")), backlog, confirmed)
	})
}

func TestExchangeMigrationStoppedAfterEachStep(t *testing.T) {
	const after = "{type: topic, alternate_exchange: unrouted}"
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		s := newStage(t, b, hub("{type: direct}"))
		direct, indirect := s.publish("hub", "k"), s.publish("upstream", "k")
		stops := s.stopAfterEachStep(func(ctx context.Context, w *broker.Writer, options Options) error {
			return ReplaceExchange(ctx, w, s.vhost, exchangeOf(t, after), nil, options)
		})
		confirmed := slices.Concat(direct.stopRouted(), indirect.stopRouted())
		if t.Logf("%d stops", stops); stops < 25 {
			t.Errorf("only %d stops", stops)
		}
		s.wantExchange(after)
		s.wantTidy()
		s.wantAll(idsOf(s.take("first")), confirmed)
		s.wantAll(idsOf(s.take("second")), confirmed)
	})
}

var requestFaults = []testbroker.Fault{testbroker.Unavailable, testbroker.CutBefore, testbroker.CutAfter}

// flaky fails every third request, in each way by turns, but no request twice running.
func flaky() func(*http.Request) testbroker.Fault {
	var requests atomic.Int64
	var failed sync.Map
	return func(r *http.Request) testbroker.Fault {
		n := requests.Add(1)
		if _, retry := failed.LoadAndDelete(r.URL.Path); retry || n%3 != 0 {
			return testbroker.Pass
		}
		failed.Store(r.URL.Path, true)
		return requestFaults[n/3%3]
	}
}

func TestMigrationsRideOutCutConnectionsAnd503s(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		// With a delivery limit of 0, any message that a cut puts back would be dropped.
		for _, before := range []string{"{type: classic}", "{type: quorum, delivery_limit: 0}"} {
			t.Run(before, func(t *testing.T) {
				t.Parallel()
				s := newStage(t, b, shop(before))
				backlog := s.fill("orders", "order.old", 2000, amqp.Publishing{})
				p, proxy := s.publish("orders", "order.new"), b.Proxy(t)
				proxy.Intercept(flaky())
				batches := 0
				cutEveryFifthBatch := func(p Progress) {
					if p.Moved == 0 || p.Moved == p.Total { // not a batch, or the last
						return
					}
					batches++
					if batches%4 == 0 {
						proxy.CutAMQPAtNextPublish()
					}
				}
				s.ok(replaceQueue(t.Context(), writerFor(t, proxy.Broker), s.vhost, queueOf(t, "{message_ttl: 1h}"), Options{Progress: cutEveryFifthBatch}))
				proxy.ExpectInjected(t, requestFaults...)
				if cuts := proxy.CutPublishes(); cuts < 2 {
					t.Errorf("only %d batches were cut", cuts)
				}
				confirmed := p.stopRouted()
				s.wantQueue("{message_ttl: 1h}")
				s.wantTidy()
				s.wantAll(idsOf(s.take("work")), backlog, confirmed)
			})
		}
		t.Run("exchange", func(t *testing.T) {
			t.Parallel()
			s := newStage(t, b, hub("{type: direct}"))
			p, proxy := s.publish("hub", "k"), b.Proxy(t)
			proxy.Intercept(flaky())
			s.ok(ReplaceExchange(t.Context(), writerFor(t, proxy.Broker), s.vhost, exchangeOf(t, "{type: topic}"), nil, Options{}))
			proxy.ExpectInjected(t, requestFaults...)
			confirmed := p.stopRouted()
			s.wantTidy()
			s.wantAll(idsOf(s.take("second")), confirmed)
		})
	})
}

// This is layout v1 as the first release leaves it when killed just after the deletes. Every
// later release must finish it, so nothing here may be changed to suit the code.
func TestLayoutV1IsFinished(t *testing.T) {
	const q, x = "rmqtopo.migration.v1.queue.00e13ed7af55b276.", "rmqtopo.migration.v1.exchange.08d33503ee27d4c1."
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		s := newStage(t, b, strings.NewReplacer("Q.", q, "X.", x).Replace(`
exchanges:
  Q.record:
    {type: fanout, internal: true, arguments: {x-rmqtopo-kind: queue, x-rmqtopo-name: work,
     x-rmqtopo-before: '{"type":"classic","durable":true,"auto_delete":false,"internal":false,"arguments":{"x-max-length":7}}'}}
  Q.relay: {type: fanout, internal: true, alternate_exchange: Q.catch, bindings: [{exchange: X.twin, key: k}]}
  Q.catch: {type: fanout, internal: true}
  Q.hold: {type: fanout, alternate_exchange: Q.hold}
  X.record:
    {type: fanout, internal: true, arguments: {x-rmqtopo-kind: exchange, x-rmqtopo-name: hub,
     x-rmqtopo-before: '{"type":"direct","durable":true,"auto_delete":false,"internal":false,"arguments":{}}'}}
  X.twin: {type: direct, internal: true, alternate_exchange: X.twin, bindings: [{exchange: amq.fanout}]}
queues:
  Q.backlog: {overflow: reject-publish, bindings: [{exchange: Q.hold}]}
  Q.arrivals: {overflow: reject-publish, dead_letter: {exchange: Q.hold}, bindings: [{exchange: Q.catch}]}
policies:
  Q.shield: {pattern: ^Q., apply_to: queues, priority: 1000000, definition: {max-length: 2147483647}}
  X.net: {pattern: ^hub$, apply_to: exchanges, priority: 1000000, definition: {alternate-exchange: X.twin}}
`))
		s.fill(q+"hold", "k", 1, amqp.Publishing{Headers: amqp.Table{"x-rmqtopo-expiration": "3600000"}})
		s.fill("amq.fanout", "k", 2, amqp.Publishing{})
		s.bindings = []string{"amq.fanout -> hub", "hub -> work (k)"}

		logical, unfinished, err := Recover(s.read())
		s.ok(err)
		if len(unfinished) != 2 || unfinished[0].Exchange.Type != topology.Direct || unfinished[1].Queue.Arguments["x-max-length"] != int64(7) ||
			len(logical.Vhost.Queues) != 1 || len(logical.Vhost.Exchanges) != 1 || len(logical.Vhost.Policies) != 0 ||
			!slices.Equal(describe(logical.Vhost.Bindings), s.bindings) {
			t.Fatalf("recovered %+v with %+v", logical.Vhost, unfinished)
		}
		s.ok(s.replaceQueue("{message_ttl: 2h}", Options{}))
		s.ok(ReplaceExchange(t.Context(), s.w, s.vhost, exchangeOf(t, "{type: topic}"), nil, Options{}))
		s.wantTidy()
		if got := s.take("work"); len(got) != 3 || got[0].Expiration != "3600000" || len(got[0].Headers) > 0 {
			t.Errorf("got %+v", got)
		}
	})
}
