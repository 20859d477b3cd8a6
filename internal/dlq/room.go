package dlq

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/mover"
	"github.com/rmqtopo/rmqtopo/topology"
)

const (
	noLimit = math.MaxInt64
	// roomPatience is how long a full queue's consumers, or its statistics, are waited for.
	roomPatience = 2 * broker.StatisticsInterval
)

// rooms keeps a replay within the length limits of its targets. A confirm is no guide: a
// drop-head queue confirms and pushes out another message, reject-publish-dlx dead-letters
// a copy of what it refuses, and a quorum queue refuses late.
type rooms struct {
	*Source
	connection *amqp.Connection
	started    time.Time
	byQueue    map[string]*room
	// measured are the limited queues whose figures hold for the current batch.
	measured map[string]*room
}

type room struct {
	maxMessages, maxBytes int64
	// messages and bytes are upper bounds, with what has been reserved.
	messages, bytes int64
	bytesKnown      bool
	consumers       int64
	// largest is the largest body reserved in the current batch, and used whether there was one.
	largest int64
	used    bool
}

func newRooms(s *Source, connection *amqp.Connection) *rooms {
	return &rooms{s, connection, time.Now(), map[string]*room{}, map[string]*room{}}
}

// countsHeaders is true if a quorum queue's max_length_bytes covers more than the bodies.
func (s *Source) countsHeaders() bool { return s.live.Version.AtLeast(4, 3) }

// size is no less than what the message will count for in a queue, with the headers of a replay.
func (s *Source) size(m *mover.Message) int64 {
	const margin = 256
	if !s.countsHeaders() {
		return int64(len(m.Body))
	}
	properties := m.Publishing
	properties.Body = nil
	return int64(len(m.Body) + len(fmt.Sprintf("%#v", properties)) + margin)
}

// fits is how many more messages of that size the queue can take.
func (r *room) fits(size int64) int64 {
	return max(0, min(r.maxMessages-r.messages, (r.maxBytes-r.bytes)/max(1, size)))
}

// reserve makes room for a message in all the queues, or names one that is full.
func (rs *rooms) reserve(ctx context.Context, queues []string, size int64) (full string, err error) {
	for _, name := range queues {
		r := rs.room(name)
		if rs.measured[name] == nil && (r.maxMessages != noLimit || r.maxBytes != noLimit) {
			if err := rs.measure(ctx, name, r); err != nil {
				return "", err
			}
		}
		if r.fits(size) == 0 {
			return name, nil
		}
	}
	for _, name := range queues {
		r := rs.byQueue[name]
		r.messages, r.bytes, r.largest, r.used = r.messages+1, r.bytes+size, max(r.largest, size), true
	}
	return "", nil
}

// renew comes between batches. It waits for consumers to make room in the queues that the
// last batch filled, and returns how many messages those can take.
func (rs *rooms) renew(ctx context.Context) (int64, error) {
	size, last := int64(noLimit), rs.measured
	rs.measured = map[string]*room{}
	deadline := time.Now().Add(roomPatience)
	for name, r := range last {
		for r.used {
			if err := rs.measure(ctx, name, r); err != nil {
				return 0, err
			}
			if fits := r.fits(r.largest); fits > 0 || r.consumers == 0 || time.Now().After(deadline) {
				if r.used, r.largest = false, 0; fits > 0 {
					size = min(size, fits)
				}
			} else if err := broker.Pause(ctx, pollInterval); err != nil {
				return 0, err
			}
		}
	}
	return size, nil
}

// overLimit reports whether a queue may hold more than its length limit allows.
func (rs *rooms) overLimit(ctx context.Context, name string) (bool, error) {
	r := rs.room(name)
	depth, err := broker.QueueDepth(rs.connection, name)
	if err != nil || depth.Ready > r.maxMessages || r.maxBytes == noLimit {
		return depth.Ready > r.maxMessages, err
	}
	if r.messages = depth.Ready; r.messages == 0 {
		return false, nil
	}
	err = rs.measureBytes(ctx, name, r)
	return err == nil && r.bytes >= r.maxBytes, err
}

func (rs *rooms) room(name string) *room {
	if r := rs.byQueue[name]; r != nil {
		return r
	}
	r := &room{maxMessages: noLimit, maxBytes: noLimit}
	for _, q := range possibleSettings(rs.live, rs.live.Queue(name)) {
		if q.MaxLength.Set {
			r.maxMessages = min(r.maxMessages, q.MaxLength.Value)
		}
		if q.MaxLengthBytes.Set && q.Type != topology.Stream {
			r.maxBytes = min(r.maxBytes, q.MaxLengthBytes.Value)
		}
	}
	rs.byQueue[name] = r
	return r
}

// measure counts unacknowledged messages too, which push others out if they are requeued.
func (rs *rooms) measure(ctx context.Context, name string, r *room) error {
	rs.measured[name] = r
	depth, err := broker.QueueDepth(rs.connection, name)
	var counts broker.Counts
	if err == nil {
		_, counts, err = rs.writer.Queue(ctx, rs.vhost(), name)
	}
	if err != nil && !errors.Is(err, broker.ErrNotFound) { // the publish reports a queue that has gone
		return err
	}
	r.messages, r.consumers = depth.Ready+max(0, counts.Messages-counts.Ready), depth.Consumers
	switch {
	case r.maxBytes == noLimit:
		return nil
	case r.messages == 0:
		r.bytes, r.bytesKnown = 0, true
		return nil
	}
	return rs.measureBytes(ctx, name, r)
}

// measureBytes rests on statistics, whose sizes lag behind their own counts by up to two
// intervals. So it waits that long for a first figure, and a later one can only raise the bound.
func (rs *rooms) measureBytes(ctx context.Context, name string, r *room) error {
	if !r.bytesKnown {
		if err := broker.Pause(ctx, time.Until(rs.started.Add(roomPatience))); err != nil {
			return err
		}
	}
	bytes, known, err := rs.writer.BacklogBytes(ctx, rs.vhost(), name, r.messages)
	switch {
	case known && bytes > 0:
		r.bytes = max(r.bytes, bytes)
	case !r.bytesKnown:
		r.bytes = r.maxBytes // full, until it is seen empty
	}
	r.bytesKnown = true
	return err
}
