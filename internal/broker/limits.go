//nolint:bodyclose // rabbit-hole returns a placeholder; the transport closes the real body
package broker

import (
	"context"
	"fmt"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

// Limits are a vhost's. Nil is no limit.
type Limits struct {
	MaxQueues      *int64 `json:"max-queues"`
	MaxConnections *int64 `json:"max-connections"`
}

type wireLimits struct {
	Value Limits `json:"value"`
}

func (wireLimits) complete() bool { return true }

// Limits returns the vhost's as they are stored, where a negative one is no limit either.
func (r *Reader) Limits(ctx context.Context, vhost string) (Limits, error) {
	listed, err := getList[wireLimits](ctx, r.client, &request{
		vhost: vhost,
		send:  func(api *rabbithole.Client) error { return sent(api.GetVhostLimits(vhost)) },
	})
	if err != nil {
		return Limits{}, fmt.Errorf("reading the limits of vhost %q: %w", vhost, err)
	}
	if len(listed) == 0 {
		return Limits{}, nil
	}
	return listed[0].Value, nil
}

// MaxQueues returns the most queues that the vhost may have, if it has such a limit.
func (r *Reader) MaxQueues(ctx context.Context, vhost string) (limit int64, limited bool, err error) {
	limits, err := r.Limits(ctx, vhost)
	if most := limits.MaxQueues; most != nil && *most >= 0 {
		return *most, true, nil
	}
	return 0, false, err
}

// SetMaxConnections removes the limit if it is nil. Open connections stay, whatever it is.
func (w *Writer) SetMaxConnections(ctx context.Context, vhost string, limit *int64) error {
	const name = "max-connections"
	r := &request{vhost: vhost, tag: facts.Administrator, send: func(api *rabbithole.Client) error {
		return sent(api.DeleteVhostLimits(vhost, rabbithole.VhostLimits{name}))
	}}
	if limit == nil {
		return unlessMissing(w.write(ctx, r))
	}
	r.body = fields{"value": *limit}
	r.send = func(api *rabbithole.Client) error {
		return sent(api.PutVhostLimits(vhost, rabbithole.VhostLimitsValues{name: 0}))
	}
	return w.write(ctx, r)
}
