package mover

import (
	"context"
	"crypto/sha256"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
)

// InletName is the private exchange through which a job reaches a queue. The job deletes it
// when it ends. The name is fixed, so that the next job clears up after one that was killed.
func InletName(prefix, queue string) string {
	return fmt.Sprintf("%sinlet.%.8x", prefix, sha256.Sum256([]byte(queue)))
}

// publisher publishes as mandatory and with confirms.
type publisher struct {
	connection  *amqp.Connection
	channel     *amqp.Channel
	returns     chan amqp.Return
	closed      chan *amqp.Error
	inletPrefix string
	// destinations are those that have been looked up.
	destinations map[destination]entrance
}

type destination struct{ queue, exchange string }

type entrance struct {
	exchange string
	open     bool
}

func newPublisher(connection *amqp.Connection, inletPrefix string) (*publisher, error) {
	channel, err := connection.Channel()
	if err != nil {
		return nil, err
	}
	return &publisher{
		connection: connection, channel: channel, inletPrefix: inletPrefix,
		returns:      channel.NotifyReturn(make(chan amqp.Return, MaxBatch)),
		closed:       channel.NotifyClose(make(chan *amqp.Error, 1)),
		destinations: map[destination]entrance{},
	}, channel.Confirm(false)
}

// publish gives no receipt if the destination is missing.
func (p *publisher) publish(ctx context.Context, m *Message) (exchange string, receipt *amqp.DeferredConfirmation, err error) {
	to := destination{exchange: m.Exchange}
	if m.Queue != "" {
		to = destination{queue: m.Queue}
	}
	way, err := p.entrance(to)
	if err != nil || !way.open {
		return way.exchange, nil, err
	}
	receipt, err = p.channel.PublishWithDeferredConfirmWithContext(ctx, way.exchange, m.Key, true, false, m.Publishing)
	return way.exchange, receipt, err
}

func (p *publisher) entrance(to destination) (way entrance, err error) {
	way, known := p.destinations[to]
	if !known {
		way, err = p.findEntrance(to)
		p.destinations[to] = way
	}
	return way, err
}

// findEntrance uses a spare channel, since naming something that is missing closes the channel.
func (p *publisher) findEntrance(to destination) (entrance, error) {
	if to == (destination{}) {
		return entrance{"", true}, nil
	}
	spare, err := p.connection.Channel()
	if err != nil {
		return entrance{}, err
	}
	defer spare.Close()
	exchange := to.exchange
	if to.queue == "" {
		err = spare.ExchangeDeclarePassive(exchange, amqp.ExchangeFanout, false, false, false, false, nil)
	} else {
		exchange = InletName(p.inletPrefix, to.queue)
		// As its own alternate exchange it overrides any policy's, which would turn a return into a confirm.
		err = spare.ExchangeDeclare(exchange, amqp.ExchangeFanout, true, false, false, false, amqp.Table{"alternate-exchange": exchange})
		if err == nil {
			err = spare.QueueBind(to.queue, "", exchange, false, nil)
		}
	}
	if broker.IsAMQP(err, amqp.NotFound) {
		return entrance{exchange, false}, nil
	}
	return entrance{exchange, err == nil}, err
}

// takeReturns gives the returns so far, and the reason if the channel has closed.
func (p *publisher) takeReturns() (returns []amqp.Return, broken error) {
	for len(p.returns) > 0 {
		returns = append(returns, <-p.returns)
	}
	if !p.channel.IsClosed() {
		return returns, nil
	}
	if reason := <-p.closed; reason != nil {
		return returns, fmt.Errorf("publishing: %w", reason)
	}
	return returns, amqp.ErrClosed
}

// close deletes the inlets if it can. One that stays behind routes nothing, as nobody publishes to it.
func (p *publisher) close() {
	spare, err := p.connection.Channel()
	if err != nil {
		return
	}
	for to, way := range p.destinations {
		if to.queue != "" && way.exchange != "" {
			_ = spare.ExchangeDelete(way.exchange, false, false)
		}
	}
}
