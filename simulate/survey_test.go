package simulate_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/testing/topotest"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

var surveySeeds = flag.Int("survey-seeds", 600, "how many random topologies to survey and run")

// Whatever loss a run of a declared publisher's message shows, the survey has found.
func TestSurveyMissesNoLoss(t *testing.T) {
	t.Parallel()
	losses := map[simulate.Reason]int{}
	for seed := range *surveySeeds {
		vhost := topotest.Seeded(seed).Vhost()
		for _, q := range vhost.Queues {
			delete(q.Arguments, "x-expires")
		}
		s := simulate.New(topology.Resolve(vhost))
		faults := s.Survey().Faults
		for _, scenario := range declaredScenarios(vhost) {
			trace, err := s.Run(scenario)
			if err != nil {
				t.Fatal(err)
			}
			for _, lost := range trace.Lost {
				if losses[lost.Reason]++; !slices.ContainsFunc(faults, func(f fault.Fault) bool { return explains(f, lost) }) {
					t.Fatalf("seed %d: %q loses %+v\n%s", seed, simulate.Arguments(scenario), lost, topotest.Describe(vhost))
				}
			}
		}
	}
	if losses[simulate.Cycle] == 0 || losses[simulate.Unroutable] == 0 || losses[simulate.Expired] == 0 {
		t.Errorf("too few sorts of loss were met: %v", losses)
	}
}

func declaredScenarios(vhost *topology.Vhost) []topology.Scenario {
	var scenarios []topology.Scenario
	for _, p := range vhost.Publishers {
		for _, words := range [][2]string{{"a", "b"}, {"b", "a.a"}, {"z", "z"}, {"a", "z.b.z"}} {
			m := topology.Message{Exchange: p.Exchange, Key: strings.NewReplacer("*", words[0], "#", words[1]).Replace(p.Keys[0]), Headers: p.Headers}
			scenarios = append(scenarios, topology.Scenario{Message: m})
			for _, q := range vhost.Queues {
				if q.Arguments["x-dead-letter-exchange"] != nil && (q.Consumed == nil || *q.Consumed) {
					scenarios = append(scenarios, topology.Scenario{Message: m, Reject: map[string]int{q.Name: 1}})
				}
			}
		}
	}
	return scenarios
}

func explains(f fault.Fault, lost simulate.Ending) bool {
	switch {
	case lost.Reason == simulate.Cycle:
		return f.Kind == fault.DeadLettersCycle && slices.ContainsFunc(f.Path, func(leg fault.Leg) bool { return leg.Queue.Name == lost.Where })
	case lost.Reason != simulate.Unroutable:
		return f.Kind == fault.DeadLettersDiscard && f.Queue.Name == lost.Where
	case lost.LastDeath != nil:
		return f.Kind == fault.DeadLettersUnrouted && f.Queue.Name == lost.LastDeath.Queue
	}
	return f.Kind == fault.PublishUnrouted && f.Exchange.Name == lost.Where
}

// overlapping has every pattern overlap half of the others, and passes each queue's dead letters through them all.
func overlapping(queues int) *topology.Vhost {
	vhost := &topology.Vhost{Name: "/"}
	for i := range queues {
		name := fmt.Sprint("q", i)
		vhost.Queues = append(vhost.Queues, &topology.Queue{Name: name, Type: topology.Classic, Durable: true, Arguments: topology.Table{"x-dead-letter-exchange": "two"}})
		for source, key := range map[string]string{"amq.topic": name + ".#", "two": "#." + name + ".#"} {
			vhost.Bindings = append(vhost.Bindings, &topology.Binding{Source: source, Destination: name, DestinationKind: topology.KindQueue, Key: key})
		}
	}
	vhost.Exchanges = []*topology.Exchange{{Name: "two", Type: topology.Topic, Durable: true}}
	return vhost
}

func BenchmarkSurveyPastTheWorkLimit(b *testing.B) {
	resolved := topology.Resolve(overlapping(10_000))
	for b.Loop() {
		if len(simulate.New(resolved).Survey().Undecided) == 0 {
			b.Fatal("nothing is undecided")
		}
	}
}
