// Package dlq looks after the queues in which failed messages end up: [Watch] finds them,
// [ReadStatus] counts their messages, [Peek] reads those, and [Replay] sends them back.
//
// A message that is put back into a quorum queue has used up one of its deliveries. Where those
// are limited, a look is refused, and a replay swaps a message that stays for a copy.
package dlq
