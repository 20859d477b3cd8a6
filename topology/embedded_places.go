package topology

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// embeddedPlaces finds where the characters of embedded text are written in the outer file. However YAML
// indents, folds or escapes a value, it keeps the order of the characters that are not white space.
type embeddedPlaces struct {
	holder   entry
	isBase64 bool
	// written has those characters of the value. It is nil if they could not be found, and every place is then the value's key.
	written []writtenCharacter
	// indexes has, for each line and column of the text, the index in written.
	indexes [][]int32
	outer   *sourceText
}

// writtenCharacter is wider than one column if it is escaped.
type writtenCharacter struct{ line, column, width int32 }

func isBlank(character rune) bool { return unicode.IsSpace(character) || character == '\uFEFF' }

func newEmbeddedPlaces(e embeddedText, text string) *embeddedPlaces {
	p := &embeddedPlaces{holder: e.holder, isBase64: e.isBase64, outer: e.outer.source, written: findWritten(e.outer.source, e.holder.value)}
	var line []int32
	visible := 0
	for offset, character := range text {
		index := visible
		if e.isBase64 {
			index = offset * 4 / 3 // four letters encode three bytes
		}
		line = append(line, int32(index))
		if character == '\n' {
			p.indexes = append(p.indexes, line)
			line = nil
		} else if !isBlank(character) {
			visible++
		}
	}
	p.indexes = append(p.indexes, line)
	return p
}

// findWritten returns nil if the source does not spell the value as expected.
func findWritten(source *sourceText, value *yaml.Node) (written []writtenCharacter) {
	number, column := value.Line, value.Column
	isBlock := value.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0
	if isBlock {
		number, column = number+1, 1
	} else if value.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		column++
	}
	lastLine := strings.Count(source.content, "\n") + 1
	line := source.characters(number, false)
	for _, wanted := range value.Value {
		for !isBlank(wanted) {
			if column > len(line) {
				number, column = number+1, 1
				line = source.characters(number, false)
				if number > lastLine {
					return nil
				}
				continue
			}
			character, width := unescaped(line[column-1:], value.Style)
			column += width
			if character == wanted {
				written = append(written, writtenCharacter{int32(number), int32(column - width), int32(width)})
				break
			}
			if !isBlank(character) {
				return nil
			}
		}
	}
	return written
}

// unescaped reads the first character of the rest of a line. An escape for white space gives a space.
func unescaped(rest []rune, style yaml.Style) (character rune, width int) {
	switch {
	case style&yaml.SingleQuotedStyle != 0 && rest[0] == '\'':
		return '\'', 2
	case style&yaml.DoubleQuotedStyle == 0 || rest[0] != '\\':
		return rest[0], 1
	case len(rest) == 1:
		return ' ', 1
	case rest[1] == ' ' || rest[1] == '/':
		return rest[1], 2
	}
	escape := string(rest[:min(len(rest), len(`\U00000000`))])
	character, _, tail, err := strconv.UnquoteChar(escape, '"')
	if err != nil {
		return utf8.RuneError, 1
	}
	return character, len(escape) - len(tail)
}

// at returns how the character at a line and column of the text is written.
func (p *embeddedPlaces) at(line, column int) writtenCharacter {
	if len(p.written) == 0 || line < 1 || line > len(p.indexes) || column < 1 || column > len(p.indexes[line-1]) {
		return writtenCharacter{int32(p.holder.key.Line), int32(p.holder.key.Column), 1}
	}
	return p.written[min(int(p.indexes[line-1][column-1]), len(p.written)-1)]
}

func (p *embeddedPlaces) moved(pos Position) Position {
	written := p.at(pos.Line, pos.Column)
	pos.Line, pos.Column = int(written.line), int(written.column)
	return pos
}

// move gives a tree of the text the lines and columns of the outer file.
func (p *embeddedPlaces) move(node *yaml.Node) {
	written := p.at(node.Line, node.Column)
	node.Line, node.Column = int(written.line), int(written.column)
	for _, part := range node.Content {
		p.move(part)
	}
}

// source lays the text out as the outer file has it, with the masks of inner and with nothing else of
// that file. Base64 is never shown, as any part of it may be a password.
func (p *embeddedPlaces) source(inner *sourceText) *sourceText {
	if p.isBase64 || len(p.written) == 0 {
		return &sourceText{}
	}
	var shown strings.Builder
	line, column, next := int32(1), int32(1), int32(0)
	for i, indexes := range p.indexes {
		for j, character := range inner.characters(i+1, true) {
			// White space has the index of the character after it.
			isWritten := j+1 == len(indexes) || indexes[j+1] != indexes[j]
			if !isWritten || indexes[j] < next || int(indexes[j]) >= len(p.written) {
				continue
			}
			written := p.written[indexes[j]]
			if written.line > line {
				shown.WriteString(strings.Repeat("\n", int(written.line-line)))
				line, column = written.line, 1
			}
			shown.WriteString(strings.Repeat(" ", int(written.column-column)))
			shown.WriteString(p.spelling(written, character))
			column, next = written.column+written.width, indexes[j]+1
		}
	}
	return &sourceText{content: shown.String()}
}

func (p *embeddedPlaces) spelling(written writtenCharacter, character rune) string {
	if character == '*' || written.width == 1 {
		return strings.Repeat(string(character), int(written.width))
	}
	return string(p.outer.characters(int(written.line), false)[written.column-1:][:written.width])
}
