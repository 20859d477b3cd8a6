package topology

import (
	"cmp"
	"fmt"
	"strings"
	"sync"

	"gopkg.in/yaml.v3"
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
	use   *Use
}

// Use is one use of a template.
type Use struct {
	Template string
	// Name is the one that the template is used under, and Pos is its place.
	Name string
	Pos  Position
}

// Use returns the use that gave the value at p, or nil if p is not within a template.
func (p Position) Use() *Use { return p.use }

// place is zero for no use.
func (u *Use) place() Position {
	if u == nil {
		return Position{}
	}
	return u.Pos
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

// Excerpt returns the value at p and up to that many characters of its line on each side,
// with any secrets masked and "..." where the line goes on. It is empty if there is no source.
func (p Position) Excerpt(context int) (before, value, after string) {
	if p.text == nil {
		return "", "", ""
	}
	line := p.text.characters(p.Line, true)
	context = min(max(context, 0), len(line))
	start := min(max(p.Column-1, 0), len(line))
	end := min(start+max(min(p.Width, 2*context), 1), len(line))
	before, after = string(line[max(start-context, 0):start]), string(line[end:min(end+context, len(line))])
	if start > context {
		before = "..." + before
	}
	if end+context < len(line) {
		after += "..."
	}
	return before, string(line[start:end]), after
}

// sourceText is an input as it may be shown to the user.
type sourceText struct {
	content string
	split   sync.Once
	lines   []string
	// decoded keeps long lines by character, since a minified file has all its faults on one.
	decoded sync.Map // lineForm to []rune
	// hidden has the secrets that the reader has met, by line.
	hidden map[int][]*yaml.Node
}

type lineForm struct {
	number int
	masked bool
}

func (s *sourceText) line(number int) string {
	s.split.Do(func() { s.lines = strings.Split(s.content, "\n") })
	if number < 1 || number > len(s.lines) {
		return ""
	}
	return s.lines[number-1]
}

func (s *sourceText) characters(number int, masked bool) []rune {
	const longLine = 200
	kept, _ := s.decoded.Load(lineForm{number, masked})
	if characters, found := kept.([]rune); found {
		return characters
	}
	line := s.line(number)
	if masked {
		line = maskCredentials(line)
	}
	characters := []rune(line)
	if masked {
		s.maskHidden(number, characters)
	}
	if len(characters) > longLine {
		s.decoded.Store(lineForm{number, masked}, characters)
	}
	return characters
}
