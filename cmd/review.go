package cmd

import (
	"bufio"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/apply"
	renderfindings "github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	renderplan "github.com/rmqtopo/rmqtopo/cmd/internal/render/plan"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// reviewFlags are the flags that plan and diff share.
type reviewFlags struct {
	output           string
	detailedExitCode bool
	failOnLostRoutes bool
}

func (f *reviewFlags) add(command *cobra.Command) {
	addOutputFlag(command, &f.output, formatText, formatJSON, formatMarkdown)
	command.Flags().BoolVar(&f.detailedExitCode, "detailed-exitcode", false, "exit 2 if there are changes")
	command.Flags().BoolVar(&f.failOnLostRoutes, "fail-on-lost-routes", false, "exit 1 if some message or dead letter stops reaching a queue")
}

// planOutput is the JSON output of plan and diff.
type planOutput struct {
	*apply.Plan
	Findings []renderfindings.JSONFinding `json:"findings,omitzero"`
}

// write shows the plan. A comment is read without the log, so it carries the lint errors too.
func (f *reviewFlags) write(s *streams, plan *apply.Plan, lint planLint) error {
	switch f.output {
	case formatJSON:
		return writeJSON(s.out, planOutput{plan, lint.json()})
	case formatMarkdown:
		_, err := io.WriteString(s.out, renderplan.Markdown(plan, lint.errors.Findings, lint.warnings.Findings...))
		return err
	}
	return writePlanText(s, plan, apply.Allowances{}, lint.warnings)
}

func writePlanText(s *streams, plan *apply.Plan, allowed apply.Allowances, warnings renderfindings.Report) error {
	out := bufio.NewWriter(s.out)
	renderplan.Text{Out: out, Palette: s.outPalette, Allowed: allowed, Warnings: warnings}.Plan(plan)
	return out.Flush()
}

func (f *reviewFlags) routeGate(s *streams, plan *apply.Plan) error {
	switch {
	case !f.failOnLostRoutes:
	case plan.LosesRoutes():
		return fmt.Errorf("--fail-on-lost-routes: %s", renderplan.Losses(plan))
	case len(plan.Undecided) > 0:
		s.notice("--fail-on-lost-routes found no loss, but could not check " + display.Count(len(plan.Undecided), "undecided place"))
	}
	return nil
}

func (f *reviewFlags) exitCode(plan *apply.Plan) error {
	if f.detailedExitCode && len(plan.Changes) > 0 {
		return errChangesPending
	}
	return nil
}
