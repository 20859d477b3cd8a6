package topology

import (
	"errors"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

const (
	// patternTimeLimit bounds one match of a pattern that needs backtracking.
	patternTimeLimit = 250 * time.Millisecond
	// slowMatch is about a hundred times what an ordinary pattern takes on a name.
	slowMatch = 200 * time.Microsecond
	// patternAllowance bounds the sum of the slow matches of one vhost.
	patternAllowance = 3 * time.Second
)

var errPatternsTooSlow = errors.New("the patterns have used up their time")

// namePattern matches as the broker does: unanchored PCRE over bytes. Go's linear-time
// engine takes what it can; lookaround and back-references go to a backtracking one.
type namePattern struct {
	prefix       string // what every match starts with, to turn most names away cheaply
	linear       *regexp.Regexp
	backtracking *regexp2.Regexp
	err          error
}

func compileNamePattern(pattern string) *namePattern {
	linear, err := regexp.Compile(bytesAsRunes(pattern))
	if err == nil {
		prefix, _ := linear.LiteralPrefix()
		return &namePattern{prefix: prefix, linear: linear}
	}
	if pcreEscape.MatchString(strings.ReplaceAll(pattern, `\\`, "")) {
		return &namePattern{err: err}
	}
	backtracking, err := regexp2.Compile(bytesAsRunes(pattern), regexp2.RE2)
	if err != nil {
		return &namePattern{err: err}
	}
	backtracking.MatchTimeout = patternTimeLimit
	return &namePattern{backtracking: backtracking}
}

// pcreEscape finds escapes that the backtracking engine would read as plain letters.
var pcreEscape = regexp.MustCompile(`\\[KRXhHgN]`)

// pcreOnly finds syntax that the broker takes and neither engine here does.
var pcreOnly = regexp.MustCompile(`\\[KRXhHgGN]|\(\*|\(\?[|R&+0-9]|\(\?P[>=]|[*+?}]\+`)

// checkNamePattern returns an error only for a pattern that the broker cannot compile either.
func checkNamePattern(pattern string) error {
	if compileNamePattern(pattern).err == nil || pcreOnly.MatchString(pattern) {
		return nil
	}
	_, err := regexp.Compile(bytesAsRunes(pattern))
	return errors.New(strings.TrimPrefix(err.Error(), "error parsing regexp: "))
}

// match takes the time of a slow match from the allowance.
func (p *namePattern) match(name string, allowance *time.Duration) (bool, error) {
	if p.err != nil {
		return false, p.err
	}
	name = bytesAsRunes(name)
	if p.linear != nil {
		return strings.Contains(name, p.prefix) && p.linear.MatchString(name), nil
	}
	if *allowance <= 0 {
		return false, errPatternsTooSlow
	}
	// A busy machine can stall any match, so only one that is slow every time counts.
	const tries = 3
	fastest := patternTimeLimit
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
