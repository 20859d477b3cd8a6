// Package routing says which bindings of one exchange a message matches.
package routing

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/topology"
)

// CanFollow reports whether an exchange of that type routes by rules that are known offline.
func CanFollow(algorithm topology.ExchangeType) bool {
	return algorithm == topology.Direct || algorithm == topology.Fanout || algorithm == topology.Topic || algorithm == topology.Headers
}

// Index finds an exchange's matching bindings. Its numbers are positions in bindings.
type Index struct {
	algorithm topology.ExchangeType
	bindings  []*topology.Binding
	direct    map[string][]int
	topic     topicNode
	headers   []HeaderRule
}

// NewIndex takes the bindings from an exchange that routes by that algorithm.
func NewIndex(algorithm topology.ExchangeType, bindings []*topology.Binding) *Index {
	index := &Index{algorithm: algorithm, bindings: bindings, direct: map[string][]int{}}
	for i, binding := range bindings {
		switch algorithm {
		case topology.Direct:
			index.direct[binding.Key] = append(index.direct[binding.Key], i)
		case topology.Topic:
			index.topic.insert(binding.Key, i)
		case topology.Headers:
			index.headers = append(index.headers, NewHeaderRule(binding.Arguments))
		}
	}
	return index
}

// Match is a binding that matches, with the first of the message's keys that it matches.
type Match struct {
	Binding *topology.Binding
	Key     string
}

// Match returns the matching bindings in the order of the input. If the algorithm is not
// known, that is all of them, since any may match.
func (x *Index) Match(keys []string, headers topology.Table) []Match {
	var matches []Match
	if x.algorithm != topology.Direct && x.algorithm != topology.Topic {
		for i, binding := range x.bindings {
			if x.algorithm != topology.Headers || x.headers[i].matches(headers) {
				matches = append(matches, Match{binding, keys[0]})
			}
		}
		return matches
	}
	keyOf := map[int]string{}
	var positions []int
	for _, key := range keys {
		found := x.direct[key]
		if x.algorithm == topology.Topic {
			found = x.topic.match(key, nil)
		}
		for _, position := range found {
			if _, seen := keyOf[position]; !seen {
				keyOf[position] = key
				positions = append(positions, position)
			}
		}
	}
	slices.Sort(positions)
	for _, position := range positions {
		matches = append(matches, Match{x.bindings[position], keyOf[position]})
	}
	return matches
}

// AdmitsKey reports whether a binding with that key lets some message with that routing key through.
func AdmitsKey(algorithm topology.ExchangeType, bindingKey, routingKey string) bool {
	if algorithm != topology.Direct && algorithm != topology.Topic {
		return true
	}
	return len(NewIndex(algorithm, []*topology.Binding{{Key: bindingKey}}).Match([]string{routingKey}, nil)) > 0
}
