package mover

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
)

// InletName is the private exchange through which a job reaches a queue. The job deletes it
// when it ends. The name is fixed, so that the next job clears up after one that was killed.
func InletName(prefix, queue string) string {
	return fmt.Sprintf("%sinlet.%.8x", prefix, sha256.Sum256([]byte(queue)))
}

// ProbeName is a private exchange that a job may declare for a moment, and leaves only if it is killed.
func ProbeName(prefix string) string { return prefix + "probe" }

// declareInlet makes the exchange its own alternate. That overrides any policy's, which would turn a return into a confirm.
func declareInlet(channel *amqp.Channel, name string) error {
	return channel.ExchangeDeclare(name, amqp.ExchangeFanout, true, false, false, false, amqp.Table{setting.AlternateExchange: name})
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
	// mayUseDefaultExchange asks the broker once.
	mayUseDefaultExchange func() (bool, error)
}

type destination struct{ queue, exchange string }

func destinationOf(m *Message) destination {
	if m.Queue != "" {
		return destination{queue: m.Queue}
	}
	return destination{exchange: m.Exchange}
}

type entrance struct {
	exchange string
	open     bool
}

func newPublisher(connection *amqp.Connection, inletPrefix string) (*publisher, error) {
	p := &publisher{connection: connection, inletPrefix: inletPrefix, destinations: map[destination]entrance{}}
	p.mayUseDefaultExchange = sync.OnceValues(func() (bool, error) { return tryDefaultExchange(connection) })
	return p, p.reopen()
}

// reopen opens a channel unless one is open.
func (p *publisher) reopen() error {
	if p.channel != nil && !p.channel.IsClosed() {
		return nil
	}
	channel, err := p.connection.Channel()
	if err != nil {
		return err
	}
	p.channel = channel
	p.returns = channel.NotifyReturn(make(chan amqp.Return, MaxBatch))
	p.closed = channel.NotifyClose(make(chan *amqp.Error, 1))
	return channel.Confirm(false)
}

// publish gives no receipt if the destination is missing.
func (p *publisher) publish(ctx context.Context, m *Message) (exchange string, receipt *amqp.DeferredConfirmation, err error) {
	way, err := p.entranceFor(m)
	if err != nil || !way.open {
		return way.exchange, nil, err
	}
	err = m.withBody(func() (err error) {
		receipt, err = p.channel.PublishWithDeferredConfirmWithContext(ctx, way.exchange, m.Key, true, false, m.Publishing)
		return err
	})
	return way.exchange, receipt, err
}

// entranceFor gives a message that goes by name its key.
func (p *publisher) entranceFor(m *Message) (entrance, error) {
	if m.ByName && len(facts.ExtraKeys(m.Headers)) == 0 {
		allowed, err := p.mayUseDefaultExchange()
		if err != nil {
			return entrance{}, err
		}
		if allowed {
			m.Key = m.Queue
			return entrance{"", true}, nil
		}
	}
	return p.entrance(destinationOf(m))
}

// tryDefaultExchange publishes in a transaction that it takes back. The broker checks the permission all the same.
func tryDefaultExchange(connection *amqp.Connection) (allowed bool, err error) {
	spare, err := connection.Channel()
	if err != nil {
		return false, err
	}
	defer spare.Close()
	closed := spare.NotifyClose(make(chan *amqp.Error, 1))
	if err := spare.Tx(); err != nil {
		return false, err
	}
	err = cmp.Or(spare.Publish("", facts.OwnPrefix+"nothing", false, false, amqp.Publishing{}), spare.TxRollback())
	if spare.IsClosed() {
		if reason := <-closed; reason != nil && reason.Code == amqp.AccessRefused {
			return false, nil
		}
	}
	return err == nil, err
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
		err = declareInlet(spare, exchange)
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

func (p *publisher) close() {
	var inlets []string
	for to, way := range p.destinations {
		if to.queue != "" && way.exchange != "" {
			inlets = append(inlets, way.exchange)
		}
	}
	deleteExchanges(p.connection, inlets...)
	_ = p.channel.Close()
}

// deleteExchanges does what it can. A private exchange that stays behind routes nothing, as nobody publishes to it.
func deleteExchanges(connection *amqp.Connection, names ...string) {
	spare, err := connection.Channel()
	if err != nil {
		return
	}
	defer spare.Close()
	for _, name := range names {
		_ = spare.ExchangeDelete(name, false, false)
	}
}
