package livetest

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

const (
	stagesAtOnce = 4
	// secondSlowness stretches the times of a test that is played again.
	secondSlowness = 5
)

// Result is the broker's verdict on a test. Its Trace is the simulator's.
type Result struct {
	simulate.TestResult
	Notes []string
}

// Run plays the tests on copies of the vhost, which must be resolved for the broker's
// version. The vhost itself is not touched, and need not exist.
func Run(ctx context.Context, writer *broker.Writer, resolved *topology.Resolved, tests []*topology.Test) ([]Result, error) {
	copied := standIns(resolved).resolve()
	simulator, queues := simulate.New(copied), Queues(copied)
	var all, shared, routing []*liveTest
	var stages [][]*liveTest
	for _, test := range tests {
		t := prepare(copied, simulator, test)
		all = append(all, t)
		if t.Err == nil && writer.UsesToken() && checksPermissions(test.Scenario.Message, t.Trace) {
			t.Err = errors.New("it cannot run live with a token, as the account cannot take on the permissions of its user")
		}
		if t.Err != nil {
			continue
		}
		if test.Expect.Routed != nil {
			routing = append(routing, t)
		}
		if t.needsOwnStage(queues) {
			stages = append(stages, []*liveTest{t})
		} else {
			shared = append(shared, t)
		}
	}
	if len(shared) > 0 {
		stages = append(stages, shared)
	}
	if err := observeRouting(ctx, writer, copied, routing); err != nil {
		return nil, err
	}
	if err := playStages(ctx, writer, copied, stages); err != nil {
		return nil, err
	}
	results := make([]Result, len(all))
	for i, t := range all {
		if t.Err == nil {
			t.noteStandIns(resolved, copied)
			t.compareWithBroker()
		} else {
			t.Trace, t.Mismatches = nil, nil
		}
		results[i] = t.Result
	}
	return results, nil
}

// playStages lets every stage finish, so that none's failure to clean up is hidden by another's error.
func playStages(ctx context.Context, writer *broker.Writer, resolved *topology.Resolved, stages [][]*liveTest) error {
	var group errgroup.Group
	group.SetLimit(stagesAtOnce)
	failures := make([]error, len(stages))
	for i, tests := range stages {
		group.Go(func() error {
			failures[i] = playTwice(ctx, writer, resolved, tests)
			return failures[i]
		})
	}
	first := group.Wait()
	if left := slices.DeleteFunc(failures, func(err error) bool { return !errors.Is(err, ErrNotRemoved) }); len(left) > 0 {
		return errors.Join(left...)
	}
	return first
}

// playTwice plays a test again, alone and more slowly, if the broker differs from the
// simulation: on a busy broker a shortened TTL can overtake a consumer.
func playTwice(ctx context.Context, writer *broker.Writer, resolved *topology.Resolved, tests []*liveTest) error {
	notes := make([]int, len(tests))
	for i, t := range tests {
		notes[i] = len(t.Notes)
	}
	if err := playStage(ctx, writer, resolved, tests, 1); err != nil {
		return err
	}
	for i, t := range tests {
		if t.Err == nil && !t.agrees() && len(t.predicted.Uncertain) == 0 {
			t.Notes = t.Notes[:notes[i]]
			if err := playStage(ctx, writer, resolved, []*liveTest{t}, secondSlowness); err != nil {
				return err
			}
		}
	}
	return nil
}

func playStage(ctx context.Context, writer *broker.Writer, resolved *topology.Resolved, tests []*liveTest, slowness int64) error {
	scaled := setStage(resolved, tests, slowness)
	return WithScratch(ctx, writer, []*topology.Resolved{scaled}, func(scratch *Scratch) (err error) {
		for _, t := range tests {
			if t.Err == nil && err == nil {
				t.observed, err = scratch.Play(ctx, scaled, t.scenario, t.predicted)
			}
		}
		return err
	})
}

// observeRouting publishes each message among queues that keep everything, since a copy
// that has moved on or been lost leaves no sign of where it was routed.
func observeRouting(ctx context.Context, writer *broker.Writer, resolved *topology.Resolved, tests []*liveTest) error {
	if len(tests) == 0 {
		return nil
	}
	scaled := routingOnly(resolved)
	simulator := simulate.New(scaled)
	return WithScratch(ctx, writer, []*topology.Resolved{scaled}, func(scratch *Scratch) error {
		for _, t := range tests {
			scenario := topology.Scenario{Message: rewriteMessage(t.original.Message, func(_ string, delay int64) int64 { return min(delay, briskGap) })}
			scenario.Message.ExpirationMillis = nil
			predicted, err := simulator.Run(scenario)
			if err != nil {
				return err
			}
			observed, err := scratch.Play(ctx, scaled, scenario, predicted)
			if err != nil {
				return err
			}
			t.routed = observed.routed
		}
		return nil
	})
}

func (t *liveTest) agrees() bool { return t.observed.String() == Observable(t.predicted).String() }

// compareWithBroker checks the test against what the broker did. What no client can see, which is why
// a copy vanished and the time at full scale, is the simulator's.
func (t *liveTest) compareWithBroker() {
	expect, seen := t.Test.Expect, *t.Trace
	seen.Publish, seen.Routed, seen.Steps = t.observed.Publish, t.routed, slices.Clone(seen.Steps)
	for i := range seen.Steps {
		seen.Steps[i].Possible = false
	}
	if !t.endless {
		seen.Resting, seen.Acked = t.observed.Resting, t.observed.Acked
	}
	if !t.agrees() {
		seen.Lost, seen.Held = nil, nil
		verb := "differs from"
		if len(t.predicted.Uncertain) > 0 {
			verb = "settles"
		}
		t.note("the broker %s the simulation: %s", verb, strings.ReplaceAll(t.observed.String(), "\n", "; "))
	}
	t.Mismatches = seen.Check(expect)

	visible := simulate.Trace{Publish: seen.Publish, Resting: seen.Resting, Acked: seen.Acked}
	if expect.Reason != "" && len(seen.Lost)+len(seen.Held) > 0 && len(visible.Check(topology.Expectation{Reason: expect.Reason})) > 0 {
		t.note("reason was checked only in the simulation, as a broker does not say why a message is gone")
	}
	switch {
	case expect.AfterMillis == nil:
	case t.observed.Early:
		t.Mismatches = append(t.Mismatches, simulate.Mismatch{Field: "after", Expected: units.FormatDuration(*expect.AfterMillis), Got: "less than in the simulation"})
	default:
		t.note("after was checked only in the simulation, as a live test shortens the waits")
	}
}

func (t *liveTest) noteStandIns(original, copied *topology.Resolved) {
	var names []string
	for _, step := range t.Trace.Steps {
		exchange, queue := peerOf(original, step.Vhost).Exchange(step.Where), peerOf(original, step.Vhost).Queue(step.Where)
		switch {
		case slices.Contains(names, step.Where):
		case step.Kind == simulate.StepExchange && exchange != nil && exchange.External && !exchange.Builtin():
			names = append(names, step.Where)
			if exchange.Type == "" {
				t.note("the file gives no type for %s, so its stand-in is a %s exchange", step.Where, peerOf(copied, step.Vhost).Exchange(step.Where).Type)
			}
		case step.Kind == simulate.StepQueue && queue != nil && queue.External:
			names = append(names, step.Where)
		}
	}
	if len(names) > 0 {
		t.note("stand-ins for external objects: %s", display.Names(names))
	}
	for _, departure := range t.Trace.Left {
		t.note("a queue stands in for %s, which is not contacted", departure.For)
	}
}

func peerOf(home *topology.Resolved, name string) *topology.Resolved {
	return home.Peers()[slices.IndexFunc(home.Peers(), func(peer *topology.Resolved) bool { return peer.Vhost.Name == name })]
}
