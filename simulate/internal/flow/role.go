package flow

import (
	"slices"
	"strings"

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
	// SettingsAlone is a guess: a work queue with a TTL has the same settings.
	SettingsAlone RoleReason = "it has a TTL and a dead-letter exchange"
)

// The reasons for DeadLetters, besides NamedForDeadLetters, and for UnroutableMessages.
const (
	FedByFailures RoleReason = "only dead letters reach it"
	// MayFollowDelay is a guess: a work queue behind a wait queue is fed in the same way.
	MayFollowDelay  RoleReason = "only messages that have expired reach it"
	HasAlert        RoleReason = "it has an alert"
	BehindAlternate RoleReason = "an alternate exchange leads to it"
)

// Waits reports whether messages leave the queue by expiring, as far as the input tells.
func (r Role) Waits() bool { return r.Kind == Wait }

// PlainlyWaits reports whether the queue is beyond doubt there to hold messages back and pass them on.
func (r Role) PlainlyWaits() bool { return r.Reason == StatedToPassOn || r.Reason == NameAndSettings }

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

var (
	delayWords      = []string{"delay", "retry", "retries", "wait", "backoff", "defer", "schedul"}
	deadLetterWords = []string{"dead", "dlq", "dlx", "parked", "parking", "poison"}
	// failureWords also name ordinary events, so they only decide what is otherwise in doubt.
	failureWords = []string{"fail", "error", "expired", "reject"}
)

// IsDelayName reports whether a name speaks of waiting or retrying.
func IsDelayName(name string) bool { return hasAnyWord(name, delayWords) }

// IsDeadLetterName reports whether a name speaks of dead letters.
func IsDeadLetterName(name string) bool { return hasAnyWord(name, deadLetterWords) }

// IsFailureName reports whether a name speaks of dead letters, or of failure in general.
func IsFailureName(name string) bool { return IsDeadLetterName(name) || hasAnyWord(name, failureWords) }

func hasAnyWord(name string, words []string) bool {
	name = strings.ReplaceAll(strings.ToLower(name), "deadline", "")
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}
