package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// drain is a shovel that starts to move what waits in a queue of this broker, or to move it another way.
type drain struct {
	shovel *link.Link
	// source is nil if the account may not count it.
	source *load
	// destination is nil if it is on another broker, or in a vhost that the account may not read.
	destination *topology.Resolved
	// reached are the queues there that the messages can get to, and loads are those of the ones that exist.
	reached []*topology.QueueSettings
	loads   map[string]load
}

// startsToDrain is nil unless the change is that of a [drain].
func (c *Change) startsToDrain() *link.Link {
	if c.Kind != topology.KindShovel || c.After == nil {
		return nil
	}
	shovel := c.shovelLink(c.After)
	if shovel.From.Kind != topology.KindQueue || shovel.From.Vhost == "" {
		return nil
	}
	way := func(l *link.Link) string {
		return fmt.Sprint(l.From, l.From.Where(), l.Destination(), l.Key != nil, valueOf(l.Key), l.Confirms())
	}
	if c.Before != nil && way(c.shovelLink(c.Before)) == way(shovel) {
		return nil
	}
	return shovel
}

func peerNamed(vhost *topology.Resolved, name string) *topology.Resolved {
	i := slices.IndexFunc(vhost.Peers(), func(peer *topology.Resolved) bool { return peer.Vhost.Name == name })
	if i < 0 {
		return nil
	}
	return vhost.Peers()[i]
}

func (p planner) observeDrains(ctx context.Context, v *vhostPlan) (map[*Change]*drain, error) {
	drains := map[*Change]*drain{}
	for _, change := range v.changes {
		if shovel := change.startsToDrain(); shovel != nil && v.linked != nil {
			drains[change] = &drain{shovel: shovel}
			if err := p.observeDrain(ctx, *v.linked, drains[change]); err != nil {
				return nil, fmt.Errorf("counting the messages that %s would move: %w", shovel, err)
			}
		}
	}
	return drains, nil
}

func (p planner) observeDrain(ctx context.Context, both sides, d *drain) error {
	from, to := d.shovel.From, d.shovel.To
	if before := peerNamed(both.before, from.Vhost); before != nil {
		loads, err := p.loadsOfExisting(ctx, before, []string{from.Name})
		if err != nil {
			return err
		}
		d.source = new(loads[from.Name])
	}
	site := link.Around(both.after).SiteOf(to)
	if site == nil || d.source != nil && d.source.Messages == 0 {
		return nil
	}
	d.destination = site.Resolved()
	d.reached = link.QueuesReached(d.shovel, d.destination)
	var err error
	d.loads, err = p.loadsOfExisting(ctx, peerNamed(both.before, to.Vhost), group.Names(d.reached, func(q *topology.QueueSettings) string { return q.Name }))
	return err
}

func (p planner) loadsOfExisting(ctx context.Context, vhost *topology.Resolved, queues []string) (map[string]load, error) {
	queues = filter(queues, func(name string) bool { return vhost.Queue(name) != nil })
	if len(queues) == 0 {
		return nil, nil
	}
	return p.counter.loadsNow(ctx, vhost.Vhost.Name, queues)
}

func (c checkedChange) findDrainedQueue(r *hazard.Report) {
	d := c.drains[c.Change]
	if d == nil || d.source != nil && d.source.Messages == 0 && d.source.consumers == 0 {
		return
	}
	start := "it starts at once to take from " + d.shovel.From.String()
	if d.shovel.From.Vhost != c.name {
		start += " " + d.shovel.From.Where()
	}
	if d.source == nil {
		start += ", which this account may not count"
	} else {
		start += ", which has " + d.source.String()
	}
	switch {
	case d.source != nil && d.source.Messages == 0:
		r.Warn("%s", start)
	case d.destination == nil:
		r.Warn("%s; what becomes of them %s cannot be seen from here", start, d.shovel.To.Where())
	default:
		if harm := d.harm(c.linked.after); harm != "" {
			r.BlockLoss(d.shovel.From.Name, "%s, and %s", start, harm)
		} else {
			r.Warn("%s", start)
		}
	}
}

// harm is "" if the destination keeps all that the source may hold. The shovel's vhost is home.
func (d *drain) harm(home *topology.Resolved) string {
	faults := map[fault.Kind]fault.Fault{}
	for _, found := range simulate.New(home).Survey().Faults {
		if found.Link != nil && found.Link.Name == d.shovel.Name {
			faults[found.Kind] = found
		}
	}
	if unrouted, found := faults[fault.ShovelUnrouted]; found {
		return fmt.Sprintf("those with a key such as %s reach no queue from %s, and are lost", display.Name(unrouted.Key), exchangeRef(unrouted.Exchange.Name))
	}
	_, losesWhatIsRefused := faults[fault.ShovelOverflows]
	for _, q := range d.reached {
		limits, held := effective.LimitsOf(q, d.destination.Version), d.loads[q.Name]
		mayFill := limits.MaxBytes.Set || limits.MaxLength.Set && (d.source == nil || held.Messages+d.source.Messages > limits.MaxLength.Value)
		switch {
		case mayFill && limits.DropsOldest && limits.LacksDeadLetterExchange:
			return fmt.Sprintf("they may not fit in %s, which then drops its oldest", queueRef(q.Name))
		case mayFill && limits.RefusesWhenFull && (losesWhatIsRefused || !d.shovel.Confirms()):
			return fmt.Sprintf("they may not fit in %s, and those that it refuses are discarded", queueRef(q.Name))
		case limits.MessageTTL.Set && limits.LacksDeadLetterExchange && held.consumers == 0:
			return fmt.Sprintf("they expire in %s, which has no consumer and no dead-letter exchange", queueRef(q.Name))
		}
	}
	return ""
}
