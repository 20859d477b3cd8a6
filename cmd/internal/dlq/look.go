package dlq

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/deaths"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/broker/spool"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/topology"
)

// MaxPeek is the most messages in one look: the largest prefetch that AMQP can state.
const MaxPeek = 65535

const (
	// lookBytes is how much of a look waits in memory.
	lookBytes      = 16 << 20
	streamPrefetch = 32
	streamOffset   = "x-stream-offset"
)

// quietTimeout is how long a queue may keep back messages that it says are ready.
const quietTimeout = 5 * time.Second

// look shows up to limit messages to see, and removes none.
func (s *Source) look(ctx context.Context, limit int64, see func(*amqp.Delivery)) error {
	if s.limit != nil {
		return s.limit.refusePeek()
	}
	// A stream's count lags, so only its silence says where it ends.
	if s.queue.Type != topology.Stream {
		limit = min(limit, s.depth.Ready)
	}
	if limit == 0 {
		return nil
	}
	err := s.withAMQP(ctx, func(connection *amqp.Connection) error {
		closed := connection.NotifyClose(make(chan *amqp.Error, 1))
		channel, err := connection.Channel()
		if err != nil {
			return err
		}
		if s.queue.Type == topology.Classic {
			err = s.get(ctx, channel, limit, see)
		} else {
			err = s.consume(ctx, connection, channel, limit, see)
		}
		if err != nil && connection.IsClosed() && facts.NativeAMQP10.In(s.live.Version) && broker.IsAMQP(<-closed, amqp.InternalError) {
			return errUnconvertible
		}
		if err != nil {
			return fmt.Errorf("reading from %q: %w", s.queue.Name, err)
		}
		if err := channel.Close(); err != nil {
			return err
		}
		s.awaitReady(ctx, s.depth.Ready)
		return nil
	})
	if errors.Is(err, errUnconvertible) { // and not the broken connection that follows from it
		return errUnconvertible
	}
	return err
}

var errUnconvertible = errors.New("the broker fails on a message that it cannot convert from AMQP 1.0, such as one with a UUID property. " +
	"All are still in the queue: a lower --limit shows those before it, and a replay can move it")

// get starts no consumer, whose leaving would delete an auto-delete queue.
func (s *Source) get(ctx context.Context, channel *amqp.Channel, limit int64, see func(*amqp.Delivery)) error {
	for range limit {
		delivery, found, err := channel.Get(s.queue.Name, false)
		if err != nil || !found {
			return err
		}
		see(&delivery)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// consume uses a single consumer, whose messages a quorum queue puts back in order.
func (s *Source) consume(ctx context.Context, connection *amqp.Connection, channel *amqp.Channel, limit int64, see func(*amqp.Delivery)) error {
	var arguments amqp.Table
	prefetch, isStream := int(limit), s.queue.Type == topology.Stream
	if isStream {
		arguments, prefetch = amqp.Table{streamOffset: "first"}, int(min(limit, streamPrefetch))
	}
	if err := channel.Qos(prefetch, 0, false); err != nil {
		return err
	}
	// A stream has no end while it is published to, so the look ends at the first message that is new.
	var arrivals <-chan amqp.Delivery
	end := int64(math.MaxInt64)
	if isStream {
		var err error
		if arrivals, err = channel.Consume(s.queue.Name, "", false, false, false, false, amqp.Table{streamOffset: "next"}); err != nil {
			return err
		}
	}
	consumed, err := channel.Consume(s.queue.Name, "", false, false, false, false, arguments)
	if err != nil {
		return err
	}
	waiting := spool.New(consumed, prefetch, lookBytes)
	defer waiting.Close()
	for seen, last := int64(0), time.Now(); seen < limit; {
		select {
		case first := <-arrivals:
			end, arrivals = deaths.Integer(first.Headers[streamOffset]), nil
		case delivery, open := <-waiting.Deliveries:
			if !open {
				return amqp.ErrClosed
			}
			if isStream && deaths.Integer(delivery.Headers[streamOffset]) >= end {
				return nil
			}
			waiting.Release(delivery)
			if delivery.Stored != nil {
				delivery.Body, err = delivery.Stored.Load()
			}
			if err == nil && isStream {
				err = delivery.Ack(false) // This only asks for the next.
			}
			if err != nil {
				return err
			}
			see(&delivery.Delivery)
			seen, last = seen+1, time.Now()
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Second):
			if ended, err := s.exhausted(connection, seen, time.Since(last)); ended || err != nil {
				return err
			}
		}
	}
	return nil
}

// exhausted reports whether a silence means that there are no more messages to be had.
func (s *Source) exhausted(connection *amqp.Connection, seen int64, silence time.Duration) (bool, error) {
	depth, err := broker.QueueDepth(connection, s.queue.Name)
	switch {
	case err != nil:
		return false, err
	case s.queue.Type == topology.Stream:
		return seen > 0 && seen >= depth.Ready || silence > quietTimeout, nil
	case silence < quietTimeout:
		return false, nil
	case seen == 0 && depth.Ready > 0 && depth.Consumers > 1:
		return false, mover.ErrBusy
	}
	return depth.Ready == 0 || depth.Consumers > 1, nil
}
