//nolint:bodyclose // rabbit-hole returns a placeholder; the transport closes the real body
package broker

import (
	"context"
	"fmt"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/topology"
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
func (w *Writer) SetMaxConnections(ctx context.Context, vhost string, value *int64) error {
	limit := &topology.Limit{Name: facts.MaxConnections}
	if value == nil {
		return w.DeleteLimit(ctx, vhost, limit)
	}
	limit.Value = *value
	return w.PutLimit(ctx, vhost, limit)
}

// PutLimit sets a limit of the vhost, or of the limit's user.
func (w *Writer) PutLimit(ctx context.Context, vhost string, limit *topology.Limit) error {
	return w.write(ctx, &request{vhost: vhost, tag: facts.Administrator, body: fields{"value": limit.Value}, send: func(api *rabbithole.Client) error {
		if limit.User != "" {
			return sent(api.PutUserLimits(limit.User, rabbithole.UserLimitsValues{limit.Name: 0}))
		}
		return sent(api.PutVhostLimits(vhost, rabbithole.VhostLimitsValues{limit.Name: 0}))
	}})
}

// DeleteLimit lifts a limit of the vhost, or of the limit's user.
func (w *Writer) DeleteLimit(ctx context.Context, vhost string, limit *topology.Limit) error {
	return unlessMissing(w.write(ctx, &request{vhost: vhost, tag: facts.Administrator, send: func(api *rabbithole.Client) error {
		if limit.User != "" {
			return sent(api.DeleteUserLimits(limit.User, rabbithole.UserLimits{limit.Name}))
		}
		return sent(api.DeleteVhostLimits(vhost, rabbithole.VhostLimits{limit.Name}))
	}}))
}

// Models leaves out those that set no limit.
func (l Limits) Models() []*topology.Limit {
	table := topology.Table{}
	for name, value := range map[string]*int64{facts.MaxQueues: l.MaxQueues, facts.MaxConnections: l.MaxConnections} {
		if value != nil {
			table[name] = *value
		}
	}
	return limitsIn(table, "")
}

func limitsIn(table topology.Table, user string) (limits []*topology.Limit) {
	for _, name := range table.Keys() {
		if value, isInteger := table[name].(int64); isInteger && value >= 0 {
			limits = append(limits, &topology.Limit{User: user, Name: name, Value: value})
		}
	}
	return limits
}
