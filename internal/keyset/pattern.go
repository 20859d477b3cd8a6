package keyset

import (
	"slices"
	"strings"
)

// No real word holds a dot, so these differ from every word of a key, "*" and "#" included.
const (
	oneWord  = ".*"
	anyWords = ".#"
	// freshWord stands for a word that no binding mentions.
	freshWord = "."
)

// Pattern is a set of routing keys: an automaton with one state between each two words.
type Pattern []string

// AnyKey returns the pattern of every key.
func AnyKey() Pattern { return Pattern{anyWords} }

// Literal returns the pattern of one key. The empty key has no words.
func Literal(key string) Pattern {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

// Topic reads a binding key of a topic exchange.
func Topic(key string) Pattern {
	p := Literal(key)
	for i, word := range p {
		switch word {
		case "*":
			p[i] = oneWord
		case "#":
			p[i] = anyWords
		}
	}
	return p.normalized()
}

// normalized rewrites p in place so that each run of wildcards has at most one #, at its end.
func (p Pattern) normalized() Pattern {
	out := p[:0]
	for _, word := range p {
		last := len(out) - 1
		switch {
		case last < 0 || out[last] != anyWords || !isWildcard(word):
			out = append(out, word)
		case word == oneWord:
			out = append(out[:last], oneWord, anyWords)
		}
	}
	return out
}

func isWildcard(word string) bool { return word == oneWord || word == anyWords }

// IsLiteral reports whether p is a single key.
func (p Pattern) IsLiteral() bool { return !slices.ContainsFunc(p, isWildcard) }

// IsAny reports whether p is every key.
func (p Pattern) IsAny() bool { return len(p) == 1 && p[0] == anyWords }

// OnlyWord reads a pattern such as *.*.a.#, which asks for one word at one position and nothing else.
func (p Pattern) OnlyWord() (word string, position int, is bool) {
	position = slices.IndexFunc(p, func(word string) bool { return word != oneWord })
	if position < 0 || len(p) != position+2 || isWildcard(p[position]) || p[position+1] != anyWords {
		return "", 0, false
	}
	return p[position], position, true
}

// Key returns the key that a literal pattern stands for.
func (p Pattern) Key() string { return strings.Join(p, ".") }

// covers reports whether p matches every key of other. It is exact for a single key, and
// for two patterns it errs only towards false.
func (p Pattern) covers(other Pattern) bool {
	i, j, retryI, retryJ := 0, 0, -1, 0
	for j < len(other) {
		switch {
		case i < len(p) && p[i] == anyWords:
			i++
			retryI, retryJ = i, j
		case i < len(p) && other[j] != anyWords && (p[i] == oneWord || p[i] == other[j]):
			i, j = i+1, j+1
		case retryI >= 0:
			retryJ++
			i, j = retryI, retryJ
		default:
			return false
		}
	}
	return i == len(p) || i == len(p)-1 && p[i] == anyWords
}

// intersect returns patterns whose union is the keys that both a and b match.
func (s *Solver) intersect(a, b Pattern) []Pattern {
	switch {
	case b.covers(a):
		return []Pattern{a}
	case a.covers(b):
		return []Pattern{b}
	case a.IsLiteral() || b.IsLiteral():
		return nil
	}
	var union []Pattern
	var p Pattern
	s.product(a, b, make(Pattern, 0, len(a)+len(b)), func(words Pattern) {
		p = append(p[:0], words...).normalized()
		s.Spend(len(union))
		if !slices.ContainsFunc(union, func(known Pattern) bool { return known.covers(p) }) {
			union = append(slices.DeleteFunc(union, p.covers), slices.Clone(p))
		}
	})
	return union
}

// product runs both automata in step, and emits each way of taking both to their ends.
// The words that it emits are not normalized, and are overwritten by the next.
func (s *Solver) product(a, b, prefix Pattern, emit func(Pattern)) {
	if !s.Spend(1) {
		return
	}
	if len(b) > 0 && b[0] == anyWords {
		a, b = b, a
	}
	switch {
	case len(a) == 0 && len(b) == 0:
		emit(prefix)
	case len(a) > 0 && a[0] == anyWords:
		if len(b) > 0 && b[0] == anyWords {
			prefix = append(prefix, anyWords)
			s.product(a, b[1:], prefix, emit)
		} else if len(b) > 0 {
			s.product(a, b[1:], append(prefix, b[0]), emit)
		}
		s.product(a[1:], b, prefix, emit)
	case len(a) == 0 || len(b) == 0:
	case a[0] == oneWord:
		s.product(a[1:], b[1:], append(prefix, b[0]), emit)
	case b[0] == oneWord || a[0] == b[0]:
		s.product(a[1:], b[1:], append(prefix, a[0]), emit)
	}
}

// instances yields the most general keys of p, the likeliest to look real first. A # needs
// to grow only one word past the longest row of * in any binding: no binding counts further.
func (s *Solver) instances(p, prefix Pattern, yield func(Pattern) bool) bool {
	for i, word := range p {
		if word == oneWord {
			word = freshWord
		}
		if word != anyWords {
			prefix = append(prefix, word)
			continue
		}
		for turn := range max(s.longestRow+2, 3) {
			length := turn
			if turn < 3 {
				length = (turn + 1) % 3
			}
			longer := prefix
			for range length {
				longer = append(longer, freshWord)
			}
			if !s.instances(p[i+1:], longer, yield) {
				return false
			}
		}
		return true
	}
	if len(prefix) == 1 && prefix[0] == "" {
		return true // no key is one empty word
	}
	return s.Spend(1) && yield(slices.Clone(prefix))
}
