package findings

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/rmqtopo/rmqtopo/cmd/internal/output"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
	"github.com/rmqtopo/rmqtopo/validate"
)

// Explanation is what `explain` shows. A name can be both a rule's and a hazard's.
type Explanation struct {
	Rules   []validate.Rule
	Hazards []*hazard.Type
}

// Explain finds what a finding's rule or a hazard's code means.
func Explain(name string) (Explanation, error) {
	var e Explanation
	rule, err := FindRule(name)
	if err == nil {
		e.Rules = []validate.Rule{rule}
	}
	if found := hazard.Find(name); found != nil {
		e.Hazards = []*hazard.Type{found}
		return e, nil
	}
	if err == nil {
		return e, nil
	}
	var names []string
	for _, rule := range slices.Concat(Rules(), otherRules) {
		names = append(names, rule.Name)
	}
	for _, h := range hazard.Types() {
		names = append(names, h.Code)
	}
	if question := suggest.DidYouMean(name, names); question != "" {
		return e, fmt.Errorf("there is no rule or hazard %q: %s", name, question)
	}
	return e, err
}

// List writes a line for each rule and hazard.
func (e Explanation) List(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, rule := range e.Rules {
		fmt.Fprintf(table, "%s\t%s\t%s\n", rule.Name, rule.Severity, rule.Summary)
	}
	if len(e.Rules) > 0 {
		fmt.Fprintln(table, "\nHazards of a plan:")
	}
	for _, h := range e.Hazards {
		fmt.Fprintf(table, "%s\t%s\t%s\n", h.Code, effectOf(h, "%s"), h.Doc)
	}
	return table.Flush()
}

// Text explains each one in full, on a terminal.
func (e Explanation) Text(w io.Writer, palette display.Palette) {
	for _, rule := range e.Rules {
		ruleText(w, rule, palette)
	}
	for _, h := range e.Hazards {
		if len(e.Rules) > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintf(w, "%s (a hazard of a plan: %s)\n%s\n", palette.Bold(h.Code), effectOf(h, "%s"), h.Doc)
	}
}

// Markdown writes the manual's page of rules, then its page of hazards, or just the one that has entries.
func (e Explanation) Markdown(w io.Writer) {
	if len(e.Rules) > 0 {
		rulesMarkdown(w, e.Rules)
	}
	if len(e.Hazards) == 0 {
		return
	}
	if len(e.Rules) > 0 {
		fmt.Fprintln(w)
	}
	fmt.Fprint(w, "# Hazards\n\n<!-- Written by `rmqtopo explain --hazards --output markdown`; `make generate` refreshes it. -->\n\n",
		"A hazard is a consequence of a change that `plan` shows before anything happens. If one blocks, `apply` changes nothing\n",
		"unless it is given the hazard's flag. [Safe changes](safe-changes.md#hazards) and [Migration](migration.md) say more.\n")
	for _, hazards := range group.By(e.Hazards, func(h *hazard.Type) hazard.Topic { return h.Topic }) {
		fmt.Fprintf(w, "\n## %s\n\n| Code | Effect | Meaning |\n|---|---|---|\n", hazards[0].Topic)
		for _, h := range hazards {
			fmt.Fprintf(w, "| `%s` | %s | %s |\n", h.Code, effectOf(h, "`%s`"), h.Doc)
		}
	}
}

func effectOf(h *hazard.Type, flagFormat string) string {
	flag := h.Flag
	if flag == hazard.DataLossFlag {
		flag += " NAME"
	}
	switch {
	case !h.Blocks:
		return "warns"
	case flag == "":
		return "refuses"
	case h.MayWarn:
		return "needs " + fmt.Sprintf(flagFormat, flag) + ", or warns"
	default:
		return "needs " + fmt.Sprintf(flagFormat, flag)
	}
}

// JSONExplanation is the JSON output of explain.
type JSONExplanation struct {
	FormatVersion int          `json:"format_version"`
	Rules         []jsonRule   `json:"rules"`
	Hazards       []jsonHazard `json:"hazards"`
}

type jsonRule struct {
	Name     string            `json:"name"`
	Severity validate.Severity `json:"severity"`
	Summary  string            `json:"summary"`
	Doc      string            `json:"doc"`
	Bad      string            `json:"bad"`
	Good     string            `json:"good"`
}

type jsonHazard struct {
	Code    string `json:"code"`
	Blocks  bool   `json:"blocks"`
	MayWarn bool   `json:"may_warn"`
	Flag    string `json:"flag,omitempty"`
	Doc     string `json:"doc"`
}

// JSON gives the explanation ready for encoding.
func (e Explanation) JSON() JSONExplanation {
	result := JSONExplanation{output.FormatVersion, []jsonRule{}, []jsonHazard{}}
	for _, rule := range e.Rules {
		result.Rules = append(result.Rules, jsonRule{rule.Name, rule.Severity, rule.Summary, rule.Doc, rule.Bad, rule.Good})
	}
	for _, h := range e.Hazards {
		result.Hazards = append(result.Hazards, jsonHazard{h.Code, h.Blocks, h.MayWarn || !h.Blocks, h.Flag, h.Doc})
	}
	return result
}
