package flow

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/simulate/internal/keyset"
)

// LoopRule describes a sort of loop by how messages leave each queue in it.
// Each function returns "" for a queue that cannot take that part.
type LoopRule struct {
	First, Then func(*Queue) Reason
}

// LoopFinder finds the loops of one sort.
type LoopFinder struct {
	traffic *Traffic
	rule    LoopRule
	// component is equal for queues that may be on a common loop, and 0 for a queue on none.
	component []int
}

// Loops prepares to find loops. It first rules out, in linear time, the queues that are
// on no loop even if inherited keys are ignored.
func (t *Traffic) Loops(rule LoopRule) *LoopFinder {
	return &LoopFinder{t, rule, components(t.graph(rule))}
}

// graph lists the successors of each exchange and queue, then of each fixed dead-letter key.
func (t *Traffic) graph(rule LoopRule) [][]int {
	type fixedKey struct {
		exchange *Exchange
		key      string
	}
	next, keyed := make([][]int, t.Size()), map[fixedKey]int{}
	takesPart := make([]bool, t.Size())
	for _, q := range t.Queues {
		takesPart[q.Number] = q.DeadLetter != nil && (rule.First(q) != "" || rule.Then(q) != "")
	}
	for _, x := range append(slices.Clip(t.Exchanges), t.twin) {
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
				keyed[key], next = len(next), append(next, t.targets(key.exchange, key.key))
			}
			node = keyed[key]
		}
		next[q.Number] = []int{node}
	}
	return next
}

// targets lists the queues that a key can reach or, if that is too much work, the exchange.
func (t *Traffic) targets(x *Exchange, key string) []int {
	var queues []int
	if !t.Decide(func() {
		for hop := range t.Route(x, keyset.Of(keyset.Literal(key)), Scope{}) {
			if hop.Queue != nil {
				queues = append(queues, hop.Queue.Number)
			}
		}
	}) {
		return []int{x.Number}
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
				if order[member] = done; len(stack) > depth+1 {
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

// Loop is a way round, for messages that can really arrive.
type Loop struct {
	// Start is the flow into the first queue.
	Start *Flow
	// Deaths are the dead letters of each queue in turn. The last come back to the first queue.
	Deaths []*Flow
}

// Return is the last of the deaths, narrowed to what comes back.
func (l *Loop) Return() *Flow { return l.Deaths[len(l.Deaths)-1] }

// From calls found with a shortest loop through q for each flow into it, until that returns false.
func (lf *LoopFinder) From(q *Queue, found func(*Loop) bool) {
	if lf.component[q.Number] == 0 || lf.rule.First(q) == "" {
		return
	}
	more := true
	for _, start := range lf.traffic.Intake(q).Flows {
		if !more || !lf.traffic.Ask(q.Place(), func() {
			if loop := lf.search(start); loop != nil {
				more = found(loop)
			}
		}) {
			return
		}
	}
}

func (lf *LoopFinder) search(start *Flow) *Loop {
	t, home := lf.traffic, start.Queue
	pending, seen := []*Flow{t.Die(start, lf.rule.First(home))}, map[arrival]bool{}
	if loop := lf.closing(start, pending[0]); loop != nil {
		return loop
	}
	for i := 0; i < len(pending); i++ {
		dead := pending[i]
		if dead.Unknowable() {
			continue
		}
		for hop := range t.Route(dead.Entry, dead.Set, Scope{}) {
			q := hop.Queue
			if q == nil || q == home || lf.component[q.Number] != lf.component[home.Number] || lf.rule.Then(q) == "" {
				continue
			}
			key := arrival{queue: q, set: hop.Set.ID()}
			if seen[key] || t.passed(dead, start, q) {
				continue
			}
			seen[key] = true
			next := t.Die(dead.With(q, hop.Set), lf.rule.Then(q))
			if loop := lf.closing(start, next); loop != nil {
				return loop
			}
			pending = append(pending, next)
		}
	}
	return nil
}

// passed reports whether the dead letters have been in q since start.
func (t *Traffic) passed(dead, start *Flow, q *Queue) bool {
	for f := dead.Cause; f != start && t.Spend(1); f = f.Cause {
		if f.Queue == q {
			return true
		}
	}
	return false
}

// closing returns the loop, if some of the dead letters come straight back to where they started.
func (lf *LoopFinder) closing(start, dead *Flow) *Loop {
	if dead.Unknowable() {
		return nil
	}
	for back := range lf.traffic.Deliveries(dead.Entry, dead.Set, start.Queue) {
		loop := &Loop{Start: start}
		for f := dead.With(start.Queue, back); f != start; f = f.Cause {
			loop.Deaths = append(loop.Deaths, f)
		}
		slices.Reverse(loop.Deaths)
		return loop
	}
	return nil
}

// Duplicate finds a queue outside the loop that has a message already and gets it again
// when the message goes round. It returns the flow of the second copy.
func (t *Traffic) Duplicate(loop *Loop) *Flow {
	tried := map[*Queue]bool{}
	for _, dead := range loop.Deaths {
		tried[dead.Cause.Queue] = true
	}
	for _, dead := range slices.Backward(loop.Deaths) {
		for hop := range t.Route(dead.Entry, dead.Set, Scope{}) {
			if q := hop.Queue; q != nil && !tried[q] {
				tried[q] = true
				for both := range t.Deliveries(loop.Start.Entry, loop.Start.Set, q) {
					if second := t.copyOnTheWay(loop.Start.With(loop.Start.Queue, both), loop.Deaths, q); second != nil {
						return second
					}
				}
			}
		}
	}
	return nil
}

// copyOnTheWay takes f round by the given deaths, and returns a flow that also reaches q meanwhile.
func (t *Traffic) copyOnTheWay(f *Flow, deaths []*Flow, q *Queue) *Flow {
	if len(deaths) == 0 {
		return nil
	}
	dead, next := t.Die(f, deaths[0].Reason), deaths[0].Queue
	for onward := range t.Deliveries(dead.Entry, dead.Set, next) {
		for copied := range t.Deliveries(dead.Entry, onward, q) {
			return dead.With(q, copied)
		}
		if second := t.copyOnTheWay(dead.With(next, onward), deaths[1:], q); second != nil {
			return second
		}
	}
	return nil
}

// Repeats reports whether some message that comes back can go the same way round again.
func (t *Traffic) Repeats(loop *Loop) bool {
	return t.follows(loop.Return(), loop.Deaths)
}

func (t *Traffic) follows(f *Flow, deaths []*Flow) bool {
	if len(deaths) == 0 {
		return true
	}
	dead, next := t.Die(f, deaths[0].Reason), deaths[0].Queue
	for onward := range t.Deliveries(dead.Entry, dead.Set, next) {
		if t.follows(dead.With(next, onward), deaths[1:]) {
			return true
		}
	}
	return false
}
