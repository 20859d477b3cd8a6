package simulate_test

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// recording is one line of testdata/conformance, whose README gives the format.
type recording struct {
	Name             string
	Definitions      map[string]json.RawMessage
	OperatorPolicies []struct {
		Name, Pattern string
		ApplyTo       string `json:"apply-to"`
		Priority      float64
		Definition    topology.Table
	} `json:"operator_policies"`
	Message struct {
		Exchange   string
		Key        string `json:"routing_key"`
		Headers    topology.Table
		Mandatory  bool
		Expiration *int64 `json:"expiration_ms"`
		Priority   *int64
	}
	Consumers map[string]struct {
		Action string
		Times  int
	}
	Full   []string
	Expect map[string]struct {
		Publish simulate.Outcome
		Resting []simulate.Resting
	}
}

func readRecordings(t *testing.T) []recording {
	t.Helper()
	var recordings []recording
	for _, name := range []string{"named.jsonl", "random.jsonl"} {
		file, err := os.Open(filepath.Join("testdata", "conformance", name))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		for decoder := json.NewDecoder(file); ; {
			var next recording
			if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				t.Fatal(err)
			}
			recordings = append(recordings, next)
		}
	}
	return recordings
}

func (r *recording) simulator(t *testing.T, version string) *simulate.Simulator {
	t.Helper()
	definitions, err := json.Marshal(r.Definitions)
	if err != nil {
		t.Fatal(err)
	}
	vhost := parse(t, version, string(definitions))
	for _, p := range r.OperatorPolicies {
		vhost.OperatorPolicies = append(vhost.OperatorPolicies,
			&topology.Policy{Name: p.Name, Pattern: p.Pattern, ApplyTo: p.ApplyTo, Priority: p.Priority, Definition: p.Definition})
	}
	return simulate.New(topology.Resolve(vhost))
}

func (r *recording) scenario() topology.Scenario {
	m := r.Message
	scenario := topology.Scenario{
		Message: topology.Message{Exchange: m.Exchange, Key: m.Key, Headers: m.Headers, Mandatory: m.Mandatory, ExpirationMillis: m.Expiration, Priority: m.Priority},
		Reject:  map[string]int{}, Requeue: map[string]int{}, Full: r.Full,
	}
	for queue, consumer := range r.Consumers {
		if consumer.Action == "reject" {
			scenario.Reject[queue] = consumer.Times
		} else {
			scenario.Requeue[queue] = consumer.Times
		}
	}
	return scenario
}

func parse(tb testing.TB, version, text string) *topology.Vhost {
	tb.Helper()
	release, err := topology.ParseVersion(version)
	if err != nil {
		tb.Fatal(err)
	}
	parsed, err := topology.Parse("test", []byte(text), topology.Options{Version: release})
	if err != nil {
		tb.Fatal(err)
	}
	return parsed.Vhosts[0]
}

// recorded reduces copies to what a recording holds, in a fixed order.
func recorded(t *testing.T, copies []simulate.Resting) []string {
	t.Helper()
	var lines []string
	for _, c := range copies {
		deaths := append([]simulate.Death{}, c.Deaths...)
		for i := range deaths {
			deaths[i].OriginalExpiration = ""
		}
		line, err := json.Marshal([]any{c.Queue, c.RoutingKey, deaths})
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, string(line))
	}
	slices.Sort(lines)
	return lines
}

func TestConformance(t *testing.T) {
	recordings := readRecordings(t)
	if len(recordings) != 431 {
		t.Fatalf("read %d recordings, want 431", len(recordings))
	}
	for _, r := range recordings {
		for _, version := range []string{"3.13.7", "4.2.5"} {
			t.Run(r.Name+"/"+version, func(t *testing.T) {
				trace, err := r.simulator(t, version).Run(r.scenario())
				if err != nil {
					t.Fatal(err)
				}
				want := r.Expect[version]
				if trace.Publish != want.Publish {
					t.Errorf("publish is %s, want %s", trace.Publish, want.Publish)
				}
				if diff := cmp.Diff(recorded(t, want.Resting), recorded(t, trace.Resting)); diff != "" {
					t.Errorf("resting copies (-broker +simulator):\n%s", diff)
				}
				// The broker was read long before a TTL on the losing side of a rule could fire.
				if last := trace.Steps[len(trace.Steps)-1]; slices.ContainsFunc(trace.Steps, func(s simulate.Step) bool { return s.AfterMillis >= 600_000 }) {
					t.Errorf("the longer TTL won: %+v", last)
				}
			})
		}
	}
}

// Whatever happens in one scenario must be among the fates that an exploration lists.
func TestExploreCoversEveryRecording(t *testing.T) {
	for _, r := range readRecordings(t) {
		simulator := r.simulator(t, "4.2.5")
		trace, err := simulator.Run(r.scenario())
		if err != nil {
			t.Fatal(err)
		}
		explored, err := simulator.Explore(r.scenario().Message)
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range trace.Steps {
			if step.Kind != simulate.StepRequeue && step.Kind != simulate.StepRest && !slices.ContainsFunc(explored.Steps, func(s simulate.Step) bool {
				return s.Kind == step.Kind && s.Where == step.Where && s.Reason == step.Reason
			}) {
				t.Errorf("%s: the exploration lacks %+v", r.Name, step)
			}
		}
	}
}
