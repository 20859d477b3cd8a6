package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	renderfindings "github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	"github.com/rmqtopo/rmqtopo/cmd/internal/upgrade"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
)

func newExplainCommand(s *streams) *cobra.Command {
	var output string
	var onlyHazards bool
	command := &cobra.Command{
		Use:   "explain [RULE | HAZARD]",
		Short: "List the lint rules and the hazards of a plan, or explain one",
		Example: `  rmqtopo explain
  rmqtopo explain dead-letter-cycle
  rmqtopo explain policy-discards`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRulesAndHazards,
		RunE: func(_ *cobra.Command, names []string) error {
			shown := renderfindings.Explanation{Rules: renderfindings.Rules(), Hazards: hazard.Types()}
			if len(names) == 1 {
				var err error
				if shown, err = renderfindings.Explain(names[0]); err != nil {
					return err
				}
			}
			if onlyHazards && len(shown.Hazards) == 0 {
				return fmt.Errorf("%s is a lint rule, not a hazard: leave out --hazards", names[0])
			}
			if onlyHazards {
				shown.Rules = nil
			} else if output == formatMarkdown && len(names) == 0 {
				shown.Hazards = nil // They have a page of their own.
			}
			switch {
			case output == formatJSON:
				return writeJSON(s.out, shown.JSON())
			case output == formatMarkdown:
				shown.Markdown(s.out)
			case len(names) == 0:
				return shown.List(s.out)
			default:
				shown.Text(s.out, s.outPalette)
			}
			return nil
		},
	}
	addOutputFlag(command, &output, formatText, formatJSON, formatMarkdown)
	command.Flags().BoolVar(&onlyHazards, "hazards", false, "show only the hazards")
	return command
}

func completeRulesAndHazards(command *cobra.Command, arguments []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(arguments) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	names, directive := completeRules(command, arguments, typed)
	for _, rule := range upgrade.Rules() {
		names = append(names, cobra.CompletionWithDesc(rule.Name, rule.Summary))
	}
	for _, h := range hazard.Types() {
		names = append(names, cobra.CompletionWithDesc(h.Code, h.Doc))
	}
	return names, directive
}
