package soak

import (
	"maps"
	"math"
	"slices"

	"github.com/rmqtopo/rmqtopo/topology"
)

// model is what the two topologies of a round do with messages, by their own design.
type model struct {
	oldVhost, newVhost *topology.Vhost
	before, after      *routes
	// unpruned is the new topology with the objects that it prunes still in place.
	unpruned *routes
	// rewired says that routes change, so that a state between the two may route as neither does.
	rewired bool
}

func newModel(r *round, vhost string) *model {
	load := func(l *layout) *topology.Vhost { return must(l.load(vhost, r.version)).Vhosts[0] }
	unpruned := r.before.clone()
	maps.Copy(unpruned.Exchanges, r.after.Exchanges)
	maps.Copy(unpruned.Queues, r.after.Queues)
	m := &model{oldVhost: load(r.before), newVhost: load(r.after)}
	m.before = newRoutes(m.oldVhost, r.link)
	m.after = newRoutes(m.newVhost, r.link)
	m.unpruned = newRoutes(load(unpruned), r.link)
	sameBinding := func(a, b *topology.Binding) bool { return a.ID() == b.ID() }
	m.rewired = r.replacesExchange() || !slices.EqualFunc(m.oldVhost.Bindings, m.newVhost.Bindings, sameBinding)
	return m
}

// mayReach reports whether a message can get into the queue at any point of the change.
func (m *model) mayReach(to address, queue string) bool {
	if m.rewired && to.exchange != "" {
		return true
	}
	return slices.Contains(m.before.queuesOf(to), queue) || slices.Contains(m.after.queuesOf(to), queue)
}

// never is a limit that nothing reaches.
const never = math.MaxInt32

// discards is the worst that a queue's settings can be at any point of the change, whichever
// of two tied policies wins.
type discards struct {
	expires bool
	// The lengths are those at which it drops its head. The old limits are those before the change.
	length, oldLength         int
	deliveries, oldDeliveries int
	lacksDeadLettering        bool
	atMostOnce                bool
	classic                   bool
}

func (d discards) tightens() bool { return d.length < d.oldLength || d.deliveries < d.oldDeliveries }

func (m *model) discards(queue string) discards {
	d := discards{length: never, oldLength: never, deliveries: never, oldDeliveries: never}
	// Policies are written one at a time, and the pruned ones go last.
	both := slices.Clone(m.newVhost.Policies)
	for _, old := range m.oldVhost.Policies {
		if !slices.ContainsFunc(both, func(p *topology.Policy) bool { return p.Name == old.Name }) {
			both = append(both, old)
		}
	}
	d.include(possibleSettings(m.oldVhost, queue, m.oldVhost.Policies))
	d.oldLength, d.oldDeliveries = d.length, d.deliveries
	for _, vhost := range []*topology.Vhost{m.oldVhost, m.newVhost} {
		for _, policies := range [][]*topology.Policy{m.oldVhost.Policies, both, m.newVhost.Policies} {
			d.include(possibleSettings(vhost, queue, policies))
		}
	}
	return d
}

func (d *discards) include(possible []*topology.QueueSettings) {
	for _, s := range possible {
		d.expires = d.expires || s.MessageTTL.Set && s.MessageTTL.Value < longTTL
		d.lacksDeadLettering = d.lacksDeadLettering || !s.DeadLetterExchange.Set
		d.atMostOnce = d.atMostOnce || !s.AtLeastOnce.Value
		d.classic = d.classic || s.Type == topology.Classic
		if s.MaxLength.Set && s.MaxLength.Value < roomyLength && s.Overflow.Value == topology.DropHead {
			d.length = min(d.length, int(s.MaxLength.Value))
		}
		if s.DeliveryLimit.Set {
			d.deliveries = min(d.deliveries, int(s.DeliveryLimit.Value))
		}
	}
}

// possibleSettings returns the settings of the vhost's queue under each policy that may win.
func possibleSettings(vhost *topology.Vhost, queue string, policies []*topology.Policy) []*topology.QueueSettings {
	under := func(policies ...*topology.Policy) *topology.QueueSettings {
		return topology.Resolve(&topology.Vhost{Version: vhost.Version, Queues: vhost.Queues, Policies: policies}).Queue(queue)
	}
	first := under(policies...)
	if first == nil {
		return nil
	}
	possible := []*topology.QueueSettings{first}
	for _, tied := range first.Policy.Tied {
		possible = append(possible, under(tied))
	}
	return possible
}
