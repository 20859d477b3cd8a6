package graph

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/flow"
	"github.com/rmqtopo/rmqtopo/internal/keyset"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

// mostKeyTrials bounds the keys times the exchanges that are tried.
const mostKeyTrials = 200_000

// namedKey is a routing key that the input spells out.
type namedKey struct {
	Key string `json:"key"`
	// Starts are its states at each exchange that has a binding or a publisher for it.
	Starts []int `json:"starts"`
}

// addKeys lets a search for such a key show where it goes.
func (r *reacher) addKeys() {
	keys, trials := r.namedKeys(), 0
	for _, key := range keys {
		named := namedKey{Key: key}
		for _, vhost := range r.Vhosts {
			b := r.builders[vhost]
			trials += len(b.traffic.Exchanges)
			for _, x := range b.traffic.Exchanges {
				if node, isDrawn := b.nodes[nodeID{exchangeNode, x.Name}]; isDrawn && r.takes(x, key) {
					named.Starts = append(named.Starts, r.state(node, messages{set: withKey(anyMessage, key)}))
				}
			}
		}
		if trials > mostKeyTrials {
			return
		}
		if named.Starts != nil {
			r.Keys = append(r.Keys, named)
		}
	}
}

func (r *reacher) takes(x *flow.Exchange, key string) bool {
	readsKeys := x.RoutesAs() == topology.Direct || x.RoutesAs() == topology.Topic
	if x.Name != "" && readsKeys && r.solver.Matches(x.Index(), keyset.Message{Key: keyset.Literal(key)}) {
		return true
	}
	return x.Name != "" && slices.ContainsFunc(x.Publishers, func(p *topology.Publisher) bool { return slices.Contains(p.Keys, key) })
}

// namedKeys has those of publishers and tests first, as the budget may not cover all.
func (r *reacher) namedKeys() []string {
	var sent, bound []string
	for _, name := range r.Vhosts {
		vhost := r.builders[name].vhost
		for _, publisher := range vhost.Vhost.Publishers {
			sent = append(sent, publisher.Keys...)
		}
		for _, test := range vhost.Vhost.Tests {
			sent = append(sent, test.Scenario.Message.Key)
		}
		for _, q := range vhost.Queues {
			bound = append(bound, q.DeadLetterRoutingKey.Value)
		}
		for _, binding := range vhost.Vhost.Bindings {
			bound = append(bound, binding.Key)
		}
	}
	keys := group.Names(append(sent, bound...), func(key string) string { return key })
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" || !keyset.Topic(key).IsLiteral() })
}
