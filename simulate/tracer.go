package simulate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/access"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/topology"
)

const (
	// A trace stops at baseStepLimit steps, plus stepsPerObject for each queue and exchange.
	baseStepLimit  = 50_000
	stepsPerObject = 10
	// deathLimit bounds the entries of x-death, all of which each further death must read.
	deathLimit = 2000
)

// queueModel is what happens inside queues: one scenario for Run, and all for Explore.
type queueModel interface {
	// exists is false once the queue has been deleted.
	exists(queue *topology.QueueSettings, msg messageCopy) bool
	// arrive takes a copy that routing has brought to the queue.
	arrive(queue *topology.QueueSettings, msg messageCopy)
	// take takes a copy that routing has brought to a link's own queue.
	take(l *link.Link, msg messageCopy)
	// putBack leaves a copy in the queue from which a shovel cannot hand it over.
	putBack(queue *topology.QueueSettings, msg messageCopy)
	// later runs the action when the clock reaches that time.
	later(at int64, action func())
}

// tracer records a message's way between queues.
type tracer struct {
	*Simulator
	queues  queueModel
	trace   *Trace
	message topology.Message
	// published are the message's headers without BCC, whose keys are in bcc.
	published topology.Table
	bcc       []string

	routed  map[string]bool
	held    map[*topology.QueueSettings]int64
	doubted map[Uncertainty]bool
	noted   map[string]bool
	// hints is how many searches for near misses are left. Each reads all of an exchange's bindings.
	hints int
}

func (s *Simulator) newTracer(message topology.Message, queues queueModel) *tracer {
	t := &tracer{
		Simulator: s, queues: queues, message: message, published: maps.Clone(message.Headers),
		routed: map[string]bool{}, held: map[*topology.QueueSettings]int64{}, doubted: map[Uncertainty]bool{}, noted: map[string]bool{},
		trace: &Trace{
			Publish: Accepted, Resting: []Resting{}, Lost: []Ending{}, Acked: []Ending{}, Held: []Ending{},
			Loops: []Loop{}, Left: []Departure{}, Uncertain: []Uncertainty{},
		},
	}
	delete(t.published, facts.BCC)
	return t
}

// add records the next step of a copy, and returns the copy as it is after that step.
func (t *tracer) add(msg messageCopy, step Step) messageCopy {
	step.ID, step.Parent, step.AfterMillis, step.Possible = len(t.trace.Steps)+1, msg.step, msg.at, msg.possible
	step.Vhost = msg.site.Name
	// Left to append, a long trace grows by a quarter at a time, and the old copies take four times its size.
	if len(t.trace.Steps) == cap(t.trace.Steps) {
		t.trace.Steps = slices.Grow(t.trace.Steps, len(t.trace.Steps))
	}
	t.trace.Steps = append(t.trace.Steps, step)
	msg.step = step.ID
	return msg
}

func (t *tracer) step(id int) *Step { return &t.trace.Steps[id-1] }

// note adds a remark to the copy's latest step, unless the trace has it already.
func (t *tracer) note(msg messageCopy, format string, values ...any) {
	if note := fmt.Sprintf(format, values...); !t.noted[note] {
		t.noted[note] = true
		t.step(msg.step).Notes = append(t.step(msg.step).Notes, note)
	}
}

func (t *tracer) doubt(msg messageCopy, kind UncertaintyKind, where, format string, values ...any) {
	doubt := Uncertainty{Kind: kind, Where: where, Message: fmt.Sprintf(format, values...)}
	if !t.doubted[doubt] {
		t.doubted[doubt] = true
		doubt.Step = msg.step
		t.trace.Uncertain = append(t.trace.Uncertain, doubt)
	}
}

// end records a copy's last step, in the steps and in one of the lists of endings.
func (t *tracer) end(msg messageCopy, list *[]Ending, step Step) messageCopy {
	msg = t.add(msg, step)
	ending := Ending{Reason: step.Reason, Vhost: msg.site.Name, Where: step.Where, AfterMillis: msg.at, LastDeath: msg.last, Possible: msg.possible, Step: msg.step}
	if msg.justCrossed() {
		ending.Link = msg.crossed.link.String()
	}
	*list = append(*list, ending)
	return msg
}

func (t *tracer) lose(msg messageCopy, reason Reason, where, why string) messageCopy {
	return t.end(msg, &t.trace.Lost, Step{Kind: StepLost, Where: where, Reason: reason, Text: why})
}

// stopped reports whether the trace is too long to follow this copy further, and records that.
func (t *tracer) stopped(msg messageCopy) bool {
	limit := baseStepLimit + stepsPerObject*t.size()
	if len(t.trace.Steps) < limit && len(msg.deaths) <= deathLimit {
		return false
	}
	msg = t.add(msg, Step{Kind: StepStopped, Where: t.step(msg.step).Where, Text: "not followed further"})
	if len(msg.deaths) > deathLimit {
		t.doubt(msg, UncertainLimit, "", "the trace stops where x-death has more than %d entries, with copies still on their way", deathLimit)
	} else {
		t.doubt(msg, UncertainLimit, "", "the trace stops at %d steps, with copies still on their way", limit)
	}
	return true
}

func (t *tracer) publish() {
	m := t.message
	msg := messageCopy{site: t.web.Home, exchange: m.Exchange, expiration: m.ExpirationMillis}
	msg = t.add(msg, Step{Kind: StepPublish, Where: m.Exchange, Text: describeMessage(m)})
	if why := cmp.Or(t.denial(msg), t.refusal(msg)); why != "" {
		t.trace.Publish = Refused
		t.add(msg, Step{Kind: StepRefused, Where: m.Exchange, Text: why})
		return
	}
	if _, present := m.Headers[facts.DeathsHeader]; present {
		t.doubt(msg, UncertainMessage, m.Exchange, "the message brings its own x-death header, which is left out here: 3.13 counts on from it, and 4.x starts again")
	}
	t.bcc, _ = facts.KeysIn(m.Headers, facts.BCC)
	msg.keys = append([]string{m.Key}, facts.ExtraKeys(m.Headers)...)

	p := t.route(msg, ViaPublish)
	if p.reached == 0 && m.Mandatory {
		t.trace.Publish = Returned
		t.add(p.deadEnd(), Step{Kind: StepReturned, Where: m.Exchange, Reason: Unroutable, Text: "it reached no queue and is mandatory"})
		if p.delayed {
			t.note(msg, "a delayed message has no queue when it is published, so it is returned though it is delivered later")
		}
		return
	}
	p.loseIfUnrouted()
}

// denial says why the message's user may not publish it, or is empty.
func (t *tracer) denial(msg messageCopy) string {
	name := t.message.User
	if name == "" {
		return ""
	}
	user := access.Users(t.resolved)[name]
	switch denial, err := access.CheckPublish(t.resolved, t.message); {
	case err != nil:
		t.doubt(msg, UncertainPermission, name, "a pattern in the permissions of %s cannot be matched offline; this trace assumes that it allows the publish", name)
	case denial == nil:
	case denial.Permission != nil:
		return denial.Reason + closesChannel
	case user.External:
		t.doubt(msg, UncertainPermission, name, "user %s is external, and the input has no permissions for it; this trace assumes that it may publish", name)
	default:
		return denial.Reason + ", so the broker refuses the connection"
	}
	return ""
}

const closesChannel = ", so the broker closes the channel"

// refusal says why the broker would not take the publish from anyone, or is empty.
func (t *tracer) refusal(msg messageCopy) string {
	m := t.message
	if why := t.whyClosed(msg); why != "" {
		return why + closesChannel
	}
	if m.ExpirationMillis != nil && (*m.ExpirationMillis < 0 || *m.ExpirationMillis > facts.MaxTTLMillis) {
		return "the expiration is not between 0 and ten years" + closesChannel
	}
	for _, name := range facts.KeyHeaders() {
		if _, valid := facts.KeysIn(m.Headers, name); !valid {
			return fmt.Sprintf("the %s header is not an array", name) + closesChannel
		}
	}
	return ""
}

// whyClosed says why the copy's exchange takes no publishes, or is empty.
func (t *tracer) whyClosed(msg messageCopy) string {
	switch exchange := msg.vhost().Exchange(msg.exchange); {
	case exchange == nil:
		return t.missingExchange(msg, msg.exchange)
	case exchange.Internal:
		return fmt.Sprintf("exchange %s is internal", msg.exchange)
	}
	return ""
}

// die takes a copy out of a queue, and dead-letters it if the queue says where to.
func (t *tracer) die(queue *topology.QueueSettings, msg messageCopy, reason Reason, why string) messageCopy {
	msg = t.add(msg, Step{Kind: StepDeath, Where: queue.Name, Reason: reason, Text: why})
	if !queue.DeadLetterExchange.Set {
		t.lose(msg, reason, queue.Name, queue.Name+" has no dead-letter exchange")
		return msg
	}
	if msg.expiration != nil {
		t.note(msg, "dead-lettering removes the message's expiration, and keeps it in x-death as original-expiration")
	}
	// Thousands of copies may be waiting when the trace reaches its limit, and each could go on to thousands of queues.
	if !t.stopped(msg) {
		t.route(msg.died(queue, reason, t.bcc), ViaDeadLetter).loseIfUnrouted()
	}
	return msg
}

// retainingQueue returns the queue that answers for a dead letter until another confirms it, or nil.
func (t *tracer) retainingQueue(msg messageCopy) *topology.QueueSettings {
	if !msg.isDeadLetter() || !msg.vhost().Queue(msg.last.Queue).AtLeastOnce.Value {
		return nil
	}
	return msg.vhost().Queue(msg.last.Queue)
}

func (t *tracer) hold(msg messageCopy, reason Reason, why string) {
	name := t.retainingQueue(msg).Name
	t.held[t.retainingQueue(msg)]++
	msg = t.end(msg, &t.trace.Held, Step{Kind: StepHeld, Where: name, Reason: reason, Text: why + ", and " + name + " dead-letters at least once"})
	t.note(msg, "%s keeps it out of consumers' reach, counts it against its length limit, and tries again every 3 minutes", name)
}

// turnAway is what a full queue does with a newcomer under reject-publish or reject-publish-dlx.
func (t *tracer) turnAway(queue *topology.QueueSettings, msg messageCopy) {
	why := describeFull(queue)
	deadLetters := effective.DeadLettersWhatItRefuses(queue)
	switch {
	case t.isConfirmed(msg):
		if !msg.possible {
			t.trace.Publish = Nacked
		}
		t.add(msg, Step{Kind: StepNacked, Where: queue.Name, Reason: MaxLength, Text: why})
	case msg.justCrossed() && msg.crossed.link.Confirms():
		t.sendBack(msg, MaxLength, queue.Name, why)
	case msg.justCrossed() && !deadLetters:
		t.lose(msg, MaxLength, queue.Name, why+", and "+describeUnconfirmed(msg.crossed.link))
	case t.retainingQueue(msg) != nil:
		t.hold(msg, MaxLength, why)
	case !deadLetters:
		t.lose(msg, MaxLength, queue.Name, why+", and nobody is there to be told")
	}
	if deadLetters {
		t.die(queue, msg, MaxLength, why)
	}
}

// isConfirmed reports whether the publisher is still waiting to hear about this copy.
func (t *tracer) isConfirmed(msg messageCopy) bool { return msg.isPublished() && !msg.delaySpent }

// canTurnAway reports whether the queue refuses this copy when full. A quorum queue
// refuses only a sender that it can tell so.
func (t *tracer) canTurnAway(queue *topology.QueueSettings, msg messageCopy) bool {
	return queue.Overflow.Value != topology.DropHead && (queue.Type != topology.Quorum || t.isConfirmed(msg) || msg.justCrossed() || t.retainingQueue(msg) != nil)
}

func (t *tracer) finish() *Trace {
	t.trace.Routed = append([]string{}, slices.Sorted(maps.Keys(t.routed))...)
	return t.trace
}
