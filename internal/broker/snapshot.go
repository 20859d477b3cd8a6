package broker

import (
	"context"
	"sync"

	"github.com/rmqtopo/rmqtopo/topology"
)

// Snapshot reads what belongs to the whole cluster when it is first wanted, and only once, however
// many vhosts ask. It is safe for concurrent use, and what it returns must not be changed.
type Snapshot struct {
	*Reader
	Accounts    func() (*Accounts, error)
	Links       func() (map[string]*topology.Vhost, error)
	Connections func() ([]Connection, error)
	Statuses    func(*Plugin) (LinkStatuses, error)
	Presence    func(*Plugin) (Presence, error)
	// Vhost gives one whole, with its links if the account may read those.
	Vhost func(name string) (*topology.Vhost, error)
}

// NewSnapshot makes every request under ctx.
func NewSnapshot(ctx context.Context, r *Reader) *Snapshot {
	s := &Snapshot{
		Reader:      r,
		Accounts:    sync.OnceValues(func() (*Accounts, error) { return r.Accounts(ctx) }),
		Links:       sync.OnceValues(func() (map[string]*topology.Vhost, error) { return r.Links(ctx) }),
		Connections: sync.OnceValues(func() ([]Connection, error) { return r.AllConnections(ctx) }),
		Statuses:    onceForEach(func(plugin *Plugin) (LinkStatuses, error) { return r.LinkStatuses(ctx, plugin, nil) }),
		Presence:    onceForEach(func(plugin *Plugin) (Presence, error) { return r.FindPlugin(ctx, plugin) }),
	}
	s.Vhost = onceForEach(func(name string) (*topology.Vhost, error) {
		state, err := r.ReadVhost(ctx, name)
		if err != nil {
			return nil, err
		}
		vhost := state.Whole()
		if err := s.AddLinks(vhost); err != nil && !IsDenied(err) {
			return nil, err
		}
		return vhost, nil
	})
	return s
}

// AddLinks gives the vhost the shovels, upstreams and sets that the broker has for it.
func (s *Snapshot) AddLinks(vhost *topology.Vhost) error {
	all, err := s.Links()
	if defined := all[vhost.Name]; defined != nil {
		vhost.Shovels, vhost.Upstreams, vhost.UpstreamSets = defined.Shovels, defined.Upstreams, defined.UpstreamSets
	}
	return err
}

func onceForEach[K comparable, V any](read func(K) (V, error)) func(K) (V, error) {
	var mutex sync.Mutex
	reads := map[K]func() (V, error){}
	return func(key K) (V, error) {
		mutex.Lock()
		if reads[key] == nil {
			reads[key] = sync.OnceValues(func() (V, error) { return read(key) })
		}
		once := reads[key]
		mutex.Unlock()
		return once()
	}
}
