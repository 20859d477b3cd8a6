package simulate

import (
	"slices"
	"sync"

	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/flow"
	"github.com/rmqtopo/rmqtopo/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Survey is what can go wrong in a vhost, over every message that can really arrive.
type Survey struct {
	// Faults are in the order of the input within each kind. Nothing external is at fault.
	Faults []fault.Fault
	// Catchers leaves out the queues that may as well be work queues behind a wait queue.
	Catchers  []Catcher
	Undecided []Undecided
}

// surveyor holds the state of one survey.
type surveyor struct {
	*flow.Traffic
	simulator *Simulator
	faults    []fault.Fault
	// looping holds how messages leave each queue that is on a loop with others.
	looping map[*flow.Queue]flow.Reason
	// roles are final, where a queue's own Role goes by its declaration alone.
	roles map[*flow.Queue]flow.Role
	// unroutableFrom names, for each queue, the exchanges whose alternate leads to it.
	unroutableFrom map[*flow.Queue][]string
	// failureHolders remembers the answers of holdsFailures.
	failureHolders map[*flow.Queue]bool
	// catchAll holds, for the dead-letter exchanges met so far, whether they route every message.
	catchAll map[*flow.Exchange]bool
	// forFailures remembers the answers of takesFailures.
	forFailures  map[*flow.Exchange]bool
	chainEnds    map[chainStart]chainEnd
	missesLadder map[*topology.Publisher]bool
	// workLimits is nil until isRetention needs it.
	workLimits map[topology.Origin]bool

	// mutex guards everything once the survey is out, as witnesses are made on demand.
	mutex sync.Mutex
	// stepsTraced counts the steps of the runs that confirmed witnesses.
	stepsTraced int
}

func (s *Simulator) newSurveyor() *surveyor {
	network := flow.NewSiteNetwork(s.web.Home, keyset.NewSolver())
	network.TrustOthers = true
	return &surveyor{
		Traffic: flow.Likely(network), simulator: s,
		looping: map[*flow.Queue]flow.Reason{}, catchAll: map[*flow.Exchange]bool{}, forFailures: map[*flow.Exchange]bool{},
		chainEnds: map[chainStart]chainEnd{}, roles: map[*flow.Queue]flow.Role{}, failureHolders: map[*flow.Queue]bool{},
		missesLadder: map[*topology.Publisher]bool{},
	}
}

// Survey reasons about all keys and headers at once. It serves package validate, whose findings
// are the stable form of its faults. docs/linting.md says what it assumes, and states its work limit.
func (s *Simulator) Survey() *Survey {
	v := s.newSurveyor()
	v.findLoops()
	v.findRoles()
	for _, q := range v.Queues {
		if !q.External {
			v.checkDeadLetters(q)
			v.checkDiscards(q)
		}
	}
	v.checkLadders()
	v.checkRefusedDeadLetters()
	v.checkMixedDeadLetters()
	v.checkIdleDeadLetterQueues()
	v.checkExpiry()
	v.checkPublishers()
	v.checkIdleBindings()
	v.checkAlternates()
	v.checkDurability()
	v.checkShovels()
	survey := &Survey{Faults: v.faults, Catchers: v.catchers(surelyCatches)}
	for _, place := range v.Undecided {
		survey.Undecided = append(survey.Undecided, undecidedAt(s.resolved, place, UncertainLimit))
	}
	return survey
}

// confirmedSteps bounds the runs that confirm witnesses. Later witnesses are taken on trust.
const confirmedSteps = 20_000

// add records a fault, with a way to make its scenario and a test of that scenario's trace,
// which is nil if nothing can come between the scenario and the fault.
func (v *surveyor) add(flaw fault.Fault, scenario func() topology.Scenario, shows func(*Trace) bool) {
	flaw.Witness = func() (witness topology.Scenario, shown bool) {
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
	v.faults = append(v.faults, flaw)
}

// addLoss is add for a fault that ends a copy in that way.
func (v *surveyor) addLoss(flaw fault.Fault, scenario func() topology.Scenario, how func(Ending) bool) {
	flaw.Exploration = func() (message topology.Message, shown bool) {
		v.mutex.Lock()
		defer v.mutex.Unlock()
		if !v.Decide(func() { message = scenario().Message }) {
			return message, false
		}
		if v.stepsTraced > confirmedSteps {
			return message, true
		}
		trace, err := v.simulator.Explore(message)
		if err != nil {
			return message, false
		}
		v.stepsTraced += len(trace.Steps)
		return message, trace.ends(how)
	}
	v.add(flaw, scenario, func(trace *Trace) bool { return trace.ends(how) })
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
func (v *surveyor) addUnrouted(flaw fault.Fault, f *flow.Flow, m keyset.Message) {
	end, _ := v.deadEnd(f.Entry, m)
	flaw.Key, flaw.Headers, flaw.DeadEnd = m.Key.Key(), m.Headers, end.ExchangeSettings
	scenario := func() topology.Scenario { return v.Scenario(f, m) }
	if f.Cause == nil {
		v.add(flaw, scenario, nil)
		return
	}
	v.addLoss(flaw, scenario, func(e Ending) bool {
		return e.Reason == Unroutable && e.LastDeath != nil && e.LastDeath.Queue == f.Cause.Queue.Name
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

// crossings counts the copies that the link takes.
func (t *Trace) crossings(l *link.Link) (count int) {
	taken := stepOf(l)
	for i := range t.Steps {
		if t.Steps[i].Kind == taken.Kind && t.Steps[i].Where == taken.Where {
			count++
		}
	}
	return count
}
