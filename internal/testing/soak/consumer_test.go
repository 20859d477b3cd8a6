package soak

import (
	"context"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/topology"
)

// consume subscribes again whenever it is cancelled or cut off, until the context ends.
// It calls subscribed each time. It tries the two names of a renamed queue in turn.
func (p *play) consume(ctx context.Context, c *consumer, subscribed func()) {
	current, name := *c, c.queue
	for ctx.Err() == nil {
		err := p.subscribe(ctx, current, name, subscribed)
		switch {
		case err != nil && name == c.queue:
			name = p.newName(c.queue)
			sleep(ctx, 500*time.Millisecond)
		case err != nil, current.habit == restarts:
			name = c.queue
			sleep(ctx, 500*time.Millisecond)
			sleep(ctx, 500*time.Millisecond)
		case current.habit == holds:
			current.habit = keepsUp
			current.stay = 0
			// So that the end of a later subscription can explain the loss of one message at most.
			current.prefetch = 1
		}
	}
}

// subscribe consumes over one connection, and leaves unacknowledged what it has not dealt with.
// It returns an error only if it could not subscribe.
func (p *play) subscribe(ctx context.Context, c consumer, name string, subscribed func()) error {
	connection, err := p.dial(p.vhost)
	if err != nil {
		return err
	}
	defer hangUp(connection)
	// A call to a queue that is down can hang for longer than the round lasts.
	stopWatching := context.AfterFunc(ctx, func() { hangUp(connection) })
	defer stopWatching()
	if c.declares != declaresNothing {
		p.declareAndBind(connection, c)
	}
	deliveries, err := startConsuming(connection, name, c.prefetch)
	if err != nil {
		return err
	}
	p.ledger.countSubscription(c.queue)
	subscribed()
	var leave <-chan time.Time
	if c.stay > 0 {
		leave = time.After(c.stay)
	}
	for {
		select {
		case delivery, open := <-deliveries:
			if !open {
				return nil
			}
			p.handle(ctx, c, delivery)
		case <-leave:
			return nil
		}
	}
}

// handle ignores the errors of its answers: the message then comes again.
func (p *play) handle(ctx context.Context, c consumer, delivery amqp.Delivery) {
	if c.habit == holds || !sleep(ctx, c.pause) {
		return
	}
	mayReject := c.habit == rejects || c.habit == retries && delivery.Headers[firstDeathHeader] == nil
	if mayReject && strings.ContainsAny(lastCharacter(idOf(delivery.Body)), "037") {
		_ = delivery.Reject(false)
		return
	}
	p.ledger.see(c.queue, arrivalOfDelivery(delivery))
	_ = delivery.Ack(false)
}

func lastCharacter(text string) string { return text[max(0, len(text)-1):] }

// declareAndBind does what many applications do as they connect. It makes only the bindings that
// both topologies have. A declaration of the other form fails, and the consumer goes on without it.
func (p *play) declareAndBind(connection *amqp.Connection, c consumer) {
	vhost := p.model.newVhost
	if c.declares == declaresOld {
		vhost = p.model.oldVhost
	}
	queue := topology.Resolve(vhost).Queue(c.queue)
	channel, err := connection.Channel()
	if err != nil {
		return
	}
	defer channel.Close()
	if _, err := channel.QueueDeclare(c.queue, true, false, false, false, amqp.Table(queue.BrokerArguments(p.version))); err != nil {
		return
	}
	for _, binding := range queue.Bindings {
		same := func(other *topology.Binding) bool { return other.ID() == binding.ID() }
		if slices.ContainsFunc(p.model.oldVhost.Bindings, same) && slices.ContainsFunc(p.model.newVhost.Bindings, same) {
			_ = channel.QueueBind(c.queue, binding.Key, binding.Source, false, amqp.Table(binding.Arguments))
		}
	}
}
