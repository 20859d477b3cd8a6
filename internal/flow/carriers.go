package flow

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

// addLinkEnds gives each link from an exchange its queue, and marks what links consume from and publish to.
func (n *Network) addLinkEnds() {
	if n.site == nil {
		return
	}
	n.carriers = map[*link.Link]*Queue{}
	for _, l := range n.site.Outgoing {
		if q := n.queues[l.From.Name]; l.From.Kind == topology.KindQueue && q != nil && !l.IsFederation() {
			q.Shovelled = true
		}
		if l.From.Kind == topology.KindExchange && n.exchanges[l.From.Name] != nil {
			own := &topology.Queue{Name: l.String(), Type: topology.Classic, Durable: true, External: true}
			n.carriers[l] = &Queue{QueueSettings: &topology.QueueSettings{Queue: own}, Number: n.Size(), Role: Role{Work, StatedConsumed}, Carrier: l, Shovelled: true}
			n.Queues = append(n.Queues, n.carriers[l])
		}
	}
	for _, l := range n.site.Incoming {
		for _, x := range n.Exchanges {
			if l.To.Kind == "" || l.To.Kind == topology.KindExchange && l.To.Name == x.Name && l.Key == nil {
				x.FedByLink = true
			}
		}
	}
}

// SourceOf returns the queue that a link of this vhost consumes from, or nil.
func (n *Network) SourceOf(l *link.Link) *Queue {
	if l.From.Kind == topology.KindQueue {
		return n.queues[l.From.Name]
	}
	return n.carriers[l]
}

// CarriersOf returns the links that take messages on from the queue.
func (n *Network) CarriersOf(q *Queue) []*link.Link {
	if q.Carrier != nil {
		return []*link.Link{q.Carrier}
	}
	return n.site.Shovels(q.Name)
}

// withTaps returns the exchange's bindings and those of links, with the queue that each of the latter leads to.
func (n *Network) withTaps(x *Exchange) (bindings []*topology.Binding, carrierOf map[*topology.Binding]*Queue) {
	if n.site == nil || len(n.site.Taps(x.Name)) == 0 {
		return x.Bindings, nil
	}
	bindings, carrierOf = slices.Clip(x.Bindings), map[*topology.Binding]*Queue{}
	for _, tap := range n.site.Taps(x.Name) {
		bindings = append(bindings, tap.Binding)
		carrierOf[tap.Binding] = n.carriers[tap.Link]
	}
	return bindings, carrierOf
}

// sendShovelled publishes what shovels bring with a key of their own.
func (t *Traffic) sendShovelled() {
	if t.site == nil {
		return
	}
	for _, l := range t.site.Incoming {
		target, key := l.Target("")
		if x := t.Exchange(target); x != nil && !x.Internal && key != nil && l.To.Kind != "" && !l.IsFederation() {
			t.publish(&Flow{Entry: x, Set: keyset.Of(keyset.Literal(*key))}, Scope{})
		}
	}
}
