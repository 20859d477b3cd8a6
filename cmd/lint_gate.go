package cmd

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/rmqtopo/rmqtopo/apply"
	renderfindings "github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// lintErrors are the file's errors on this broker, and its tests that would fail after the plan.
func (f *planFlags) lintErrors(s *streams, paths []string, desired *topology.Topology, plan *apply.Plan) renderfindings.Report {
	input := f.input
	if version, _ := topology.ParseVersion(plan.Cluster.Version); version.Supported() {
		input.rabbitmq = fmt.Sprintf("%d.%d", version.Major, version.Minor) // for the witnesses
	} else {
		s.notice("rmqtopo knows the rules of RabbitMQ 3.13 to 4.3, so lint and hazards may be wrong for " + plan.Cluster.Version)
	}
	if f.skipLint {
		return renderfindings.Report{}
	}
	var vhosts []*topology.Resolved
	var failures []validate.Finding
	for _, transition := range plan.Vhosts {
		declared := desired.Vhost(transition.After.Name)
		vhosts = append(vhosts, topology.Resolve(onThisBroker(declared, transition.After)))
		failures = append(failures, failingTests(declared, transition.After)...)
	}
	findings := input.lint(paths, validate.Options{}, vhosts...).From(validate.Error)
	// A fault in someone else's policy is not this file's to mend.
	findings.Findings = slices.DeleteFunc(findings.Findings, func(finding validate.Finding) bool {
		return finding.Pos.File == "" && (finding.Kind == topology.KindPolicy || finding.Kind == topology.KindOperatorPolicy)
	})
	findings.Findings = append(findings.Findings, failures...)
	return findings
}

// onThisBroker is the file's vhost under the broker's version and all its policies. Where
// someone else's policy sends messages to an object that exists, that object is external.
func onThisBroker(declared, after *topology.Vhost) *topology.Vhost {
	vhost := *declared
	vhost.Version, vhost.Policies, vhost.OperatorPolicies = after.Version, after.Policies, after.OperatorPolicies
	vhost.Exchanges, vhost.Queues = slices.Clone(vhost.Exchanges), slices.Clone(vhost.Queues)
	exchanges, queues := map[string]bool{}, map[string]bool{}
	for _, policy := range after.Policies {
		for key, names := range map[string]map[string]bool{"dead-letter-exchange": exchanges, "alternate-exchange": exchanges, "dead-letter-routing-key": queues} {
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

// failingTests runs the file's tests on the whole vhost as the plan would leave it.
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
			Rule: "test", Severity: validate.Error, Pos: test.Pos, Vhost: after.Name, Kind: topology.KindTest, Name: test.Name,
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

// lintGate shows the lint errors on stderr, and fails if there are also changes.
func lintGate(s *streams, plan *apply.Plan, lintErrors renderfindings.Report) error {
	if len(lintErrors.Findings) == 0 {
		return nil
	}
	fmt.Fprintln(s.err)
	lintErrors.Text(s.err, s.errPalette)
	count := display.Count(len(lintErrors.Findings), "lint error")
	if len(plan.Changes) == 0 {
		s.notice("the next change will be refused because of " + count)
		return nil
	}
	return fmt.Errorf("apply refuses this plan because of %s: mend the file, or pass --skip-lint", count)
}
