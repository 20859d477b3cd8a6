package broker

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"
)

type wireQueueState struct {
	Name  *string `json:"name"`
	State string  `json:"state"`
}

func (w wireQueueState) complete() bool { return w.Name != nil }

// QueueIsDown reports whether the queue is on a node that is not running. Only the list
// of all queues says so: asking for that one queue gives a 500. A missing one is [ErrNotFound].
func (r *Reader) QueueIsDown(ctx context.Context, vhost, name string) (bool, error) {
	listed, err := getList[wireQueueState](ctx, r.client, &request{
		vhost: vhost, query: withoutStatistics(),
		send: func(api *rabbithole.Client) error { return sent(api.ListQueuesIn(vhost)) },
	})
	if err != nil {
		return false, fmt.Errorf("listing the queues of vhost %q: %w", vhost, err)
	}
	i := slices.IndexFunc(listed, func(q wireQueueState) bool { return *q.Name == name })
	if i < 0 {
		return false, fmt.Errorf("queue %q: %w", name, ErrNotFound)
	}
	return listed[i].State == "down", nil
}

type wireQueueReport struct {
	Name   *string `json:"name"`
	Memory *int64  `json:"memory"`
}

func (w wireQueueReport) complete() bool { return w.Name != nil }

// ReportingQueues are those that the broker has statistics of. A quorum queue has none until it has had a leader.
func (r *Reader) ReportingQueues(ctx context.Context, vhost string) (map[string]bool, error) {
	listed, err := getList[wireQueueReport](ctx, r.client, &request{
		vhost: vhost, query: url.Values{"columns": {"name,memory"}},
		send: func(api *rabbithole.Client) error { return sent(api.ListQueuesIn(vhost)) },
	})
	if err != nil {
		return nil, fmt.Errorf("listing the queues of vhost %q: %w", vhost, err)
	}
	reporting := map[string]bool{}
	for _, queue := range listed {
		reporting[*queue.Name] = queue.Memory != nil
	}
	return reporting, nil
}
