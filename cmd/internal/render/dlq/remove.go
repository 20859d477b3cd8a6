package dlq

import (
	"fmt"
	"io"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// Remove writes which messages were archived or discarded. A dry run also shows the first few.
func Remove(w io.Writer, r *dlq.RemoveResult, palette display.Palette) {
	done, planned, where := "Discarded", "Would discard", ""
	if r.File != "" {
		done, planned, where = "Archived", "Would archive", " in "+display.Text(r.File)
	}
	if r.DryRun {
		done = planned
	}
	fmt.Fprintln(w, palette.Bold(fmt.Sprintf("%s %s of %s from %s%s.", done, display.Number(r.Removed()), display.Count(r.Ready, "message"), display.Name(r.Queue), where)))
	writeGroups(w, r.Groups, palette)
	if r.DryRun {
		for _, sample := range r.Samples {
			writeMessage(w, sample, palette)
		}
	}
	if r.Unwritable > 0 {
		fmt.Fprintf(w, "Left in the queue: %s with a header whose name is not UTF-8, which an archive cannot hold.\n", display.Count(r.Unwritable, "message"))
	}
	writeNotes(w, r.Notes, palette)
}

// Restore writes how many messages were published.
func Restore(w io.Writer, r *dlq.RestoreResult, palette display.Palette) {
	done := "Restored"
	if r.DryRun {
		done = "Would restore"
	}
	fmt.Fprintln(w, palette.Bold(fmt.Sprintf("%s %s of %s from %s to %s.",
		done, display.Number(r.Restored), display.Count(r.InFile, "message"), display.Text(r.File), display.Name(r.Queue))))
	writeNotes(w, r.Notes, palette)
}
