package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// load is what is at stake in a queue.
type load struct {
	broker.Counts
	consumers int
	// consumersCounted is false where the broker keeps no list of them, and AMQP was not asked.
	consumersCounted bool
	// declared is true if a passive declare has been added.
	declared bool
	// bytes is the size of the messages. It is read only where it is wanted.
	bytes      int64
	bytesKnown bool
}

func (l load) String() string {
	text := display.Count(l.Messages, "message")
	if l.Unacked > 0 {
		text += fmt.Sprintf(" (%s unacknowledged)", display.Number(l.Unacked))
	}
	if !l.consumersCounted {
		return text + " and an unknown number of consumers"
	}
	return text + " and " + display.Count(l.consumers, "consumer")
}

// counter counts what the queues of a vhost hold.
type counter struct {
	reader *broker.Reader
	// writer is nil in a plan, which has only the management API.
	writer *broker.Writer
	// amqpOptional has it go on without AMQP, and not wait a second time for a port that did not answer.
	amqpOptional bool
	amqpGivenUp  atomic.Bool
}

// countsWanted says which queues to count, and how well.
type countsWanted map[string]precision

type precision struct{ exact, withBytes bool }

func (w countsWanted) add(queue string, p precision) {
	w[queue] = precision{w[queue].exact || p.exact, w[queue].withBytes || p.withBytes}
}

// addTightenings asks for exact counts, as nothing undoes a policy.
func (w countsWanted) addTightenings(tightenings []tightening) {
	for _, t := range tightenings {
		w.add(t.after.Name, precision{exact: t.canBlock(), withBytes: t.limitsBytes()})
	}
}

func (c *counter) loads(ctx context.Context, v *vhostPlan, wanted countsWanted, since time.Time) (map[string]load, error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	loads, err := c.countMessages(ctx, v, wanted, since)
	if err != nil {
		return nil, err
	}
	for name, l := range loads {
		if !wanted[name].withBytes || l.Messages == 0 {
			continue
		}
		if l.bytes, l.bytesKnown, err = c.reader.BacklogBytes(ctx, v.name, name, l.Messages); err != nil {
			return nil, err
		}
		loads[name] = l
	}
	return loads, nil
}

// countMessages counts the queues. The management API's figures for a quorum queue or a stream are seconds
// old, and a passive declare misses what consumers hold. So for the queues that must be exact, it
// may wait until the figures are newer than since.
func (c *counter) countMessages(ctx context.Context, v *vhostPlan, wanted countsWanted, since time.Time) (map[string]load, error) {
	queues := slices.Collect(maps.Keys(wanted))
	loads, err := c.loadsNow(ctx, v.name, queues)
	if err != nil {
		return nil, err
	}
	mayBeStale := func(name string) bool {
		q, l := v.before.queue(name), loads[name]
		// A quorum queue counts whoever holds a message as a consumer.
		return wanted[name].exact && q != nil && q.Type != topology.Classic &&
			(!l.declared || l.consumers > 0 || q.Type == topology.Stream || v.holdsBackDeadLetters(name))
	}
	wait := time.Until(since.Add(broker.StatisticsInterval))
	if wait <= 0 || !slices.ContainsFunc(queues, mayBeStale) {
		return loads, nil
	}
	if err := broker.Pause(ctx, wait); err != nil {
		return nil, err
	}
	return c.loadsNow(ctx, v.name, queues)
}

func (v *vhostPlan) holdsBackDeadLetters(queue string) bool {
	before := v.compared().before
	return effective.MayHoldBack(before.Queue(queue), before.Version)
}

func (c *counter) loadsNow(ctx context.Context, vhost string, queues []string) (map[string]load, error) {
	counts, err := c.reader.QueueCounts(ctx, vhost, queues...)
	if err != nil {
		return nil, err
	}
	consumers, err := c.reader.Consumers(ctx, vhost)
	if err != nil {
		return nil, err
	}
	loads := make(map[string]load, len(queues))
	for _, name := range queues {
		loads[name] = load{Counts: counts[name], consumers: consumers[name], consumersCounted: consumers != nil}
	}
	if c.writer == nil || c.amqpGivenUp.Load() {
		return loads, nil
	}
	err = c.addPassiveCounts(ctx, vhost, loads)
	if err != nil && c.amqpOptional || errors.Is(err, broker.ErrConnectionLimit) {
		c.amqpGivenUp.Store(true)
		return loads, context.Cause(ctx)
	}
	return loads, err
}

func (c *counter) addPassiveCounts(ctx context.Context, vhost string, loads map[string]load) error {
	for _, name := range slices.Sorted(maps.Keys(loads)) {
		depth, err := c.writer.Depth(ctx, vhost, name)
		// The broker refuses for an exclusive queue, one whose node is down, and one that the account may not touch.
		if errors.Is(err, broker.ErrNotFound) || broker.IsAMQP(err, amqp.NotFound) || broker.IsAMQP(err, amqp.ResourceLocked) || broker.IsAMQP(err, amqp.AccessRefused) {
			continue
		}
		if err != nil {
			return err
		}
		l := loads[name]
		l.Messages += max(0, depth.Ready-l.Ready)
		l.Ready, l.consumers = max(l.Ready, depth.Ready), int(depth.Consumers)
		l.consumersCounted, l.declared = true, true
		loads[name] = l
	}
	return nil
}
