package dlq

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// Status writes a table, then the problems.
func Status(w io.Writer, s *dlq.Status, palette display.Palette) {
	if len(s.Queues) == 0 {
		fmt.Fprintln(w, "No queue keeps dead letters or collects unroutable messages.")
		return
	}
	table := newTable(w)
	fmt.Fprintln(table, "VHOST\tQUEUE\tSTATE\tMESSAGES\tMAX\tPER MINUTE\tCONSUMERS\tFED BY")
	for _, q := range s.Queues {
		growth := optional(q.GrowthPerMinute)
		if q.GrowthPerMinute != nil && *q.GrowthPerMinute > 0 {
			growth = "+" + growth
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", display.Name(q.Vhost), display.Name(q.Name), q.State,
			optional(q.Messages), optional(q.MaxMessages), growth, optional(q.Consumers), cmp.Or(feeders(q.FromQueues, q.FromExchanges), "-"))
	}
	table.Flush()
	if !s.Healthy() {
		fmt.Fprintln(w)
	}
	for _, q := range s.Queues {
		if problem := q.Problem(); problem != "" {
			fmt.Fprintln(w, palette.Red(problem))
		}
	}
}

func optional(n *int64) string {
	if n == nil {
		return "-"
	}
	return display.Number(*n)
}

func feeders(queues, exchanges []string) string {
	var parts []string
	if len(queues) > 0 {
		parts = append(parts, "dead letters of "+display.Names(queues))
	}
	if len(exchanges) > 0 {
		parts = append(parts, "unroutable at "+display.Names(exchanges))
	}
	return strings.Join(parts, "; ")
}

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }
