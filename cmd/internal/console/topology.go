package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	renderfindings "github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	"github.com/rmqtopo/rmqtopo/cmd/internal/render/graph"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// brokerRereadAfter is how long the broker's own topology is taken to stay the same.
const brokerRereadAfter = 10 * time.Second

// picture is a topology that could be read, with all that follows from it. It is never changed.
type picture struct {
	// version is new for each picture.
	version  int
	topology *topology.Topology
	vhosts   []*topology.Resolved
	graphs   []*graph.Graph
	notices  []string
}

// shownTopology is the last good picture, and what is wrong with the input if it has broken since.
type shownTopology struct {
	good atomic.Pointer[picture]

	// mutex is held while the input is read, and guards the rest.
	mutex    sync.Mutex
	problems string

	// input is what the files held at the last look, and written the broker's topology as a file.
	input   *topology.Input
	written []byte
	readAt  time.Time
}

// current looks at the input again. The picture is nil if there has never been one.
func (c *Console) current(ctx context.Context) (shown *picture, problems string) {
	s := &c.shown
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if c.options.Files != nil {
		s.rereadFiles(c.options.Files)
	} else if time.Since(s.readAt) > brokerRereadAfter {
		ctx, cancel := context.WithTimeout(ctx, brokerPatience)
		defer cancel()
		s.problems = describeProblems(c.withBroker(ctx, func(writer *broker.Writer, _ *broker.Overview) error {
			return c.rereadBroker(ctx, writer.Reader)
		}))
	}
	return s.good.Load(), s.problems
}

// lastPicture is the one that the page has, or will have at its next look. It is empty if there is none.
func (c *Console) lastPicture() *picture {
	return cmp.Or(c.shown.good.Load(), &picture{topology: &topology.Topology{}})
}

func (s *shownTopology) rereadFiles(files *Files) {
	input := files.Read()
	if reflect.DeepEqual(input, s.input) {
		return
	}
	s.input = input
	loaded, err := files.Load(input)
	s.problems = describeProblems(err)
	if err == nil {
		s.show(loaded, group.Names(loaded.Notices, topology.Problem.String))
	}
}

func (c *Console) rereadBroker(ctx context.Context, reader *broker.Reader) error {
	vhosts, notices, err := c.readVhosts(ctx, reader)
	if err != nil {
		return err
	}
	snapshot := broker.NewSnapshot(ctx, reader)
	for _, vhost := range vhosts {
		if err := snapshot.AddLinks(vhost); err != nil {
			notices = append(notices, "shovels and federation are left out: "+err.Error())
		}
	}
	s, live := &c.shown, &topology.Topology{Vhosts: vhosts}
	s.readAt = time.Now()
	if written, err := live.YAML(); err != nil || s.good.Load() == nil || !bytes.Equal(written, s.written) {
		s.written = written
		s.show(live, slices.Compact(notices))
	}
	return nil
}

func (s *shownTopology) show(loaded *topology.Topology, notices []string) {
	next := &picture{version: 1, topology: loaded, vhosts: loaded.Resolve(), notices: plainEach(notices)}
	if last := s.good.Load(); last != nil {
		next.version = last.version + 1
	}
	next.graphs = graph.New(next.vhosts, func(vhost *topology.Resolved) []validate.Finding { return validate.Check(vhost, validate.Options{}) })
	s.good.Store(next)
}

// describeProblems gives the faults of files as a command prints them.
func describeProblems(err error) string {
	if err == nil {
		return ""
	}
	problems, inFiles := errors.AsType[topology.Problems](err)
	if !inFiles {
		return plainLines(err.Error())
	}
	var text strings.Builder
	renderfindings.OfProblems(problems).Text(&text, display.Palette{})
	return strings.TrimSpace(text.String())
}

type topologyView struct {
	// Source names the files, and is "" for the broker's own topology.
	Source   string `json:"source"`
	Problems string `json:"problems"`
	Version  int    `json:"version"`
	// Picture is left out if the page has that version.
	Picture *pictureView `json:"picture,omitempty"`
}

type pictureView struct {
	Graphs     []*graph.Graph  `json:"graphs"`
	Publishers []publisherView `json:"publishers"`
	Notices    []string        `json:"notices"`
}

type publisherView struct {
	Name string   `json:"name"`
	Keys []string `json:"keys"`
	// Form has a message that it sends.
	Form form `json:"form"`
}

func (c *Console) topology(r *http.Request) (view topologyView, err error) {
	good, problems := c.current(r.Context())
	view.Problems = problems
	if c.options.Files != nil {
		view.Source = c.options.Files.Label
	}
	if good == nil {
		return view, nil
	}
	view.Version = good.version
	if r.URL.Query().Get("have") == strconv.Itoa(good.version) {
		return view, nil
	}
	view.Picture = &pictureView{Graphs: append([]*graph.Graph{}, good.graphs...), Publishers: []publisherView{}, Notices: good.notices}
	for _, vhost := range good.topology.Vhosts {
		for _, p := range vhost.Publishers {
			view.Picture.Publishers = append(view.Picture.Publishers, describePublisher(vhost.Name, p))
		}
	}
	return view, nil
}

var wildcardWord = regexp.MustCompile(`^[*#]$`)

// describePublisher puts a word in place of each wildcard, which a real message does not have.
func describePublisher(vhost string, p *topology.Publisher) publisherView {
	view := publisherView{Name: p.Name}
	for _, pattern := range p.Keys {
		words := strings.Split(pattern, ".")
		for i, word := range words {
			words[i] = wildcardWord.ReplaceAllString(word, "example")
		}
		view.Keys = append(view.Keys, strings.Join(words, "."))
	}
	message := topology.Message{Exchange: p.Exchange, Key: cmp.Or(view.Keys[:min(1, len(view.Keys))]...), Headers: p.Headers, Mandatory: p.Mandatory, User: p.User}
	view.Form = formOf(Question{Vhost: vhost, Scenario: topology.Scenario{Message: message}})
	return view
}
