package topology

import (
	"fmt"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

var variableForm = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)(:-[^{}]*)?\}`)

// expand replaces ${NAME} and ${NAME:-default} within one scalar. Values are not expanded again.
func (r *reader) expand(node *yaml.Node) (string, bool) {
	text := node.Value
	if !r.ownFormat || !strings.Contains(text, "${") {
		return text, true
	}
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
		value, found := r.variable(reference[1], reference[2])
		if !found {
			r.fail(node, fmt.Sprintf("variable %s is unset or empty", reference[1]),
				fmt.Sprintf("pass --var %[1]s=VALUE, set it in the environment, or write ${%[1]s:-default}", reference[1]))
			ok = false
		}
		if !r.spend(node, len(value)/bytesPerValue) {
			return "", false
		}
		expanded.WriteString(text[:start] + value)
		text = text[start+len(reference[0]):]
	}
}

func (r *reader) variable(name, fallback string) (string, bool) {
	if r.options.Variable != nil {
		if value := r.options.Variable(name); value != "" {
			return value, true
		}
	}
	return strings.CutPrefix(fallback, ":-")
}
