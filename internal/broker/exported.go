package broker

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/topology"
)

// StateOf sorts the objects of a definitions export as [Reader.ReadVhost] sorts live ones.
func StateOf(exported *topology.Vhost) *State {
	vhost := *exported
	s := &State{Vhost: &vhost, Owned: &topology.Vhost{Name: vhost.Name, Version: vhost.Version}}
	owned := map[object]bool{}
	vhost.Exchanges, s.Owned.Exchanges = partition(vhost.Exchanges, func(e *topology.Exchange) bool {
		owned[object{topology.KindExchange, e.Name}] = !e.Builtin() && ownedByBroker(e.Name, e.Arguments)
		return owned[object{topology.KindExchange, e.Name}]
	})
	vhost.Queues, s.Owned.Queues = partition(vhost.Queues, func(q *topology.Queue) bool {
		owned[object{topology.KindQueue, q.Name}] = ownedByBroker(q.Name, q.Arguments)
		return owned[object{topology.KindQueue, q.Name}]
	})
	vhost.Bindings, s.Owned.Bindings = partition(vhost.Bindings, func(b *topology.Binding) bool {
		return owned[object{topology.KindExchange, b.Source}] || owned[object{b.DestinationKind, b.Destination}]
	})
	return s
}

func partition[T any](objects []T, isOwned func(T) bool) (others, owned []T) {
	others = slices.DeleteFunc(slices.Clone(objects), func(o T) bool {
		if !isOwned(o) {
			return false
		}
		owned = append(owned, o)
		return true
	})
	return others, owned
}
