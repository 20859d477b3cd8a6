package dlq

import (
	"cmp"
	"slices"

	"github.com/rmqtopo/rmqtopo/cmd/internal/output"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Cause is why a message stays.
type Cause string

const (
	causeFiltered   Cause = "filtered"
	causeMaxReplays Cause = "max_replays"
	causeCameBack   Cause = "came_back"
	causeNoOrigin   Cause = "no_origin"
	causeUnclear    Cause = "unclear_origin"
	causeMissing    Cause = "target_missing"
	causeFull       Cause = "target_full"
	causeClosed     Cause = "target_closed"
	causeMayDiscard Cause = "target_may_discard"
	causeUnroutable Cause = "still_unroutable"
	causeMayRepeat  Cause = "may_repeat"
	causePlugin     Cause = "unknown_routing"
	causeRefused    Cause = "refused"
	causeTooLarge   Cause = "headers_too_large"
)

// Target is a queue or an exchange.
type Target struct {
	Kind topology.Kind `json:"kind,omitempty"`
	Name string        `json:"name,omitempty"`
}

func queueTarget(name string) Target { return Target{topology.KindQueue, name} }

func (t Target) String() string { return display.Object(t.Kind, t.Name) }

func (t Target) compare(other Target) int {
	return cmp.Or(cmp.Compare(t.Kind, other.Kind), cmp.Compare(t.Name, other.Name))
}

func (o obstacle) advice() string {
	at := o.at.String()
	switch o.cause {
	case causeFiltered:
		return "not picked by the selectors"
	case causeMaxReplays:
		return "replayed as often as --max-replays allows"
	case causeCameBack:
		return "died again during this replay"
	case causeNoOrigin:
		return "no record of another queue or an exchange to go back to: name a queue with --to"
	case causeUnclear:
		return "their headers do not name the queue that they failed in, and no single queue fits: select them, and name it with --to"
	case causeMissing:
		return at + " does not exist: declare it, or name a queue with --to"
	case causeFull:
		return at + " is full or takes no messages: replay again once it has room"
	case causeClosed:
		return at + " is internal, or belongs to one connection: name a queue with --to"
	case causeMayDiscard:
		return at + " would lose them unless a consumer is quick, as they expire with nowhere to go or the queue deletes itself: " +
			"change that, or accept it with " + hazard.AllowLoss(o.at.Name)
	case causeMayRepeat:
		return "nothing shows that " + at + " routed them nowhere, so queues that had them could get them again: name a queue with --to"
	case causeTooLarge:
		return "their headers are larger than the broker's frame_max, so no client can publish them: consume them, or raise frame_max"
	case causeRefused:
		return "the broker does not accept them, for the reason in a note"
	case causeUnroutable:
		return at + " still cannot route them: add a binding, or name a queue with --to"
	}
	return "a plugin decides where " + at + " sends them: name a queue with --to"
}

// ReplayResult is what a replay did, or for a dry run would do.
type ReplayResult struct {
	FormatVersion int    `json:"format_version"`
	Vhost         string `json:"vhost"`
	Queue         string `json:"queue"`
	DryRun        bool   `json:"dry_run"`
	// Ready is how many messages waited at the start, and Examined how many of them were judged.
	Ready    int64    `json:"ready"`
	Examined int64    `json:"examined"`
	Replayed int64    `json:"replayed"`
	Targets  []Sent   `json:"targets"`
	Stayed   []Stayed `json:"stayed"`
	Notes    []string `json:"notes"`
	// Error says why the replay ended early, if it did.
	Error string `json:"error,omitempty"`

	sent      map[Target]int64
	stayed    map[obstacle]int64
	previewed previewed
}

// Sent counts the messages that went to one target.
type Sent struct {
	Target
	Count int64 `json:"count"`
}

// Stayed counts the messages that were left for one cause, with the target at fault if there is one.
type Stayed struct {
	Cause Cause `json:"cause"`
	Target
	Count   int64  `json:"count"`
	Message string `json:"message"`
}

func newReplayResult(s *Source, ready int64, dryRun bool) *ReplayResult {
	return &ReplayResult{
		FormatVersion: output.FormatVersion, Vhost: s.vhost(), Queue: s.queue.Name, DryRun: dryRun, Ready: ready,
		Targets: []Sent{}, Stayed: []Stayed{}, Notes: []string{},
		sent: map[Target]int64{}, stayed: map[obstacle]int64{}, previewed: previewed{},
	}
}

func (r *ReplayResult) replayed(to Target) {
	r.Replayed++
	r.sent[to]++
}

func (r *ReplayResult) stay(o obstacle) { r.stayed[o]++ }

func (r *ReplayResult) finish(p *pass, err error) {
	for to, count := range r.sent {
		r.Targets = append(r.Targets, Sent{to, count})
	}
	slices.SortFunc(r.Targets, func(a, b Sent) int { return a.compare(b.Target) })
	for o, count := range r.stayed {
		r.Stayed = append(r.Stayed, Stayed{o.cause, o.at, count, o.advice()})
	}
	slices.SortFunc(r.Stayed, func(a, b Stayed) int { return cmp.Or(cmp.Compare(a.Cause, b.Cause), a.compare(b.Target)) })
	r.Examined, r.Notes = p.examined, p.sortedNotes()
	if err != nil {
		r.Error = err.Error()
	}
}

// Obstructed reports whether a message that the user asked for could not be sent.
func (r *ReplayResult) Obstructed() bool {
	return slices.ContainsFunc(r.Stayed, func(s Stayed) bool { return s.Cause != causeFiltered && s.Cause != causeMaxReplays })
}
