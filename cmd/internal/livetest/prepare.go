package livetest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// The gaps between scaled values.
const (
	briskGap = 200 // ms
	// carefulGap leaves a consumer time to requeue before a TTL fires.
	carefulGap = 2000
	// expiryGap leaves time to bind a queue and publish before x-expires deletes it.
	expiryGap = 5000
	lengthGap = 5
)

// liveTest is a test on its way to a verdict.
type liveTest struct {
	Result
	// original is the test's scenario, less any consumers that would never stop.
	original topology.Scenario
	// unscaled is the trace of original among stand-ins.
	unscaled *simulate.Trace
	endless  bool
	// linksEndless is true if links would go on without end by themselves. Its stage then has its shovels cut.
	linksEndless bool

	// scenario and predicted are scaled, for the stage that the test is played on.
	scenario  topology.Scenario
	predicted *simulate.Trace
	observed  *Observation
	routed    []string
}

func (t *liveTest) note(format string, values ...any) {
	t.Notes = append(t.Notes, fmt.Sprintf(format, values...))
}

// prepare simulates the test with the simulator of the stand-in vhost.
func prepare(resolved *topology.Resolved, simulator *simulate.Simulator, test *topology.Test) *liveTest {
	t := &liveTest{Result: Result{TestResult: simulator.Test(test)}, original: test.Scenario}
	t.unscaled = t.Trace
	if t.Err != nil {
		return t
	}
	t.endless = isEndless(t.Trace)
	if !t.endless {
		return t
	}
	t.original = topology.Scenario{Message: test.Scenario.Message, Full: test.Scenario.Full}
	t.unscaled, t.Err = simulator.Run(t.original)
	t.linksEndless = t.Err == nil && isEndless(t.unscaled) && t.has(isLinkStep)
	if !t.linksEndless {
		t.note("its consumers would go on too long, so only the publish is checked on the broker")
		return t
	}
	t.note("a link would go on too long, so only the publish is checked on the broker")
	t.original.Full = slices.DeleteFunc(slices.Clone(t.original.Full), func(name string) bool { return !slices.Contains(t.Trace.Routed, name) })
	t.unscaled, t.Err = simulate.New(standIns(resolved).cutShovels().resolve()).Run(t.original)
	return t
}

func isEndless(trace *simulate.Trace) bool {
	return len(trace.Loops) > 0 || slices.ContainsFunc(trace.Steps, func(s simulate.Step) bool {
		return s.Kind == simulate.StepStopped || s.Kind == simulate.StepRepeat || s.Kind == simulate.StepPutBack
	})
}

func isLinkStep(step simulate.Step) bool {
	return step.Kind == simulate.StepShovel || step.Kind == simulate.StepFederation
}

func (t *liveTest) has(matches func(simulate.Step) bool) bool {
	return slices.ContainsFunc(t.unscaled.Steps, matches)
}

func (t *liveTest) requeues() bool {
	return t.has(func(s simulate.Step) bool { return s.Kind == simulate.StepRequeue })
}

// mustExpire reports whether the test's course depends on that queue being deleted.
func (t *liveTest) mustExpire(queue Queue) bool {
	return t.has(func(s simulate.Step) bool { return s.Reason == simulate.QueueExpired && placeOf(s) == queue.ID }) ||
		!t.has(queue.IsAt) && slices.ContainsFunc(t.unscaled.Uncertain, func(u simulate.Uncertainty) bool { return doubtedIn(t.unscaled, u) == queue.ID })
}

// needsOwnStage reports whether the test needs a scale of its own, or leaves something behind.
func (t *liveTest) needsOwnStage(queues []Queue) bool {
	return t.linksEndless || len(t.original.Full) > 0 || len(t.unscaled.Held) > 0 || t.requeues() || slices.ContainsFunc(t.unscaled.Uncertain, func(u simulate.Uncertainty) bool {
		return u.Kind == simulate.UncertainTiming && find(queues, doubtedIn(t.unscaled, u)).Expires.Set
	})
}

// longestWait is the longest time between two steps. No longer TTL fires in this test.
func (t *liveTest) longestWait() (longest int64) {
	steps := t.unscaled.Steps
	for _, step := range steps[1:] {
		longest = max(longest, step.AfterMillis-steps[step.Parent-1].AfterMillis)
	}
	return longest
}

// setStage scales a copy of the vhost, and the tests' messages, for tests that will share it.
// A test that needs its own stage must come alone.
func setStage(resolved *topology.Resolved, tests []*liveTest, slowness int64) *topology.Resolved {
	vhosts := standIns(resolved)
	if tests[0].linksEndless {
		vhosts.cutShovels()
	}
	times, lengths := timeReduction(resolved, vhosts, tests, slowness), reduction{}
	rewrite(vhosts, timeKeys, times.apply)
	if len(tests[0].original.Full) > 0 {
		gaps := map[int64]int64{}
		rewrite(vhosts, lengthKeys, func(_ string, value int64) int64 { gaps[value] = lengthGap; return value })
		lengths = newReduction(gaps)
		rewrite(vhosts, lengthKeys, lengths.apply)
	}
	for _, t := range tests {
		t.scenario = t.original
		t.scenario.Message = rewriteMessage(t.original.Message, times.apply)
		if len(times) > 0 && t.longestWait() > 0 {
			t.note("times scaled down: %s", times.describe(units.FormatDuration))
		}
		if len(lengths) > 0 {
			t.note("length limits scaled down: %s", lengths.describe(display.Number))
		}
		t.arrangeFull(vhosts)
	}
	scaled := vhosts.resolve()
	simulator := simulate.New(scaled)
	for _, t := range tests {
		t.predicted, t.Err = simulator.Run(t.scenario)
		if t.Err == nil && !t.scaledFaithfully(times) {
			t.Err = errors.New("it cannot run live: its times and limits cannot be scaled down without changing its result")
		}
	}
	return scaled
}

// timeReduction shortens the times that the tests wait for. Longer ones stay long, so that
// they cannot fire by accident on a slow broker.
func timeReduction(resolved *topology.Resolved, vhosts stage, tests []*liveTest, slowness int64) reduction {
	queues := Queues(resolved)
	gap, longest, deletions := int64(briskGap), int64(0), map[int64]int64{}
	for _, t := range tests {
		longest = max(longest, t.longestWait())
		if t.requeues() {
			gap = carefulGap
		}
		for _, doubt := range t.unscaled.Uncertain {
			if queue := find(queues, doubtedIn(t.unscaled, doubt)); queue.Expires.Set && t.mustExpire(queue) {
				deletions[queue.Expires.Value] = expiryGap * slowness
				longest = max(longest, queue.Expires.Value)
			}
		}
	}
	gaps := map[int64]int64{}
	collect := func(key string, value int64) int64 {
		if key == setting.Expires && deletions[value] == 0 {
			return max(value, longest+10*lasting) // it must outlast the whole stage
		}
		gaps[value] = gap * slowness
		if value > longest {
			gaps[value] = 0
		}
		return value
	}
	rewrite(vhosts, timeKeys, collect)
	for _, t := range tests {
		rewriteMessage(t.original.Message, collect)
	}
	maps.Copy(gaps, deletions)
	return newReduction(gaps)
}

// arrangeFull gives a limit of 0 to each full queue that fillers cannot keep full.
func (t *liveTest) arrangeFull(vhosts stage) {
	if len(t.original.Full) == 0 {
		return
	}
	s := &t.scenario
	s.Full, s.Reject, s.Requeue, s.Ack = nil, maps.Clone(s.Reject), maps.Clone(s.Requeue), slices.Clone(s.Ack)
	for _, queue := range Queues(vhosts.resolve()) {
		if !queue.ID.IsAmong(t.original.Full) || queue.Type == topology.Stream || !queue.MaxLength.Set && !queue.MaxLengthBytes.Set {
			continue
		}
		// A full queue has a backlog, so its consumer does not get to this message.
		isQueue := func(name string) bool { return queue.ID.IsAmong([]string{name}) }
		maps.DeleteFunc(s.Reject, func(name string, _ int) bool { return isQueue(name) })
		maps.DeleteFunc(s.Requeue, func(name string, _ int) bool { return isQueue(name) })
		s.Ack = slices.DeleteFunc(s.Ack, isQueue)
		if !CanFill(queue, *s, t.unscaled) {
			t.note("%s is kept full by a length limit of 0", queue.Name)
			queue.Arguments[setting.Argument(setting.MaxLength)] = int64(0)
			queue.MaxLength = topology.Setting[int64]{Set: true}
		}
		if CanFill(queue, *s, t.unscaled) {
			s.Full = append(s.Full, queue.ID.Qualified())
		}
	}
}

// scaledFaithfully reports whether scaling has left what a client would see as it was.
func (t *liveTest) scaledFaithfully(times reduction) bool {
	want := Observable(t.unscaled).String()
	if expiration := t.original.Message.ExpirationMillis; expiration != nil {
		want = strings.ReplaceAll(want, describeExpiration(strconv.FormatInt(*expiration, 10)), describeExpiration(strconv.FormatInt(times.apply("", *expiration), 10)))
	}
	return len(t.predicted.Loops) == 0 && Observable(t.predicted).String() == want
}
