package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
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
// dialling. A port that cannot be reached gives a [ConnectionError].
func (w *Writer) DialAMQP(ctx context.Context, vhost string, options AMQPOptions) (connection *amqp.Connection, err error) {
	address, err := w.amqpAddress(ctx)
	if err != nil {
		return nil, err
	}
	// The library reports a connection that is cut during the handshake as a refused login or
	// vhost, so a refusal is believed only when it is repeated.
	for range 2 {
		err = Retry(ctx, func() error {
			connection, err = w.client.dial(ctx, address, w.client.amqpLogin(), vhost, options)
			return err
		})
		if !errors.Is(err, amqp.ErrVhost) && !errors.Is(err, amqp.ErrCredentials) {
			break
		}
	}
	return connection, err
}

func (s *settings) amqpLogin() amqp.PlainAuth {
	login := amqp.PlainAuth{Username: s.username, Password: s.password}
	if s.amqp != nil && s.amqp.User != nil {
		login.Username = s.amqp.User.Username()
		if password, ok := s.amqp.User.Password(); ok {
			login.Password = password
		}
	}
	return login
}

// amqpAddress has no credentials. It never derives a plain connection from an encrypted one.
func (w *Writer) amqpAddress(ctx context.Context) (*url.URL, error) {
	if given := w.client.amqp; given != nil {
		return &url.URL{Scheme: given.Scheme, Host: given.Host}, nil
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

func (c *client) dial(ctx context.Context, address *url.URL, login amqp.PlainAuth, vhost string, options AMQPOptions) (*amqp.Connection, error) {
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName(cmp.Or(options.Name, "rmqtopo"))
	var socket net.Conn
	detach := func() bool { return true }
	connection, err := amqp.DialConfig(address.String(), amqp.Config{
		SASL: []amqp.Authentication{&login}, Vhost: vhost, Properties: properties, Locale: "en_US",
		Heartbeat: cmp.Or(options.Heartbeat, defaultHeartbeat), TLSClientConfig: c.tls.Clone(),
		Dial: func(network, host string) (_ net.Conn, err error) {
			if socket, err = (&net.Dialer{Timeout: c.timeout}).DialContext(ctx, network, host); err != nil {
				return nil, err
			}
			detach = context.AfterFunc(ctx, func() { _ = socket.Close() })
			// The library lifts this deadline once the handshake is over.
			return socket, socket.SetDeadline(time.Now().Add(c.timeout))
		},
	})
	if detach() && err == nil {
		return connection, nil
	}
	if socket != nil {
		_ = socket.Close()
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, amqp.ErrCredentials):
		return nil, fmt.Errorf("%s refused the login: check the password of user %q: %w", address, login.Username, err)
	case errors.Is(err, amqp.ErrVhost), IsAMQP(err, amqp.NotAllowed):
		return nil, fmt.Errorf("%s refused vhost %q: it must exist, and user %q needs permissions in it: %w", address, vhost, login.Username, err)
	}
	return nil, &ConnectionError{address.String(), err}
}
