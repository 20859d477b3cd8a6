// Package validate finds the ways in which a topology loses or misroutes messages, and
// the settings that the broker would refuse or ignore.
//
// [Check] runs every rule on one vhost. [Rules] lists the rules with their documentation.
// Nothing here prints or opens a connection.
package validate

import (
	"cmp"
	"slices"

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
	// They start with --vhost=NAME if the message is published in another vhost than the finding's.
	Witness []string
	// Unasked says that the object is one that [topology.Declaration].Unasked marks.
	Unasked bool
}

// Options adjust a check. The zero value runs every rule.
type Options struct {
	// Ignore names rules that are not run. [FindRule] tells whether a name is one.
	Ignore []string
}

// Check returns the findings on one vhost, by position. It honours the vhost's
// lint.rules and each object's lint_ignore, and reports an unknown rule name in either.
// Links and users are looked for in the vhost's [topology.Resolved.Peers] too.
func Check(vhost *topology.Resolved, options Options) []Finding {
	a := newAnalysis(vhost, options)
	if slices.ContainsFunc(routingRules(), func(rule Rule) bool { return !a.isOff(rule) }) {
		go a.survey()
	}
	// The rules that need no survey run while it is under way.
	return a.check(slices.Concat(localRules(), []Rule{undeclaredReference}, routingRules()))
}

func (a *analysis) check(rules []Rule) []Finding {
	names := &pass{analysis: a}
	names.checkRuleNames()
	findings := names.findings
	for _, rule := range rules {
		findings = append(findings, a.resultOf(rule).findings...)
	}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(a.Pos.Compare(b.Pos), cmp.Compare(a.Rule, b.Rule))
	})
	// A value that comes from defaults or an alias is met once for each object that has it.
	return slices.CompactFunc(findings, func(a, b Finding) bool {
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
