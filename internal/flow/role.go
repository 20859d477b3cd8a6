package flow

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Role is what a queue is there for, and why we think so.
type Role struct {
	Kind   RoleKind
	Reason RoleReason
}

// RoleKind is a purpose of a queue.
type RoleKind string

// The kinds of role. The last two depend on what reaches the queue, so package simulate gives them.
const (
	Work               RoleKind = "work"
	Wait               RoleKind = "wait"
	DeadLetters        RoleKind = "dead letters"
	UnroutableMessages RoleKind = "unroutable"
)

// RoleReason is the evidence for a role.
type RoleReason string

// The reasons for Work.
const (
	StatedConsumed RoleReason = "the input says that it is consumed"
	NoOtherSign    RoleReason = "nothing says otherwise"
	// NamedForDelay is a queue that may rely on each message's own expiration.
	NamedForDelay       RoleReason = "its name speaks of a delay, but it has no TTL or no dead-letter exchange"
	NamedForDeadLetters RoleReason = "its name speaks of dead letters"
)

// The reasons for Wait.
const (
	StatedToPassOn  RoleReason = "the input says that it is not consumed, and it passes messages on"
	StatedUnread    RoleReason = "the input says that it is not consumed"
	NameAndSettings RoleReason = "it has a TTL and a dead-letter exchange, and its name speaks of a delay"
	OptionalStop    RoleReason = "it has a TTL, and other keys pass it by on the way to its dead-letter exchange"
	// SettingsAlone is a guess: a work queue with a TTL has the same settings.
	SettingsAlone RoleReason = "it has a TTL and a dead-letter exchange"
)

// The reasons for DeadLetters, besides NamedForDeadLetters, and for UnroutableMessages.
const (
	FedByFailures RoleReason = "only dead letters reach it"
	// MayFollowDelay is a guess: a work queue behind a wait queue is fed in the same way.
	MayFollowDelay RoleReason = "only messages that have expired reach it"
	// SetAside is a guess from names. Consumers publish there themselves, so the broker's settings do not show it.
	SetAside        RoleReason = "its name or its keys speak of failures, and no events are routed to it"
	HasAlert        RoleReason = "it has an alert"
	BehindAlternate RoleReason = "an alternate exchange leads to it"
)

// Waits reports whether messages leave the queue by expiring, as far as the input tells.
func (r Role) Waits() bool { return r.Kind == Wait }

// PlainlyWaits reports whether the queue is beyond doubt there to hold messages back and pass them on.
func (r Role) PlainlyWaits() bool {
	return r.Reason == StatedToPassOn || r.Reason == NameAndSettings || r.Reason == OptionalStop
}

// PlainlyWorks reports whether nothing suggests that the queue lacks consumers.
func (r Role) PlainlyWorks() bool { return r.Reason == StatedConsumed || r.Reason == NoOtherSign }

// DeclaredRole tells a work queue from a wait queue, with consumed in place of the queue's own field.
// Where that is nil, only the name can tell a wait queue from a work queue with a TTL.
func DeclaredRole(q *topology.QueueSettings, consumed *bool) Role {
	forDelay, forDeadLetters := IsDelayName(q.Name), IsDeadLetterName(q.Name)
	expiresOnward := q.MessageTTL.Set && q.DeadLetterExchange.Set
	switch {
	case consumed != nil && *consumed:
		return Role{Work, StatedConsumed}
	case consumed != nil && q.DeadLetterExchange.Set && (q.MessageTTL.Set || forDelay || !forDeadLetters):
		return Role{Wait, StatedToPassOn}
	case consumed != nil:
		return Role{Wait, StatedUnread}
	case expiresOnward && forDelay:
		return Role{Wait, NameAndSettings}
	case expiresOnward:
		return Role{Wait, SettingsAlone}
	case forDelay:
		return Role{Work, NamedForDelay}
	case forDeadLetters:
		return Role{Work, NamedForDeadLetters}
	default:
		return Role{Work, NoOtherSign}
	}
}

// isOptionalStop reports whether an exchange sends some keys to q and others straight on to q's
// dead-letter exchange. The key then says whether a message is to wait, whatever the queue is called.
func (n *Network) isOptionalStop(q *Queue) bool {
	if q.DeadLetter == nil || q.DeadLetterRoutingKey.Set || len(q.DeadLetter.Incoming) == 0 {
		return false
	}
	return slices.ContainsFunc(q.Incoming, func(entry *Link) bool {
		return entry.Binding != nil && slices.ContainsFunc(entry.From.Onward().Terms(), func(bypass keyset.Term) bool {
			return entry.From.Links[bypass.Owner].Exchange == q.DeadLetter && n.excludes(entry, &bypass)
		})
	})
}

// excludes reports whether no message matches both the link and the term.
func (n *Network) excludes(link *Link, term *keyset.Term) bool {
	overlaps := false
	decided := n.Decide(func() {
		overlaps = slices.ContainsFunc(link.Terms, func(own keyset.Term) bool { return len(n.Narrow(keyset.Of(own.Key), term)) > 0 })
	})
	return decided && !overlaps
}
