package mover

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func TestMain(m *testing.M) { os.Exit(testbroker.RunWaitingTests(m)) }

// yard has the queues "from", with numbered messages, "to", and "full".
type yard struct {
	*testing.T
	w       *broker.Writer
	vhost   string
	channel *amqp.Channel
}

func (y yard) ok(err error) {
	y.Helper()
	if err != nil {
		y.Fatal(err)
	}
}

func newYard(t *testing.T, b *testbroker.Broker, from amqp.Table, messages int) yard {
	t.Helper()
	w, err := broker.NewWriter(broker.Config{URL: b.URL, AMQPURL: b.AMQPURL})
	y := yard{T: t, w: w, vhost: b.Vhost(t)}
	y.ok(err)
	t.Cleanup(w.Close)
	y.channel = b.Channel(t, y.vhost)
	for name, arguments := range map[string]amqp.Table{"from": from, "to": nil, "full": {"x-max-length": 0, "x-overflow": "reject-publish"}} {
		_, err := y.channel.QueueDeclare(name, true, false, false, false, arguments)
		y.ok(err)
	}
	for i := range messages {
		y.ok(y.channel.Publish("", "from", false, false, amqp.Publishing{MessageId: strconv.Itoa(i)}))
	}
	y.wantReady("from", messages)
	return y
}

func (y yard) wantReady(queue string, count int) {
	y.Helper()
	testbroker.Eventually(y, queue+" holds "+strconv.Itoa(count), func() bool {
		q, err := y.channel.QueueDeclarePassive(queue, false, false, false, false, nil)
		y.ok(err)
		if q.Consumers == 0 && q.Messages > count {
			y.Fatalf("%s holds %d messages, want %d", queue, q.Messages, count)
		}
		return q.Messages == count && q.Consumers == 0
	})
}

func (y yard) move(job Job) (int64, error) {
	job.From, job.InletPrefix = "from", "rmqtopo.test."
	return Move(y.Context(), y.w, y.vhost, job)
}

func into(queue string) func(*Message) (bool, error) {
	return func(m *Message) (bool, error) {
		m.Queue = queue
		return true, nil
	}
}

// With a delivery limit of 0, one delivery too many would destroy a message.
func TestNothingBeyondTheLimitIsDelivered(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		y := newYard(t, b, amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 0}, 700)
		if moved, err := y.move(Job{Limit: 601, DeliveryLimit: &DeliveryLimit{Caught: true}, Route: into("to")}); moved != 601 || err != nil {
			t.Fatalf("moved %d: %v", moved, err)
		}
		y.wantReady("from", 99)
		y.wantReady("to", 601)
		if _, err := y.w.Exchange(t.Context(), y.vhost, InletName("rmqtopo.test.", "to")); !errors.Is(err, broker.ErrNotFound) {
			t.Errorf("the inlet is left: %v", err)
		}
	})
}

// A quorum queue's channel keeps acknowledgements back when many are pending, and forgets them if it closes.
func TestNoAcknowledgementIsForgotten(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		for _, passOver := range []int{0, 1} {
			y := newYard(t, b, amqp.Table{"x-queue-type": "quorum"}, 1340)
			_, err := y.move(Job{Limit: 1340, Route: func(m *Message) (bool, error) {
				m.Queue = "to"
				return passOver == 0 || m.MessageId != "0", nil
			}})
			y.ok(err)
			y.wantReady("from", passOver)
			y.wantReady("to", 1340-passOver)
		}
	})
}

func TestMessagesThatCannotMoveStay(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		y := newYard(t, b, nil, 6)
		verdicts := make([]error, 6)
		number := func(m *Message) int { return int(m.MessageId[0] - '0') }
		moved, err := y.move(Job{Limit: 100, Settled: func(m *Message, err error) { verdicts[number(m)] = err }, Route: func(m *Message) (bool, error) {
			m.Queue = []string{"full", "to", "missing", "", "", "to"}[number(m)]
			m.Exchange = []string{3: "amq.direct", 4: "missing", 5: ""}[number(m)]
			return number(m) != 5, nil
		}})
		if want := []error{ErrRejected, nil, ErrUnroutable, ErrUnroutable, ErrUnroutable, nil}; moved != 1 || err != nil || !slices.Equal(verdicts, want) {
			t.Errorf("moved %d with %v and the verdicts %v", moved, err, verdicts)
		}
		y.wantReady("from", 5)
		y.wantReady("to", 1)
		if _, err := y.move(Job{Limit: 100, Route: into("full")}); !errors.Is(err, ErrRejected) {
			t.Errorf("without Settled: %v", err)
		}
		y.wantReady("from", 5)
	})
}

func TestExclusiveConsumerIsReported(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		y := newYard(t, b, nil, 3)
		y.ok(y.channel.Qos(1, 0, false))
		_, err := y.channel.Consume("from", "", false, true, false, false, nil)
		y.ok(err)
		if _, err := y.move(Job{Limit: 3, Route: into("to")}); !errors.Is(err, ErrBusy) {
			t.Errorf("got %v", err)
		}
	})
}

// The broker closes the channel over it, which drops all that was published behind it.
func TestMessageThatTheBrokerRefusesHoldsUpNoOther(t *testing.T) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		y := newYard(t, b, nil, 20)
		var refused []string
		moved, err := y.move(Job{
			Limit: 20,
			Route: func(m *Message) (bool, error) {
				if m.MessageId == "4" {
					m.SetHeader("CC", "not a list")
				}
				return into("to")(m)
			},
			Settled: func(m *Message, verdict error) {
				if errors.Is(verdict, ErrRefused) {
					refused = append(refused, m.MessageId)
				}
			},
		})
		if moved != 19 || err != nil || !slices.Equal(refused, []string{"4"}) {
			t.Errorf("moved %d, refused %v: %v", moved, refused, err)
		}
		y.wantReady("from", 1)
	})
}
