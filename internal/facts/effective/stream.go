package effective

import (
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/topology"
)

// defaultSegmentSize is the broker's, in bytes.
const defaultSegmentSize = 500_000_000

// SegmentSize is the size of the files in which a stream keeps, and from which it removes, its messages.
// A policy's value wins over the argument.
func SegmentSize(q *topology.QueueSettings) (bytes int64, isStated bool) {
	if policy := q.Policy.Winner; policy != nil {
		if size, given := policy.Definition[setting.SegmentSize].(int64); given {
			return size, true
		}
	}
	if size, given := q.Arguments[setting.Argument(setting.SegmentSize)].(int64); given {
		return size, true
	}
	return defaultSegmentSize, false
}
