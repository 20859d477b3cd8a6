package dlq

import (
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/display"
	"github.com/rmqtopo/rmqtopo/internal/mover"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// router decides where a message goes, and whether it would be safe there.
type router struct {
	*Source
	allowLoss []string
	simulator func() *simulate.Simulator
	targets   map[string]*targetFacts
}

// way is the queues that a message will reach, and what the user should know of them.
type way struct{ queues, notes []string }

// obstacle is why a message stays. Its zero value is none.
type obstacle struct {
	cause Cause
	at    Target
}

// targetFacts hold whichever policy the broker has chosen for a queue.
type targetFacts struct {
	inlet string
	// vanishes is true if the queue itself may be deleted with its messages.
	vanishes, hasTTL, lacksDeadLetterExchange bool
	notes                                     []string
}

func newRouter(s *Source, allowLoss []string) *router {
	return &router{Source: s, allowLoss: allowLoss, targets: map[string]*targetFacts{}, simulator: sync.OnceValue(s.simulatorWithInlets)}
}

// simulatorWithInlets can follow a message that enters a queue as a replayed one does.
func (s *Source) simulatorWithInlets() *simulate.Simulator {
	vhost := *s.live.Vhost
	vhost.Exchanges, vhost.Bindings = slices.Clone(vhost.Exchanges), slices.Clone(vhost.Bindings)
	for _, queue := range vhost.Queues {
		inlet := mover.InletName(inletPrefix, queue.Name)
		vhost.Exchanges = append(vhost.Exchanges, &topology.Exchange{Name: inlet, Type: topology.Fanout})
		vhost.Bindings = append(vhost.Bindings, &topology.Binding{Source: inlet, Destination: queue.Name, DestinationKind: topology.KindQueue})
	}
	return simulate.New(topology.Resolve(&vhost))
}

// route sets the message's destination.
func (r *router) route(m *mover.Message, h history, to string) (w way, blocked obstacle) {
	switch {
	case to != "":
		w, blocked = r.toQueue(m, to)
	case h.died():
		w, blocked = r.toQueue(m, h.From)
	case h.Reason == simulate.Unroutable:
		w, blocked = r.toExchange(m)
	default:
		blocked.cause = causeNoOrigin
	}
	if blocked.cause != "" {
		return w, blocked
	}
	if !slices.ContainsFunc(w.queues, func(queue string) bool { return slices.Contains(r.allowLoss, queue) || r.keeps(queue, m) }) {
		return w, obstacle{causeMayDiscard, queueTarget(w.queues[0])}
	}
	for _, queue := range w.queues {
		w.notes = append(w.notes, r.facts(queue).notes...)
	}
	return w, obstacle{}
}

func (r *router) toQueue(m *mover.Message, name string) (way, obstacle) {
	switch {
	case r.live.Queue(name) == nil:
		return way{}, obstacle{causeMissing, queueTarget(name)}
	case name == r.queue.Name:
		return way{}, obstacle{cause: causeNoOrigin}
	case r.owned[name]:
		return way{}, obstacle{causeClosed, queueTarget(name)}
	}
	m.Queue = name
	return way{queues: []string{name}}, obstacle{}
}

// toExchange asks the simulator, because a publish that an alternate exchange takes is
// confirmed like any other.
func (r *router) toExchange(m *mover.Message) (w way, blocked obstacle) {
	trace, blocked := r.publish(m)
	if blocked.cause != "" {
		return w, blocked
	}
	// The message names the exchange where its publish began. If one further on handed it
	// over, the other branches have had their copies.
	further := r.withAlternates(trace, m.Exchange)
	if len(further) == 1 && !r.live.Exchange(m.Exchange).AlternateExchange.Set {
		m.Exchange = further[0]
		if trace, blocked = r.publish(m); blocked.cause != "" {
			return w, blocked
		}
	} else if len(further) > 0 && len(trace.Routed) > 1 {
		w.notes = []string{fmt.Sprintf("a message does not say whether exchange %s or one behind it could not route it, so queues that had it may get it again", display.Name(m.Exchange))}
	}
	if len(trace.Routed) == 0 || slices.Contains(trace.Routed, r.queue.Name) {
		return w, obstacle{causeUnroutable, Target{topology.KindExchange, m.Exchange}}
	}
	w.queues = trace.Routed
	return w, obstacle{}
}

func (r *router) publish(m *mover.Message) (*simulate.Trace, obstacle) {
	at := Target{topology.KindExchange, m.Exchange}
	if r.live.Exchange(m.Exchange) == nil {
		return nil, obstacle{causeMissing, at}
	}
	trace, err := r.follow(m.Exchange, m)
	switch {
	case err != nil, trace.Publish == simulate.Refused:
		return nil, obstacle{causeClosed, at}
	case slices.ContainsFunc(trace.Uncertain, func(u simulate.Uncertainty) bool { return u.Kind == simulate.UncertainExchangeType }),
		slices.ContainsFunc(trace.Steps, func(step simulate.Step) bool { return step.Kind == simulate.StepDelay }):
		return nil, obstacle{causePlugin, at}
	}
	return trace, obstacle{}
}

// withAlternates lists the exchanges that have an alternate, and that the publish reaches
// from the first by bindings alone.
func (r *router) withAlternates(trace *simulate.Trace, first string) (names []string) {
	onPath := map[int]bool{}
	for _, step := range trace.Steps {
		onPath[step.ID] = step.Parent == 0 ||
			onPath[step.Parent] && step.Kind == simulate.StepExchange && (step.Via == simulate.ViaPublish || step.Via == simulate.ViaBinding)
		if x := r.live.Exchange(step.Where); onPath[step.ID] && step.Where != first && x != nil && x.AlternateExchange.Set {
			names = append(names, step.Where)
		}
	}
	return names
}

func (r *router) follow(exchange string, m *mover.Message) (*simulate.Trace, error) {
	headers := broker.FromAMQP(m.Headers)
	delete(headers, deathHeader)
	return r.simulator().Run(topology.Scenario{Message: topology.Message{
		Exchange: exchange, Key: m.Key, Headers: headers, ExpirationMillis: expirationMillis(m.Expiration),
	}})
}

// keeps reports whether the message survives in the queue, or beyond it, if no consumer takes it.
func (r *router) keeps(queue string, m *mover.Message) bool {
	facts := r.facts(queue)
	switch {
	case facts.vanishes:
		return false
	case !facts.hasTTL && m.Expiration == "", r.live.Queue(queue).Type == topology.Stream:
		return true
	case facts.lacksDeadLetterExchange:
		return false
	}
	trace, err := r.follow(facts.inlet, m)
	return err == nil && (len(trace.Resting)+len(trace.Held) > 0 || slices.ContainsFunc(trace.Steps, func(step simulate.Step) bool {
		return step.Kind == simulate.StepQueue && step.Where == r.queue.Name
	}))
}

func (r *router) facts(name string) *targetFacts {
	if facts := r.targets[name]; facts != nil {
		return facts
	}
	q := r.live.Queue(name)
	facts := &targetFacts{inlet: mover.InletName(inletPrefix, name), vanishes: q.AutoDelete || r.owned[name]}
	for _, settings := range possibleSettings(r.live, q) {
		facts.vanishes = facts.vanishes || settings.Expires.Set
		facts.hasTTL = facts.hasTTL || settings.MessageTTL.Set
		facts.lacksDeadLetterExchange = facts.lacksDeadLetterExchange || !settings.DeadLetterExchange.Set
	}
	facts.notes = targetNotes(q, facts)
	r.targets[name] = facts
	return facts
}

func targetNotes(q *topology.QueueSettings, facts *targetFacts) (notes []string) {
	name := display.Name(q.Name)
	if q.Type == topology.Stream {
		return []string{name + " is a stream: it keeps messages for its retention only, and drops headers that are tables or arrays"}
	}
	if facts.lacksDeadLetterExchange {
		notes = append(notes, name+" has no dead-letter exchange, so a message that fails there is discarded")
	}
	if !q.Durable {
		notes = append(notes, name+" is not durable, so its messages go when the broker restarts")
	}
	if (q.MaxLength.Set || q.MaxLengthBytes.Set) && q.Overflow.Value == topology.DropHead {
		notes = append(notes, name+" drops its oldest message when it is full: a replay stays within its limit, but cannot hold other publishers to it")
	}
	return notes
}

// expirationMillis is nil for text that the broker would not take as an expiration.
func expirationMillis(text string) *int64 {
	const tenYears = 315_360_000_000
	millis, err := strconv.ParseInt(text, 10, 64)
	if err != nil || millis < 0 || millis > tenYears {
		return nil
	}
	return &millis
}
