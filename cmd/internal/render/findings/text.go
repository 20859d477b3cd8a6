// Package findings writes lint findings for people and for other programs.
package findings

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// Report is a list of findings on some input.
type Report struct {
	Findings []Finding
	// Inputs are the command-line arguments that name the input, for witness lines.
	Inputs []string
}

// Count returns how many findings have that severity.
func (r Report) Count(severity validate.Severity) int {
	count := 0
	for _, finding := range r.Findings {
		if finding.Severity == severity {
			count++
		}
	}
	return count
}

// Counts reads "1 error, 2 warnings, 3 info findings", without the severities that have none.
func (r Report) Counts() string {
	var counts []string
	for _, s := range []struct {
		severity validate.Severity
		noun     string
	}{{validate.Error, "error"}, {validate.Warning, "warning"}, {validate.Info, "info finding"}} {
		if count := r.Count(s.severity); count > 0 {
			counts = append(counts, display.Count(count, s.noun))
		}
	}
	if len(counts) == 0 {
		return "no findings"
	}
	return strings.Join(counts, ", ")
}

// From keeps the findings of at least that severity.
func (r Report) From(lowest validate.Severity) Report {
	r.Findings = slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return !f.Severity.AtLeast(lowest) })
	return r
}

// WitnessLine gives a finding's witness as a shell command, or "".
func (r Report) WitnessLine(finding Finding) string {
	if len(finding.Witness) == 0 {
		return ""
	}
	return display.ShellLine(slices.Concat([]string{"rmqtopo", "simulate"}, r.Inputs, finding.Witness)...)
}

// Text writes each finding with its source line underlined, and a blank line after it.
func (r Report) Text(w io.Writer, palette display.Palette) {
	paints := map[validate.Severity]func(string) string{validate.Error: palette.Red, validate.Warning: palette.Yellow, validate.Info: palette.Cyan}
	for _, f := range r.Findings {
		paint := paints[f.Severity]
		if f.Pos.File != "" {
			fmt.Fprint(w, palette.Bold(display.Text(f.Pos.String())+":"), " ")
		}
		fmt.Fprintln(w, paint(string(f.Severity)+":"), display.Text(f.Message), palette.Faint("["+f.Rule+"]"))
		writeSource(w, f.Pos, paint)
		if f.Related.Line > 0 && f.Related != f.Pos {
			fmt.Fprintln(w, "  see", display.Text(f.Related.String())+":")
			writeSource(w, f.Related, palette.Faint)
		}
		for _, where := range f.Where() {
			fmt.Fprintln(w, "  in", display.Text(where))
		}
		if f.Fix != "" {
			fmt.Fprintln(w, "  fix:", display.Text(f.Fix))
		}
		if witness := r.WitnessLine(f); witness != "" {
			fmt.Fprintln(w, "  try:", display.Text(witness))
		}
		fmt.Fprintln(w)
	}
}

// shownContext is how many characters are kept on each side of a value in a long line.
const shownContext = 70

func writeSource(w io.Writer, pos topology.Position, paint func(string) string) {
	safe := func(part string) string { return display.Text(strings.ReplaceAll(part, "\t", "  ")) }
	before, marked, after := pos.Excerpt(shownContext)
	before, marked, after = safe(before), safe(marked), safe(after)
	if before+marked+after == "" {
		return
	}
	fmt.Fprintf(w, "%5d | %s\n", pos.Line, before+marked+after)
	fmt.Fprintf(w, "%5s | %s%s\n", "", strings.Repeat(" ", columns(before)), paint(strings.Repeat("^", max(columns(marked), 1))))
}

// columns measures text on a terminal, where East Asian characters take two cells.
func columns(text string) int {
	total := 0
	for _, r := range text {
		total++
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			total++
		}
	}
	return total
}
