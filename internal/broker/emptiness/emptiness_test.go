package emptiness

import (
	"context"
	"errors"
	"os"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func TestMain(m *testing.M) { os.Exit(testbroker.RunWaitingTests(m)) }

// client does things to one queue.
type client struct {
	*amqp.Channel
	queue string
}

func (c client) nothing() error { return nil }

func (c client) publish() error {
	receipt, err := c.PublishWithDeferredConfirm("", c.queue, false, false, amqp.Publishing{})
	if err == nil && !receipt.Wait() {
		return errors.New("not confirmed")
	}
	return err
}

func (c client) consume() error {
	_, err := c.Consume(c.queue, "", false, false, false, false, nil)
	return err
}

func (c client) hold() error {
	published := c.publish()
	_, _, err := c.Get(c.queue, false)
	return errors.Join(published, err)
}

func (c client) reject() error { return errors.Join(c.hold(), c.Reject(1, false)) }

func TestOnlyAnEmptyQueueIsDeleted(t *testing.T) {
	classic, quorum := amqp.Table{"x-queue-type": "classic"}, amqp.Table{"x-queue-type": "quorum"}
	stuck := amqp.Table{"x-queue-type": "quorum", "x-dead-letter-exchange": "missing", "x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish"}
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		vhost := b.Vhost(t)
		w, err := broker.NewWriter(broker.Config{URL: b.URL, AMQPURL: b.AMQPURL})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(w.Close)
		if err := DeleteQueue(t.Context(), w, vhost, "missing", Options{}); err != nil {
			t.Errorf("a missing queue: %v", err)
		}
		for name, c := range map[string]struct {
			arguments       amqp.Table
			before, during  func(client) error
			ignoreConsumers bool
			deleted         bool
		}{
			"empty classic":              {classic, client.nothing, client.nothing, false, true},
			"empty quorum":               {quorum, client.nothing, client.nothing, false, true},
			"empty stream":               {amqp.Table{"x-queue-type": "stream"}, client.nothing, client.nothing, false, false},
			"ready in classic":           {classic, client.publish, client.nothing, false, false},
			"ready in quorum":            {quorum, client.publish, client.nothing, false, false},
			"unacknowledged in classic":  {classic, client.hold, client.nothing, true, false},
			"unacknowledged in quorum":   {quorum, client.hold, client.nothing, true, false},
			"dead letter held back":      {stuck, client.reject, client.nothing, true, false},
			"consumer":                   {classic, client.consume, client.nothing, false, false},
			"ignored consumer":           {classic, client.consume, client.nothing, true, true},
			"message at the last moment": {quorum, client.nothing, client.publish, false, false},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				user := client{b.Channel(t, vhost), name}
				_, err := user.QueueDeclare(name, true, false, false, false, c.arguments)
				if err := errors.Join(err, user.Confirm(false), c.before(user)); err != nil {
					t.Fatal(err)
				}
				proof := NewProof(w, vhost, name, Options{IgnoreConsumers: c.ignoreConsumers})
				during := func(context.Context) error { return c.during(user) }
				for _, step := range []func(context.Context) error{proof.Watch, during, proof.Confirm, proof.Delete} {
					if err = step(t.Context()); err != nil {
						break
					}
				}
				_, occupied := errors.AsType[*OccupiedError](err)
				_, _, lookup := w.Queue(t.Context(), vhost, name)
				if gone := errors.Is(lookup, broker.ErrNotFound); gone != c.deleted || occupied == c.deleted || c.deleted && err != nil {
					t.Errorf("gone: %t, error: %v", gone, err)
				}
			})
		}
	})
}
