package flow

import (
	"regexp"
	"slices"
	"strings"
)

var (
	delayWords      = []string{"delay", "retry", "retries", "wait", "backoff", "defer", "schedul"}
	parkingWords    = []string{"parked", "parking", "poison"}
	deadLetterWords = append([]string{"dead", "dlq", "dlx"}, parkingWords...)
	// failureWords also name ordinary events, so they only decide what is otherwise in doubt.
	failureWords = []string{"fail", "error", "expired", "reject"}
)

// IsDelayName reports whether a name speaks of waiting or retrying.
func IsDelayName(name string) bool { return hasAnyWord(name, delayWords) }

// IsDeadLetterName reports whether a name speaks of dead letters.
func IsDeadLetterName(name string) bool { return hasAnyWord(name, deadLetterWords) }

// IsParkingName reports whether a name is one for what applications put aside themselves, as well as for dead letters.
func IsParkingName(name string) bool { return hasAnyWord(name, parkingWords) }

// IsFailureName reports whether a name speaks of dead letters, or of failure in general.
func IsFailureName(name string) bool { return IsDeadLetterName(name) || hasAnyWord(name, failureWords) }

func hasAnyWord(name string, words []string) bool {
	name = strings.ReplaceAll(strings.ToLower(name), "deadline", "")
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

var (
	nameSeparators = regexp.MustCompile(`[^\pL\pN]+`)
	// stockWords say what sort of queue it is, and not whose.
	stockWords = regexp.MustCompile(`\b(q|work|main|lot)\b|parkinglot|queue|letters?|failed|errors?|` + strings.Join(deadLetterWords, "|"))
)

// Stem is what a work queue's name and that of its dead-letter queue have in common, as "mail" is of
// mail-queue and mail.dlq. It is empty if the name says only what sort of queue it is.
func Stem(name string) string {
	words := nameSeparators.ReplaceAllString(strings.ToLower(name), " ")
	return strings.ReplaceAll(stockWords.ReplaceAllString(words, ""), " ", "")
}
