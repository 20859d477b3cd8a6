package cmd

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rmqtopo/rmqtopo/cmd/internal/livetest"
	rendertests "github.com/rmqtopo/rmqtopo/cmd/internal/render/tests"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// liveRun is `rmqtopo test --live` behind a proxy that sees which vhosts it writes to.
type liveRun struct {
	*exec.Cmd
	broker         *testbroker.Broker
	stdout, stderr bytes.Buffer
	mutex          sync.Mutex
	written        map[string]bool
}

func newLiveRun(t *testing.T, b *testbroker.Broker, file string) *liveRun {
	t.Helper()
	run, proxy := &liveRun{broker: b, written: map[string]bool{}}, b.Proxy(t)
	proxy.Intercept(func(request *http.Request) testbroker.Fault {
		if request.Method != http.MethodGet {
			run.mutex.Lock()
			defer run.mutex.Unlock()
			// The vhost follows the kind, and in a parameter's path the component too.
			path := strings.Replace(request.URL.EscapedPath(), "/api/parameters/", "/api/", 1)
			run.written[strings.Split(path, "/")[3]] = true
		}
		return testbroker.Pass
	})
	run.Cmd = exec.Command(testbroker.Binary(t), "test", "--live", "--output", "json", "--url", proxy.URL, "--amqp-url", b.AMQPURL, file)
	run.Stdout, run.Stderr = &run.stdout, &run.stderr
	return run
}

func (r *liveRun) vhosts() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Collect(maps.Keys(r.written))
}

func (r *liveRun) checkTidy(t *testing.T) {
	t.Helper()
	var left []struct{ Name string }
	r.broker.API(t, http.MethodGet, "vhosts?disable_stats=true", nil, &left)
	for _, name := range r.vhosts() {
		if !strings.HasPrefix(name, livetest.VhostPrefix) {
			t.Errorf("it wrote to vhost %s", name)
		}
		if slices.Contains(left, struct{ Name string }{name}) {
			t.Errorf("vhost %s is still there", name)
		}
	}
}

func (r *liveRun) report(t *testing.T) (report rendertests.Document) {
	t.Helper()
	err := r.Run()
	if json.Unmarshal(r.stdout.Bytes(), &report) != nil || (err != nil) != (report.Failed > 0) {
		t.Fatalf("%v\n%s%s", err, &r.stdout, &r.stderr)
	}
	r.checkTidy(t)
	return report
}

func TestExamplesPassLive(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("../examples/*.yaml")
	if err != nil || len(files) < 5 {
		t.Fatal(files, err)
	}
	testbroker.Each(t, func(t *testing.T, b *testbroker.Broker) {
		t.Parallel()
		for _, file := range append(slices.Clone(files), "testdata/live/hard.yaml", "testdata/live/links.yaml") {
			report := newLiveRun(t, b, file).report(t)
			if report.Passed == 0 || report.Broker != b.Version {
				t.Errorf("%s: %d passed, on %q", file, report.Passed, report.Broker)
			}
			for _, test := range report.Tests {
				if !test.Passed || strings.Contains(strings.Join(test.Notes, " "), "differs from the simulation") {
					t.Errorf("%s: %s: %s %v %q", file, test.Name, test.Error, test.Mismatches, test.Notes)
				}
			}
		}
	})
}

func TestLiveVerdictIsTheBrokers(t *testing.T) {
	t.Parallel()
	testbroker.Each(t, func(t *testing.T, b *testbroker.Broker) {
		t.Parallel()
		tests := newLiveRun(t, b, "testdata/live/verdicts.yaml").report(t).Tests
		if got := tests[0].Mismatches; len(got) != 2 || got[0].Got != "[work]" || got[1].Got != "[dead]" {
			t.Errorf("a wrong expectation gave %v", got)
		}
		if onFour := strings.HasPrefix(b.Version, "4."); tests[1].Passed != onFour {
			t.Errorf("a test of the default delivery limit gave %v", tests[1].Mismatches)
		}
		for _, undecidedOffline := range tests[2:] {
			if !undecidedOffline.Passed {
				t.Errorf("%s: %v", undecidedOffline.Name, undecidedOffline.Mismatches)
			}
		}
	})
}

func TestLiveTidiesUpAfterAFailure(t *testing.T) {
	t.Parallel()
	testbroker.Each(t, func(t *testing.T, b *testbroker.Broker) {
		t.Parallel()
		for _, c := range []struct {
			file, want string
			interrupt  bool
		}{{"testdata/live/slow.yaml", "interrupted", true}, {"testdata/live/refused.yaml", `declaring queue "odd"`, false}} {
			run := newLiveRun(t, b, c.file)
			if err := run.Start(); err != nil {
				t.Fatal(err)
			}
			testbroker.Eventually(t, "a scratch vhost", func() bool { return len(run.vhosts()) > 0 })
			if c.interrupt {
				if err := run.Process.Signal(os.Interrupt); err != nil {
					t.Fatal(err)
				}
			}
			if err := run.Wait(); run.ProcessState.ExitCode() != 1 || !strings.Contains(run.stderr.String(), c.want) {
				t.Errorf("%s: %v\n%s", c.file, err, &run.stderr)
			}
			run.checkTidy(t)
		}
	})
}

func TestLiveNeedsAnAdministrator(t *testing.T) {
	t.Parallel()
	testbroker.Each(t, func(t *testing.T, b *testbroker.Broker) {
		user := b.User(t, "policymaker")
		output, err := exec.Command(testbroker.Binary(t), "test", "--live", "--url", user.URL, "--amqp-url", user.AMQPURL, "../examples/orders.yaml").CombinedOutput()
		if err == nil || !bytes.Contains(output, []byte("takes the administrator tag")) {
			t.Errorf("%v\n%s", err, output)
		}
	})
}
