// Package dlq looks after the queues in which failed messages end up: [ReadStatus] and
// [Alerts] watch them, [Peek] reads their messages, and [Replay] sends those back.
//
// A look is a delivery that is never acknowledged, and a replay may put any message back.
// So both start from a [Source], which exists only for a queue where that does no harm.
package dlq

import (
	"io"
	"text/tabwriter"
)

const formatVersion = 1

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }
