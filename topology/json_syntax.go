package topology

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

var jsonStart = regexp.MustCompile(`^\s*(?://[^\n]*\n\s*|/\*(?s:.*?)\*/\s*)*\{\s*(?:"|/[/*])`)

// looksLikeJSON also takes JSON with comments, so that the error for it speaks of JSON.
func looksLikeJSON(text string) bool { return jsonStart.MatchString(text) }

// readJSON reads a definitions export, or any other format written as JSON.
func (r *reader) readJSON(text string) {
	tree, root, err := parseJSON(text)
	switch {
	case err != nil && strings.Contains(text, "\n---") && manifestText.MatchString(text):
		r.readYAML(text) // Kubernetes takes JSON objects as the documents of a YAML file.
	case err != nil:
		r.source = &sourceText{content: maskJSONValues(text)}
		r.reportBrokenJSON(text, r.explainJSONError(text, err))
	case isOwnFormat(root) || !hasExportSection(root):
		r.ownFormat = true
		r.readDocuments(text, []*yaml.Node{root})
	default:
		r.readExportFile(tree, root)
	}
}

func parseJSON(text string) (*jsonTree, *yaml.Node, error) {
	var raw json.RawMessage
	if err := json.Unmarshal([]byte(text), &raw); err != nil {
		return nil, nil, err
	}
	tree := &jsonTree{text: text, line: 1, column: 1, spans: map[*yaml.Node]span{}}
	return tree, tree.value(0), nil
}

// readExport reads a definitions export, and masks in the source what must not be shown.
func (r *reader) readExport(tree *jsonTree, root *yaml.Node) {
	text := tree.text
	unmanaged := r.readDefinitions(root)

	var shown strings.Builder
	done := 0
	for _, node := range unmanaged {
		secret := tree.spans[node]
		shown.WriteString(text[done:secret.start] + maskJSONValues(text[secret.start:secret.end]))
		done = secret.end
	}
	// Positions that were already made point at this source.
	*r.source = sourceText{content: shown.String() + text[done:], hidden: r.source.hidden}
}

// isOwnFormat tells the formats apart: an export lists its objects, and ours names them.
func isOwnFormat(root *yaml.Node) bool {
	own := false
	for i := 0; i+1 < len(root.Content); i += 2 {
		switch name, value := root.Content[i].Value, root.Content[i+1]; name {
		case "vhosts", "bindings", "rabbit_version", "rabbitmq_version":
			return false
		case "users", "permissions":
			if value.Kind != yaml.MappingNode {
				return false
			}
			own = own || len(value.Content) > 0
		case "queues", "exchanges", "policies":
			if value.Kind == yaml.SequenceNode {
				return false
			}
			own = true
		case "version", "vhost", templatesSection, useSection, environmentsSection:
			own = true
		}
	}
	return own
}

var (
	trailingComma   = regexp.MustCompile(`,\s*[\]}]$`)
	quotedCharacter = regexp.MustCompile(` '[^{}\[\],:"]+'`)
)

func (r *reader) explainJSONError(text string, err error) Problem {
	// The offending character may be part of a secret.
	problem := Problem{Rule: ruleSyntax, Message: "invalid JSON: " + quotedCharacter.ReplaceAllString(err.Error(), "")}
	offset := len(strings.TrimRight(text, " \t\n"))
	if syntaxError, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = min(offset, int(syntaxError.Offset))
	}
	read := text[:offset]
	switch {
	case trailingComma.MatchString(read):
		offset = strings.LastIndexByte(read, ',') + 1
		problem.Message = fmt.Sprintf("invalid JSON: this comma has nothing after it before the closing %s", read[len(read)-1:])
		problem.Fix = "remove the comma"
	case strings.HasSuffix(read, "/"), strings.HasSuffix(read, "#"):
		problem.Fix = "JSON has no comments, and the broker would refuse this file too"
	case strings.Contains(problem.Message, "unexpected end"):
		problem.Fix = "the file is cut off, or a bracket is not closed"
	case strings.Contains(problem.Message, "beginning of"):
		problem.Fix = "JSON takes only text in double quotes, plain numbers, true, false and null"
	case strings.Contains(problem.Message, "after"):
		problem.Fix = "check for a missing comma or bracket just before this"
	}
	problem.Pos = r.positionAt(text, max(offset-1, 0))
	return problem
}

type span struct{ start, end int }

// jsonTree turns text that encoding/json has found valid into the nodes that the reader
// walks, since encoding/json gives no positions.
type jsonTree struct {
	text                 string
	offset, line, column int
	// spans has the extent of each section, and of each entry of a section.
	spans map[*yaml.Node]span
}

func (t *jsonTree) advance(bytes int) {
	t.column += utf8.RuneCountInString(t.text[t.offset : t.offset+bytes])
	t.offset += bytes
}

// peek skips white space and separators, which valid JSON makes redundant.
func (t *jsonTree) peek() byte {
	for ; ; t.offset, t.column = t.offset+1, t.column+1 {
		switch next := t.text[t.offset]; next {
		case '\n':
			t.line, t.column = t.line+1, 0
		case ' ', '\t', ',', ':':
		default:
			return next
		}
	}
}

func (t *jsonTree) value(depth int) *yaml.Node {
	first := t.peek()
	node, start := &yaml.Node{Kind: yaml.ScalarNode, Line: t.line, Column: t.column}, t.offset
	switch first {
	case '{', '[':
		node.Kind = yaml.SequenceNode
		if first == '{' {
			node.Kind = yaml.MappingNode
		}
		for t.advance(1); t.peek() != '}' && t.peek() != ']'; {
			node.Content = append(node.Content, t.value(depth+1))
		}
		t.advance(1)
	case '"':
		node.Value, node.Style = t.quoted(), yaml.DoubleQuotedStyle
	default:
		t.advance(strings.IndexAny(t.text[start:], ",]} \t\n"))
		node.Value = t.text[start:t.offset]
		node.Tag = literalTags[node.Value]
	}
	if depth <= 2 {
		t.spans[node] = span{start, t.offset}
	}
	return node
}

var literalTags = map[string]string{"null": "!!null", "true": "!!bool", "false": "!!bool"}

func (t *jsonTree) quoted() string {
	start, end, escaped := t.offset, t.offset+1, false
	for ; t.text[end] != '"'; end++ {
		if t.text[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	t.advance(end + 1 - start)
	text := t.text[start+1 : end]
	if escaped {
		_ = json.Unmarshal([]byte(t.text[start:end+1]), &text) // the whole text is known to be valid
	}
	return text
}
