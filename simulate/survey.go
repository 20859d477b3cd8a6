package simulate

import (
	"slices"
	"sync"

	"github.com/rmqtopo/rmqtopo/simulate/internal/flow"
	"github.com/rmqtopo/rmqtopo/simulate/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Survey is what can go wrong in a vhost, over every message that can really arrive.
type Survey struct {
	// Faults are in the order of the input within each kind. Nothing external is at fault.
	Faults []Fault
	// Catchers leaves out the queues that may as well be work queues behind a delay queue.
	Catchers  []Catcher
	Undecided []Undecided
}

// FaultKind is a way to lose or misroute messages.
type FaultKind int

// The kinds of fault, each with the fields of [Fault] that describe it.
const (
	DeadLettersUnrouted FaultKind = iota + 1 // Queue's dead letters, such as Key, reach no queue from Exchange
	DeadLettersCycle                         // Path needs no rejection, so the broker drops the message
	RejectionsSpin                           // a rejection comes round Path with no delay
	RejectionsRetry                          // a rejection comes round Path after a delay, without end
	RetriesDuplicate                         // on its way round Path, Exchange gives Queue a second copy
	DeadLettersDiscard                       // Queue has no dead-letter exchange for the deaths in Path
	QueueExpires                             // expires can delete Queue while it holds messages
	PublishUnrouted                          // Key, of Publisher's Pattern, reaches no queue
	PublishDiverted                          // the same, but for an alternate exchange
	BindingIdle                              // nothing that is sent matches Binding
	AlternateAbsent                          // Exchange drops Key and has no alternate
	AlternateUndeclared                      // Exchange drops Key, as its alternate is not declared
	AlternateDrops                           // Exchange's alternates end at Culprit, which drops Key
	AlternateCycles                          // Exchange's alternates lead round a cycle through Culprit
	AlternateSuppressed                      // Binding keeps Key from Exchange's alternate, and Culprit drops it
	LinkTransient                            // what Queue or Exchange hands off needs a transient Culprit
)

// Fault is one way in which messages are lost or misrouted.
type Fault struct {
	Kind      FaultKind
	Queue     *topology.QueueSettings
	Exchange  *topology.ExchangeSettings
	Binding   *topology.Binding
	Publisher *topology.Publisher
	Pattern   string
	// Key and Headers are those of a message that meets the fault.
	Key     string
	Headers topology.Table
	Path    []Leg
	// Culprit names another exchange or, if CulpritKind says so, a queue.
	Culprit     string
	CulpritKind topology.Kind
	// Partial says that only some of the messages meet the fault or, for a cycle, that it
	// takes a queue with consumers to expire, overflow or pass its delivery limit.
	Partial bool

	witness func() (topology.Scenario, bool)
}

// Leg is a queue and the way in which a message leaves it.
type Leg struct {
	Queue  *topology.QueueSettings
	Reason Reason
}

// Witness returns a scenario that shows the fault. It is false if a run of it does not,
// as when another fault takes the message first.
func (f Fault) Witness() (topology.Scenario, bool) { return f.witness() }

// surveyor holds the state of one survey.
type surveyor struct {
	*flow.Traffic
	simulator *Simulator
	faults    []Fault
	// looping holds how messages leave each queue that is on a loop with others.
	looping map[*flow.Queue]flow.Reason
	// catchAll holds, for the dead-letter exchanges met so far, whether they route every message.
	catchAll map[*flow.Exchange]bool
	// forFailures remembers the answers of takesFailures.
	forFailures map[*flow.Exchange]bool

	// mutex guards everything once the survey is out, as witnesses are made on demand.
	mutex sync.Mutex
	// stepsTraced counts the steps of the runs that confirmed witnesses.
	stepsTraced int
}

func (s *Simulator) newSurveyor() *surveyor {
	network := flow.NewNetwork(s.resolved, keyset.NewSolver(), readBindings)
	network.TrustOthers = true
	return &surveyor{
		Traffic: flow.Likely(network), simulator: s,
		looping: map[*flow.Queue]flow.Reason{}, catchAll: map[*flow.Exchange]bool{}, forFailures: map[*flow.Exchange]bool{},
	}
}

// Survey reasons about all keys and headers at once. docs/linting.md says what it assumes
// about publishers, and states its work limit.
func (s *Simulator) Survey() *Survey {
	v := s.newSurveyor()
	v.findLoops()
	catchers := v.catchers()
	for _, q := range v.Queues {
		if !q.External {
			v.checkDeadLetters(q)
			v.checkDiscards(q)
		}
	}
	v.checkExpiry(catchers)
	v.checkPublishers()
	v.checkIdleBindings()
	v.checkAlternates()
	v.checkDurability()
	survey := &Survey{Faults: v.faults, Catchers: slices.DeleteFunc(catchers, func(c Catcher) bool { return c.doubtful })}
	for _, place := range v.Undecided {
		survey.Undecided = append(survey.Undecided, undecidedAt(s.resolved, place, UncertainLimit))
	}
	return survey
}

// confirmedSteps bounds the runs that confirm witnesses. Later witnesses are taken on trust.
const confirmedSteps = 20_000

// add records a fault, with a way to make its scenario and a test of that scenario's trace,
// which is nil if nothing can come between the scenario and the fault.
func (v *surveyor) add(fault Fault, scenario func() topology.Scenario, shows func(*Trace) bool) {
	fault.witness = func() (witness topology.Scenario, shown bool) {
		v.mutex.Lock()
		defer v.mutex.Unlock()
		if !v.Decide(func() { witness = scenario() }) {
			return witness, false
		}
		if shows == nil || v.stepsTraced > confirmedSteps || v.confirm(witness, shows) {
			return witness, true
		}
		// Other copies of the message may use up the rejections that were meant for this one.
		for queue := range witness.Reject {
			witness.Reject[queue] = topology.EveryTime
		}
		return witness, len(witness.Reject) > 0 && v.confirm(witness, shows)
	}
	v.faults = append(v.faults, fault)
}

func (v *surveyor) confirm(scenario topology.Scenario, shows func(*Trace) bool) bool {
	trace, err := v.simulator.Run(scenario)
	if err != nil {
		return false
	}
	v.stepsTraced += len(trace.Steps)
	return shows(trace)
}

// along makes the scenario of some message that takes the flow's path.
func (v *surveyor) along(f *flow.Flow) func() topology.Scenario {
	return func() topology.Scenario { return v.Scenario(f, v.Example(f.Set)) }
}

// unrouted finds a real message of the flow that reaches no queue from its entry.
func (v *surveyor) unrouted(f *flow.Flow) (keyset.Message, bool) {
	m, found := v.Miss(f.Entry, f.Set, nil)
	if found {
		m = v.Realize(m, func(m keyset.Message) bool { return v.Contains(f.Set, m) && !v.Reaches(f.Entry, m, nil) })
	}
	return m, found
}

// addUnrouted records a fault that leaves m, of that flow, with no queue.
func (v *surveyor) addUnrouted(fault Fault, f *flow.Flow, m keyset.Message) {
	fault.Key, fault.Headers = m.Key.Key(), m.Headers
	scenario := func() topology.Scenario { return v.Scenario(f, m) }
	if f.Cause == nil {
		v.add(fault, scenario, nil)
		return
	}
	v.add(fault, scenario, func(trace *Trace) bool {
		return trace.ends(func(e Ending) bool {
			return e.Reason == Unroutable && e.LastDeath != nil && e.LastDeath.Queue == f.Cause.Queue.Name
		})
	})
}

// ends reports whether a copy is lost, or held for ever, in that way.
func (t *Trace) ends(how func(Ending) bool) bool {
	return slices.ContainsFunc(t.Lost, how) || slices.ContainsFunc(t.Held, how)
}

// visits counts the copies that come to a queue or an exchange.
func (t *Trace) visits(kind topology.Kind, name string) (count int) {
	for i := range t.Steps {
		if step := &t.Steps[i]; step.Where == name && (step.Kind == StepQueue && kind == topology.KindQueue || step.Kind == StepExchange && kind == topology.KindExchange) {
			count++
		}
	}
	return count
}
