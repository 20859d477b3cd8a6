// Package migrate replaces a queue or an exchange under the same name while publishers keep
// publishing. Its temporary objects are its only state, and every step can be repeated, so
// running it again finishes a migration that was cut off anywhere.
package migrate

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/topology"
)

// An unfinished migration is stored data that later releases must finish. Whatever this file
// describes may change only under a new layoutPrefix, and the old one must stay readable.
const (
	migrationPrefix = facts.OwnPrefix + "migration."
	layoutPrefix    = migrationPrefix + "v1."

	// The arguments of a record.
	kindArgument   = facts.OwnHeaderPrefix + "kind"
	nameArgument   = facts.OwnHeaderPrefix + "name"
	beforeArgument = facts.OwnHeaderPrefix + "before"
	// These two are there only for a queue that is held still, and say for what.
	heldForKindArgument = facts.OwnHeaderPrefix + "held-for-kind"
	heldForArgument     = facts.OwnHeaderPrefix + "held-for"

	// expirationHeader holds a message's expiration while it waits in the backlog queue.
	expirationHeader = facts.OwnHeaderPrefix + "expiration"
	// byNameHeader marks a message in a renamed queue's backlog that came through the default exchange.
	byNameHeader = facts.OwnHeaderPrefix + "by-name"
	// echoHeader marks one of the arrivals that may be there twice. Only the run that set it acts on it.
	echoHeader = facts.OwnHeaderPrefix + "echo"
	// alternateKey marks the binding from an alternate exchange to a twin as ours.
	alternateKey = facts.OwnPrefix + "net"
)

// SampleName stands for the temporary objects in a check of permissions. Nothing has it.
const SampleName = layoutPrefix + "sample"

// Temporary reports whether an object is one of rmqtopo's own that users are not shown.
func Temporary(name string) bool {
	return facts.IsOwnName(name) && !IsRingStandIn(name) && name != PolicyMarkerName
}

// ringPrefix starts the name of an exchange that stands in for a destination on a consistent-hash ring.
const ringPrefix = facts.OwnPrefix + "ring.v1."

// sourceArgument names the ring's exchange, beside the destination's kind and name.
const sourceArgument = facts.OwnHeaderPrefix + "source"

// IsRingStandIn reports whether an exchange is one that [RingStandIn] gives.
func IsRingStandIn(name string) bool { return strings.HasPrefix(name, ringPrefix) }

// RingStandIn is the exchange that takes a destination's place on a ring while its weight changes.
func RingStandIn(source string, kind topology.Kind, name string) *topology.Exchange {
	hash := sha256.Sum256(fmt.Appendf(nil, "%q %s %q", source, kind, name))
	return internalFanout(fmt.Sprintf("%s%.8x", ringPrefix, hash), topology.Table{sourceArgument: source, kindArgument: string(kind), nameArgument: name})
}

// RingSeat gives back what [RingStandIn] was called with.
func RingSeat(standIn *topology.Exchange) (source string, kind topology.Kind, name string) {
	return textArgument(standIn, sourceArgument), topology.Kind(textArgument(standIn, kindArgument)), textArgument(standIn, nameArgument)
}

// PolicyMarkerName is that of [PolicyMarker].
const PolicyMarkerName = facts.OwnPrefix + "writing-policies"

// PolicyMarker is a policy that matches nothing, and is there while others are being written.
//
// The broker stores a policy first, and then applies the vhost's policies to every object. A request
// that is cut in between leaves it listed and not in effect, and repeating it does nothing. Deleting
// the marker has the broker apply them all again, and one that is left shows that this is still due.
func PolicyMarker() *topology.Policy {
	return &topology.Policy{Name: PolicyMarkerName, Pattern: `^rmqtopo\.nothing$`, ApplyTo: "queues", Definition: topology.Table{setting.MaxLength: int64(math.MaxInt32)}}
}

// parts names the temporary objects of one migration. It is their common prefix.
type parts string

// partsOf hashes the name, which may itself be as long as a name can be.
func partsOf(kind topology.Kind, name string) parts {
	return parts(fmt.Sprintf("%s%s.%.8x.", layoutPrefix, kind, sha256.Sum256([]byte(name))))
}

// record is an exchange that routes nothing. It is made first and deleted last,
// and its arguments say what is being replaced.
func (p parts) record() string { return string(p) + "record" }

// relay is a fanout exchange that takes over a queue's bindings, and so remembers them.
// It feeds the queue while bound to it, and otherwise its alternate exchange, catch.
func (p parts) relay() string { return string(p) + "relay" }

// catch is the fanout exchange in front of the arrivals queue.
func (p parts) catch() string { return string(p) + "catch" }

// arrivals is the queue of what was published since the diversion.
func (p parts) arrivals() string { return string(p) + "arrivals" }

// hold is the fanout exchange in front of the backlog queue.
func (p parts) hold() string { return string(p) + "hold" }

// backlog is the queue of what the old queue held, and of arrivals whose expiration ran out.
func (p parts) backlog() string { return string(p) + "backlog" }

// shield is the policy that keeps the user's policies off the two queues.
func (p parts) shield() string { return string(p) + "shield" }

// twin is a copy of the old exchange that takes over its bindings in both directions.
func (p parts) twin() string { return string(p) + "twin" }

// override is the policy on the object being replaced that catches what it would drop. Its name ends in "net".
func (p parts) override() string { return string(p) + "net" }

// definition is a queue or an exchange as a record stores it.
type definition struct {
	Type       string         `json:"type"`
	Durable    bool           `json:"durable"`
	AutoDelete bool           `json:"auto_delete"`
	Internal   bool           `json:"internal"`
	Arguments  topology.Table `json:"arguments"`
}

func queueDefinition(q *topology.Queue) definition {
	return definition{string(q.Type), q.Durable, q.AutoDelete, false, q.Arguments}
}

func exchangeDefinition(e *topology.Exchange) definition {
	return definition{string(e.Type), e.Durable, e.AutoDelete, e.Internal, e.Arguments}
}

func (d definition) queue(name string) *topology.Queue {
	return &topology.Queue{Name: name, Type: topology.QueueType(d.Type), Durable: d.Durable, AutoDelete: d.AutoDelete, Arguments: d.Arguments}
}

func (d definition) exchange(name string) *topology.Exchange {
	return &topology.Exchange{Name: name, Type: topology.ExchangeType(d.Type), Durable: d.Durable, AutoDelete: d.AutoDelete, Internal: d.Internal, Arguments: d.Arguments}
}

func recordOf(u Unfinished) (*topology.Exchange, error) {
	var before definition
	if u.Queue != nil {
		before = queueDefinition(u.Queue)
	} else {
		before = exchangeDefinition(u.Exchange)
	}
	encoded, err := json.Marshal(before)
	arguments := topology.Table{kindArgument: string(u.Kind), nameArgument: u.Name, beforeArgument: string(encoded)}
	if u.HeldFor != "" {
		arguments[heldForKindArgument], arguments[heldForArgument] = string(u.HeldForKind), u.HeldFor
	}
	return internalFanout(partsOf(u.Kind, u.Name).record(), arguments), err
}

func textArgument(exchange *topology.Exchange, argument string) string {
	value, _ := exchange.Arguments[argument].(string)
	return value
}

// readRecord gives the object as it was when its migration began.
func readRecord(record *topology.Exchange) (Unfinished, error) {
	u := Unfinished{
		Kind: topology.Kind(textArgument(record, kindArgument)), Name: textArgument(record, nameArgument),
		HeldForKind: topology.Kind(textArgument(record, heldForKindArgument)), HeldFor: textArgument(record, heldForArgument),
	}
	var d definition
	if json.Unmarshal([]byte(textArgument(record, beforeArgument)), &d) != nil || partsOf(u.Kind, u.Name).record() != record.Name {
		return u, fmt.Errorf("exchange %q has the name of a migration's record, but not its arguments: delete it if it is not rmqtopo's", record.Name)
	}
	if u.Kind == topology.KindQueue {
		u.Queue = d.queue(u.Name)
	} else {
		u.Exchange = d.exchange(u.Name)
	}
	return u, nil
}

func internalFanout(name string, arguments topology.Table) *topology.Exchange {
	return &topology.Exchange{Name: name, Type: topology.Fanout, Durable: true, Internal: true, Arguments: arguments}
}

// HoldingQueues is how many queues a migration adds for each that it empties.
const HoldingQueues = 2

// holdingQueues are replicated if either queue is. They refuse messages at an operator's
// length limit, where the default would drop the oldest.
func (p parts) holdingQueues(before, after *topology.Queue) []*topology.Queue {
	backlog := &topology.Queue{Name: p.backlog(), Arguments: topology.Table{}}
	arrivals := &topology.Queue{Name: p.arrivals(), Arguments: topology.Table{setting.Argument(setting.DeadLetterExchange): p.hold()}}
	replicated := before.Type != topology.Classic || after.Type != topology.Classic
	if replicated {
		arrivals.Arguments[setting.Argument(setting.DeadLetterStrategy)] = setting.AtLeastOnce
	}
	queues := []*topology.Queue{backlog, arrivals}
	for _, q := range queues {
		q.Type, q.Durable, q.Arguments[setting.Argument(setting.Overflow)] = topology.Classic, true, string(topology.RejectPublish)
		if replicated {
			q.Type, q.UnlimitedDeliveries = topology.Quorum, true
		}
	}
	return queues
}

// shieldPolicy wins over the others and sets nothing that matters. A definition cannot be empty.
func (p parts) shieldPolicy(others []*topology.Policy) *topology.Policy {
	return &topology.Policy{
		Name: p.shield(), Pattern: "^" + regexp.QuoteMeta(string(p)), ApplyTo: "queues",
		Priority: priorityAbove(others), Definition: topology.Table{setting.MaxLength: int64(math.MaxInt32)},
	}
}

func priorityAbove(policies []*topology.Policy) float64 {
	priority := 1e6 // leaves room for policies that are added while a migration is unfinished
	for _, policy := range policies {
		priority = max(priority, math.Floor(policy.Priority)+1)
	}
	return priority
}
