package simulate

import (
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/access"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Run follows one message until every copy has come to rest, is gone, or is in an endless
// loop. It fails only if the scenario names an undeclared queue or could not be published.
//
// A queue's consumer is waiting before the publish, and answers at once: first with its
// requeues, then its rejects, then with an ack. Without an ack it leaves when it has no
// answers left. Counts run over all copies. A queue's name stands for that queue in every vhost
// that links lead to, and QUEUE@VHOST for one of them.
func (s *Simulator) Run(scenario topology.Scenario) (*Trace, error) {
	return s.play(scenario, hintLimit)
}

func (s *Simulator) play(scenario topology.Scenario, hints int) (*Trace, error) {
	if err := s.check(scenario); err != nil {
		return nil, err
	}
	r := &run{scenario: scenario, live: map[link.QueueID]*liveQueue{}, looping: map[state]Step{}}
	r.tracer = s.newTracer(scenario.Message, r)
	r.hints = hints
	r.publish()
	for r.agenda.Len() > 0 {
		next, _ := heap.Pop(&r.agenda).(event)
		next.action()
	}
	compareIDs := func(a, b link.QueueID) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Vhost, b.Vhost)) }
	for _, id := range slices.SortedFunc(maps.Keys(r.live), compareIDs) {
		r.rest(r.live[id])
	}
	trace := r.finish()
	slices.SortStableFunc(trace.Resting, func(a, b Resting) int {
		return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.RoutingKey, b.RoutingKey))
	})
	trace.Summary = summarise(trace)
	return trace, nil
}

func (s *Simulator) check(scenario topology.Scenario) error {
	var problems []error
	for _, name := range scenarioQueues(scenario) {
		if !link.HasQueue(s.sites, name) {
			problems = append(problems, fmt.Errorf("queue %q is not declared%s", name, suggestQueue(name, s.sites...)))
		}
	}
	for _, counts := range []map[string]int{scenario.Reject, scenario.Requeue} {
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			if counts[name] < topology.EveryTime {
				problems = append(problems, fmt.Errorf("the count for queue %q is negative", name))
			}
		}
	}
	if user := scenario.Message.User; user != "" && access.PermissionOf(s.resolved.Vhost, user) == nil {
		if users := access.Users(s.resolved); users[user] == nil {
			problems = append(problems, fmt.Errorf("user %q is not declared%s", user, didYouMean(user, slices.Sorted(maps.Keys(users)))))
		}
	}
	if size := len(scenario.Message.Key); size > facts.MaxNameBytes {
		problems = append(problems, fmt.Errorf("the routing key has %d bytes, and AMQP allows %d", size, facts.MaxNameBytes))
	}
	if priority := scenario.Message.Priority; priority != nil && (*priority < 0 || *priority > facts.MaxPriority) {
		problems = append(problems, fmt.Errorf("priority %d is not between 0 and %d", *priority, facts.MaxPriority))
	}
	return errors.Join(problems...)
}

func scenarioQueues(scenario topology.Scenario) []string {
	names := slices.Concat(scenario.Full, scenario.Ack, slices.Collect(maps.Keys(scenario.Reject)), slices.Collect(maps.Keys(scenario.Requeue)))
	slices.Sort(names)
	return slices.Compact(names)
}

// run is the queueModel of one scenario: a clock, and the queues that the message has met.
type run struct {
	*tracer
	scenario topology.Scenario
	agenda   agenda
	events   int
	live     map[link.QueueID]*liveQueue
	// looping holds the loop step of each state that is known to repeat for ever.
	looping map[state]Step
}

func (r *run) later(at int64, action func()) {
	r.events++
	heap.Push(&r.agenda, event{at, r.events, action})
}

type event struct {
	at     int64
	order  int
	action func()
}

// agenda is a heap of events, by time and then in the order they were made.
type agenda []event

func (a agenda) Len() int      { return len(a) }
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a agenda) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(a[i].at, a[j].at), cmp.Compare(a[i].order, a[j].order)) < 0
}

func (a *agenda) Push(item any) {
	next, _ := item.(event)
	*a = append(*a, next)
}

func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}
