package topology

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// mapping builds a YAML mapping in the order of the calls.
type mapping struct{ *yaml.Node }

func blockMapping() mapping { return mapping{&yaml.Node{Kind: yaml.MappingNode}} }
func flowMapping() mapping  { return mapping{&yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}} }

func (m mapping) add(name string, value *yaml.Node) {
	m.Content = append(m.Content, textNode(name), value)
}

// addUnlessEmpty leaves out an empty text, list or mapping.
func (m mapping) addUnlessEmpty(name string, value *yaml.Node) {
	if value.Value != "" || len(value.Content) > 0 {
		m.add(name, value)
	}
}

func (m mapping) addFlag(name string, value, usual bool) {
	if value != usual {
		m.add(name, valueNode(value))
	}
}

func (m mapping) addNumber(name string, number *int64, format func(int64) string) {
	if number != nil {
		m.add(name, plainNode(format(*number)))
	}
}

func (m mapping) addNotes(d *Declaration) {
	m.addUnlessEmpty("description", textNode(d.Description))
	m.addUnlessEmpty("lint_ignore", textsNode(d.LintIgnore))
}

// addSecretPlace says where a secret is kept, and leaves out one that is only text.
func (m mapping) addSecretPlace(field string, secret Secret) {
	m.addUnlessEmpty(field+"_env", textNode(secret.Env))
	m.addUnlessEmpty(field+"_file", textNode(secret.File))
}

// addKeys writes `key` or `keys`, or neither for the empty key alone.
func (m mapping) addKeys(keys []string) {
	if len(keys) == 1 {
		m.addUnlessEmpty("key", textNode(keys[0]))
		return
	}
	list := textsNode(keys)
	const keysOnOneLine = 60
	if len(strings.Join(keys, ", ")) > keysOnOneLine {
		m.Style, list.Style = 0, 0
	}
	m.addUnlessEmpty("keys", list)
}

// compact puts an object of a few plain settings on one line.
func (m mapping) compact() *yaml.Node {
	const settingsOnOneLine = 3
	if len(m.Content) <= 2*settingsOnOneLine && !slices.ContainsFunc(m.Content, func(n *yaml.Node) bool { return n.Kind != yaml.ScalarNode }) {
		m.Style = yaml.FlowStyle
	}
	return m.Node
}

func plainNode(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

func decimal(number int64) string { return strconv.FormatInt(number, 10) }

var (
	safeUnquoted = regexp.MustCompile(`^[\pL_/^][\pL\d_./#*$^|()\\+-]*$`)
	yamlWords    = []string{"true", "false", "null", "yes", "no", "on", "off", "y", "n"}
)

// textNode is text that reads back as the same text: not as a number, a comment or a variable.
func textNode(text string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: escapeVariables(text)}
	switch {
	case strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }):
		node.Style = yaml.DoubleQuotedStyle
	case !safeUnquoted.MatchString(text) || slices.Contains(yamlWords, strings.ToLower(text)):
		node.Style = yaml.SingleQuotedStyle
	}
	return node
}

func textsNode(texts []string) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, text := range texts {
		list.Content = append(list.Content, textNode(text))
	}
	return list
}

func valueNode(value any) *yaml.Node {
	switch value := value.(type) {
	case string:
		return textNode(value)
	case Table:
		table := flowMapping()
		for _, name := range value.Keys() {
			table.add(name, valueNode(value[name]))
		}
		return table.Node
	case []any:
		list := textsNode(nil)
		for _, item := range value {
			list.Content = append(list.Content, valueNode(item))
		}
		return list
	}
	return plainNode(FormatValue(value))
}

// tableNode is a top-level table, which gets a line for each entry once it has several.
func tableNode(table Table) *yaml.Node {
	node := valueNode(table)
	if len(table) > 2 {
		node.Style = 0
	}
	return node
}
