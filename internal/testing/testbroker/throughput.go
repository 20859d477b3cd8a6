package testbroker

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Move is one way to move messages, for [Broker.CompareMoves].
type Move struct {
	Name  string
	Count int
	// Prepare fills a queue. Only move is timed, and arrived then counts the messages in their new place.
	Prepare func(b *testing.B, count int) (move func(), arrived func() int64)
}

// CompareMoves reports the rate and peak heap of each move, and its rate against the one named "plain".
func (b *Broker) CompareMoves(parent *testing.B, moves ...Move) {
	var plainRate float64
	for _, m := range moves {
		parent.Run(fmt.Sprintf("%s/%s/%d", b.Version, m.Name, m.Count), func(bench *testing.B) {
			var peak uint64
			for range bench.N {
				bench.StopTimer()
				move, arrived := m.Prepare(bench, m.Count)
				stop := watchHeap(&peak)
				bench.StartTimer()
				move()
				bench.StopTimer()
				stop()
				if count := arrived(); count != int64(m.Count) {
					bench.Fatalf("%d of %d messages arrived", count, m.Count)
				}
			}
			rate := float64(bench.N*m.Count) / bench.Elapsed().Seconds()
			if m.Name == "plain" {
				plainRate = rate
			}
			bench.ReportMetric(rate, "msg/s")
			bench.ReportMetric(float64(peak)/(1<<20), "peak-heap-MiB")
			if plainRate > 0 {
				bench.ReportMetric(rate/plainRate, "x-plain")
			}
		})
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

// PlainMove is the baseline of a move: one consumer, whose messages are published to
// amq.fanout, confirmed and acknowledged a batch at a time.
func (b *Broker) PlainMove(t testing.TB, vhost, from string, count, batch int) {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	in, out := b.Channel(t, vhost), b.Channel(t, vhost)
	check(in.Qos(batch, 0, false))
	check(out.Confirm(false))
	deliveries, err := in.Consume(from, "", false, false, false, false, nil)
	check(err)
	var receipts []*amqp.DeferredConfirmation
	for left := count; left > 0; left-- {
		d := <-deliveries
		receipt, err := out.PublishWithDeferredConfirm("amq.fanout", d.RoutingKey, true, false,
			amqp.Publishing{Headers: d.Headers, MessageId: d.MessageId, DeliveryMode: d.DeliveryMode, Body: d.Body})
		check(err)
		if receipts = append(receipts, receipt); len(receipts) < batch && left > 1 {
			continue
		}
		for _, receipt := range receipts {
			if !receipt.Wait() {
				t.Fatal("not confirmed")
			}
		}
		check(d.Ack(true))
		receipts = receipts[:0]
	}
}
