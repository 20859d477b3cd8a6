package soak

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rmqtopo/rmqtopo/topology"
)

// A limit is either within reach of a round's traffic or far beyond it, so that the ledger can
// tell which queues may discard by design.
const (
	roomyLength = 100_000
	roomyBytes  = 1_000_000_000
	longTTL     = 3_600_000
	// A queue must have room for one batch of probes.
	tightestLength = 25
)

// routingKeys are those that publishers send. Only the retired queue is bound with the last.
var routingKeys = []string{"a.x", "a.y", "b.x", "c.z"}

// shaper draws topologies and changes to them.
type shaper struct {
	dice
	// harsh allows length and delivery limits that the traffic can reach.
	harsh bool
}

func (s shaper) drawLayout() *layout {
	l := newLayout()
	l.Exchanges[entryExchange] = &exchangeForm{Type: s.exchangeType()}
	if s.percent(30) {
		s.addInnerExchange(l)
	}
	for range s.between(1, 3) {
		s.addWorkQueue(l)
	}
	if s.percent(22) {
		s.addRing(l)
	}
	if s.percent(20) {
		s.toggleAlternate(l)
	}
	for range oneOf(s.dice, 0, 0, 0, 1, 1, 2) {
		s.addPolicy(l)
	}
	if s.percent(22) {
		s.addRetired(l)
	}
	return l
}

func (s shaper) exchangeType() topology.ExchangeType {
	return oneOf(s.dice, topology.Topic, topology.Topic, topology.Topic, topology.Direct, topology.Direct, topology.Fanout, topology.Headers)
}

func (s shaper) queueType() topology.QueueType {
	return oneOf(s.dice, topology.Classic, topology.Classic, topology.Quorum, topology.Quorum, topology.Quorum)
}

// routers are the exchanges that route to work queues.
func routers(l *layout) []string {
	if l.Exchanges[innerExchange] == nil {
		return []string{entryExchange}
	}
	return []string{entryExchange, innerExchange}
}

func queuesNamed(l *layout, prefix string) []string {
	return slices.DeleteFunc(sortedNames(l.Queues), func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

func (s shaper) bindingFrom(l *layout, exchange string) bindingForm {
	if l.Exchanges[exchange].Type == topology.Topic && s.percent(40) {
		return l.binding(exchange, oneOf(s.dice, "a.*", "*.x", "a.#"))
	}
	return l.binding(exchange, oneOf(s.dice, routingKeys[:3]...))
}

func (s shaper) addInnerExchange(l *layout) {
	bindings := withBinding([]bindingForm{s.bindingFrom(l, entryExchange)}, s.bindingFrom(l, entryExchange))
	l.Exchanges[innerExchange] = &exchangeForm{Type: s.exchangeType(), Bindings: bindings}
}

func (s shaper) addWorkQueue(l *layout) {
	queue := &queueForm{Type: s.queueType()}
	l.Queues[workPrefix+strconv.Itoa(len(queuesNamed(l, workPrefix))+1)] = queue
	for range oneOf(s.dice, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2) {
		queue.Bindings = withBinding(queue.Bindings, s.bindingFrom(l, oneOf(s.dice, routers(l)...)))
	}
	for range oneOf(s.dice, 0, 0, 1, 1, 2) {
		s.changeSetting(l, queue)
	}
}

// changeSetting draws one of the queue's arguments anew.
func (s shaper) changeSetting(l *layout, queue *queueForm) {
	weighted(s.dice, []option[func()]{
		{4, func() { queue.TTL = longTTL + s.IntN(1000) }},
		{2, func() {
			queue.TTL = s.between(1500, 6000)
			s.addDeadLettering(l, queue)
		}},
		{4, func() {
			queue.MaxLength = s.length()
			queue.Overflow = s.overflow()
		}},
		{1, func() { queue.MaxLengthBytes = roomyBytes + s.IntN(1000) }},
		{1, func() { queue.MaxPriority = s.between(2, 5) }},
		{3, func() {
			queue.DeliveryLimit = oneOf(s.dice, "unlimited", strconv.Itoa(s.deliveryLimit()), strconv.Itoa(s.deliveryLimit()))
		}},
		{4, func() { s.addDeadLettering(l, queue) }},
		{1, func() { *queue = queueForm{Type: queue.Type, Bindings: queue.Bindings} }},
	})()
	fitToType(queue)
}

// fitToType drops the settings that the queue's type refuses or ignores.
func fitToType(queue *queueForm) {
	if queue.Type == topology.Quorum {
		queue.MaxPriority = 0
	} else {
		queue.DeliveryLimit = ""
		queue.DeadLetter.Strategy = ""
	}
	if queue.DeadLetter.Strategy != "" {
		queue.Overflow = topology.RejectPublish
	}
}

func (s shaper) length() int {
	if s.harsh && s.percent(45) {
		return oneOf(s.dice, s.between(tightestLength, 60), s.between(tightestLength, 60), s.between(60, 500))
	}
	return roomyLength + s.IntN(1000)
}

func (s shaper) overflow() topology.Overflow {
	return oneOf(s.dice, "", "", topology.DropHead, topology.RejectPublish)
}

func (s shaper) deliveryLimit() int {
	if s.harsh {
		return oneOf(s.dice, 0, 0, 0, 1, 3, 50)
	}
	return s.between(50, 100)
}

func (s shaper) addDeadLettering(l *layout, queue *queueForm) {
	s.ensureDeadQueue(l)
	queue.DeadLetter = deadLetterForm{Exchange: deadExchange}
	if s.percent(15) {
		queue.DeadLetter = deadLetterForm{Queue: deadQueue}
	}
	if s.percent(40) {
		queue.DeadLetter.Strategy = "at-least-once"
	}
}

func (s shaper) ensureDeadQueue(l *layout) {
	if l.Queues[deadQueue] != nil {
		return
	}
	l.Exchanges[deadExchange] = &exchangeForm{Type: topology.Fanout}
	l.Queues[deadQueue] = &queueForm{Type: s.queueType(), Bindings: []bindingForm{{Exchange: deadExchange, Key: "#"}}}
}

func (s shaper) addRing(l *layout) {
	ring := &exchangeForm{Type: topology.ConsistentHash}
	if s.percent(50) {
		ring.Bindings = []bindingForm{s.bindingFrom(l, entryExchange)}
	}
	if s.percent(50) {
		toggleHashHeader(ring)
	}
	l.Exchanges[ringExchange] = ring
	for range s.between(1, 2) {
		s.addShard(l)
	}
}

func toggleHashHeader(ring *exchangeForm) {
	if ring.Arguments == nil {
		ring.Arguments = map[string]string{"hash-header": idHeader}
	} else {
		ring.Arguments = nil
	}
}

func (s shaper) addShard(l *layout) {
	name := shardPrefix + strconv.Itoa(len(queuesNamed(l, shardPrefix))+1)
	weight := strconv.Itoa(s.between(1, 3))
	l.Queues[name] = &queueForm{Type: s.queueType(), Bindings: []bindingForm{{Exchange: ringExchange, Key: weight}}}
}

// toggleAlternate gives an exchange an alternate, by argument or by policy, or takes it away.
func (s shaper) toggleAlternate(l *layout) {
	if l.Exchanges[spillExchange] == nil {
		l.Exchanges[spillExchange] = &exchangeForm{Type: topology.Fanout}
		l.Queues[spillQueue] = &queueForm{Type: s.queueType(), Bindings: []bindingForm{{Exchange: spillExchange, Key: "#"}}}
	}
	name := oneOf(s.dice, routers(l)...)
	policy := "alternate." + name
	switch exchange := l.Exchanges[name]; {
	case exchange.Alternate != "":
		exchange.Alternate = ""
	case l.Policies[policy] != nil:
		delete(l.Policies, policy)
	case s.percent(50):
		exchange.Alternate = spillExchange
	default:
		l.Policies[policy] = &policyForm{
			Pattern: "^" + name + "$", ApplyTo: "exchanges", Priority: oneOf(s.dice, federationPriority-1, federationPriority+1),
			Definition: topology.Table{"alternate-exchange": spillExchange},
		}
	}
}

// addPolicy adds a policy for work queues, often with another that ties with it.
func (s shaper) addPolicy(l *layout) {
	name := func() string { return fmt.Sprintf("p%03d", s.IntN(1000)) }
	if s.percent(10) {
		// This one also matches what a migration makes.
		l.Policies[name()] = &policyForm{Pattern: ".*", ApplyTo: "queues", Definition: topology.Table{"max-length": roomyLength}}
		return
	}
	one := oneOf(s.dice, queuesNamed(l, workPrefix)...)
	policy := policyForm{
		Pattern: oneOf(s.dice, "^work", "^work", "^"+one+"$"), Priority: oneOf(s.dice, 0, 0, 1),
		ApplyTo: oneOf(s.dice, "queues", "queues", "quorum_queues", "quorum_queues", "classic_queues"),
	}
	s.define(l, &policy)
	l.Policies[name()] = &policy
	if s.percent(40) {
		// A tie matters where the two disagree.
		rival := policy
		rival.Definition = topology.Table{"max-length": s.length()}
		l.Policies[name()] = &rival
	}
}

func (s shaper) define(l *layout, policy *policyForm) {
	definition := topology.Table{}
	policy.Definition = definition
	for range oneOf(s.dice, 1, 1, 2) {
		weighted(s.dice, []option[func()]{
			{6, func() { definition["max-length"] = s.length() }},
			{1, func() { definition["overflow"] = string(topology.RejectPublish) }},
			{2, func() { definition["message-ttl"] = longTTL + s.IntN(1000) }},
			{4, func() {
				definition["delivery-limit"] = s.deliveryLimit()
				policy.ApplyTo = "quorum_queues"
			}},
			{2, func() {
				s.ensureDeadQueue(l)
				definition["dead-letter-exchange"] = deadExchange
			}},
		})()
	}
}

// addRetired adds objects that the change prunes.
func (s shaper) addRetired(l *layout) {
	source := entryExchange
	if s.percent(40) || l.Exchanges[entryExchange].Type == topology.Fanout {
		source = legacyExchange
		l.Exchanges[source] = &exchangeForm{Type: topology.Topic}
	}
	l.Queues[retiredQueue] = &queueForm{Type: s.queueType(), Bindings: []bindingForm{l.binding(source, routingKeys[3])}}
}
