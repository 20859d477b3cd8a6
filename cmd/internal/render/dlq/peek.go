package dlq

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"

	"github.com/rmqtopo/rmqtopo/internal/broker/deaths"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/simulate"
)

// shownGroups bounds the table. JSON output has all.
const shownGroups = 50

// Peek writes the groups, then each message.
func Peek(w io.Writer, r *dlq.PeekResult, palette display.Palette) {
	if r.Read == 0 {
		fmt.Fprintln(w, display.Name(r.Queue), "has no ready messages.")
		return
	}
	heading := fmt.Sprintf("Read %s of %s in %s, and left all in place.", display.Number(r.Read), display.Count(r.Ready, "message"), display.Name(r.Queue))
	if r.Picked < r.Read {
		heading += " The selectors pick " + display.Number(r.Picked) + "."
	}
	fmt.Fprintln(w, palette.Bold(heading))
	writeGroups(w, r.Groups, palette)
	for _, message := range r.Messages {
		writeMessage(w, message, palette)
	}
	if more := r.Picked - int64(len(r.Messages)); more > 0 {
		fmt.Fprintf(w, "\nand %s more; raise --limit to see them\n", display.Number(more))
	}
	writeNotes(w, r.Notes, palette)
}

func writeNotes(w io.Writer, notes []string, palette display.Palette) {
	for _, note := range notes {
		fmt.Fprintln(w, palette.Cyan("note:"), note)
	}
}

func writeGroups(w io.Writer, groups []dlq.Group, palette display.Palette) {
	if len(groups) == 0 {
		return
	}
	hasExceptions := slices.ContainsFunc(groups, func(g dlq.Group) bool { return g.Exception != "" })
	table := newTable(w)
	fmt.Fprint(table, "\nCOUNT\tREASON\tFROM\tROUTING KEY")
	if hasExceptions {
		fmt.Fprint(table, "\tEXCEPTION")
	}
	fmt.Fprintln(table)
	for _, g := range groups[:min(len(groups), shownGroups)] {
		from := "-"
		if g.From != "" || g.Reason == simulate.Unroutable {
			from = place(g.Reason == simulate.Unroutable, g.From)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s", display.Number(g.Count), display.Name(string(g.Reason)), from, display.Name(g.Key))
		if hasExceptions {
			fmt.Fprint(table, "\t", display.Text(cmp.Or(g.Exception, "-")))
		}
		if g.Loops > 0 {
			fmt.Fprint(table, "  ", palette.Yellow("("+display.Number(g.Loops)+" possibly in a loop)"))
		}
		fmt.Fprintln(table)
	}
	table.Flush()
	if more := len(groups) - shownGroups; more > 0 {
		fmt.Fprintf(w, "and %s; --output json lists them all\n", display.Count(more, "more group"))
	}
}

// place names a queue bare, and an exchange as such.
func place(exchange bool, name string) string {
	if exchange {
		return "exchange " + display.Name(name)
	}
	return display.Name(name)
}

// Origin reads "rejected in orders".
func Origin(origin dlq.Origin) string {
	switch {
	case origin.Reason == dlq.UnknownReason:
		return "no record of where it came from"
	case origin.Reason == simulate.Unroutable:
		return "unroutable at exchange " + display.Name(origin.From)
	case origin.From == "":
		return display.Name(string(origin.Reason)) + " in a queue that cannot be told"
	}
	return display.Name(string(origin.Reason)) + " in " + display.Name(origin.From)
}

func writeMessage(w io.Writer, m dlq.Message, palette display.Palette) {
	heading := []string{palette.Bold(fmt.Sprintf("#%d %s", m.Position, Origin(m.Origin))), "key " + display.Name(m.Origin.Key), "age " + Age(m.AgeSeconds)}
	if m.ID != "" {
		heading = append(heading, "id "+display.Name(m.ID))
	}
	if m.Replays > 0 {
		heading = append(heading, "replayed "+display.Count(m.Replays, "time"))
	}
	fmt.Fprintf(w, "\n%s\n", strings.Join(heading, ", "))
	for _, death := range m.Deaths {
		fmt.Fprintln(w, "  death:", Death(death))
	}
	if e := m.Exception; e != nil {
		fmt.Fprintf(w, "  exception (%s): %s\n", e.Framework, display.Text(e.Summary()))
	}
	for _, header := range m.Headers {
		fmt.Fprintln(w, "  header:", header)
	}
	if m.Loop != "" {
		fmt.Fprintln(w, " ", palette.Yellow("possible loop: "+m.Loop))
	}
	size := display.Count(m.BodyBytes, "byte")
	if m.ContentType != "" {
		size += ", " + display.Text(m.ContentType)
	}
	fmt.Fprintf(w, "  body (%s): %s\n", size, m.Excerpt)
}

// Death describes one entry of x-death.
func Death(d deaths.Entry) string {
	line := fmt.Sprintf("%s in %s, %s", display.Name(string(d.Reason)), display.Name(d.Queue), display.Count(d.Count, "time"))
	if !d.Time.IsZero() {
		line += ", first at " + d.Time.Format(time.RFC3339)
	}
	line += fmt.Sprintf(", from exchange %s with %s %s", display.Name(d.Exchange), display.Plural(len(d.RoutingKeys), "key"), display.Names(d.RoutingKeys))
	if d.OriginalExpiration != "" {
		line += ", expiration " + display.Text(d.OriginalExpiration) + " ms"
	}
	return line
}

// Age takes nil for one that is not known.
func Age(seconds *int64) string {
	if seconds == nil {
		return "unknown"
	}
	age := time.Duration(*seconds) * time.Second
	if age > time.Hour {
		age = age.Truncate(time.Minute)
	}
	return units.FormatDuration(age.Milliseconds())
}
