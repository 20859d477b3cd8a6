package findings

import (
	"strings"

	"github.com/rmqtopo/rmqtopo/cmd/internal/output"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// JSONFinding is a finding as JSON output has it.
type JSONFinding struct {
	Rule     string            `json:"rule"`
	Severity validate.Severity `json:"severity"`
	Message  string            `json:"message"`
	jsonPlace
	Vhost   string        `json:"vhost"`
	Kind    topology.Kind `json:"kind"`
	Name    string        `json:"name"`
	Also    []string      `json:"also,omitempty"`
	Fix     string        `json:"fix,omitempty"`
	Witness []string      `json:"witness,omitempty"`
	Related *jsonPlace    `json:"related,omitempty"`
	Uses    []jsonUse     `json:"uses,omitempty"`
	// Environment is Environments as one text, with commas between them.
	Environment  string   `json:"environment,omitempty"`
	Environments []string `json:"environments,omitempty"`
}

type jsonUse struct {
	Template string `json:"template"`
	Name     string `json:"name"`
	jsonPlace
}

type jsonPlace struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

// JSONResult is the JSON output of validate.
type JSONResult struct {
	FormatVersion int           `json:"format_version"`
	Findings      []JSONFinding `json:"findings"`
}

// JSON gives the findings ready for encoding.
func (r Report) JSON() JSONResult {
	result := JSONResult{FormatVersion: output.FormatVersion, Findings: make([]JSONFinding, len(r.Findings))}
	for i, f := range r.Findings {
		result.Findings[i] = JSONFinding{
			Rule: f.Rule, Severity: f.Severity, Message: f.Message, jsonPlace: jsonPlace{f.Pos.File, f.Pos.Line, f.Pos.Column},
			Vhost: f.Vhost, Kind: f.Kind, Name: f.Name, Also: f.Also, Fix: f.Fix, Witness: f.Witness,
			Environment: strings.Join(f.Environments, ","), Environments: f.Environments,
		}
		for _, use := range f.Uses {
			result.Findings[i].Uses = append(result.Findings[i].Uses, jsonUse{use.Template, use.Name, jsonPlace{use.Pos.File, use.Pos.Line, use.Pos.Column}})
		}
		if f.Related.Line > 0 {
			result.Findings[i].Related = &jsonPlace{f.Related.File, f.Related.Line, f.Related.Column}
		}
	}
	return result
}
