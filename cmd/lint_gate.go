package cmd

import (
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/cmd/internal/gate"
	renderfindings "github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// lintErrors are the file's errors on this broker, and its tests that would fail after the plan.
func (f *planFlags) lintErrors(s *streams, paths []string, desired *topology.Topology, plan *apply.Plan) renderfindings.Report {
	input := f.input
	if version, _ := topology.ParseVersion(plan.Cluster.Version); version.Supported() {
		input.rabbitmq = fmt.Sprintf("%d.%d", version.Major, version.Minor) // for the witnesses
	} else {
		s.notice("rmqtopo knows the rules of RabbitMQ " + facts.SupportedRange() + ", so lint and hazards may be wrong for " + plan.Cluster.Version)
	}
	if f.skipLint {
		return renderfindings.Report{}
	}
	findings := input.lint(paths, validate.Options{}, gate.Vhosts(desired, plan)...).From(validate.Error)
	findings.Findings = slices.DeleteFunc(findings.Findings, func(finding renderfindings.Finding) bool { return finding.Unasked })
	findings.Findings = append(findings.Findings, renderfindings.New(gate.FailingTests(desired, plan)).Findings...)
	return findings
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
