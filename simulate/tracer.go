package simulate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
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
	exists(queue *topology.QueueSettings, at int64) bool
	// arrive takes a copy that routing has brought to the queue.
	arrive(queue *topology.QueueSettings, l letter)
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
	held    map[string]int64
	doubted map[Uncertainty]bool
	noted   map[string]bool
	// hints is how many searches for near misses are left. Each reads all of an exchange's bindings.
	hints int
}

func (s *Simulator) newTracer(message topology.Message, queues queueModel) *tracer {
	t := &tracer{
		Simulator: s, queues: queues, message: message, published: maps.Clone(message.Headers),
		routed: map[string]bool{}, held: map[string]int64{}, doubted: map[Uncertainty]bool{}, noted: map[string]bool{},
		trace: &Trace{
			Publish: Accepted, Resting: []Resting{}, Lost: []Ending{}, Acked: []Ending{}, Held: []Ending{},
			Loops: []Loop{}, Uncertain: []Uncertainty{},
		},
	}
	delete(t.published, facts.BCC)
	return t
}

// add records the next step of a copy, and returns the copy as it is after that step.
func (t *tracer) add(l letter, step Step) letter {
	step.ID, step.Parent, step.AfterMillis, step.Possible = len(t.trace.Steps)+1, l.step, l.at, l.possible
	t.trace.Steps = append(t.trace.Steps, step)
	l.step = step.ID
	return l
}

func (t *tracer) step(id int) *Step { return &t.trace.Steps[id-1] }

// note adds a remark to the copy's latest step, unless the trace has it already.
func (t *tracer) note(l letter, format string, values ...any) {
	if note := fmt.Sprintf(format, values...); !t.noted[note] {
		t.noted[note] = true
		t.step(l.step).Notes = append(t.step(l.step).Notes, note)
	}
}

func (t *tracer) doubt(l letter, kind UncertaintyKind, where, format string, values ...any) {
	doubt := Uncertainty{Kind: kind, Where: where, Message: fmt.Sprintf(format, values...)}
	if !t.doubted[doubt] {
		t.doubted[doubt] = true
		doubt.Step = l.step
		t.trace.Uncertain = append(t.trace.Uncertain, doubt)
	}
}

// end records a copy's last step, in the steps and in one of the lists of endings.
func (t *tracer) end(l letter, list *[]Ending, step Step) letter {
	l = t.add(l, step)
	*list = append(*list, Ending{step.Reason, step.Where, l.at, l.last, l.possible, l.step})
	return l
}

func (t *tracer) lose(l letter, reason Reason, where, why string) letter {
	return t.end(l, &t.trace.Lost, Step{Kind: StepLost, Where: where, Reason: reason, Text: why})
}

// stopped reports whether the trace is too long to follow this copy further, and records that.
func (t *tracer) stopped(l letter) bool {
	limit := baseStepLimit + stepsPerObject*(len(t.resolved.Queues)+len(t.resolved.Exchanges))
	if len(t.trace.Steps) < limit && len(l.deaths) <= deathLimit {
		return false
	}
	l = t.add(l, Step{Kind: StepStopped, Where: t.step(l.step).Where, Text: "not followed further"})
	if len(l.deaths) > deathLimit {
		t.doubt(l, UncertainLimit, "", "the trace stops where x-death has more than %d entries, with copies still on their way", deathLimit)
	} else {
		t.doubt(l, UncertainLimit, "", "the trace stops at %d steps, with copies still on their way", limit)
	}
	return true
}

func (t *tracer) publish() {
	m := t.message
	l := letter{exchange: m.Exchange, expiration: m.ExpirationMillis}
	l = t.add(l, Step{Kind: StepPublish, Where: m.Exchange, Text: describeMessage(m)})
	if why := t.refusal(); why != "" {
		t.trace.Publish = Refused
		t.add(l, Step{Kind: StepRefused, Where: m.Exchange, Text: why + ", so the broker closes the channel"})
		return
	}
	if _, present := m.Headers[facts.DeathsHeader]; present {
		t.doubt(l, UncertainMessage, m.Exchange, "the message brings its own x-death header, which is left out here: 3.13 counts on from it, and 4.x starts again")
	}
	t.bcc, _ = facts.KeysIn(m.Headers, facts.BCC)
	l.keys = append([]string{m.Key}, facts.ExtraKeys(m.Headers)...)

	p := t.route(l, ViaPublish)
	if p.reached == 0 && m.Mandatory {
		t.trace.Publish = Returned
		t.add(p.deadEnd(), Step{Kind: StepReturned, Where: m.Exchange, Reason: Unroutable, Text: "it reached no queue and is mandatory"})
		if p.delayed {
			t.note(l, "a delayed message has no queue when it is published, so it is returned though it is delivered later")
		}
		return
	}
	p.loseIfUnrouted()
}

// refusal says why the broker would not take the publish, or is empty.
func (t *tracer) refusal() string {
	m := t.message
	switch exchange := t.resolved.Exchange(m.Exchange); {
	case exchange == nil:
		return t.missingExchange(m.Exchange)
	case exchange.Internal:
		return fmt.Sprintf("exchange %s is internal", m.Exchange)
	case m.ExpirationMillis != nil && (*m.ExpirationMillis < 0 || *m.ExpirationMillis > facts.MaxTTLMillis):
		return "the expiration is not between 0 and ten years"
	}
	for _, name := range facts.KeyHeaders() {
		if _, valid := facts.KeysIn(m.Headers, name); !valid {
			return fmt.Sprintf("the %s header is not an array", name)
		}
	}
	return ""
}

// die takes a copy out of a queue, and dead-letters it if the queue says where to.
func (t *tracer) die(queue *topology.QueueSettings, l letter, reason Reason, why string) letter {
	l = t.add(l, Step{Kind: StepDeath, Where: queue.Name, Reason: reason, Text: why})
	if !queue.DeadLetterExchange.Set {
		t.lose(l, reason, queue.Name, queue.Name+" has no dead-letter exchange")
		return l
	}
	if l.expiration != nil {
		t.note(l, "dead-lettering removes the message's expiration, and keeps it in x-death as original-expiration")
	}
	t.route(l.died(queue, reason, t.bcc), ViaDeadLetter).loseIfUnrouted()
	return l
}

// keeper returns the queue that answers for a dead letter until another confirms it, or nil.
func (t *tracer) keeper(l letter) *topology.QueueSettings {
	if l.last == nil || !t.resolved.Queue(l.last.Queue).AtLeastOnce.Value {
		return nil
	}
	return t.resolved.Queue(l.last.Queue)
}

func (t *tracer) hold(l letter, reason Reason, why string) {
	name := t.keeper(l).Name
	t.held[name]++
	l = t.end(l, &t.trace.Held, Step{Kind: StepHeld, Where: name, Reason: reason, Text: why + ", and " + name + " dead-letters at least once"})
	t.note(l, "%s keeps it out of consumers' reach, counts it against its length limit, and tries again every 3 minutes", name)
}

// turnAway is what a full queue does with a newcomer under reject-publish or reject-publish-dlx.
func (t *tracer) turnAway(queue *topology.QueueSettings, l letter) {
	why := describeFull(queue)
	deadLetters := queue.Overflow.Value == topology.RejectPublishDLX && queue.DeadLetterExchange.Set
	switch {
	case t.isConfirmed(l):
		if !l.possible {
			t.trace.Publish = Nacked
		}
		t.add(l, Step{Kind: StepNacked, Where: queue.Name, Reason: MaxLength, Text: why})
	case t.keeper(l) != nil:
		t.hold(l, MaxLength, why)
	case !deadLetters:
		t.lose(l, MaxLength, queue.Name, why+", and nobody is there to be told")
	}
	if deadLetters {
		t.die(queue, l, MaxLength, why)
	}
}

// isConfirmed reports whether the publisher is still waiting to hear about this copy.
func (t *tracer) isConfirmed(l letter) bool { return l.last == nil && !l.delaySpent }

// canTurnAway reports whether the queue refuses this copy when full. A quorum queue
// refuses only a sender that waits for a confirm.
func (t *tracer) canTurnAway(queue *topology.QueueSettings, l letter) bool {
	return queue.Overflow.Value != topology.DropHead && (queue.Type != topology.Quorum || t.isConfirmed(l) || t.keeper(l) != nil)
}

func (t *tracer) finish() *Trace {
	t.trace.Routed = append([]string{}, slices.Sorted(maps.Keys(t.routed))...)
	return t.trace
}
