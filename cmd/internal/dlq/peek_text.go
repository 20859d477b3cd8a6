package dlq

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/simulate"
)

// Text writes the groups, then each message.
func (r *PeekResult) Text(w io.Writer, palette display.Palette) {
	if r.Read == 0 {
		fmt.Fprintln(w, display.Name(r.Queue), "has no ready messages.")
		return
	}
	heading := fmt.Sprintf("Read %s of %s in %s, and left all in place.", display.Number(r.Read), display.Count(r.Ready, "message"), display.Name(r.Queue))
	if shown := len(r.Messages); int64(shown) < r.Read {
		heading += " The filters keep " + display.Number(shown) + "."
	}
	fmt.Fprintln(w, palette.Bold(heading))
	if len(r.Messages) == 0 {
		return
	}
	table := newTable(w)
	fmt.Fprintln(table, "\nCOUNT\tREASON\tFROM\tROUTING KEY")
	for _, g := range r.Groups {
		from := "-"
		if g.Reason != unknownReason {
			from = place(g.Reason == simulate.Unroutable, g.From)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s", display.Number(g.Count), display.Name(string(g.Reason)), from, display.Name(g.Key))
		if g.Loops > 0 {
			fmt.Fprint(table, "  ", palette.Yellow("("+display.Number(g.Loops)+" possibly in a loop)"))
		}
		fmt.Fprintln(table)
	}
	table.Flush()
	for _, letter := range r.Messages {
		letter.text(w, palette)
	}
}

// place names a queue bare, and an exchange as such.
func place(exchange bool, name string) string {
	if exchange {
		return "exchange " + display.Name(name)
	}
	return display.Name(name)
}

func (l *Letter) text(w io.Writer, palette display.Palette) {
	var title string
	switch l.Origin.Reason {
	case unknownReason:
		title = "no record of where it came from"
	case simulate.Unroutable:
		title = "unroutable at exchange " + display.Name(l.Origin.From)
	default:
		title = display.Name(string(l.Origin.Reason)) + " in " + display.Name(l.Origin.From)
	}
	facts := []string{palette.Bold(fmt.Sprintf("#%d %s", l.Position, title)), "key " + display.Name(l.Origin.Key), "age " + formatAge(l.AgeSeconds)}
	if l.id != "" {
		facts = append(facts, "id "+display.Name(l.id))
	}
	if l.Replays > 0 {
		facts = append(facts, "replayed "+display.Count(l.Replays, "time"))
	}
	fmt.Fprintf(w, "\n%s\n", strings.Join(facts, ", "))
	for _, death := range l.Deaths {
		fmt.Fprintln(w, "  death:", death.text())
	}
	if l.Loop != "" {
		fmt.Fprintln(w, " ", palette.Yellow("possible loop: "+l.Loop))
	}
	size := display.Count(l.BodyBytes, "byte")
	if l.contentType != "" {
		size += ", " + display.Text(l.contentType)
	}
	fmt.Fprintf(w, "  body (%s): %s\n", size, l.excerpt)
}

func (d Death) text() string {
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

func formatAge(seconds *int64) string {
	if seconds == nil {
		return "unknown"
	}
	age := time.Duration(*seconds) * time.Second
	if age > time.Hour {
		age = age.Truncate(time.Minute)
	}
	return units.FormatDuration(age.Milliseconds())
}
