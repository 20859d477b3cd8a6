package keyset

import "slices"

// WordsRead are the words that some patterns look for, and where. To those patterns all other words are alike.
type WordsRead struct {
	// placed come before the first # of their pattern, and floating after it.
	placed              map[placedWord]bool
	floating, mentioned map[string]bool
}

type placedWord struct {
	word     string
	position int
}

// NewWordsRead returns those of no pattern.
func NewWordsRead() *WordsRead {
	return &WordsRead{placed: map[placedWord]bool{}, floating: map[string]bool{}, mentioned: map[string]bool{}}
}

// Add takes in the words of a pattern.
func (r *WordsRead) Add(p Pattern) {
	floats := false
	for position, word := range p {
		floats = floats || word == anyWords
		r.mentioned[word] = true
		if floats {
			r.floating[word] = true
		} else {
			r.placed[placedWord{word, position}] = true
		}
	}
}

// ID is equal for sets that the patterns cannot tell apart.
func (r *WordsRead) ID(set Set) ID {
	if set.exceptKeys != nil {
		return set.ID() // What is left out of it depends on every word.
	}
	set.keys = slices.Clone(set.keys)
	floats := false
	for position, word := range set.keys {
		floats = floats || word == anyWords
		isRead := r.floating[word] || r.placed[placedWord{word, position}] || floats && r.mentioned[word]
		if !isRead && !isWildcard(word) {
			set.keys[position] = freshWord
		}
	}
	return set.ID()
}
