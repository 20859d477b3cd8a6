package dlq

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Filter picks messages. One must pass each field that is given, and of a list any one value will do.
type Filter struct {
	Reasons, From []string
	// Keys are topic patterns for the key of its [Origin].
	Keys []string
	// Headers has the values that will do, by name. Each name must have one of its own.
	Headers map[string][]string
	// Bodies are looked for anywhere in the body.
	Bodies, MessageIDs []string
	// Exceptions are looked for in the type and the message that a framework has recorded.
	Exceptions []string
	// Fingerprints are those of messages that a look has shown, and Groups those of its groups.
	Fingerprints, Groups []string
	// Since and Until bound when it failed. A message that does not say passes neither.
	Since, Until time.Time
}

// IsEmpty reports whether the filter picks every message.
func (f Filter) IsEmpty() bool {
	return len(f.Reasons)+len(f.From)+len(f.Keys)+len(f.Headers)+len(f.Bodies)+len(f.MessageIDs)+len(f.Exceptions)+len(f.Fingerprints)+len(f.Groups) == 0 &&
		f.Since.IsZero() && f.Until.IsZero()
}

func (f Filter) picks(m *mover.Message, h history) bool {
	for name, values := range f.Headers {
		if text, found := headerText(m.Headers, name); !found || !slices.Contains(values, text) {
			return false
		}
	}
	return f.isInTime(h.at) &&
		passes(f.Reasons, func(reason string) bool { return reason == string(h.Reason) }) &&
		passes(f.From, func(from string) bool { return from == h.From }) &&
		passes(f.MessageIDs, func(id string) bool { return id == m.MessageId }) &&
		passes(f.Keys, func(pattern string) bool { return routing.AdmitsKey(topology.Topic, pattern, h.Key) }) &&
		passes(f.Exceptions, func(text string) bool {
			return h.failure != nil && (strings.Contains(h.failure.ExceptionType, text) || strings.Contains(h.failure.ExceptionText, text))
		}) &&
		passes(f.Bodies, func(text string) bool { return bytes.Contains(m.Content(), []byte(text)) }) &&
		passes(f.Groups, func(fingerprint string) bool { return fingerprint == groupOf(h).Fingerprint() }) &&
		(len(f.Fingerprints) == 0 || slices.Contains(f.Fingerprints, identityOf(m, h).String()))
}

func passes(values []string, holds func(string) bool) bool {
	return len(values) == 0 || slices.ContainsFunc(values, holds)
}

func (f Filter) isInTime(at time.Time) bool {
	if f.Since.IsZero() && f.Until.IsZero() {
		return true
	}
	// The broker keeps whole seconds, and peek shows no more.
	at = at.Truncate(time.Second)
	return !at.IsZero() && !at.Before(f.Since.Truncate(time.Second)) && (f.Until.IsZero() || !at.After(f.Until))
}
