package migrate

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

// hub has an exchange that is fed by another and feeds two queues, one through a third exchange.
func hub(settings string) string {
	return fmt.Sprintf(`
exchanges:
  upstream: {type: fanout}
  hub: {<<: %s, bindings: [{exchange: upstream}]}
  downstream: {type: fanout, bindings: [{exchange: hub, key: k}]}
  unrouted: {type: fanout}
queues:
  first: {bindings: [{exchange: hub, keys: [k, other]}]}
  second: {bindings: [{exchange: downstream}]}
  unrouted: {bindings: [{exchange: unrouted}]}
`, settings)
}

func exchangeOf(t testing.TB, settings string) *topology.Exchange {
	t.Helper()
	return parse(t, "exchanges: {hub: "+settings+"}").Exchanges[0]
}

func (s *stage) wantExchange(settings string) {
	s.Helper()
	if got := must(s.w.Exchange(s.Context(), s.vhost, "hub"))(s); !got.SameDeclaration(exchangeOf(s, settings)) {
		s.Errorf("the exchange is %+v, want %s", got, settings)
	}
}

// inStepWith holds each write back until the publisher has got further, so that messages
// pass through every state of the migration. It lets a write go by while publishing is impossible.
func (s *stage) inStepWith(p *publisher) *testbroker.Broker {
	proxy := s.b.Proxy(s)
	var inStep atomic.Bool
	s.Cleanup(func() {
		if !inStep.Load() {
			s.Error("no message was published between the writes")
		}
	})
	proxy.Intercept(func(r *http.Request) testbroker.Fault {
		if r.Method == http.MethodGet {
			return testbroker.Pass
		}
		before := p.count()
		for waited := 0; p.count() < before+2 && waited < 30; waited++ {
			time.Sleep(10 * time.Millisecond)
		}
		if p.count() > before {
			inStep.Store(true)
		}
		return testbroker.Pass
	})
	return proxy.Broker
}

func TestExchangeIsReplacedUnderLoad(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		for name, c := range map[string][2]string{
			"direct to topic":     {"{type: direct}", "{type: topic}"},
			"auto-delete":         {"{type: topic, auto_delete: true}", "{type: direct}"},
			"gains an alternate":  {"{type: direct}", "{type: direct, alternate_exchange: unrouted}"},
			"loses its alternate": {"{type: topic, alternate_exchange: unrouted}", "{type: topic}"},
			"broker refuses it":   {"{type: direct}", "{type: direct, arguments: {alternate-exchange: 7}}"},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				s := newStage(t, b, hub(c[0]))
				direct, indirect := s.publish("hub", "k"), s.publish("upstream", "k")
				err := ReplaceExchange(t.Context(), writerFor(t, s.inStepWith(direct)), s.vhost, exchangeOf(t, c[1]), nil, Options{})
				if strings.HasPrefix(name, "broker") {
					wantError(t, err, "declaring the new exchange", "called off")
					s.wantExchange(c[0])
				} else {
					s.ok(err)
					s.wantExchange(c[1])
				}
				confirmed := slices.Concat(direct.stopRouted(), indirect.stopRouted())
				s.wantTidy()
				for _, queue := range []string{"first", "second"} {
					if duplicates := s.wantAll(idsOf(s.take(queue)), confirmed); duplicates > 0 {
						t.Errorf("%d duplicates in %s", duplicates, queue)
					}
				}
			})
		}
	})
}

// A fanout's bindings match nothing on a direct exchange, so the new ones cannot wait for afterwards.
func TestNewBindingsGoInWithTheNewType(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		for newType, key := range map[string]string{"direct": "k", "x-consistent-hash": "1"} {
			t.Run(newType, func(t *testing.T) {
				t.Parallel()
				s := newStage(t, b, "exchanges: {hub: {type: fanout}}\nqueues: {first: {bindings: [{exchange: hub}]}}")
				p := s.publish("hub", "k")
				added := []*topology.Binding{{Source: "hub", Destination: "first", DestinationKind: topology.KindQueue, Key: key}}
				s.ok(ReplaceExchange(t.Context(), writerFor(t, s.inStepWith(p)), s.vhost, exchangeOf(t, "{type: "+newType+"}"), added, Options{}))
				confirmed := p.stopRouted()
				s.wantAll(idsOf(s.take("first")), confirmed)
			})
		}
	})
}

func TestExchangeBoundToAnExclusiveQueueIsRefused(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		s := newStage(t, b, hub("{type: direct}"))
		channel := b.Channel(t, s.vhost)
		must(channel.QueueDeclare("private", false, false, true, false, nil))(t)
		s.ok(channel.QueueBind("private", "k", "hub", false, nil))
		if s.w.Bind(t.Context(), s.vhost, &topology.Binding{Source: "amq.direct", Destination: "private", DestinationKind: topology.KindQueue}) == nil {
			t.Error("the broker lets us bind an exclusive queue, so the refusal is needless")
		}
		wantError(t, ReplaceExchange(t.Context(), s.w, s.vhost, exchangeOf(t, "{type: topic}"), nil, Options{}), "private")
		s.wantExchange("{type: direct}")
		s.wantTidy()
	})
}
