package cmd

import (
	"fmt"
	"slices"
	"sync"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/cmd/internal/gate"
	renderfindings "github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// planLint is what lint finds on this broker once the plan is carried out, with the tests that would fail then.
type planLint struct {
	// all is nil if lint did not run.
	all *renderfindings.Report
	// errors stop an apply. warnings are those that the plan or the broker brings.
	errors, warnings renderfindings.Report
}

// json is nil if lint did not run.
func (l planLint) json() []renderfindings.JSONFinding {
	if l.all == nil {
		return nil
	}
	return l.all.JSON().Findings
}

func (f *planFlags) lint(s *streams, paths []string, desired *topology.Topology, plan *apply.Plan) planLint {
	input := f.input
	if version, _ := topology.ParseVersion(plan.Cluster.Version); version.Supported() {
		input.rabbitmq = fmt.Sprintf("%d.%d", version.Major, version.Minor) // for the witnesses
	} else {
		s.notice("rmqtopo knows the rules of RabbitMQ " + facts.SupportedRange() + ", so lint and hazards may be wrong for " + plan.Cluster.Version)
	}
	for _, note := range gate.ExternalNotes(desired, plan) {
		s.notice(note)
	}
	if f.skipLint {
		return planLint{}
	}
	found, vhosts := gate.Lint(desired, plan, f.forecast)
	findings := input.report(paths, found, vhosts)
	findings.Findings = slices.DeleteFunc(findings.Findings, func(finding renderfindings.Finding) bool { return finding.Unasked })
	findings.Findings = append(findings.Findings, renderfindings.New(gate.FailingTests(desired, plan)).Findings...)
	return planLint{&findings, findings.From(validate.Error), broughtWarnings(findings, desired, plan)}
}

// broughtWarnings leaves out those that are on the broker already, and that validate shows too.
func broughtWarnings(all renderfindings.Report, desired *topology.Topology, plan *apply.Plan) renderfindings.Report {
	brought := renderfindings.Report{Inputs: all.Inputs}
	sources := sync.OnceValue(func() gate.Sources { return gate.FindSources(desired, plan) })
	for _, finding := range all.Findings {
		switch {
		case finding.Severity != validate.Warning:
		case sources().IsFromBroker(finding.Finding):
			finding.Witness = nil // It would be run on the file, which lacks the cause.
			brought.Findings = append(brought.Findings, finding)
		case sources().IsFromChange(finding.Finding):
			brought.Findings = append(brought.Findings, finding)
		}
	}
	return brought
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
