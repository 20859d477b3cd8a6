package effective

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/topology"
)

// Handover is a queue or an exchange to which the broker itself passes an object's messages.
type Handover struct {
	Kind topology.Kind
	Name string
}

// Handovers gives each dead-letter exchange that the queue may have, or the queue that it dead-letters to by name.
func Handovers(q *topology.QueueSettings, version topology.Version) (handovers []Handover) {
	for _, possible := range Possible(q, version) {
		if name, byName := DeadLetterQueue(possible); byName {
			handovers = append(handovers, Handover{topology.KindQueue, name})
		} else if exchange := possible.DeadLetterExchange; exchange.Set {
			handovers = append(handovers, Handover{topology.KindExchange, exchange.Value})
		}
	}
	return slices.Compact(handovers)
}

// Feeders are what the broker itself passes messages to one exchange from.
type Feeders struct {
	// DeadLettering has a queue once for each set of settings under which it may dead-letter there.
	DeadLettering []*topology.QueueSettings
	// AlternateOf names the exchanges whose alternate it may be.
	AlternateOf []string
	// BoundTo names the exchanges that have a binding to it.
	BoundTo []string
}

// FeedersByExchange finds the feeders of every exchange, in any of these states of one vhost.
func FeedersByExchange(states ...*topology.Resolved) map[string]Feeders {
	index := map[string]Feeders{}
	edit := func(exchange string, change func(*Feeders)) {
		feeders := index[exchange]
		change(&feeders)
		index[exchange] = feeders
	}
	for _, vhost := range states {
		for _, queue := range vhost.Queues {
			for _, q := range Possible(queue, vhost.Version) {
				if to := q.DeadLetterExchange; to.Set {
					edit(to.Value, func(f *Feeders) { f.DeadLettering = append(f.DeadLettering, q) })
				}
			}
		}
		for _, x := range vhost.Exchanges {
			for _, to := range PossibleAlternates(x) {
				// An exchange that is its own alternate has none.
				if !IgnoresSettings(x) && x.Name != to {
					edit(to, func(f *Feeders) { f.AlternateOf = append(f.AlternateOf, x.Name) })
				}
			}
			for _, b := range x.Bindings {
				if b.DestinationKind == topology.KindExchange {
					edit(b.Destination, func(f *Feeders) { f.BoundTo = append(f.BoundTo, x.Name) })
				}
			}
		}
	}
	return index
}

// MayHoldBack reports whether the queue may keep dead letters until their target has confirmed them. No live count shows those.
func MayHoldBack(q *topology.QueueSettings, version topology.Version) bool {
	return slices.ContainsFunc(Possible(q, version), func(possible *topology.QueueSettings) bool { return possible.AtLeastOnce.Value })
}
