package cmd

import (
	"bufio"
	"fmt"

	"github.com/spf13/cobra"

	renderfindings "github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/validate"
)

type validateOptions struct {
	input       inputFlags
	output      string
	minSeverity string
	strict      bool
	ignore      []string
}

func newValidateCommand(s *streams) *cobra.Command {
	var o validateOptions
	command := &cobra.Command{
		Use:     "validate [PATH...]",
		Aliases: []string{"lint"},
		Short:   "Find the ways a topology loses or misroutes messages",
		Long: `Check a topology, or a RabbitMQ definitions export, without a broker.
Without --env it checks every environment, and says once what they share.
It exits 1 on an error, and with --strict on a warning too.`,
		Example: `  rmqtopo validate
  rmqtopo validate topology/ --strict
  rmqtopo validate definitions.json --rabbitmq 3.13 --min-severity info
  rmqtopo validate --output sarif > rmqtopo.sarif`,
		RunE: func(_ *cobra.Command, paths []string) error { return o.run(s, paths) },
	}
	o.add(command)
	return command
}

func (o *validateOptions) add(command *cobra.Command) {
	o.input.add(command)
	addOutputFlag(command, &o.output, formatText, formatJSON, "sarif", "github")
	addChoiceFlag(command, &o.minSeverity, "min-severity", "", "lowest `severity` shown (default: warning; for json and sarif, info)",
		string(validate.Error), string(validate.Warning), string(validate.Info))
	command.Flags().BoolVar(&o.strict, "strict", false, "fail on warnings too")
	command.Flags().StringSliceVar(&o.ignore, "ignore", nil, "do not run this `rule` (repeatable)")
	completeFlag(command, "ignore", completeRules)
}

func (o *validateOptions) run(s *streams, paths []string) error {
	for _, name := range o.ignore {
		if _, err := validate.FindRule(name); err != nil {
			return fmt.Errorf("--ignore: %w", err)
		}
	}
	delayFirstCollection()
	each, err := o.input.loadEach(s, paths)
	if err != nil {
		return err
	}
	var reports []renderfindings.Report
	for _, one := range each {
		report := one.problems
		if one.topology != nil {
			report = one.flags.lint(paths, validate.Options{Ignore: o.ignore}, one.topology.Resolve()...).In(one.topology.Environment)
		}
		reports = append(reports, report)
	}
	return o.finish(s, renderfindings.Join(reports), environmentNames(each))
}

// finish shows the findings, and gives the exit code that they call for.
func (o *validateOptions) finish(s *streams, result renderfindings.Report, environments []string) error {
	if err := o.write(s, result, environments); err != nil {
		return err
	}
	if result.Count(validate.Error) > 0 || o.strict && result.Count(validate.Warning) > 0 {
		return errReported
	}
	return nil
}

func (o *validateOptions) lowestShown() validate.Severity {
	switch {
	case o.minSeverity != "":
		return validate.Severity(o.minSeverity)
	case o.output == formatJSON, o.output == "sarif":
		return validate.Info
	}
	return validate.Warning
}

func (o *validateOptions) write(s *streams, result renderfindings.Report, environments []string) error {
	shown := result.From(o.lowestShown())
	out := bufio.NewWriter(s.out)
	switch o.output {
	case formatJSON:
		return writeJSON(s.out, shown.JSON())
	case "sarif":
		return writeJSON(s.out, shown.SARIF(version()))
	case "github":
		shown.GitHub(out)
	default:
		shown.Text(out, s.outPalette)
		end := "."
		if len(environments) > 1 {
			end = fmt.Sprintf(" in %s (%s).", display.Count(len(environments), "environment"), display.Names(environments))
		}
		summary := "Found " + result.Counts() + end
		if len(result.Findings) == 0 {
			summary = "No findings" + end
		} else if len(shown.Findings) < len(result.Findings) {
			summary += " Show all with --min-severity info."
		}
		fmt.Fprintln(out, s.outPalette.Bold(summary))
	}
	return out.Flush()
}
