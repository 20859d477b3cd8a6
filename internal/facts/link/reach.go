package link

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/topology"
)

// QueuesReached gives each queue of the destination's vhost that a shovel's messages may be routed to. It takes
// any headers to match and, unless the shovel sets the key, any key.
func QueuesReached(l *Link, destination *topology.Resolved) (queues []*topology.QueueSettings) {
	target, key := l.Target("")
	if target == "" {
		// The key is a queue's name, or the message goes to any exchange that it came from.
		return slices.DeleteFunc(slices.Clone(destination.Queues), func(q *topology.QueueSettings) bool { return l.To.Kind != "" && key != nil && q.Name != *key })
	}
	seen := map[source]bool{}
	for pending := []source{{topology.KindExchange, target}}; len(pending) > 0; pending = pending[1:] {
		at := pending[0]
		if seen[at] {
			continue
		}
		seen[at] = true
		if q := destination.Queue(at.name); q != nil && at.kind == topology.KindQueue {
			queues = append(queues, q)
		}
		if x := destination.Exchange(at.name); x != nil && at.kind == topology.KindExchange {
			pending = append(pending, nextFrom(x, key)...)
		}
	}
	return queues
}

// nextFrom leaves out the alternate exchange only where a binding surely takes the message.
func nextFrom(x *topology.ExchangeSettings, key *string) (next []source) {
	for _, b := range x.Bindings {
		if key == nil || routing.AdmitsKey(x.RoutesAs(), b.Key, *key) {
			next = append(next, source{b.DestinationKind, b.Destination})
		}
	}
	if len(next) > 0 && (x.RoutesAs() == topology.Fanout || key != nil && x.RoutesAs() != topology.Headers) {
		return next
	}
	for _, alternate := range effective.PossibleAlternates(x) {
		next = append(next, source{topology.KindExchange, alternate})
	}
	return next
}
