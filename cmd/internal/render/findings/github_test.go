package findings

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/validate"
)

func TestAnnotationsKeepWithinGitHubsLimit(t *testing.T) {
	var report Report
	counts := map[validate.Severity]int{validate.Error: 11, validate.Warning: 10, validate.Info: 1200}
	for i := 1; i <= 1200; i++ {
		for severity, count := range counts {
			if i <= count {
				report.Findings = append(report.Findings, Finding{Finding: validate.Finding{Severity: severity, Rule: "r", Message: fmt.Sprint("finding ", i)}})
			}
		}
	}
	var written strings.Builder
	report.GitHub(&written)

	messages := map[string][]string{}
	for line := range strings.Lines(written.String()) {
		level, _, _ := strings.Cut(line, " ")
		messages[level] = append(messages[level], strings.Split(line, "::")[2])
	}
	for level, last := range map[string]string{"::error": "2 more errors are not shown", "::warning": "finding 10\n", "::notice": "1,191 more notices are not shown"} {
		if got := messages[level]; len(got) != 10 || got[0] != "finding 1\n" || got[8] != "finding 9\n" || !strings.HasPrefix(got[9], last) {
			t.Errorf("%s: got %q, want the first nine and then %q", level, got, last)
		}
	}
}
