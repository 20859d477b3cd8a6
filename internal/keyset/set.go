package keyset

import (
	"hash/maphash"
	"iter"
	"slices"

	"github.com/rmqtopo/rmqtopo/topology"
)

// Term is a condition that a message meets as a whole. A binding is any one of its terms.
type Term struct {
	Key Pattern
	// Headers must all be there. A nil value asks only for the name.
	Headers topology.Table
	// Owner is the caller's number for what the term came from.
	Owner int
}

// Message is one member of a set. Its key may hold words, and its headers nil values,
// that stand for anything which no binding mentions.
type Message struct {
	Key     Pattern
	Headers topology.Table
	// stamps are the headers that the broker wrote, which hide the publisher's.
	stamps topology.Table
}

func (m Message) header(name string) (any, bool) {
	if value, found := m.stamps[name]; found {
		return value, true
	}
	value, found := m.Headers[name]
	return value, found
}

func (m Message) has(name string, want any) bool {
	value, found := m.header(name)
	return found && (want == nil || topology.EqualValues(want, value))
}

func (m Message) meets(t *Term) bool {
	for name, want := range t.Headers {
		if !m.has(name, want) {
			return false
		}
	}
	return t.Key.covers(m.Key)
}

// Set is a set of messages. Keys and headers are independent, as no exchange reads both.
type Set struct {
	keys       Pattern
	exceptKeys *keyException
	// headers is nil when any will do.
	headers *headerSet
}

// keyException lists exchanges that did not match. Sets along one route share its tail.
type keyException struct {
	index *Index
	next  *keyException
	// id is a sum over the list, as its order means nothing.
	id ID
	// escapee is a key that none of them match, which spares most searches for one.
	escapee Pattern
}

func (e *keyException) has(index *Index) bool {
	for e != nil && e.index != index {
		e = e.next
	}
	return e != nil
}

type headerSet struct {
	required topology.Table
	// exact says that there are no headers but the required ones.
	exact  bool
	stamps topology.Table
	except []headerException
}

// headerException is an exchange that did not match, given the stamps of that moment.
type headerException struct {
	index  *Index
	stamps topology.Table
}

// Of returns the messages with those keys and any headers.
func Of(keys Pattern) Set { return Set{keys: keys} }

// Keys returns a pattern that every key of the set matches.
func (set Set) Keys() Pattern { return set.keys }

func (set Set) headerPart() headerSet {
	if set.headers == nil {
		return headerSet{}
	}
	return *set.headers
}

func (set Set) withHeaders(h headerSet) Set {
	set.headers = &h
	return set
}

// Exactly returns the members that were published with those headers and no others.
func (set Set) Exactly(headers topology.Table) (Set, bool) {
	h := set.headerPart()
	if !(Message{Headers: headers}).meets(&Term{Headers: h.required}) || h.exact && !h.required.Equal(headers) {
		return Set{}, false
	}
	h.required, h.exact = headers, true
	return set.withHeaders(h), true
}

// WithKeysOf returns the messages that have the keys of other and the headers of set.
func (set Set) WithKeysOf(other Set) Set {
	other.headers = set.headers
	return other
}

// Stamps returns the headers that the broker has written on every member.
func (set Set) Stamps() topology.Table { return set.headerPart().stamps }

// Stamped returns the set with those as the headers that the broker wrote.
func (set Set) Stamped(stamps topology.Table) Set {
	h := set.headerPart()
	if len(stamps) == 0 && len(h.stamps) == 0 {
		return set
	}
	h.stamps = stamps
	return set.withHeaders(h)
}

// Covers reports whether every member of other is in the set. It errs only towards false.
func (set Set) Covers(other Set) bool {
	return set.exceptKeys == nil && set.headers == nil && len(other.Stamps()) == 0 && set.keys.covers(other.keys)
}

// Contains reports whether m is in the set.
func (s *Solver) Contains(set Set, m Message) bool {
	h := set.headerPart()
	return Message{Key: m.Key, Headers: m.Headers}.meets(&Term{Key: set.keys, Headers: h.required}) && s.escapes(set, m)
}

func (s *Solver) escapes(set Set, m Message) bool {
	for e := set.exceptKeys; e != nil; e = e.next {
		if s.Matches(e.index, m) {
			return false
		}
	}
	for _, exception := range set.headerPart().except {
		if s.Matches(exception.index, Message{m.Key, m.Headers, exception.stamps}) {
			return false
		}
	}
	return true
}

// Samples yields the most general members of the set. Whatever bindings some member
// fails to match, one of these fails to match too.
func (s *Solver) Samples(set Set) iter.Seq[Message] {
	return func(yield func(Message) bool) {
		h := set.headerPart()
		s.instances(set.keys, make(Pattern, 0, len(set.keys)+4), func(key Pattern) bool {
			m := Message{key, h.required, h.stamps}
			return !s.escapes(set, m) || yield(m)
		})
	}
}

// Sample returns a member, if the set has one.
func (s *Solver) Sample(set Set) (Message, bool) {
	for m := range s.Samples(set) {
		return m, true
	}
	return Message{}, false
}

func (s *Solver) inhabited(set Set) bool {
	if set.headerPart().except == nil {
		if set.exceptKeys == nil {
			return len(set.keys) != 1 || set.keys[0] != ""
		}
		if set.keys.covers(set.exceptKeys.escapee) {
			return true
		}
	}
	_, found := s.Sample(set)
	return found
}

// Without returns the members that match nothing in the index, if there are any.
func (s *Solver) Without(set Set, index *Index) (Set, bool) {
	h := set.headerPart()
	switch {
	case len(index.terms) == 0:
		return set, true
	case index.byHeaders:
		if !slices.ContainsFunc(h.except, func(e headerException) bool { return e.index == index && e.stamps.Equal(h.stamps) }) {
			h.except = append(slices.Clip(h.except), headerException{index, h.stamps})
			set = set.withHeaders(h)
		}
	case set.keys.IsLiteral():
		return set, !s.Matches(index, Message{Key: set.keys})
	case s.mayOverlap(index, set.keys) && !set.exceptKeys.has(index):
		return s.withoutKeys(set, index)
	default:
		return set, true
	}
	return set, s.inhabited(set)
}

func (s *Solver) mayOverlap(index *Index, keys Pattern) bool {
	for range s.Overlapping(index, Of(keys)) {
		return true
	}
	return s.Exhausted()
}

func (s *Solver) withoutKeys(set Set, index *Index) (Set, bool) {
	earlier := set.exceptKeys
	set.exceptKeys = &keyException{index: index, next: earlier, id: ID(maphash.Comparable(idSeed, index))}
	if earlier != nil {
		set.exceptKeys.id, set.exceptKeys.escapee = set.exceptKeys.id+earlier.id, earlier.escapee
		if set.keys.covers(earlier.escapee) && !s.Matches(index, Message{Key: earlier.escapee}) {
			return set, true
		}
	}
	m, found := s.Sample(set)
	set.exceptKeys.escapee = m.Key
	return set, found
}

// Narrow returns sets, none of them empty, whose union is the members that meet the term.
func (s *Solver) Narrow(set Set, t *Term) []Set {
	set, possible := set.requiring(t.Headers)
	if !possible {
		return nil
	}
	var parts []Set
	for _, keys := range s.intersect(set.keys, t.Key) {
		part := set
		part.keys = keys
		if !s.inhabited(part) {
			continue
		}
		if keys.IsLiteral() {
			part.exceptKeys = nil
		}
		parts = append(parts, part)
	}
	return parts
}

func (set Set) requiring(headers topology.Table) (Set, bool) {
	for name, want := range headers {
		h := set.headerPart()
		m := Message{Headers: h.required, stamps: h.stamps}
		if m.has(name, want) {
			continue
		}
		if _, stamped := h.stamps[name]; stamped || h.exact || h.required[name] != nil {
			return Set{}, false
		}
		h.required = topology.Table{name: want}
		for other, value := range m.Headers {
			if other != name {
				h.required[other] = value
			}
		}
		set = set.withHeaders(h)
	}
	return set, true
}
