package simulate

import (
	"strings"

	"github.com/rmqtopo/rmqtopo/topology"
)

// headerRule is what a binding on a headers exchange asks of a message.
type headerRule struct {
	// any is true if one condition is enough. With no conditions, all matches
	// everything and any nothing.
	any bool
	// conditions are in order of name, without those that x-match skips.
	conditions []headerCondition
}

// headerCondition asks for a header with that value, or if value is nil, with any value.
type headerCondition struct {
	name  string
	value any
}

func newHeaderRule(arguments topology.Table) headerRule {
	mode, _ := arguments["x-match"].(string)
	mode, withX := strings.CutSuffix(mode, "-with-x")
	rule := headerRule{any: mode == "any"}
	for _, name := range arguments.Keys() {
		if name != "x-match" && (withX || !strings.HasPrefix(name, "x-")) {
			rule.conditions = append(rule.conditions, headerCondition{name, arguments[name]})
		}
	}
	return rule
}

func (c headerCondition) holds(headers topology.Table) bool {
	value, present := headers[c.name]
	return present && (c.value == nil || topology.EqualValues(c.value, value))
}

func (r headerRule) matches(headers topology.Table) bool {
	for _, condition := range r.conditions {
		if condition.holds(headers) == r.any {
			return r.any
		}
	}
	return !r.any
}

// isDeathHeader reports whether the broker sets this header when it dead-letters.
func isDeathHeader(name string) bool {
	return strings.HasPrefix(name, "x-first-death-") || strings.HasPrefix(name, "x-last-death-")
}

// extraKeys returns the routing keys in a CC or BCC header. The broker refuses a publish
// in which the header is not an array, and skips entries that are not strings.
func extraKeys(headers topology.Table, name string) (keys []string, valid bool) {
	value, present := headers[name]
	entries, isArray := value.([]any)
	for _, entry := range entries {
		if key, ok := entry.(string); ok {
			keys = append(keys, key)
		}
	}
	return keys, isArray || !present
}
