package dlq

import (
	"fmt"
	"io"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// Replay writes where the messages went, and why the others stay.
func Replay(w io.Writer, r *dlq.ReplayResult, palette display.Palette) {
	replayed, left := "Replayed", "Left in"
	if r.DryRun {
		replayed, left = "Would replay", "Would leave in"
	}
	fmt.Fprintln(w, palette.Bold(fmt.Sprintf("%s %s of %s from %s.", replayed, display.Number(r.Replayed), display.Count(r.Ready, "message"), display.Name(r.Queue))))
	line := func(count int64, text string) {
		fmt.Fprintf(w, "  %*s  %s\n", len(display.Number(r.Ready)), display.Number(count), text)
	}
	for _, sent := range r.Targets {
		line(sent.Count, "to "+sent.String())
	}
	unreached := r.Ready - r.Replayed
	if unreached > 0 {
		fmt.Fprintln(w, palette.Bold(left+" "+display.Name(r.Queue)+":"))
	}
	for _, stayed := range r.Stayed {
		line(stayed.Count, stayed.Message)
		unreached -= stayed.Count
	}
	if unreached > 0 {
		line(unreached, "not reached: beyond --limit, after a stop, or taken by another consumer")
	}
	writeNotes(w, r.Notes, palette)
}
