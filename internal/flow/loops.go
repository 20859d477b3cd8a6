package flow

import "slices"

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
	if !t.mayLoop() {
		return &LoopFinder{t, rule, make([]int, t.Size())}
	}
	return &LoopFinder{t, rule, components(t.graph(rule))}
}

// mayLoop reports whether a dead-letter exchange leads to any queue that has one too.
func (t *Traffic) mayLoop() bool {
	seen := map[*Exchange]bool{nil: true}
	var leadsOn func(*Exchange) bool
	leadsOn = func(x *Exchange) bool {
		if seen[x] {
			return false
		}
		seen[x] = true
		return leadsOn(x.Alternate) || slices.ContainsFunc(x.Links, func(link Link) bool {
			return link.Queue != nil && link.Queue.DeadLetter != nil || leadsOn(link.Exchange)
		})
	}
	return slices.ContainsFunc(t.Queues, func(q *Queue) bool { return leadsOn(q.DeadLetter) })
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

// From calls found with a shortest loop through q for each flow into it that is wanted.
func (lf *LoopFinder) From(q *Queue, wanted func(*Flow) bool, found func(*Loop)) {
	if lf.component[q.Number] == 0 || lf.rule.First(q) == "" {
		return
	}
	for _, start := range lf.traffic.Intake(q).Flows {
		lf.traffic.Ask(q.Place(), func() {
			if !wanted(start) {
				return
			}
			if loop := lf.search(start); loop != nil {
				found(loop)
			}
		})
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

// Shared reports whether some message of the flow goes to another queue in the same pass.
func (t *Traffic) Shared(f *Flow) bool {
	for hop := range t.Route(f.Entry, f.Set, Scope{}) {
		if hop.Queue != nil && hop.Queue != f.Queue {
			return true
		}
	}
	return false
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
