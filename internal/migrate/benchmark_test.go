package migrate

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/mover"
	"github.com/rmqtopo/rmqtopo/internal/testbroker"
)

// BenchmarkMove moves persistent messages of 1 KiB between classic queues: by a plain loop, by the
// mover, and by a whole migration, which moves each twice. A tenth as many shows that memory is flat.
func BenchmarkMove(b *testing.B) {
	const count = 100_000
	migration := func(s *stage, _ int) string {
		s.ok(s.replaceQueue("{message_ttl: 1h}", Options{}))
		return "work"
	}
	for _, node := range testbroker.All(b) {
		var plainRate float64
		for _, c := range []struct {
			name  string
			count int
			move  func(s *stage, count int) (into string)
		}{{"plain", count, plainLoop}, {"mover", count, moveOnce}, {"migration", count, migration}, {"migration", count / 10, migration}} {
			b.Run(fmt.Sprintf("%s/%s/%d", node.Version, c.name, c.count), func(b *testing.B) {
				var peak uint64
				for range b.N {
					b.StopTimer()
					s := newStage(b, node, "queues: {work: {}, target: {bindings: [{exchange: amq.fanout}]}}")
					s.fill("", "work", c.count, amqp.Publishing{Body: make([]byte, 1024)})
					stop := watchHeap(&peak)
					b.StartTimer()
					into := c.move(s, c.count)
					b.StopTimer()
					stop()
					if depth := must(broker.QueueDepth(node.Dial(b, s.vhost), into))(b); depth.Ready != int64(c.count) {
						b.Fatalf("%d of %d messages arrived", depth.Ready, c.count)
					}
				}
				rate := float64(b.N*c.count) / b.Elapsed().Seconds()
				if c.name == "plain" {
					plainRate = rate
				}
				b.ReportMetric(rate, "msg/s")
				b.ReportMetric(float64(peak)/(1<<20), "peak-heap-MiB")
				if plainRate > 0 {
					b.ReportMetric(rate/plainRate, "x-plain")
				}
			})
		}
	}
}

func watchHeap(peak *uint64) (stop func()) {
	runtime.GC()
	done := make(chan struct{})
	go func() {
		for sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}; ; {
			select {
			case <-done:
				return
			case <-time.After(5 * time.Millisecond):
				metrics.Read(sample)
				*peak = max(*peak, sample[0].Value.Uint64())
			}
		}
	}()
	return func() { done <- struct{}{} }
}

func moveOnce(s *stage, count int) string {
	must(mover.Move(s.Context(), s.w, s.vhost, mover.Job{From: "work", Limit: int64(count), InletPrefix: reservedPrefix, Route: func(m *mover.Message) (bool, error) {
		m.Queue = "target"
		return true, nil
	}}))(s)
	return "target"
}

// plainLoop has one consumer, and the mover's batch size as its prefetch.
func plainLoop(s *stage, count int) string {
	in, out := s.b.Channel(s, s.vhost), s.b.Channel(s, s.vhost)
	s.ok(in.Qos(mover.MaxBatch, 0, false))
	s.ok(out.Confirm(false))
	deliveries := must(in.Consume("work", "", false, false, false, false, nil))(s)
	var receipts []*amqp.DeferredConfirmation
	for left := count; left > 0; left-- {
		d := <-deliveries
		receipts = append(receipts, must(out.PublishWithDeferredConfirm("amq.fanout", d.RoutingKey, true, false,
			amqp.Publishing{MessageId: d.MessageId, DeliveryMode: d.DeliveryMode, Body: d.Body}))(s))
		if len(receipts) < mover.MaxBatch && left > 1 {
			continue
		}
		for _, receipt := range receipts {
			if !receipt.Wait() {
				s.Fatal("not confirmed")
			}
		}
		s.ok(d.Ack(true))
		receipts = receipts[:0]
	}
	return "target"
}
