package cmd

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// ciExample gives the block of the CI page that starts with prefix.
func ciExample(t *testing.T, prefix string) string {
	t.Helper()
	for _, block := range codeBlock.FindAllStringSubmatch(readText(t, "../docs/ci.md"), -1) {
		if strings.HasPrefix(block[2], prefix) {
			return block[2]
		}
	}
	t.Fatalf("no block of the page starts with %q", prefix)
	return ""
}

// ciService stands in for GitHub or GitLab. Its store holds the latest comment.md and release.plan.
type ciService struct {
	*testing.T
	reader, writer       *testbroker.Broker
	vhost, store, source string
	// path is the input of that name, or empty for its default.
	path string
	// key is that of the one binding in the repository's topology.
	key string
	// These describe the pull request.
	labelled, fromFork, unmerged bool
	// superseded says that a later commit has changed the topology, and planStatus how the newest plan job ended.
	superseded bool
	planStatus string
	// buildsSource has the action run the real go build, which takes seconds.
	buildsSource bool
	log          strings.Builder
}

func newCIService(t *testing.T) *ciService {
	c := &ciService{T: t, reader: &testbroker.Broker{}, writer: &testbroker.Broker{}, vhost: "shop", store: t.TempDir(), key: "order.#", planStatus: "success"}
	source, err := filepath.Abs("..")
	c.check(err)
	c.source = source
	return c
}

// eachCIService runs a test for both services on each broker. Its run gives the exit code of a job.
func eachCIService(t *testing.T, test func(c *ciService, b *testbroker.Broker, run func(job string) int)) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		for name, run := range map[string]func(*ciService, string) int{"github": (*ciService).github, "gitlab": (*ciService).gitlab} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				c := newCIService(t)
				c.vhost = b.Vhost(t)
				c.reader = b.User(t, "management", testbroker.ListOnly(c.vhost))
				c.writer = b.User(t, "policymaker", testbroker.FullAccess(c.vhost))
				test(c, b, func(job string) int { return run(c, job) })
			})
		}
	})
}

func (c *ciService) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// expect checks the exit code and the log of the job that has just run.
func (c *ciService) expect(code, want int, logged string) {
	c.Helper()
	if code != want || !strings.Contains(c.log.String(), logged) {
		c.Fatalf("the job exits %d, want %d and %q in its log:\n%s", code, want, logged, &c.log)
	}
}

// checkout starts a job in a folder of its own, so that only artifacts pass between jobs.
func (c *ciService) checkout() string {
	c.log.Reset()
	folder := c.TempDir()
	file := defaultFile
	if c.path != "" {
		file = c.path
	}
	c.check(os.WriteFile(filepath.Join(folder, file), fmt.Appendf(nil, `version: 1
vhost: %s
exchanges: {orders: {type: topic}}
queues: {billing: {bindings: [{exchange: orders, key: '%s'}]}}
tests: [{name: billed, publish: {exchange: orders, key: order.new}, expect: {queues: [billing]}}]
`, c.vhost, c.key), 0o600))
	// A committed file must never pass for the plan that was reviewed.
	c.check(os.WriteFile(filepath.Join(folder, "release.plan"), []byte("committed"), 0o600))
	return folder
}

// shell gives the script only these variables, so that no account of the test's own environment reaches it.
func (c *ciService) shell(folder string, variables map[string]string, shell ...string) int {
	command := exec.CommandContext(c.Context(), shell[0], shell[1:]...)
	command.Dir, command.Stdout, command.Stderr = folder, &c.log, &c.log
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "RMQTOPO_") {
			command.Env = append(command.Env, variable)
		}
	}
	command.Env = append(command.Env, "GORACE=atexit_sleep_ms=0", "STORE="+c.store)
	for name, value := range variables {
		command.Env = append(command.Env, name+"="+value)
	}
	err := command.Run()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		return exit.ExitCode()
	}
	c.check(err)
	return 0
}

func (c *ciService) upload(path string) {
	c.check(os.WriteFile(filepath.Join(c.store, filepath.Base(path)), []byte(readText(c.T, path)), 0o600))
}

func (c *ciService) stored(name string) bool {
	_, err := os.Stat(filepath.Join(c.store, name))
	return err == nil
}

func TestCITakesAChangeFromReviewToBroker(t *testing.T) {
	eachCIService(t, func(c *ciService, _ *testbroker.Broker, run func(string) int) {
		for i, step := range []struct {
			job, key string
			labelled bool
			code     int
			comment  string
		}{
			{job: "plan", key: "order.#", comment: "3 to create"},
			{job: "drift", key: "order.#", code: 2},
			{job: "apply", key: "order.#"},
			{job: "drift", key: "order.#"},
			{job: "plan", key: "order.*", code: 1, comment: "**Lost:** `orders -> billing`"},
			{job: "plan", key: "order.*", labelled: true, comment: "1 route lost"},
			{job: "apply", key: "order.*"},
		} {
			c.key, c.labelled = step.key, step.labelled
			if code := run(step.job); code != step.code {
				c.Fatalf("step %d: %s exits %d, want %d\n%s", i, step.job, code, step.code, &c.log)
			}
			if comment := readText(c.T, filepath.Join(c.store, "comment.md")); !strings.Contains(comment, step.comment) {
				c.Fatalf("step %d: the comment lacks %q:\n%s", i, step.comment, comment)
			}
		}
	})
}

func TestCIFailsOnWhatWasNotReviewed(t *testing.T) {
	eachCIService(t, func(c *ciService, b *testbroker.Broker, run func(string) int) {
		// Any job fails if its shell reads this name as code, or rmqtopo as a flag.
		c.path = `-a b'"$(exit 9).yaml`

		c.key = "other"
		c.expect(run("plan"), 1, "")
		if c.stored("release.plan") || c.stored("comment.md") {
			c.Fatal("a topology whose test fails was planned")
		}

		c.key = "order.#"
		c.expect(run("plan"), 0, "saved the plan")
		c.unmerged = true
		if run("apply") == 0 || !strings.Contains(c.log.String(), "comes from no merged") {
			c.Fatalf("the plan of an open request was not refused:\n%s", &c.log)
		}
		c.unmerged, c.planStatus = false, "failed"
		if run("apply") == 0 || !strings.Contains(c.log.String(), "did not pass") {
			c.Fatalf("an older plan took the place of one that failed:\n%s", &c.log)
		}
		c.planStatus, c.superseded = "success", true
		c.expect(run("apply"), 1, "a later commit has changed the topology")
		c.superseded, c.key = false, "order.*"
		c.expect(run("apply"), 1, "made from another topology")
		c.key = "order.#"
		c.expect(run("drift"), 2, "")

		c.expect(run("apply"), 0, "")
		hotfix := map[string]any{"pattern": "^billing$", "definition": map[string]int{"max-length": 5}}
		b.API(c.T, http.MethodPut, testbroker.Path("policies", c.vhost, "hotfix"), hotfix, nil)
		c.expect(run("drift"), 1, "--fail-on-drift")
		c.expect(run("apply"), 1, "--fail-on-drift")
	})
}

func TestCIScriptStartsNothingOnBadInput(t *testing.T) {
	t.Parallel()
	c := newCIService(t)
	// The real rmqtopo would try localhost if a guard failed.
	programs := t.TempDir()
	succeed, err := exec.LookPath("true")
	c.check(err)
	c.check(os.Symlink(succeed, filepath.Join(programs, "rmqtopo")))
	variables := map[string]string{"PATH": programs + ":" + os.Getenv("PATH"), "RMQTOPO_URL": ""}
	for arguments, want := range map[string]string{
		"plan a.yaml a.plan false": "URL is empty", "apply a.yaml a.plan": "URL is empty", "drift a.yaml": "URL is empty",
		"": "usage:", "apply a.yaml": "usage:", "echo a": "usage:",
	} {
		command := append([]string{filepath.Join(c.source, "ci", "rmqtopo-ci")}, strings.Fields(arguments)...)
		c.expect(c.shell(c.checkout(), variables, command...), 1, want)
	}
}
