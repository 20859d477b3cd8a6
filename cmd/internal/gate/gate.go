// Package gate works out what keeps a plan from being applied: the file's lint errors on the
// broker that it is for, and its tests that would fail there.
package gate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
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

// Vhosts gives each of the file's vhosts as it is to be linted: under the broker's version and all its
// policies, and with the vhosts that its links lead to.
func Vhosts(desired *topology.Topology, plan *apply.Plan) []*topology.Resolved {
	return resolveTogether(desired, plan, func(transition apply.Transition) *topology.Vhost {
		return onThisBroker(desired.Vhost(transition.After.Name), transition.Whole)
	})
}

// resolveTogether takes one form of each of the plan's vhosts. The rest are as the broker has them, or else the input.
func resolveTogether(desired *topology.Topology, plan *apply.Plan, form func(apply.Transition) *topology.Vhost) []*topology.Resolved {
	var vhosts []*topology.Vhost
	for _, transition := range plan.Vhosts {
		vhosts = append(vhosts, form(transition))
	}
	return resolveWithOthers(vhosts, desired.Others, plan.Linked)
}

func resolveWithOthers(vhosts, inInput, onBroker []*topology.Vhost) []*topology.Resolved {
	all := &topology.Topology{Vhosts: vhosts}
	others := map[string]*topology.Vhost{}
	for _, other := range inInput {
		others[other.Name] = other
	}
	for _, linked := range onBroker {
		live := *linked
		if declared := others[live.Name]; declared != nil {
			live.Users, live.Publishers = declared.Users, declared.Publishers
		}
		others[live.Name] = &live
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		all.Others = append(all.Others, others[name])
	}
	return all.Resolve()
}

// FailingTests runs the file's tests on each whole vhost as the plan would leave it.
func FailingTests(desired *topology.Topology, plan *apply.Plan) (findings []validate.Finding) {
	lazily := func(form func(apply.Transition) *topology.Vhost) func() []*topology.Resolved {
		return sync.OnceValue(func() []*topology.Resolved { return resolveTogether(desired, plan, form) })
	}
	before := lazily(func(t apply.Transition) *topology.Vhost { return t.Before })
	after := lazily(func(t apply.Transition) *topology.Vhost { return t.After })
	whole := lazily(func(t apply.Transition) *topology.Vhost { return t.Whole })
	alone := sync.OnceValue(desired.Resolve)
	for i, transition := range plan.Vhosts {
		position := slices.Index(desired.Vhosts, desired.Vhost(transition.After.Name))
		tests := desired.Vhosts[position].Tests
		if len(tests) == 0 {
			continue
		}
		onFileAlone := sync.OnceValue(func() *simulate.Simulator { return simulate.New(alone()[position]) })
		findings = append(findings, failingTests(tests, whole()[i], func(test *topology.Test) string {
			if onFileAlone().Test(test).Passed() {
				return "it passes on the file alone, so look at the broker's version and at what else the vhost holds, which the plan lists as unmanaged"
			}
			return "mend the topology or the test; `rmqtopo test` shows the message's trace"
		})...)
		if transition.After != transition.Whole {
			findings = append(findings, failingTests(passingIn(passingIn(tests, before()[i]), whole()[i]), after()[i], func(*topology.Test) string {
				return "it passes now, and with the changes that --target leaves out; target those too"
			})...)
		}
	}
	return findings
}

// passingIn leaves the list as it is.
func passingIn(tests []*topology.Test, vhost *topology.Resolved) []*topology.Test {
	simulator := simulate.New(vhost)
	return slices.DeleteFunc(slices.Clone(tests), func(test *topology.Test) bool { return !simulator.Test(test).Passed() })
}

// onThisBroker adds, as external, the objects to which someone else's policy sends messages.
// Whatever it sets, [isLintedAlike] must compare.
func onThisBroker(declared, after *topology.Vhost) *topology.Vhost {
	vhost := *declared
	vhost.Version = after.Version
	vhost.Policies, vhost.OperatorPolicies = withSilencing(after.Policies, declared.Policies), withSilencing(after.OperatorPolicies, declared.OperatorPolicies)
	vhost.Exchanges, vhost.Queues = slices.Clone(vhost.Exchanges), slices.Clone(vhost.Queues)
	// Policies may name upstreams that someone else defines.
	vhost.Upstreams, vhost.UpstreamSets = slices.Clone(vhost.Upstreams), slices.Clone(vhost.UpstreamSets)
	for _, upstream := range after.Upstreams {
		if link.FindUpstream(declared, upstream.Name) == nil {
			foreign := *upstream
			foreign.External = true
			vhost.Upstreams = append(vhost.Upstreams, &foreign)
		}
	}
	for _, set := range after.UpstreamSets {
		if link.FindSet(declared, set.Name) == nil {
			foreign := *set
			foreign.Unasked = true
			vhost.UpstreamSets = append(vhost.UpstreamSets, &foreign)
		}
	}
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

// withSilencing gives the broker's form of each external policy the lint_ignore that the file has for it.
func withSilencing(live, declared []*topology.Policy) []*topology.Policy {
	live = slices.Clone(live)
	for _, policy := range declared {
		if i := slices.IndexFunc(live, func(p *topology.Policy) bool { return policy.External && p.Name == policy.Name }); i >= 0 {
			live[i] = new(*live[i])
			live[i].LintIgnore = policy.LintIgnore
		}
	}
	return live
}

func failingTests(tests []*topology.Test, vhost *topology.Resolved, fixFor func(*topology.Test) string) (findings []validate.Finding) {
	simulator := simulate.New(vhost)
	for _, test := range tests {
		if result := simulator.Test(test); !result.Passed() {
			findings = append(findings, validate.Finding{
				Rule: TestRule.Name, Severity: TestRule.Severity, Pos: test.Pos, Vhost: vhost.Vhost.Name, Kind: topology.KindTest, Name: test.Name,
				Message: fmt.Sprintf("test %q fails on the broker as this plan leaves it: %s", test.Name, whyFailed(result)), Fix: fixFor(test),
			})
		}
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
