package findings

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// SARIFLog is the part of SARIF 2.1.0 that code scanning reads.
type SARIFLog struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver sarifDriver `json:"driver"`
	} `json:"tool"`
	ColumnKind string        `json:"columnKind"`
	Results    []sarifResult `json:"results"`
}

type sarifDriver struct {
	Name    string      `json:"name"`
	Version string      `json:"version"`
	Rules   []sarifRule `json:"rules"`
}

type sarifRule struct {
	ID               string    `json:"id"`
	ShortDescription sarifText `json:"shortDescription"`
	FullDescription  sarifText `json:"fullDescription"`
	Help             sarifText `json:"help"`
	Configuration    struct {
		Level string `json:"level"`
	} `json:"defaultConfiguration"`
}

type sarifText struct {
	Text     string `json:"text"`
	Markdown string `json:"markdown,omitempty"`
}

type sarifResult struct {
	RuleID           string          `json:"ruleId"`
	RuleIndex        int             `json:"ruleIndex"`
	Level            string          `json:"level"`
	Message          sarifText       `json:"message"`
	Locations        []sarifLocation `json:"locations,omitempty"`
	RelatedLocations []sarifLocation `json:"relatedLocations,omitempty"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region *sarifRegion `json:"region,omitempty"`
	} `json:"physicalLocation"`
}

type sarifRegion struct {
	StartLine   int `json:"startLine"`
	StartColumn int `json:"startColumn"`
	EndColumn   int `json:"endColumn"`
}

// sarifLinks keeps a name such as [a](b) from being read as a link.
var sarifLinks = strings.NewReplacer("[", `\[`, "]", `\]`)

// SARIF gives the findings ready for encoding as JSON.
func (r Report) SARIF(toolVersion string) SARIFLog {
	run := sarifRun{ColumnKind: "unicodeCodePoints", Results: []sarifResult{}}
	run.Tool.Driver = sarifDriver{Name: "rmqtopo", Version: toolVersion}
	indexes := map[string]int{}
	for i, rule := range slices.Concat(otherRules, Rules()) {
		described := sarifRule{
			ID: rule.Name, ShortDescription: sarifText{Text: rule.Summary}, FullDescription: sarifText{Text: rule.Doc},
			Help: sarifText{Text: rule.Doc, Markdown: ruleBody(rule)},
		}
		described.Configuration.Level = sarifLevel(rule.Severity)
		run.Tool.Driver.Rules = append(run.Tool.Driver.Rules, described)
		indexes[rule.Name] = i
	}
	for _, f := range r.Findings {
		run.Results = append(run.Results, sarifResult{
			RuleID: f.Rule, RuleIndex: indexes[f.Rule], Level: sarifLevel(f.Severity), Message: sarifText{Text: sarifLinks.Replace(r.fullMessage(f))},
			Locations: sarifLocations(f.Pos), RelatedLocations: sarifLocations(f.Related),
		})
	}
	return SARIFLog{Schema: "https://json.schemastore.org/sarif-2.1.0.json", Version: "2.1.0", Runs: []sarifRun{run}}
}

func sarifLevel(severity validate.Severity) string {
	if severity == validate.Info {
		return "note"
	}
	return string(severity)
}

func sarifLocations(pos topology.Position) []sarifLocation {
	if pos.File == "" {
		return nil
	}
	uri := url.URL{Path: filepath.ToSlash(filepath.Clean(pos.File))}
	if filepath.IsAbs(pos.File) {
		uri.Scheme, uri.Path = "file", "/"+strings.TrimPrefix(uri.Path, "/")
	}
	var location sarifLocation
	location.Physical.Artifact.URI = uri.String()
	if pos.Line > 0 {
		location.Physical.Region = &sarifRegion{pos.Line, pos.Column, pos.Column + max(pos.Width, 1)}
	}
	return []sarifLocation{location}
}
