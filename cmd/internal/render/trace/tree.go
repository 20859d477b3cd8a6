// Package trace draws a trace as a tree, for a terminal.
package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/simulate"
)

// widestNesting is how far a tree may move to the right. In a trace that is deeper, steps
// that only follow one another stay in a column, and from this depth so does the largest branch.
const widestNesting = 10

// Run draws one run, with the elapsed time beside each step. It ends with the summary.
func Run(trace *simulate.Trace, palette display.Palette) string {
	t := newTree(trace, palette)
	for _, step := range trace.Steps {
		t.timeWidth = max(t.timeWidth, len(units.FormatDuration(step.AfterMillis)))
	}
	return t.draw()
}

// Exploration draws every fate. It has no times, since they depend on the way taken.
func Exploration(trace *simulate.Trace, palette display.Palette) string {
	t := newTree(trace, palette)
	t.exploring = true
	var seen []int
	for _, step := range trace.Steps {
		if step.Kind == simulate.StepSeen {
			seen = append(seen, step.SameAs)
		}
	}
	slices.Sort(seen)
	for i, id := range slices.Compact(seen) {
		t.labels[id] = fmt.Sprintf("[%d]", i+1)
	}
	return t.draw()
}

type tree struct {
	trace     *simulate.Trace
	palette   display.Palette
	exploring bool
	deep      bool
	timeWidth int
	// children and size, the number of steps in a subtree, are indexed by step ID.
	children [][]*simulate.Step
	size     []int
	labels   map[int]string
	text     strings.Builder
}

func newTree(trace *simulate.Trace, palette display.Palette) *tree {
	count := len(trace.Steps) + 1
	t := &tree{trace: trace, palette: palette, children: make([][]*simulate.Step, count), size: make([]int, count), labels: map[int]string{}}
	depth := make([]int, count)
	for i, step := range trace.Steps {
		depth[step.ID] = depth[step.Parent] + 1
		t.deep = t.deep || depth[step.ID] > widestNesting
		t.children[step.Parent] = append(t.children[step.Parent], &trace.Steps[i])
	}
	for _, step := range slices.Backward(trace.Steps) {
		t.size[step.ID]++
		t.size[step.Parent] += t.size[step.ID]
	}
	return t
}

func (t *tree) draw() string {
	t.branch(&t.trace.Steps[0], "", "", 0)
	t.text.WriteString("\n")
	for _, doubt := range t.trace.Uncertain {
		fmt.Fprintln(&t.text, t.palette.Yellow("uncertain:"), display.Text(doubt.Message))
	}
	fmt.Fprintln(&t.text, t.palette.Bold(display.Text(t.trace.Summary)))
	return t.text.String()
}

// branch draws the steps that follow one from another in a column, and then their branches.
// The first line starts with lead, and the others with indent.
func (t *tree) branch(step *simulate.Step, lead, indent string, depth int) {
	chain := []*simulate.Step{step}
	for t.deep && len(t.children[step.ID]) == 1 {
		step = t.children[step.ID][0]
		chain = append(chain, step)
	}
	t.chain(chain, lead, indent)

	children := t.children[step.ID]
	if depth >= widestNesting {
		slices.SortStableFunc(children, func(a, b *simulate.Step) int { return cmp.Compare(t.size[a.ID], t.size[b.ID]) })
	}
	for i, child := range children {
		switch {
		case i < len(children)-1:
			t.branch(child, indent+"├─ ", indent+"│  ", depth+1)
		case depth < widestNesting:
			t.branch(child, indent+"└─ ", indent+"   ", depth+1)
		default:
			t.branch(child, indent, indent, depth)
		}
	}
}

// chain draws a column of steps, with the repeats of a round folded into one line.
func (t *tree) chain(steps []*simulate.Step, lead, indent string) {
	const fewestFolded = 2
	entered := map[string]int{}
	for i := 0; i < len(steps); i++ {
		if step := steps[i]; step.Kind == simulate.StepQueue && !t.exploring {
			if earlier, again := entered[step.Where]; again {
				length := i - earlier
				if rounds := repeatedSteps(steps[earlier:], length) / length; rounds >= fewestFolded {
					i += rounds * length
					t.line(steps[i-1], indent, t.palette.Faint(fmt.Sprintf("... the last %d steps, %s more", length, display.Count(rounds, "time"))))
					clear(entered)
				}
			}
			entered[steps[i].Where] = i
		}
		t.line(steps[i], lead, t.describe(steps[i]))
		margin := indent
		if i == len(steps)-1 && len(t.children[steps[i].ID]) > 0 {
			margin += "│  "
		}
		for _, note := range steps[i].Notes {
			t.line(nil, margin, t.palette.Faint("note: "+display.Text(note)))
		}
		lead = indent
	}
}

// repeatedSteps counts the steps after the first round that equal the one a round earlier.
// The last step is never counted, so that something is left to draw.
func repeatedSteps(steps []*simulate.Step, length int) int {
	i := length
	for ; i < len(steps)-1; i++ {
		if a, b := steps[i], steps[i-length]; a.Kind != b.Kind || a.Where != b.Where || a.Text != b.Text {
			break
		}
	}
	return i - length
}

func (t *tree) line(step *simulate.Step, lead, text string) {
	if !t.exploring {
		var elapsed string
		if step != nil {
			elapsed = units.FormatDuration(step.AfterMillis)
		}
		t.text.WriteString(t.palette.Faint(fmt.Sprintf("%*s  ", t.timeWidth, elapsed)))
	}
	fmt.Fprintln(&t.text, lead+text)
}

func (t *tree) describe(step *simulate.Step) string {
	if step.Kind == simulate.StepSeen {
		return "as at " + t.labels[step.SameAs]
	}
	text := Heading(step, t.palette)
	if step.Kind == simulate.StepLeft {
		return text + " " + display.Text(step.Text)
	}
	if step.Parent > 0 && step.Vhost != t.trace.Steps[step.Parent-1].Vhost {
		text += " in vhost " + t.palette.Bold(display.Name(step.Vhost))
	}
	if label := t.labels[step.ID]; label != "" {
		text += " " + label
	}
	if step.Possible && !t.trace.Steps[max(step.Parent-1, 0)].Possible {
		text = t.palette.Yellow("perhaps ") + text
	}
	if step.Text == "" {
		return text
	}
	return text + ": " + display.Text(step.Text)
}

// Heading says what a step is, as in "queue orders".
func Heading(step *simulate.Step, p display.Palette) string {
	where := display.Name(step.Where)
	switch step.Kind {
	case simulate.StepExchange:
		if step.Where == "" {
			return p.Cyan("default exchange")
		}
		return "exchange " + p.Cyan(where)
	case simulate.StepDelay:
		return "released by " + p.Cyan(where)
	case simulate.StepQueue:
		return "queue " + p.Bold(where)
	case simulate.StepRequeue:
		return "requeued"
	case simulate.StepDeath:
		return p.Yellow(string(step.Reason))
	case simulate.StepAck:
		return p.Green("acknowledged")
	case simulate.StepRest:
		return p.Green("stays")
	case simulate.StepHeld:
		return p.Yellow("held back")
	case simulate.StepLost:
		return p.Red("LOST")
	case simulate.StepLoop:
		return p.Red("endless loop")
	case simulate.StepShovel:
		return "shovel " + p.Cyan(where)
	case simulate.StepFederation:
		return "federation upstream " + p.Cyan(where)
	case simulate.StepPutBack:
		return p.Yellow("put back")
	case simulate.StepLeft:
		return p.Green("leaves for")
	case simulate.StepPublish:
		return "publish"
	}
	return p.Yellow(string(step.Kind))
}
