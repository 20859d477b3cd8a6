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

var (
	errTooSlow = errors.New("the patterns have used up their time")
	errOpaque  = errors.New("the pattern has recursion, a condition or a verb, which only the broker can follow")
)

// Pattern matches as the broker does: unanchored PCRE over bytes. Go's linear-time
// engine takes what it can; lookaround and back-references go to a backtracking one.
type Pattern struct {
	source      string
	prefix      string // what every match starts with, to turn most names away cheaply
	hasBoundary bool
	linear      *regexp.Regexp
	// backtracking is compiled when a name first needs it.
	backtracking *regexp2.Regexp
	err          error
}

// Compile always succeeds. A pattern that cannot be read here fails to match with an error.
func Compile(pattern string) *Pattern {
	text, read := translate(pattern, true)
	p := &Pattern{source: pattern, hasBoundary: read.hasBoundary, err: read.fault}
	if p.err == nil && read.opaque {
		p.err = errOpaque
	}
	if linear, err := regexp.Compile(text); err == nil {
		p.linear = linear
		p.prefix, _ = linear.LiteralPrefix()
	}
	return p
}

// Check returns an error only for a pattern that the broker cannot compile.
func Check(pattern string) error {
	_, read := translate(pattern, true)
	return read.fault
}

// Match takes the time of a slow match from the allowance.
func (p *Pattern) Match(name string, allowance *time.Duration) (bool, error) {
	if p.err != nil {
		return false, p.err
	}
	runes := bytesAsRunes(name)
	// Go's $ does not match before a last line break, and its \b knows only ASCII.
	if p.linear != nil && !strings.Contains(name, "\n") && (!p.hasBoundary || len(runes) == len(name)) {
		return strings.Contains(runes, p.prefix) && p.linear.MatchString(runes), nil
	}
	if p.backtracking == nil {
		text, _ := translate(p.source, false)
		p.backtracking, p.err = regexp2.Compile(text, regexp2.None)
		if p.err != nil {
			return false, p.err
		}
		p.backtracking.MatchTimeout = timeLimit
	}
	return p.backtrack(runes, allowance)
}

func (p *Pattern) backtrack(name string, allowance *time.Duration) (bool, error) {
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
