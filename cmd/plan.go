package cmd

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/display"
	"github.com/rmqtopo/rmqtopo/internal/planview"
	"github.com/rmqtopo/rmqtopo/internal/report"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// planFlags are the flags that plan and apply share.
type planFlags struct {
	input    inputFlags
	broker   brokerFlags
	output   string
	prune    bool
	skipLint bool
}

func (f *planFlags) add(command *cobra.Command) {
	f.input.add(command)
	f.broker.add(command)
	command.Flags().BoolVar(&f.prune, "prune", false, "delete unmanaged objects within the file's prune bounds")
	command.Flags().BoolVar(&f.skipLint, "skip-lint", false, "go ahead in spite of lint errors")
}

type planOptions struct {
	planFlags
	out              string
	detailedExitCode bool
}

func newPlanCommand(s *streams) *cobra.Command {
	var o planOptions
	command := &cobra.Command{
		Use:   "plan [PATH...]",
		Short: "Show what apply would change on a broker",
		Long: `Compare a topology with a broker, and show each change with its hazards. It only reads,
so a read-only account will do. It exits 1 if there are changes and also lint errors.`,
		Example: `  rmqtopo plan --url https://rabbit.example.com:15671
  rmqtopo plan topology/ --prune --out release.plan
  rmqtopo plan --detailed-exitcode --output json`,
		RunE: func(command *cobra.Command, paths []string) error { return o.run(command, s, paths) },
	}
	o.add(command)
	addOutputFlag(command, &o.output, formatText, formatJSON)
	command.Flags().StringVar(&o.out, "out", "", "save the plan in this `file`, for apply --plan")
	command.Flags().BoolVar(&o.detailedExitCode, "detailed-exitcode", false, "exit 2 if there are changes")
	return command
}

func (o *planOptions) run(command *cobra.Command, s *streams, paths []string) error {
	desired, err := o.input.load(s, paths)
	if err != nil {
		return err
	}
	plan, err := apply.NewPlan(command.Context(), apply.Connection(o.broker.config()), desired, apply.PlanOptions{Prune: o.prune})
	if err != nil {
		return showPlanningProblems(s, err)
	}
	if o.output == formatJSON {
		err = writeJSON(s.out, plan)
	} else {
		err = writePlanText(s, plan, apply.Allowances{})
	}
	if err != nil {
		return err
	}
	if err := o.lintGate(s, paths, desired, plan); err != nil {
		return err
	}
	if o.out != "" {
		if err := savePlan(plan, o.out); err != nil {
			return fmt.Errorf("saving the plan: %w", err)
		}
		s.notice("saved the plan in " + o.out)
	}
	if o.detailedExitCode && len(plan.Changes) > 0 {
		return errChangesPending
	}
	return nil
}

func savePlan(plan *apply.Plan, path string) error {
	var saved bytes.Buffer
	if err := plan.Save(&saved); err != nil {
		return err
	}
	return os.WriteFile(path, saved.Bytes(), 0o644)
}

func writePlanText(s *streams, plan *apply.Plan, allowed apply.Allowances) error {
	out := bufio.NewWriter(s.out)
	text := planview.Text{Out: out, Palette: s.outPalette, Allowed: allowed}
	text.Changes(plan)
	text.Unmanaged(plan)
	text.Summary(plan)
	return out.Flush()
}

// showPlanningProblems underlines the places in the file that do not fit this broker.
func showPlanningProblems(s *streams, err error) error {
	problems, found := errors.AsType[topology.Problems](err)
	if !found {
		return err
	}
	report.Report{Findings: validate.FromProblems(problems)}.Text(s.err, s.errPalette)
	return fmt.Errorf("the input does not fit this broker: %s", display.Count(len(problems), "problem"))
}

// lintGate shows the lint errors on stderr, and fails if there are also changes.
func (f *planFlags) lintGate(s *streams, paths []string, desired *topology.Topology, plan *apply.Plan) error {
	input := f.input
	if version, _ := topology.ParseVersion(plan.Cluster.Version); version.Supported() {
		input.rabbitmq = fmt.Sprintf("%d.%d", version.Major, version.Minor) // for the witnesses
	} else {
		s.notice("rmqtopo knows the rules of RabbitMQ 3.13 to 4.3, so lint and hazards may be wrong for " + plan.Cluster.Version)
	}
	if f.skipLint {
		return nil
	}
	var vhosts []*topology.Resolved
	for _, transition := range plan.Vhosts {
		// The broker's version and its other policies decide what the file's settings come to.
		vhost := *desired.Vhost(transition.After.Name)
		vhost.Version, vhost.Policies, vhost.OperatorPolicies = transition.After.Version, transition.After.Policies, transition.After.OperatorPolicies
		vhosts = append(vhosts, topology.Resolve(&vhost))
	}
	findings := input.lint(paths, validate.Options{}, vhosts...).From(validate.Error)
	// A fault in someone else's policy is not this file's to mend.
	findings.Findings = slices.DeleteFunc(findings.Findings, func(finding validate.Finding) bool {
		return finding.Pos.File == "" && (finding.Kind == topology.KindPolicy || finding.Kind == topology.KindOperatorPolicy)
	})
	if len(findings.Findings) == 0 {
		return nil
	}
	fmt.Fprintln(s.err)
	findings.Text(s.err, s.errPalette)
	count := display.Count(len(findings.Findings), "lint error")
	if len(plan.Changes) == 0 {
		s.notice("the next change will be refused because of " + count)
		return nil
	}
	return fmt.Errorf("apply refuses this plan because of %s: mend the file, or pass --skip-lint", count)
}
