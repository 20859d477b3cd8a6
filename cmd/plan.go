package cmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/cmd/internal/gate"
	renderfindings "github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	renderplan "github.com/rmqtopo/rmqtopo/cmd/internal/render/plan"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// planFlags are the flags that plan and apply share.
type planFlags struct {
	input    inputFlags
	broker   brokerFlags
	prune    bool
	skipLint bool
	targets  []string
	// forecast is nil unless lint began before the plan was made.
	forecast *gate.Forecast
}

func (f *planFlags) options() apply.PlanOptions {
	options := apply.PlanOptions{Prune: f.prune}
	if len(f.targets) > 0 {
		options.Targets = &apply.Targets{Globs: f.targets}
	}
	return options
}

func (f *planFlags) add(command *cobra.Command) {
	f.input.add(command)
	f.input.addWith(command, "a definitions export")
	f.broker.add(command)
	command.Flags().BoolVar(&f.prune, "prune", false, "delete unmanaged objects within the file's prune bounds")
	command.Flags().BoolVar(&f.skipLint, "skip-lint", false, "go ahead in spite of lint errors and failing tests")
	command.Flags().StringArrayVar(&f.targets, "target", nil, "only the changes to objects whose names match this `glob`, with what they need (repeatable)")
	completeFlag(command, "target", f.input.completeNames(topology.KindQueue))
}

type planOptions struct {
	planFlags
	review      reviewFlags
	out         string
	failOnDrift bool
}

func newPlanCommand(s *streams) *cobra.Command {
	var o planOptions
	command := &cobra.Command{
		Use:   "plan [PATH...]",
		Short: "Show what apply would change on a broker",
		Long: `Compare a topology with a broker, and show each change with its hazards, and the keys that
stop or start reaching each queue. It also shows drift by other people's policies, and new lint
warnings. It only reads, so a read-only account will do. It exits 1
if there are changes and also lint errors, or tests that would fail after them.`,
		Example: `  rmqtopo plan --url https://rabbit.example.com:15671
  rmqtopo plan topology/ --prune --out release.plan
  rmqtopo plan --target 'billing*'
  rmqtopo plan --detailed-exitcode --fail-on-drift --output json
  rmqtopo plan --fail-on-lost-routes --output markdown`,
		RunE: func(command *cobra.Command, paths []string) error { return o.run(command, s, paths) },
	}
	o.add(command)
	o.review.add(command)
	command.Flags().StringVar(&o.out, "out", "", "save the plan in this `file`, for apply --plan")
	command.Flags().BoolVar(&o.failOnDrift, "fail-on-drift", false, "exit 1 if a policy that the file lacks changes a declared queue or exchange")
	return command
}

func (o *planOptions) run(command *cobra.Command, s *streams, paths []string) error {
	ctx, cancel := context.WithCancel(command.Context())
	defer cancel()
	desired, reader, err := o.loadBesideBroker(ctx, s, paths)
	if err != nil {
		return err
	}
	plan, err := apply.NewPlan(broker.WithReader(ctx, reader), apply.Connection(o.broker.config()), desired, o.options())
	if err != nil {
		return showPlanningProblems(s, err)
	}
	lint := o.lint(s, paths, desired, plan)
	if err := o.review.write(s, plan, lint); err != nil {
		return err
	}
	if err := errors.Join(lintGate(s, plan, lint.errors), o.review.routeGate(s, plan), o.driftGate(plan)); err != nil {
		return err
	}
	if o.out != "" {
		if err := savePlan(plan, o.out); err != nil {
			return fmt.Errorf("saving the plan: %w", err)
		}
		s.notice("saved the plan in " + o.out)
	}
	return o.review.exitCode(plan)
}

func (o *planOptions) driftGate(plan *apply.Plan) error {
	if o.failOnDrift && len(plan.Drift) > 0 {
		return fmt.Errorf("--fail-on-drift: %s", renderplan.Drifted(plan))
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

// showPlanningProblems underlines the places in the file that do not fit this broker.
func showPlanningProblems(s *streams, err error) error {
	problems, found := errors.AsType[topology.Problems](err)
	if !found {
		return err
	}
	renderfindings.OfProblems(problems).Text(s.err, s.errPalette)
	return fmt.Errorf("no plan can be made because of %s", display.Count(len(problems), "problem"))
}
