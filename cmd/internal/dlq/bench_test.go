package dlq

import (
	"fmt"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// BenchmarkReplay moves persistent dead letters of 1 KiB between classic queues, by a plain
// loop and by a replay. A tenth as many shows that memory is flat.
func BenchmarkReplay(b *testing.B) {
	const count = 100_000
	for _, node := range testbroker.All(b) {
		by := func(name string, count int, move func(s *stage, count int)) testbroker.Move {
			return testbroker.Move{Name: name, Count: count, Prepare: func(b *testing.B, count int) (func(), func() int64) {
				s := newStage(b, node)
				s.declare("queues: {dead: {}, work: {bindings: [{exchange: amq.fanout}]}}")
				messages := diedIn("work", 1000)
				for i := range messages {
					messages[i].Body = make([]byte, 1024)
				}
				for range count / len(messages) {
					s.publish("", "dead", messages...)
				}
				return func() { move(s, count) }, func() int64 { return s.depth("work") }
			}}
		}
		plain := func(s *stage, count int) { s.PlainMove(s, s.vhost, "dead", count, mover.MaxBatch) }
		replay := func(s *stage, count int) { s.replay("dead", ReplayOptions{}, fmt.Sprintf("%d to work", count)) }
		node.CompareMoves(b, by("plain", count, plain), by("replay", count, replay), by("replay", count/10, replay))
	}
}
