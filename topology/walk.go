package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
)

const (
	// maxAliasedValues is how far one file may grow through what it writes once and uses often.
	maxAliasedValues = 1_000_000
	// maxNesting bounds tables within tables and merges within merges, which also ends cyclic aliases.
	maxNesting = 32
	// maxEntryName bounds the name in `name: value`, which each problem within the value repeats.
	maxEntryName = 4096
)

// reader walks the node tree of one file, YAML or JSON. It reports a mistake and
// carries on, so that one run lists them all.
type reader struct {
	*loader
	file   string
	source *sourceText
	// ownFormat is false for a definitions export, which has no variables.
	ownFormat bool
	// budget counts down the values that may still be visited.
	budget int
	// copies counts the values that the file's uses of templates have made.
	copies int
	// copiesInUse are those of the use that is being read.
	copiesInUse []*yaml.Node
	// objects counts those that the file has declared so far.
	objects int
}

// entry is one `name: value` of a mapping, with aliases followed.
type entry struct {
	name       string
	key, value *yaml.Node
}

func (r *reader) pos(node *yaml.Node) Position {
	if pos, elsewhere := r.places[node]; elsewhere {
		return pos
	}
	width := 1
	if node.Kind == yaml.ScalarNode {
		width = utf8.RuneCountInString(node.Value)
		if node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
			width += len(`""`)
		}
	}
	return Position{File: r.file, Line: node.Line, Column: node.Column, Width: width, text: r.source}
}

func (r *reader) fail(node *yaml.Node, message, fix string) {
	// Once the budget is spent everything reads as empty, which is not the user's mistake.
	if r.budget >= 0 {
		r.report(Problem{Rule: ruleSchema, Message: message, Fix: fix, Pos: r.pos(node)})
	}
	if len(r.problems) > maxProblems {
		r.budget = -1
	}
}

func (r *reader) notice(node *yaml.Node, message, fix string) {
	if len(r.notices) < maxProblems {
		r.notices = append(r.notices, Problem{Rule: ruleSchema, Message: message, Fix: fix, Pos: r.pos(node)})
	}
}

// spend reports whether the file may grow by that many more values.
func (r *reader) spend(node *yaml.Node, values int) bool {
	if r.budget >= 0 && r.budget < values {
		r.fail(node, fmt.Sprintf("aliases, templates, defaults, variables and keys add more than %d values to this file", maxAliasedValues), "repeat less, or split the file")
	}
	r.budget = max(r.budget-values, -1)
	return r.budget >= 0
}

// follow resolves an alias and checks the node's tag.
func (r *reader) follow(node *yaml.Node) *yaml.Node {
	at := node
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	r.spend(at, 1+len(node.Value)/bytesPerValue)
	if node.Style&yaml.TaggedStyle != 0 && !slices.Contains(knownTags, node.Tag) {
		r.fail(node, fmt.Sprintf("an unquoted ! starts a tag in YAML, and %s is not one that is used here", node.Tag), "put the value in single quotes")
	}
	return node
}

var knownTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!map", "!!seq", "!!null", "!!merge"}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

func describe(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "a mapping"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case isNull(node):
		return "empty"
	}
	return "a single value"
}

// entries lists a mapping, with `<<` merged and repeated names reported. Null is an empty mapping.
func (r *reader) entries(node *yaml.Node, what string) []entry {
	return r.entriesAtDepth(node, what, 0)
}

func (r *reader) entriesAtDepth(node *yaml.Node, what string, depth int) []entry {
	if isNull(node) || r.budget < 0 {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		r.fail(node, fmt.Sprintf("%s must be a mapping of `name: value`, and this is %s", what, describe(node)), mappingFix(node))
		return nil
	}
	set := entrySet{list: make([]entry, 0, len(node.Content)/2)}
	var merges []*yaml.Node
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, value := r.follow(node.Content[i]), r.follow(node.Content[i+1])
		if key.Tag == "!!merge" {
			merges = append(merges, r.itemsOrOne(value)...)
			continue
		}
		name, ok := r.text(entry{"a name in " + what, key, key})
		if len(name) > maxEntryName {
			r.fail(key, fmt.Sprintf("this name is over the limit of %d bytes", maxEntryName), "")
		}
		if !ok || len(name) > maxEntryName {
			continue
		}
		if first := set.add(entry{name, key, value}); first != nil && (r.ownFormat || !isCommentKey(name)) {
			r.reportTwice(fmt.Sprintf("%q in %s", name, what), r.pos(key), r.pos(first))
		}
	}
	for _, merge := range merges {
		if depth >= maxNesting {
			r.failTooDeep(node)
			break
		}
		// Own keys win, then the earliest merge.
		for _, merged := range r.entriesAtDepth(merge, "what << merges", depth+1) {
			set.add(merged)
		}
	}
	return set.list
}

// isCommentKey recognises how people comment JSON, often with the same key many times.
func isCommentKey(name string) bool {
	return strings.Trim(name, "/#_$") == "" || strings.Contains(strings.ToLower(name), "comment")
}

func mappingFix(node *yaml.Node) string {
	if node.Kind == yaml.SequenceNode {
		return "write each entry as `name: ...`, without a leading -"
	}
	if strings.Contains(node.Value, ":") {
		return "put a space after the colon"
	}
	return ""
}

func (r *reader) failTooDeep(node *yaml.Node) {
	r.fail(node, fmt.Sprintf("this nests more than %d levels deep, or an alias refers to itself", maxNesting), "")
	r.budget = -1
}

func (l *loader) reportTwice(what string, second, first Position) {
	problem := Problem{
		Rule: ruleSchema, Message: fmt.Sprintf("%s is declared twice, first at %s", what, first),
		Fix: "keep one of them", Pos: second, Related: first,
	}
	if first.use != nil && first.use != second.use {
		problem.Message = fmt.Sprintf("%s is declared twice, first by the use of template %q at %s", what, first.use.Template, first.use.Pos)
		if first.Compare(second) == 0 && first.use.Name != second.use.Name {
			problem.Fix = "put ${name} in its name, or move it out of the template"
		}
	}
	l.report(problem)
}

// entrySet keeps entries in order. Most mappings are tiny, so it builds an index only for large ones.
type entrySet struct {
	list  []entry
	index map[string]*yaml.Node
}

// add returns the key of an earlier entry of that name, which stays, or nil.
func (s *entrySet) add(e entry) *yaml.Node {
	const scanned = 16
	for _, earlier := range s.list[:min(len(s.list), scanned)] {
		if earlier.name == e.name {
			return earlier.key
		}
	}
	if len(s.list) >= scanned {
		if earlier := s.index[e.name]; earlier != nil {
			return earlier
		}
		if s.index == nil {
			s.index = make(map[string]*yaml.Node, cap(s.list))
		}
		s.index[e.name] = e.key
	}
	s.list = append(s.list, e)
	return nil
}

// fields are the known entries of one object.
type fields struct {
	list []entry
	// mistaken is true if something was reported, which may be why a required field is absent.
	mistaken bool
}

func (f fields) get(name string) (entry, bool) {
	for _, e := range f.list {
		if e.name == name {
			return e, true
		}
	}
	return entry{}, false
}

func (f fields) has(name string) bool {
	_, found := f.get(name)
	return found
}

// fields lists a mapping whose names must be among known.
func (r *reader) fields(node *yaml.Node, what string, known []string) fields {
	before := len(r.problems)
	list := r.keepKnown(r.entries(node, what), what, known)
	return fields{list, len(r.problems) > before}
}

func (r *reader) keepKnown(entries []entry, what string, known []string) []entry {
	var secret entry
	return slices.DeleteFunc(entries, func(e entry) bool {
		if slices.Contains(known, e.name) {
			secret = secretOrNone(e)
			return false
		}
		if secret.key != nil && secret.key.Line == e.key.Line && isNull(e.value) {
			r.hide(e.key)
			r.fail(secret.key, "a comma ends "+secret.name+" here", "put it in single quotes")
		} else if r.budget >= 0 {
			r.fail(e.key, fmt.Sprintf("%s has no setting %q", what, e.name), cmp.Or(misplacedFixes[[2]string{what, e.name}], unknownFieldFix(e.name, known)))
		}
		return true
	})
}

// misplacedFixes are for the settings that people expect an object to have, by object and setting.
var misplacedFixes = map[[2]string]string{
	{"a template", useSection}:      "a template cannot use another; use both in the document",
	{"a template", "defaults"}:      "its objects take the defaults of the document that uses it",
	{"an environment", useSection}:  "give the parameter a ${VARIABLE} and set that under `vars`, or change the object by its name",
	{"an environment", "vhost"}:     "write `vhost: shop-${STAGE}` in the document, and set STAGE under `vars`",
	{"an environment", "variables"}: `did you mean "vars"?`,
	{"a template", "parameters"}:    `did you mean "params"?`,
}

// brokerSpellings are the names that people bring along from the broker and from other tools.
var brokerSpellings = map[string]string{
	"routing_key": "key", "routing_keys": "keys", "key": "routing_key", "source": "exchange", "ttl": "message_ttl",
	"dead_letter_exchange": "dead_letter", "dead_letter_routing_key": "dead_letter", "dlx": "dead_letter",
	"args": "arguments", "queue_type": "type",
}

func unknownFieldFix(name string, known []string) string {
	plain := strings.ReplaceAll(strings.TrimPrefix(name, "x-"), "-", "_")
	for _, meant := range []string{plain, brokerSpellings[plain]} {
		if slices.Contains(known, meant) {
			return fmt.Sprintf("did you mean %q?", meant)
		}
	}
	switch {
	case len(name) == 3 && strings.Trim(name, "0123456789") == "":
		return "a comma ends a value here: write 1000 or 1_000"
	case strings.Contains(name, ":"):
		return "put a space after the colon"
	case strings.HasPrefix(name, "x-") && slices.Contains(known, "arguments"):
		return "put it under `arguments`"
	}
	return suggest.OrList(name, known)
}

// require reports a missing field at the object that lacks it.
func (r *reader) require(f fields, at *yaml.Node, what string, names ...string) {
	for _, name := range names {
		if !f.mistaken && !f.has(name) {
			r.fail(at, fmt.Sprintf("%s needs `%s`", what, name), "")
		}
	}
}

// items lists a sequence. Null is an empty one.
func (r *reader) items(e entry) []*yaml.Node {
	if isNull(e.value) {
		return nil
	}
	if e.value.Kind != yaml.SequenceNode {
		r.fail(e.value, fmt.Sprintf("%s must be a list, and this is %s", e.name, describe(e.value)), "start each entry with `- `, or put them in [ ]")
		return nil
	}
	return r.itemsOrOne(e.value)
}

// itemsOrOne lists a sequence, and takes anything else as a list of one.
func (r *reader) itemsOrOne(node *yaml.Node) []*yaml.Node {
	if r.budget < 0 {
		return nil
	}
	if node.Kind != yaml.SequenceNode {
		return []*yaml.Node{node}
	}
	items := make([]*yaml.Node, len(node.Content))
	for i, item := range node.Content {
		items[i] = r.follow(item)
	}
	return items
}
