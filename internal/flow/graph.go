package flow

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/keyset"
)

// fixedKey is a dead-letter exchange with a dead-letter routing key.
type fixedKey struct {
	exchange *Exchange
	key      string
}

// graph lists the successors of each exchange and queue, then of each fixed dead-letter key.
func (t *Traffic) graph(rule LoopRule) [][]int {
	next, keyed := make([][]int, t.Size()), map[fixedKey]int{}
	var keyTargets [][]int
	takesPart := make([]bool, t.Size())
	for _, q := range t.Queues {
		takesPart[q.Number] = q.DeadLetter != nil && (rule.First(q) != "" || rule.Then(q) != "")
	}
	for _, x := range append(slices.Clip(t.Exchanges), t.defaultAsAlternate) {
		for i := range x.Links {
			if link := &x.Links[i]; link.Queue == nil {
				next[x.Number] = append(next[x.Number], link.Exchange.Number)
			} else if takesPart[link.Queue.Number] {
				next[x.Number] = append(next[x.Number], link.Queue.Number)
			}
		}
		if x.Alternate != nil {
			next[x.Number] = append(next[x.Number], x.Alternate.Number)
		}
	}
	for _, q := range t.Queues {
		if !takesPart[q.Number] {
			continue
		}
		node := q.DeadLetter.Number
		if key := (fixedKey{q.DeadLetter, q.DeadLetterRoutingKey.Value}); q.DeadLetterRoutingKey.Set && !t.readsDeaths {
			if keyed[key] == 0 {
				keyed[key], keyTargets = len(next)+len(keyTargets), append(keyTargets, t.targets(key))
			}
			node = keyed[key]
		}
		next[q.Number] = []int{node}
	}
	return slices.Concat(next, keyTargets)
}

// targets lists the queues that a key can reach or, if that is too much work, the exchange.
func (t *Traffic) targets(k fixedKey) []int {
	if q := t.Queue(k.key); q != nil && k.exchange.Name == "" {
		return []int{q.Number}
	}
	var queues []int
	if !t.Decide(func() {
		for hop := range t.Route(k.exchange, keyset.Of(keyset.Literal(k.key)), Scope{}) {
			if hop.Queue != nil {
				queues = append(queues, hop.Queue.Number)
			}
		}
	}) {
		return []int{k.exchange.Number}
	}
	return queues
}

// components numbers the strongly connected components of more than one node, by Tarjan's method.
func components(next [][]int) []int {
	const done = -1
	component, order := make([]int, len(next)), make([]int, len(next))
	var stack []int
	var visit func(int) int
	visit = func(node int) int {
		depth := len(stack)
		stack = append(stack, node)
		order[node] = len(stack)
		lowest := order[node]
		for _, successor := range next[node] {
			if order[successor] == 0 {
				lowest = min(lowest, visit(successor))
			} else if order[successor] != done {
				lowest = min(lowest, order[successor])
			}
		}
		if lowest == order[node] {
			for _, member := range stack[depth:] {
				order[member] = done
				if len(stack) > depth+1 {
					component[member] = node + 1
				}
			}
			stack = stack[:depth]
		}
		return lowest
	}
	for node := range next {
		if order[node] == 0 {
			visit(node)
		}
	}
	return component
}
