//go:build linux

package migrate

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func queuesFile(count int, settings string) string {
	file := "queues:\n"
	for i := range count {
		file += fmt.Sprintf("  q%d: {%s, bindings: [{exchange: amq.direct, key: k}]}\n", i, settings)
	}
	return file
}

// BenchmarkManyAtOnce takes queues of five messages from classic to quorum, and compares each number of them with one.
func BenchmarkManyAtOnce(b *testing.B) {
	testbroker.Binary(b) // built outside the timing
	for _, node := range testbroker.All(b) {
		var one time.Duration
		for _, count := range []int{1, 20, 60} {
			b.Run(fmt.Sprintf("%s/%d", node.Version, count), func(b *testing.B) {
				s := newStage(b, node, queuesFile(count, "type: classic"))
				s.fill("amq.direct", "k", 5, amqp.Publishing{})
				b.ResetTimer()
				p := s.startApply(node, queuesFile(count, "type: quorum"))
				connections := s.mostConnectionsDuring(p)
				s.succeed(p)
				if count == 1 {
					one = b.Elapsed()
				}
				b.ReportMetric(b.Elapsed().Seconds()/one.Seconds(), "x-one")
				b.ReportMetric(float64(connections), "connections")
				b.ReportMetric(float64(p.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MiB")
			})
		}
	}
}

func (s *stage) mostConnectionsDuring(p *process) (most int) {
	for {
		select {
		case <-p.exited:
			return most
		case <-time.After(200 * time.Millisecond):
		}
		var connections []struct{ Name string }
		s.b.API(s, http.MethodGet, testbroker.Path("vhosts", s.vhost, "connections"), nil, &connections)
		most = max(most, len(connections))
	}
}

// BenchmarkPauses reports the longest that a consumer goes without a message, and a publisher without a confirm.
func BenchmarkPauses(b *testing.B) {
	const atLeastOnce = "type: quorum, overflow: reject-publish, dead_letter: {exchange: amq.fanout, strategy: at-least-once}"
	changes := []struct{ name, before, after string }{
		{"classic", "type: classic", "message_ttl: 2h"},
		{"classic-to-quorum", "type: classic", "type: quorum"},
		{"quorum", "type: quorum", "type: quorum, message_ttl: 2h"},
		{"at-least-once", atLeastOnce, atLeastOnce + ", message_ttl: 2h"},
	}
	for _, node := range testbroker.All(b) {
		for _, change := range changes {
			for _, flag := range []string{hazard.CancelConsumersFlag, hazard.DisconnectFlag} {
				b.Run(fmt.Sprintf("%s/%s/%s", node.Version, change.name, strings.TrimLeft(flag, "-")), func(b *testing.B) {
					s := newStage(b, node, queuesFile(1, change.before))
					deliveries, publisher := s.consume("q0"), s.publish("amq.direct", "k")
					s.succeed(s.startApply(node, queuesFile(1, change.after), flag, "--skip-lint"))
					publisher.stop()
					b.ReportMetric(deliveries.longestPause().Seconds(), "consumer-s")
					b.ReportMetric(publisher.confirms.longestPause().Seconds(), "publisher-s")
				})
			}
		}
	}
}

func (p *pulse) longestPause() time.Duration {
	p.beat()
	return p.longest
}

// consume subscribes again at once whenever it is cancelled or cut off.
func (s *stage) consume(queue string) *pulse {
	deliveries := &pulse{}
	subscribe := func(connection *amqp.Connection) {
		defer connection.Close()
		channel, err := connection.Channel()
		if err != nil {
			return
		}
		messages, err := channel.ConsumeWithContext(s.Context(), queue, "", false, false, false, false, nil)
		if err != nil {
			return
		}
		for message := range messages {
			deliveries.beat()
			_ = message.Ack(false)
		}
	}
	go func() {
		for broker.Pause(s.Context(), 20*time.Millisecond) == nil {
			if connection, err := amqp.DialConfig(s.b.AMQPURL, amqp.Config{Vhost: s.vhost}); err == nil {
				subscribe(connection)
			}
		}
	}()
	return deliveries
}
