package topology

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
)

// Position is a place in an input. Lines and columns start at 1 and count
// characters. Objects read from a broker have the zero Position.
type Position struct {
	File   string
	Line   int
	Column int
	// Width is the number of characters that the value covers on its line, or 0 if unknown.
	Width int
	text  *sourceText
}

// String gives file:line:col, or as much of it as is known.
func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Compare orders positions by file, line and column.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.File, other.File), cmp.Compare(p.Line, other.Line), cmp.Compare(p.Column, other.Column))
}

// SourceLine returns the line that p is on, with any secrets masked, or "".
func (p Position) SourceLine() string {
	if p.text == nil {
		return ""
	}
	return maskCredentials(p.text.line(p.Line))
}

// sourceText is an input as it may be shown to the user.
type sourceText struct {
	content string
	split   sync.Once
	lines   []string
}

func (s *sourceText) line(number int) string {
	s.split.Do(func() { s.lines = strings.Split(s.content, "\n") })
	if number < 1 || number > len(s.lines) {
		return ""
	}
	return s.lines[number-1]
}

// Declaration is what every object has: where it was written, and the notes on it.
type Declaration struct {
	// Pos is the place of the object's name.
	Pos         Position
	Description string
	// LintIgnore names the rules that are silenced for this object.
	LintIgnore []string
	places     []place
}

type place struct {
	field, entry string
	pos          Position
}

// At returns the place of one of the object's values, or else of the nearest thing
// that holds it. A field has its YAML name, as in At("type") or At("exchange"), and may
// be followed by an entry, as in At("definition", "max-length"), At("keys", key) or
// At("lint_ignore", rule). Whatever becomes an argument is found under the argument's
// name, however it was written: At("arguments", "x-message-ttl").
func (d *Declaration) At(field string, entry ...string) Position {
	nearest := d.Pos
	for _, p := range d.places {
		switch {
		case p.field != field:
		case len(entry) > 0 && p.entry == entry[0]:
			return p.pos
		case p.entry == "":
			nearest = p.pos
		}
	}
	return nearest
}

func (d *Declaration) mark(field, entry string, pos Position) {
	d.places = append(d.places, place{field, entry, pos})
}
