package broker

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	amqp10 "github.com/Azure/go-amqp"

	"github.com/rmqtopo/rmqtopo/internal/broker/verbatim"
)

// AMQP10 is a session on a connection of its own. RabbitMQ speaks AMQP 1.0 on the usual port from 4.0.
// Its messages are those of [verbatim.NewAMQP10].
type AMQP10 struct {
	*amqp10.Session
	connection *amqp10.Conn
	address    string
	// sessions are those that [AMQP10.BeginAnother] has begun. giveBack is set on a connection from a [Reserve].
	sessions []*amqp10.Session
	giveBack func()
}

// DialAMQP10 connects to a vhost. The context bounds only the dialling.
func (w *Writer) DialAMQP10(ctx context.Context, vhost, name string) (*AMQP10, error) {
	if reserve := w.reserve.Load(); reserve != nil {
		return reserve.beginAMQP10(ctx)
	}
	address, err := w.amqpAddress(ctx)
	if err != nil {
		return nil, err
	}
	login, err := w.client.amqpLogin()
	if err != nil {
		return nil, err
	}
	a := &AMQP10{address: address.String()}
	socket, err := w.client.openSocket(ctx, address, vhost)
	if err != nil {
		return nil, a.Explain(ctx, err)
	}
	limited, cancel := context.WithTimeout(ctx, w.client.timeout)
	defer cancel()
	defer context.AfterFunc(limited, func() { _ = socket.Close() })()
	a.connection, err = amqp10.NewConn(limited, verbatim.NewAMQP10(socket), &amqp10.ConnOptions{
		SASLType: amqp10.SASLTypePlain(login.Username, login.Password), HostName: "vhost:" + vhost,
		ContainerID: name, Properties: map[string]any{"connection_name": name, socketProperty: socket.id},
	})
	if err == nil {
		a.Session, err = a.connection.NewSession(limited, nil)
	}
	if err != nil {
		_ = socket.Close()
		return nil, a.Explain(ctx, fmt.Errorf("opening AMQP 1.0: %w", err))
	}
	return a, nil
}

// BeginAnother goes on in a new session, and leaves the links of the last one as they are.
func (a *AMQP10) BeginAnother(ctx context.Context) (err error) {
	a.Session, err = a.connection.NewSession(ctx, nil)
	if err == nil {
		a.sessions = append(a.sessions, a.Session)
	}
	return a.Explain(ctx, err)
}

// Close puts back what has not been settled.
func (a *AMQP10) Close() {
	if a.giveBack != nil {
		a.giveBack()
		return
	}
	_ = a.connection.Close()
}

// Explain makes a [ConnectionError] of any error that is not the broker's refusal.
func (a *AMQP10) Explain(ctx context.Context, err error) error {
	reply, refused := errors.AsType[*amqp10.Error](err)
	if refused {
		err = refusal10{reply}
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case refused && strings.Contains(err.Error(), "connection limit"):
		return fmt.Errorf("%w: raise max-connections, or wait until clients leave: %w", ErrConnectionLimit, err)
	case refused && !IsAMQP10(err, amqp10.ErrCondConnectionForced):
		return err
	}
	return &ConnectionError{a.address, err}
}

// refusal10 reads as a sentence, where the library prints its fields.
type refusal10 struct{ reply *amqp10.Error }

func (r refusal10) Error() string {
	return fmt.Sprintf("%s (%s)", r.reply.Description, r.reply.Condition)
}
func (r refusal10) Unwrap() error { return r.reply }

// IsAMQP10 reports whether the broker answered with that condition.
func IsAMQP10(err error, condition amqp10.ErrCond) bool {
	reply, ok := errors.AsType[*amqp10.Error](err)
	return ok && reply.Condition == condition
}

// QueueAddress is where AMQP 1.0 receives from a queue.
func QueueAddress(queue string) string { return "/queues/" + escapeAddress(queue) }

// ExchangeAddress is where AMQP 1.0 publishes with a routing key.
func ExchangeAddress(exchange, key string) string {
	if exchange == "" {
		return QueueAddress(key)
	}
	return "/exchanges/" + escapeAddress(exchange) + "/" + escapeAddress(key)
}

func escapeAddress(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

func (w *Writer) subscribeOverAMQP10(ctx context.Context, vhost, name string) error {
	a, err := w.DialAMQP10(ctx, vhost, "rmqtopo probe")
	if err != nil {
		return err
	}
	defer a.Close()
	ctx, cancel := awaitingAnswer(ctx, name)
	defer cancel()
	receiver, err := a.NewReceiver(ctx, QueueAddress(name), &amqp10.ReceiverOptions{Credit: -1})
	switch {
	case IsAMQP10(err, amqp10.ErrCondUnauthorizedAccess):
		return nil
	case IsAMQP10(err, amqp10.ErrCondNotFound):
		return fmt.Errorf("queue %q: %w", name, ErrNotFound)
	case err != nil:
		return a.Explain(ctx, err)
	}
	return a.Explain(ctx, receiver.Close(ctx))
}
