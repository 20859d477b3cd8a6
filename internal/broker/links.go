//nolint:bodyclose // rabbit-hole returns a placeholder; the transport closes the real body
package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/secrets"
	"github.com/rmqtopo/rmqtopo/topology"
)

type wireParameter struct {
	Vhost     string          `json:"vhost"`
	Component string          `json:"component"`
	Name      string          `json:"name"`
	Value     json.RawMessage `json:"value"`
}

func (p wireParameter) complete() bool { return p.Component != "" && p.Value != nil }

// Links returns, by name, each vhost that has shovels, upstreams or sets, with only those and with their
// credentials. It takes the policymaker tag, and only an administrator is shown every vhost.
func (r *Reader) Links(ctx context.Context) (map[string]*topology.Vhost, error) {
	listed, err := getList[wireParameter](ctx, r.client, &request{
		tag:  facts.Policymaker,
		send: func(api *rabbithole.Client) error { return sent(api.ListRuntimeParameters()) },
	})
	if err != nil {
		return nil, fmt.Errorf("listing shovels and federation upstreams: %w", err)
	}
	slices.SortFunc(listed, func(a, b wireParameter) int { return cmp.Compare(a.Name, b.Name) })
	vhosts := map[string]*topology.Vhost{}
	for _, p := range listed {
		if !slices.Contains([]string{facts.ShovelComponent, facts.UpstreamComponent, facts.UpstreamSetComponent}, p.Component) {
			continue
		}
		vhosts[p.Vhost] = cmp.Or(vhosts[p.Vhost], &topology.Vhost{Name: p.Vhost})
		if p.addTo(vhosts[p.Vhost]) != nil { // its text could quote a URI
			return nil, fmt.Errorf("%s %q in vhost %q has a form that rmqtopo does not know, so it cannot tell what that depends on", p.Component, p.Name, p.Vhost)
		}
	}
	return vhosts, nil
}

func (p wireParameter) addTo(vhost *topology.Vhost) error {
	if p.Component == facts.UpstreamSetComponent {
		set := &topology.UpstreamSet{Name: p.Name}
		vhost.UpstreamSets = append(vhost.UpstreamSets, set)
		return json.Unmarshal(p.Value, &set.Members)
	}
	var value topology.Table
	if err := json.Unmarshal(p.Value, &value); err != nil {
		return err
	}
	if p.Component == facts.ShovelComponent {
		vhost.Shovels = append(vhost.Shovels, topology.ShovelFromBroker(p.Name, value))
	} else {
		vhost.Upstreams = append(vhost.Upstreams, topology.UpstreamFromBroker(p.Name, p.Vhost, value))
	}
	return nil
}

// PutShovel starts the shovel, or restarts one that differs. Its secrets must have been read.
func (w *Writer) PutShovel(ctx context.Context, vhost string, shovel *topology.Shovel) error {
	hidden := secrets.In(&topology.Vhost{Shovels: []*topology.Shovel{shovel}})
	return w.write(ctx, parameterRequest(facts.ShovelComponent, vhost, shovel.Name, fields{"value": shovel.BrokerValue(vhost)}, hidden))
}

// PutUpstream restarts the links of every upstream of that name, in any vhost.
func (w *Writer) PutUpstream(ctx context.Context, vhost string, upstream *topology.Upstream) error {
	hidden := secrets.InLocation(upstream.Location)
	return w.write(ctx, parameterRequest(facts.UpstreamComponent, vhost, upstream.Name, fields{"value": upstream.BrokerValue(vhost)}, hidden))
}

// PutUpstreamSet restarts every federation link of the broker.
func (w *Writer) PutUpstreamSet(ctx context.Context, vhost string, set *topology.UpstreamSet) error {
	return w.write(ctx, parameterRequest(facts.UpstreamSetComponent, vhost, set.Name, fields{"value": append([]topology.Table{}, set.Members...)}, nil))
}

func parameterRequest(component, vhost, name string, body fields, hidden []string) *request {
	return &request{vhost: vhost, tag: facts.Policymaker, body: body, secrets: hidden, send: func(api *rabbithole.Client) error {
		return sent(api.PutRuntimeParameter(component, vhost, name, nil))
	}}
}

// DeleteLink deletes a shovel, an upstream or a set.
func (w *Writer) DeleteLink(ctx context.Context, component, vhost, name string) error {
	return unlessMissing(w.write(ctx, &request{vhost: vhost, tag: facts.Policymaker, send: func(api *rabbithole.Client) error {
		return sent(api.DeleteRuntimeParameter(component, vhost, name))
	}}))
}

// IsAdministrator reports whether the account has that tag.
func (r *Reader) IsAdministrator(ctx context.Context) (bool, error) {
	tags, err := r.UserTags(ctx)
	return facts.HasTag(tags, facts.Administrator), err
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
