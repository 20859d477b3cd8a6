package migrate

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// BenchmarkMove moves persistent messages of 1 KiB between classic queues: by a plain loop, by the
// mover, and by a whole migration, which moves each twice. A tenth as many shows that memory is flat.
func BenchmarkMove(b *testing.B) {
	const count = 100_000
	for _, node := range testbroker.All(b) {
		by := func(name string, count int, into string, move func(*stage)) testbroker.Move {
			return testbroker.Move{Name: name, Count: count, Prepare: func(b *testing.B, count int) (func(), func() int64) {
				s := newStage(b, node, "queues: {work: {}, target: {bindings: [{exchange: amq.fanout}]}}")
				s.fill("", "work", count, amqp.Publishing{Body: make([]byte, 1024)})
				return func() { move(s) }, func() int64 { return must(broker.QueueDepth(node.Dial(b, s.vhost), into))(b).Ready }
			}}
		}
		plain := func(s *stage) { node.PlainMove(s, s.vhost, "work", count, mover.MaxBatch) }
		once := func(s *stage) {
			must(mover.Move(s.Context(), s.w, s.vhost, mover.Job{From: "work", Limit: count, InletPrefix: facts.OwnPrefix, Route: func(m *mover.Message) (bool, error) {
				m.Queue = "target"
				return true, nil
			}}))(s)
		}
		migration := func(s *stage) { s.ok(s.replaceQueue("{message_ttl: 1h}", Options{})) }
		node.CompareMoves(b, by("plain", count, "target", plain), by("mover", count, "target", once),
			by("migration", count, "work", migration), by("migration", count/10, "work", migration))
	}
}
