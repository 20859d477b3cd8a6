// Package plan shows plans, and what became of them, to people.
package plan

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/cmd/internal/paste"
	"github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

// maxListed bounds the lists that are only context. JSON output has them whole.
const maxListed = 20

// Text writes a plan's parts to a terminal or a log.
type Text struct {
	Out     io.Writer
	Palette display.Palette
	// Allowed are the flags in force, which turn a hazard that blocks into one that is allowed.
	Allowed apply.Allowances
	// Warnings are those of lint that the plan or the broker brings.
	Warnings findings.Report
}

func (t Text) printf(format string, arguments ...any) { fmt.Fprintf(t.Out, format, arguments...) }

// Symbol returns the mark of an action, as OpenTofu has it.
func Symbol(action apply.Action) string {
	return map[apply.Action]string{apply.Create: "+", apply.Update: "~", apply.Replace: "-/+", apply.Delete: "-"}[action]
}

func (t Text) symbol(action apply.Action, width int) string {
	symbol := fmt.Sprintf("%*s", width, Symbol(action))
	switch action {
	case apply.Create:
		return t.Palette.Green(symbol)
	case apply.Update:
		return t.Palette.Yellow(symbol)
	}
	return t.Palette.Red(symbol)
}

// Plan writes all the parts of a plan.
func (t Text) Plan(plan *apply.Plan) {
	t.Fences(plan)
	t.Changes(plan)
	t.Settings(plan)
	t.Routing(plan)
	t.Unmanaged(plan)
	t.LeftOut(plan)
	t.Drift(plan)
	t.lintWarnings()
	t.Summary(plan)
}

func (t Text) lintWarnings() {
	if len(t.Warnings.Findings) > 0 {
		t.printf("%s\n", t.Palette.Bold(warningsTitle))
		t.Warnings.Text(t.Out, t.Palette)
	}
}

const warningsTitle = "Lint warnings that this plan or the broker brings"

// Fences warns of each vhost that is shut.
func (t Text) Fences(plan *apply.Plan) {
	for _, fence := range plan.Fences {
		t.printf("%s\n%s\n\n", t.Palette.Red("Vhost "+display.Name(fence.Vhost)+" "+describeFence(fence)), fenceAdvice)
	}
}

func describeFence(fence apply.Fence) string {
	return "is SHUT: no client has been able to connect since " + fence.Since.UTC().Format(time.DateTime) + " UTC."
}

const fenceAdvice = "An apply with " + hazard.DisconnectFlag + " did that. Unless it is still running, run it again at once."

// Changes writes the changes with their fields and hazards, vhost by vhost. Routine ones
// that come in bulk are counted instead, and a hazard that many share comes once, after them.
func (t Text) Changes(plan *apply.Plan) {
	for _, changes := range group.By(plan.Changes, func(c *apply.Change) string { return c.Vhost }) {
		t.printf("%s\n", t.Palette.Bold("Vhost "+display.Name(changes[0].Vhost)))
		bulk, shared := bulkOf(changes), sharedAmong(changes)
		for _, change := range changes {
			if batch := bulk[batchOf(change)]; batch == nil {
				t.change(change, shared)
			} else if batch[0] == change {
				t.printf("%s %s\n", t.symbol(change.Action, 3), describeBatch(batch))
			}
		}
		t.shared(shared)
		t.printf("\n")
	}
}

func (t Text) shared(shared sharedHazards) {
	for _, alike := range group.By(shared, sharedHazard.subjects) {
		t.printf("\n    %s\n", t.Palette.Bold("Each of "+alike[0].subjects()))
		for _, h := range alike {
			t.printf("      %s\n", t.Hazard(h.Hazard))
		}
	}
}

func (t Text) change(change *apply.Change, shared sharedHazards) {
	t.printf("%s %s%s\n", t.symbol(change.Action, 3), change.Subject(), t.Palette.Faint(Traits(change)))
	for _, line := range FieldLines(change) {
		t.printf("      %s %s\n", t.symbol(line.Action, 1), line.Text)
	}
	for _, h := range shared.othersOf(change) {
		t.printf("      %s\n", t.Hazard(h))
	}
	if p := change.PolicyInstead; p != nil {
		t.printf("      %s\n", t.Palette.Faint("To make it in place, leave the "+string(change.Kind)+" as it was, and add:"))
		t.pasted(paste.PolicyYAML(&topology.Policy{Name: p.Name, Pattern: p.Pattern, ApplyTo: p.ApplyTo, Priority: p.Priority, Definition: p.Definition}))
	}
}

// Hazard gives one line, with the flag that it needs.
func (t Text) Hazard(h apply.Hazard) string {
	message := display.Text(h.Message)
	switch {
	case !h.Blocks:
		return t.Palette.Yellow("! warning:") + " " + message
	case h.Flag == "":
		return t.Palette.Red("! refused:") + " " + message
	case hazard.Permits(t.Allowed, h):
		return t.Palette.Yellow("! allowed by "+hazard.AllowedBy(t.Allowed, h)+":") + " " + message
	}
	return t.Palette.Red("! needs "+hazard.Spell(h)+":") + " " + message
}

// Unmanaged lists what the plan leaves alone: everything that pruning spares, and some of the rest.
func (t Text) Unmanaged(plan *apply.Plan) {
	if len(plan.Unmanaged) == 0 {
		return
	}
	t.printf("%s\n", t.Palette.Bold("Unmanaged, and left alone"))
	plain := 0
	for _, object := range plan.Unmanaged {
		line := nameInPlan(plan, object.Kind, object.Name, object.Vhost)
		if object.Spared != "" {
			t.printf("    %s: %s\n", line, object.Spared)
			continue
		}
		plain++
		if plain <= maxListed {
			t.printf("    %s\n", line)
		}
	}
	t.rest(plain)
	t.printf("\n")
}

// LeftOut lists the changes that the targets pass over.
func (t Text) LeftOut(plan *apply.Plan) {
	if len(plan.LeftOut) == 0 {
		return
	}
	t.printf("%s\n", t.Palette.Bold("Left out by --target"))
	for _, change := range plan.LeftOut[:min(len(plan.LeftOut), maxListed)] {
		t.printf("%3s %s\n", Symbol(change.Action), nameInPlan(plan, change.Kind, change.Name, change.Vhost))
	}
	t.rest(len(plan.LeftOut))
	t.printf("\n")
}

func (t Text) rest(total int) {
	if total > maxListed {
		t.printf("    and %s more; %s\n", display.Number(total-maxListed), seeJSON)
	}
}

func nameInPlan(plan *apply.Plan, kind topology.Kind, name, vhost string) string {
	if kind == topology.KindUser { // It belongs to the cluster.
		return display.Object(kind, name)
	}
	return display.Object(kind, name) + inVhost(plan, vhost)
}

func inVhost(plan *apply.Plan, vhost string) string {
	if len(plan.Vhosts) < 2 {
		return ""
	}
	return " in vhost " + display.Name(vhost)
}

// Summary writes the counts, and what an apply would need.
func (t Text) Summary(plan *apply.Plan) {
	if drifted := Drifted(plan); drifted != "" {
		t.printf("%s\n", t.Palette.Yellow("Drift: "+drifted+"."))
	}
	if len(plan.Changes) == 0 {
		t.printf("%s\n", t.Palette.Bold(cmp.Or(nothingSeen(plan), "No changes")+gapsNote(plan)+"."))
		return
	}
	t.printf("%s\n", t.Palette.Bold("Plan: "+Counts(plan)+gapsNote(plan)+"."))
	if losses := Losses(plan); losses != "" {
		t.printf("%s\n", t.Palette.Red("Routing: "+losses+"."))
	}
	switch flags, possible := hazard.FlagsFor(plan.Blockers(t.Allowed)); {
	case !possible:
		t.printf("%s\n", refusesAtAll)
	case flags != "":
		t.printf("%s %s\n", needsFlags, flags)
	}
}

// nothingSeen is "" unless kinds are unchecked. A script that looks for the usual words must not find them then.
func nothingSeen(plan *apply.Plan) string {
	if len(plan.Unchecked) == 0 {
		return ""
	}
	return "Nothing differs"
}

// gapsNote follows the counts, and says what they do not cover.
func gapsNote(plan *apply.Plan) (note string) {
	if len(plan.Unchecked) > 0 {
		note = " in what this account may read; NOT CHECKED: " + display.Kinds(plan.Unchecked)
	}
	if len(plan.LeftOut) > 0 {
		note += "; --target leaves out " + display.Count(len(plan.LeftOut), "change")
	}
	return note
}

// Counts reads "2 to create, 0 to update, 1 to replace, 0 to delete".
func Counts(plan *apply.Plan) string {
	counts := map[apply.Action]int{}
	for _, change := range plan.Changes {
		counts[change.Action]++
	}
	return fmt.Sprintf("%s to create, %s to update, %s to replace, %s to delete", display.Number(counts[apply.Create]),
		display.Number(counts[apply.Update]), display.Number(counts[apply.Replace]), display.Number(counts[apply.Delete]))
}

const (
	needsFlags   = "Apply needs"
	refusesAtAll = "Apply refuses this plan, whatever its flags."
)
