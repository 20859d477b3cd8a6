package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker/verbatim"
)

const (
	standardAMQPPort  = 5672
	standardAMQPSPort = 5671
	defaultHeartbeat  = 10 * time.Second
)

// AMQPOptions describe one connection.
type AMQPOptions struct {
	// Name is shown in the broker's list of connections.
	Name string
	// Heartbeat is ten seconds if zero.
	Heartbeat time.Duration
}

// DialAMQP connects to a vhost, with no automatic recovery. The context bounds only the
// dialling. A port that cannot be reached gives a [ConnectionError]. A delivery keeps all its
// properties and headers when it is published again; see [verbatim.AMQP091].
func (w *Writer) DialAMQP(ctx context.Context, vhost string, options AMQPOptions) (connection *amqp.Connection, err error) {
	address, err := w.amqpAddress(ctx)
	if err != nil {
		return nil, err
	}
	// The library reports a connection that is cut during the handshake as a refused login or
	// vhost, so a refusal is believed only when it is repeated.
	for range 2 {
		err = Retry(ctx, func() error {
			connection, err = w.client.dial(ctx, address, vhost, options)
			return err
		})
		if !errors.Is(err, amqp.ErrVhost) && !errors.Is(err, amqp.ErrCredentials) {
			break
		}
	}
	return connection, err
}

// amqpAddress has no credentials. It never derives a plain connection from an encrypted one.
func (w *Writer) amqpAddress(ctx context.Context) (*url.URL, error) {
	if given := w.client.amqp; given != nil {
		standardPort := standardAMQPPort
		if given.Scheme == "amqps" {
			standardPort = standardAMQPSPort
		}
		return &url.URL{Scheme: given.Scheme, Host: net.JoinHostPort(given.Hostname(), cmp.Or(given.Port(), strconv.Itoa(standardPort)))}, nil
	}
	overview, err := w.Overview(ctx)
	if err != nil {
		return nil, err
	}
	plain, encrypted := overview.ports["amqp"], overview.ports["amqp/ssl"]
	scheme, port := "amqp", cmp.Or(plain, standardAMQPPort)
	if w.client.endpoint.Scheme == "https" || plain == 0 && encrypted != 0 {
		scheme, port = "amqps", cmp.Or(encrypted, standardAMQPSPort)
	}
	return &url.URL{Scheme: scheme, Host: net.JoinHostPort(w.client.endpoint.Hostname(), strconv.Itoa(port))}, nil
}

// openSocket does the TLS handshake too, so that [verbatim] can sit between that and the library.
func (c *client) openSocket(ctx context.Context, address *url.URL, vhost string) (*socket, error) {
	dialer := &net.Dialer{Timeout: c.timeout}
	dial := dialer.DialContext
	if address.Scheme == "amqps" {
		dial = (&tls.Dialer{NetDialer: dialer, Config: c.tls}).DialContext
	}
	connection, err := dial(ctx, "tcp", address.Host)
	if err != nil {
		return nil, err
	}
	return c.sockets.add(connection, vhost), nil
}

func (c *client) dial(ctx context.Context, address *url.URL, vhost string, options AMQPOptions) (*amqp.Connection, error) {
	connection, err := c.handshake(ctx, address, vhost, options)
	username := c.amqpAccount()
	switch {
	case err == nil:
		return connection, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, amqp.ErrCredentials) && c.amqpUsesToken():
		return nil, fmt.Errorf("%s refused the login: %s: %w", address, tokenAdvice, err)
	case errors.Is(err, amqp.ErrCredentials):
		return nil, fmt.Errorf("%s refused the login: check the password of user %q: %w", address, username, err)
	case IsAMQP(err, amqp.NotAllowed) && strings.Contains(err.Error(), "connection limit"):
		return nil, fmt.Errorf("%w of vhost %q, user %q or the node: raise max-connections, or wait until clients leave: %w", ErrConnectionLimit, vhost, username, err)
	case errors.Is(err, amqp.ErrVhost), IsAMQP(err, amqp.NotAllowed):
		return nil, fmt.Errorf("%s %w %q: it must exist, and user %q needs permissions in it: %w", address, ErrVhostRefused, vhost, username, err)
	}
	return nil, &ConnectionError{address.String(), err}
}

// Why a broker that was reached turns a connection away.
var (
	ErrConnectionLimit = errors.New("the broker takes no more connections under the limit")
	ErrVhostRefused    = errors.New("refused vhost")
)

func (c *client) handshake(ctx context.Context, address *url.URL, vhost string, options AMQPOptions) (*amqp.Connection, error) {
	login, err := c.amqpLogin()
	if err != nil {
		return nil, err
	}
	socket, err := c.openSocket(ctx, address, vhost)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	// The library lifts this deadline once the handshake is over.
	if err := socket.SetDeadline(time.Now().Add(c.timeout)); err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName(cmp.Or(options.Name, "rmqtopo"))
	properties[socketProperty] = socket.id
	wrapped := verbatim.NewAMQP091(socket)
	connection, err := amqp.Open(wrapped, amqp.Config{
		SASL: []amqp.Authentication{&login}, Vhost: vhost, Properties: properties, Locale: "en_US",
		Heartbeat: cmp.Or(options.Heartbeat, defaultHeartbeat), FrameSize: verbatim.LibraryFrameSize,
	})
	if err = cmp.Or(err, ctx.Err()); err != nil {
		_ = socket.Close()
		return nil, err
	}
	// The library splits the bodies that it sends by this size.
	connection.Config.FrameSize = wrapped.FrameSize()
	return connection, nil
}
