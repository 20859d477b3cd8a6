package topology

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
)

// text reads a scalar as it was typed, so that 010 and 1.10 stay what they look like.
func (r *reader) text(e entry) (string, bool) {
	switch {
	case e.value.Kind != yaml.ScalarNode:
		r.fail(e.value, fmt.Sprintf("%s must be a single value, and this is %s", e.name, describe(e.value)), "")
		return "", false
	case isNull(e.value):
		r.failNull(e)
		return "", false
	case e.value.Style == 0 && inCurlyQuotes(e.value.Value):
		r.fail(e.value, "these are typographic quotes, which YAML reads as part of the text", "type straight quotes in their place, or around them if they are meant")
		return "", false
	}
	return r.expand(e.value)
}

func inCurlyQuotes(text string) bool {
	return strings.HasPrefix(text, "“") && strings.HasSuffix(text, "”") || strings.HasPrefix(text, "‘") && strings.HasSuffix(text, "’")
}

func (r *reader) failNull(e entry) {
	at := e.value
	switch rest := r.restOfLine(at); {
	case at.Value != "":
		r.fail(at, fmt.Sprintf("%s has no value, because %s means nothing in YAML", e.name, at.Value), fmt.Sprintf("write '%s' if you mean that text", at.Value))
	case strings.HasPrefix(strings.TrimSpace(rest), "#"):
		pos := r.pos(at)
		pos.Column += strings.Index(rest, "#")
		pos.Width = len([]rune(strings.Fields(rest)[0]))
		r.report(Problem{
			Rule: ruleSchema, Message: e.name + " has no value, because an unquoted # starts a comment in YAML",
			Fix: fmt.Sprintf("give it a value: write '%s' in quotes if you mean that, or \"\" for the empty text", strings.Fields(rest)[0]), Pos: pos,
		})
	case at.Anchor != "":
		r.fail(at, e.name+" has no value, because an unquoted & starts an anchor in YAML", "put the value in single quotes")
	default:
		r.fail(e.key, e.name+" has no value", `give one, or "" for the empty text`)
	}
}

// restOfLine gives what follows the node's place, as far as a key can reach.
func (r *reader) restOfLine(node *yaml.Node) string {
	line := r.pos(node).text.characters(node.Line, false)
	line = line[min(max(node.Column-1, 0), len(line)):]
	return string(line[:min(len(line), facts.MaxNameBytes)])
}

// name is text for callers to whom a mistake, once reported, makes no difference.
func (r *reader) name(e entry) string {
	text, _ := r.text(e)
	return text
}

// routingKey warns where a # that was meant as a wildcard has become a comment.
func (r *reader) routingKey(e entry) string {
	if comment := e.value.LineComment; e.value.Style == 0 && !isNull(e.value) && (comment == "#" || strings.HasPrefix(comment, "#.") || strings.HasPrefix(comment, "#,")) {
		r.notice(e.value, fmt.Sprintf("the %s after this key is a comment, so the key is %q", comment, e.value.Value), "if it is a wildcard, put it in quotes")
	}
	return r.name(e)
}

// listItems lists names or keys, and takes a single one as a list of one. It refuses the
// slips by which YAML reads several as one text, which would then match nothing.
func (r *reader) listItems(e entry) []*yaml.Node {
	if one := e.value; one.Style == 0 && strings.ContainsAny(one.Value, ", ") && !strings.Contains(one.Value, "${") {
		r.fail(one, fmt.Sprintf("%s must be a list, and this is the one text %q", e.name, one.Value), "write [a, b], or put it in quotes if it is one")
	}
	items := r.itemsOrOne(e.value)
	for _, item := range items {
		if first, _, joined := strings.Cut(item.Value, " - "); joined && item.Style == 0 && strings.TrimSpace(r.restOfLine(item)) == first {
			r.fail(item, "the next entry is indented further, so YAML reads it as more of this one", "line the - signs up")
		}
	}
	return items
}

// texts reads a list, which is then never nil, and records each entry's place in d.
func (r *reader) texts(e entry, d *Declaration) []string {
	list := []string{}
	d.mark(e.name, "", r.pos(e.key))
	for _, item := range r.listItems(e) {
		if text, ok := r.text(entry{e.name, item, item}); ok {
			list = append(list, text)
			d.mark(e.name, text, r.pos(item))
		}
	}
	return list
}

func (r *reader) boolean(e entry) bool {
	text, ok := r.text(e)
	if ok && !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false") {
		r.fail(e.value, fmt.Sprintf("%s must be true or false, not %q", e.name, text), "")
	}
	return strings.EqualFold(text, "true")
}

// optsOut reports whether a setting is `false`. In quotes that is a name, unless a
// variable gave it: within {} a variable cannot be written without them.
func (r *reader) optsOut(e entry) bool {
	if e.value.Kind != yaml.ScalarNode || e.value.Tag != "!!bool" && !strings.HasPrefix(e.value.Value, "${") {
		return false
	}
	text, _ := r.expand(e.value)
	return strings.EqualFold(text, "false")
}

// choice reads one of a closed set, in any letter case.
func (r *reader) choice(e entry, choices ...string) string {
	text, ok := r.text(e)
	if lower := strings.ToLower(text); slices.Contains(choices, lower) {
		return lower
	}
	if ok {
		r.fail(e.value, fmt.Sprintf("%s cannot be %q", e.name, text), suggest.OrList(text, choices))
	}
	return ""
}

func (r *reader) parsed(e entry, parse func(string) (int64, error), fix string) int64 {
	text, ok := r.text(e)
	if !ok {
		return 0
	}
	number, err := parse(strings.TrimSpace(text))
	if err != nil {
		r.fail(e.value, fmt.Sprintf("%s cannot be %q: %v", e.name, text, err), fix)
	}
	return number
}

func (r *reader) integer(e entry) int64 {
	return r.parsed(e, units.ParseInteger, "write plain digits, as in 1000")
}

func (r *reader) duration(e entry) int64 {
	return r.parsed(e, units.ParseDuration, "write it as in 500ms, 60s, 5m, 1h30m or 7d")
}

func (r *reader) size(e entry) int64 {
	return r.parsed(e, units.ParseSize, "write it as in 65536, 10MB or 1GiB")
}

// notNegative checks a number that only rmqtopo uses. The broker's own ranges are refusals.
func (r *reader) notNegative(e entry, number int64) *int64 {
	if number < 0 {
		r.fail(e.value, e.name+" cannot be negative", "")
	}
	return &number
}

// table reads typed values, and records each name's place in d under field.
func (r *reader) table(e entry, d *Declaration, field string) Table {
	// Old exports write an empty table as [].
	if e.value.Kind == yaml.SequenceNode && len(e.value.Content) == 0 {
		return nil
	}
	entries := r.entries(e.value, e.name)
	if len(entries) == 0 {
		return nil
	}
	table := make(Table, len(entries))
	for _, item := range entries {
		table[item.name] = r.tableValue(item, 1)
		d.mark(field, item.name, r.pos(item.key))
	}
	return table
}

func (r *reader) tableValue(e entry, depth int) any {
	if depth > maxNesting {
		r.failTooDeep(e.key)
		return nil
	}
	switch e.value.Kind {
	case yaml.MappingNode:
		table := Table{}
		for _, item := range r.entries(e.value, e.name) {
			table[item.name] = r.tableValue(item, depth+1)
		}
		return table
	case yaml.SequenceNode:
		list := []any{}
		for _, item := range r.itemsOrOne(e.value) {
			list = append(list, r.tableValue(entry{e.name, item, item}, depth+1))
		}
		return list
	}
	if isNull(e.value) && !r.ownFormat {
		return nil // an export may hold one, which is for the broker to refuse
	}
	text, ok := r.text(e)
	tagged := e.value.Style&yaml.TaggedStyle != 0
	if !ok || tagged && e.value.Tag == "!!str" || !tagged && e.value.Style != 0 {
		return text
	}
	value := r.plainValue(e, text)
	if whole, isInteger := value.(int64); isInteger && tagged && e.value.Tag == "!!float" {
		return float64(whole)
	}
	return value
}

var (
	integerLike = regexp.MustCompile(`^[-+]?(\d[\d_]*|0x[\da-fA-F_]+|0o[0-7_]+|0b[01_]+)$`)
	floatLike   = regexp.MustCompile(`^[-+]?(\d+\.\d*|\.\d+|\d+)([eE][-+]?\d+)?$`)
)

// plainValue types an unquoted scalar. It refuses numbers that YAML readers disagree about.
func (r *reader) plainValue(e entry, text string) any {
	var value any
	var err error
	switch {
	case strings.EqualFold(text, "true"), strings.EqualFold(text, "false"):
		return strings.EqualFold(text, "true")
	case text == "" || !strings.ContainsRune("+-.0123456789", rune(text[0])):
		return text
	case integerLike.MatchString(text):
		value, err = units.ParseInteger(text)
	case floatLike.MatchString(text):
		value, err = strconv.ParseFloat(text, 64)
		err = errors.Unwrap(err) // the cause, without the name of the function
	default:
		return text
	}
	if err != nil {
		r.fail(e.value, fmt.Sprintf("%s cannot be the number %s: %v", e.name, text, err), "write a plain decimal number, or put it in quotes if it is text")
	}
	return value
}
