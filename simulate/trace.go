package simulate

import "github.com/rmqtopo/rmqtopo/internal/facts"

// Trace is what happens to one message. Times are milliseconds since the publish.
type Trace struct {
	Publish Outcome `json:"publish"`
	// Routed are the queues that the publish itself reached, in order of name.
	Routed []string `json:"routed"`
	// Resting has an entry for each copy that a consumer could take at the end.
	Resting []Resting `json:"resting"`
	// Lost has an entry for each copy that is discarded with nobody told. A publish that
	// is returned, nacked or refused shows in Publish instead.
	Lost []Ending `json:"lost"`
	// Acked are the copies that a consumer acknowledged.
	Acked []Ending `json:"acked"`
	// Held are at-least-once dead letters that their source queue keeps and retries.
	Held  []Ending `json:"held"`
	Loops []Loop   `json:"loops"`
	// Left has an entry for each copy that a link takes to another broker, or to a vhost that the input lacks.
	Left []Departure `json:"left"`
	// Uncertain lists what could not be known offline, and what was assumed instead.
	Uncertain []Uncertainty `json:"uncertain"`
	// Steps form a tree whose root is the first. A parent comes before its children.
	Steps []Step `json:"steps"`
	// Summary is one sentence on where the message is, or why it is gone.
	Summary string `json:"summary"`
}

// Outcome is what the publisher is told.
type Outcome string

// The outcomes of a publish.
const (
	Accepted Outcome = "accepted" // confirmed, whether routed or not
	Returned Outcome = "returned" // mandatory, and routed to no queue
	Nacked   Outcome = "nacked"   // turned away by a full queue
	Refused  Outcome = "refused"  // the broker closed the channel
)

// Reason is why a message left a queue or was lost.
type Reason string

// The first four reasons are the broker's own, as in x-death. A copy that is lost for one
// of them had nowhere to go.
const (
	Rejected      Reason = facts.Rejected
	Expired       Reason = facts.Expired
	MaxLength     Reason = facts.MaxLength
	DeliveryLimit Reason = facts.DeliveryLimit
	Unroutable    Reason = "unroutable"    // a publish or a dead letter reached no queue
	Cycle         Reason = "cycle"         // a dead letter came back with no rejection on the way
	QueueExpired  Reason = "queue_expired" // x-expires deleted the queue
)

// Resting is a copy that stays in a queue.
type Resting struct {
	Queue       string `json:"queue"`
	RoutingKey  string `json:"routing_key"`
	AfterMillis int64  `json:"after_ms"`
	// Deaths is the x-death header, newest first.
	Deaths []Death `json:"x_death"`
	// FirstDeath and LastDeath are the x-first-death-* and x-last-death-* headers.
	FirstDeath *DeathMark `json:"x_first_death,omitempty"`
	LastDeath  *DeathMark `json:"x_last_death,omitempty"`
	// Possible marks a result that depends on something listed in [Trace.Uncertain].
	Possible bool   `json:"possible,omitempty"`
	Step     int    `json:"step"`
	Vhost    string `json:"vhost"`
}

// Death is one entry of x-death.
type Death struct {
	Queue       string   `json:"queue"`
	Reason      Reason   `json:"reason"`
	Count       int64    `json:"count"`
	Exchange    string   `json:"exchange"`
	RoutingKeys []string `json:"routing_keys"`
	// OriginalExpiration is the message's own TTL, as text like the broker's, if it had one.
	OriginalExpiration string `json:"original_expiration,omitempty"`
}

// DeathMark is a set of x-first-death-* or x-last-death-* headers.
type DeathMark struct {
	Queue    string `json:"queue"`
	Reason   Reason `json:"reason"`
	Exchange string `json:"exchange"`
}

// Ending is a copy that consumers can no longer take.
type Ending struct {
	Reason Reason `json:"reason,omitempty"`
	// Where is a queue or, for a copy that is lost as unroutable, an exchange.
	Where       string     `json:"where"`
	AfterMillis int64      `json:"after_ms"`
	LastDeath   *DeathMark `json:"x_last_death,omitempty"`
	Possible    bool       `json:"possible,omitempty"`
	Step        int        `json:"step"`
	Vhost       string     `json:"vhost"`
	// Link names the shovel or the upstream that had just brought the copy, as in "shovel to-hub".
	Link string `json:"link,omitempty"`
}

// Departure is a copy that leaves the vhosts of the input.
type Departure struct {
	// Vhost is the one that it leaves, and Link is as in an [Ending].
	Vhost string `json:"vhost"`
	Link  string `json:"link"`
	// For says where it goes, without credentials.
	For         string `json:"for"`
	RoutingKey  string `json:"routing_key"`
	AfterMillis int64  `json:"after_ms"`
	Possible    bool   `json:"possible,omitempty"`
	Step        int    `json:"step"`
}

// Loop is a round that a copy repeats for as long as consumers reject or requeue it, or shovels carry it.
type Loop struct {
	// Queues are those of one round, in order. A shovel from an exchange stands for its own queue.
	Queues       []string `json:"queues"`
	PeriodMillis int64    `json:"period_ms"`
	Possible     bool     `json:"possible,omitempty"`
	Step         int      `json:"step"`
}

// Uncertainty is something that only a broker can settle.
type Uncertainty struct {
	Kind UncertaintyKind `json:"kind"`
	// Where names the object in doubt.
	Where   string `json:"where"`
	Message string `json:"message"`
	Step    int    `json:"step"`
}

// UncertaintyKind is a cause of uncertainty.
type UncertaintyKind string

// The causes of uncertainty.
const (
	UncertainPolicy       UncertaintyKind = "policy"        // a tie, or a pattern that cannot be matched
	UncertainExchangeType UncertaintyKind = "exchange_type" // a plugin's routing
	UncertainOneOf        UncertaintyKind = "one_of"        // a consistent-hash exchange's choice
	UncertainExternal     UncertaintyKind = "external"      // someone else's object
	UncertainTiming       UncertaintyKind = "timing"        // a race, or a clock that started earlier
	UncertainMessage      UncertaintyKind = "message"       // a header that versions treat differently
	UncertainRefusal      UncertaintyKind = "refusal"       // a declaration that the broker would not accept
	UncertainLink         UncertaintyKind = "link"          // queue federation, or a link whose part cannot be told
	UncertainPermission   UncertaintyKind = "permission"    // a user or a pattern that the input does not settle
	UncertainLimit        UncertaintyKind = "limit"         // the trace was cut short
)

// Step is one event, with its reason.
type Step struct {
	// ID is the position in the list of steps, from 1. The root's Parent is 0.
	ID          int      `json:"id"`
	Parent      int      `json:"parent"`
	Kind        StepKind `json:"kind"`
	AfterMillis int64    `json:"after_ms"`
	Vhost       string   `json:"vhost"`
	// Where is the exchange for StepPublish, StepExchange and StepDelay, and for an end that is unroutable,
	// returned or refused. For StepShovel, StepFederation and StepLeft it is the link. Otherwise it is the queue.
	Where string `json:"where"`
	// Via is set on StepExchange and StepQueue, and Binding with ViaBinding: the binding's
	// key, or its arguments on a headers exchange.
	Via     Via    `json:"via,omitempty"`
	Binding string `json:"binding,omitempty"`
	Reason  Reason `json:"reason,omitempty"`
	// SameAs, on StepLoop, StepRepeat and StepSeen, is the step that this one repeats.
	SameAs int `json:"same_as,omitempty"`
	// Text says what happened and why. Names in it are not escaped.
	Text     string   `json:"text"`
	Notes    []string `json:"notes,omitempty"`
	Possible bool     `json:"possible,omitempty"`
}

// StepKind is a sort of event.
type StepKind string

// The kinds of step.
const (
	StepPublish    StepKind = "publish"
	StepExchange   StepKind = "exchange" // an exchange routes the message
	StepDelay      StepKind = "delay"    // a delayed exchange releases it
	StepQueue      StepKind = "queue"    // a copy reaches a queue
	StepRequeue    StepKind = "requeue"
	StepDeath      StepKind = "death" // the copy leaves the queue for Reason
	StepAck        StepKind = "ack"
	StepRest       StepKind = "rest"
	StepHeld       StepKind = "held"
	StepLost       StepKind = "lost"
	StepLoop       StepKind = "loop"
	StepRepeat     StepKind = "repeat" // a retry loop goes round many more times
	StepReturned   StepKind = "returned"
	StepNacked     StepKind = "nacked"
	StepRefused    StepKind = "refused"
	StepShovel     StepKind = "shovel"     // a shovel takes the copy
	StepFederation StepKind = "federation" // a federation link takes it
	StepPutBack    StepKind = "put_back"   // the link cannot hand it over, and tries again and again
	StepLeft       StepKind = "left"       // it leaves the vhosts of the input
	StepSeen       StepKind = "seen"       // an exploration reaches a state that it shows elsewhere
	StepStopped    StepKind = "stopped"    // the step limit was reached
)

// Via is how a message came to an exchange or a queue.
type Via string

// The ways to arrive.
const (
	ViaPublish    Via = "publish"
	ViaBinding    Via = "binding"
	ViaAlternate  Via = "alternate"
	ViaDeadLetter Via = "dead_letter"
	ViaLink       Via = "link" // from a shovel or a federation link
	ViaName       Via = "name" // from the default exchange
)
