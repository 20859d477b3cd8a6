// Package validate finds the ways in which a topology loses or misroutes messages, and
// the settings that the broker would refuse or ignore.
//
// [Check] runs every rule on one vhost. [Rules] lists the rules with their documentation.
// Nothing here prints or opens a connection.
package validate

import (
	"cmp"
	"slices"
	"sync"

	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Severity says how much a finding matters.
type Severity string

// The severities, from the highest.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
)

// AtLeast reports whether s matters as much as other, or more.
func (s Severity) AtLeast(other Severity) bool {
	ascending := []Severity{Info, Warning, Error}
	return slices.Index(ascending, s) >= slices.Index(ascending, other)
}

// Finding is one fault.
type Finding struct {
	Rule     string
	Severity Severity
	// Message says what is wrong and what follows from it.
	Message string
	// Fix says what to change.
	Fix string
	Pos topology.Position
	// Related is a second place that takes part, or zero.
	Related topology.Position
	// Vhost, Kind and Name identify the object at fault.
	Vhost string
	Kind  topology.Kind
	Name  string
	// Also names the other objects of that kind that have the fault from the same cause.
	Also []string
	// Witness holds the arguments that, after `rmqtopo simulate FILE`, show the fault.
	Witness []string
}

// Options adjust a check. The zero value runs every rule.
type Options struct {
	// Ignore names rules that are not run. [FindRule] tells whether a name is one.
	Ignore []string
}

// Check returns the findings on one vhost, by position. It honours the vhost's
// lint.rules and each object's lint_ignore, and reports an unknown rule name in either.
func Check(vhost *topology.Resolved, options Options) []Finding {
	p := &pass{Resolved: vhost, simulator: simulate.New(vhost)}
	p.survey = sync.OnceValue(p.simulator.Survey)
	isOff := func(rule Rule) bool {
		return slices.Contains(options.Ignore, rule.Name) || vhost.Vhost.LintRules[rule.Name] == "off"
	}
	routing := slices.DeleteFunc(routingRules(), isOff)
	if len(routing) > 0 {
		go p.survey() // beside the other rules; the first routing rule waits for it
	}
	p.checkRuleNames()
	for _, rule := range slices.DeleteFunc(slices.Concat(localRules(), []Rule{undeclaredReference}, routing), isOff) {
		p.rule = rule
		rule.check(p)
	}
	slices.SortStableFunc(p.findings, func(a, b Finding) int {
		return cmp.Or(a.Pos.Compare(b.Pos), cmp.Compare(a.Rule, b.Rule))
	})
	// A value that comes from defaults or an alias is met once for each object that has it.
	return slices.CompactFunc(p.findings, func(a, b Finding) bool {
		return a.Pos == b.Pos && a.Rule == b.Rule && a.Message == b.Message
	})
}

// FromProblems gives the problems of a file that cannot be read as findings, of rule syntax or schema.
func FromProblems(problems []topology.Problem) []Finding {
	findings := make([]Finding, len(problems))
	for i, p := range problems {
		findings[i] = Finding{Rule: p.Rule, Severity: Error, Message: p.Message, Fix: p.Fix, Pos: p.Pos, Related: p.Related}
	}
	return findings
}
