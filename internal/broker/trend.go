package broker

import (
	"context"
	"fmt"
	"net/url"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"
)

// Trend is a queue's recent statistics. A field is nil for a queue that has not reported
// yet, and where statistics are switched off.
type Trend struct {
	// GrowthPerMinute is the change in depth over the last minute.
	GrowthPerMinute *float64
	Consumers       *int64
}

type wireTrend struct {
	Name      *string `json:"name"`
	Consumers *int64  `json:"consumers"`
	Depth     struct {
		PerSecond *float64 `json:"avg_rate"`
	} `json:"messages_details"`
}

func (w wireTrend) complete() bool { return w.Name != nil }

// QueueTrend reads the statistics of one queue. A missing one is [ErrNotFound].
func (r *Reader) QueueTrend(ctx context.Context, vhost, name string) (Trend, error) {
	reply, err := getOne[wireTrend](ctx, r.client, &request{
		vhost: vhost, query: url.Values{"lengths_age": {"60"}, "lengths_incr": {"5"}},
		send: func(api *rabbithole.Client) error { return sent(api.GetQueue(vhost, name)) },
	})
	if err != nil {
		return Trend{}, fmt.Errorf("reading queue %q: %w", name, err)
	}
	trend := Trend{Consumers: reply.Consumers}
	if rate := reply.Depth.PerSecond; rate != nil {
		trend.GrowthPerMinute = new(*rate * 60)
	}
	return trend, nil
}
