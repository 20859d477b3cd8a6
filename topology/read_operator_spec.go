package topology

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
)

// Checking a manifest's spec as Kubernetes does, and turning it into an entry of a definitions export.

// spec is a checked mapping with the defaults filled in. Its values keep their places in the manifest.
type spec struct {
	fields
	known []specField
	// at stands for what is not written.
	at *yaml.Node
	// objects has the fields that are mappings of their own.
	objects map[string]spec
}

func (s spec) text(name string) string {
	if e, found := s.get(name); found {
		return e.value.Value
	}
	return ""
}

// sent gives the fields that reach the broker, under its names for them.
func (s spec) sent() (object fields) {
	for _, field := range s.known {
		e, found := s.get(field.name)
		if !found || field.sentAs == "" {
			continue
		}
		if field.shape == objectShape {
			e.value = mappingAt(e.value, s.objects[field.name].sent().list)
		}
		object.list = append(object.list, entryAt(e.key, field.sentAs, e.value))
	}
	return object
}

func textAt(at *yaml.Node, text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: text, Line: at.Line, Column: at.Column}
}

// plainAt makes a number or a flag.
func plainAt(at *yaml.Node, text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: text, Line: at.Line, Column: at.Column}
}

func entryAt(at *yaml.Node, name string, value *yaml.Node) entry {
	return entry{name, plainAt(at, name), value}
}

func mappingAt(at *yaml.Node, entries []entry) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode, Line: at.Line, Column: at.Column}
	for _, e := range entries {
		node.Content = append(node.Content, e.key, e.value)
	}
	return node
}

func (r *reader) readSpec(e entry, what string, known []specField) spec {
	before := len(r.problems)
	s := spec{known: known, at: e.key, objects: map[string]spec{}}
	var names, required []string
	for _, field := range known {
		names = append(names, field.name)
	}
	for _, given := range r.entries(e.value, e.name) {
		i := slices.Index(names, given.name)
		switch {
		case i < 0:
			r.reportUnknownField(given, what, names)
		case isNull(given.value):
			r.noticeLostWildcard(given)
		case known[i].shape == objectShape:
			s.objects[given.name] = r.readSpec(given, given.name, known[i].fields)
			s.list = append(s.list, given)
		case !isOmitted(given.value, known[i]):
			s.list = append(s.list, entry{given.name, given.key, r.specValue(given, known[i])})
		}
	}
	for _, field := range known {
		if field.required {
			required = append(required, field.name)
		}
		if field.fallback != "" && !s.has(field.name) {
			s.list = append(s.list, entryAt(s.at, field.name, plainAt(s.at, field.fallback)))
		}
	}
	if missing := slices.DeleteFunc(required, s.has); len(missing) > 0 && len(r.problems) == before {
		r.fail(e.key, fmt.Sprintf("%s needs `%s`", what, strings.Join(missing, "` and `")), "add it, or if this is a patch, read what `kustomize build` prints")
	}
	s.mistaken = len(r.problems) > before
	return s
}

// isOmitted recognises the empty text, which the operator cannot tell from none. An empty pattern is one that matches everything.
func isOmitted(value *yaml.Node, field specField) bool {
	return field.shape == textShape && value.Kind == yaml.ScalarNode && value.Value == "" && field.name != "pattern"
}

// reportUnknownField refuses a slip. Any other field may be that of a later operator, so it only gets a notice.
func (r *reader) reportUnknownField(e entry, what string, names []string) {
	r.source.hide(e.value)
	message := fmt.Sprintf("%s has no field %q", what, e.name)
	meant := suggest.DidYouMean(e.name, names)
	if spelling := brokerSpellings[e.name]; meant == "" && slices.Contains(names, spelling) {
		meant = fmt.Sprintf("did you mean %q?", spelling)
	}
	switch {
	case meant != "":
		r.fail(e.key, message, meant)
	case strings.HasPrefix(e.name, "x-") && slices.Contains(names, "arguments"):
		r.fail(e.key, message, "put it under `arguments`")
	default:
		r.notice(e.key, message+", so Kubernetes refuses the manifest or drops the field; it is read without it", "")
	}
}

func (r *reader) noticeLostWildcard(e entry) {
	if e.name == "routingKey" && e.value.Value == "" && strings.HasPrefix(strings.TrimSpace(r.restOfLine(e.value)), "#") {
		r.notice(e.key, "an unquoted # starts a comment in YAML, so this key is empty", "if it is a wildcard, put it in quotes")
	}
}

// specValue refuses what the API server would, which converts nothing: "true" is no flag, and 1 is no text.
func (r *reader) specValue(e entry, field specField) *yaml.Node {
	switch field.shape {
	case tableShape:
		return r.specTable(e)
	case textsShape:
		for _, item := range r.items(e) {
			r.specValue(entry{"an entry of " + e.name, item, item}, specField{})
		}
		return e.value
	}
	text, ok := r.text(e)
	value := asKubernetesReads(e.value)
	isQuoted := value.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
	switch tag := value.ShortTag(); {
	case !ok:
	case field.shape == flagShape && tag != "!!bool":
		r.fail(e.value, fmt.Sprintf("%s must be true or false, not %q", e.name, text), fixIf(isQuoted, "write it without quotes"))
	case field.shape == integerShape && tag != "!!int":
		r.fail(e.value, fmt.Sprintf("%s must be a whole number, not %q", e.name, text), fixIf(isQuoted, "write it without quotes"))
	case field.shape == textShape && slices.Contains([]string{"!!bool", "!!int", "!!float"}, tag):
		r.fail(e.value, fmt.Sprintf("%s must be text, and Kubernetes does not read %s as text", e.name, text), "put it in quotes")
	case field.choices != nil && !slices.Contains(field.choices, text):
		r.fail(e.value, fmt.Sprintf("%s cannot be %q", e.name, text), suggest.OrList(text, field.choices))
	}
	return value
}

func fixIf(applies bool, fix string) string {
	if applies {
		return fix
	}
	return ""
}

func (r *reader) specTable(e entry) *yaml.Node {
	if e.value.Kind != yaml.MappingNode {
		r.fail(e.value, fmt.Sprintf("%s must be a mapping of `name: value`, and this is %s", e.name, describe(e.value)), mappingFix(e.value))
		return e.value
	}
	return r.specTableValue(e, 0)
}

// specTableValue returns a copy with no aliases, and with each single value as it reaches the broker.
func (r *reader) specTableValue(e entry, depth int) *yaml.Node {
	copied := *e.value
	copied.Content = nil
	switch {
	case depth > maxNesting:
		r.failTooDeep(e.key)
	case e.value.Kind == yaml.MappingNode:
		for _, item := range r.entries(e.value, e.name) {
			copied.Content = append(copied.Content, item.key, r.specTableValue(item, depth+1))
		}
	case e.value.Kind == yaml.SequenceNode:
		for _, item := range r.itemsOrOne(e.value) {
			copied.Content = append(copied.Content, r.specTableValue(entry{e.name, item, item}, depth+1))
		}
	default:
		return asKubernetesReads(e.value)
	}
	return &copied
}

// yaml11Flags are the words that kubectl reads as flags, since it follows YAML 1.1.
var yaml11Flags = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

// asKubernetesReads also writes 1.0 and 1e3 as whole numbers, which they become on their way through JSON.
func asKubernetesReads(node *yaml.Node) *yaml.Node {
	if node.Kind != yaml.ScalarNode || node.Style != 0 {
		return node
	}
	if flag, isFlag := yaml11Flags[node.Value]; isFlag {
		return plainAt(node, strconv.FormatBool(flag))
	}
	if floatLike.MatchString(node.Value) && !integerLike.MatchString(node.Value) {
		if number, err := strconv.ParseFloat(node.Value, 64); err == nil && number == math.Trunc(number) && math.Abs(number) < math.MaxInt64 {
			return plainAt(node, decimal(int64(number)))
		}
	}
	return node
}
