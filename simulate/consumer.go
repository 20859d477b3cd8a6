package simulate

import (
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// consumer holds the answers that a queue's consumer has left to give.
type consumer struct {
	requeues, rejects int
	acks              bool
	lastAnswer        int64
	// ranOut is set once a count has been used up, so that later copies fare differently.
	ranOut bool
}

func (c *consumer) present() bool { return c.requeues != 0 || c.rejects != 0 || c.acks }

// spend takes answers from a count. A copy that used one is not yet in an endless loop.
func (c *consumer) spend(count *int, answers int64, msg *messageCopy) {
	c.lastAnswer = msg.at
	if *count != topology.EveryTime {
		*count -= int(answers)
		c.ranOut = c.ranOut || *count == 0
		msg.rounds = nil
	}
}

// deliver offers a copy that has just entered the queue to its consumer.
func (r *run) deliver(q *liveQueue, msg messageCopy) {
	entered, c := msg.at, &q.consumer
	if q.shovelled && c.present() {
		r.doubt(msg, UncertainLink, q.Name, "a shovel competes with the consumer of %s; this trace assumes that the consumer gets the message", q.Name)
	}
	if c.requeues != 0 {
		var available bool
		msg, available = r.requeue(q, msg)
		if !available {
			return
		}
	}
	if msg.at == entered {
		r.answer(q, msg, entered)
		return
	}
	r.later(msg.at, func() { r.answer(q, msg, entered) })
}

func (r *run) answer(q *liveQueue, msg messageCopy, entered int64) {
	switch c := &q.consumer; {
	case c.rejects != 0:
		msg = r.skipRounds(q, msg)
		c.spend(&c.rejects, 1, &msg)
		if c.rejects != topology.EveryTime || !r.closesLoop(q, &msg) {
			r.reject(q.QueueSettings, msg)
		}
	case c.acks:
		r.acknowledge(q.QueueSettings, msg)
	case !r.shovelOn(q, msg):
		r.wait(q, msg, entered)
	}
}

func (t *tracer) reject(queue *topology.QueueSettings, msg messageCopy) {
	t.die(queue, msg, Rejected, "the consumer rejects it without requeue")
}

func (t *tracer) acknowledge(queue *topology.QueueSettings, msg messageCopy) {
	t.end(msg, &t.trace.Acked, Step{Kind: StepAck, Where: queue.Name, Text: "the consumer acknowledges it"})
}

// forever stands for a number of requeues, or a time, that is never reached.
const forever = math.MaxInt64

// requeue gives a copy all the requeues that it gets, as one step. It reports whether
// the copy is then there for another answer.
func (r *run) requeue(q *liveQueue, msg messageCopy) (after messageCopy, available bool) {
	c, entered, delay := &q.consumer, msg.at, r.retryDelay(q.QueueSettings)
	offered, fatal, overdue := int64(c.requeues), int64(forever), int64(forever)
	if c.requeues == topology.EveryTime {
		offered = forever
	}
	if q.DeliveryLimit.Set && q.DeliveryLimit.Value < forever-1 {
		fatal = max(q.DeliveryLimit.Value, 0) + 1
	}
	ttl, expires := timeToLive(q.QueueSettings, msg)
	if expires {
		overdue = delay.requeuesWithin(ttl)
	}
	// A classic queue checks its length before it delivers again; a quorum queue, after.
	if q.Type != topology.Quorum && dropsAtOnce(q.QueueSettings) {
		overdue = 1
	}

	count := min(offered, fatal, overdue)
	c.spend(&c.requeues, count, &msg)
	msg = r.add(msg, Step{Kind: StepRequeue, Where: q.Name, Text: describeRequeues(count, expires, delay)})
	if q.DeliveryLimit.Set && facts.NackIsNoDelivery.In(r.resolved.Version) {
		r.note(msg, "these are basic.reject; from 4.3 a basic.nack with requeue does not count towards the delivery limit")
	}
	switch {
	case count == forever && !expires:
		r.loop(msg, []string{q.Name}, delay.longest, msg.step)
	case count == fatal && count != forever:
		msg.at += delay.total(count - 1)
		r.later(msg.at, func() { r.die(q.QueueSettings, msg, DeliveryLimit, describeDeliveryLimit(q.QueueSettings)) })
	case count == forever && dropsAtOnce(q.QueueSettings):
		// It is always on its way to the consumer, so the length limit never sees it waiting.
		msg.at += ttl
		r.later(msg.at, func() { r.expire(q.QueueSettings, msg) })
	case count == overdue:
		if count != forever {
			msg.at += delay.total(count)
		}
		r.later(msg.at, func() { r.wait(q, msg, entered) })
	default:
		msg.at += delay.total(count)
		return msg, true
	}
	return msg, false
}

// retryDelay is a quorum queue's pause before each redelivery: step, twice that, and so on up to longest.
type retryDelay struct{ step, longest int64 }

func (t *tracer) retryDelay(queue *topology.QueueSettings) retryDelay {
	step, longest := queue.RetryDelay(t.resolved.Version)
	return retryDelay{step, longest}
}

// total is the time that the first n pauses take, or at most a thousand years.
func (d retryDelay) total(n int64) int64 {
	if d.step == 0 {
		return 0
	}
	growing := float64(min(n, d.longest/d.step))
	return int64(min(float64(d.step)*growing*(growing+1)/2+(float64(n)-growing)*float64(d.longest), 100*facts.MaxTTLMillis))
}

// requeuesWithin is the requeue after which a message with that TTL is past its deadline.
func (d retryDelay) requeuesWithin(ttl int64) int64 {
	switch {
	case ttl == 0:
		return 1
	case d.step == 0:
		return forever
	}
	return int64(sort.Search(int(min(ttl, math.MaxInt32)), func(n int) bool { return d.total(int64(n)) >= ttl }))
}

// round is a shovel in a copy's past, or a rejection by a consumer that rejects every time.
type round struct {
	state   state
	step    int
	earlier *round
}

// closesLoop reports whether rejecting this copy would only repeat an earlier round.
// Every endless loop has a rejection or a shovel in it, since the broker breaks any other.
func (r *run) closesLoop(q *liveQueue, msg *messageCopy) bool {
	if !q.DeadLetterExchange.Set {
		return false
	}
	leaving := msg.died(q.QueueSettings, Rejected, r.bcc)
	leaving.exchange = msg.exchange
	return r.repeats(r.stateOf(leaving, q.Name), msg)
}

// repeats ends the copy in a loop if it has been in that state before, and otherwise remembers the state.
func (r *run) repeats(now state, msg *messageCopy) bool {
	if known, found := r.looping[now]; found {
		r.add(*msg, known)
		return true
	}
	for past := msg.rounds; past != nil; past = past.earlier {
		if past.state == now {
			r.looping[now] = r.loop(*msg, r.queuesSince(past.step, msg.step), msg.at-r.step(past.step).AfterMillis, past.step)
			return true
		}
	}
	msg.rounds = &round{now, msg.step, msg.rounds}
	return false
}

// queuesSince lists the queues of a round that ends where it began, starting with that one.
func (r *run) queuesSince(first, last int) []string {
	var queues []string
	for id := last; id != first; id = r.step(id).Parent {
		switch step := r.step(id); {
		case step.Kind == StepQueue:
			queues = append(queues, step.Where)
		case step.Kind == StepShovel && step.Via != "":
			queues = append(queues, display.Object(topology.KindShovel, step.Where))
		}
	}
	slices.Reverse(queues[1:])
	return queues
}

func (t *tracer) loop(msg messageCopy, queues []string, period int64, sameAs int) Step {
	step := Step{Kind: StepLoop, Where: queues[0], SameAs: sameAs, Text: fmt.Sprintf("%s, %s", describeRound(queues), describePeriod(period))}
	msg = t.add(msg, step)
	t.trace.Loops = append(t.trace.Loops, Loop{queues, period, msg.possible, msg.step})
	return step
}
