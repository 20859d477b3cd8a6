package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

// Parameter is a shovel, a federation upstream or a set of those. Its value can hold passwords.
type Parameter struct {
	Vhost     string          `json:"vhost"`
	Component string          `json:"component"`
	Name      string          `json:"name"`
	Value     json.RawMessage `json:"value"`
}

func (p Parameter) complete() bool { return p.Component != "" && p.Value != nil }

// Parameters lists those of every vhost that the account may open, which for an administrator
// is all of them. It takes the policymaker tag.
func (r *Reader) Parameters(ctx context.Context) ([]Parameter, error) {
	listed, err := getList[Parameter](ctx, r.client, &request{
		tag:  facts.Policymaker,
		send: func(api *rabbithole.Client) error { return sent(api.ListRuntimeParameters()) },
	})
	if err != nil {
		return nil, fmt.Errorf("listing shovels and federation upstreams: %w", err)
	}
	return listed, nil
}

// IsAdministrator reports whether the account has that tag.
func (r *Reader) IsAdministrator(ctx context.Context) (bool, error) {
	tags, err := r.UserTags(ctx)
	return facts.HasTag(tags, facts.Administrator), err
}

// ShowsShovels reports whether the broker has the shovel management plugin. Any account can tell,
// as being refused its page differs from there being none.
func (r *Reader) ShowsShovels(ctx context.Context, vhost string) (bool, error) {
	_, err := r.client.do(ctx, &request{vhost: vhost, send: func(api *rabbithole.Client) error { return sent(api.ListShovelStatus(vhost)) }})
	status, refused := errors.AsType[*StatusError](err)
	if refused && status.Status < http.StatusInternalServerError {
		return IsDenied(err), nil
	}
	return err == nil, err
}

// ListenerPorts are those of every node and protocol. Only the monitoring tag is told any.
func (r *Reader) ListenerPorts(ctx context.Context) ([]int, error) {
	reply, err := getOne[wireOverview](ctx, r.client, &request{send: func(api *rabbithole.Client) error { return sent(api.Overview()) }})
	if err != nil {
		return nil, fmt.Errorf("reading the broker's listeners: %w", err)
	}
	ports := map[int]bool{}
	for _, listener := range reply.Listeners {
		ports[listener.Port] = true
	}
	return slices.Sorted(maps.Keys(ports)), nil
}
