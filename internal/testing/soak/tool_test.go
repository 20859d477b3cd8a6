package soak

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// A run counts as hung once it has printed nothing for silencePatience, or lasted runPatience.
const (
	silencePatience = 150 * time.Second
	runPatience     = 10 * time.Minute
)

// The lock of a run that was killed can take a moment to be freed.
var applyArguments = []string{"apply", "--yes", "--migrate", "--cancel-consumers", "--prune", "--lock-timeout", "1m"}

var blockingHazard = regexp.MustCompile(`! (?:refused|needs [^:]*): (.*)`)

// run is one run of the binary.
type run struct {
	// output has the time before each line, and the faults among them.
	output []string
	// complaint is what it printed from its error on.
	complaint string
	// hazard is the first that blocked its plan.
	hazard   string
	exitCode int
	hung     bool
	// landed are the faults that struck while it ran, other rounds' faults of a node included.
	landed []faultKind
}

// asksForRerun reports whether the run left a migration for another run to finish.
func (r run) asksForRerun() bool { return strings.Contains(r.complaint, "unfinished") }

var silentQueue = regexp.MustCompile(`quorum queue "([^"]+)" does not answer`)

// deadQueue names the queue that the run says may have been lost in a crash, if any.
func (r run) deadQueue() string {
	if match := silentQueue.FindStringSubmatch(r.complaint); match != nil {
		return match[1]
	}
	return ""
}

// toolProcess watches a run, and strikes it with the faults whose moment comes.
type toolProcess struct {
	*play
	// alive ends when the process does.
	alive   context.Context
	strikes sync.WaitGroup

	mutex   sync.Mutex
	process *os.Process
	ended   bool
	run     run
	err     error
}

// runTool runs the binary once. harms are those of the nodes before it starts.
func (p *play) runTool(ctx context.Context, harms map[faultKind]int) (run, error) {
	bounded, cancel := context.WithTimeout(ctx, runPatience)
	defer cancel()
	command := exec.CommandContext(bounded, p.binary, applyArguments...)
	command.Args = append(command.Args, "--var", vhostVariable+"="+p.vhost, p.file)
	if p.fenced {
		command.Args = append(command.Args, "--disconnect-clients")
	}
	command.Env = p.proxy.Env()
	output, err := command.StdoutPipe()
	if err != nil {
		return run{}, err
	}
	command.Stderr = command.Stdout

	tool := &toolProcess{play: p, alive: bounded}
	p.proxy.Intercept(func(request *http.Request) testbroker.Fault {
		tool.observe(ctx, eventsOf(request)...)
		return testbroker.Pass
	})
	defer p.proxy.Intercept(nil)
	if err := tool.start(command); err != nil {
		return run{}, err
	}
	silence := time.AfterFunc(silencePatience, cancel)
	defer silence.Stop()
	for lines := bufio.NewScanner(output); lines.Scan(); {
		silence.Reset(silencePatience)
		tool.read(ctx, lines.Text())
	}
	// The exit code tells all that the error would.
	_ = command.Wait()

	tool.mutex.Lock()
	tool.ended = true
	tool.run.exitCode = command.ProcessState.ExitCode()
	tool.run.hung = bounded.Err() != nil
	for kind, count := range p.cluster.harmsSoFar() {
		if count > harms[kind] {
			tool.run.landed = append(tool.run.landed, kind)
		}
	}
	tool.mutex.Unlock()
	cancel()
	tool.strikes.Wait()
	return tool.run, tool.err
}

func (t *toolProcess) start(command *exec.Cmd) error {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	err := command.Start()
	t.process = command.Process
	return err
}

func (t *toolProcess) read(ctx context.Context, line string) {
	t.mutex.Lock()
	t.note(line)
	if t.run.complaint != "" || strings.HasPrefix(line, "error:") {
		t.run.complaint += line + "\n"
	}
	if match := blockingHazard.FindStringSubmatch(line); match != nil && t.run.hazard == "" {
		t.run.hazard = match[1]
	}
	t.mutex.Unlock()
	if strings.HasPrefix(line, "[") {
		t.observe(ctx, progressLine)
	}
}

// note adds a line to the output. The caller holds the mutex.
func (t *toolProcess) note(line string) {
	t.run.output = append(t.run.output, fmt.Sprintf("%6.2fs %s", time.Since(t.history.toolStarted).Seconds(), line))
}

func eventsOf(request *http.Request) []event {
	if request.Method == http.MethodGet {
		return nil
	}
	// The path of an object is /api/KIND/VHOST/NAME.
	segments := strings.Split(request.URL.Path, "/")
	if len(segments) != 5 || isTemporary(segments[4]) {
		return []event{anyWrite}
	}
	switch request.Method + " " + segments[2] {
	case "PUT queues":
		return []event{anyWrite, queueDeclaration}
	case "DELETE exchanges":
		return []event{anyWrite, exchangeDeletion}
	case "PUT vhost-limits", "DELETE vhost-limits":
		return []event{anyWrite, limitWrite}
	default:
		return []event{anyWrite}
	}
}

// observe counts the events, and sets off the faults that wait for them.
func (t *toolProcess) observe(ctx context.Context, events ...event) {
	for _, f := range t.faultsDue(events) {
		// Waiting here holds back the tool's request, so the fault still comes at its moment.
		if f.kind.harmsNode() && !t.cluster.reserve(t.alive) {
			t.strikes.Done()
			continue
		}
		go func() {
			defer t.strikes.Done()
			t.strike(ctx, f)
		}()
	}
}

// faultsDue adds one to t.strikes for each fault that it returns.
func (t *toolProcess) faultsDue(events []event) []fault {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.ended {
		return nil
	}
	var due []fault
	for _, e := range events {
		t.events[e]++
		if e == anyWrite && t.events[e] == 1 {
			close(t.firstWrite)
		}
		for _, f := range t.faults {
			if f.after == e && f.nth == t.events[e] {
				due = append(due, f)
			}
		}
	}
	t.strikes.Add(len(due))
	return due
}

func (t *toolProcess) strike(ctx context.Context, f fault) {
	if f.kind.harmsNode() {
		defer t.cluster.release()
	}
	if !sleep(t.alive, f.delay) || !t.land(f) {
		return
	}
	switch {
	case f.kind == freezeTool:
		sleep(t.alive, f.lasts)
		// It fails only if another fault has ended the process.
		_ = thaw(t.process)
	case f.kind.harmsNode():
		err := t.cluster.harm(ctx, t.node+f.node, f)
		t.mutex.Lock()
		defer t.mutex.Unlock()
		t.err = errors.Join(t.err, err)
	}
}

// land does what a fault does to the process, and reports whether that was still running.
func (t *toolProcess) land(f fault) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.ended {
		return false
	}
	var err error
	switch f.kind {
	case killTool:
		err = t.process.Kill()
	case interruptTool:
		err = t.process.Signal(os.Interrupt)
	case freezeTool:
		err = freeze(t.process)
	case cutConnections:
		t.proxy.Cut()
	}
	if err != nil {
		return false
	}
	t.note("*** " + f.String())
	if !f.kind.harmsNode() {
		t.run.landed = append(t.run.landed, f.kind)
	}
	return true
}
