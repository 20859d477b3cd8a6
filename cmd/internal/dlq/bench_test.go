package dlq

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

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

// benchQueues are the two ways of a pass: by choice, and under a delivery limit.
var benchQueues = map[string]string{"classic": "type: classic", "quorum": "type: quorum, delivery_limit: 20"}

func onEachBenchQueue(b *testing.B, measure func(*testing.B, *stage)) {
	for _, node := range testbroker.All(b) {
		for _, name := range slices.Sorted(maps.Keys(benchQueues)) {
			b.Run(node.Version+"/"+name, func(b *testing.B) {
				s := newStage(b, node)
				s.declare("queues: {dead: {" + benchQueues[name] + "}, work: {}}")
				for b.Loop() {
					measure(b, s)
				}
			})
		}
	}
}

// BenchmarkSelection takes one message in a thousand from a deep queue, then half, against a replay of all.
func BenchmarkSelection(b *testing.B) {
	const depth = 80_000
	messages := diedIn("work", 1000)
	for i := range messages {
		messages[i].Headers["odd"] = i%2 == 1
	}
	onEachBenchQueue(b, func(b *testing.B, s *stage) {
		seconds := func(replayed int64, selectors ...string) float64 {
			for s.depth("dead") < depth {
				s.publish("", "dead", messages[:min(1000, depth-s.depth("dead"))]...)
			}
			start := time.Now()
			s.run(0, append([]string{"replay", "dead", "--yes"}, selectors...)...)
			took := time.Since(start).Seconds()
			equal(s, "replayed", int64(must(s.channel.QueuePurge("work", false))), replayed)
			must(s.channel.QueuePurge("dead", false))
			return took
		}
		all := seconds(depth)
		b.ReportMetric(all, "all-s")
		b.ReportMetric(seconds(depth/1000, "--message-id", "work500")/all, "few-x-all")
		b.ReportMetric(seconds(depth/2, "--header", "odd=true")/all, "half-x-all")
	})
}
