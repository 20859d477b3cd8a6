// Package suggest finds the name that a misspelt one was meant to be.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// longestCompared keeps the quadratic distance away from absurdly long input.
const longestCompared = 255

var separators = strings.NewReplacer("-", "_", ".", "_", " ", "_")

// Nearest returns the candidate that word most resembles, if any is close enough to be
// a slip. Case and the kind of separator count for nothing. The earliest of equals wins.
func Nearest(word string, candidates []string) (string, bool) {
	if len(word) > longestCompared {
		return "", false
	}
	folded := fold(word)
	best, limit, found := "", allowedDistance(folded), false
	for _, candidate := range candidates {
		if candidate == word || candidate == "" || max(len(candidate)-len(word), len(word)-len(candidate)) > limit {
			continue
		}
		if distance := levenshtein.ComputeDistance(folded, fold(candidate)); distance <= limit {
			best, limit, found = candidate, distance-1, true
		}
	}
	return best, found
}

// DidYouMean returns `did you mean "x"?`, or "" if no candidate is close.
func DidYouMean(word string, candidates []string) string {
	if nearest, found := Nearest(word, candidates); found {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return ""
}

// OrList is DidYouMean for a short, closed set, which it lists when nothing is close.
func OrList(word string, candidates []string) string {
	if question := DidYouMean(word, candidates); question != "" {
		return question
	}
	return "use one of: " + strings.Join(candidates, ", ")
}

func fold(word string) string { return separators.Replace(strings.ToLower(word)) }

// allowedDistance grows with the word. Two swapped letters cost 2.
func allowedDistance(word string) int {
	switch {
	case len(word) < 4:
		return 1
	case len(word) < 12:
		return 2
	}
	return 3
}
