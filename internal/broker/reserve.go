package broker

import (
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

// Reserve is connections that are opened ahead of a time in which the vhost takes no new ones.
type Reserve struct {
	w     *Writer
	vhost string
	// Each channel has the connections that are not lent out.
	plain  chan *amqp.Connection
	native chan *AMQP10
}

// Reserve opens the shared connection, and size more of each protocol that the broker speaks.
func (w *Writer) Reserve(ctx context.Context, vhost string, size int) (*Reserve, error) {
	r := &Reserve{w: w, vhost: vhost, plain: make(chan *amqp.Connection, size), native: make(chan *AMQP10, size)}
	_, err := w.sharedConnection(ctx, vhost)
	for i := 0; i < size && err == nil; i++ {
		err = r.grow(ctx)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func (r *Reserve) grow(ctx context.Context) error {
	const name = "rmqtopo reserve"
	connection, err := r.w.DialAMQP(ctx, r.vhost, AMQPOptions{Name: name})
	if err != nil {
		return err
	}
	r.plain <- connection
	overview, err := r.w.Overview(ctx)
	if err != nil || !facts.NativeAMQP10.In(overview.Version) {
		return err
	}
	native, err := r.w.DialAMQP10(ctx, r.vhost, name)
	if err == nil {
		r.native <- native
	}
	return err
}

// Use has [Writer.WithAMQP] and [Writer.DialAMQP10] borrow from the reserve until it is closed.
// Their work must close its channels.
func (r *Reserve) Use() { r.w.reserve.Store(r) }

// Close comes when nothing is lent out.
func (r *Reserve) Close() {
	r.w.reserve.CompareAndSwap(r, nil)
	for len(r.plain) > 0 {
		_ = (<-r.plain).CloseDeadline(time.Now().Add(hangUpGrace))
	}
	for len(r.native) > 0 {
		(<-r.native).Close()
	}
}

func borrow[T any](ctx context.Context, idle chan T) (connection T, err error) {
	select {
	case connection = <-idle:
		return connection, nil
	case <-ctx.Done():
		return connection, context.Cause(ctx)
	}
}

func (r *Reserve) withAMQP(ctx context.Context, work func(*amqp.Connection) error) error {
	connection, err := borrow(ctx, r.plain)
	if err != nil {
		return err
	}
	defer func() { r.plain <- connection }()
	return runOn(ctx, connection, work)
}

// beginAMQP10 gives sessions of their own on a reserved connection.
func (r *Reserve) beginAMQP10(ctx context.Context) (*AMQP10, error) {
	reserved, err := borrow(ctx, r.native)
	if err != nil {
		return nil, err
	}
	borrowed := &AMQP10{connection: reserved.connection, address: reserved.address}
	borrowed.giveBack = func() {
		ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), hangUpGrace)
		defer cancel()
		for _, session := range borrowed.sessions {
			// A session that does not end would keep its messages.
			if errors.Is(session.Close(ending), context.DeadlineExceeded) {
				reserved.Close()
			}
		}
		r.native <- reserved
	}
	if err := borrowed.BeginAnother(ctx); err != nil {
		borrowed.Close()
		return nil, err
	}
	return borrowed, nil
}
