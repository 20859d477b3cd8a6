// Package spool bounds the memory that deliveries take while they wait to be handled.
//
// A consumer asks for a number of messages before it knows their sizes, and the client library reads all that
// arrive. Reading more slowly would hold up confirms and replies, which come behind them on the same connection.
// So bodies beyond a budget wait in a temporary file.
package spool

import (
	"fmt"
	"os"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Spool takes the deliveries of one consumer.
type Spool struct {
	// Deliveries are in order, and end when the consumer's do.
	Deliveries <-chan Delivery

	room    atomic.Int64
	drained chan struct{}
	file    *os.File
	size    int64
}

// Delivery has no Body if it is Stored.
type Delivery struct {
	amqp.Delivery
	Stored *Body
}

// Body is one in the file. It can be loaded until the spool is closed.
type Body struct {
	file   *os.File
	offset int64
	Size   int
}

// New starts to drain a consumer whose prefetch is count.
func New(deliveries <-chan amqp.Delivery, count int, budget int64) *Spool {
	out := make(chan Delivery, count)
	s := &Spool{Deliveries: out, drained: make(chan struct{})}
	s.room.Store(budget)
	go func() {
		defer close(s.drained)
		defer close(out)
		for delivery := range deliveries {
			out <- s.take(delivery)
		}
	}()
	return s
}

// take keeps a body that cannot be written, as memory is then the only place for it.
func (s *Spool) take(delivery amqp.Delivery) Delivery {
	size := int64(len(delivery.Body))
	if size > 0 && size > s.room.Load() && s.write(delivery.Body) == nil {
		stored := &Body{s.file, s.size, len(delivery.Body)}
		s.size += size
		delivery.Body = nil
		return Delivery{delivery, stored}
	}
	s.room.Add(-size)
	return Delivery{Delivery: delivery}
}

func (s *Spool) write(body []byte) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "rmqtopo-"); err != nil {
			return err
		}
		// Without a name it cannot outlast a crash. Windows refuses this, and Close removes it there.
		_ = os.Remove(s.file.Name())
	}
	_, err = s.file.WriteAt(body, s.size)
	return err
}

// Release gives the budget back what a delivery took of it, once that is no longer needed.
func (s *Spool) Release(delivery Delivery) { s.room.Add(int64(len(delivery.Body))) }

// Close removes the file, as soon as the consumer has ended.
func (s *Spool) Close() {
	remove := func() {
		<-s.drained
		if s.file != nil {
			_ = s.file.Close()
			_ = os.Remove(s.file.Name())
		}
	}
	select {
	case <-s.drained:
		remove()
	default:
		go remove()
	}
}

// Load reads the body back.
func (b *Body) Load() ([]byte, error) {
	body := make([]byte, b.Size)
	if _, err := b.file.ReadAt(body, b.offset); err != nil {
		return nil, fmt.Errorf("reading a message back from a temporary file: %w", err)
	}
	return body, nil
}
