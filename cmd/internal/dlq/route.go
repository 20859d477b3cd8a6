package dlq

import (
	"slices"
	"strconv"
	"sync"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/broker/verbatim"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// router decides where a message goes, and whether it would be safe there.
type router struct {
	*Source
	allowLoss []string
	simulator func() *simulate.Simulator
	upstream  func() map[string]bool
	targets   map[string]*targetQueue
}

// way is the queues that a message will reach, and what the user should know of them.
type way struct{ queues, notes []string }

// obstacle is why a message stays. Its zero value is none.
type obstacle struct {
	cause Cause
	at    Target
}

type targetQueue struct {
	effective.Limits
	inlet string
	// vanishes is true if the queue itself may be deleted with its messages.
	vanishes bool
	notes    []string
}

func newRouter(s *Source, allowLoss []string) *router {
	return &router{
		Source: s, allowLoss: allowLoss, targets: map[string]*targetQueue{},
		simulator: sync.OnceValue(s.simulatorWithInlets), upstream: sync.OnceValue(s.upstreamExchanges),
	}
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
	case h.failure != nil && h.From == "":
		blocked.cause = causeUnclear
	case h.died, h.failure != nil:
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
		w.notes = append(w.notes, r.targetNamed(queue).notes...)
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
	first := Target{topology.KindExchange, m.Exchange}
	candidates := r.handingOver(trace)
	if len(candidates) == 0 {
		return w, obstacle{causeMayRepeat, first}
	}
	for i, candidate := range candidates {
		if candidate != m.Exchange {
			m.Exchange = candidate
			trace, blocked = r.publish(m)
			if blocked.cause != "" {
				return w, blocked
			}
		}
		routed := slices.Sorted(slices.Values(trace.Routed))
		switch {
		case len(routed) == 0 || slices.Contains(routed, r.queue.Name):
			return w, obstacle{causeUnroutable, Target{topology.KindExchange, candidate}}
		case i > 0 && !slices.Equal(routed, w.queues):
			return w, obstacle{causeMayRepeat, first}
		}
		w.queues = routed
	}
	m.Exchange = candidates[0]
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

// handingOver lists the exchanges that the publish reaches by bindings alone, and whose
// alternate leads to this queue.
func (r *router) handingOver(trace *simulate.Trace) (names []string) {
	onPath, upstream := map[int]bool{}, r.upstream()
	for _, step := range trace.Steps {
		isExchange := step.Kind == simulate.StepExchange
		onPath[step.ID] = step.Parent == 0 ||
			onPath[step.Parent] && isExchange && (step.Via == simulate.ViaPublish || step.Via == simulate.ViaBinding)
		if x := r.live.Exchange(step.Where); onPath[step.ID] && isExchange && x != nil && x.AlternateExchange.Set && upstream[x.AlternateExchange.Value] {
			names = append(names, step.Where)
		}
	}
	return names
}

// upstreamExchanges are those from which bindings and alternates lead to the queue.
func (s *Source) upstreamExchanges() map[string]bool {
	feeders := effective.FeedersByExchange(s.live)
	pending := []string{""} // the default exchange is bound to every queue
	for _, b := range s.queue.Bindings {
		pending = append(pending, b.Source)
	}
	upstream := map[string]bool{}
	for ; len(pending) > 0; pending = pending[1:] {
		if name := pending[0]; !upstream[name] {
			upstream[name] = true
			pending = append(pending, slices.Concat(feeders[name].BoundTo, feeders[name].AlternateOf)...)
		}
	}
	return upstream
}

func (r *router) follow(exchange string, m *mover.Message) (*simulate.Trace, error) {
	headers := broker.FromAMQP(verbatim.ShownHeaders(m.Headers))
	delete(headers, facts.DeathsHeader)
	return r.simulator().Run(topology.Scenario{Message: topology.Message{
		Exchange: exchange, Key: m.Key, Headers: headers, ExpirationMillis: expirationMillis(m.Expiration),
	}})
}

// keeps reports whether the message survives in the queue, or beyond it, if no consumer takes it.
func (r *router) keeps(queue string, m *mover.Message) bool {
	target := r.targetNamed(queue)
	switch {
	case target.vanishes:
		return false
	case !target.MessageTTL.Set && m.Expiration == "", r.live.Queue(queue).Type == topology.Stream:
		return true
	case target.LacksDeadLetterExchange:
		return false
	}
	trace, err := r.follow(target.inlet, m)
	return err == nil && (len(trace.Resting)+len(trace.Held) > 0 || slices.ContainsFunc(trace.Steps, func(step simulate.Step) bool {
		return step.Kind == simulate.StepQueue && step.Where == r.queue.Name
	}))
}

func (r *router) targetNamed(name string) *targetQueue {
	if target := r.targets[name]; target != nil {
		return target
	}
	q := r.live.Queue(name)
	target := &targetQueue{Limits: r.limitsOf(name), inlet: mover.InletName(inletPrefix, name)}
	target.vanishes = q.AutoDelete || r.owned[name] || target.Expires.Set
	target.notes = targetNotes(q, target)
	r.targets[name] = target
	return target
}

func targetNotes(q *topology.QueueSettings, target *targetQueue) (notes []string) {
	name := display.Name(q.Name)
	if q.Type == topology.Stream {
		return []string{name + " is a stream: it keeps messages for its retention only, and drops headers that are tables or arrays"}
	}
	if target.LacksDeadLetterExchange {
		notes = append(notes, name+" has no dead-letter exchange, so a message that fails there is discarded")
	}
	if !q.Durable {
		notes = append(notes, name+" is not durable, so its messages go when the broker restarts")
	}
	if target.DropsOldest {
		notes = append(notes, name+" drops its oldest message when it is full: a replay stays within its limit, but cannot hold other publishers to it")
	}
	return notes
}

// expirationMillis is nil for text that the broker would not take as an expiration.
func expirationMillis(text string) *int64 {
	millis, err := strconv.ParseInt(text, 10, 64)
	if err != nil || millis < 0 || millis > facts.MaxTTLMillis {
		return nil
	}
	return &millis
}
