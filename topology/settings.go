package topology

import (
	"fmt"

	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
)

// Setting is an effective value and where it came from.
type Setting[T any] struct {
	Value T
	// Set is false when nothing, not even a broker default, gives a value.
	Set  bool
	From Origin
}

// OriginKind is a way to give a setting.
type OriginKind string

// The ways to give a setting.
const (
	FromArgument       OriginKind = "argument"
	FromPolicy         OriginKind = "policy"
	FromOperatorPolicy OriginKind = "operator policy"
	FromDefault        OriginKind = "broker default"
)

// Origin says where a setting came from.
type Origin struct {
	Kind OriginKind
	// Policy is set for FromPolicy and FromOperatorPolicy.
	Policy *Policy
	// Pos is the place of the value, or of the object for a broker default.
	Pos Position
}

// String reads "argument", "broker default" or, for example, `policy "ttl"`.
func (o Origin) String() string {
	if o.Policy != nil {
		return fmt.Sprintf("%s %q", o.Kind, o.Policy.Name)
	}
	return string(o.Kind)
}

// Overflow is what a full queue does with one more message.
type Overflow string

// The overflow modes.
const (
	DropHead         Overflow = setting.DropHead
	RejectPublish    Overflow = setting.RejectPublish
	RejectPublishDLX Overflow = setting.RejectPublishDLX
)

// PolicyChoice is the outcome of matching policies against one object.
type PolicyChoice struct {
	// Winner is the one policy that applies, or nil. In a tie it is the first by
	// name, which is a guess: the broker may choose any of Tied instead.
	Winner *Policy
	// Tied are the other matches of the winner's priority.
	Tied []*Policy
	// Shadowed are the matches of lower priority, highest first.
	Shadowed []*Policy
	// Skipped would match but for a key that the queue's type does not support.
	Skipped []SkippedPolicy
	// Undecided have a pattern that could not be compiled, or ran out of time on this name.
	Undecided []*Policy
}

// SkippedPolicy is a policy that the broker passes over as a whole because of Keys.
type SkippedPolicy struct {
	Policy *Policy
	Keys   []string
}

// Override records a value that was given and is not in effect.
type Override struct {
	// Key is the setting's name as a policy spells it, or the name of an argument that is no setting.
	Key  string
	From Origin
	// By is where the value in effect came from. It is zero when the queue's type or
	// another setting voids the value, and then Why explains and Fix advises.
	By       Origin
	Why, Fix string
}

// ExchangeSettings is an exchange as the broker would run it.
type ExchangeSettings struct {
	*Exchange
	// Bindings are those whose source is this exchange.
	Bindings          []*Binding
	AlternateExchange Setting[string]
	Policy            PolicyChoice
	Overrides         []Override
}

// QueueSettings is a queue as the broker would run it. Times are in milliseconds.
type QueueSettings struct {
	*Queue
	// Bindings are those whose destination is this queue.
	Bindings []*Binding

	MessageTTL     Setting[int64]
	Expires        Setting[int64]
	MaxLength      Setting[int64]
	MaxLengthBytes Setting[int64]
	MaxPriority    Setting[int64]
	// MaxAge is a stream's retention, in the broker's spelling.
	MaxAge Setting[string]
	// Overflow is always set, to what the queue really does.
	Overflow Setting[Overflow]
	// DeliveryLimit is not Set when deliveries are unlimited, though From may say who
	// made them so. A message dies when its requeues exceed it; on 3.13 it can be negative.
	DeliveryLimit        Setting[int64]
	DeadLetterExchange   Setting[string]
	DeadLetterRoutingKey Setting[string]
	// AtLeastOnce is true only where the broker really runs that strategy.
	AtLeastOnce Setting[bool]

	Policy         PolicyChoice
	OperatorPolicy PolicyChoice
	Overrides      []Override
}
