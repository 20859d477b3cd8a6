package simulate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Explore gives every fate of the message, over all that consumers and queues can do:
// acknowledge, reject, exceed the delivery limit, expire and overflow. A queue marked
// `consumed: false` has no consumer.
//
// In the result the children of a [StepQueue] are alternatives, and so are the entries of
// Resting, Lost, Acked and Held. Publish is the outcome while no queue is full. Each
// distinct state is followed once, and is a [StepSeen] wherever else it comes up; times
// and x-death lists are those of the way on which it was followed.
func (s *Simulator) Explore(message topology.Message) (*Trace, error) {
	if err := s.check(topology.Scenario{Message: message}); err != nil {
		return nil, err
	}
	e := &explorer{seen: map[exploredState]int{}, nodes: map[state]*onwardNode{}}
	e.tracer = s.newTracer(message, e)
	e.hints = hintLimit
	e.publish()
	trace := e.finish()
	if trace.Publish == Nacked && !e.alwaysNacked {
		trace.Publish = Accepted
	}
	trace.Summary = summariseExploration(trace)
	return trace, nil
}

// timeless is the part of a queueModel that has no clock.
type timeless struct{}

func (timeless) exists(*topology.QueueSettings, messageCopy) bool { return true }
func (timeless) later(_ int64, action func())                     { action() }

// explorer is the queueModel in which everything that can happen does.
type explorer struct {
	*tracer
	timeless
	seen         map[exploredState]int // to the step where it was followed
	nodes        map[state]*onwardNode
	searches     int
	alwaysNacked bool
}

// exploredState is equal for two copies that have the same fates ahead of them.
type exploredState struct {
	state
	// closed are the queues that the copy could yet reach but for the cycle rule. Leaving
	// out the rest of its past is what keeps the states from being as many as the paths.
	closed               string
	published, uncertain bool
	retainingQueue       *topology.QueueSettings
	// carrier is the link that has just brought it, where a full queue would send it back.
	carrier *link.Link
}

func (e *explorer) arrive(queue *topology.QueueSettings, msg messageCopy) {
	if e.stopped(msg) {
		return
	}
	key := exploredState{state: e.stateOf(msg, queue.Name), closed: e.closedAhead(queue, msg), uncertain: msg.possible}
	key.published = msg.expiration != nil || msg.isPublished() && queue.Overflow.Value != topology.DropHead
	if queue.Overflow.Value != topology.DropHead {
		key.retainingQueue = e.retainingQueue(msg)
	}
	if queue.Overflow.Value != topology.DropHead && msg.justCrossed() {
		key.carrier = msg.crossed.link
	}
	if (!queue.DeadLetterExchange.Set || queue.DeadLetterRoutingKey.Set) && len(msg.site.Shovels(queue.Name)) == 0 {
		key.keys = "" // they are not used again
	}
	if e.isSeen(key, queue.Name, msg) {
		return
	}
	if queue.Type == topology.Stream {
		e.recordResting(queue, msg)
		e.shovelOn(queue, msg)
		return
	}
	e.branch(queue, msg)
}

// isSeen refers to the step at which the state was followed, or notes that it is followed here.
func (e *explorer) isSeen(key exploredState, where string, msg messageCopy) bool {
	first, seen := e.seen[key]
	if !seen {
		e.seen[key] = msg.step
		return false
	}
	e.add(msg, Step{Kind: StepSeen, Where: where, SameAs: first, Text: "has the same fates as there"})
	return true
}

func (e *explorer) take(l *link.Link, msg messageCopy) {
	key := exploredState{state: e.stateOf(msg, ""), published: msg.expiration != nil, uncertain: msg.possible, carrier: l}
	if !e.stopped(msg) && !e.isSeen(key, l.Name, msg) {
		e.cross(l, nil, msg)
	}
}

func (e *explorer) shovelOn(queue *topology.QueueSettings, msg messageCopy) {
	e.shovel(queue, msg, func(l *link.Link, taken messageCopy) { e.cross(l, queue, taken) })
}

// putBack adds no expiry or overflow, which are among the queue's own fates.
func (e *explorer) putBack(queue *topology.QueueSettings, msg messageCopy) {
	e.recordResting(queue, msg)
}

func (e *explorer) branch(queue *topology.QueueSettings, msg messageCopy) {
	limit, limited := lengthLimit(queue)
	if limited && limit == 0 && (queue.Type != topology.Quorum || e.retainingQueue(msg) == queue) && e.canTurnAway(queue, msg) {
		e.alwaysNacked = e.alwaysNacked || e.isConfirmed(msg) && !msg.possible
		e.turnAway(queue, msg)
		return
	}
	ttl, expires := timeToLive(queue, msg)
	// A shovel is taken to be its queue's only consumer, unless the input says that there are others.
	shovelled := len(msg.site.Shovels(queue.Name)) > 0
	e.shovelOn(queue, msg)
	if effective.MayBeConsumed(queue) && (!shovelled || queue.Consumed != nil) {
		e.acknowledge(queue, msg)
		e.reject(queue, msg)
		if queue.DeliveryLimit.Set {
			e.die(queue, msg, DeliveryLimit, describeDeliveryLimit(queue))
		}
	}
	switch {
	case dropsAtOnce(queue):
		e.pushOut(queue, msg, "it cannot hold even one message")
		return
	case expires:
		overdue := msg
		overdue.at += ttl
		e.expire(queue, overdue)
	case !effective.MayBeConsumed(queue) && !shovelled:
		e.recordResting(queue, msg)
	}
	switch {
	case !effective.HasLengthLimit(queue):
	case queue.Overflow.Value == topology.DropHead:
		e.pushOut(queue, msg, "later messages push it out")
	case e.canTurnAway(queue, msg):
		e.turnAway(queue, msg)
	}
	if queue.Expires.Set && !shovelled {
		msg.at += queue.Expires.Value
		e.deleteQueue(queue, msg)
	}
}

// onwardNode is a state in the graph of where copies can go with no rejection, if the cycle
// rule is set aside.
type onwardNode struct {
	arrival
	next     []*onwardNode
	expanded bool
	search   int // the latest search that came here
}

// closedAhead names the queues that are closed to the copy and that lie ahead of it.
func (e *explorer) closedAhead(queue *topology.QueueSettings, msg messageCopy) string {
	closed := map[string]bool{}
	for _, death := range msg.sinceRejection() {
		closed[death.Queue] = true
	}
	var ahead []string
	e.searches++
	for pending := []*onwardNode{e.node(arrival{queue, msg})}; len(pending) > 0 && len(closed) > 0; pending = pending[1:] {
		for _, next := range e.expand(pending[0]) {
			if next.search == e.searches {
				continue
			}
			next.search = e.searches
			pending = append(pending, next)
			if closed[next.queue.Name] {
				delete(closed, next.queue.Name)
				ahead = append(ahead, next.queue.Name)
			}
		}
	}
	slices.Sort(ahead)
	return joinExactly(ahead)
}

func (e *explorer) node(a arrival) *onwardNode {
	key := e.stateOf(a.messageCopy, a.queue.Name)
	if e.nodes[key] == nil {
		a.messageCopy.deaths, a.messageCopy.step = nil, 0
		e.nodes[key] = &onwardNode{arrival: a}
	}
	return e.nodes[key]
}

func (e *explorer) expand(node *onwardNode) []*onwardNode {
	if node.expanded {
		return node.next
	}
	node.expanded = true
	queue, arrivals := node.queue, &collector{}
	for reason, can := range map[Reason]bool{
		Expired:       queue.MessageTTL.Set,
		MaxLength:     effective.HasLengthLimit(queue),
		DeliveryLimit: queue.DeliveryLimit.Set && effective.MayBeConsumed(queue),
	} {
		if can {
			scratch := e.newTracer(e.message, arrivals)
			scratch.die(queue, node.messageCopy, reason, "")
		}
	}
	for _, a := range arrivals.list {
		node.next = append(node.next, e.node(a))
	}
	return node.next
}

// collector is the queueModel that only lists arrivals.
type collector struct {
	timeless
	list []arrival
}

// A link publishes anew, so the cycle rule does not reach across one.
func (*collector) take(*link.Link, messageCopy)                 {}
func (*collector) putBack(*topology.QueueSettings, messageCopy) {}

func (c *collector) arrive(queue *topology.QueueSettings, msg messageCopy) {
	c.list = append(c.list, arrival{queue, msg})
}

func summariseExploration(trace *Trace) string {
	if !slices.ContainsFunc(trace.Steps, func(step Step) bool { return step.Kind == StepQueue }) {
		return summarise(trace)
	}
	var ways []string
	listed := map[string]bool{}
	for _, lost := range trace.Lost {
		if way := trace.describeLoss(lost); !listed[way] {
			listed[way] = true
			ways = append(ways, "when "+way)
		}
	}
	const shown = 3
	sentence := "No consumer, expiry or overflow can lose the message"
	if len(ways) > shown {
		sentence = fmt.Sprintf("The message can be lost in %s, the first of them %s", display.Count(len(ways), "way"), ways[0])
	} else if len(ways) > 0 {
		sentence = fmt.Sprintf("The message can be lost in %s: %s", display.Count(len(ways), "way"), strings.Join(ways, "; "))
	}
	if len(trace.Left) > 0 {
		sentence += "; it leaves for " + joinPlaces(group.Names(trace.Left, func(left Departure) string { return left.For }))
	}
	return conclude(sentence, trace)
}
