package soak

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/rmqtopo/rmqtopo/topology"
)

// drawChange returns the layout after a few independent edits.
func (s shaper) drawChange(before *layout) *layout {
	l := before.clone()
	delete(l.Queues, retiredQueue)
	delete(l.Exchanges, legacyExchange)
	for edits := oneOf(s.dice, 1, 1, 2, 2, 3); edits > 0 || l.text() == before.text(); edits-- {
		s.edit(l)
	}
	if work := queuesNamed(l, workPrefix); len(work) > 1 && s.percent(3) {
		delete(l.Queues, oneOf(s.dice, work...))
	}
	return l
}

func (s shaper) edit(l *layout) {
	work := l.Queues[oneOf(s.dice, queuesNamed(l, workPrefix)...)]
	edits := []option[func()]{
		{14, func() { switchType(work) }},
		{8, func() { switchType(l.Queues[oneOf(s.dice, sortedNames(l.Queues)...)]) }},
		{18, func() { s.changeSetting(l, work) }},
		{24, func() { s.addPolicy(l) }},
		{5, func() { s.changePolicy(l) }},
		{11, func() { s.changeExchangeType(l) }},
		{6, func() { s.toggleAlternate(l) }},
		{7, func() { s.changeBinding(l, work) }},
		{3, func() { s.routeThroughInner(l, work) }},
		{2, func() { s.addWorkQueue(l) }},
	}
	if l.Exchanges[ringExchange] != nil {
		edits = append(edits, option[func()]{55, func() { s.changeRing(l) }})
	}
	weighted(s.dice, edits)()
}

func switchType(queue *queueForm) {
	if queue.Type == topology.Quorum {
		queue.Type = topology.Classic
	} else {
		queue.Type = topology.Quorum
	}
	fitToType(queue)
}

func (s shaper) changePolicy(l *layout) {
	names := slices.DeleteFunc(sortedNames(l.Policies), func(name string) bool {
		return !strings.Contains(l.Policies[name].Pattern, "work")
	})
	if len(names) == 0 {
		return
	}
	name := oneOf(s.dice, names...)
	if s.percent(40) {
		delete(l.Policies, name)
		return
	}
	s.define(l, l.Policies[name])
}

func (s shaper) changeExchangeType(l *layout) {
	name := oneOf(s.dice, routers(l)...)
	if s.percent(20) {
		name = oneOf(s.dice, sortedNames(l.Exchanges)...)
	}
	exchange := l.Exchanges[name]
	switch {
	case exchange.Type == topology.Headers, exchange.Type == topology.ConsistentHash:
		// Their bindings suit no other type.
	case exchange.Type != topology.Topic:
		exchange.Type = topology.Topic
	case slices.Contains(routers(l), name):
		exchange.Type = oneOf(s.dice, topology.Direct, topology.Fanout)
	default:
		exchange.Type = topology.Fanout
	}
}

// changeBinding adds a binding, removes one, or does both.
func (s shaper) changeBinding(l *layout, queue *queueForm) {
	if len(queue.Bindings) > 0 && s.percent(60) {
		queue.Bindings = queue.Bindings[1:]
	}
	if len(queue.Bindings) == 0 || s.percent(60) {
		queue.Bindings = withBinding(queue.Bindings, s.bindingFrom(l, oneOf(s.dice, routers(l)...)))
	}
}

// routeThroughInner has the same messages reach the queue by way of another exchange.
func (s shaper) routeThroughInner(l *layout, queue *queueForm) {
	if l.Exchanges[innerExchange] == nil {
		l.Exchanges[innerExchange] = &exchangeForm{Type: l.Exchanges[entryExchange].Type}
	}
	inner := l.Exchanges[innerExchange]
	var moved []bindingForm
	for _, binding := range queue.Bindings {
		if binding.Exchange == entryExchange {
			inner.Bindings = withBinding(inner.Bindings, binding)
			binding = l.binding(innerExchange, binding.Key+binding.Headers.Topic)
		}
		moved = withBinding(moved, binding)
	}
	queue.Bindings = moved
}

func (s shaper) changeRing(l *layout) {
	shards := queuesNamed(l, shardPrefix)
	shard := l.Queues[oneOf(s.dice, shards...)]
	weighted(s.dice, []option[func()]{
		{5, func() { shard.Bindings = []bindingForm{{Exchange: ringExchange, Key: strconv.Itoa(s.between(1, 3))}} }},
		{3, func() { switchType(shard) }},
		{2, func() { toggleHashHeader(l.Exchanges[ringExchange]) }},
		{1, func() { shard.Bindings = nil }},
		{1, func() {
			if len(shards) < 3 {
				s.addShard(l)
			}
		}},
	})()
}

// replacedQueues are those whose name, type or arguments change.
func (r *round) replacedQueues() []string {
	return slices.DeleteFunc(sortedNames(r.before.Queues), func(name string) bool {
		if r.after.Queues[name] == nil {
			return true
		}
		was, is := *r.before.Queues[name], *r.after.Queues[name]
		was.Bindings, is.Bindings = nil, nil
		return reflect.DeepEqual(was, is) && name != r.renamed
	})
}

// replacesExchange reports whether the type or arguments of any exchange change.
func (r *round) replacesExchange() bool {
	for name, was := range r.before.Exchanges {
		is := r.after.Exchanges[name]
		if is != nil && (was.Type != is.Type || was.Alternate != is.Alternate || len(was.Arguments) != len(is.Arguments)) {
			return true
		}
	}
	return false
}

func (r *round) migrates() bool { return len(r.replacedQueues()) > 0 || r.replacesExchange() }

func (r *round) prunes(queue string) bool {
	return r.before.Queues[queue] != nil && r.after.Queues[queue] == nil
}
