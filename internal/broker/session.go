package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// hangUpGrace lets work that sees its context end acknowledge what it has finished.
const hangUpGrace = 3 * time.Second

// WithAMQP runs work on a connection of its own. The AMQP library ignores contexts, so the
// connection is cut shortly after ctx ends. If the connection breaks, the error is a
// [ConnectionError], which [Retry] repeats.
func (w *Writer) WithAMQP(ctx context.Context, vhost, name string, work func(*amqp.Connection) error) error {
	connection, err := w.DialAMQP(ctx, vhost, AMQPOptions{Name: name})
	if err != nil {
		return err
	}
	address := connection.RemoteAddr().String()
	defer func() { _ = connection.CloseDeadline(time.Now().Add(hangUpGrace)) }()
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(hangUpGrace, func() { _ = connection.CloseDeadline(time.Now()) })
	})()

	err = work(connection)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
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
	return ok && reply.Code == code
}

// Depth is a queue as a passive declare sees it: up to date, but blind to messages
// that are unacknowledged or held back for dead-lettering.
type Depth struct{ Ready, Consumers int64 }

// QueueDepth asks on a channel of its own, as a refusal closes the channel.
// A missing queue is [ErrNotFound].
func QueueDepth(connection *amqp.Connection, name string) (Depth, error) {
	channel, err := connection.Channel()
	if err != nil {
		return Depth{}, err
	}
	defer channel.Close()
	queue, err := channel.QueueDeclarePassive(name, false, false, false, false, nil)
	// A queue whose node is down gives the same code, in other words.
	if IsAMQP(err, amqp.NotFound) && strings.Contains(err.Error(), "NOT_FOUND - no queue") {
		return Depth{}, fmt.Errorf("queue %q: %w", name, ErrNotFound)
	}
	return Depth{int64(queue.Messages), int64(queue.Consumers)}, err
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
