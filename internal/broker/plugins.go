package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

// Plugin is one of the two that make links.
type Plugin struct {
	// Name is the one to enable. Its status is shown by the plugin of that name with _management added.
	Name string
	// component is that of its parameters. runsAs are the applications of which any shows that it runs.
	component  string
	runsAs     []string
	listStatus func(*rabbithole.Client) error
}

// The plugins.
var (
	Shovels = &Plugin{
		"rabbitmq_shovel", facts.ShovelComponent, []string{"rabbitmq_shovel"},
		func(api *rabbithole.Client) error { return sent(api.ListShovelStatus("")) },
	}
	Federation = &Plugin{
		"rabbitmq_federation", facts.UpstreamComponent, []string{"rabbitmq_federation", "rabbitmq_federation_common"},
		func(api *rabbithole.Client) error { return sent(api.ListFederationLinks()) },
	}
)

// Advice is for a broker that lacks the plugin.
func (p *Plugin) Advice() string {
	return fmt.Sprintf("the broker needs the %s plugin: run `rabbitmq-plugins enable %[1]s %[1]s_management` on every node", p.Name)
}

// missingPlugin is nil unless the broker's reason for a refusal is that it lacks one.
func missingPlugin(reason string) *Plugin {
	for _, plugin := range []*Plugin{Shovels, Federation} {
		if strings.Contains(reason, "component "+plugin.component+" not found") {
			return plugin
		}
	}
	if strings.Contains(reason, "not recognised policy settings") && strings.Contains(reason, facts.UpstreamComponent) {
		return Federation
	}
	return nil
}

// Presence says whether a broker has a plugin.
type Presence int

// The answers.
const (
	Unknown Presence = iota
	Present
	Absent
)

// ShowsStatus reports whether the broker has the plugin's management plugin. Any account can tell,
// as being refused its page differs from there being none.
func (r *Reader) ShowsStatus(ctx context.Context, plugin *Plugin) (bool, error) {
	_, err := r.client.do(ctx, &request{query: url.Values{"columns": {"node"}}, send: plugin.listStatus})
	if isRefusal(err) {
		return IsDenied(err), nil
	}
	return err == nil, err
}

func isRefusal(err error) bool {
	status, answered := errors.AsType[*StatusError](err)
	return answered && status.Status < http.StatusInternalServerError
}

type wireApplications struct {
	Applications []struct{ Name string }
}

// UnmarshalJSON allows for a node that has no statistics yet, which the broker writes as [].
func (w *wireApplications) UnmarshalJSON(data []byte) error {
	if string(data) == "[]" {
		return nil
	}
	type plain wireApplications
	return json.Unmarshal(data, (*plain)(w))
}

func (wireApplications) complete() bool { return true }

// FindPlugin only reads. Without the plugin's management plugin it takes the monitoring tag and statistics.
func (r *Reader) FindPlugin(ctx context.Context, plugin *Plugin) (Presence, error) {
	switch shown, err := r.ShowsStatus(ctx, plugin); {
	case err != nil:
		return Unknown, err
	case shown:
		return Present, nil
	}
	nodes, err := getList[wireApplications](ctx, r.client, &request{
		query: url.Values{"columns": {"applications"}},
		send:  func(api *rabbithole.Client) error { return sent(api.ListNodes()) },
	})
	if err != nil && !isRefusal(err) {
		return Unknown, fmt.Errorf("listing the broker's plugins: %w", err)
	}
	presence := Unknown
	for _, node := range nodes {
		for _, application := range node.Applications {
			if slices.Contains(plugin.runsAs, application.Name) {
				return Present, nil
			}
			// A node's first list is made before its plugins start, so only one that has this API's own plugin counts.
			if application.Name == "rabbitmq_management" {
				presence = Absent
			}
		}
	}
	return presence, nil
}

// ProbePlugin sends a link that has no ends, which the broker refuses in other words if it lacks the plugin.
func (w *Writer) ProbePlugin(ctx context.Context, vhost string, plugin *Plugin) (present bool, err error) {
	err = w.write(ctx, parameterRequest(plugin.component, vhost, probeText, fields{"value": fields{}}, nil))
	if status, refused := errors.AsType[*StatusError](err); refused && missingPlugin(status.Reason) == plugin {
		return false, nil
	}
	return true, unlessInvalid(err)
}
