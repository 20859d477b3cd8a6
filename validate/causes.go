package validate

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

// cause is a value at fault, which defaults, aliases and policies share among objects.
type cause struct {
	pos          topology.Position
	message, fix string
}

// named reads "queue a", or "queues a and b".
func named(subjects []subject) string {
	var byKind group.Groups[topology.Kind, subject]
	for _, s := range subjects {
		byKind.Add(s.kind, s)
	}
	text := ""
	for i, kind := range byKind.Keys {
		if i > 0 {
			text += " and "
		}
		names := group.Names(byKind.Members[kind], func(s subject) string { return s.name })
		if kind == topology.KindBinding {
			text += "binding " + names[0]
		} else {
			text += display.Objects(kind, names)
		}
	}
	return text
}

// namesAfterFirst names the subjects after the first, as [Finding.Also] has them.
func namesAfterFirst(subjects []subject) []string {
	sameKind := slices.DeleteFunc(slices.Clone(subjects), func(s subject) bool { return s.kind != subjects[0].kind })
	return group.Names(sameKind, func(s subject) string { return s.name })[1:]
}

// blame adds an object to a cause, unless the rule is silenced for it or the value is refused anyway.
func (p *pass) blame(causes *group.Groups[cause, subject], c cause, s subject) {
	if !p.silenced(s) && !p.resultOf(settingInvalid).refused[c.pos] {
		causes.Add(c, s)
	}
}

func (p *pass) reportCauses(causes group.Groups[cause, subject]) {
	p.reportCausesAs(p.rule.Severity, causes)
}

func (p *pass) reportCausesAs(severity Severity, causes group.Groups[cause, subject]) {
	for _, c := range causes.Keys {
		subjects := causes.Members[c]
		p.report(subjects[0], Finding{Severity: severity, Pos: c.pos, Also: namesAfterFirst(subjects), Message: named(subjects) + ": " + c.message, Fix: c.fix})
	}
}
