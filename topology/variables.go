package topology

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
)

var (
	variableForm = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)(:-[^{}]*)?\}`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

const variableNameFix = "use letters, digits and _, with no digit first"

func isInVariableName(c rune) bool {
	return c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

// expand replaces ${NAME} and ${NAME:-default} within one scalar. Values are not expanded again.
func (r *reader) expand(node *yaml.Node) (string, bool) {
	if !r.ownFormat || !strings.Contains(node.Value, "${") {
		return node.Value, true
	}
	return r.expandWith(node, r.variable)
}

// escapeVariables gives the form that expands to that text.
func escapeVariables(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// expandWith takes a function that reports the references for which it has no value.
func (r *reader) expandWith(node *yaml.Node, valueOf func(node *yaml.Node, name, fallback string) (string, bool)) (string, bool) {
	text := node.Value
	var expanded strings.Builder
	ok := true
	for {
		start := strings.Index(text, "${")
		if start < 0 {
			return expanded.String() + text, ok
		}
		if start > 0 && text[start-1] == '$' {
			expanded.WriteString(text[:start] + "{")
			text = text[start+len("${"):]
			continue
		}
		reference := variableForm.FindStringSubmatch(text[start:])
		if reference == nil {
			r.fail(node, "this ${ does not start ${NAME} or ${NAME:-default}", "write $${ for a literal ${")
			return "", false
		}
		value, found := valueOf(node, reference[1], reference[2])
		ok = ok && found
		if !r.spend(node, len(value)/bytesPerValue) {
			return "", false
		}
		expanded.WriteString(text[:start] + value)
		text = text[start+len(reference[0]):]
	}
}

func (r *reader) variable(node *yaml.Node, name, fallback string) (string, bool) {
	if value := r.lookUp(name); value != "" {
		return value, true
	}
	value, found := strings.CutPrefix(fallback, ":-")
	if !found {
		r.fail(node, fmt.Sprintf("variable %s is unset or empty", name), r.unsetVariableFix(node, name))
	}
	return value, found
}

func (l *loader) lookUp(name string) string {
	l.usedVariables[name] = true
	value, overridden := l.options.Overrides[name]
	if own, found := l.environment.variables[name]; found && !overridden {
		return own
	}
	if !overridden && l.options.Variable != nil {
		value = l.options.Variable(name)
	}
	if value != "" {
		l.givenVariables[name] = true
	}
	return value
}

// unwritten stands for the value of a variable that comes from outside the input.
const unwritten = "\x00"

// writtenForm is a value as whoever reads the input knows it: with the defaults of its variables, and
// the values that the environment gives them.
func (r *reader) writtenForm(node *yaml.Node) string {
	if !r.ownFormat {
		return node.Value
	}
	text, _ := r.expandWith(node, func(_ *yaml.Node, name, fallback string) (string, bool) {
		return cmp.Or(r.environment.writtenVariables[name], strings.TrimPrefix(fallback, ":-"), unwritten), true
	})
	return text
}

func (r *reader) unsetVariableFix(node *yaml.Node, name string) string {
	where := "set it in the environment"
	if r.options.Environment != "" {
		where = "set it under the environment's `vars`"
	}
	fix := fmt.Sprintf("pass --var %[1]s=VALUE, %[2]s, or write ${%[1]s:-default}", name, where)
	use := r.pos(node).use
	if use == nil {
		return fix
	}
	parameters := append(r.templates[use.Template].parameterNames(), nameParameter)
	if slices.Contains(parameters, name) {
		return "list that parameter before this one"
	}
	return cmp.Or(suggest.DidYouMean(name, parameters), "list it under the template's `params`, "+fix)
}
