package differential

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/rmqtopo/rmqtopo/cmd/internal/livetest"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

var (
	caseCount = flag.Int("cases", 100, "how many cases to play on each broker")
	linkCount = flag.Int("link-cases", 40, "how many cases with shovels and federation to play on each broker")
	seed      = flag.Uint64("seed", 1, "the seed of the topologies and messages")
	first     = flag.Int("first", 0, "the number of the first topology")
)

const (
	topologiesPerVhost = 40
	// replays is how often a topology that disagrees is played again, alone in a new vhost.
	// A wrong rule disagrees every time; a stall of the machine does not.
	replays = 2
)

func TestSimulatorAgreesWithBroker(t *testing.T) { compare(t, *caseCount, false) }

func TestSimulatorAgreesWithBrokerAcrossLinks(t *testing.T) { compare(t, *linkCount, true) }

func compare(t *testing.T, cases int, withLinks bool) {
	t.Helper()
	perVhost := topologiesPerVhost
	if withLinks { // They have twice the objects, and each link takes connections.
		perVhost /= 2
	}
	testbroker.Each(t, func(t *testing.T, b *testbroker.Broker) {
		t.Parallel()
		writer, err := broker.NewWriter(broker.Config{URL: b.URL, AMQPURL: b.AMQPURL})
		if err != nil {
			t.Fatal(err)
		}
		defer writer.Close()
		version, err := topology.ParseVersion(b.Version)
		if err != nil {
			t.Fatal(err)
		}
		totals := map[string]int{}
		for number := *first; totals["cases"] < cases; {
			var batch []*subject
			for ; len(batch) < perVhost && totals["cases"] < cases; number++ {
				s, err := newSubject(*seed, number, version, withLinks)
				if err != nil {
					t.Fatal(err)
				}
				if len(s.cases) > 0 {
					batch = append(batch, s)
					s.tally(totals)
				}
			}
			judge(t, writer, batch, totals)
			t.Logf("%d cases played", totals["cases"])
		}
		for _, name := range slices.Sorted(maps.Keys(totals)) {
			t.Logf("%6d %s", totals[name], name)
		}
	})
}

func judge(t *testing.T, writer *broker.Writer, batch []*subject, totals map[string]int) {
	t.Helper()
	for round := 0; len(batch) > 0; round++ {
		differences, err := playAll(t.Context(), writer, batch)
		if err != nil {
			t.Fatal(err)
		}
		var again []*subject
		for i, s := range batch {
			switch {
			case differences[i] == "":
			case round < replays:
				t.Logf("playing topology %d again after:\n%s", s.number, differences[i])
				totals["replays"]++
				again = append(again, s)
			default:
				totals["topologies that disagree"]++
				t.Errorf("-seed %d -first %d, with %d cases\n%s%s", *seed, s.number, len(s.cases), s, differences[i])
			}
		}
		batch = again
	}
}

// playAll plays the subjects side by side in one vhost, and returns how each disagrees, if it does.
func playAll(ctx context.Context, writer *broker.Writer, subjects []*subject) ([]string, error) {
	var topologies []*topology.Resolved
	for _, s := range subjects {
		topologies = append(topologies, s.resolved)
	}
	differences := make([]string, len(subjects))
	return differences, livetest.WithScratch(ctx, writer, topologies, func(scratch *livetest.Scratch) error {
		var group errgroup.Group
		for i, s := range subjects {
			group.Go(func() (err error) {
				differences[i], err = s.play(ctx, scratch)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		// A copy that the simulator says is lost could turn up after its play has ended.
		for i, s := range subjects {
			if late, err := scratch.Leftovers(s.resolved); err != nil {
				return err
			} else if late > 0 {
				differences[i] += fmt.Sprintf("%d copies arrived after the last play\n", late)
			}
		}
		return nil
	})
}

func (s *subject) play(ctx context.Context, scratch *livetest.Scratch) (difference string, err error) {
	for _, c := range s.cases {
		observed, err := scratch.Play(ctx, s.resolved, c.scenario, c.predicted)
		if err != nil {
			return "", fmt.Errorf("topology %d: %w\n%s", s.number, err, s)
		}
		if want := livetest.Observable(c.predicted).String(); observed.String() != want {
			return fmt.Sprintf("simulate %s\nSIMULATOR %s\n%s\nBROKER %s\n", strings.Join(simulate.Arguments(c.scenario), " "), c.predicted.Summary, want, observed), nil
		}
	}
	return "", nil
}

// tally counts the cases that show each kind of event, so that a run says what it covered.
func (s *subject) tally(totals map[string]int) {
	totals["topologies"]++
	for _, c := range s.cases {
		events := map[string]bool{"cases": true}
		for _, step := range c.predicted.Steps {
			events[strings.TrimSpace(fmt.Sprintf("with %s %s%s", step.Kind, step.Reason, step.Via))] = true
		}
		events["with a resting dead letter"] = c.interest() == 100
		events["with any death"] = c.count(simulate.StepDeath) > 0
		for event, happened := range events {
			if happened {
				totals[event]++
			}
		}
	}
}
