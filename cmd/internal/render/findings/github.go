package findings

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/validate"
)

var (
	githubData     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	githubProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// maxAnnotations is how many annotations of one level GitHub shows for a step. It drops the rest without a word.
const maxAnnotations = 10

var githubLevels = map[validate.Severity]string{validate.Error: "error", validate.Warning: "warning", validate.Info: "notice"}

// GitHub writes workflow commands, which GitHub Actions shows as annotations on the file.
// Where a level has more findings than GitHub shows, its last annotation counts the rest.
func (r Report) GitHub(w io.Writer) {
	totals := map[validate.Severity]int{}
	for _, f := range r.Findings {
		totals[f.Severity]++
	}
	seen := map[validate.Severity]int{}
	for _, f := range r.Findings {
		seen[f.Severity]++
		switch {
		case totals[f.Severity] <= maxAnnotations, seen[f.Severity] < maxAnnotations:
			r.annotate(w, f)
		case seen[f.Severity] == maxAnnotations:
			annotateRest(w, githubLevels[f.Severity], totals[f.Severity]-(maxAnnotations-1))
		}
	}
}

func (r Report) annotate(w io.Writer, f Finding) {
	place := ""
	if f.Pos.File != "" {
		place = "file=" + githubProperty.Replace(filepath.ToSlash(f.Pos.File)) + ","
	}
	if f.Pos.Line > 0 {
		place += fmt.Sprintf("line=%d,col=%d,", f.Pos.Line, f.Pos.Column)
	}
	fmt.Fprintf(w, "::%s %stitle=%s::%s\n", githubLevels[f.Severity], place, f.Rule, githubData.Replace(r.fullMessage(f)))
}

func annotateRest(w io.Writer, level string, count int) {
	fmt.Fprintf(w, "::%s title=rmqtopo::%s are not shown, as GitHub shows only %d of a level. To see them all, use --output text --min-severity info.\n",
		level, display.Count(count, "more "+level), maxAnnotations)
}

// fullMessage is for formats that have one text for a finding.
func (r Report) fullMessage(f Finding) string {
	text := display.Text(f.Message)
	for _, where := range f.Where() {
		text += "\nIn " + display.Text(where)
	}
	if f.Fix != "" {
		text += "\nFix: " + display.Text(f.Fix)
	}
	if witness := r.WitnessLine(f); witness != "" {
		text += "\nTry: " + display.Text(witness)
	}
	return text
}
