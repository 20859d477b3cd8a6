package lifetime

import (
	"slices"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/topology"
)

// In each case, exactly the objects whose names start with "tmp" are temporary.
func TestJudge(t *testing.T) {
	for name, text := range map[string]string{
		"auto-delete": "queues: {tmp.a: {auto_delete: true}, tmp.b: {auto_delete: true, durable: false}, theirs: {external: true, auto_delete: true}}",
		"transient":   "exchanges: {x: {type: fanout, durable: false}}\nqueues: {shared: {durable: false}, tmp: {durable: false, expires: 7d}}",
		"durable":     "queues: {tmp: {expires: 23h}, day: {expires: 1d}, week: {expires: 7d, message_ttl: 1m}}",
		"delays": `queues:
  tmp.delay: {message_ttl: 2d, expires: 2d10s, dead_letter: {queue: work}}
  tmp.daily: {message_ttl: 1s, expires: 1d11s, dead_letter: {queue: work}}
  work: {message_ttl: 1d, expires: 7d, dead_letter: {queue: equal}}
  equal: {message_ttl: 7d, expires: 7d, dead_letter: {queue: drops}}
  drops: {message_ttl: 2d, expires: 2d10s}`,
		"policy":          "queues: {tmp: {}, work: {}}\npolicies: {p: {pattern: ^tmp, definition: {expires: 60000}}}",
		"operator policy": "queues: {tmp: {}, work: {}}\noperator_policies: {p: {pattern: ^tmp, apply_to: queues, definition: {expires: 60000}}}",
		"catch-all":       "queues: {work: {}, shared: {durable: false}, tmp: {expires: 1h}}\npolicies: {p: {pattern: '^(?!amq\\.)', definition: {expires: 60000}}}",
		"tie":             "queues: {work: {}}\npolicies: {a: {pattern: ^work, definition: {expires: 60000}}, b: {pattern: ^work, definition: {max-length: 1}}}",
		"exchanges": `exchanges:
  events: {type: topic}
  tmp.idle: {type: fanout, auto_delete: true}
  tmp.outer: {type: fanout, auto_delete: true, bindings: [{exchange: events}, {exchange: tmp.inner}]}
  tmp.inner: {type: fanout, auto_delete: true, bindings: [{exchange: tmp.outer}]}
  far: {type: fanout, auto_delete: true}
  near: {type: fanout, auto_delete: true, bindings: [{exchange: far}]}
queues:
  tmp.q: {auto_delete: true, bindings: [{exchange: tmp.inner}, {exchange: near}]}
  work: {bindings: [{exchange: near}]}`,
		"named targets": `exchanges: {x: {type: topic, alternate_exchange: ae}, ae: {type: fanout, auto_delete: true}, tmp.dlx: {type: fanout, auto_delete: true}}
queues:
  work: {dead_letter: {queue: first}}
  first: {auto_delete: true, dead_letter: {queue: second}}
  second: {expires: 1m}
  unrouted: {expires: 1h, bindings: [{exchange: ae}]}
  tmp.q: {auto_delete: true, dead_letter: {exchange: tmp.dlx}}`,
		"behind a dead-letter exchange": `exchanges: {dlx: {type: direct}}
queues:
  a: {dead_letter: {exchange: dlx, routing_key: a}}
  a.dead: {bindings: [{exchange: dlx, key: a}]}
  a.wait: {message_ttl: 1m, expires: 2m, dead_letter: {queue: a}, bindings: [{exchange: dlx, key: a}]}
  tmp.listener: {expires: 1m, bindings: [{exchange: dlx, key: a}]}
  b: {dead_letter: {exchange: dlx, routing_key: b}}
  b.dead: {expires: 12h, bindings: [{exchange: dlx, key: b}]}
  tmp.watcher: {auto_delete: true, bindings: [{exchange: dlx, key: b}]}
  tmp.delay: {message_ttl: 1m, expires: 2m, dead_letter: {queue: a}, bindings: [{exchange: dlx, key: other}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			parsed, err := topology.Parse("case.yaml", []byte(text), topology.Options{})
			if err != nil {
				t.Fatal(err)
			}
			vhost := parsed.Resolve()[0]
			verdict := Judge(vhost)
			expect := func(object Object) {
				if reason := verdict.Temporary[object]; (reason != "") != strings.HasPrefix(object.Name, "tmp") {
					t.Errorf("%v has reason %q", object, reason)
				}
			}
			for _, queue := range vhost.Queues {
				expect(Object{topology.KindQueue, queue.Name})
			}
			for _, exchange := range vhost.Exchanges {
				expect(Object{topology.KindExchange, exchange.Name})
			}
		})
	}
}

func TestJudgeKeepsWhatIsKnownToLast(t *testing.T) {
	end := Object{topology.KindQueue, "outbox"}
	vhost := &topology.Vhost{Queues: []*topology.Queue{{Name: end.Name, Type: topology.Classic, AutoDelete: true}}}
	if verdict := Judge(topology.Resolve(vhost), end); len(verdict.Temporary) > 0 || !slices.Equal(verdict.Needed, []Object{end}) {
		t.Errorf("the verdict is %+v", verdict)
	}
}
