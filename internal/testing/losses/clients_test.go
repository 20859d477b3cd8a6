package losses

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// A message's id is its body, which every way of reading it shows.

func numbered(prefix string, count int) (messages []amqp.Publishing) {
	for i := range count {
		messages = append(messages, amqp.Publishing{Body: fmt.Append(nil, prefix, i)})
	}
	return messages
}

// publish returns the ids once the broker has confirmed them all.
func (s *scene) publish(exchange, key string, messages ...amqp.Publishing) (ids []string) {
	s.Helper()
	connection := s.admin.Dial(s, s.vhost)
	defer connection.Close()
	channel, err := connection.Channel()
	s.ok(err)
	s.ok(channel.Confirm(false))
	var receipts []*amqp.DeferredConfirmation
	for _, message := range messages {
		message.DeliveryMode = amqp.Persistent
		receipt, err := channel.PublishWithDeferredConfirm(exchange, key, false, false, message)
		s.ok(err)
		ids, receipts = append(ids, string(message.Body)), append(receipts, receipt)
	}
	for _, receipt := range receipts {
		if !receipt.Wait() {
			s.Fatal("a message was not confirmed")
		}
	}
	return ids
}

// stored is a message as the management API gives it, which can show what no AMQP library does.
type stored struct {
	Payload    string
	Exchange   string
	Key        string `json:"routing_key"`
	Properties json.RawMessage
}

// take empties a queue, in batches that the broker answers before it drops the request.
func (s *scene) take(queue string) (messages []stored) {
	s.Helper()
	const batchSize = 200
	body := map[string]string{"count": strconv.Itoa(batchSize), "ackmode": "ack_requeue_false", "encoding": "auto"}
	for {
		var batch []stored
		s.admin.API(s, http.MethodPost, testbroker.Path("queues", s.vhost, queue, "get"), body, &batch)
		messages = append(messages, batch...)
		if len(batch) < batchSize {
			return messages
		}
	}
}

func (s *scene) takeIDs(queues ...string) (ids []string) {
	s.Helper()
	for _, queue := range queues {
		for _, message := range s.take(queue) {
			ids = append(ids, message.Payload)
		}
	}
	return ids
}

// depth is -1 for a queue that is missing.
func (s *scene) depth(queue string) int {
	s.Helper()
	connection := s.admin.Dial(s, s.vhost)
	defer connection.Close()
	channel, err := connection.Channel()
	s.ok(err)
	state, err := channel.QueueDeclarePassive(queue, false, false, false, false, nil)
	if err != nil {
		return -1
	}
	return state.Messages
}

func (s *scene) awaitDepth(queue string, want int) {
	s.Helper()
	testbroker.Eventually(s, fmt.Sprintf("%s holds %d", queue, want), func() bool { return s.depth(queue) == want })
}

// noneLost returns the number of duplicates.
func (s *scene) noneLost(got, confirmed []string) (duplicates int) {
	s.Helper()
	seen := map[string]bool{}
	for _, id := range got {
		seen[id] = true
	}
	lost := slices.DeleteFunc(slices.Clone(confirmed), func(id string) bool { return seen[id] })
	if len(lost) > 0 || len(confirmed) == 0 {
		s.Errorf("%d of %d confirmed messages were lost, such as %q", len(lost), len(confirmed), lost[:min(len(lost), 5)])
	}
	return len(got) - len(seen)
}

// client is a publisher or a consumer that reconnects at once, and notes the ids that it is done with.
type client struct {
	s      *scene
	cancel context.CancelFunc
	done   chan struct{}

	mutex sync.Mutex
	ids   []string
}

func (s *scene) connect(session func(context.Context, *client, *amqp.Channel)) *client {
	ctx, cancel := context.WithCancel(s.Context())
	c := &client{s: s, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			connection, err := amqp.DialConfig(s.admin.AMQPURL, amqp.Config{Vhost: s.vhost})
			if err != nil {
				continue
			}
			if channel, err := connection.Channel(); err == nil {
				session(ctx, c, channel)
			}
			_ = connection.CloseDeadline(time.Now().Add(5 * time.Second))
		}
	}()
	s.Cleanup(func() { c.stop() })
	return c
}

func (c *client) note(id string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.ids = append(c.ids, id)
}

func (c *client) count() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return len(c.ids)
}

func (c *client) awaitMore(count int) *client {
	c.s.Helper()
	before := c.count()
	testbroker.Eventually(c.s, "a client gets further", func() bool { return c.count() >= before+count })
	return c
}

func (c *client) stop() []string {
	c.cancel()
	<-c.done
	return c.ids
}

// publisher sends with confirms and without the mandatory flag, as most applications do.
func (s *scene) publisher(exchange, key string, pause time.Duration) *client {
	sent := 0
	return s.connect(func(ctx context.Context, c *client, channel *amqp.Channel) {
		for err := channel.Confirm(false); err == nil && ctx.Err() == nil; time.Sleep(pause) {
			sent++
			id := fmt.Sprint(exchange, "/", key, "-", sent)
			var receipt *amqp.DeferredConfirmation
			receipt, err = channel.PublishWithDeferredConfirm(exchange, key, false, false, amqp.Publishing{Body: []byte(id), DeliveryMode: amqp.Persistent})
			if err != nil {
				return
			}
			// A queue that is deleted under a publish may never answer it.
			wait, cancel := context.WithTimeout(ctx, 20*time.Second)
			confirmed, _ := receipt.WaitContext(wait)
			cancel()
			if confirmed {
				c.note(id)
			}
		}
	}).awaitMore(1)
}

// consumer calls prepare, if there is one, each time before it subscribes.
func (s *scene) consumer(queue string, prefetch int, pause time.Duration, prepare func(*amqp.Channel) error) *client {
	return s.connect(func(ctx context.Context, c *client, channel *amqp.Channel) {
		if prepare != nil && prepare(channel) != nil || channel.Qos(prefetch, 0, false) != nil {
			return
		}
		deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
		for err == nil {
			select {
			case delivery, open := <-deliveries:
				if !open {
					return
				}
				time.Sleep(pause)
				c.note(string(delivery.Body))
				err = delivery.Ack(false)
			case <-ctx.Done():
				return
			}
		}
	})
}

// hold takes that many messages, and acknowledges none. Closing the connection puts them back.
func (s *scene) hold(queue string, count int) *amqp.Connection {
	s.Helper()
	connection := s.admin.Dial(s, s.vhost)
	channel, err := connection.Channel()
	s.ok(err)
	s.ok(channel.Qos(count, 0, false))
	deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
	s.ok(err)
	for range count {
		<-deliveries
	}
	return connection
}

// takeIDsAfter stops a publisher that is seen to work, and gives what arrived and what it had confirmed.
func (s *scene) takeIDsAfter(publisher *client, queues ...string) (got, confirmed []string) {
	s.Helper()
	confirmed = publisher.awaitMore(3).stop()
	return s.takeIDs(queues...), confirmed
}
