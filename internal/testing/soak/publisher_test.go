package soak

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// confirmPatience is how long a publisher waits for the broker to answer.
const confirmPatience = 20 * time.Second

// sender publishes over one connection, and enters confirmations in the ledger.
type sender interface {
	send(ctx context.Context, m message) error
	// close waits for the confirmations that are due.
	close()
}

// publish sends the stream's live messages until the context ends. It connects again after any error.
func (p *play) publish(ctx context.Context, s *stream) {
	ticker := time.NewTicker(s.every)
	defer ticker.Stop()
	for sent := 0; s.most == 0 || sent < s.most; {
		to, err := p.newSender(ctx, s)
		for err == nil && ctx.Err() == nil && (s.most == 0 || sent < s.most) {
			err = to.send(ctx, p.ledger.open(s, asTraffic))
			sent++
			select {
			case <-ticker.C:
			case <-ctx.Done():
			}
		}
		if to != nil {
			to.close()
		}
		if !sleep(ctx, 200*time.Millisecond) {
			return
		}
	}
}

func (p *play) publishBacklog(ctx context.Context, s *stream) error {
	if s.backlog == 0 {
		return nil
	}
	to, err := p.newSender(ctx, s)
	if err != nil {
		return err
	}
	defer to.close()
	for range s.backlog {
		// A full queue may turn a message away, which only leaves it unconfirmed.
		_ = to.send(ctx, p.ledger.open(s, asBacklog))
	}
	return nil
}

func (p *play) newSender(ctx context.Context, s *stream) (sender, error) {
	switch {
	case s.kind.isAMQP10():
		return p.newAMQP10Sender(ctx, s.to)
	case s.kind.needsHTTP():
		return httpSender{p}, nil
	case s.to.far:
		return p.newChannelSender(p.farVhost)
	default:
		return p.newChannelSender(p.vhost)
	}
}

// channelSender does not wait for one confirmation before the next message, so that a slow
// broker does not make it any less steady.
type channelSender struct {
	*play
	connection *amqp.Connection
	channel    *amqp.Channel
	// confirms ends once every message has its answer, and returns once the channel has closed.
	confirms, returns sync.WaitGroup
}

func (p *play) newChannelSender(vhost string) (sender, error) {
	connection, err := p.dial(vhost)
	if err != nil {
		return nil, err
	}
	channel, err := connection.Channel()
	if err == nil {
		err = channel.Confirm(false)
	}
	if err != nil {
		hangUp(connection)
		return nil, err
	}
	s := &channelSender{play: p, connection: connection, channel: channel}
	returned := channel.NotifyReturn(make(chan amqp.Return, 16))
	s.returns.Go(func() {
		for r := range returned {
			p.ledger.markReturned(idOf(r.Body))
		}
	})
	return s, nil
}

func (s *channelSender) send(_ context.Context, m message) error {
	to := m.to
	if to.far {
		to = s.link.farAddress()
	}
	confirmation, err := s.channel.PublishWithDeferredConfirm(to.exchange, to.key, m.mandatory, false, m.publishing())
	if err != nil {
		return err
	}
	s.confirms.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), confirmPatience)
		defer cancel()
		if acknowledged, _ := confirmation.WaitContext(ctx); acknowledged {
			s.ledger.confirm(m.id)
		}
	})
	return nil
}

func (s *channelSender) close() {
	s.confirms.Wait()
	hangUp(s.connection)
	s.returns.Wait()
}

// httpSender uses the management API, which answers once the broker has confirmed.
type httpSender struct{ *play }

func (s httpSender) send(ctx context.Context, m message) error {
	request := struct {
		Key        string     `json:"routing_key"`
		Properties properties `json:"properties"`
		Payload    string     `json:"payload"`
		Encoding   string     `json:"payload_encoding"`
	}{m.to.key, m.properties(), base64.StdEncoding.EncodeToString(m.body()), "base64"}
	var answer struct{ Routed bool }
	err := s.broker.Request(ctx, http.MethodPost, testbroker.Path("exchanges", s.vhost, m.to.exchange, "publish"), request, &answer)
	if err == nil && answer.Routed {
		s.ledger.confirm(m.id)
	}
	return err
}

func (httpSender) close() {}

type amqp10Sender struct {
	ledger     *ledger
	connection *amqp10.Conn
	link       *amqp10.Sender
}

func (p *play) newAMQP10Sender(ctx context.Context, to address) (sender, error) {
	connection, session, err := p.dialAMQP10(ctx)
	if err != nil {
		return nil, err
	}
	link, err := session.NewSender(ctx, "/exchanges/"+url.PathEscape(to.exchange)+"/"+url.PathEscape(to.key), nil)
	if err != nil {
		return nil, errors.Join(err, connection.Close())
	}
	return amqp10Sender{p.ledger, connection, link}, nil
}

func (s amqp10Sender) send(ctx context.Context, m message) error {
	ctx, cancel := context.WithTimeout(ctx, confirmPatience)
	defer cancel()
	receipt, err := s.link.SendWithReceipt(ctx, m.asAMQP10(), nil)
	if err != nil {
		return err
	}
	state, err := receipt.Wait(ctx)
	if _, accepted := state.(*amqp10.StateAccepted); accepted {
		s.ledger.confirm(m.id)
	}
	return err
}

func (s amqp10Sender) close() { _ = s.connection.Close() }
