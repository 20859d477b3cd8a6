package console

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/rmqtopo/rmqtopo/cmd/internal/paste"
	"github.com/rmqtopo/rmqtopo/cmd/internal/render/graph"
	rendertrace "github.com/rmqtopo/rmqtopo/cmd/internal/render/trace"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Question is what the flags of simulate ask.
type Question struct {
	Vhost    string
	Scenario topology.Scenario
	Explore  bool
}

// form is a question as the page's fields have it.
type form struct {
	Vhost    string `json:"vhost"`
	Exchange string `json:"exchange"`
	Key      string `json:"key"`
	// Headers are a JSON object, or lines of NAME=VALUE.
	Headers    string `json:"headers"`
	User       string `json:"user"`
	Expiration string `json:"expiration"`
	Priority   string `json:"priority"`
	Mandatory  bool   `json:"mandatory"`
	Explore    bool   `json:"explore"`
	Acts       []act  `json:"acts"`
}

// act is something that a queue or its consumer does. Verb is the name of its flag.
type act struct {
	Verb  string `json:"verb"`
	Queue string `json:"queue"`
	// Times is for reject and requeue, and may be [topology.EveryTime].
	Times int `json:"times"`
}

func formOf(q Question) form {
	m := q.Scenario.Message
	f := form{Vhost: q.Vhost, Exchange: m.Exchange, Key: m.Key, User: m.User, Mandatory: m.Mandatory, Explore: q.Explore, Acts: []act{}}
	if len(m.Headers) > 0 {
		f.Headers = m.Headers.String()
	}
	if m.ExpirationMillis != nil {
		f.Expiration = units.FormatDuration(*m.ExpirationMillis)
	}
	if m.Priority != nil {
		f.Priority = strconv.FormatInt(*m.Priority, 10)
	}
	for _, queue := range slices.Sorted(maps.Keys(q.Scenario.Requeue)) {
		f.Acts = append(f.Acts, act{"requeue", queue, q.Scenario.Requeue[queue]})
	}
	for _, queue := range slices.Sorted(maps.Keys(q.Scenario.Reject)) {
		f.Acts = append(f.Acts, act{"reject", queue, q.Scenario.Reject[queue]})
	}
	for _, queue := range q.Scenario.Full {
		f.Acts = append(f.Acts, act{Verb: "full", Queue: queue})
	}
	for _, queue := range q.Scenario.Ack {
		f.Acts = append(f.Acts, act{Verb: "ack", Queue: queue})
	}
	return f
}

type traceView struct {
	// Version is that of the picture in which the steps lie, and Graph the title of its part.
	Version   int        `json:"version"`
	Graph     string     `json:"graph"`
	Form      form       `json:"form"`
	Summary   string     `json:"summary"`
	Tone      string     `json:"tone"`
	Uncertain []string   `json:"uncertain"`
	Steps     []stepView `json:"steps"`
	Command   string     `json:"command"`
	// Test is "" for an exploration.
	Test string `json:"test"`
}

type stepView struct {
	graph.Spot
	ID      int               `json:"id"`
	Parent  int               `json:"parent"`
	Kind    simulate.StepKind `json:"kind"`
	Millis  int64             `json:"millis"`
	Time    string            `json:"time"`
	Heading string            `json:"heading"`
	Text    string            `json:"text"`
	Notes   []string          `json:"notes"`
	Tone    string            `json:"tone"`
}

// The tones are the names of the page's styles.
const goodTone, warningTone, badTone = "good", "warning", "error"

var stepTones = map[simulate.StepKind]string{
	simulate.StepRest: goodTone, simulate.StepAck: goodTone, simulate.StepLeft: goodTone,
	simulate.StepDeath: warningTone, simulate.StepHeld: warningTone, simulate.StepPutBack: warningTone, simulate.StepStopped: warningTone,
	simulate.StepLost: badTone, simulate.StepLoop: badTone, simulate.StepReturned: badTone, simulate.StepNacked: badTone, simulate.StepRefused: badTone,
}

// simulate takes the arguments of that command.
func (c *Console) simulate(r *http.Request) (view traceView, err error) {
	arguments, err := decode[[]string](r)
	if err != nil {
		return view, err
	}
	question, err := c.options.ParseScenario(arguments)
	if err != nil {
		return view, err
	}
	shown := c.lastPicture()
	at := slices.IndexFunc(shown.vhosts, func(v *topology.Resolved) bool { return v.Vhost.Name == question.Vhost })
	drawn := slices.IndexFunc(shown.graphs, func(g *graph.Graph) bool { return slices.Contains(g.Vhosts, question.Vhost) })
	if at < 0 || drawn < 0 {
		return view, fmt.Errorf("the picture has no vhost %s", display.Name(question.Vhost))
	}
	trace, err := question.run(simulate.New(shown.vhosts[at]))
	if err != nil {
		return view, err
	}
	view = describeTrace(trace, shown.graphs[drawn])
	view.Version, view.Form = shown.version, formOf(question)
	arguments = simulate.Arguments(question.Scenario)
	if question.Explore {
		arguments = append(arguments, "--explore")
	} else {
		view.Test = paste.TestYAML(testOf(question.Scenario, trace))
	}
	view.Command = c.options.SimulateCommand(question.Vhost, arguments)
	return view, nil
}

func (q Question) run(simulator *simulate.Simulator) (*simulate.Trace, error) {
	if q.Explore {
		return simulator.Explore(q.Scenario.Message)
	}
	return simulator.Run(q.Scenario)
}

func describeTrace(trace *simulate.Trace, drawn *graph.Graph) traceView {
	view := traceView{Graph: drawn.Title, Summary: display.Text(trace.Summary), Tone: goodTone, Uncertain: []string{}}
	for _, doubt := range trace.Uncertain {
		view.Uncertain = append(view.Uncertain, display.Text(doubt.Message))
	}
	if len(trace.Held)+len(trace.Uncertain) > 0 {
		view.Tone = warningTone
	}
	for i, spot := range drawn.Locate(trace) {
		step := &trace.Steps[i]
		shown := stepView{
			Spot: spot, ID: step.ID, Parent: step.Parent, Kind: step.Kind, Millis: step.AfterMillis, Time: units.FormatDuration(step.AfterMillis),
			Heading: rendertrace.Heading(step, display.Palette{}), Text: display.Text(step.Text), Notes: plainEach(step.Notes), Tone: stepTones[step.Kind],
		}
		if step.Kind == simulate.StepSeen {
			shown.Heading, shown.Text = "as shown elsewhere", ""
		}
		if step.Possible {
			shown.Heading = "perhaps " + shown.Heading
		}
		if shown.Tone == badTone {
			view.Tone = badTone
		}
		view.Steps = append(view.Steps, shown)
	}
	return view
}

// testOf expects all that the trace shows and that a test can hold it to.
func testOf(scenario topology.Scenario, trace *simulate.Trace) *topology.Test {
	holds := func(expect topology.Expectation) bool { return len(trace.Check(expect)) == 0 }
	expect := topology.Expectation{Queues: []string{}}
	for _, resting := range trace.Resting {
		name := resting.Queue
		if resting.Vhost != trace.Steps[0].Vhost {
			name = link.QueueID{Vhost: resting.Vhost, Name: name}.Qualified()
		}
		expect.Queues = append(expect.Queues, name)
		if resting.LastDeath != nil {
			expect.Reason = string(resting.LastDeath.Reason)
		}
	}
	expect.Queues = slices.Compact(slices.Sorted(slices.Values(expect.Queues)))
	if expect.Queues == nil {
		expect.Queues = []string{}
	}
	for _, lost := range trace.Lost {
		expect.Reason = string(lost.Reason)
	}
	if !holds(expect) {
		expect = topology.Expectation{Routed: append([]string{}, trace.Routed...)}
	}
	if !holds(expect) {
		expect = topology.Expectation{Publish: string(trace.Publish)}
	}
	if trace.Publish != simulate.Accepted {
		expect.Publish = string(trace.Publish)
	}
	return &topology.Test{Name: strings.TrimSuffix(trace.Summary, "."), Scenario: scenario, Expect: expect}
}
