package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Reader reads a broker through the management API, and has no way to change it.
// It is safe for concurrent use.
type Reader struct {
	client *client
	// dials is true within a [Writer] that must find the AMQP port.
	dials bool
	ahead atomic.Pointer[readAhead]

	mutex    sync.Mutex
	overview *Overview
	user     *wireUser
	// clustered is nil until [Reader.isClustered] has found out.
	clustered *bool
}

// NewReader checks the settings and reads their files. It does not connect.
func NewReader(config Config) (*Reader, error) {
	client, err := newClient(config)
	if err != nil {
		return nil, err
	}
	return &Reader{client: client}, nil
}

// Close hangs up idle connections.
func (r *Reader) Close() { r.client.transport.CloseIdleConnections() }

// Address is the management URL without credentials.
func (r *Reader) Address() string { return r.client.endpoint.String() }

// Overview is what a broker says about itself.
type Overview struct {
	Version     topology.Version
	ClusterName string
	// ExchangeTypes include those of the enabled plugins.
	ExchangeTypes []topology.ExchangeType
	// DefaultQueueType is what a new vhost gets.
	DefaultQueueType topology.QueueType
	// OperatorPoliciesLocked is true if the broker refuses to change them over HTTP.
	OperatorPoliciesLocked bool
	// countsMessages is false where rates_mode is none.
	countsMessages bool
	// ports are by protocol. Only monitoring users and administrators are told them.
	ports map[string]int
}

// RequireCluster refuses a broker that is not of the cluster which a topology names, if it names any.
func (o *Overview) RequireCluster(name string) error {
	if name == "" || name == o.ClusterName {
		return nil
	}
	return fmt.Errorf("the topology is for cluster %q, and this broker is of cluster %q: check --url and --env", name, o.ClusterName)
}

// Overview asks the broker once, and remembers the answer.
func (r *Reader) Overview(ctx context.Context) (*Overview, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.overview != nil {
		return r.overview, nil
	}
	asked := &request{send: func(api *rabbithole.Client) error { return sent(api.Overview()) }}
	if !r.dials { // the listeners come only with the statistics, which are summed over every queue
		asked.query = withoutStatistics()
	}
	reply, err := getOne[wireOverview](ctx, r.client, asked)
	if err != nil {
		return nil, fmt.Errorf("reading the broker's overview: %w", err)
	}
	overview := &Overview{ClusterName: reply.ClusterName, DefaultQueueType: cmp.Or(reply.DefaultQueueType, topology.Classic), ports: map[string]int{}}
	if overview.Version, err = reply.release(r.Address()); err != nil {
		return nil, err
	}
	overview.OperatorPoliciesLocked = reply.OperatorPolicyUpdates != nil && !*reply.OperatorPolicyUpdates
	overview.countsMessages = reply.RatesMode != "none"
	for _, exchangeType := range reply.ExchangeTypes {
		overview.ExchangeTypes = append(overview.ExchangeTypes, exchangeType.Name)
	}
	for _, listener := range reply.Listeners {
		if overview.ports[listener.Protocol] == 0 || listener.Node == reply.Node {
			overview.ports[listener.Protocol] = listener.Port
		}
	}
	r.overview = overview
	return overview, nil
}

// ClusterID returns the cluster's permanent identity, or "" for an account without the
// policymaker tag, which may not read it.
func (r *Reader) ClusterID(ctx context.Context) (string, error) {
	if tags, err := r.UserTags(ctx); err != nil || !facts.HasTag(tags, facts.Policymaker) {
		return "", err
	}
	reply, err := getOne[wireClusterID](ctx, r.client, &request{
		send: func(api *rabbithole.Client) error { return sent(api.GetGlobalParameter("internal_cluster_id")) },
	})
	if err != nil && !IsDenied(err) && !errors.Is(err, ErrNotFound) {
		return "", fmt.Errorf("reading the cluster's identity: %w", err)
	}
	return reply.Value, nil
}

// UserTags returns the tags of the account in use. It asks the broker once.
func (r *Reader) UserTags(ctx context.Context) ([]string, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.user == nil {
		reply, err := getOne[wireUser](ctx, r.client, &request{send: func(api *rabbithole.Client) error { return sent(api.Whoami()) }})
		if err != nil {
			return nil, fmt.Errorf("logging in: %w", err)
		}
		r.user = &reply
		r.client.tokenUser.Store(&reply.Name)
	}
	return r.user.Tags, nil
}

// seesAllVhosts reports whether the account is told of vhosts that it has no permissions in.
func (r *Reader) seesAllVhosts(ctx context.Context) (bool, error) {
	tags, err := r.UserTags(ctx)
	return facts.HasTag(tags, facts.Monitoring), err
}

// Vhosts lists the vhosts that the account can see, by name and without their objects.
func (r *Reader) Vhosts(ctx context.Context) ([]*topology.Vhost, error) {
	listed, err := r.listVhosts(ctx)
	vhosts := models(listed, wireVhost.model)
	slices.SortFunc(vhosts, func(a, b *topology.Vhost) int { return cmp.Compare(a.Name, b.Name) })
	return vhosts, err
}

// Nodes returns the sorted names of the cluster's nodes, or nil to an account that sees no vhost.
func (r *Reader) Nodes(ctx context.Context) (nodes []string, err error) {
	listed, err := r.listVhosts(ctx)
	for _, vhost := range listed {
		nodes = slices.AppendSeq(nodes, maps.Keys(vhost.NodeStates))
	}
	slices.Sort(nodes)
	return slices.Compact(nodes), err
}

// findVhost returns nil for a vhost that is missing, or hidden from the account.
// Only an administrator may ask for one vhost; others must list them all.
func (r *Reader) findVhost(ctx context.Context, name string) (*wireVhost, error) {
	tags, err := r.UserTags(ctx)
	if err != nil {
		return nil, err
	}
	if !facts.HasTag(tags, facts.Administrator) {
		listed, err := r.listVhosts(ctx)
		if i := slices.IndexFunc(listed, func(v wireVhost) bool { return *v.Name == name }); i >= 0 {
			return &listed[i], nil
		}
		return nil, err
	}
	reply, err := getOne[wireVhostEntry](ctx, r.client, &request{
		vhost: name, query: withoutStatistics(),
		send: func(api *rabbithole.Client) error { return sent(api.GetVhost(name)) },
	})
	if unlessMissing(err) != nil {
		return nil, fmt.Errorf("reading vhost %q: %w", name, err)
	}
	if reply.vhost.Name == nil {
		return nil, nil
	}
	return &reply.vhost, nil
}

func (r *Reader) listVhosts(ctx context.Context) ([]wireVhost, error) {
	entries, err := getList[wireVhostEntry](ctx, r.client, &request{
		send:  func(api *rabbithole.Client) error { return sent(api.ListVhosts()) },
		query: withoutStatistics(),
	})
	if err != nil {
		return nil, fmt.Errorf("listing vhosts: %w", err)
	}
	var listed []wireVhost
	for _, entry := range entries {
		if entry.vhost.Name != nil {
			listed = append(listed, entry.vhost)
		}
	}
	return listed, nil
}

// Exchange reads one exchange. A missing one is [ErrNotFound].
func (r *Reader) Exchange(ctx context.Context, vhost, name string) (*topology.Exchange, error) {
	reply, err := getOne[wireExchange](ctx, r.client, &request{
		vhost: vhost, query: withoutStatistics(),
		send: func(api *rabbithole.Client) error { return sent(api.GetExchange(vhost, name)) },
	})
	if err != nil {
		return nil, fmt.Errorf("reading exchange %q: %w", name, err)
	}
	return reply.model(), nil
}

// BindingsTo lists the bindings into a queue or an exchange, without the default exchange's.
func (r *Reader) BindingsTo(ctx context.Context, vhost string, kind topology.Kind, name string) ([]*topology.Binding, error) {
	listed, err := r.listBindings(ctx, vhost, func(api *rabbithole.Client) error {
		if kind == topology.KindQueue {
			return sent(api.ListQueueBindings(vhost, name))
		}
		return sent(api.ListExchangeBindingsWithDestination(vhost, name))
	})
	return models(listed, wireBinding.model), err
}

// BindingsFrom lists the bindings whose source is the exchange.
func (r *Reader) BindingsFrom(ctx context.Context, vhost, exchange string) ([]*topology.Binding, error) {
	listed, err := r.listBindings(ctx, vhost, func(api *rabbithole.Client) error {
		return sent(api.ListExchangeBindingsWithSource(vhost, exchange))
	})
	return models(listed, wireBinding.model), err
}

func (r *Reader) listBindings(ctx context.Context, vhost string, send func(*rabbithole.Client) error) ([]wireBinding, error) {
	listed, err := getList[wireBinding](ctx, r.client, &request{vhost: vhost, send: send})
	if err != nil {
		return nil, fmt.Errorf("listing bindings in vhost %q: %w", vhost, err)
	}
	return slices.DeleteFunc(listed, func(b wireBinding) bool { return *b.Source == "" }), nil
}

func (r *Reader) listQueues(ctx context.Context, vhost string, query url.Values) ([]wireQueue, error) {
	listed, err := getList[wireQueue](ctx, r.client, &request{
		vhost: vhost, query: query,
		send: func(api *rabbithole.Client) error { return sent(api.ListQueuesIn(vhost)) },
	})
	if err != nil {
		return nil, fmt.Errorf("listing the queues of vhost %q: %w", vhost, err)
	}
	return listed, nil
}

func withoutStatistics() url.Values { return url.Values{"disable_stats": {"true"}} }

// declarationsOnly spares the broker and us the half of a queue's entry that [wireQueue.model] does not read.
func declarationsOnly() url.Values {
	return url.Values{"disable_stats": {"true"}, "columns": {"name,type,durable,auto_delete,exclusive,internal,arguments"}}
}

func models[W, M any](listed []W, model func(W) M) []M {
	converted := make([]M, len(listed))
	for i := range listed {
		converted[i] = model(listed[i])
	}
	return converted
}
