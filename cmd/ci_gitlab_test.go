package cmd

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

type gitlabJob struct {
	Extends      string
	Variables    map[string]string
	BeforeScript []string `yaml:"before_script"`
	Script       []string
	Artifacts    struct{ Paths []string }
}

// template reads the file that the CI page includes, and gives the value of each of its inputs.
func (c *ciService) template() (jobs map[string]gitlabJob, inputs map[string]string) {
	var pipeline struct {
		Include []struct {
			File   string
			Inputs map[string]string
		}
	}
	c.check(yaml.Unmarshal([]byte(ciExample(c.T, "include:")), &pipeline))
	include := pipeline.Include[0]

	var header struct {
		Spec struct {
			Inputs map[string]struct{ Default string }
		}
	}
	documents := yaml.NewDecoder(strings.NewReader(readText(c.T, filepath.Join(c.source, include.File))))
	c.check(documents.Decode(&header))
	c.check(documents.Decode(&jobs))

	inputs = map[string]string{}
	for name, input := range header.Spec.Inputs {
		inputs[name] = input.Default
	}
	for name, value := range include.Inputs {
		if _, declared := inputs[name]; !declared {
			c.Fatalf("the template has no input %s", name)
		}
		inputs[name] = value
	}
	return jobs, inputs
}

func (c *ciService) gitlabAPI() http.Handler {
	state := "merged"
	if c.unmerged {
		state = "opened"
	}
	mux := http.NewServeMux()
	for path, reply := range map[string]string{
		"repository/commits/merge-sha/merge_requests": `[{"iid": 6, "state": "closed"}, {"iid": 7, "state": "` + state + `"}]`,
		"merge_requests/7/pipelines":                  `[{"id": 31, "ref": "topic"}, {"id": 30, "ref": "refs/merge-requests/7/head"}, {"id": 29, "ref": "refs/merge-requests/7/head"}]`,
		"pipelines/30/jobs":                           `[{"id": 41, "name": "other", "status": "success"}, {"id": 42, "name": "rmqtopo-plan", "status": "` + c.planStatus + `"}]`,
	} {
		mux.HandleFunc("GET /projects/1/"+path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reply) })
	}
	mux.HandleFunc("GET /projects/1/repository/commits", func(w http.ResponseWriter, r *http.Request) {
		if c.superseded && r.FormValue("ref_name") == "main" {
			fmt.Fprint(w, `[{"id": "later-sha"}]`)
		} else {
			fmt.Fprint(w, `[{"id": "merge-sha"}]`)
		}
	})
	mux.Handle("GET /projects/1/jobs/42/artifacts/", http.StripPrefix("/projects/1/jobs/42/artifacts/", http.FileServer(http.Dir(c.store))))
	mux.HandleFunc("POST /projects/1/merge_requests/7/notes", func(_ http.ResponseWriter, r *http.Request) {
		if err := os.WriteFile(filepath.Join(c.store, "comment.md"), []byte(r.FormValue("body")), 0o600); err != nil {
			c.Error(err)
		}
	})
	return mux
}

// gitlab runs a job of the template with sh, as the image has no bash.
func (c *ciService) gitlab(name string) int {
	testbroker.Tool(c.T, "curl")
	testbroker.Tool(c.T, "jq")
	jobs, inputs := c.template()
	if c.path != "" {
		inputs["path"] = c.path
	}
	job := jobs["rmqtopo-"+name]
	base := jobs[job.Extends]
	server := httptest.NewServer(c.gitlabAPI())
	defer server.Close()
	variables := map[string]string{
		"CI_API_V4_URL": server.URL, "CI_PROJECT_ID": "1", "CI_MERGE_REQUEST_IID": "7", "CI_COMMIT_SHA": "merge-sha", "CI_DEFAULT_BRANCH": "main",
		"GITLAB_TOKEN": "token", "RMQTOPO_PLAN_URL": c.reader.URL, "no_proxy": "127.0.0.1",
		"PATH": filepath.Join(c.source, "ci") + ":" + os.Getenv("PATH"),
	}
	for variable, text := range base.Variables {
		for input, value := range inputs {
			text = strings.ReplaceAll(text, "$[[ inputs."+input+" ]]", value)
		}
		variables[variable] = text
	}
	if c.labelled {
		variables["CI_MERGE_REQUEST_LABELS"] = "urgent,lose-routes"
	}
	if name == "apply" {
		variables["RMQTOPO_URL"] = c.writer.URL
		variables["RMQTOPO_AMQP_URL"] = c.writer.AMQPURL
	}
	folder := c.checkout()
	code := c.shell(folder, variables, "sh", "-e", "-c", strings.Join(slices.Concat(base.BeforeScript, job.Script), "\n"))
	// The apply job takes artifacts only from a job that passed.
	if code == 0 {
		for _, path := range job.Artifacts.Paths {
			c.upload(filepath.Join(folder, path))
		}
	}
	return code
}

func TestTemplateHasNoInputInAScript(t *testing.T) {
	jobs, _ := newCIService(t).template()
	for name, job := range jobs {
		if script := strings.Join(slices.Concat(job.BeforeScript, job.Script), "\n"); script == "" || strings.Contains(script, "$[[") {
			t.Errorf("%s must have a script that takes inputs through variables:\n%s", name, script)
		}
	}
}

func TestTemplateLeavesOtherJobsAlone(t *testing.T) {
	jobs, _ := newCIService(t).template()
	for name := range jobs {
		if !strings.HasPrefix(strings.TrimPrefix(name, "."), "rmqtopo") {
			t.Errorf("%s would be merged into the pipeline's own settings", name)
		}
	}
}
