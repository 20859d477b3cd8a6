package keyset

import (
	"hash/maphash"
	"iter"
	"maps"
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
	exceptKeys []*Index
	// headers is nil when any will do.
	headers *headerSet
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

// Contains reports whether m is in the set.
func (s *Solver) Contains(set Set, m Message) bool {
	h := set.headerPart()
	return Message{Key: m.Key, Headers: m.Headers}.meets(&Term{Key: set.keys, Headers: h.required}) && s.escapes(set, m)
}

func (s *Solver) escapes(set Set, m Message) bool {
	for _, index := range set.exceptKeys {
		if s.Matches(index, m) {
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
	if set.exceptKeys == nil && set.headerPart().except == nil {
		return len(set.keys) != 1 || set.keys[0] != ""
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
	case !slices.Contains(set.exceptKeys, index):
		set.exceptKeys = append(slices.Clip(set.exceptKeys), index)
	}
	return set, s.inhabited(set)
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
		if part.keys = keys; !s.inhabited(part) {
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

// ID is equal for sets, or for messages, that are written alike.
type ID uint64

var idSeed = maphash.MakeSeed()

func (id ID) and(part uint64) ID { return ID(maphash.Comparable(idSeed, [2]uint64{uint64(id), part})) }

func (id ID) andTable(t topology.Table) ID {
	if len(t) > 0 {
		for _, name := range slices.Sorted(maps.Keys(t)) {
			id = id.and(maphash.String(idSeed, name)).and(maphash.String(idSeed, valueText(t[name])))
		}
	}
	return id.and(0)
}

// valueText is equal for equal header values, and quick for strings.
func valueText(value any) string {
	if text, isString := value.(string); isString {
		return `"` + text
	}
	return topology.FormatValue(value)
}

func (p Pattern) id() (id ID) {
	for _, word := range p {
		id = id.and(maphash.String(idSeed, word))
	}
	return id
}

// ID returns the message's identity.
func (m Message) ID() ID { return m.Key.id().andTable(m.Headers).andTable(m.stamps) }

// ID returns the set's identity.
func (set Set) ID() ID {
	id := set.keys.id()
	for _, index := range set.exceptKeys {
		id += ID(maphash.Comparable(idSeed, index)) // a sum, as their order means nothing
	}
	if h := set.headers; h != nil {
		id = id.andTable(h.required).andTable(h.stamps).and(maphash.Comparable(idSeed, h.exact))
		for _, exception := range h.except {
			id += ID(maphash.Comparable(idSeed, exception.index)).andTable(exception.stamps)
		}
	}
	return id
}
