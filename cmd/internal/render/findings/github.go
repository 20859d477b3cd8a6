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

// GitHub writes workflow commands, which GitHub Actions shows as annotations on the file.
func (r Report) GitHub(w io.Writer) {
	for _, f := range r.Findings {
		command := string(f.Severity)
		if f.Severity == validate.Info {
			command = "notice"
		}
		place := ""
		if f.Pos.File != "" {
			place = "file=" + githubProperty.Replace(filepath.ToSlash(f.Pos.File)) + ","
		}
		if f.Pos.Line > 0 {
			place += fmt.Sprintf("line=%d,col=%d,", f.Pos.Line, f.Pos.Column)
		}
		fmt.Fprintf(w, "::%s %stitle=%s::%s\n", command, place, f.Rule, githubData.Replace(r.fullMessage(f)))
	}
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
