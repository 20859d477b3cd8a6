// Package gate works out what keeps a plan from being applied: the file's lint errors on the
// broker that it is for, and its tests that would fail there.
package gate

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// TestRule describes the findings of [FailingTests].
var TestRule = validate.Rule{
	Name: "test", Severity: validate.Error,
	Summary: "One of the file's routing tests would fail once the plan is applied.",
	Doc: "`plan` and `apply` run the file's tests on the whole vhost as the plan would leave it, with the broker's version\n" +
		"and other people's objects. `rmqtopo test` runs them on the file alone, and shows each message's trace.",
}

// Vhosts gives each of the file's vhosts as it is to be linted: under the broker's version and all its policies.
func Vhosts(desired *topology.Topology, plan *apply.Plan) (vhosts []*topology.Resolved) {
	for _, transition := range plan.Vhosts {
		vhosts = append(vhosts, topology.Resolve(onThisBroker(desired.Vhost(transition.After.Name), transition.Whole)))
	}
	return vhosts
}

// FailingTests runs the file's tests on each whole vhost as the plan would leave it.
func FailingTests(desired *topology.Topology, plan *apply.Plan) (findings []validate.Finding) {
	for _, transition := range plan.Vhosts {
		declared := desired.Vhost(transition.After.Name)
		findings = append(findings, failingTests(declared, transition.Whole)...)
		if transition.After != transition.Whole {
			findings = append(findings, testsBrokenByTargets(declared, transition)...)
		}
	}
	return findings
}

// testsBrokenByTargets pass now and with every change made, but not with only some.
func testsBrokenByTargets(declared *topology.Vhost, transition apply.Transition) []validate.Finding {
	before, whole := simulate.New(topology.Resolve(transition.Before)), simulate.New(topology.Resolve(transition.Whole))
	passing := *declared
	passing.Tests = slices.DeleteFunc(slices.Clone(declared.Tests), func(test *topology.Test) bool {
		return !before.Test(test).Passed() || !whole.Test(test).Passed()
	})
	findings := failingTests(&passing, transition.After)
	for i := range findings {
		findings[i].Fix = "it passes now, and with the changes that --target leaves out; target those too"
	}
	return findings
}

// onThisBroker adds, as external, the objects to which someone else's policy sends messages.
func onThisBroker(declared, after *topology.Vhost) *topology.Vhost {
	vhost := *declared
	vhost.Version, vhost.Policies, vhost.OperatorPolicies = after.Version, after.Policies, after.OperatorPolicies
	vhost.Exchanges, vhost.Queues = slices.Clone(vhost.Exchanges), slices.Clone(vhost.Queues)
	exchanges, queues := map[string]bool{}, map[string]bool{}
	for _, policy := range after.Policies {
		for key, names := range map[string]map[string]bool{setting.DeadLetterExchange: exchanges, setting.AlternateExchange: exchanges, setting.DeadLetterRoutingKey: queues} {
			if name, given := policy.Definition[key].(string); given && policy.Pos.File == "" {
				names[name] = true
			}
		}
	}
	for _, exchange := range declared.Exchanges {
		delete(exchanges, exchange.Name)
	}
	for _, queue := range declared.Queues {
		delete(queues, queue.Name)
	}
	for _, exchange := range after.Exchanges {
		if exchanges[exchange.Name] {
			vhost.Exchanges = append(vhost.Exchanges, &topology.Exchange{Name: exchange.Name, Type: exchange.Type, Durable: exchange.Durable, External: true})
		}
	}
	for _, queue := range after.Queues {
		if queues[queue.Name] {
			vhost.Queues = append(vhost.Queues, &topology.Queue{Name: queue.Name, Type: queue.Type, Durable: queue.Durable, External: true})
		}
	}
	return &vhost
}

func failingTests(declared, after *topology.Vhost) (findings []validate.Finding) {
	if len(declared.Tests) == 0 {
		return nil
	}
	whole := simulate.New(topology.Resolve(after))
	alone := sync.OnceValue(func() *simulate.Simulator { return simulate.New(topology.Resolve(declared)) })
	for _, test := range declared.Tests {
		result := whole.Test(test)
		if result.Passed() {
			continue
		}
		fix := "mend the topology or the test; `rmqtopo test` shows the message's trace"
		if alone().Test(test).Passed() {
			fix = "it passes on the file alone, so look at the broker's version and at what else the vhost holds, which the plan lists as unmanaged"
		}
		findings = append(findings, validate.Finding{
			Rule: TestRule.Name, Severity: TestRule.Severity, Pos: test.Pos, Vhost: after.Name, Kind: topology.KindTest, Name: test.Name,
			Message: fmt.Sprintf("test %q fails on the broker as this plan leaves it: %s", test.Name, whyFailed(result)), Fix: fix,
		})
	}
	return findings
}

func whyFailed(result simulate.TestResult) string {
	if result.Err != nil {
		return strings.ReplaceAll(result.Err.Error(), "\n", "; ")
	}
	var reasons []string
	for _, m := range result.Mismatches {
		reasons = append(reasons, fmt.Sprintf("expected %s %s, got %s", m.Field, m.Expected, m.Got))
	}
	return strings.Join(reasons, "; ")
}
