package cmd

import (
	"github.com/spf13/cobra"

	renderfindings "github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	"github.com/rmqtopo/rmqtopo/validate"
)

func newExplainCommand(s *streams) *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:   "explain [RULE]",
		Short: "List the lint rules, or explain one",
		Example: `  rmqtopo explain
  rmqtopo explain dead-letter-cycle`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeRules,
		RunE: func(_ *cobra.Command, names []string) error {
			rules := validate.Rules()
			if len(names) == 1 {
				rule, err := renderfindings.FindRule(names[0])
				if err != nil {
					return err
				}
				rules = []validate.Rule{rule}
			}
			switch {
			case output == formatJSON:
				return writeJSON(s.out, renderfindings.RulesJSON(rules))
			case output == formatMarkdown:
				renderfindings.RulesMarkdown(s.out, rules)
			case len(names) == 0:
				return renderfindings.RuleList(s.out, rules)
			default:
				renderfindings.RuleText(s.out, rules[0], s.outPalette)
			}
			return nil
		},
	}
	addOutputFlag(command, &output, formatText, formatJSON, formatMarkdown)
	return command
}
