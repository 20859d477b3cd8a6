// Package tests writes the results of routing tests as text, JSON and JUnit XML.
package tests

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/cmd/internal/output"
	rendertrace "github.com/rmqtopo/rmqtopo/cmd/internal/render/trace"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/simulate"
)

// Report holds the results of one run.
type Report struct {
	// Broker is the version of the broker that ran the tests, or empty if they ran offline.
	Broker  string
	Results []Result
}

// Result is one test's.
type Result struct {
	simulate.TestResult
	// Environment is empty if the input has none.
	Environment string
	Vhost       string
	// Notes say what a live run changed, could not see, or found to differ from the simulation.
	Notes []string
}

func (r Result) place() string {
	if use := r.Test.Pos.Use(); use != nil {
		return fmt.Sprintf("%s, as used by %s at %s", r.Test.Pos, display.Name(use.Name), use.Pos)
	}
	return r.Test.Pos.String()
}

// Failed counts the tests that did not pass.
func (r Report) Failed() (count int) {
	for _, result := range r.Results {
		if !result.Passed() {
			count++
		}
	}
	return count
}

// Text writes a line for each test, the detail of each failure, and a count.
func (r Report) Text(w io.Writer, palette display.Palette) {
	severalVhosts := slices.ContainsFunc(group.By(r.Results, func(result Result) string { return result.Environment }), func(results []Result) bool {
		return results[0].Vhost != results[len(results)-1].Vhost
	})
	for _, result := range r.Results {
		name := display.Text(result.Test.Name)
		if severalVhosts {
			name = display.Name(result.Vhost) + ": " + name
		}
		if result.Environment != "" {
			name = result.Environment + ": " + name
		}
		if result.Passed() {
			fmt.Fprintln(w, palette.Green("ok  "), name)
		} else {
			fmt.Fprintln(w, palette.Red("FAIL"), name, palette.Faint("("+display.Text(result.place())+")"))
		}
		for line := range strings.Lines(r.detail(result, palette)) {
			if line != "\n" {
				line = "     " + line
			}
			fmt.Fprint(w, line)
		}
	}
	summary := fmt.Sprintf("%s passed, %s failed", display.Count(len(r.Results)-r.Failed(), "test"), display.Number(r.Failed()))
	if r.Broker != "" {
		summary += ", live on RabbitMQ " + r.Broker
	}
	fmt.Fprintf(w, "\n%s\n", palette.Bold(summary+"."))
}

// detail is what there is to say of a result besides its verdict.
func (r Report) detail(result Result, palette display.Palette) string {
	var text strings.Builder
	if result.Err != nil {
		for line := range strings.SplitSeq(result.Err.Error(), "\n") {
			fmt.Fprintln(&text, display.Text(line))
		}
	}
	for _, m := range result.Mismatches {
		fmt.Fprintf(&text, "%s\n  expected %s\n  got      %s\n", m.Field, display.Text(m.Expected), display.Text(m.Got))
	}
	for _, note := range result.Notes {
		fmt.Fprintln(&text, palette.Faint("note: "+display.Text(note)))
	}
	switch {
	case result.Trace == nil:
	case !result.Passed() && r.Broker != "":
		fmt.Fprintf(&text, "\nIn the simulation:\n%s\n", rendertrace.Run(result.Trace, palette))
	case !result.Passed():
		fmt.Fprintf(&text, "\n%s\n", rendertrace.Run(result.Trace, palette))
	case result.Trace.Publish == simulate.Refused && result.Test.Expect.Publish == "":
		// A misspelt exchange meets every expectation that the message reaches no queue.
		fmt.Fprintln(&text, palette.Yellow("warning:"), display.Text(result.Trace.Summary), "If that is meant, expect `publish: refused`.")
	default:
		for _, doubt := range result.Trace.Uncertain {
			fmt.Fprintln(&text, palette.Yellow("uncertain:"), display.Text(doubt.Message))
		}
	}
	return text.String()
}

// Document is the JSON form of a report.
type Document struct {
	FormatVersion int         `json:"format_version"`
	Live          bool        `json:"live"`
	Broker        string      `json:"broker_version,omitempty"`
	Passed        int         `json:"passed"`
	Failed        int         `json:"failed"`
	Tests         []TestEntry `json:"tests"`
}

// TestEntry is the JSON form of a result.
type TestEntry struct {
	Name        string              `json:"name"`
	Vhost       string              `json:"vhost"`
	Environment string              `json:"environment,omitempty"`
	File        string              `json:"file"`
	Line        int                 `json:"line"`
	Passed      bool                `json:"passed"`
	Error       string              `json:"error,omitempty"`
	Mismatches  []simulate.Mismatch `json:"mismatches"`
	Notes       []string            `json:"notes"`
	Trace       *simulate.Trace     `json:"trace,omitempty"`
}

// JSON returns the report for encoding.
func (r Report) JSON() Document {
	document := Document{output.FormatVersion, r.Broker != "", r.Broker, len(r.Results) - r.Failed(), r.Failed(), []TestEntry{}}
	for _, result := range r.Results {
		entry := TestEntry{
			Name: result.Test.Name, Vhost: result.Vhost, Environment: result.Environment, File: result.Test.Pos.File, Line: result.Test.Pos.Line,
			Passed: result.Passed(), Trace: result.Trace,
			Mismatches: append([]simulate.Mismatch{}, result.Mismatches...), Notes: append([]string{}, result.Notes...),
		}
		if result.Err != nil {
			entry.Error = result.Err.Error()
		}
		document.Tests = append(document.Tests, entry)
	}
	return document
}
