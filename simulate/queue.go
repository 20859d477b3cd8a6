package simulate

import (
	"fmt"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/topology"
)

// liveQueue is a queue during a run.
type liveQueue struct {
	*topology.QueueSettings
	consumer consumer
	full     bool
	// shovelled is true if a shovel consumes from it, which keeps it from expiring.
	shovelled bool
	// ready are the copies that wait in the queue, oldest first. Those that have left
	// since are marked, and waiting counts the rest.
	ready   []*waitingCopy
	waiting int64
	// latest is the copy that arrived last.
	latest messageCopy
	// lastRejected is the copy that the consumer rejected last, as it was before that.
	lastRejected messageCopy
}

type waitingCopy struct {
	messageCopy
	left bool
}

// queue takes one of the vhost that the copy is in.
func (r *run) queue(settings *topology.QueueSettings, msg messageCopy) *liveQueue {
	id := msg.queueID(settings.Name)
	if r.live[id] == nil {
		r.live[id] = &liveQueue{
			QueueSettings: settings,
			full:          id.IsAmong(r.scenario.Full),
			consumer:      consumer{requeues: id.CountIn(r.scenario.Requeue), rejects: id.CountIn(r.scenario.Reject), acks: id.IsAmong(r.scenario.Ack)},
			shovelled:     len(msg.site.Shovels(settings.Name)) > 0,
		}
	}
	return r.live[id]
}

// deletedAt is when x-expires deletes the queue, counted from the publish or from when
// its consumer left.
func (q *liveQueue) deletedAt() (at int64, doomed bool) {
	return q.consumer.lastAnswer + q.Expires.Value, q.Expires.Set && !q.consumer.present() && !q.shovelled
}

func (r *run) exists(settings *topology.QueueSettings, msg messageCopy) bool {
	if !settings.Expires.Set {
		return true
	}
	deletedAt, doomed := r.queue(settings, msg).deletedAt()
	if doomed && msg.at >= deletedAt {
		r.doubt(messageCopy{step: len(r.trace.Steps)}, UncertainTiming, settings.Name,
			"%s and its bindings are assumed gone by now: it expires after %s without a consumer or a declaration", settings.Name, units.FormatDuration(settings.Expires.Value))
		return false
	}
	return true
}

func (r *run) arrive(settings *topology.QueueSettings, msg messageCopy) {
	r.later(msg.at, func() {
		if !r.stopped(msg) {
			r.enqueue(r.queue(settings, msg), msg)
		}
	})
}

func (r *run) enqueue(q *liveQueue, msg messageCopy) {
	r.doubtRace(q, msg)
	q.latest = msg
	if q.Type == topology.Stream {
		if q.full || q.consumer.present() {
			r.note(msg, "%s is a stream, from which neither a consumer nor a length limit removes a single message", q.Name)
		}
		if msg.hasDeathsInHeader() { // A stream keeps no header that is a list.
			msg.deaths = nil
		}
		q.keep(msg)
		r.shovelOn(q, msg)
		return
	}
	limit, limited := lengthLimit(q.QueueSettings)
	if q.full && !effective.HasLengthLimit(q.QueueSettings) {
		r.note(msg, "%s has no length limit, so it cannot be full", q.Name)
		q.full = false
	}
	atLimit := q.full || limited && q.waiting+r.unconfirmed(q.QueueSettings, msg) >= effective.RefusesAt(q.QueueSettings, limit)
	switch {
	case atLimit && r.canTurnAway(q.QueueSettings, msg):
		r.turnAway(q.QueueSettings, msg)
	case q.full && q.Overflow.Value == topology.DropHead:
		r.pushOut(q.QueueSettings, msg, "later messages push it out")
	default:
		if atLimit && q.Overflow.Value != topology.DropHead {
			r.note(msg, "%s is full, but a quorum queue takes a dead letter that is sent at most once all the same", q.Name)
		}
		r.deliver(q, msg)
	}
}

// unconfirmed counts the at-least-once dead letters that take up room in the queue: those
// that it holds back, and the newcomer if that is one of its own.
func (t *tracer) unconfirmed(queue *topology.QueueSettings, newcomer messageCopy) int64 {
	if t.retainingQueue(newcomer) == queue {
		return t.held[queue] + 1
	}
	return t.held[queue]
}

// lengthLimit is the most copies that the queue holds. A body is assumed to fit any byte limit but 0.
func lengthLimit(queue *topology.QueueSettings) (limit int64, limited bool) {
	if queue.MaxLengthBytes.Set && queue.MaxLengthBytes.Value == 0 {
		return 0, true
	}
	return queue.MaxLength.Value, queue.MaxLength.Set
}

// dropsAtOnce reports whether the queue overflows with a single message.
func dropsAtOnce(queue *topology.QueueSettings) bool {
	limit, limited := lengthLimit(queue)
	return limited && limit == 0 && queue.Overflow.Value == topology.DropHead
}

func (t *tracer) pushOut(queue *topology.QueueSettings, msg messageCopy, how string) {
	msg = t.die(queue, msg, MaxLength, describeFull(queue)+": "+how)
	if queue.MaxPriority.Value > 0 || queue.Type == topology.Quorum && t.message.Priority != nil && facts.QuorumPriorities.In(t.resolved.Version) {
		t.note(msg, "a full priority queue drops its head, which is the message of the highest priority, not the lowest")
	}
}

func (q *liveQueue) keep(msg messageCopy) *waitingCopy {
	kept := &waitingCopy{messageCopy: msg}
	q.ready = append(q.ready, kept)
	q.waiting++
	return kept
}

// take removes the copy, and reports whether it was still there.
func (q *liveQueue) take(c *waitingCopy) bool {
	if c.left {
		return false
	}
	c.left = true
	q.waiting--
	for len(q.ready) > 0 && q.ready[0].left {
		q.ready = q.ready[1:]
	}
	return true
}

// wait leaves a copy that entered at that time in the queue, until something removes it.
func (r *run) wait(q *liveQueue, msg messageCopy, entered int64) {
	deletedAt, doomed := q.deletedAt()
	if doomed {
		msg.rounds = nil // no loop through this queue outlives it
	}
	kept := q.keep(msg)
	if limit, limited := lengthLimit(q.QueueSettings); limited && q.waiting > limit && q.Overflow.Value == topology.DropHead {
		head := q.ready[0]
		q.take(head)
		if head == kept {
			r.pushOut(q.QueueSettings, msg, "it cannot hold even one message")
			return
		}
		head.at = msg.at
		r.pushOut(q.QueueSettings, head.messageCopy, "another copy pushes this one out")
	}
	if q.MaxLengthBytes.Set {
		r.note(msg, "the body is assumed to fit in the %d bytes that %s holds", q.MaxLengthBytes.Value, q.Name)
	}

	ttl, expires := timeToLive(q.QueueSettings, msg)
	switch {
	case expires && (!doomed || entered+ttl < deletedAt):
		msg.at = max(msg.at, entered+ttl)
		if doomed {
			r.doubtExpires(q.QueueSettings, msg)
		}
		r.later(msg.at, func() {
			if q.take(kept) {
				r.expire(q.QueueSettings, msg)
			}
		})
	case doomed:
		msg.at = max(msg.at, deletedAt)
		r.later(msg.at, func() {
			if q.take(kept) {
				r.deleteQueue(q.QueueSettings, msg)
			}
		})
	}
}

// timeToLive is the lower of the queue's TTL and the message's own.
func timeToLive(queue *topology.QueueSettings, msg messageCopy) (ttl int64, expires bool) {
	if msg.expiration != nil && (!queue.MessageTTL.Set || *msg.expiration < queue.MessageTTL.Value) {
		return *msg.expiration, true
	}
	return queue.MessageTTL.Value, queue.MessageTTL.Set
}

func (t *tracer) expire(queue *topology.QueueSettings, msg messageCopy) {
	ttl, _ := timeToLive(queue, msg)
	ownTTL := !queue.MessageTTL.Set || ttl < queue.MessageTTL.Value
	msg = t.die(queue, msg, Expired, describeTTL(queue, msg.expiration, ownTTL))
	if !ownTTL && queue.MaxPriority.Value == 0 {
		return // messages that share one TTL reach the head in the order in which they expire
	}
	head := "the head of a queue"
	if queue.Type == topology.Quorum && facts.ExpiryByPriority.In(t.resolved.Version) {
		head = "the head of each priority"
	}
	t.note(msg, "messages expire only at %s, so behind one that lives longer this takes longer", head)
}

func (t *tracer) doubtExpires(queue *topology.QueueSettings, msg messageCopy) {
	t.doubt(msg, UncertainTiming, queue.Name, "%s expires %s after its last consumer or declaration, not after a publish; this trace starts that clock at the publish, or when the consumer leaves",
		queue.Name, units.FormatDuration(queue.Expires.Value))
}

func (t *tracer) deleteQueue(queue *topology.QueueSettings, msg messageCopy) {
	msg = t.lose(msg, QueueExpired, queue.Name, fmt.Sprintf("%s is deleted with its messages after %s unused (%s), and nothing is dead-lettered",
		queue.Name, units.FormatDuration(queue.Expires.Value), queue.Expires.From))
	t.doubtExpires(queue, msg)
}

// doubtRace reports two copies that reach a queue at the same moment, when their order matters.
func (r *run) doubtRace(q *liveQueue, msg messageCopy) {
	if q.latest.step == 0 || q.latest.at != msg.at {
		return
	}
	for id := msg.step; id >= q.latest.step; id = r.step(id).Parent {
		if id == q.latest.step {
			return // it is the same copy, come round again
		}
	}
	limit, limited := lengthLimit(q.QueueSettings)
	if q.consumer.ranOut || limited && limit > 0 && q.waiting >= limit {
		r.doubt(msg, UncertainTiming, q.Name, "copies reach %s at the same moment, and their fates depend on which is first", q.Name)
	}
}

func (r *run) rest(q *liveQueue) {
	for _, c := range q.ready {
		if !c.left {
			r.recordResting(q.QueueSettings, c.messageCopy)
		}
	}
}

// recordResting records a copy that nothing will remove from the queue.
func (t *tracer) recordResting(queue *topology.QueueSettings, msg messageCopy) {
	msg = t.add(msg, Step{Kind: StepRest, Where: queue.Name, Text: describeRest(queue)})
	deaths := make([]Death, len(msg.deaths))
	for i, death := range msg.deaths {
		deaths[i] = *death
	}
	t.trace.Resting = append(t.trace.Resting, Resting{queue.Name, msg.keys[0], msg.at, deaths, msg.first, msg.last, msg.possible, msg.step, msg.site.Name})
}
