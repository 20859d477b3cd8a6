// Package setting is the table of the settings that a queue, an exchange or a policy can have.
// The reader, the writer, the JSON Schema, lint, the plan, the graph and live tests all draw on it.
package setting

import (
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
)

// Setting is one row of the table.
type Setting struct {
	// Key is the name in a policy. As a queue's argument it has x- before it.
	Key string
	// Field is its name in a topology file, if it has one, and Group the field that holds it, if any.
	// Only a setting that acts on one kind of object can have a field.
	Field, Group string
	// Doc describes the field in the JSON Schema.
	Doc string
	// Label is its text on a picture, with % for the value. Without one it is only listed.
	Label string
	Unit  Unit
	// Choices are the values that it can have, if it has only a few.
	Choices []string

	// ActsOn is what a policy with the key can do something to.
	ActsOn Targets
	// ShapesLife says that it can change what a queue does with a message.
	ShapesLife bool
	// Mirroring marks the keys of classic queue mirroring.
	Mirroring bool

	// AsArgument are the queue types that take it as an argument. If any does, the others refuse it.
	AsArgument Types
	// UncheckedArgument are the queue types that read the argument although no type refuses it.
	UncheckedArgument Types
	// Denied is set where the release refuses it by default, as an argument and in a policy.
	Denied *Denial
	// Retired says that the release takes the argument and never reads it.
	Retired bool
	// InPolicy are the queue types that a policy with it can match. If none, it is not a policy key.
	InPolicy Types
	// InOperatorPolicy says that an operator policy may have it.
	InOperatorPolicy bool
	// Range checks a value. PolicyRange, if set, replaces it in a policy.
	Range, PolicyRange Check
	// Readable checks an argument whose value a declaration lets through. The queue ignores one that fails.
	Readable Check
	// Stricter has what patch releases came to refuse of the argument, beyond the above.
	Stricter *Stricter

	Precedence Precedence

	// since is the first series that knows the key, and adjust makes the row true of a release.
	since  facts.Series
	adjust func(*Setting, facts.Release)
}

// Denial says what to do about a setting that is refused by default.
type Denial struct {
	// Successor is the key that replaces it, and PermittedBy the line of the broker's configuration that lets it be.
	Successor, PermittedBy string
}

// Stricter is what a declaration checks of an argument since some patch release.
type Stricter struct {
	Since facts.PatchFeature
	// AsArgument are the only queue types that then take it.
	AsArgument Types
	Range      Check
}

// Argument returns the name of the queue argument for a key.
func Argument(key string) string { return "x-" + key }

// KeyOf returns the key of a queue argument. A name that is a key already stays as it is.
func KeyOf(argument string) string { return strings.TrimPrefix(argument, "x-") }

// Argument is the setting's name among the arguments of the object that it acts on.
func (s Setting) Argument() string {
	if s.ActsOn == Exchanges {
		return s.Key
	}
	return Argument(s.Key)
}

// Unit is what a value measures.
type Unit int

// The units. A value is a string for Text, Name and RoutingKey, a bool for Flag, and otherwise an int64.
const (
	Text Unit = iota
	Name
	RoutingKey
	Flag
	Count
	Milliseconds
	Bytes
	// Deliveries is a count that a file may give as `unlimited`.
	Deliveries
)

// Format spells a number with its unit, as a file would. It is false for a plain count.
func (u Unit) Format(number int64) (string, bool) {
	switch u {
	case Milliseconds:
		return units.FormatDuration(number), true
	case Bytes:
		return units.FormatSize(number), true
	default:
		return "", false
	}
}

// Targets is a set of kinds of object.
type Targets uint8

// The kinds of object that have settings.
const (
	Queues Targets = 1 << iota
	Exchanges
)

// Types is a set of queue types.
type Types uint8

// The queue types.
const (
	Classic Types = 1 << iota
	Quorum
	Stream

	notStream = Classic | Quorum
	allTypes  = Classic | Quorum | Stream
)

var typeNames = []string{facts.Classic, facts.Quorum, facts.Stream}

// Has reports whether the set has the type of that name.
func (t Types) Has(queueType string) bool {
	i := slices.Index(typeNames, queueType)
	return i >= 0 && t&(1<<i) != 0
}

// String reads "classic or quorum".
func (t Types) String() string {
	names := slices.DeleteFunc(slices.Clone(typeNames), func(name string) bool { return !t.Has(name) })
	return strings.Join(names, " or ")
}

// Precedence says which value is in effect when several are given. The broker first merges the
// operator policy into the policy, and then sets the result against the argument.
type Precedence struct {
	// Operator decides between a policy, as the own value, and an operator policy.
	Operator Contest
	// The others decide between the argument, as the own value, and what the policies give.
	Classic, Quorum, Stream, Exchange Contest
}

// OfQueue returns the contest between the argument and the policies for that type of queue.
func (p Precedence) OfQueue(queueType string) Contest {
	switch {
	case Stream.Has(queueType):
		return p.Stream
	case Quorum.Has(queueType):
		return p.Quorum
	default:
		return p.Classic
	}
}

// A Contest decides between an object's own value and one that is imposed on it.
type Contest int

// The contests.
const (
	OwnWins Contest = iota
	ImposedWins
	LowerWins
	// LowerLimitWins is LowerWins where a negative value means no limit.
	LowerLimitWins
	HigherWins
)

// Imposes reports whether the imposed value wins. Both are values of an AMQP table.
func (c Contest) Imposes(own, imposed any) bool {
	ownNumber, _ := own.(int64)
	imposedNumber, _ := imposed.(int64)
	switch c {
	case LowerWins:
		return imposedNumber < ownNumber
	case HigherWins:
		return imposedNumber > ownNumber
	case LowerLimitWins:
		return imposedNumber >= 0 && (ownNumber < 0 || imposedNumber < ownNumber)
	default:
		return c == ImposedWins
	}
}
