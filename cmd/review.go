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

// write shows the plan. A comment is read without the log, so it carries the lint errors too.
func (f *reviewFlags) write(s *streams, plan *apply.Plan, lintErrors []renderfindings.Finding) error {
	switch f.output {
	case formatJSON:
		return writeJSON(s.out, plan)
	case formatMarkdown:
		_, err := io.WriteString(s.out, renderplan.Markdown(plan, lintErrors))
		return err
	}
	return writePlanText(s, plan, apply.Allowances{})
}

func writePlanText(s *streams, plan *apply.Plan, allowed apply.Allowances) error {
	out := bufio.NewWriter(s.out)
	renderplan.Text{Out: out, Palette: s.outPalette, Allowed: allowed}.Plan(plan)
	return out.Flush()
}

func (f *reviewFlags) routeGate(s *streams, plan *apply.Plan) error {
	switch {
	case !f.failOnLostRoutes:
	case plan.LosesRoutes():
		return fmt.Errorf("--fail-on-lost-routes: %s", renderplan.Losses(plan))
	case len(plan.Undecided) > 0:
		s.notice("--fail-on-lost-routes found no loss, but cannot vouch for " + display.Count(len(plan.Undecided), "undecided place"))
	}
	return nil
}

func (f *reviewFlags) exitCode(plan *apply.Plan) error {
	if f.detailedExitCode && len(plan.Changes) > 0 {
		return errChangesPending
	}
	return nil
}
