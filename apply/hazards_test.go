package apply_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func (s site) expectRefusal(text string, allow apply.Allowances, flags string) *apply.Result {
	s.Helper()
	result, err := s.try(text, apply.Options{Allow: allow, LockTimeout: time.Minute})
	refused, _ := errors.AsType[*apply.RefusedError](err)
	ending := "To go ahead, add " + flags
	if flags == "" {
		ending = "no flag allows all of them"
	}
	if refused == nil || !strings.HasSuffix(refused.Error(), ending) {
		s.Fatalf("got %v, want a refusal that asks for %q", err, flags)
	}
	expect(s, "still to do after a refusal", changes(s.plan(text)), changes(result.Plan)...)
	return result
}

// Each case is forced through, so that the broker shows whether the hazard was real.
func TestPolicyHazardsAreThoseThatTheBrokerBearsOut(t *testing.T) {
	const (
		exempt = "exempt: {pattern: '^q$', priority: 9, definition: {max-length: 100}}"
		broad  = "broad: {pattern: q, definition: {max-length: 2}}"
		tight  = "p: {pattern: q, definition: {max-length: 2, overflow: reject-publish}}"
	)
	cases := []struct {
		name, queue, before, after string
		blamed                     string
		left                       int
	}{
		{"added", "", "", broad, "broad", 2},
		{"edited", "", "broad: {pattern: q, definition: {max-length: 9}}", broad, "broad", 2},
		{"removed", "", exempt + "," + broad, broad, "exempt", 2},
		{"newly winning", "", exempt + "," + broad, exempt + ", broad: {pattern: q, priority: 10, definition: {max-length: 2}}", "broad", 2},
		{"bytes", "", "", "p: {pattern: q, definition: {max-length-bytes: 20}}", "p", 2},
		{"limit with reject-publish at once", "", "", tight, "p", 2},
		{"limit after reject-publish", "", "p: {pattern: q, definition: {overflow: reject-publish}}", tight, "", 5},
		{"quorum", "type: quorum", "", broad, "broad", 2},
		{"quorum with reject-publish", "type: quorum", "", tight, "", 5},
		{"roomy", "", "", "p: {pattern: q, definition: {max-length: 5}}", "", 5},
		{"shadowed from the start", "", "", broad + "," + exempt, "", 5},
		{"renamed", "", exempt + "," + broad, broad + "," + strings.Replace(exempt, "exempt", "spared", 1), "", 5},
		{"both removed", "", exempt + "," + broad, "", "", 5},
		{"not for this type", "", "", "p: {pattern: q, definition: {max-length: 2, delivery-limit: 1}}", "", 5},
		{"ttl", "", "", "p: {pattern: q, definition: {message-ttl: 0}}", "", 5},
	}
	t.Parallel()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			onBrokers(t, func(s site) {
				file := func(policies string) string {
					return fmt.Sprintf("queues: {q: {%s}}\npolicies: {%s}\nprune: {only: ['*']}", c.queue, policies)
				}
				s.apply(file(c.before))
				s.publish("q", 5)
				var allow apply.Allowances
				if c.blamed != "" {
					result := s.expectRefusal(file(c.after), allow, "--allow-data-loss q")
					expect(s, "hazards", hazards(result.Plan, "policy-discards"), c.blamed+" policy-discards --allow-data-loss q")
					s.expectDepth("q", 5)
					allow.DataLoss = []string{"q"}
				}
				s.applyWith(file(c.after), allow)
				testbroker.Eventually(s, fmt.Sprint(c.left, " messages to be left"), func() bool { return s.depth("q") == c.left })
			})
		})
	}
}

func TestAByteLimitThatTheQueueFitsNeedsNoFlag(t *testing.T) {
	onBrokers(t, func(s site) {
		const text = "queues: {q: {}}\npolicies: {p: {pattern: q, definition: {max-length-bytes: 50}}}"
		s.apply("queues: {q: {}}")
		s.publish("q", 5)
		testbroker.Eventually(s, "the queue's size to be reported", func() bool { return hazards(s.plan(text), "policy-discards") == nil })
		s.apply(text)
		s.expectDepth("q", 5)
	})
}

func TestAPolicyIsJudgedOnOtherPeoplesQueuesAndPolicies(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply("queues: {open: {}, shielded: {}, empty: {}}\npolicies: {shield: {pattern: shielded, priority: 5, definition: {max-length: 99}}}")
		s.publish("open", 1)
		s.publish("shielded", 1)
		plan := s.plan("policies: {ours: {pattern: '.', definition: {expires: 3600000}}}")
		expect(s, "hazards", hazards(plan, "policy-discards"), "ours policy-discards --allow-data-loss open")
	})
}

func TestAPolicyThatWinsOnlyBetweenTwoStepsIsAHazard(t *testing.T) {
	onBrokers(t, func(s site) {
		const file = `queues: {q: {}}
policies:
  first: {pattern: %s, priority: 9, definition: {max-length: 100}}
  cap: {pattern: q, priority: 1, definition: {max-length: 1}}
`
		s.apply(fmt.Sprintf(file, "q"))
		s.publish("q", 2)
		plan := s.plan(fmt.Sprintf(file, "other") + "  second: {pattern: q, priority: 5, definition: {max-length: 100}}")
		expect(s, "hazards", hazards(plan, "policy-discards"), "first policy-discards --allow-data-loss q")
	})
}

func TestAPolicyIsCheckedAgainJustBeforeItIsWritten(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply("queues: {q: {}}")
		result, err := s.try("queues: {q: {}, new: {}}\npolicies: {p: {pattern: q, definition: {max-length: 1}}}", apply.Options{
			Progress: func(apply.Progress) { s.publish("q", 3) },
		})
		expectError(s, err, "queue q holds 3 messages", "--allow-data-loss q")
		if s.expectDepth("q", 3); len(result.Failed) != 1 {
			s.Errorf("failed: %v", result.Failed)
		}
	})
}

func TestANewPolicyIsJudgedOnQueuesThatAppearDuringApproval(t *testing.T) {
	onBrokers(t, func(s site) {
		result, err := s.try("queues: {ours: {}}\npolicies: {p: {pattern: ., definition: {max-length: 1}}}", apply.Options{Approve: func(*apply.Plan) error {
			_, err := s.broker.Channel(s, s.vhost).QueueDeclare("theirs", true, false, false, false, nil)
			s.publish("theirs", 3)
			return err
		}})
		expectError(s, err, "queue theirs holds 3 messages", "nothing was changed")
		expect(s, "done", names(result.Done))
		s.expectDepth("theirs", 3)
	})
}

func TestCuttingTheDeadLetterRouteOfSomeoneElsesBacklogIsAHazard(t *testing.T) {
	onBrokers(t, func(s site) {
		const (
			exchanges = "exchanges: {dlx: {type: fanout}, unbound: {type: fanout}}\n"
			parked    = "queues: {parked: {bindings: [{exchange: dlx}]}}\n"
			policy    = "policies: {p: {pattern: waiting, definition: {dead-letter-exchange: %s}}}\n"
		)
		s.apply(exchanges + parked + fmt.Sprintf(policy, "dlx"))
		s.apply("queues: {waiting: {message_ttl: 1h}, waiting.empty: {message_ttl: 1h}, waiting.forever: {}}")
		s.publish("waiting", 2)
		s.publish("waiting.forever", 2)
		for text, blamed := range map[string]string{
			exchanges + "queues: {parked: {}}":                  "dlx -> parked",
			exchanges + "prune: {only: [parked]}":               "parked",
			exchanges + parked + fmt.Sprintf(policy, "unbound"): "p",
		} {
			result := s.expectRefusal(text, apply.Allowances{}, "--allow-data-loss waiting")
			expect(s, "hazards", hazards(result.Plan, "dead-letters-stranded"), blamed+" dead-letters-stranded --allow-data-loss waiting")
		}
		s.apply(exchanges + "queues: {parked: {}, successor: {bindings: [{exchange: dlx}]}}")
	})
}

func TestCascadesAreWarnedOfAndDeclaredExchangesComeBack(t *testing.T) {
	onBrokers(t, func(s site) {
		const ours = `  up: {type: fanout, auto_delete: true}
  down: {type: fanout, auto_delete: true, bindings: [{exchange: up}]}
`
		s.apply("exchanges:\n" + ours + `  theirs: {type: fanout, auto_delete: true}
queues: {q: {bindings: [{exchange: down}]}, old: {bindings: [{exchange: theirs}]}}`)
		result := s.apply("exchanges:\n" + ours + "queues: {q: {}}\nprune: {only: [old]}")
		expect(s, "hazards", hazards(result.Plan, "auto-delete-cascade"),
			"down -> q auto-delete-cascade", "down -> q auto-delete-cascade", "theirs -> old auto-delete-cascade")
	})
}

func TestBindsComeBeforeUnbinds(t *testing.T) {
	onBrokers(t, func(s site) {
		const file = "exchanges: {e: {type: direct, auto_delete: true}}\nqueues: {q: {bindings: [{exchange: e, keys: [%s]}]}}"
		s.apply(fmt.Sprintf(file, "a, b"))
		proxy := s.broker.Proxy(s)
		var mutex sync.Mutex
		var methods []string
		proxy.Intercept(func(r *http.Request) testbroker.Fault {
			mutex.Lock()
			defer mutex.Unlock()
			if r.Method != http.MethodGet {
				methods = append(methods, r.Method)
			}
			return testbroker.Pass
		})
		result := s.through(proxy.Broker).apply(fmt.Sprintf(file, "c, d"))
		expect(s, "writes", methods, "POST", "POST", "DELETE", "DELETE")
		expect(s, "hazards", hazards(result.Plan, "auto-delete-cascade"))
	})
}

func TestANewQueueHasItsPolicyBeforeItsBindings(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply("queues: {existing: {}}")
		var order []string
		_, err := s.try(`queues: {existing: {}, wait: {message_ttl: 1s, bindings: [{exchange: amq.fanout}]}}
policies:
  onward: {pattern: ^wait$, definition: {dead-letter-exchange: amq.topic}}
  park: {pattern: ^existing$, definition: {dead-letter-exchange: amq.fanout}}`,
			apply.Options{Progress: func(p apply.Progress) { order = append(order, p.Change.Name) }})
		s.must(err)
		expect(s, "order", order, "wait", "onward", "amq.fanout -> wait", "park")
	})
}
