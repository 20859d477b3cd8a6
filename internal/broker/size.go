package broker

import (
	"context"
	"fmt"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"
)

// StatisticsInterval is the broker's default of five seconds between reports on a queue, with a margin.
const StatisticsInterval = 6 * time.Second

type wireQueueSize struct {
	Name  *string `json:"name"`
	Bytes *int64  `json:"message_bytes"`
}

func (w wireQueueSize) complete() bool { return w.Name != nil }

// QueueBytes returns the size of the bodies in a queue, as of up to [StatisticsInterval] ago.
// It is not known for a new queue, nor where statistics are switched off.
func (r *Reader) QueueBytes(ctx context.Context, vhost, name string) (size int64, known bool, err error) {
	reply, err := getOne[wireQueueSize](ctx, r.client, &request{
		vhost: vhost,
		send:  func(api *rabbithole.Client) error { return sent(api.GetQueue(vhost, name)) },
	})
	if err != nil {
		return 0, false, fmt.Errorf("reading queue %q: %w", name, err)
	}
	if reply.Bytes == nil {
		return 0, false, nil
	}
	return *reply.Bytes, true, nil
}
