package dlq

import (
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/topology"
)

func TestDeliveryLimitGuard(t *testing.T) {
	const (
		plain     = "queues: {dead: {type: quorum}}\n"
		unlimited = "queues: {dead: {type: quorum, delivery_limit: unlimited}}\n"
	)
	for name, c := range map[string]struct{ version, declarations, refusal string }{
		"classic":         {"4.2", "queues: {dead: {}}", ""},
		"unlimited":       {"4.2", unlimited, ""},
		"no default":      {"3.13", plain, ""},
		"default":         {"4.2", plain, `'^dead$' '{"delivery-limit":-1}'`},
		"negative on 3":   {"3.13", "queues: {dead: {type: quorum, arguments: {x-delivery-limit: -1}}}", "-1 (argument)"},
		"float":           {"3.13", "queues: {dead: {type: quorum, arguments: {x-delivery-limit: 2.0}}}", "2.0 (argument)"},
		"policy":          {"3.13", unlimited + "policies: {p: {pattern: d, definition: {delivery-limit: 5}}}", `--priority 1 dead '^dead$' '{"delivery-limit":2147483647}'`},
		"operator policy": {"4.2", unlimited + "operator_policies: {p: {pattern: d, definition: {delivery-limit: 5}}}", `make operator policy "p" exclude`},
		"other policy":    {"4.2", plain + "policies: {p: {pattern: d, priority: 7, definition: {max-length: 5}}}", `--priority 8 dead '^dead$' '{"delivery-limit":-1,"max-length":5}'`},
		"its own policy":  {"4.2", plain + "policies: {p: {pattern: ^dead$, apply_to: queues, definition: {delivery-limit: 5}}}", `--priority 0 p '^dead$' '{"delivery-limit":-1}'`},
		"tie": {"4.2", plain + "policies: {a: {pattern: d, definition: {delivery-limit: -1}}, b: {pattern: e, definition: {max-length: 5}}}",
			"20 (broker default; several policies"},
		"harmless tie": {"4.2", unlimited + "policies: {a: {pattern: d, definition: {max-length: 9}}, b: {pattern: e, definition: {max-length: 5}}}", ""},
		"operator tie": {"3.13", plain + "operator_policies: {a: {pattern: d, definition: {max-length: 9}}, b: {pattern: e, definition: {delivery-limit: 5}}}",
			`5 (operator policy "b"; several`},
		"lowest of a tie": {"4.2", plain + "policies: {a: {pattern: d, definition: {delivery-limit: 9}}, b: {pattern: e, definition: {delivery-limit: 0}}}",
			`0 (policy "b"; several`},
		"unreadable pattern": {"4.2", unlimited + "policies: {p: {pattern: '(?R', definition: {delivery-limit: 5}}}", `5 (policy "p"; several`},
	} {
		t.Run(name, func(t *testing.T) {
			live := topology.Resolve(parse("rabbitmq: '" + c.version + "'\n" + c.declarations))
			if limit := findDeliveryLimit(live, live.Queue("dead")); c.refusal != "" {
				contains(t, limit.refusePeek(), c.refusal)
			} else if limit != nil {
				t.Error(limit.refusePeek())
			}
		})
	}
}

func TestRefusalTouchesNothingAndItsAdviceWorks(t *testing.T) {
	onEachBroker(t, `
policies: {strict: {pattern: ., definition: {delivery-limit: 1}}}
queues: {dead: {type: quorum}}
`, func(s *stage) {
		s.publish("", "dead", numbered("m", 2)...)
		_, err := Peek(s.Context(), s.open("dead"), PeekOptions{Limit: 2})
		contains(s, err, `delivery limit of 1 (policy "strict")`)
		first := s.take("dead")
		equal(s, "redelivered", first.Redelivered, false)
		s.check(first.Ack(false))

		_, advised, _ := strings.Cut(err.Error(), "Add it to the file:\n")
		advised, _, _ = strings.Cut(advised, "\nor set it")
		s.declare(strings.ReplaceAll("\n"+advised, "\n  ", "\n"))
		for range 23 {
			s.await("dead", 1)
			equal(s, "read", s.peek("dead", 5).Read, 1)
		}
	})
}
