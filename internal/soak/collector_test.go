package soak

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	amqp10 "github.com/Azure/go-amqp"

	"github.com/rmqtopo/rmqtopo/internal/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

// collector empties the queues into the ledger once the traffic has stopped. It never requeues,
// which would use up deliveries. It reads through the management API, which shows any AMQP 0-9-1
// message whole, or over AMQP 1.0 in a round that has such messages.
type collector struct {
	*play
	connection *amqp10.Conn
	session    *amqp10.Session
	attached   map[string]bool
	receivers  sync.WaitGroup
	// silent has the queues that did not answer in time, which are not asked again.
	silent map[string]error
}

// readPatience is how long a queue may take to answer.
const readPatience = 30 * time.Second

// connect opens the AMQP 1.0 session, anew if a node's death has ended it.
func (c *collector) connect(ctx context.Context) (err error) {
	if c.connection != nil && !isClosed(c.connection.Done()) {
		return nil
	}
	c.attached = map[string]bool{}
	c.connection, c.session, err = c.dialAMQP10(ctx)
	return err
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func (c *collector) close() {
	if c.connection != nil {
		_ = c.connection.Close()
	}
	c.receivers.Wait()
}

// listedQueue is a queue as the management API lists it. Its count can be seconds old.
type listedQueue struct {
	Name      string
	Exclusive bool
	Messages  int
}

// listQueues leaves out the queues that belong to a connection or a link.
func (p *play) listQueues(ctx context.Context) ([]listedQueue, error) {
	var all, listed []listedQueue
	err := p.broker.Request(ctx, http.MethodGet, testbroker.Path("queues", p.vhost)+"?disable_stats=true&enable_queue_totals=true", nil, &all)
	for _, queue := range all {
		if !queue.Exclusive && !strings.HasPrefix(queue.Name, federationPrefix) {
			listed = append(listed, queue)
		}
	}
	return listed, err
}

const federationPrefix = "federation: "

// collect makes one pass over the queues. No node may be harmed meanwhile, as a message that
// is taken through the management API is gone before the answer comes.
func (c *collector) collect(ctx context.Context) error {
	take := c.get
	if c.hasAMQP10() {
		take = c.attach
		if err := c.connect(ctx); err != nil {
			return err
		}
	}
	var errs []error
	for _, queue := range c.history.queues {
		err := c.silent[queue]
		if err == nil {
			err = take(ctx, c.vhost, queue)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			c.silent[queue] = err
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("queue %s: %w", queue, err))
		}
	}
	if c.link != nil && c.link.leadsOut() {
		errs = append(errs, c.get(ctx, c.farVhost, farQueue))
	}
	return errors.Join(errs...)
}

func (c *collector) get(ctx context.Context, vhost, queue string) error {
	const batch = 50
	request := topology.Table{"count": batch, "ackmode": "ack_requeue_false", "encoding": "base64"}
	for {
		var messages []struct {
			Key        string `json:"routing_key"`
			Payload    []byte
			Properties properties
		}
		bounded, cancel := context.WithTimeout(ctx, readPatience)
		err := c.broker.Request(bounded, http.MethodPost, testbroker.Path("queues", vhost, queue, "get"), request, &messages)
		cancel()
		for _, m := range messages {
			c.ledger.see(queue, arrivalWith(m.Payload, m.Key, m.Properties))
		}
		if err != nil || len(messages) < batch {
			return err
		}
	}
}

// attach starts a receiver that stays until the collector is closed.
func (c *collector) attach(ctx context.Context, _, queue string) error {
	if c.attached[queue] {
		return nil
	}
	bounded, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	receiver, err := c.session.NewReceiver(bounded, "/queues/"+url.PathEscape(queue), &amqp10.ReceiverOptions{Credit: 500})
	if err != nil {
		return err
	}
	c.attached[queue] = true
	c.receivers.Go(func() {
		for {
			m, err := receiver.Receive(ctx, nil)
			if err != nil {
				return
			}
			c.ledger.see(queue, arrivalOfAMQP10(m))
			_ = receiver.AcceptMessage(ctx, m)
		}
	})
	return nil
}
