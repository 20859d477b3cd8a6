package flow

import (
	"iter"

	"github.com/rmqtopo/rmqtopo/internal/keyset"
)

// Hop is a set of messages on one leg of a routing pass.
type Hop struct {
	// One of Queue and Exchange is where the messages come to.
	Queue    *Queue
	Exchange *Exchange
	Set      keyset.Set
	// Link is nil at the start of the pass, and on the way to an alternate exchange.
	Link *Link
	// From is the hop into the exchange that sent them, or nil at the start.
	From *Hop
}

// Place names where the messages come to.
func (h *Hop) Place() Place {
	if h.Queue != nil {
		return h.Queue.Place()
	}
	return h.Exchange.Place()
}

// Scope narrows a routing pass.
type Scope struct {
	// Only, if set, is the one queue of interest.
	Only *Queue
	// Enter, if set, says which hops into further exchanges to follow.
	Enter func(*Hop) bool
	// BindingsOnly leaves alternate exchanges out.
	BindingsOnly bool
}

type visit struct {
	exchange *Exchange
	set      keyset.ID
}

// Route yields every hop of a set that enters x, nearest first. No set in it is empty.
// A pass ends at an opaque exchange.
func (n *Network) Route(x *Exchange, set keyset.Set, scope Scope) iter.Seq[*Hop] {
	return func(yield func(*Hop) bool) {
		pending := []*Hop{{Exchange: x, Set: set}}
		if !yield(pending[0]) {
			return
		}
		var seen map[visit]bool
		for i := 0; i < len(pending) && n.Spend(1); i++ {
			for next := range n.hopsFrom(pending[i], scope) {
				if !yield(next) {
					return
				}
				if next.Queue != nil || scope.Enter != nil && !scope.Enter(next) {
					continue
				}
				if seen == nil {
					seen = map[visit]bool{}
				}
				if key := (visit{next.Exchange, next.Set.ID()}); !seen[key] {
					seen[key] = true
					pending = append(pending, next)
				}
			}
		}
	}
}

func (n *Network) hopsFrom(at *Hop, scope Scope) iter.Seq[*Hop] {
	return func(yield func(*Hop) bool) {
		x, only := at.Exchange, scope.Only
		follow := func(index *keyset.Index) bool {
			if index == nil {
				return true
			}
			for owner, part := range n.Overlapping(index, at.Set) {
				if link := &x.Links[owner]; !yield(&Hop{link.Queue, link.Exchange, part, link, at}) {
					return false
				}
			}
			return true
		}
		switch {
		case x.Opaque && len(x.Links) > 0:
			return
		case only == nil && !follow(x.Index()):
			return
		case only != nil && (!follow(x.indexTo(only)) || !follow(x.Onward())):
			return
		}
		if x.Alternate != nil && !scope.BindingsOnly {
			if rest, some := n.Without(at.Set, x.Index()); some {
				yield(&Hop{Exchange: x.Alternate, Set: rest, From: at})
			}
		}
	}
}

// Deliveries yields the parts of a set entering x that reach the queue.
func (n *Network) Deliveries(x *Exchange, set keyset.Set, q *Queue) iter.Seq[keyset.Set] {
	return func(yield func(keyset.Set) bool) {
		for hop := range n.Route(x, set, Scope{Only: q}) {
			if hop.Queue != nil && !yield(hop.Set) {
				return
			}
		}
	}
}

// Delivers reports whether some message of the set reaches a queue, or may.
func (n *Network) Delivers(x *Exchange, set keyset.Set, scope Scope) bool {
	for hop := range n.Route(x, set, scope) {
		if hop.Queue != nil || n.mayDeliver(hop.Exchange) {
			return true
		}
	}
	return false
}

// mayDeliver reports whether the exchange may route to queues in a way that cannot be followed.
func (n *Network) mayDeliver(x *Exchange) bool {
	return x.Opaque && len(x.Links) > 0 || n.TrustOthers && x.Foreign()
}
