// Package dlq looks after the queues in which failed messages end up: [ReadStatus] and
// [Alerts] watch them, [Peek] reads their messages, and [Replay] sends those back.
//
// A message that is put back into a quorum queue has used up one of its deliveries. Where those
// are limited, a look is refused, and a replay swaps a message that stays for a copy.
package dlq

import (
	"io"
	"text/tabwriter"
)

const formatVersion = 1

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }
