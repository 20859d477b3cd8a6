package losses

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// Nearly all the time of these tests goes in rmqtopo's own waits.
func TestMain(m *testing.M) { os.Exit(testbroker.RunWaitingTestsBy(m, 24)) }

// scene is a vhost on a real broker. The test's own clients use admin, and rmqtopo uses tool.
type scene struct {
	*testing.T
	admin, tool *testbroker.Broker
	vhost       string
}

func newScene(t *testing.T, b *testbroker.Broker, yaml string) *scene {
	t.Helper()
	s := &scene{t, b, b, b.Vhost(t)}
	if yaml != "" {
		s.apply(yaml).succeeds()
	}
	return s
}

// onBrokers runs the test on each broker, in a vhost that has the topology.
func onBrokers(t *testing.T, yaml string, test func(*scene)) {
	t.Helper()
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) { test(newScene(t, b, yaml)) })
}

// eachCase runs a subtest for each name, side by side.
func eachCase[C any](t *testing.T, cases map[string]C, test func(*testing.T, C)) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { test(t, c) })
	}
}

func (s *scene) through(tool *testbroker.Broker) *scene { return &scene{s.T, s.admin, tool, s.vhost} }

func (s *scene) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) skipBefore4() {
	s.Helper()
	if strings.HasPrefix(s.admin.Version, "3.") {
		s.Skip("AMQP 1.0 is the broker's own from 4.0")
	}
}

// put writes to a path in the vhost, such as "parameters/shovel", "name".
func (s *scene) put(kind, name string, body any) {
	s.Helper()
	s.admin.API(s, http.MethodPut, kind+"/"+testbroker.Path(s.vhost, name), body, nil)
}

// process is a run of rmqtopo.
type process struct {
	s       *scene
	command *exec.Cmd
	exited  chan struct{}
	err     error

	mutex  sync.Mutex
	output bytes.Buffer
}

func (s *scene) start(arguments ...string) *process {
	s.Helper()
	p := &process{s: s, command: exec.CommandContext(s.Context(), testbroker.Binary(s), arguments...), exited: make(chan struct{})}
	p.command.Env, p.command.Stdout, p.command.Stderr = s.tool.Env(), p, p
	s.ok(p.command.Start())
	go func() {
		p.err = p.command.Wait()
		close(p.exited)
	}()
	return p
}

func (s *scene) file(yaml string) string {
	s.Helper()
	path := filepath.Join(s.TempDir(), "topology.yaml")
	s.ok(os.WriteFile(path, []byte("version: 1\nvhost: "+s.vhost+"\n"+yaml), 0o600))
	return path
}

func (s *scene) plan(yaml string, flags ...string) *process {
	s.Helper()
	return s.start(slices.Concat([]string{"plan", "--skip-lint", s.file(yaml)}, flags)...)
}

func (s *scene) apply(yaml string, flags ...string) *process {
	s.Helper()
	return s.start(slices.Concat([]string{"apply", "--yes", "--skip-lint", "--lock-timeout", "2m", s.file(yaml)}, flags)...)
}

func (s *scene) migrate(yaml string, flags ...string) *process {
	s.Helper()
	return s.apply(yaml, append(flags, "--migrate", "--cancel-consumers")...)
}

// isApplied checks that the broker has the topology, and nothing of rmqtopo's.
func (s *scene) isApplied(yaml string) {
	s.Helper()
	s.plan(yaml, "--detailed-exitcode").succeeds()
	var exchanges []struct{ Name string }
	s.admin.API(s, http.MethodGet, testbroker.Path("exchanges", s.vhost), nil, &exchanges)
	for _, exchange := range exchanges {
		if strings.HasPrefix(exchange.Name, "rmqtopo.") {
			s.Errorf("exchange %s is left", exchange.Name)
		}
	}
}

func (p *process) Write(text []byte) (int, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.output.Write(text)
}

func (p *process) printed() string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.output.String()
}

func (p *process) wait() {
	p.s.Helper()
	select {
	case <-p.exited:
	case <-time.After(5 * time.Minute):
		p.s.Fatalf("it hangs:\n%s", p.printed())
	}
}

// succeeds waits for the end, and checks that it printed all the parts.
func (p *process) succeeds(parts ...string) *process {
	p.s.Helper()
	p.wait()
	if p.err != nil {
		p.s.Fatalf("%v:\n%s", p.err, p.printed())
	}
	return p.says(parts...)
}

func (p *process) fails(parts ...string) *process {
	p.s.Helper()
	p.wait()
	if p.err == nil {
		p.s.Fatalf("it succeeded, and should have said %q:\n%s", parts, p.printed())
	}
	return p.says(parts...)
}

func (p *process) says(parts ...string) *process {
	p.s.Helper()
	for _, part := range parts {
		if !strings.Contains(p.printed(), part) {
			p.s.Fatalf("it does not say %q:\n%s", part, p.printed())
		}
	}
	return p
}

func (p *process) neverSays(part string) {
	p.s.Helper()
	if strings.Contains(p.printed(), part) {
		p.s.Errorf("it says %q:\n%s", part, p.printed())
	}
}

// await polls fast, to catch a moment that passes while the process runs.
func (p *process) await(what string, moment func() bool) {
	p.s.Helper()
	for !moment() {
		select {
		case <-p.exited:
			if moment() {
				return
			}
			p.s.Fatalf("it ended before %s (%v):\n%s", what, p.err, p.printed())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (p *process) kill() {
	_ = p.command.Process.Kill() // it may have ended
	p.wait()
}

// atRequest has rmqtopo go through a proxy, which calls do before it passes on the first request that matches.
// The result reports whether that has happened.
func (s *scene) atRequest(method, pathEnd string, do func()) (through *scene, reached func() bool) {
	proxy, done := s.admin.Proxy(s), make(chan struct{})
	once := sync.OnceFunc(func() {
		defer close(done)
		do()
	})
	proxy.Intercept(func(r *http.Request) testbroker.Fault {
		if r.Method == method && strings.HasSuffix(r.URL.Path, pathEnd) {
			once()
		}
		return testbroker.Pass
	})
	return s.through(proxy.Broker), func() bool { return isClosed(done) }
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
