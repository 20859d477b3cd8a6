package findings

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/cmd/internal/gate"
	"github.com/rmqtopo/rmqtopo/cmd/internal/upgrade"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/validate"
)

// otherRules describe the findings that no lint rule makes.
var otherRules = []validate.Rule{
	{Name: "syntax", Severity: validate.Error, Summary: "The file is not valid YAML or JSON.", Doc: "Nothing else can be checked until it parses."},
	{Name: "schema", Severity: validate.Error, Summary: "The file does not follow the topology format.", Doc: "`rmqtopo schema` prints the format."},
	gate.TestRule,
}

// Rules are those that the manual lists: lint's, then those of upgrade-check.
func Rules() []validate.Rule { return slices.Concat(validate.Rules(), upgrade.Rules()) }

// FindRule is [validate.FindRule] for every name that a finding can carry.
func FindRule(name string) (validate.Rule, error) {
	for _, rule := range slices.Concat(otherRules, upgrade.Rules()) {
		if rule.Name == name {
			return rule, nil
		}
	}
	return validate.FindRule(name)
}

// ruleText explains one rule on a terminal.
func ruleText(w io.Writer, rule validate.Rule, palette display.Palette) {
	indent := func(example string) string {
		return "    " + strings.ReplaceAll(strings.Trim(example, "\n"), "\n", "\n    ")
	}
	fmt.Fprintf(w, "%s (%s)\n%s\n\n%s\n", palette.Bold(rule.Name), rule.Severity, rule.Summary, rule.Doc)
	if rule.Bad != "" {
		fmt.Fprintf(w, "\n%s\n%s\n\n%s\n%s\n", palette.Red("Bad:"), indent(rule.Bad), palette.Green("Good:"), indent(rule.Good))
	}
}

// rulesMarkdown writes the manual's page of rules.
func rulesMarkdown(w io.Writer, rules []validate.Rule) {
	fmt.Fprint(w, "# Rules\n\n<!-- Written by `rmqtopo explain --output markdown`; `make generate` refreshes it. -->\n\n",
		"What `rmqtopo validate` finds. [Linting](linting.md) says how it reasons, and how to set severities and silence a finding.\n",
		"The rules that start with `upgrade-` are those of [`rmqtopo upgrade-check`](upgrading.md).\n\n",
		"| Rule | Default | Finds |\n|---|---|---|\n")
	for _, rule := range rules {
		fmt.Fprintf(w, "| [%s](#%[1]s) | %s | %s |\n", rule.Name, rule.Severity, rule.Summary)
	}
	for _, rule := range rules {
		fmt.Fprintf(w, "\n## %s\n\n%s", rule.Name, ruleBody(rule))
	}
}

func ruleBody(rule validate.Rule) string {
	if rule.Bad == "" {
		return rule.Doc + "\n"
	}
	return fmt.Sprintf("%s\n\nBad:\n\n```yaml\n%s\n```\n\nGood:\n\n```yaml\n%s\n```\n", rule.Doc, strings.Trim(rule.Bad, "\n"), strings.Trim(rule.Good, "\n"))
}
