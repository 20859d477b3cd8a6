package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// load is what is at stake in a queue.
type load struct {
	broker.Counts
	consumers int
}

func (l load) String() string {
	text := display.Count(l.Messages, "message")
	if l.Unacked > 0 {
		text += fmt.Sprintf(" (%s unacknowledged)", display.Number(l.Unacked))
	}
	return text + " and " + display.Count(l.consumers, "consumer")
}

// A scale weighs the named queues of a vhost.
type scale func(ctx context.Context, v *vhostPlan, queues []string) (map[string]load, error)

// listedLoads is the scale of a plan, which has only the management API.
func listedLoads(reader *broker.Reader) scale {
	return func(ctx context.Context, v *vhostPlan, queues []string) (map[string]load, error) {
		counts, err := reader.QueueCounts(ctx, v.name)
		if err != nil {
			return nil, err
		}
		// A broker that collects no statistics refuses this list. Apply does not depend on it.
		consumers, err := reader.Consumers(ctx, v.name)
		if status, ok := errors.AsType[*broker.StatusError](err); err != nil && (!ok || status.Status != http.StatusBadRequest) {
			return nil, err
		}
		loads := make(map[string]load, len(queues))
		for _, name := range queues {
			loads[name] = load{counts[name], consumers[name]}
		}
		return loads, nil
	}
}

// liveLoads is the scale of an apply. It adds what a passive declare sees, because the
// management API's consumers, and its counts for quorum queues, are seconds old.
// Where AMQP is optional, it does not wait a second time for a port that did not answer.
func liveLoads(writer *broker.Writer, amqpOptional bool) scale {
	listed := listedLoads(writer.Reader)
	var givenUp atomic.Bool
	return func(ctx context.Context, v *vhostPlan, queues []string) (map[string]load, error) {
		loads, err := listed(ctx, v, queues)
		if err != nil {
			return nil, err
		}
		unseen := queues
		if !givenUp.Load() {
			unseen, err = addPassiveCounts(ctx, writer, v.name, loads)
			givenUp.Store(amqpOptional && err != nil)
		}
		if !slices.ContainsFunc(unseen, func(name string) bool { q := v.before.queues[name]; return q != nil && q.Type != topology.Classic }) {
			return loads, nil
		}
		if err := broker.Pause(ctx, broker.StatisticsInterval); err != nil {
			return nil, err
		}
		later, err := listed(ctx, v, unseen)
		maps.Copy(loads, later)
		return loads, err
	}
}

// addPassiveCounts returns the queues that it could not ask about: all of them without AMQP.
func addPassiveCounts(ctx context.Context, writer *broker.Writer, vhost string, loads map[string]load) (unseen []string, err error) {
	seen := map[string]bool{}
	err = writer.WithAMQP(ctx, vhost, "rmqtopo count", func(connection *amqp.Connection) error {
		for name, l := range loads {
			// The broker refuses for an exclusive queue, and for one that the account may not touch.
			if depth, err := broker.QueueDepth(connection, name); err == nil {
				l.Messages += max(0, depth.Ready-l.Ready)
				l.Ready, l.consumers = max(l.Ready, depth.Ready), int(depth.Consumers)
				loads[name], seen[name] = l, true
			}
		}
		return nil
	})
	return filter(slices.Collect(maps.Keys(loads)), func(name string) bool { return !seen[name] }), err
}
