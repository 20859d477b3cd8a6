package routing

import (
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/topology"
)

// HeaderRule is what a binding on a headers exchange asks of a message.
type HeaderRule struct {
	// Any is true if one condition is enough. With no conditions, all matches
	// everything and any nothing.
	Any bool
	// Conditions are in order of name. Skipped are those that the binding's x-match passes over.
	Conditions, Skipped []HeaderCondition
}

// HeaderCondition asks for a header with that value, or if Value is nil, with any value.
type HeaderCondition struct {
	Name  string
	Value any
}

// NewHeaderRule reads a binding's arguments.
func NewHeaderRule(arguments topology.Table) HeaderRule {
	mode, _ := arguments[facts.MatchArgument].(string)
	anyCondition, withX := facts.ReadMatchMode(mode)
	rule := HeaderRule{Any: anyCondition}
	for _, name := range arguments.Keys() {
		if name == facts.MatchArgument {
			continue
		}
		if condition := (HeaderCondition{name, arguments[name]}); withX || !strings.HasPrefix(name, "x-") {
			rule.Conditions = append(rule.Conditions, condition)
		} else {
			rule.Skipped = append(rule.Skipped, condition)
		}
	}
	return rule
}

// Holds reports whether the headers meet the condition.
func (c HeaderCondition) Holds(headers topology.Table) bool {
	value, present := headers[c.Name]
	return present && (c.Value == nil || topology.EqualValues(c.Value, value))
}

func (r HeaderRule) matches(headers topology.Table) bool {
	for _, condition := range r.Conditions {
		if condition.Holds(headers) == r.Any {
			return r.Any
		}
	}
	return !r.Any
}

// ReadsDeathMarks reports whether any binding of the vhost may route on the headers that dead-lettering writes.
func ReadsDeathMarks(vhost *topology.Vhost) bool {
	return slices.ContainsFunc(vhost.Bindings, func(binding *topology.Binding) bool {
		return len(binding.Arguments) > 0 && slices.ContainsFunc(NewHeaderRule(binding.Arguments).Conditions,
			func(condition HeaderCondition) bool { return facts.IsDeathMark(condition.Name) })
	})
}
