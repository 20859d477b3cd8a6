package dlq

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/room"
)

// roomPatience is how long a full queue's consumers are waited for.
const roomPatience = 2 * broker.StatisticsInterval

// rooms keeps a replay within the length limits of its targets.
type rooms struct {
	*Source
	started time.Time
	byQueue map[string]*targetRoom
	// measured are the limited queues whose figures hold for the current batch.
	measured map[string]*targetRoom
}

type targetRoom struct {
	*room.Room
	// largest is the largest message reserved in the current batch, and used whether there was one.
	largest int64
	used    bool
}

func newRooms(s *Source) *rooms {
	return &rooms{s, time.Now(), map[string]*targetRoom{}, map[string]*targetRoom{}}
}

// reserve makes room for a message in all the queues, or names one that is full.
func (rs *rooms) reserve(ctx context.Context, queues []string, size int64) (full string, err error) {
	for _, name := range queues {
		r := rs.room(name)
		if rs.measured[name] == nil && r.Limited() {
			if err := rs.measure(ctx, name); err != nil {
				return "", err
			}
		}
		if r.Fits(size) == 0 {
			return name, nil
		}
	}
	for _, name := range queues {
		r := rs.byQueue[name]
		r.Reserve(size)
		r.largest, r.used = max(r.largest, size), true
	}
	return "", nil
}

// renew comes between batches. It waits for consumers to make room in the queues that the
// last batch filled, and returns how many messages those can take.
func (rs *rooms) renew(ctx context.Context) (int64, error) {
	size, last := int64(math.MaxInt64), rs.measured
	rs.measured = map[string]*targetRoom{}
	deadline := time.Now().Add(roomPatience)
	for name, r := range last {
		if !r.used {
			continue
		}
		fits, err := rs.awaitRoom(ctx, name, deadline)
		if err != nil {
			return 0, err
		}
		if fits > 0 {
			size = min(size, fits)
		}
		r.used, r.largest = false, 0
	}
	return size, nil
}

func (rs *rooms) awaitRoom(ctx context.Context, name string, deadline time.Time) (fits int64, err error) {
	for r := rs.byQueue[name]; ; {
		if err := rs.measure(ctx, name); err != nil {
			return 0, err
		}
		if fits := r.Fits(r.largest); fits > 0 || r.Consumers == 0 || time.Now().After(deadline) {
			return fits, nil
		}
		if err := broker.Pause(ctx, pollInterval); err != nil {
			return 0, err
		}
	}
}

func (rs *rooms) room(name string) *targetRoom {
	if rs.byQueue[name] == nil {
		rs.byQueue[name] = &targetRoom{Room: room.New(rs.writer, rs.vhost(), name, rs.limitsOf(name), rs.started)}
	}
	return rs.byQueue[name]
}

func (rs *rooms) measure(ctx context.Context, name string) error {
	rs.measured[name] = rs.byQueue[name]
	err := rs.byQueue[name].Measure(ctx)
	if errors.Is(err, broker.ErrNotFound) { // the publish reports a queue that has gone
		return nil
	}
	return err
}
