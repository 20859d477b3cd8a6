package broker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/rmqtopo/rmqtopo/topology"
)

// Counts are a queue's messages as the management API has them. They are live for a classic
// queue and about five seconds old for the others, so no delete may rest on them alone.
type Counts struct {
	// Known is false when the broker gave no figures, as for a queue whose node is down.
	Known bool
	// Messages is the total: ready, unacknowledged, and dead letters that are held back.
	Messages, Ready, Unacked int64
	// Exclusive is true if they go when one connection does.
	Exclusive bool
}

func withTotals() url.Values {
	return url.Values{"disable_stats": {"true"}, "enable_queue_totals": {"true"}}
}

// QueueCounts returns the counts of every queue in the vhost. The broker ends the list at a queue
// that takes a second to answer, so it is asked again if one of those that are needed is missing.
func (r *Reader) QueueCounts(ctx context.Context, vhost string, needed ...string) (map[string]Counts, error) {
	const tries = 4
	counts := map[string]Counts{}
	isMissing := func(name string) bool { return !counts[name].Known }
	for range tries {
		listed, err := r.listQueues(ctx, vhost, withTotals())
		if err != nil {
			return nil, err
		}
		for _, queue := range listed {
			counts[*queue.Name] = queue.counts()
		}
		if !slices.ContainsFunc(needed, isMissing) {
			break
		}
	}
	return counts, nil
}

// Queue reads one queue, exclusive or not, and its counts. A missing one is [ErrNotFound].
func (r *Reader) Queue(ctx context.Context, vhost, name string) (*topology.Queue, Counts, error) {
	reply, err := getOne[wireQueue](ctx, r.client, &request{
		vhost: vhost, query: withTotals(),
		send: func(api *rabbithole.Client) error { return sent(api.GetQueue(vhost, name)) },
	})
	if err != nil {
		return nil, Counts{}, fmt.Errorf("reading queue %q: %w", name, err)
	}
	queue := reply.model()
	if queue.Type == topology.Classic {
		return queue, reply.counts(), nil
	}
	// Asked about one replicated queue, a node that is not its leader says 0. The list asks the leaders.
	clustered, err := r.isClustered(ctx)
	if err != nil || !clustered {
		return queue, reply.counts(), err
	}
	counts, err := r.QueueCounts(ctx, vhost, name)
	return queue, counts[name], err
}

func (r *Reader) isClustered(ctx context.Context) (bool, error) {
	r.mutex.Lock()
	known := r.clustered
	r.mutex.Unlock()
	if known != nil {
		return *known, nil
	}
	nodes, err := r.Nodes(ctx)
	if err != nil {
		return false, err
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.clustered = new(len(nodes) != 1)
	return *r.clustered, nil
}

// Consumers returns the number of consumers of each queue that has any, or nil if the broker
// collects no statistics. It lags by up to five seconds; a passive declare does not.
func (r *Reader) Consumers(ctx context.Context, vhost string) (map[string]int, error) {
	listed, err := getList[wireConsumer](ctx, r.client, &request{
		vhost: vhost,
		send:  func(api *rabbithole.Client) error { return sent(api.ListConsumersIn(vhost)) },
	})
	if lacksStatistics(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing the consumers of vhost %q: %w", vhost, err)
	}
	consumers := map[string]int{}
	for _, consumer := range listed {
		consumers[*consumer.Queue.Name]++
	}
	return consumers, nil
}

// lacksStatistics recognises how a broker without its metrics collector refuses a list.
func lacksStatistics(err error) bool {
	status, ok := errors.AsType[*StatusError](err)
	return ok && status.Status == http.StatusBadRequest
}

// BacklogBytes returns the size of the bodies in a queue that holds that many messages now. The
// figure is seconds old, so it is known only if the queue held at least as many then.
func (r *Reader) BacklogBytes(ctx context.Context, vhost, name string, messages int64) (size int64, known bool, err error) {
	reply, err := getOne[wireQueue](ctx, r.client, &request{
		vhost: vhost,
		send:  func(api *rabbithole.Client) error { return sent(api.GetQueue(vhost, name)) },
	})
	if err != nil {
		return 0, false, fmt.Errorf("reading queue %q: %w", name, err)
	}
	// The size is collected on a clock of its own, so a 0 can be behind the count that came with it.
	if reply.Bytes == nil || reply.counts().Messages < messages || messages > 0 && *reply.Bytes == 0 {
		return 0, false, nil
	}
	return *reply.Bytes, true, nil
}

type wireTraffic struct {
	Name *string `json:"name"`
	// Memory is there whenever statistics are. Messages is not until one has been published or delivered.
	Memory   *int64 `json:"memory"`
	Messages *struct {
		Published int64 `json:"publish"`
	} `json:"message_stats"`
}

func (w wireTraffic) complete() bool { return w.Name != nil }

// Published returns how many messages AMQP 0-9-1 clients have published to the queue, as of up to
// two statistics intervals ago. It is unknown where the broker does not count them.
func (r *Reader) Published(ctx context.Context, vhost, name string) (total int64, known bool, err error) {
	overview, err := r.Overview(ctx)
	if err != nil || !overview.countsMessages {
		return 0, false, err
	}
	reply, err := getOne[wireTraffic](ctx, r.client, &request{
		vhost: vhost,
		send:  func(api *rabbithole.Client) error { return sent(api.GetQueue(vhost, name)) },
	})
	if err != nil {
		return 0, false, fmt.Errorf("reading queue %q: %w", name, err)
	}
	if reply.Messages == nil {
		return 0, reply.Memory != nil, nil
	}
	return reply.Messages.Published, true, nil
}
