package soak

import (
	"fmt"
	"slices"
	"time"
)

// onset says when a publisher or consumer starts: before the tool, or a while after its first write.
type onset struct {
	late  bool
	delay time.Duration
}

func (o onset) String() string {
	if o.late {
		return fmt.Sprintf("from %s after the tool's first write", o.delay)
	}
	return "from before the tool starts"
}

// address is where a message is published.
type address struct {
	exchange, key string
	// far marks a message that is published in the other vhost, and reaches this address by the link.
	far bool
}

func (a address) String() string {
	if a.far {
		return fmt.Sprintf("exchange %q, key %q, by the link", a.exchange, a.key)
	}
	return fmt.Sprintf("exchange %q, key %q", a.exchange, a.key)
}

// stream is the messages of one publisher.
type stream struct {
	name string
	to   address
	kind messageKind
	// padding is the size of the body of a large message, or of the header of a wide one.
	padding   int
	mandatory bool
	backlog   int
	// every is the time between live messages, or 0 if there are none. most, unless 0, ends them.
	every time.Duration
	most  int
	onset onset
}

func (s *stream) String() string {
	text := fmt.Sprintf("publisher %s: %s messages to %s, mandatory %t, backlog %d", s.name, s.kind, s.to, s.mandatory, s.backlog)
	if s.every > 0 {
		text += fmt.Sprintf(", then one every %s %s", s.every, s.onset)
	}
	return text
}

// habit is how a consumer treats its deliveries.
type habit string

const (
	keepsUp  habit = "keeps up"
	slow     habit = "is slow"
	restarts habit = "restarts"
	holds    habit = "holds its first deliveries"
	rejects  habit = "rejects some"
	retries  habit = "rejects some once"
)

// declaration is the form in which a consumer declares and binds its queue each time that it connects.
type declaration string

const (
	declaresNothing declaration = "nothing"
	declaresOld     declaration = "the old form"
	declaresNew     declaration = "the new form"
)

type consumer struct {
	queue    string
	habit    habit
	declares declaration
	prefetch int
	// pause is the time spent on a message.
	pause time.Duration
	// stay is how long a connection lasts, for one that restarts or holds; 0 is to the end.
	stay  time.Duration
	onset onset
}

func (c *consumer) String() string {
	return fmt.Sprintf("consumer of %s: %s, declares %s, prefetch %d, %s a message, stays %s (0s is to the end), %s",
		c.queue, c.habit, c.declares, c.prefetch, c.pause, c.stay, c.onset)
}

func (d dice) drawTraffic(r *round) {
	m := newModel(r, "drawn")
	// Traffic that passes by all that changes would show nothing.
	changed := slices.DeleteFunc(sortedNames(r.before.Queues), func(queue string) bool {
		return !slices.Contains(r.replacedQueues(), queue) && !m.discards(queue).tightens()
	})
	targets := slices.Concat(sortedNames(r.before.Queues), changed, changed, changed)
	for _, queue := range changed {
		d.addStream(r, m, queue, plain)
	}
	if len(r.streams) == 0 {
		d.addStream(r, m, oneOf(d, targets...), plain)
	}
	if d.percent(60) {
		d.addStream(r, m, oneOf(d, targets...), plain)
	}
	if r.before.Exchanges[ringExchange] != nil {
		d.addStream(r, m, shardPrefix+"1", plain)
	}
	if r.prunes(retiredQueue) && d.percent(30) {
		d.addStream(r, m, retiredQueue, plain)
	}
	if d.percent(45) {
		kinds := d.awkwardKinds(r)
		for range d.between(1, 2) {
			d.addStream(r, m, oneOf(d, targets...), oneOf(d, kinds...))
		}
	}
	if d.percent(12) {
		r.add(&stream{to: address{key: oneOf(d, slices.Concat(targets, changed, changed)...)}, kind: plain, mandatory: d.percent(20), every: oneOf(d, d.millis(15, 40), d.millis(15, 40), d.millis(40, 400))})
	}
	if r.link != nil {
		r.add(&stream{to: r.link.address(), kind: plain, every: d.millis(60, 250)})
	}
	if len(r.streams) == 0 {
		r.add(&stream{to: address{key: oneOf(d, targets...)}, kind: plain, backlog: d.between(5, 100)})
	}
	// Backlogs are published in this order, so an awkward message can be anywhere in a queue.
	d.Shuffle(len(r.streams), func(i, j int) { r.streams[i], r.streams[j] = r.streams[j], r.streams[i] })
	for _, queue := range sortedNames(r.before.Queues) {
		d.addConsumer(r, m, queue)
	}
	r.lead = oneOf(d, d.millis(0, 500), d.millis(500, 6000))
}

func (r *round) add(s *stream) {
	s.name = fmt.Sprintf("s%d", len(r.streams)+1)
	r.streams = append(r.streams, s)
}

// awkwardKinds returns kinds of one protocol, since no reader sees all of both whole.
func (d dice) awkwardKinds(r *round) []messageKind {
	wantsAMQP10 := d.percent(30)
	if wantsAMQP10 && speaksAMQP10(r.version) && r.link == nil {
		return []messageKind{withSubject, withUUID}
	}
	return []messageKind{longArray, deepTables, wideHeader, priorityZero, priorityZero, expiresLate, expiresSoon, large}
}

// addStream adds a publisher whose messages reach the queue, if a named exchange leads there.
func (d dice) addStream(r *round, m *model, queue string, kind messageKind) {
	ways := m.before.waysTo(queue)
	if len(ways) == 0 {
		return
	}
	s := &stream{to: oneOf(d, ways...), kind: kind, mandatory: d.percent(30)}
	s.backlog = oneOf(d, 0, d.between(1, 20), d.between(20, 100), d.between(20, 100), d.between(100, 200))
	if s.backlog == 0 || d.percent(55) {
		s.every = d.millis(120, 600)
		s.onset = d.drawOnset(15)
	}
	if kind != plain {
		s.backlog = min(s.backlog, d.between(1, 3))
		s.every *= 4
		s.most = 4
	}
	switch kind {
	case large:
		s.padding = d.between(200_000, 2_000_000)
	case wideHeader:
		s.padding = frameMax - d.between(150, 350)
	}
	if slices.ContainsFunc(m.before.queuesOf(s.to), r.prunes) && d.percent(90) {
		// A queue that is in use when the plan is made is not pruned at all.
		s.backlog = 0
		s.every = d.millis(30, 150)
		s.onset = d.drawOnset(100)
	}
	r.add(s)
}

func (d dice) drawOnset(lateChance int) onset {
	if !d.percent(lateChance) {
		return onset{}
	}
	return onset{late: true, delay: oneOf(d, 0, d.millis(0, 3000))}
}

func (d dice) addConsumer(r *round, m *model, queue string) {
	reached := false
	for _, s := range r.streams {
		if !m.mayReach(s.to, queue) {
			continue
		}
		if s.kind.breaksConsumers() {
			return
		}
		reached = true
	}
	if !reached || queue == deadQueue || !d.percent(80) {
		return
	}
	c := &consumer{queue: queue, declares: declaresNothing, prefetch: d.between(1, 30), onset: d.drawOnset(10)}
	habits := []option[habit]{{8, keepsUp}, {3, slow}, {3, restarts}, {3, holds}, {3, rejects}}
	if m.discards(queue).tightens() {
		// A limit does not apply to a message while a consumer holds it.
		habits = append(habits, option[habit]{30, holds})
	}
	if slices.ContainsFunc(r.streams, func(s *stream) bool { return s.to.exchange == "" && s.to.key == queue }) {
		// A queue that does not grow gives no sign of its publishers.
		habits = append(habits, option[habit]{40, keepsUp})
	}
	c.habit = weighted(d, habits)
	switch c.habit {
	case slow:
		c.pause = d.millis(100, 1200)
	case restarts:
		c.pause = d.millis(20, 200)
		c.stay = d.millis(2000, 8000)
	case holds:
		c.prefetch = oneOf(d, d.between(10, 100), 500, 500)
		c.stay = oneOf(d, 0, d.millis(6000, 20_000), d.millis(6000, 20_000))
	case rejects:
		if m.discards(queue).lacksDeadLettering {
			c.habit = keepsUp
		}
	}
	if r.prunes(queue) {
		c.onset = d.drawOnset(90)
	} else {
		c.declares = weighted(d, []option[declaration]{{14, declaresNothing}, {5, declaresNew}, {1, declaresOld}})
	}
	fed := slices.ContainsFunc(r.streams, func(s *stream) bool { return slices.Contains(m.before.queuesOf(s.to), queue) })
	// With no messages at stake, a consumer would only make the prune a certain refusal.
	if fed || !r.prunes(queue) {
		r.consumers = append(r.consumers, c)
	}
}

func (r *round) hasAMQP10() bool {
	return slices.ContainsFunc(r.streams, func(s *stream) bool { return s.kind.isAMQP10() })
}
