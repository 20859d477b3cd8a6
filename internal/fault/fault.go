// Package fault is what the survey in simulate hands to the lint rules in validate. It is
// internal so that the kinds of fault can change with the rules.
package fault

import (
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Kind is a way to lose or misroute messages.
type Kind int

// The kinds of fault, each with the fields of [Fault] that describe it.
const (
	DeadLettersUnrouted Kind = iota + 1 // Queue's dead letters, such as Key, reach no queue from Exchange
	DeadLettersCycle                    // Path needs no rejection, so the broker drops the message
	RejectionsSpin                      // a rejection comes round Path with no delay
	RejectionsRetry                     // a rejection comes round Path after a delay, without end
	RetriesDuplicate                    // on its way round Path, Exchange gives Queue a second copy
	DeadLettersDiscard                  // Queue has no dead-letter exchange for the deaths in Path
	QueueExpires                        // expires can delete Queue while it holds messages
	PublishUnrouted                     // Key, of Publisher's Pattern, reaches no queue
	PublishDiverted                     // the same, but for an alternate exchange
	BindingIdle                         // nothing that is sent matches Binding
	AlternateAbsent                     // Exchange drops Key and has no alternate
	AlternateUndeclared                 // Exchange drops Key, as its alternate is not declared
	AlternateDrops                      // Exchange's alternates end at Culprit, which drops Key
	AlternateCycles                     // Exchange's alternates lead round a cycle through Culprit
	AlternateSuppressed                 // Binding keeps Key from Exchange's alternate, and Culprit drops it
	LinkTransient                       // what Queue or Exchange hands off needs a transient Culprit
	ShovelUnrouted                      // Link sends Key to Exchange, where it reaches no queue
	ShovelLoops                         // what Link takes comes back to it by the way that Culprit spells out
	ShovelOverflows                     // when Queue is full, what Link takes is lost
	DeadLettersRefused                  // when Queue is full, it turns away the dead letters of Culprit
	DeadLettersOverrun                  // the dead letters of Culprit enter Queue although it is full
	DeadLettersMixed                    // Queue also gets the dead letters of Culprit, which has Other for them
	DeadLetterQueueIdle                 // nothing dead-letters to Queue, while Culprit discards messages
	LevelLacksBypass                    // Exchange, in a delay ladder, has no binding with Pattern to the next level, which is Culprit if that is known
	LevelLacksQueue                     // it has no binding with Pattern to a queue that waits, and then leads on to Culprit
	LevelDiscards                       // its Queue has no dead-letter exchange, which should be Culprit
)

// Fault is one way in which messages are lost or misrouted.
type Fault struct {
	Kind      Kind
	Queue     *topology.QueueSettings
	Exchange  *topology.ExchangeSettings
	Binding   *topology.Binding
	Publisher *topology.Publisher
	Pattern   string
	// Link is set for the faults of a shovel. Queue and Exchange are then at its destination, and
	// the witness is published in WitnessVhost.
	Link         *link.Link
	WitnessVhost string
	// Key and Headers are those of a message that meets the fault.
	Key     string
	Headers topology.Table
	Path    []Leg
	// DeadEnd is the last exchange that an unrouted message gets to by bindings.
	DeadEnd *topology.ExchangeSettings
	// Culprit names another exchange or, if CulpritKind says so, a queue.
	Culprit     string
	CulpritKind topology.Kind
	// Other is a third queue that takes part.
	Other *topology.QueueSettings
	// Partial says that only some of the messages meet the fault or, for a cycle, that it
	// takes a queue with consumers to expire, overflow or pass its delivery limit.
	Partial bool
	// UnlessDelay says that there is no fault if Queue is a wait queue, whose publishers choose their keys for what follows.
	UnlessDelay bool
	// Meant says that the settings look chosen for this very outcome.
	Meant bool

	// Witness returns a scenario that shows the fault. It is false if a run of it does not,
	// as when another fault takes the message first.
	Witness func() (topology.Scenario, bool)
	// Exploration, unless nil, returns a message among whose fates the fault is. It is for a
	// loss that no single run shows, as it takes a backlog or an unlucky moment.
	Exploration func() (topology.Message, bool)
}

// Leg is a queue and the way in which a message leaves it.
type Leg struct {
	Queue *topology.QueueSettings
	// Reason is spelt as in x-death.
	Reason string
}
