package simulate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/flow"
	"github.com/rmqtopo/rmqtopo/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

// RoutingDiff is what a change to a vhost does to messages. Its lists are never nil, and are
// in order of source, then lost, unroutable and gained, then queue.
type RoutingDiff struct {
	Routing       []RouteChange      `json:"routing"`
	DeadLettering []DeadLetterChange `json:"dead_lettering"`
	Undecided     []Undecided        `json:"undecided"`
}

// Effect is what a change does to some messages.
type Effect string

// The effects.
const (
	EffectLost       Effect = "lost"       // they reached the queue and no longer do
	EffectGained     Effect = "gained"     // the reverse
	EffectUnroutable Effect = "unroutable" // they reached some queue and now reach none
)

// RouteChange is an effect on publishes to an exchange.
type RouteChange struct {
	Effect   Effect `json:"effect"`
	Vhost    string `json:"vhost"`
	Exchange string `json:"exchange"`
	Affected
}

// DeadLetterChange is an effect on messages that die in the queue From. Its example is the
// message as it is in that queue, before any dead-letter routing key replaces its own.
type DeadLetterChange struct {
	Effect Effect `json:"effect"`
	Vhost  string `json:"vhost"`
	From   string `json:"from"`
	Affected
}

// Affected says which messages a change touches.
type Affected struct {
	// Queue is empty for [EffectUnroutable]. QueueVhost is set if links lead to it in another vhost.
	Queue      string `json:"queue,omitempty"`
	QueueVhost string `json:"queue_vhost,omitempty"`
	// LeavesFor stands in place of Queue for a link's destination outside the input.
	LeavesFor string        `json:"leaves_for,omitempty"`
	Example   SampleMessage `json:"example"`
	// Stranded says that the example now reaches no queue at all.
	Stranded bool `json:"example_unroutable"`
	// Publishers are the declared ones, on either side, that send such messages. If there
	// are any, the example is a message of one of them.
	Publishers []string `json:"publishers"`
}

// SampleMessage is one message out of a set.
type SampleMessage struct {
	RoutingKey string         `json:"routing_key"`
	Headers    topology.Table `json:"headers"`
}

// LosesRoutes reports whether any entry is lost or unroutable.
func (d *RoutingDiff) LosesRoutes() bool {
	return slices.ContainsFunc(d.Routing, func(c RouteChange) bool { return c.Effect != EffectGained }) ||
		slices.ContainsFunc(d.DeadLettering, func(c DeadLetterChange) bool { return c.Effect != EffectGained })
}

// Diff compares two states of a vhost over all routing keys and headers. There is an entry
// whenever a message with one routing key shows the effect.
//
// Routing covers each exchange that exists before, and of the default exchange only the
// losses. An internal exchange refuses publishes, so they reach nothing. DeadLettering covers
// each queue that exists before, and the messages that can get into it on either side.
// For a vhost that one side lacks, pass an empty one.
//
// Messages are followed along shovels and exchange federation into each side's [topology.Resolved.Peers].
func Diff(before, after *topology.Resolved) *RoutingDiff {
	if old, updated := link.Around(before), link.Around(after); len(old.Home.Outgoing)+len(updated.Home.Outgoing) > 0 {
		return diffAcrossLinks(old, updated)
	}
	return diffVhosts(before, after)
}

func diffVhosts(before, after *topology.Resolved) *RoutingDiff {
	solver := keyset.NewSolver()
	comparison := flow.Compare(flow.NewNetwork(before, solver), flow.NewNetwork(after, solver))

	d := &RoutingDiff{Routing: []RouteChange{}, DeadLettering: []DeadLetterChange{}, Undecided: []Undecided{}}
	for _, subject := range slices.SortedFunc(maps.Keys(comparison.Changes), compareSubjects) {
		evidence := comparison.Changes[subject]
		affected := Affected{
			Queue: subject.Queue, Example: SampleMessage{evidence.Example.Key.Key(), evidence.Example.Headers},
			Stranded: evidence.Stranded, Publishers: append([]string{}, evidence.Publishers...),
		}
		slices.Sort(affected.Publishers)
		if subject.Source.Kind == topology.KindExchange {
			d.Routing = append(d.Routing, RouteChange{Effect(subject.Effect), after.Vhost.Name, subject.Source.Name, affected})
		} else {
			d.DeadLettering = append(d.DeadLettering, DeadLetterChange{Effect(subject.Effect), after.Vhost.Name, subject.Source.Name, affected})
		}
	}
	for place, opaque := range comparison.Undecided {
		reason := UncertainLimit
		if opaque {
			reason = UncertainExchangeType
		}
		d.Undecided = append(d.Undecided, undecidedAt(after, place, reason))
	}
	slices.SortFunc(d.Undecided, compareUndecided)
	return d
}

func compareUndecided(a, b Undecided) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Vhost, b.Vhost))
}

func compareEffects(a, b Effect) int {
	order := []Effect{EffectLost, EffectUnroutable, EffectGained}
	return cmp.Compare(slices.Index(order, a), slices.Index(order, b))
}

func compareSubjects(a, b flow.Subject) int {
	return cmp.Or(
		cmp.Compare(a.Source.Name, b.Source.Name),
		compareEffects(Effect(a.Effect), Effect(b.Effect)),
		cmp.Compare(a.Queue, b.Queue),
	)
}
