package simulate_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// withTest reads a topology and one test, given without its name.
func withTest(tb testing.TB, version, body, test string) (*simulate.Simulator, *topology.Test) {
	tb.Helper()
	vhost := parse(tb, cmp.Or(version, "4.2"), fmt.Sprintf("version: 1\n%s\ntests: [{name: t, %s}]", body, test))
	return simulate.New(topology.Resolve(vhost)), vhost.Tests[0]
}

func compactJSON(tb testing.TB, trace *simulate.Trace) string {
	tb.Helper()
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(trace); err != nil {
		tb.Fatal(err)
	}
	return text.String()
}

const (
	toQ        = `publish: {exchange: "", key: q}`
	retryLoop  = `queues: {q: {dead_letter: {queue: wait}}, wait: {message_ttl: 30s, dead_letter: {queue: q}}}`
	careful    = `type: quorum, overflow: reject-publish`
	delayed    = `exchanges: {x: {type: x-delayed-message, arguments: {x-delayed-type: direct}}}` + "\n"
	delayedQ   = delayed + `queues: {q: {bindings: [{exchange: x, key: k}]}}`
	retryDelay = `arguments: {x-delayed-retry-type: failed, x-delayed-retry-min: 1000, x-delayed-retry-max: 2500}`
	twoWays    = `queues: {a: {bindings: [{exchange: x, key: "1"}]}, b: {bindings: [{exchange: x, key: "2"}]}}`
)

// The recordings hold no times, reasons or doubts, nor these corners of the broker.
func TestRun(t *testing.T) {
	for _, c := range []struct {
		name, version, topology, scenario string
		summary                           string
		// has are pieces of the trace's JSON.
		has []string
	}{
		{
			name:     "the lower TTL wins and says from where",
			topology: "queues: {q: {message_ttl: 1m, dead_letter: {queue: d}}, d: {}}\npolicies: {p: {pattern: ^q, definition: {message-ttl: 5000}}}",
			scenario: `publish: {exchange: "", key: q, expiration: 9s}`,
			summary:  "The message is in d after 5s, dead-lettered from q (expired).",
			has:      []string{`TTL of 5s (policy \"p\", over the argument) is lower than the message's expiration of 9s`, `"original_expiration":"9000"`, `"after_ms":5000,"x_death"`},
		},
		{
			name:     "first and last death",
			topology: retryLoop, scenario: toQ + `, reject: {q: 2}`,
			summary: "The message is in q after 1m, dead-lettered from wait (expired).",
			has:     []string{`"x_first_death":{"queue":"q","reason":"rejected","exchange":""},"x_last_death":{"queue":"wait","reason":"expired"`},
		},
		{
			name:     "a short expiration can wait behind others",
			topology: `queues: {q: {}}`, scenario: `publish: {exchange: "", key: q, expiration: 1s}`,
			summary: "The message is lost after 1s because it expires in q, which has no dead-letter exchange.",
			has:     []string{"only at the head of a queue", `"lost":[{"reason":"expired","where":"q","after_ms":1000`},
		},
		{
			name:     "a priority queue drops its head",
			topology: `queues: {q: {max_priority: 5, max_length: 3}}`, scenario: toQ + `, full: [q]`,
			summary: "The message is lost because q is full and does not dead-letter it.", has: []string{"highest priority"},
		},
		{
			name:     "a queue without a limit is never full",
			topology: `queues: {q: {}}`, scenario: toQ + `, full: [q]`,
			summary: "The message is in q.", has: []string{"cannot be full"},
		},
		{
			name:     "a second copy pushes the first out",
			topology: `queues: {q: {max_length: 1, bindings: [{exchange: amq.fanout}]}, w: {message_ttl: 1s, dead_letter: {queue: q}, bindings: [{exchange: amq.fanout}]}}`,
			scenario: `publish: {exchange: amq.fanout}`,
			summary:  "The message is lost after 1s because q is full and does not dead-letter it, and is in q after 1s, dead-lettered from w (expired).",
		},
		{
			name:     "requeues, then rejects, then the ack",
			topology: retryLoop, scenario: toQ + `, requeue: {q: 3}, reject: {q: 1}, ack: [q]`,
			summary: "The message is acknowledged in q after 30s.", has: []string{"requeues it 3 times"},
		},
		{
			name:     "an endless retry",
			topology: retryLoop, scenario: toQ + `, reject: {q: always}`,
			summary: "The message is in an endless loop, q -> wait -> q, every 30s.", has: []string{`"loops":[{"queues":["q","wait"],"period_ms":30000`},
		},
		{
			name:     "a loop that another consumer ends is not endless",
			topology: `queues: {q: {dead_letter: {queue: b}}, b: {dead_letter: {queue: q}}}`, scenario: toQ + `, reject: {q: always, b: 3}`,
			summary: "The message is in b, dead-lettered from q (rejected).", has: []string{`"queue":"q","reason":"rejected","count":4`},
		},
		{
			name:     "a loop ends when its queue is deleted",
			topology: strings.Replace(retryLoop, "30s", "30s, expires: 100s", 1), scenario: toQ + `, reject: {q: always}`,
			summary: "The message is lost after 1m40s because the unused queue wait is deleted, as far as can be known offline.",
		},
		{
			name:     "a deleted queue takes nothing",
			topology: `queues: {q: {message_ttl: 1m, dead_letter: {queue: d}}, d: {expires: 10s}}`, scenario: toQ,
			summary: "The message is lost after 1m because q dead-letters it (expired) to the default exchange, from where it reaches no queue, as far as can be known offline.",
		},
		{
			name:     "a consumer keeps its queue",
			topology: `queues: {q: {message_ttl: 1m, dead_letter: {queue: d}}, d: {expires: 10s}}`, scenario: toQ + `, ack: [d]`,
			summary: "The message is acknowledged in d after 1m.",
		},
		{
			name:     "endless requeues end at the TTL",
			topology: `queues: {q: {message_ttl: 1m, dead_letter: {queue: d}}, d: {}}`, scenario: toQ + `, requeue: {q: always}`,
			summary: "The message is in d after 1m, dead-lettered from q (expired).",
		},
		{
			name: "3.13 has no default delivery limit", version: "3.13",
			topology: `queues: {q: {type: quorum}}`, scenario: toQ + `, requeue: {q: always}`,
			summary: "The message is in an endless loop, q -> q, with no delay.",
		},
		{
			name: "4.3 does not count a nack", version: "4.3",
			topology: `queues: {q: {type: quorum}}`, scenario: toQ + `, requeue: {q: always}`,
			summary: "The message is lost because it exceeds the delivery limit of q, which has no dead-letter exchange.",
			has:     []string{"21 times", "basic.nack with requeue does not count"},
		},
		{
			name: "4.3 delays retries", version: "4.3",
			topology: `queues: {q: {type: quorum, ` + retryDelay + `}}`, scenario: toQ + `, requeue: {q: 4}, ack: [q]`,
			summary: "The message is acknowledged in q after 8s.",
		},
		{
			name: "the last requeue is not delayed", version: "4.3",
			topology: `queues: {q: {type: quorum, delivery_limit: 2, dead_letter: {queue: d}, ` + retryDelay + `}, d: {}}`, scenario: toQ + `, requeue: {q: always}`,
			summary: "The message is in d after 3s, dead-lettered from q (delivery_limit).",
		},
		{
			name: "a delayed retry can outlast the TTL", version: "4.3",
			topology: `queues: {q: {type: quorum, message_ttl: 2s, dead_letter: {queue: d}, ` + retryDelay + `}, d: {}}`, scenario: toQ + `, requeue: {q: always}`,
			summary: "The message is in d after 3s, dead-lettered from q (expired).",
		},
		{
			name:     "4.2 does not delay retries",
			topology: `queues: {q: {type: quorum, ` + retryDelay + `}}`, scenario: toQ + `, requeue: {q: 4}, ack: [q]`,
			summary: "The message is acknowledged in q.",
		},
		{
			name: "4.3 refuses a third hash", version: "4.3",
			topology: `queues: {q: {bindings: [{exchange: amq.topic, key: "#.a.#.b.#"}]}}`, scenario: `publish: {exchange: amq.topic, key: a.b}`,
			summary: "The message is in q, as far as can be known offline.", has: []string{`"kind":"refusal"`},
		},
		{
			name:     "at least once, with only a cycle to go to",
			topology: `queues: {q: {` + careful + `, message_ttl: 1s, dead_letter: {queue: q, strategy: at-least-once}}}`, scenario: toQ,
			summary: "The message is held back in q after 1s as a dead letter that no queue takes.", has: []string{`"lost":[]`, `"held":[{"reason":"cycle"`},
		},
		{
			name:     "at least once, into a full quorum queue",
			topology: `queues: {q: {` + careful + `, dead_letter: {queue: d, strategy: at-least-once}}, d: {` + careful + `, max_length: 5}}`,
			scenario: toQ + `, reject: {q: 1}, full: [d]`,
			summary:  "The message is held back in q as a dead letter that no queue takes.",
		},
		{
			// Found by differential testing, on both versions.
			name:     "an unconfirmed dead letter takes up room in its own queue",
			topology: `queues: {q: {` + careful + `, max_length: 0, dead_letter: {queue: q, strategy: at-least-once}}}`, scenario: toQ + `, reject: {q: 1}`,
			summary: "The message is held back in q as a dead letter that no queue takes.",
		},
		{
			name:     "a delayed exchange",
			topology: delayedQ, scenario: `publish: {exchange: x, key: k, headers: {x-delay: 5000}}`,
			summary: "The message is in q after 5s.", has: []string{`"routed":["q"]`},
		},
		{
			name:     "a delayed message is returned, and delivered",
			topology: delayedQ, scenario: `publish: {exchange: x, key: k, mandatory: true, headers: {x-delay: "5000"}}`,
			summary: "The message is returned to the publisher because it reached no queue, and is in q after 5s.",
		},
		{
			name:     "a delay is served once",
			topology: delayed + `queues: {q: {dead_letter: {exchange: x}, bindings: [{exchange: x, key: k}]}}`,
			scenario: `publish: {exchange: x, key: k, headers: {x-delay: 5000}}, reject: {q: 2}`,
			summary:  "The message is in q after 5s, dead-lettered from q (rejected).",
		},
		{
			name:     "a delayed message can be unroutable",
			topology: delayedQ, scenario: `publish: {exchange: x, key: other, headers: {x-delay: 5000}}`,
			summary: "The message is lost after 5s because x routes it to no queue.",
		},
		{
			name:     "a consistent hash",
			topology: "exchanges: {x: {type: x-consistent-hash}}\n" + twoWays, scenario: `publish: {exchange: x}`,
			summary: "The message may be in a and b, as far as can be known offline.", has: []string{`"routed":[]`, `"kind":"one_of"`, `exactly one of these`},
		},
		{
			name:     "a consistent hash with one destination",
			topology: "exchanges: {x: {type: x-consistent-hash}}\nqueues: {a: {bindings: [{exchange: x, key: '1'}]}}", scenario: `publish: {exchange: x}`,
			summary: "The message is in a.",
		},
		{
			name:     "an unknown type",
			topology: "exchanges: {x: {type: x-random}}\n" + twoWays, scenario: `publish: {exchange: x}`,
			summary: "The message may be in a and b, as far as can be known offline.", has: []string{`"kind":"exchange_type"`},
		},
		{
			name:     "an external exchange may have other bindings",
			topology: "exchanges: {x: {type: direct, external: true}}\n" + twoWays, scenario: `publish: {exchange: x, key: "3"}`,
			summary: "The message may be lost because x routes it to no queue, as far as can be known offline.", has: []string{`"kind":"external"`},
		},
		{
			name:     "a policy tie",
			topology: "queues: {q: {}}\npolicies: {a: {pattern: q, definition: {max-length: 5}}, b: {pattern: q, definition: {message-ttl: 5}}}", scenario: toQ,
			summary: "The message is in q, as far as can be known offline.", has: []string{"policy a ties with b on q"},
		},
		{
			name:     "a tie that changes nothing",
			topology: "queues: {q: {}}\npolicies: {a: {pattern: q, definition: {max-length: 5}}, b: {pattern: q, definition: {max-length: 5}}}", scenario: toQ,
			summary: "The message is in q.",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			simulator, test := withTest(t, c.version, c.topology, c.scenario+", expect: {publish: accepted}")
			trace, err := simulator.Run(test.Scenario)
			if err != nil {
				t.Fatal(err)
			}
			if trace.Summary != c.summary {
				t.Errorf("summary\n got %s\nwant %s", trace.Summary, c.summary)
			}
			for _, piece := range c.has {
				if text := compactJSON(t, trace); !strings.Contains(text, piece) {
					t.Errorf("no %s in %s", piece, text)
				}
			}
		})
	}
}

func TestCheck(t *testing.T) {
	const hashed = "exchanges: {x: {type: x-consistent-hash}}\n" + twoWays
	for _, c := range []struct{ topology, test, want string }{
		{retryLoop, toQ + `, reject: {q: 1}, expect: {queues: [q], routed: [q], publish: accepted, reason: expired, after: 30s}`, "[]"},
		{retryLoop, toQ + `, expect: {queues: [], routed: [wait, q]}`, "[{routed [q, wait] [q]} {queues [] [q]}]"},
		{retryLoop, toQ + `, reject: {q: 1}, expect: {publish: nacked, reason: rejected, after: 1s}`, "[{publish nacked accepted} {reason rejected expired} {after 1s 30s}]"},
		{retryLoop, toQ + `, reject: {q: always}, expect: {queues: []}`, "[{queues [] [], and an endless loop q -> wait -> q}]"},
		{retryLoop, `publish: {exchange: "", key: z, mandatory: true}, expect: {reason: unroutable}`, "[]"},
		{hashed, `publish: {exchange: x}, expect: {routed: [], queues: [a, b]}`, "[{routed [] [], and perhaps [a, b], which only a broker can tell} {queues [a, b] [], and perhaps [a, b], which only a broker can tell}]"},
	} {
		simulator, test := withTest(t, "", c.topology, c.test)
		if result := simulator.Test(test); result.Err != nil || fmt.Sprint(result.Mismatches) != c.want {
			t.Errorf("%s\n got %v, %v\nwant %s", c.test, result.Mismatches, result.Err, c.want)
		}
	}
}

func TestNearest(t *testing.T) {
	simulator, _ := withTest(t, "", `queues: {q: {bindings: [
  {exchange: amq.topic, keys: [user.#, invoice.paid, order.shipped.*, order.created.*]},
  {exchange: amq.match, headers: {region: eu}}, {exchange: amq.match, headers: {kind: order}}]}}`, toQ+", expect: {queues: []}")
	if got := simulator.Nearest(topology.Message{Exchange: "amq.topic", Key: "order.created"}); len(got) != 3 || got[0].Key != "order.created.*" {
		t.Errorf("nearest to a key: %v", got)
	}
	if got := simulator.Nearest(topology.Message{Exchange: "amq.match", Headers: topology.Table{"kind": "Order"}}); got[0].Arguments["kind"] != "order" {
		t.Errorf("nearest to headers: %v", got)
	}
}
