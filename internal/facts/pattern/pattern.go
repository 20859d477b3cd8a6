// Package pattern matches names as the broker does for policies and permissions.
package pattern

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

const (
	// timeLimit bounds one match of a pattern that needs backtracking.
	timeLimit = 250 * time.Millisecond
	// slowMatch is about a hundred times what an ordinary pattern takes on a name.
	slowMatch = 200 * time.Microsecond
	// Allowance bounds the sum of the slow matches of one vhost.
	Allowance = 3 * time.Second
)

var errTooSlow = errors.New("the patterns have used up their time")

// Pattern matches as the broker does: unanchored PCRE over bytes. Go's linear-time
// engine takes what it can; lookaround and back-references go to a backtracking one.
type Pattern struct {
	prefix       string // what every match starts with, to turn most names away cheaply
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
	err          error
}

// Compile always succeeds. A pattern that cannot be read here fails to match with an error.
func Compile(pattern string) *Pattern {
	linear, err := regexp.Compile(bytesAsRunes(pattern))
	if err == nil {
		prefix, _ := linear.LiteralPrefix()
		return &Pattern{prefix: prefix, linear: linear}
	}
	if pcreEscape.MatchString(strings.ReplaceAll(pattern, `\\`, "")) {
		return &Pattern{err: err}
	}
	backtracking, err := regexp2.Compile(bytesAsRunes(pattern), regexp2.RE2)
	if err != nil {
		return &Pattern{err: err}
	}
	backtracking.MatchTimeout = timeLimit
	return &Pattern{backtracking: backtracking}
}

// pcreEscape finds escapes that the backtracking engine would read as plain letters.
var pcreEscape = regexp.MustCompile(`\\[KRXhHgN]`)

// pcreOnly finds syntax that the broker takes and neither engine here does.
var pcreOnly = regexp.MustCompile(`\\[KRXhHgGN]|\(\*|\(\?[|R&+0-9]|\(\?P[>=]|[*+?}]\+`)

// Check returns an error only for a pattern that the broker cannot compile either.
func Check(pattern string) error {
	if Compile(pattern).err == nil || pcreOnly.MatchString(pattern) {
		return nil
	}
	_, err := regexp.Compile(bytesAsRunes(pattern))
	return errors.New(strings.TrimPrefix(err.Error(), "error parsing regexp: "))
}

// Match takes the time of a slow match from the allowance.
func (p *Pattern) Match(name string, allowance *time.Duration) (bool, error) {
	if p.err != nil {
		return false, p.err
	}
	name = bytesAsRunes(name)
	if p.linear != nil {
		return strings.Contains(name, p.prefix) && p.linear.MatchString(name), nil
	}
	if *allowance <= 0 {
		return false, errTooSlow
	}
	// A busy machine can stall any match, so only one that is slow every time counts.
	const tries = 3
	fastest := timeLimit
	var matches bool
	for range tries {
		started := time.Now()
		// After a time-out the pattern is given up, or each name would cost the full limit.
		matches, p.err = p.backtracking.MatchString(name)
		fastest = min(fastest, time.Since(started))
		if fastest < slowMatch && p.err == nil {
			return matches, nil
		}
	}
	*allowance -= tries * fastest
	return matches, p.err
}

// bytesAsRunes gives each byte its own character, so that `.` takes one byte.
func bytesAsRunes(text string) string {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			runes := make([]rune, len(text))
			for j := range runes {
				runes[j] = rune(text[j])
			}
			return string(runes)
		}
	}
	return text
}

// Matches is [Pattern.Match] for a single name.
func Matches(pattern, name string) (bool, error) { return Compile(pattern).Match(name, new(Allowance)) }

// Alternatives splits a pattern at each | that is in no group and no class.
func Alternatives(pattern string) []string {
	var alternatives []string
	start, depth, inClass := 0, 0, false
	for i := 0; i < len(pattern); i++ {
		switch character := pattern[i]; {
		case character == '\\':
			i++
		case inClass:
			inClass = character != ']'
		case character == '[':
			inClass = true
		case character == '(':
			depth++
		case character == ')':
			depth--
		case character == '|' && depth == 0:
			alternatives = append(alternatives, pattern[start:i])
			start = i + 1
		}
	}
	return append(alternatives, pattern[start:])
}

// MatchesAll recognises the usual ways to write a pattern for every name.
func MatchesAll(pattern string) bool {
	return slices.Contains([]string{".*", ".+"}, strings.Trim(pattern, "^$()"))
}

// Covers reports whether wide can be seen to match all that narrow does. It may miss that it does.
func Covers(wide, narrow string) bool {
	kept := Alternatives(wide)
	isDropped := func(alternative string) bool { return alternative != "^$" && !slices.Contains(kept, alternative) }
	return MatchesAll(wide) || narrow == "" || !slices.ContainsFunc(Alternatives(narrow), isDropped)
}
