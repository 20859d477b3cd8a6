package mover

import (
	"slices"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/broker"
)

// A quorum queue puts messages back in any order if they come from several consumers at once,
// as when a channel closes or holds back more than 32 requests, and on 3.13 also if one
// request has more than 32 messages. So they go back in short runs, a few runs at a time.
const (
	runLength   = 32
	runsAtOnce  = 16
	runsTimeout = 2 * time.Second
)

// heldRun is unacknowledged messages of one batch, up to a delivery tag.
type heldRun struct {
	lastTag uint64
	count   int64
}

func (r *run) hold(tags []uint64) {
	r.holding += int64(len(tags))
	slices.Sort(tags)
	for chunk := range slices.Chunk(tags, runLength) {
		r.held = append(r.held, heldRun{chunk[len(chunk)-1], int64(len(chunk))})
	}
}

// putBack only keeps the order. Closing the channel puts back whatever it misses.
func (r *run) putBack() {
	paced := len(r.held) > runsAtOnce
	for runs := range slices.Chunk(r.held, runsAtOnce) {
		var before broker.Depth
		if paced {
			before, _ = broker.QueueDepth(r.connection, r.From)
		}
		ready := before.Ready
		for _, held := range runs {
			_ = r.in.Nack(held.lastTag, true, true)
			ready += held.count
		}
		paced = paced && r.awaitReady(ready)
	}
	r.awaitSettlement()
	_ = r.in.Close()
}

// awaitReady gives up soon, since another consumer may be taking the messages.
func (r *run) awaitReady(ready int64) bool {
	for deadline := time.Now().Add(runsTimeout); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if depth, err := broker.QueueDepth(r.connection, r.From); err != nil || depth.Ready >= ready {
			return err == nil
		}
	}
	return false
}

// awaitSettlement keeps the channel open until a quorum queue has all our acknowledgements. When many
// are pending the broker's channel holds them back, and forgets them if it closes. The queue counts
// a cancelled consumer for as long as that has messages.
func (r *run) awaitSettlement() {
	timeout := settlementTimeout
	if r.Until != nil { // others are expected to join, and little is pending
		timeout = idleInterval
	}
	for deadline := time.Now().Add(timeout); r.taken > 0 && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if depth, err := broker.QueueDepth(r.connection, r.From); err != nil || depth.Consumers <= r.otherConsumers {
			return
		}
	}
}
