package broker

import (
	"context"
	"errors"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// hangUpGrace lets work that sees its context end acknowledge what it has finished.
const hangUpGrace = 3 * time.Second

// WithAMQP runs work on a connection of its own. The AMQP library ignores contexts, so the
// connection is cut shortly after ctx ends. If the connection breaks, the error is a
// [ConnectionError], which [Retry] repeats.
func (w *Writer) WithAMQP(ctx context.Context, vhost, name string, work func(*amqp.Connection) error) error {
	if reserve := w.reserve.Load(); reserve != nil {
		return reserve.withAMQP(ctx, work)
	}
	connection, err := w.DialAMQP(ctx, vhost, AMQPOptions{Name: name})
	if err != nil {
		return err
	}
	defer func() { _ = connection.CloseDeadline(time.Now().Add(hangUpGrace)) }()
	return runOn(ctx, connection, work)
}

// WithSharedAMQP is [Writer.WithAMQP] on the one connection that the writer keeps to the vhost,
// so that any number of workers stay within a limit on connections. The work must close its
// channels. It must not publish, since an alarm would then block the connection for all.
func (w *Writer) WithSharedAMQP(ctx context.Context, vhost string, work func(*amqp.Connection) error) error {
	connection, err := w.sharedConnection(ctx, vhost)
	if err != nil {
		return err
	}
	return runOn(ctx, connection, work)
}

// AfterGrace calls giveUp shortly after ctx ends, unless stop has been called by then.
func AfterGrace(ctx context.Context, giveUp func()) (stop func()) {
	stopped := make(chan struct{})
	detach := context.AfterFunc(ctx, func() {
		select {
		case <-stopped:
		case <-time.After(hangUpGrace):
			giveUp()
		}
	})
	return func() {
		detach()
		close(stopped)
	}
}

func runOn(ctx context.Context, connection *amqp.Connection, work func(*amqp.Connection) error) error {
	defer AfterGrace(ctx, func() { _ = connection.CloseDeadline(time.Now()) })()
	address := connection.RemoteAddr().String()
	err := work(connection)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case isSilence(err):
		return err
	case connection.IsClosed(), brokenSocket(err):
		return &ConnectionError{address, err}
	}
	return err
}

// brokenSocket recognises a failed write, which can come before the library notices the break.
func brokenSocket(err error) bool {
	_, failed := errors.AsType[*net.OpError](err)
	return failed || IsAMQP(err, amqp.FrameError)
}

// IsAMQP reports whether the broker answered with that AMQP reply code.
func IsAMQP(err error, code int) bool {
	reply, ok := errors.AsType[*amqp.Error](err)
	return ok && reply != nil && reply.Code == code
}

// Pause waits for that long, or until ctx ends.
func Pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// StatisticsInterval is the broker's default of five seconds between reports on a queue, with a margin.
const StatisticsInterval = 6 * time.Second
