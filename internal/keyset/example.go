package keyset

import (
	"maps"
	"slices"
	"strconv"
)

// Vocabulary remembers which words follow which, to make examples look like real keys.
type Vocabulary map[string][]string

// wordsKept bounds the words that are tried after each word.
const wordsKept = 4

// Learn adds the words of a key.
func (v Vocabulary) Learn(p Pattern) {
	for i := 1; i < len(p); i++ {
		known := v[p[i-1]]
		if len(known) < wordsKept && p[i] != "" && !isWildcard(p[i]) && !slices.Contains(known, p[i]) {
			v[p[i-1]] = append(known, p[i])
		}
	}
}

// NeedsVocabulary reports whether the sample has a placeholder after a word.
func (m Message) NeedsVocabulary() bool {
	return len(m.Key) > 1 && slices.Contains(m.Key[1:], freshWord)
}

// Realize replaces the placeholders in a sample by real words and values, such that
// holds stays true. It must be true of the sample, and depend only on what bindings match.
func (v Vocabulary) Realize(m Message, holds func(Message) bool) Message {
	m.Key, m.Headers = slices.Clone(m.Key), maps.Clone(m.Headers)
	byPosition := [...]string{"example", "created", "eu", "v2"}
	for i, word := range m.Key {
		if word != freshWord {
			continue
		}
		var likely []string
		if i > 0 {
			likely = slices.Clip(v[m.Key[i-1]])
		}
		tryWords(append(likely, byPosition[i%len(byPosition)]), func(word string) bool {
			m.Key[i] = word
			return holds(m)
		})
	}
	for _, name := range m.Headers.Keys() {
		if m.Headers[name] == nil {
			tryWords([]string{"example"}, func(word string) bool {
				m.Headers[name] = word
				return holds(m)
			})
		}
	}
	return m
}

// tryWords offers the likely words and then made-up ones, of which one is sure to be new.
func tryWords(likely []string, accept func(string) bool) {
	const madeUp = 100
	if slices.ContainsFunc(likely, accept) || accept("other") {
		return
	}
	for n := 2; n < madeUp; n++ {
		if accept("other" + strconv.Itoa(n)) {
			return
		}
	}
}
