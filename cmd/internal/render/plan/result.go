package plan

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Applied writes the last line of an apply that succeeded.
func (t Text) Applied(result *apply.Result) {
	counts := map[apply.Action]int{}
	for _, outcome := range result.Done {
		counts[outcome.Action]++
	}
	t.printf("%s\n", t.Palette.Bold(fmt.Sprintf("Applied and read back: %s created, %s updated, %s replaced, %s deleted.",
		display.Number(counts[apply.Create]), display.Number(counts[apply.Update]), display.Number(counts[apply.Replace]), display.Number(counts[apply.Delete]))))
}

// Stopped lists what an apply that ended early did, failed at and did not try.
func (t Text) Stopped(result *apply.Result) {
	for _, part := range []struct {
		title    string
		outcomes []apply.Outcome
	}{{"Done", result.Done}, {"Failed", result.Failed}, {"Not tried", result.NotTried}} {
		t.printf("\n%s\n", t.Palette.Bold(part.title+": "+display.Number(len(part.outcomes))))
		for _, outcome := range part.outcomes {
			t.printf("%s %s\n", t.symbol(outcome.Action, 3), nameInPlan(result.Plan, outcome.Kind, outcome.Name, outcome.Vhost))
			if outcome.Error != "" {
				t.printf("      %s\n", display.Text(outcome.Error))
			}
		}
	}
	verdict := "The apply is incomplete. Run it again to finish."
	switch {
	case len(result.Done)+len(result.Failed) == 0:
		verdict = "Nothing was changed."
	case slices.ContainsFunc(result.Failed, isOfALink):
		verdict = "The apply is incomplete. Mend the link, then run it again to finish."
	}
	t.printf("\n%s\n", t.Palette.Bold(verdict))
}

func isOfALink(outcome apply.Outcome) bool {
	return outcome.Kind == topology.KindShovel || outcome.Kind == topology.KindUpstream
}

// Meter shows progress: one line that is redrawn on a terminal, and otherwise plain lines,
// one for each change of a small plan and one every few seconds for a large one.
type Meter struct {
	Out      io.Writer
	Terminal bool

	shownAt time.Time
	drawn   bool
}

const (
	redrawEvery = 100 * time.Millisecond
	logEvery    = 2 * time.Second
	// lineWidth keeps a redrawn line from wrapping on a standard terminal.
	lineWidth = 79
)

// Show is for [apply.Options].Progress.
func (m *Meter) Show(progress apply.Progress) {
	line := describe(progress)
	finished := progress.Note == "" && (progress.Total <= maxListed || progress.Done == progress.Total)
	switch since := time.Since(m.shownAt); {
	case m.Terminal && !progress.Notice && since >= redrawEvery:
		fmt.Fprintf(m.Out, "\r\x1b[K%.*s", lineWidth, line)
		m.drawn = true
	case progress.Notice, !m.Terminal && (finished || since >= logEvery):
		m.Clear()
		fmt.Fprintln(m.Out, line)
	default:
		return
	}
	m.shownAt = time.Now()
	if progress.Note == "" && !m.Terminal && progress.Total <= maxListed {
		m.shownAt = time.Time{} // so that the first word of a migration is not held back
	}
}

// Clear removes the redrawn line.
func (m *Meter) Clear() {
	if m.drawn {
		fmt.Fprint(m.Out, "\r\x1b[K")
		m.drawn = false
	}
}

func describe(progress apply.Progress) string {
	if progress.Change == nil {
		return display.Text(progress.Note)
	}
	count := fmt.Sprintf("[%d/%d]", progress.Done, progress.Total)
	if progress.Note != "" {
		return fmt.Sprintf("%s %s: %s", count, progress.Change.Subject(), display.Text(progress.Note))
	}
	return fmt.Sprintf("%s %sd %s", count, verb(progress.Change), progress.Change.Subject())
}

func verb(change *apply.Change) string {
	if change.RenamedTo != "" {
		return "rename"
	}
	return string(change.Action)
}
