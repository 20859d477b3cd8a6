// Package dlq looks after the queues in which failed messages end up: [Watch] finds them, [ReadStatus] counts their
// messages, [Peek] reads those, [Replay] sends them back, [Remove] archives or discards them, and [Restore] loads an archive.
//
// A message that is put back into a quorum queue has used up one of its deliveries, and one that is held
// counts against what a broker lets a client hold. Where either matters, a message that stays is swapped for a copy; see pass.go.
package dlq
