package broker

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts/secrets"
	"github.com/rmqtopo/rmqtopo/topology"
)

// LinkID names a shovel, or the link from one upstream to one exchange or queue.
type LinkID struct {
	Vhost string
	// Name is the shovel's or the upstream's.
	Name string
	// FederatedKind and Federated are empty for a shovel.
	FederatedKind topology.Kind
	Federated     string
}

// LinkStatus is how a link is doing.
type LinkStatus struct {
	// State is the broker's word. Reason holds no credentials, and is empty unless the link has failed.
	State, Reason string
}

// Runs is also true of a shovel that its destination holds up.
func (s LinkStatus) Runs() bool {
	return slices.Contains([]string{"running", "flow", "blocked"}, s.State)
}

// LinkStatuses are nil where they cannot be read. The broker leaves out some links that are between two tries.
type LinkStatuses map[LinkID]LinkStatus

// MayRun is true unless the link is known not to.
func (s LinkStatuses) MayRun(id LinkID) bool { return s == nil || s[id].Runs() }

// wireLinkStatus has a shovel's fields, and then a federation link's.
type wireLinkStatus struct {
	Vhost                 string
	Name, State, Reason   string
	Upstream              string
	Type, Exchange, Queue string
	Status, Error         string
}

func (wireLinkStatus) complete() bool { return true }

// LinkStatuses takes the monitoring tag, and the plugin's management plugin. Without them it gives nil.
// It covers the vhosts that the account has permissions in, and hides those secrets in the reasons.
func (r *Reader) LinkStatuses(ctx context.Context, plugin *Plugin, hidden []string) (LinkStatuses, error) {
	listed, err := getList[wireLinkStatus](ctx, r.client, &request{
		query: url.Values{"columns": {"vhost,name,state,reason,upstream,type,exchange,queue,status,error"}}, send: plugin.listStatus,
	})
	if isRefusal(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the status of links: %w", err)
	}
	statuses := LinkStatuses{}
	for _, w := range listed {
		id := LinkID{Vhost: w.Vhost, Name: w.Name}
		if plugin == Federation {
			id = LinkID{w.Vhost, w.Upstream, topology.Kind(w.Type), w.Exchange + w.Queue}
		}
		// A link that has moved is listed on its old node too.
		if !statuses[id].Runs() {
			reason := strings.Join(strings.Fields(w.Reason+w.Error), " ")
			statuses[id] = LinkStatus{w.State + w.Status, secrets.ScrubReply(strings.Trim(reason, `"`), hidden)}
		}
	}
	return statuses, nil
}
