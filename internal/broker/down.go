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

// AllNodesRun reports whether the vhost is running on every node of the cluster.
func (r *Reader) AllNodesRun(ctx context.Context, vhost string) (bool, error) {
	listed, err := r.findVhost(ctx, vhost)
	if listed == nil {
		return false, err
	}
	for _, state := range listed.NodeStates {
		if string(state) != `"running"` {
			return false, nil
		}
	}
	return len(listed.NodeStates) > 0, nil
}

type wireQueueMembers struct {
	Members []string `json:"members"`
}

func (wireQueueMembers) complete() bool { return true }

// OutlivesANode reports whether a quorum queue keeps a majority of its members when any one node dies.
func (r *Reader) OutlivesANode(ctx context.Context, vhost, name string) (bool, error) {
	reply, err := getOne[wireQueueMembers](ctx, r.client, &request{
		vhost: vhost, query: withoutStatistics(),
		send: func(api *rabbithole.Client) error { return sent(api.GetQueue(vhost, name)) },
	})
	if err != nil {
		return false, fmt.Errorf("reading queue %q: %w", name, err)
	}
	if len(reply.Members) < 3 {
		return false, nil
	}
	return r.AllNodesRun(ctx, vhost)
}
