package plan

import (
	"cmp"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// Backslashes are not enough to keep a name as text: GitHub and GitLab find @mentions,
// #references, commit hashes and :emoji: after parsing, everywhere but in code.

// maxLineBytes bounds one line of a comment before it is escaped.
const maxLineBytes = 600

func clip(text string) string {
	text = display.Text(text)
	if len(text) <= maxLineBytes {
		return text
	}
	end := maxLineBytes
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + "..."
}

// fenceFor returns at least that many backticks, and more than the text has in a row.
func fenceFor(text string, least int) string {
	run := 0
	for i := range len(text) {
		run++
		if text[i] != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

// code returns a code span.
func code(text string) string {
	text = clip(text)
	fence := fenceFor(text, 1)
	if len(fence) > 1 || strings.HasPrefix(text, " ") {
		text = " " + text + " "
	}
	return fence + text + fence
}

var (
	// words takes a quoted name, a table or a list as one word, with its spaces.
	words = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:"(?:[^"\\]|\\.)*"|\{[^{}"]*(?:"(?:[^"\\]|\\.)*"[^{}"]*)*\}|\[[^\[\]]*\]|\S)+`)
	})
	ordinary = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\(?([A-Z]?[a-z]+(-[a-z]+)*|\d{1,3}(,\d{3})*)\)?$`) })
)

// prose returns a sentence in which all but ordinary words and numbers are code spans.
// It must not start a line.
func prose(sentence string) string {
	var parts, literal []string
	flush := func() {
		if run := strings.Join(literal, " "); run != "" {
			parts, literal = append(parts, code(stem(run))+run[len(stem(run)):]), nil
		}
	}
	for _, word := range words().FindAllString(clip(sentence), -1) {
		if !isOrdinary(stem(word)) {
			literal = append(literal, word)
			continue
		}
		flush()
		parts = append(parts, word)
	}
	flush()
	return strings.Join(parts, " ")
}

// stem leaves out the punctuation that ends a clause.
func stem(text string) string { return cmp.Or(strings.TrimRight(text, ",;: "), text) }

func isOrdinary(word string) bool {
	couldBeHash := len(word) >= 7 && strings.Trim(strings.ToLower(word), "(abcdef)") == ""
	return ordinary().MatchString(word) && !couldBeHash
}
