package soak

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	amqp10 "github.com/Azure/go-amqp"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

// readPatience is how long a queue may take to answer.
const readPatience = 30 * time.Second

// collector empties the queues into the ledger once the traffic has stopped. It never requeues,
// which would use up deliveries.
type collector struct {
	*play
	// subscriptions are by queue. Each stays until the collector is closed or its node dies.
	subscriptions map[string]subscription
	// silent has the queues that did not answer in time, which are not asked again.
	silent map[string]error
}

// subscription is a consumer with a connection of its own, so that a broken queue harms no other.
type subscription struct {
	ended chan struct{}
	stop  func()
}

func (s subscription) isLive() bool {
	select {
	case <-s.ended:
		return false
	default:
		return s.ended != nil
	}
}

func (p *play) newCollector() *collector {
	return &collector{play: p, subscriptions: map[string]subscription{}, silent: map[string]error{}}
}

func (c *collector) close() {
	for _, s := range c.subscriptions {
		s.stop()
		<-s.ended
	}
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
	var errs []error
	for _, queue := range c.history.queues {
		errs = append(errs, c.read(ctx, c.vhost, queue))
	}
	if c.link != nil && c.link.leadsOut() {
		errs = append(errs, c.read(ctx, c.farVhost, farQueue))
	}
	return errors.Join(errs...)
}

// read uses the fastest way that shows all the queue's messages whole.
func (c *collector) read(ctx context.Context, vhost, queue string) error {
	err := c.silent[queue]
	switch {
	case err != nil, c.subscriptions[queue].isLive():
	case c.hasAMQP10():
		err = c.subscribeOverAMQP10(ctx, queue)
	case c.needsHTTP(queue):
		err = c.get(ctx, vhost, queue)
	default:
		err = c.subscribeOverAMQP091(ctx, vhost, queue)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		c.silent[queue] = err
	}
	if err != nil {
		return fmt.Errorf("queue %s: %w", queue, err)
	}
	return nil
}

func (c *collector) needsHTTP(queue string) bool {
	getsAnything := queue == deadQueue || queue == farQueue || isTemporary(queue)
	return slices.ContainsFunc(c.streams, func(s *stream) bool {
		return s.kind.needsHTTP() && (getsAnything || c.model.mayReach(s.to, c.oldName(queue)))
	})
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

// readAhead is the prefetch of a subscription.
const readAhead = 200

func (c *collector) subscribeOverAMQP091(ctx context.Context, vhost, queue string) error {
	connection, err := c.dial(vhost)
	if err != nil {
		return err
	}
	s := subscription{ended: make(chan struct{}), stop: func() { hangUp(connection) }}
	bounded, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	stopWatching := context.AfterFunc(bounded, s.stop)
	defer stopWatching()
	deliveries, err := startConsuming(connection, queue, readAhead)
	if err != nil {
		s.stop()
		return cmp.Or(bounded.Err(), err)
	}
	c.subscriptions[queue] = s
	go func() {
		defer close(s.ended)
		defer s.stop()
		for delivery := range deliveries {
			c.ledger.see(queue, arrivalOfDelivery(delivery))
			_ = delivery.Ack(false)
		}
	}()
	return nil
}

func (c *collector) subscribeOverAMQP10(ctx context.Context, queue string) error {
	bounded, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	connection, session, err := c.dialAMQP10(bounded)
	if err != nil {
		return err
	}
	s := subscription{ended: make(chan struct{}), stop: func() { _ = connection.Close() }}
	receiver, err := session.NewReceiver(bounded, "/queues/"+url.PathEscape(queue), &amqp10.ReceiverOptions{Credit: readAhead})
	if err != nil {
		s.stop()
		return err
	}
	c.subscriptions[queue] = s
	go func() {
		defer close(s.ended)
		defer s.stop()
		for {
			m, err := receiver.Receive(ctx, nil)
			if err != nil {
				return
			}
			c.ledger.see(queue, arrivalOfAMQP10(m))
			_ = receiver.AcceptMessage(ctx, m)
		}
	}()
	return nil
}
