package simulate

import (
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/simulate/internal/flow"
	"github.com/rmqtopo/rmqtopo/simulate/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Catcher is a queue in which failed messages end up.
type Catcher struct {
	Queue string
	// DeadLetters is true if it keeps dead letters, and FromQueues are where they die.
	DeadLetters bool
	FromQueues  []string
	// Unroutable is true if it collects what FromExchanges hand to an alternate exchange.
	Unroutable    bool
	FromExchanges []string
}

// Catchers returns, in the order of the input, the queues that keep dead letters or collect
// unroutable messages. Wait queues, and the work queues that they feed, are not among them.
// A queue with an alert always is.
func Catchers(resolved *topology.Resolved) []Catcher {
	v := New(resolved).newSurveyor()
	v.findLoops()
	return v.catchers()
}

func (v *surveyor) catchers() []Catcher {
	unroutable, deadLettered := v.unroutableSources(), map[*flow.Exchange]bool{}
	for _, q := range v.Queues {
		deadLettered[q.DeadLetter] = true
	}
	var catchers []Catcher
	for _, q := range v.Queues {
		passesOn := v.looping[q] != "" || isDelay(q)
		c := Catcher{Queue: q.Name, Unroutable: len(unroutable[q]) > 0 && !passesOn}
		c.DeadLetters = !passesOn && v.keepsDeadLetters(q, deadLettered) || q.Alert != (topology.Alert{}) && !c.Unroutable
		if c.Unroutable {
			c.FromExchanges = slices.Sorted(slices.Values(unroutable[q]))
		}
		if c.DeadLetters {
			for _, feeder := range v.Intake(q).Feeders {
				c.FromQueues = append(c.FromQueues, feeder.Name)
			}
			slices.Sort(c.FromQueues)
		}
		if c.DeadLetters || c.Unroutable {
			catchers = append(catchers, c)
		}
	}
	return catchers
}

func (v *surveyor) keepsDeadLetters(q *flow.Queue, deadLettered map[*flow.Exchange]bool) bool {
	intake := v.Intake(q)
	if namedFor(deadWords, q.Name) {
		return len(intake.Feeders) > 0 || slices.ContainsFunc(q.Incoming, func(link *flow.Link) bool { return link.Binding != nil && deadLettered[link.From] })
	}
	mayEndWait := q.DeadLetter != nil || q.Consumed != nil && *q.Consumed
	return !intake.Published && (!q.Waits() || q.DeadLetter == nil) && slices.ContainsFunc(intake.Feeders, func(feeder *flow.Queue) bool {
		return !isDelay(feeder) && (!feeder.Waits() || !mayEndWait)
	}) && !v.sharesPublishes(q)
}

// sharesPublishes reports whether q also gets what is published for the queues that feed it,
// as a listener does on an exchange that serves for dead letters too.
func (v *surveyor) sharesPublishes(q *flow.Queue) (shares bool) {
	sources := map[*flow.Exchange]bool{}
	for _, link := range q.Incoming {
		sources[link.From] = link.Binding != nil
	}
	v.Ask(q.Place(), func() {
		for _, feeder := range v.Intake(q).Feeders {
			for _, f := range v.Intake(feeder).Flows {
				if f.Cause != nil || !sources[f.Entry] {
					continue
				}
				for range v.Deliveries(f.Entry, f.Set, q) {
					shares = true
					return
				}
			}
		}
	})
	return shares
}

// mayFollowDelay reports whether nothing tells a catcher from a work queue behind a delay:
// all its feeders let messages expire, and no name speaks of failure.
func (v *surveyor) mayFollowDelay(c Catcher) bool {
	q := v.Queue(c.Queue)
	return !c.Unroutable && q.Alert == (topology.Alert{}) && q.MayBeConsumed() && !namedForFailure(q.Name) &&
		!slices.ContainsFunc(v.Intake(q).Feeders, func(feeder *flow.Queue) bool { return !feeder.Waits() || v.takesFailures(feeder.DeadLetter) })
}

// takesFailures reports whether the exchange's name speaks of failure, or the key or queue of each of its bindings.
func (v *surveyor) takesFailures(x *flow.Exchange) bool {
	takes, known := v.forFailures[x]
	if !known {
		takes = namedForFailure(x.Name) || len(x.Bindings) > 0 && !slices.ContainsFunc(x.Bindings, func(b *topology.Binding) bool {
			return !namedForFailure(b.Key) && !namedForFailure(b.Destination)
		})
		v.forFailures[x] = takes
	}
	return takes
}

// unroutableSources lists, for each queue, the exchanges whose alternate leads to it. An
// alternate that has publishers is an ordinary exchange that serves as a fallback.
func (v *surveyor) unroutableSources() map[*flow.Queue][]string {
	sources := map[*flow.Queue][]string{}
	for _, alternate := range v.Exchanges {
		var names []string
		for _, x := range alternate.AlternateOf {
			if x != alternate && x.Name != "" && (!x.Builtin() || len(x.Links) > 0) {
				names = append(names, x.Name)
			}
		}
		if len(names) == 0 || len(alternate.Publishers) > 0 {
			continue
		}
		v.Ask(alternate.Place(), func() {
			reached := map[*flow.Queue]bool{}
			for hop := range v.Route(alternate, keyset.Of(keyset.AnyKey()), flow.Scope{BindingsOnly: true}) {
				if q := hop.Queue; q != nil && !reached[q] && v.Spend(len(names)) {
					reached[q], sources[q] = true, append(sources[q], names...)
				}
			}
		})
	}
	return sources
}

// A delay queue that feeds a work queue has the very settings of a work queue with a TTL
// that feeds a dead-letter queue. Unless `consumed` is given, only their names tell them apart.
var (
	delayWords = []string{"delay", "retry", "retries", "wait", "backoff", "defer", "schedul"}
	deadWords  = []string{"dead", "dlq", "dlx", "parked", "parking", "poison"}
	// failureWords also name ordinary events, so they only tip what is otherwise in doubt.
	failureWords = []string{"fail", "error", "expired", "reject"}
)

func namedForFailure(name string) bool {
	return namedFor(deadWords, name) || namedFor(failureWords, name)
}

func namedFor(words []string, name string) bool {
	name = strings.ReplaceAll(strings.ToLower(name), "deadline", "")
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

// isDelay reports whether the queue is plainly there to hold messages back and pass them on.
func isDelay(q *flow.Queue) bool {
	if !q.DeadLetterExchange.Set || !q.Waits() {
		return false
	}
	return q.Consumed != nil && (q.MessageTTL.Set || !namedFor(deadWords, q.Name)) || namedFor(delayWords, q.Name)
}
