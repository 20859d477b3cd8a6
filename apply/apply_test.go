package apply_test

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/internal/testing/topotest"
	"github.com/rmqtopo/rmqtopo/topology"
)

const everyKind = `
vhost: {name: x, description: "Shop é", tags: [b, a], default_queue_type: quorum}
exchanges:
  in: {type: topic, alternate_exchange: spare}
  spare: {type: fanout, durable: false}
  inner: {type: headers, internal: true, arguments: {nested: {list: [1, 1.0, a]}}, bindings: [{exchange: in, key: "#"}]}
  hash: {type: x-consistent-hash, auto_delete: true}
  amq.topic: {bindings: [{exchange: in, key: a.*}]}
queues:
  plain: {type: classic, max_priority: 5, message_ttl: 5000000000, arguments: {big: 9007199254740993, whole: 2.0}, bindings: [{exchange: hash, key: "1"}]}
  work:
    delivery_limit: unlimited
    overflow: reject-publish
    dead_letter: {exchange: spare, strategy: at-least-once}
    bindings: [{exchange: inner, match: any, headers: {n: 1}}, {exchange: inner, match: any, headers: {n: 1.0}}, {exchange: amq.direct}]
  brief: {auto_delete: true}
  log: {type: stream, max_age: 7D, max_length_bytes: 1GiB}
policies:
  cap: {pattern: "^(?!amq)", apply_to: queues, priority: 1.5, definition: {max-length-bytes: 10000000000}}
  bare: {pattern: "^none$", definition: {message-ttl: 1}}
operator_policies:
  cap: {pattern: "^none$", definition: {max-length: 10}}
`

func TestEveryKindPlansCleanInANewVhost(t *testing.T) {
	onBrokers(t, func(s site) {
		s.vhost = s.broker.VhostName(s)
		if result := s.apply(everyKind); len(result.Done) != 18 {
			s.Errorf("%d changes, want 18: %v", len(result.Done), changes(result.Plan))
		}
	})
}

func TestVhostFieldsThatTheFileOmitsStay(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply("vhost: {name: x, description: first, tags: [a], default_queue_type: quorum}\nexchanges: {e: {type: topic}}")
		result := s.apply("vhost: {name: x, description: second}\nexchanges: {e: {type: topic}}")
		expect(s, "changes", changes(result.Plan), "update vhost "+s.vhost)
		expect(s, "the rest", changes(s.plan("vhost: {name: x, tags: [a], default_queue_type: quorum}\nexchanges: {e: {type: topic}}")))
		s.apply("vhost: {name: x, description: '', tags: [], default_queue_type: classic}\nexchanges: {e: {type: topic}}")
	})
}

func TestOddNamesAreCreatedAndPruned(t *testing.T) {
	onBrokers(t, func(s site) {
		var exchanges, queues, policies strings.Builder
		for _, name := range []string{"a/b", "100%", "%2F", "a+b c", "?#&=", "é 日本", " edge ", "null", `"\'`, "<b>", "bindings"} {
			fmt.Fprintf(&exchanges, "  %q: {type: direct}\n", name)
			fmt.Fprintf(&queues, "  %q: {bindings: [{exchange: %[1]q, key: %[1]q}]}\n", name)
			fmt.Fprintf(&policies, "  %q: {pattern: '^none$', definition: {max-length: 1}}\n", name)
		}
		const keys = `keys: ["", "~", "null", "undefined", ".", "..", "%", "a/b", "#", "é", "true", "a b+c"]`
		s.apply("exchanges:\n" + exchanges.String() + "policies:\n" + policies.String() + "queues:\n" + queues.String() +
			"  keys: {bindings: [{exchange: amq.direct, key: a~b}, {exchange: amq.direct, " + keys + "}, {exchange: amq.direct, arguments: {a: 1}, " + keys + "}]}")
		result := s.apply("queues: {keys: {}}\nprune: {only: ['*']}")
		expect(s, "what is left", inventory(result.Vhosts[0].After), "queue keys classic")
	})
}

func TestExamplesPlanClean(t *testing.T) {
	paths, _ := filepath.Glob("../examples/*.yaml")
	if len(paths) == 0 {
		t.Fatal("there are no examples")
	}
	t.Parallel()
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			onBrokers(t, func(s site) {
				desired := topotest.LoadExample(s, path)
				s.takeOver(desired)
				for _, exchange := range desired.Vhosts[0].Exchanges {
					if exchange.External {
						s.broker.API(s, http.MethodPut, testbroker.Path("exchanges", s.vhost, exchange.Name), map[string]any{"type": exchange.Type}, nil)
					}
				}
				result, err := apply.Apply(s.Context(), s.connection(), desired, apply.Options{})
				if s.must(err); len(result.Done) == 0 {
					s.Error("nothing was created")
				}
				again, err := apply.NewPlan(s.Context(), s.connection(), desired, apply.PlanOptions{})
				s.must(err)
				expect(s, "second plan", changes(again))
			})
		})
	}
}

// takeOver gives an example's vhosts and users names of this test's own, and its users a password.
func (s site) takeOver(example *topology.Topology) {
	vhosts := map[string]string{example.Vhosts[0].Name: s.vhost}
	for _, other := range example.Vhosts[1:] {
		vhosts[other.Name] = s.neighbour().vhost
	}
	for _, vhost := range example.Vhosts {
		vhost.Name = vhosts[vhost.Name]
		for _, shovel := range vhost.Shovels {
			shovel.From.Vhost, shovel.To.Vhost = vhosts[shovel.From.Vhost], vhosts[shovel.To.Vhost]
		}
		users := map[string]string{}
		for _, user := range vhost.Users {
			users[user.Name] = s.userName(user.Name)
			user.Name, user.Password = users[user.Name], topology.Secret{Text: "secret"}
		}
		for _, permission := range vhost.Permissions {
			permission.User = users[permission.User]
		}
		for _, topic := range vhost.TopicPermissions {
			topic.User = users[topic.User]
		}
		for _, limit := range vhost.Limits {
			limit.User = users[limit.User]
		}
	}
}

func TestOwnershipOfBindings(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply(`
exchanges: {ours: {type: topic}, named: {type: topic}, unnamed: {type: topic}}
queues:
  mine: {bindings: [{exchange: ours, key: old}, {exchange: named, key: old}, {exchange: unnamed, key: old}, {exchange: amq.topic, key: old}]}
  shared: {bindings: [{exchange: ours, key: old}]}
  theirs: {bindings: [{exchange: ours, key: old}]}
  stranger: {bindings: [{exchange: ours, key: old}]}`)
		channel := s.broker.Channel(s, s.vhost)
		private, err := channel.QueueDeclare("private", false, false, true, false, nil)
		s.must(errors.Join(err, channel.QueueBind(private.Name, "k", "ours", false, nil)))
		// Two bindings that the management API lists alike.
		s.must(channel.QueueBind("mine", "w", "ours", false, amqp.Table{"n": int32(1)}))
		s.must(channel.QueueBind("mine", "w", "ours", false, amqp.Table{"n": int64(1)}))

		result := s.apply(`
exchanges: {ours: {type: topic}, named: {external: true}}
queues:
  mine: {bindings: [{exchange: ours, key: new}]}
  shared: {extra_bindings: keep}
  theirs: {external: true, bindings: [{exchange: ours, key: new}]}`)
		expect(s, "changes", changes(result.Plan),
			"delete binding amq.topic -> mine (old)", "delete binding named -> mine (old)", "create binding ours -> mine (new)",
			"delete binding ours -> mine (old)", `delete binding ours -> mine (w) {"n":1}`, "create binding ours -> theirs (new)")
		expect(s, "unmanaged", unmanaged(result.Plan), "exchange unnamed", "queue stranger",
			"binding ours -> shared (old)", "binding ours -> stranger (old)", "binding ours -> theirs (old)", "binding unnamed -> mine (old)")
	})
}

func TestAFileThatDoesNotFitTheBrokerGetsEveryProblem(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply("vhost: {name: x, default_queue_type: quorum}\nexchanges: {e: {type: topic}}")
		_, err := s.try(`exchanges: {payments: {external: true}, late: {type: x-no-such-plugin}}
queues:
  untyped: {}
  typed: {type: classic, bindings: [{exchange: nowhere}, {exchange: amq.match, key: a~b, headers: {a: 1}}]}`, apply.Options{})
		expectError(s, err, "test.yaml:2:13: external exchange payments does not exist", "no exchange type x-no-such-plugin",
			"test.yaml:4:3: queue untyped has no type", "exchange nowhere is neither in the file nor on the broker", "~ in its key")
		if problems, _ := errors.AsType[topology.Problems](err); len(problems) != 5 {
			s.Errorf("got %v, want five problems", err)
		}
	})
}

func TestPlanOnlyReadsAndNeedsNoPermission(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply("queues: {old: {}, changed: {}}")
		s.publish("old", 1)
		proxy := s.broker.User(s, "management", testbroker.ListOnly(s.vhost)).Proxy(s)
		proxy.RefuseAMQP(true)
		proxy.Intercept(func(r *http.Request) testbroker.Fault {
			if r.Method != http.MethodGet {
				s.Errorf("plan sent %s %s", r.Method, r.URL)
			}
			return testbroker.Pass
		})
		plan := s.through(proxy.Broker).plan("queues: {new: {}, changed: {max_length: 1}}\nprune: {only: ['*']}")
		expect(s, "changes", changes(plan), "replace queue changed", "create queue new", "delete queue old")
		expect(s, "hazards", hazards(plan, "data-loss"), "old data-loss --allow-data-loss old")
	})
}

func TestAMissingTagStopsTheApplyBeforeItStarts(t *testing.T) {
	onBrokers(t, func(s site) {
		const text = "queues: {q: {}}\npolicies: {p: {pattern: q, definition: {max-length: 1}}}"
		_, err := s.through(s.broker.User(s, "management", testbroker.FullAccess(s.vhost))).try(text, apply.Options{})
		expectError(s, err, "needs the policymaker tag to create policy p")
		expect(s, "still to do", changes(s.plan(text)), "create queue q", "create policy p")
		s.through(s.broker.User(s, "policymaker", testbroker.FullAccess(s.vhost))).apply(text)
	})
}

func TestDecliningChangesNothing(t *testing.T) {
	onBrokers(t, func(s site) {
		s.vhost = s.broker.VhostName(s)
		declined := errors.New("no")
		result, err := s.try("queues: {q: {}}", apply.Options{Approve: func(*apply.Plan) error { return declined }})
		if !errors.Is(err, declined) || len(result.NotTried) != 2 {
			s.Errorf("got %v and %+v", err, result)
		}
		expect(s, "still to do", changes(s.plan("queues: {q: {}}")), "create vhost "+s.vhost, "create queue q")
	})
}
