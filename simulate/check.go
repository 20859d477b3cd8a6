package simulate

import (
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/topology"
)

// TestResult is the verdict on one routing test.
type TestResult struct {
	Test *topology.Test
	// Err is set, and Trace is nil, if the test could not be run.
	Err        error
	Trace      *Trace
	Mismatches []Mismatch
}

// Passed reports whether the test ran and met every expectation.
func (r TestResult) Passed() bool { return r.Err == nil && len(r.Mismatches) == 0 }

// Mismatch is an expectation that was not met.
type Mismatch struct {
	// Field is queues, routed, publish, reason or after.
	Field    string `json:"field"`
	Expected string `json:"expected"`
	Got      string `json:"got"`
}

// Test runs a routing test, which need not be one of this vhost's own. Near misses are
// costly to find, so only the trace of a failure has them.
func (s *Simulator) Test(test *topology.Test) TestResult {
	result := TestResult{Test: test}
	result.Trace, result.Err = s.play(test.Scenario, 0)
	if result.Err == nil {
		result.Mismatches = result.Trace.Check(test.Expect)
	}
	if len(result.Mismatches) > 0 {
		result.Trace, result.Err = s.Run(test.Scenario)
	}
	return result
}

// Check returns the expectations that the trace does not meet. One that rests on a result
// that is only possible, or on the end of a message that has none, is not met.
func (t *Trace) Check(expect topology.Expectation) []Mismatch {
	var mismatches []Mismatch
	compare := func(field, expected, got string) {
		if expected != got {
			mismatches = append(mismatches, Mismatch{field, expected, got})
		}
	}
	if expect.Publish != "" {
		compare("publish", expect.Publish, string(t.Publish))
	}
	if expect.Routed != nil {
		compare("routed", formatSet(expect.Routed), formatSet(t.routedAsIn(expect.Routed))+perhaps(t.possiblyRouted()))
	}
	if expect.Queues != nil {
		certain, possible := t.finalQueues(expect.Queues)
		compare("queues", formatSet(expect.Queues), formatSet(certain)+perhaps(possible)+t.unfinished())
	}
	if reasons := t.reasons(); expect.Reason != "" && !slices.Contains(reasons, expect.Reason) {
		got := strings.Join(reasons, ", ")
		if got == "" {
			got = "none: it is neither dead-lettered nor lost"
		}
		compare("reason", expect.Reason, got+t.unfinished())
	}
	if expect.AfterMillis != nil {
		var last int64
		for _, step := range t.Steps {
			last = max(last, step.AfterMillis)
		}
		compare("after", units.FormatDuration(*expect.AfterMillis), units.FormatDuration(last)+t.unfinished())
	}
	return mismatches
}

// nameAsIn spells a queue as the expectation does. One that it lacks has its vhost, unless the message was published there.
func (t *Trace) nameAsIn(expected []string, id link.QueueID) string {
	isAway := len(t.Steps) > 0 && id.Vhost != t.Steps[0].Vhost
	if slices.Contains(expected, id.Qualified()) || isAway && !slices.Contains(expected, id.Name) {
		return id.Qualified()
	}
	return id.Name
}

func (t *Trace) routedAsIn(expected []string) []string {
	names := slices.Clone(t.Routed)
	for i := 0; i < len(names) && len(t.Steps) > 0; i++ {
		names[i] = t.nameAsIn(expected, link.QueueID{Vhost: t.Steps[0].Vhost, Name: names[i]})
	}
	return names
}

func (t *Trace) finalQueues(expected []string) (certain, possible []string) {
	for _, resting := range t.Resting {
		name := t.nameAsIn(expected, link.QueueID{Vhost: resting.Vhost, Name: resting.Queue})
		if resting.Possible {
			possible = append(possible, name)
		} else {
			certain = append(certain, name)
		}
	}
	return certain, slices.DeleteFunc(possible, func(name string) bool { return slices.Contains(certain, name) })
}

func (t *Trace) possiblyRouted() []string {
	var queues []string
	published := make([]bool, len(t.Steps)+1) // by step: no death and no link came before it
	for _, step := range t.Steps {
		published[step.ID] = step.Kind == StepPublish || published[step.Parent] && !slices.Contains([]StepKind{StepDeath, StepShovel, StepFederation}, step.Kind)
		if published[step.ID] && step.Kind == StepQueue && step.Possible {
			queues = append(queues, step.Where)
		}
	}
	return queues
}

// reasons lists, over all copies, why each was last dead-lettered and why it is gone.
func (t *Trace) reasons() []string {
	var reasons []string
	add := func(mark *DeathMark, possible bool) {
		if mark != nil && !possible {
			reasons = append(reasons, string(mark.Reason))
		}
	}
	for _, resting := range t.Resting {
		add(resting.LastDeath, resting.Possible)
	}
	for _, ending := range slices.Concat(t.Lost, t.Held, t.Acked) {
		add(ending.LastDeath, ending.Possible)
		if ending.Reason != "" && !ending.Possible {
			reasons = append(reasons, string(ending.Reason))
		}
	}
	switch t.Publish {
	case Returned:
		reasons = append(reasons, string(Unroutable))
	case Nacked:
		reasons = append(reasons, string(MaxLength))
	}
	slices.Sort(reasons)
	return slices.Compact(reasons)
}

func (t *Trace) unfinished() string {
	switch {
	case len(t.Loops) > 0:
		return ", and an endless loop " + describeRound(t.Loops[0].Queues)
	case t.cutShort():
		return ", where the trace stops"
	}
	return ""
}

func (t *Trace) cutShort() bool {
	return slices.ContainsFunc(t.Uncertain, func(u Uncertainty) bool { return u.Kind == UncertainLimit })
}

func perhaps(queues []string) string {
	if len(queues) == 0 {
		return ""
	}
	return ", and perhaps " + formatSet(queues) + ", which only a broker can tell"
}

// formatSet gives the same text for the same set of names, and only for that.
func formatSet(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for i, name := range names {
		names[i] = display.Name(name)
	}
	return "[" + strings.Join(names, ", ") + "]"
}
