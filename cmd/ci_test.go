package cmd

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func recipes(t *testing.T) (github, gitlab string) {
	t.Helper()
	blocks := codeBlock.FindAllStringSubmatch(readText(t, "../docs/ci.md"), -1)
	if len(blocks) != 2 {
		t.Fatalf("the page has %d blocks, want the two recipes", len(blocks))
	}
	return blocks[0][2], blocks[1][2]
}

func TestWorkflowPassesActionlint(t *testing.T) {
	t.Parallel()
	workflow, _ := recipes(t)
	command := exec.CommandContext(t.Context(), testbroker.Tool(t, "actionlint"), "-")
	command.Stdin = strings.NewReader(workflow)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// ciService stands in for GitHub or GitLab. Its store holds the latest comment.md and release.plan.
type ciService struct {
	*testing.T
	reader, writer *testbroker.Broker
	vhost, store   string
	// key is that of the one binding in the repository's topology.
	key      string
	labelled bool
	log      strings.Builder
}

func (c *ciService) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// checkout gives a job a folder of its own, so that only artifacts pass between jobs.
func (c *ciService) checkout() string {
	folder := c.TempDir()
	c.check(os.WriteFile(filepath.Join(folder, defaultFile), fmt.Appendf(nil, `version: 1
vhost: %s
exchanges: {orders: {type: topic}}
queues: {billing: {bindings: [{exchange: orders, key: '%s'}]}}
tests: [{name: billed, publish: {exchange: orders, key: order.new}, expect: {queues: [billing]}}]
`, c.vhost, c.key), 0o600))
	return folder
}

func (c *ciService) shell(folder, script string, variables map[string]string) int {
	command := exec.CommandContext(c.Context(), "bash", "-e", "-c", script)
	command.Dir, command.Stdout, command.Stderr = folder, &c.log, &c.log
	command.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0", "STORE="+c.store)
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

func (c *ciService) upload(folder, name string) {
	c.check(os.WriteFile(filepath.Join(c.store, name), []byte(readText(c.T, filepath.Join(folder, name))), 0o600))
}

const ghStandIn = `gh() {
  case "$*" in
    "pr comment 7 --body-file "*) cp "$5" "$STORE/comment.md" ;;
    "api repos/acme/shop/commits/merge-sha/pulls --jq "*) echo head-sha ;;
    "run list "*" --commit head-sha "*) echo 42 ;;
    "run download 42 --name plan") cp "$STORE/release.plan" . ;;
    *) echo "unexpected: gh $*" >&2; return 1 ;;
  esac
}
`

func (c *ciService) github(job string) int {
	var workflow struct {
		Jobs map[string]struct {
			Steps []struct {
				Uses, Run string
				Env, With map[string]string
			}
		}
	}
	text, _ := recipes(c.T)
	c.check(yaml.Unmarshal([]byte(text), &workflow))
	expressions := map[string]string{
		"${{ secrets.RMQTOPO_PLAN_URL }}": c.reader.URL, "${{ secrets.RMQTOPO_URL }}": c.writer.URL, "${{ secrets.RMQTOPO_AMQP_URL }}": c.writer.AMQPURL,
		"${{ github.token }}": "token", "${{ github.event.pull_request.number }}": "7",
		"${{ !contains(github.event.pull_request.labels.*.name, 'lose-routes') }}": strconv.FormatBool(!c.labelled),
	}
	folder := c.checkout()
	runner := map[string]string{
		"RUNNER_TEMP": c.store, "GITHUB_PATH": filepath.Join(folder, "path"), "GITHUB_STEP_SUMMARY": filepath.Join(folder, "summary"),
		"GITHUB_REPOSITORY": "acme/shop", "GITHUB_SHA": "merge-sha",
	}
	for _, step := range workflow.Jobs[job].Steps {
		switch {
		case step.With["repository"] != "":
			source, err := filepath.Abs("..")
			c.check(errors.Join(err, os.Symlink(source, filepath.Join(folder, step.With["path"]))))
		case strings.HasPrefix(step.Uses, "actions/upload-artifact@"):
			c.upload(folder, step.With["path"])
		case step.Run != "":
			variables := maps.Clone(runner)
			for name, expression := range step.Env {
				if variables[name] = expressions[expression]; variables[name] == "" {
					c.Fatalf("no value for %s", expression)
				}
			}
			script := step.Run
			if strings.Contains(script, "go build") && fileExists(filepath.Join(c.store, "bin", "rmqtopo")) {
				script = strings.Replace(script, "go build", "true", 1) // one build serves all jobs
			}
			if code := c.shell(folder, ghStandIn+script, variables); code != 0 {
				return code
			}
			runner["PATH"] = strings.TrimSpace(readText(c.T, runner["GITHUB_PATH"])) + ":" + os.Getenv("PATH")
		}
	}
	return 0
}

func fileExists(path string) bool { _, err := os.Stat(path); return err == nil }

func (c *ciService) gitlabAPI() http.Handler {
	mux := http.NewServeMux()
	for path, reply := range map[string]string{
		"repository/commits/merge-sha/merge_requests": `[{"iid": 6, "state": "closed"}, {"iid": 7, "state": "merged"}]`,
		"merge_requests/7":                            `{"head_pipeline": {"id": 30}}`,
		"pipelines/30/jobs":                           `[{"id": 41, "name": "other", "status": "success"}, {"id": 42, "name": "plan", "status": "success"}]`,
	} {
		mux.HandleFunc("GET /projects/1/"+path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reply) })
	}
	mux.Handle("GET /projects/1/jobs/42/artifacts/", http.StripPrefix("/projects/1/jobs/42/artifacts/", http.FileServer(http.Dir(c.store))))
	mux.HandleFunc("POST /projects/1/merge_requests/7/notes", func(_ http.ResponseWriter, r *http.Request) {
		if err := os.WriteFile(filepath.Join(c.store, "comment.md"), []byte(r.FormValue("body")), 0o600); err != nil {
			c.Error(err)
		}
	})
	return mux
}

func (c *ciService) gitlab(job string) int {
	testbroker.Tool(c.T, "curl")
	testbroker.Tool(c.T, "jq")
	var jobs map[string]struct {
		BeforeScript []string `yaml:"before_script"`
		Script       []string
		Artifacts    struct{ Paths []string }
	}
	_, text := recipes(c.T)
	c.check(yaml.Unmarshal([]byte(text), &jobs))
	server := httptest.NewServer(c.gitlabAPI())
	defer server.Close()
	variables := map[string]string{
		"CI_API_V4_URL": server.URL, "CI_PROJECT_ID": "1", "CI_MERGE_REQUEST_IID": "7", "CI_COMMIT_SHA": "merge-sha",
		"GITLAB_TOKEN": "token", "RMQTOPO_PLAN_URL": c.reader.URL, "no_proxy": "127.0.0.1",
	}
	if c.labelled {
		variables["CI_MERGE_REQUEST_LABELS"] = "urgent,lose-routes"
	}
	if job == "apply" {
		variables["RMQTOPO_URL"], variables["RMQTOPO_AMQP_URL"] = c.writer.URL, c.writer.AMQPURL
	}
	folder := c.checkout()
	code := c.shell(folder, strings.Join(append(jobs["default"].BeforeScript, jobs[job].Script...), "\n"), variables)
	for _, path := range jobs[job].Artifacts.Paths {
		if code == 0 {
			c.upload(folder, path)
		}
	}
	return code
}

func TestRecipesTakeAChangeFromReviewToBroker(t *testing.T) {
	t.Parallel()
	testbroker.Each(t, func(t *testing.T, b *testbroker.Broker) {
		t.Parallel()
		for name, run := range map[string]func(*ciService, string) int{"github": (*ciService).github, "gitlab": (*ciService).gitlab} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				vhost := b.Vhost(t)
				c := &ciService{
					T: t, vhost: vhost, store: t.TempDir(),
					reader: b.User(t, "management", testbroker.ListOnly(vhost)), writer: b.User(t, "policymaker", testbroker.FullAccess(vhost)),
				}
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
					{job: "apply", key: "order.*", code: 2}, // the older plan leaves the merged file unapplied
					{job: "plan", key: "order.*", labelled: true, comment: "1 route lost"},
					{job: "apply", key: "order.*"},
				} {
					c.key, c.labelled = step.key, step.labelled
					if code := run(c, step.job); code != step.code {
						t.Fatalf("step %d: %s exits %d, want %d\n%s", i, step.job, code, step.code, &c.log)
					}
					if comment := readText(t, filepath.Join(c.store, "comment.md")); !strings.Contains(comment, step.comment) {
						t.Fatalf("step %d: the comment lacks %q:\n%s", i, step.comment, comment)
					}
				}
			})
		}
	})
}
