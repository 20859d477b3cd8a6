package keyset

import (
	"iter"
	"slices"
)

// Index finds the terms that a message or a set can meet, without trying the others.
// Its terms are all about keys or all about headers. Its tables are built on first use.
type Index struct {
	terms     []Term
	byHeaders bool
	// backward holds the patterns from their last word, for sets that begin with a wildcard.
	forward, backward *trie
	headers           *headerTable
	scans             int
}

// scanLimit is the size up to which trying every term beats building a table.
const scanLimit = 6

// scansBeforeTrie is about as many scans as cost what building a trie does. A diff of one
// binding rarely asks for more.
const scansBeforeTrie = 32

// NewIndex returns an index that owns the terms.
func NewIndex(terms []Term) *Index {
	return &Index{terms: terms, byHeaders: slices.ContainsFunc(terms, func(t Term) bool { return len(t.Headers) > 0 })}
}

// Terms returns the terms, in the order given.
func (x *Index) Terms() []Term { return x.terms }

// Matching yields the owner of each term that m meets. The work limit does not stop it.
func (s *Solver) Matching(x *Index, m Message) iter.Seq[int] {
	return func(yield func(int) bool) {
		for t := range s.candidates(x, m, false) {
			s.Spend(1)
			if m.meets(t) && !yield(t.Owner) {
				return
			}
		}
	}
}

// Matches reports whether m meets any term.
func (s *Solver) Matches(x *Index, m Message) bool {
	for range s.Matching(x, m) {
		return true
	}
	return false
}

// Overlapping yields each term's owner with the members of the set that meet the term.
func (s *Solver) Overlapping(x *Index, set Set) iter.Seq2[int, Set] {
	return func(yield func(int, Set) bool) {
		h := set.headerPart()
		if s.Exhausted() {
			return
		}
		for t := range s.candidates(x, Message{set.keys, h.required, h.stamps}, !h.exact) {
			if !s.Spend(narrowingCost) {
				return
			}
			for _, part := range s.Narrow(set, t) {
				if !yield(t.Owner, part) {
					return
				}
			}
		}
	}
}

// narrowingCost is how many look-ups it counts as to make a set, which the caller may keep.
const narrowingCost = 10

// candidates yields at least the terms that a message like m can meet. Its key may have
// wildcards, and if open is true it may have more headers.
func (s *Solver) candidates(x *Index, m Message, open bool) iter.Seq[*Term] {
	return func(yield func(*Term) bool) {
		var groups [][]*Term
		switch {
		case len(x.terms) <= scanLimit || !x.byHeaders && m.Key.IsAny():
			for i := range x.terms {
				if !yield(&x.terms[i]) {
					return
				}
			}
		case x.byHeaders:
			if x.headers == nil {
				x.headers = newHeaderTable(x.terms)
			}
			groups = x.headers.find(m, open)
		default:
			groups = x.findKeys(s, m.Key)
		}
		for _, group := range groups {
			for _, t := range group {
				if !yield(t) {
					return
				}
			}
		}
	}
}

// findKeys may miss terms only for a pattern with wildcards, and only past the work limit.
func (x *Index) findKeys(s *Solver, keys Pattern) [][]*Term {
	if x.forward == nil && x.scans < scansBeforeTrie && keys.IsLiteral() {
		x.scans++
		return x.scan(keys)
	}
	found, complete := x.findInTrie(s, keys)
	if !complete && keys.IsLiteral() {
		return x.scan(keys)
	}
	return found
}

// scan tries every term on a single key.
func (x *Index) scan(key Pattern) [][]*Term {
	var found []*Term
	for i := range x.terms {
		if x.terms[i].Key.covers(key) {
			found = append(found, &x.terms[i])
		}
	}
	return [][]*Term{found}
}

func (x *Index) findInTrie(s *Solver, keys Pattern) (found [][]*Term, complete bool) {
	if len(keys) > 0 && isWildcard(keys[0]) && !isWildcard(keys[len(keys)-1]) {
		if x.backward == nil {
			x.backward = newTrie(x.terms, reversed)
		}
		return x.backward.find(s, reversed(keys))
	}
	if x.forward == nil {
		x.forward = newTrie(x.terms, func(p Pattern) Pattern { return p })
	}
	return x.forward.find(s, keys)
}

func reversed(p Pattern) Pattern {
	p = slices.Clone(p)
	slices.Reverse(p)
	return p
}

// headerTable files each term under one of its headers.
type headerTable struct {
	unconditional []*Term
	names         []string
	byName        map[string][]*Term
	byValue       map[[2]string][]*Term
}

func newHeaderTable(terms []Term) *headerTable {
	table := &headerTable{byName: map[string][]*Term{}, byValue: map[[2]string][]*Term{}}
	for i := range terms {
		t := &terms[i]
		if len(t.Headers) == 0 {
			table.unconditional = append(table.unconditional, t)
			continue
		}
		var rarest [2]string
		for n, name := range t.Headers.Keys() {
			if pair := [2]string{name, valueText(t.Headers[name])}; n == 0 || len(table.byValue[pair]) < len(table.byValue[rarest]) {
				rarest = pair
			}
		}
		name := rarest[0]
		if table.byName[name] == nil {
			table.names = append(table.names, name)
		}
		table.byName[name] = append(table.byName[name], t)
		table.byValue[rarest] = append(table.byValue[rarest], t)
	}
	return table
}

func (table *headerTable) find(m Message, open bool) [][]*Term {
	groups := [][]*Term{table.unconditional}
	names := table.names
	if !open {
		names = append(m.Headers.Keys(), m.stamps.Keys()...)
	}
	for _, name := range names {
		if value, _ := m.header(name); value == nil && open {
			groups = append(groups, table.byName[name])
		} else {
			groups = append(groups, table.byValue[[2]string{name, valueText(value)}], table.byValue[[2]string{name, valueText(nil)}])
		}
	}
	return groups
}
