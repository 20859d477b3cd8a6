package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/simulate"
)

const (
	// maxCommentBytes leaves a script some of GitHub's 65,536 characters for a heading of its own.
	maxCommentBytes = 60_000
	// maxListBytes is the share of each of the five lists, so that none crowds out the next.
	maxListBytes = 9_000
	// frameBytes covers the markup around one folded block, and the note that it was cut.
	frameBytes = 2*maxLineBytes + 300
)

// comment is Markdown under construction.
type comment struct{ strings.Builder }

func (c *comment) printf(format string, arguments ...any) { fmt.Fprintf(c, format, arguments...) }

// Markdown returns a plan as a pull-request comment: counts and hazards, then routing, then
// folded detail. It is at most 60,000 bytes, and says what it leaves out.
func Markdown(plan *apply.Plan, lintErrors []findings.Finding, lintWarnings ...findings.Finding) string {
	var c comment
	for _, fence := range plan.Fences {
		c.printf("**Vhost %s %s** %s\n\n", code(display.Name(fence.Vhost)), describeFence(fence), fenceAdvice)
	}
	c.verdict(plan, len(lintErrors))
	hazards := hazardsOf(plan)
	c.list("Hazards", len(hazards), seeJSON, func(i int) string { return hazards[i].markdown(plan) })
	c.list("Lint errors", len(lintErrors), "the log lists them all", func(i int) string { return lintItem(lintErrors[i]) })
	c.list(warningsTitle, len(lintWarnings), seeJSON, func(i int) string { return lintItem(lintWarnings[i]) })

	routes := routeLines(plan)
	c.list("Routing", len(routes), seeJSON, func(i int) string { return routes[i].markdown() })
	if len(routes) == 0 && couldReroute(plan) {
		c.printf("\n#### Routing\n\n%s\n", sameRouting)
	}
	settings := settingChanges(plan)
	c.list("Effective settings", len(settings), seeJSON, func(i int) string { return settings[i].markdown() })

	const unmanagedBytes = 5_000
	c.fold("Drift", "diff", c.Len()+unmanagedBytes+frameBytes, func(t Text) { t.Drift(plan) })
	c.fold(display.Count(len(plan.Changes), "change"), "diff", maxCommentBytes-unmanagedBytes, func(t Text) { t.Changes(plan) })
	c.fold(display.Count(len(plan.LeftOut), "change")+" left out", "text", maxCommentBytes-unmanagedBytes/2, func(t Text) { t.LeftOut(plan) })
	c.fold(display.Count(len(plan.Unmanaged), "unmanaged object"), "text", maxCommentBytes, func(t Text) { t.Unmanaged(plan) })
	return c.String()
}

func (c *comment) verdict(plan *apply.Plan, lintErrors int) {
	counts := cmp.Or(strings.ToLower(nothingSeen(plan)), "no changes")
	if len(plan.Changes) > 0 {
		counts = Counts(plan)
	}
	counts += gapsNote(plan)
	if plan.Cluster == nil {
		c.printf("### rmqtopo diff: %s\n", counts)
	} else {
		c.printf("### rmqtopo plan: %s\n\nCluster %s, RabbitMQ %s.\n", counts, code(display.Name(plan.Cluster.Name)), code(display.Name(plan.Cluster.Version)))
	}
	if losses := Losses(plan); losses != "" {
		c.printf("\n**Routing: %s.**\n", losses)
	}
	if drifted := Drifted(plan); drifted != "" {
		c.printf("\n**Drift: %s.**\n", drifted)
	}
	if lintErrors > 0 && len(plan.Changes) > 0 {
		c.printf("\n**Apply refuses this plan because of %s.**\n", display.Count(lintErrors, "lint error"))
	}
	switch flags, possible := hazard.FlagsFor(plan.Blockers(apply.Allowances{})); {
	case !possible:
		c.printf("\n**%s**\n", refusesAtAll)
	case flags != "":
		c.printf("\n**%s** %s\n", needsFlags, code(flags))
	}
}

// list writes as many items as its share allows.
func (c *comment) list(title string, count int, whereElse string, item func(i int) string) {
	if count == 0 {
		return
	}
	c.printf("\n#### %s\n\n", title)
	limit := c.Len() + maxListBytes
	for i := range count {
		line := item(i)
		if c.Len()+len(line) > limit {
			c.printf("- and %s more; %s\n", display.Number(count-i), prose(whereElse))
			return
		}
		c.printf("- %s\n", line)
	}
}

// fold writes a part of the text output as a folded code block, up to a size of the whole comment.
func (c *comment) fold(summary, language string, limit int, write func(Text)) {
	var text, kept strings.Builder
	write(Text{Out: &text})
	if text.Len() == 0 {
		return
	}
	lines := strings.Split(strings.TrimSpace(text.String()), "\n")
	for len(lines) > 0 {
		// A symbol in the first column is what colours a line.
		line := clip(strings.TrimPrefix(lines[0], "  ")) + "\n"
		if c.Len()+kept.Len()+len(line)+frameBytes > limit {
			break
		}
		kept.WriteString(line)
		lines = lines[1:]
	}
	fence := fenceFor(kept.String(), 3)
	c.printf("\n<details><summary>%s</summary>\n\n%s%s\n%s%s\n\n", summary, fence, language, kept.String(), fence)
	if len(lines) > 0 {
		c.printf("Cut to fit a comment: the text output has %s.\n\n", display.Count(len(lines), "more line"))
	}
	c.printf("</details>\n")
}

// hazardsOf puts refusals first, then data loss, then what needs another flag, then warnings.
func hazardsOf(plan *apply.Plan) (hazards []sharedHazard) {
	for _, changes := range group.By(plan.Changes, func(c *apply.Change) string { return c.Vhost }) {
		shared := sharedAmong(changes)
		for _, change := range changes {
			for _, h := range shared.othersOf(change) {
				hazards = append(hazards, sharedHazard{h, []*apply.Change{change}})
			}
		}
		hazards = append(hazards, shared...)
	}
	slices.SortStableFunc(hazards, func(a, b sharedHazard) int { return cmp.Compare(a.rank(), b.rank()) })
	return hazards
}

func (h sharedHazard) rank() int {
	switch {
	case !h.Blocks:
		return 3
	case h.Flag == "":
		return 0
	case h.Queue != "":
		return 1
	default:
		return 2
	}
}

func (h sharedHazard) markdown(plan *apply.Plan) string {
	label := "**Warning**"
	if h.Blocks && h.Flag == "" {
		label = "**Refused**"
	} else if h.Blocks {
		label = "**Needs** " + code(hazard.Spell(h.Hazard))
	}
	first := h.changes[0]
	subject := first.Subject()
	if len(h.changes) > 1 {
		subject = h.subjects()
	}
	return fmt.Sprintf("%s, %s %s: %s", label, verb(first), code(subject+inVhost(plan, first.Vhost)), prose(h.Message))
}

func lintItem(finding findings.Finding) string {
	place := finding.Rule
	if finding.Pos.File != "" {
		place = finding.Pos.String() + " " + place
	}
	item := code(place) + ": " + prose(finding.Message)
	for _, where := range finding.Where() {
		item += " (in " + prose(where) + ")"
	}
	return item
}

func (line routeLine) markdown() string {
	label := map[simulate.Effect]string{
		simulate.EffectLost: "**Lost:**", simulate.EffectUnroutable: "**Unroutable:**", simulate.EffectGained: "Gained:", "": "**Open:**",
	}[line.effect]
	text := label + " " + code(line.subject) + " " + prose(line.predicate)
	if line.exampleKey == "" {
		return text
	}
	clause := strings.TrimLeft(line.afterExample, ", ")
	separator := strings.TrimSuffix(line.afterExample, clause)
	return text + " " + code(line.exampleKey) + separator + prose(clause)
}

func (s settingChange) markdown() string {
	text := code(s.subject)
	for _, field := range s.fields {
		verb := map[apply.Action]string{apply.Create: "gains", apply.Update: "changes", apply.Delete: "**loses**"}[field.Action]
		text += "\n  - " + verb + " " + code(field.Text)
	}
	return text
}
