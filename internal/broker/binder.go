package broker

import (
	"context"
	"strconv"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/topology"
)

// binder keeps the shared connections, and the idle channels of [Writer.TryBindOverAMQP], by vhost.
type binder struct {
	mutex       sync.Mutex
	connections map[string]*amqp.Connection
	idle        map[string][]*amqp.Channel
}

func newBinder() *binder {
	return &binder{connections: map[string]*amqp.Connection{}, idle: map[string][]*amqp.Channel{}}
}

// PreferAMQP has the writer first try AMQP for the writes that an HTTP client must not leave half done:
// the broker kills a request whose client goes away, while a channel finishes its work. It is for
// callers who know that the port is open.
func (w *Writer) PreferAMQP() { w.prefersAMQP.Store(true) }

// tryOverAMQP leaves any failure for the management API to explain.
func (w *Writer) tryOverAMQP(ctx context.Context, vhost string, write func(*amqp.Channel) error) {
	if !w.prefersAMQP.Load() || ctx.Err() != nil {
		return
	}
	_ = w.WithSharedAMQP(ctx, vhost, func(connection *amqp.Connection) error {
		channel, err := connection.Channel()
		if err != nil {
			return err
		}
		defer channel.Close()
		return write(channel)
	})
}

// fitsAMQP is false where arguments could take other types than over HTTP, and so mean another binding.
func fitsAMQP(b *topology.Binding) bool {
	return len(b.Arguments) == 0 && max(len(b.Source), len(b.Destination), len(b.Key)) <= facts.MaxNameBytes
}

// tryUnbindOverAMQP is for a binding whose key may be a weight. Cut short, its removal would leave
// the destination on a consistent-hash ring, where it swallows its share once it is deleted.
func (w *Writer) tryUnbindOverAMQP(ctx context.Context, vhost string, b *topology.Binding) {
	if _, err := strconv.Atoi(b.Key); err != nil || !fitsAMQP(b) {
		return
	}
	w.tryOverAMQP(ctx, vhost, func(channel *amqp.Channel) error {
		if b.DestinationKind == topology.KindQueue {
			return channel.QueueUnbind(b.Destination, b.Key, b.Source, nil)
		}
		return channel.ExchangeUnbind(b.Destination, b.Key, b.Source, false, nil)
	})
}

// tryDeclareOverAMQP is for a replicated queue. Cut short, its declaration would leave it listed and dead.
func (w *Writer) tryDeclareOverAMQP(ctx context.Context, vhost string, q *topology.Queue, arguments topology.Table) {
	if q.Type == topology.Classic || len(q.Name) > facts.MaxNameBytes {
		return
	}
	w.tryOverAMQP(ctx, vhost, func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare(q.Name, q.Durable, q.AutoDelete, false, false, ToAMQP(arguments))
		return err
	})
}

// tryDeclareRingOverAMQP is for a consistent-hash exchange. Cut short, its declaration would leave it
// without a ring, and on Khepri its first binding would then be listed and route nothing.
func (w *Writer) tryDeclareRingOverAMQP(ctx context.Context, vhost string, e *topology.Exchange) {
	if e.Type != topology.ConsistentHash || len(e.Name) > facts.MaxNameBytes {
		return
	}
	w.tryOverAMQP(ctx, vhost, func(channel *amqp.Channel) error {
		return channel.ExchangeDeclare(e.Name, string(e.Type), e.Durable, e.AutoDelete, e.Internal, false, ToAMQP(e.Arguments))
	})
}

// tryDeleteExchangeOverAMQP is for any exchange. The broker marks the name while it deletes one, and ignores
// declarations of a marked name. A deletion that is cut short leaves the mark, until another one ends.
func (w *Writer) tryDeleteExchangeOverAMQP(ctx context.Context, vhost, name string, ifUnused bool) {
	if len(name) > facts.MaxNameBytes {
		return
	}
	w.tryOverAMQP(ctx, vhost, func(channel *amqp.Channel) error { return channel.ExchangeDelete(name, ifUnused, false) })
}

// TryBindOverAMQP reports whether it made the binding. If not, [Writer.Bind] can, or say why not.
//
// A broker on Mnesia stores a binding first, and only then tells a topic or plugin exchange of
// it. When an HTTP client goes away in between, the request is killed: the binding is listed
// for good and routes nothing. An AMQP channel finishes its work whatever becomes of the client.
func (w *Writer) TryBindOverAMQP(ctx context.Context, vhost string, b *topology.Binding) bool {
	if !fitsAMQP(b) || ctx.Err() != nil {
		return false
	}
	made := make(chan bool, 1)
	go func() { made <- w.bindOverAMQP(ctx, vhost, b) == nil }()
	select {
	case ok := <-made:
		return ok
	case <-ctx.Done():
	case <-time.After(w.client.timeout):
	}
	return false
}

func (w *Writer) bindOverAMQP(ctx context.Context, vhost string, b *topology.Binding) error {
	channel, err := w.bindingChannel(ctx, vhost)
	if err != nil {
		return err
	}
	if b.DestinationKind == topology.KindQueue {
		err = channel.QueueBind(b.Destination, b.Key, b.Source, false, nil)
	} else {
		err = channel.ExchangeBind(b.Destination, b.Key, b.Source, false, nil)
	}
	if err == nil { // a failure closes the channel
		w.binder.mutex.Lock()
		defer w.binder.mutex.Unlock()
		w.binder.idle[vhost] = append(w.binder.idle[vhost], channel)
	}
	return err
}

func (w *Writer) sharedConnection(ctx context.Context, vhost string) (*amqp.Connection, error) {
	w.binder.mutex.Lock()
	defer w.binder.mutex.Unlock()
	if connection := w.binder.connections[vhost]; connection != nil && !connection.IsClosed() {
		return connection, nil
	}
	connection, err := w.DialAMQP(ctx, vhost, AMQPOptions{})
	if err != nil {
		return nil, err
	}
	w.binder.connections[vhost], w.binder.idle[vhost] = connection, nil
	return connection, nil
}

func (w *Writer) bindingChannel(ctx context.Context, vhost string) (*amqp.Channel, error) {
	connection, err := w.sharedConnection(ctx, vhost)
	if err != nil {
		return nil, err
	}
	w.binder.mutex.Lock()
	defer w.binder.mutex.Unlock()
	if idle := w.binder.idle[vhost]; len(idle) > 0 {
		w.binder.idle[vhost] = idle[1:]
		return idle[0], nil
	}
	return connection.Channel()
}

// Close releases the writer's connections.
func (w *Writer) Close() {
	w.binder.mutex.Lock()
	defer w.binder.mutex.Unlock()
	for _, connection := range w.binder.connections {
		_ = connection.CloseDeadline(time.Now().Add(hangUpGrace))
	}
	w.Reader.Close()
}
