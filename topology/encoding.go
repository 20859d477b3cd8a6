package topology

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 32 << 20
	// maxSeparators bounds the parse tree, which takes about 200 bytes a value.
	maxSeparators = 4_000_000
)

// Files that were joined end to end have a byte order mark at the start of a later line.
var lineEnds = strings.NewReplacer("\r\n\uFEFF", "\n", "\n\uFEFF", "\n", "\r\n", "\n", "\r", "\n")

// decodeText gives UTF-8 with \n line ends, so that positions and shown lines agree.
func (r *reader) decodeText(content []byte) (string, bool) {
	fail := func(pos Position, message, fix string) (string, bool) {
		r.report(Problem{Rule: ruleSyntax, Message: message, Fix: fix, Pos: pos})
		return "", false
	}
	whole := Position{File: r.file}
	if len(content) > maxFileBytes {
		return fail(whole, fmt.Sprintf("the file is over the limit of %d MiB", maxFileBytes>>20), "split it into several files")
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), bytes.TrimPrefix(content, []byte("\uFEFF")))
	if err != nil {
		return fail(whole, "the file cannot be decoded: "+err.Error(), "save it as UTF-8")
	}
	text := string(decoded)
	if strings.Contains(text, "\r") || strings.Contains(text, "\uFEFF") {
		text = lineEnds.Replace(text)
	}
	if offset := strings.IndexByte(text, 0); offset >= 0 {
		return fail(r.positionAt(text, offset), "the file has a NUL byte, so it is binary, or UTF-16 without a byte order mark", "save it as UTF-8")
	}
	if !utf8.ValidString(text) {
		return fail(r.positionAt(text, firstInvalidByte(text)), "the text here is not UTF-8", "save the file as UTF-8")
	}
	separators := 0
	for _, separator := range []string{",", ":", "[", "{", "- ", "-\n", "? "} {
		separators += strings.Count(text, separator)
	}
	limit := maxSeparators
	if !looksLikeJSON(text) {
		limit /= 2 // in YAML one separator can make both a name and its value
	}
	if separators > limit {
		return fail(whole, fmt.Sprintf("the file is over the limit of %d million values", limit/1_000_000), "split it into several files")
	}
	return text, true
}

func firstInvalidByte(text string) int {
	for offset, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[offset:], "\uFFFD") {
			return offset
		}
	}
	return len(text)
}

func (r *reader) positionAt(text string, offset int) Position {
	before := text[:offset]
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
	return Position{File: r.file, Line: strings.Count(before, "\n") + 1, Column: column, Width: 1, text: r.source}
}
