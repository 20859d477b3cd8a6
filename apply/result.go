package apply

import (
	"fmt"

	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Result is a plan and what became of each of its changes. Its JSON form is stable.
type Result struct {
	*Plan
	Done []Outcome `json:"done"`
	// Failed includes what was interrupted, which the broker may have carried out all the same.
	Failed   []Outcome `json:"failed"`
	NotTried []Outcome `json:"not_tried"`
}

// Outcome names a change in a [Result], or one that a plan leaves out.
type Outcome struct {
	Action Action        `json:"action"`
	Kind   topology.Kind `json:"kind"`
	Vhost  string        `json:"vhost"`
	Name   string        `json:"name"`
	// Error is empty unless the change failed.
	Error string `json:"error,omitempty"`
}

// Progress is a moment in an apply.
type Progress struct {
	// Done and Total count changes.
	Done, Total int
	// Change has just been made, unless Note is set.
	Change *Change
	// Note tells of slow work: waiting for a lock, or moving the messages of Change's queue.
	Note string
	// Notice marks a Note that must be shown, where others may be skipped.
	Notice bool
}

// RefusedError says that hazards kept an apply from starting, so nothing was changed.
type RefusedError struct {
	// Blockers are the hazards that were not allowed.
	Blockers []Hazard
}

func (e *RefusedError) Error() string {
	text := fmt.Sprintf("refused because of %s; nothing was changed", display.Count(len(e.Blockers), "hazard"))
	if flags, possible := hazard.FlagsFor(e.Blockers); possible {
		return text + ". To go ahead, add " + flags
	}
	return text + ", and no flag allows all of them"
}

// changeKey identifies a change across plans.
type changeKey struct {
	vhost   string
	ref     ref
	binding topology.BindingID
}

func (c *Change) key() changeKey {
	key := changeKey{vhost: c.Vhost, ref: c.ref()}
	if c.Kind == topology.KindBinding {
		key.binding = c.binding().ID()
	}
	return key
}

func (c *Change) outcome() Outcome {
	return Outcome{Action: c.Action, Kind: c.Kind, Vhost: c.Vhost, Name: c.Name}
}

// newResult takes a nil error for done, and no entry for not tried.
func newResult(plan *Plan, outcomes map[changeKey]error) *Result {
	result := &Result{plan, []Outcome{}, []Outcome{}, []Outcome{}}
	for _, change := range plan.Changes {
		outcome := change.outcome()
		switch err, tried := outcomes[change.key()]; {
		case !tried:
			result.NotTried = append(result.NotTried, outcome)
		case err != nil:
			outcome.Error = err.Error()
			result.Failed = append(result.Failed, outcome)
		default:
			result.Done = append(result.Done, outcome)
		}
	}
	return result
}
