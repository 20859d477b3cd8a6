// Package console serves the page of `rmqtopo ui`. Each request runs the code of a command, and the page only shows the result.
package console

import (
	"context"
	"crypto/rand"
	"embed"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
	"github.com/rmqtopo/rmqtopo/cmd/internal/render/graph"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Options give the console its input, and the parts of the commands that read flags.
type Options struct {
	// Files is nil if the topology is the broker's own.
	Files *Files
	// Broker is nil if there is none. Each use has a client of its own, since one remembers the broker's version.
	Broker *broker.Config
	// BrokerAddress has no credentials.
	BrokerAddress string
	// Vhost, unless empty, is the only one that is shown or touched.
	Vhost       string
	AllowWrites bool
	// Log gets a line when a write begins, and when it ends.
	Log func(string)

	// ParseScenario and ParseSelectors read the flags of simulate, and of the dlq commands.
	ParseScenario  func(arguments []string) (Question, error)
	ParseSelectors func(arguments []string) (dlq.Filter, error)
	// SimulateCommand gives the shell line that runs those arguments.
	SimulateCommand func(vhost string, arguments []string) string
}

// Files are a topology that can be read again.
type Files struct {
	// Label names them for people.
	Label string
	Read  func() *topology.Input
	Load  func(*topology.Input) (*topology.Topology, error)
	// Plan compares them with the broker.
	Plan func(context.Context, *topology.Topology) (Review, error)
}

// Console is an [http.Handler].
type Console struct {
	options Options
	token   string
	routes  *http.ServeMux

	shown   shownTopology
	watched watchedQueues
	jobs    jobs
}

// New returns a console whose jobs stop when ctx ends.
func New(ctx context.Context, options Options) *Console {
	c := &Console{options: options, token: rand.Text(), routes: http.NewServeMux()}
	c.jobs.ctx = ctx
	c.routes.HandleFunc("GET /{$}", pageHandler())
	c.routes.HandleFunc("GET /api/topology", answering(c.topology))
	c.routes.HandleFunc("POST /api/simulate", answering(c.simulate))
	c.routes.HandleFunc("GET /api/broker", answering(c.brokerState))
	c.routes.HandleFunc("GET /api/plan", answering(c.plan))
	c.routes.HandleFunc("GET /api/dead-letters", answering(c.deadLetterQueues))
	c.routes.HandleFunc("POST /api/jobs", answering(c.startJob))
	c.routes.HandleFunc("GET /api/jobs/{id}", answering(c.showJob))
	c.routes.HandleFunc("POST /api/jobs/{id}/confirm", answering(c.confirmJob))
	c.routes.HandleFunc("POST /api/jobs/{id}/stop", answering(c.stopJob))
	c.routes.HandleFunc("GET /api/jobs/{id}/file", c.serveFile)
	return c
}

// Address is the one to open, for a console that listens there.
func (c *Console) Address(listening net.Addr) string {
	return "http://" + listening.String() + "/?token=" + c.token
}

// Close waits for a job to finish the batch that it has in hand. The context of [New] must have ended.
func (c *Console) Close() { c.jobs.close() }

//go:embed page/*.js page/*.css
var page embed.FS

func pageHandler() http.HandlerFunc {
	read := func(names ...string) (text string) {
		for _, name := range names {
			content, _ := page.ReadFile("page/" + name) // It is in the binary.
			text += string(content)
		}
		return text
	}
	html, policy := graph.Page(graph.Application{
		Script: read("api.js", "controls.js", "scenario.js", "whatif.js", "plan.js", "message.js", "action.js", "letters.js", "queues.js", "app.js"),
		Style:  read("console.css"),
	})
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", policy+"; frame-ancestors 'none'")
		_, _ = io.WriteString(w, html)
	}
}

// reply has an error, or else a result. A refusal is an answer like any other, so its status is 200.
type reply[T any] struct {
	Result *T     `json:"result,omitempty"`
	Error  string `json:"error,omitempty"`
}

func answering[T any](handle func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := handle(r)
		answer := reply[T]{Result: &result}
		if err != nil {
			answer = reply[T]{Error: describeProblems(err)}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer) // The page may have gone.
	}
}

const mostRequestBytes = 1 << 20

func decode[T any](r *http.Request) (request T, err error) {
	decoder := json.NewDecoder(io.LimitReader(r.Body, mostRequestBytes))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&request)
	return request, err
}

// plainLines spells out control characters, but for line ends and tabs.
func plainLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	for i, line := range lines {
		lines[i] = display.Text(strings.ReplaceAll(line, "\t", "    "))
	}
	return strings.Join(lines, "\n")
}

func plainEach(texts []string) []string {
	plain := make([]string, len(texts))
	for i, text := range texts {
		plain[i] = display.Text(text)
	}
	return plain
}
