package cmd

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

type githubStep struct {
	ID, If, Uses, Run, Shell string            `yaml:",omitempty"`
	Env, With                map[string]string `yaml:",omitempty"`
}

type githubAction struct {
	Inputs map[string]struct{ Default string }
	Runs   struct{ Steps []githubStep }
}

func (c *ciService) action() (action githubAction) {
	c.check(yaml.Unmarshal([]byte(readText(c.T, "../action.yml")), &action))
	return action
}

var githubExpression = regexp.MustCompile(`\$\{\{ (.*?) \}\}`)

// evaluate knows the expressions that values has, and comparisons of them joined by either || or &&.
func (c *ciService) evaluate(expression string, values map[string]string) string {
	if left, right, found := strings.Cut(expression, " || "); found {
		return strconv.FormatBool(c.evaluate(left, values) == "true" || c.evaluate(right, values) == "true")
	}
	if left, right, found := strings.Cut(expression, " && "); found {
		return strconv.FormatBool(c.evaluate(left, values) == "true" && c.evaluate(right, values) == "true")
	}
	if left, right, found := strings.Cut(expression, " == "); found {
		return strconv.FormatBool(c.evaluate(left, values) == c.evaluate(right, values))
	}
	if strings.HasPrefix(expression, "'") {
		return strings.Trim(expression, "'")
	}
	value, known := values[expression]
	if !known {
		c.Fatalf("no value for %s", expression)
	}
	return value
}

func (c *ciService) interpolate(text string, values map[string]string) string {
	return githubExpression.ReplaceAllStringFunc(text, func(match string) string {
		return c.evaluate(githubExpression.FindStringSubmatch(match)[1], values)
	})
}

// github runs a job of the workflow on the CI page.
func (c *ciService) github(job string) int {
	var workflow struct {
		Jobs map[string]struct{ Steps []githubStep }
	}
	c.check(yaml.Unmarshal([]byte(ciExample(c.T, "on:")), &workflow))
	secrets := map[string]string{"secrets.RMQTOPO_PLAN_URL": c.reader.URL}
	if job == "apply" {
		secrets["secrets.RMQTOPO_URL"] = c.writer.URL
		secrets["secrets.RMQTOPO_AMQP_URL"] = c.writer.AMQPURL
	}
	inputs := workflow.Jobs[job].Steps[1].With
	for name, value := range inputs {
		inputs[name] = c.interpolate(value, secrets)
	}
	if c.path != "" {
		inputs["path"] = c.path
	}
	return c.runAction(map[string]string{"plan": "pull_request", "apply": "push", "drift": "schedule"}[job], inputs)
}

func (c *ciService) githubContext(action githubAction, inputs map[string]string) map[string]string {
	values := map[string]string{
		"github.token": "token", "github.repository": "acme/shop", "runner.temp": c.TempDir(), "steps.plan.outcome": "skipped",
		"github.event.pull_request.number": "7", "github.event.pull_request.head.repo.full_name": "acme/shop",
		"contains(github.event.pull_request.labels.*.name, 'lose-routes')": strconv.FormatBool(c.labelled),
	}
	if c.fromFork {
		values["github.event.pull_request.head.repo.full_name"] = "stranger/shop"
	}
	for name, input := range action.Inputs {
		values["inputs."+name] = input.Default
	}
	for name, value := range inputs {
		if _, declared := action.Inputs[name]; !declared {
			c.Fatalf("the action has no input %s", name)
		}
		values["inputs."+name] = value
	}
	return values
}

func (c *ciService) runAction(event string, inputs map[string]string) int {
	testbroker.Tool(c.T, "jq")
	action := c.action()
	values := c.githubContext(action, inputs)
	folder, temporary := c.checkout(), values["runner.temp"]
	runner := map[string]string{
		"RUNNER_TEMP": temporary, "GITHUB_PATH": filepath.Join(temporary, "path"), "GITHUB_STEP_SUMMARY": filepath.Join(temporary, "summary"),
		"GITHUB_ACTION_PATH": c.source, "GITHUB_EVENT_NAME": event, "GITHUB_REPOSITORY": "acme/shop", "GITHUB_SHA": "merge-sha",
		"GITHUB_WORKFLOW_REF": "acme/shop/.github/workflows/broker.yml@refs/heads/main",
		"GITHUB_REF_NAME":     "main", "SUPERSEDED": strconv.FormatBool(c.superseded), "CONCLUSION": c.planStatus,
		"MERGED": strconv.FormatBool(!c.unmerged), "BUILDS_SOURCE": strconv.FormatBool(c.buildsSource),
	}
	standIns := readText(c.T, "testdata/ci/github_stand_ins.bash")
	for _, step := range action.Runs.Steps {
		switch {
		case step.If != "" && c.evaluate(step.If, values) != "true":
		case strings.HasPrefix(step.Uses, "actions/upload-artifact@"):
			c.check(os.WriteFile(filepath.Join(c.store, "artifact-name"), []byte(c.interpolate(step.With["name"], values)), 0o600))
			paths, err := filepath.Glob(c.interpolate(step.With["path"], values))
			c.check(err)
			for _, path := range paths {
				c.upload(path)
			}
		case step.Run != "":
			variables := maps.Clone(runner)
			for name, text := range step.Env {
				variables[name] = c.interpolate(text, values)
			}
			if code := c.shell(folder, variables, step.Shell, "-eo", "pipefail", "-c", standIns+step.Run); code != 0 {
				return code
			}
			values["steps."+step.ID+".outcome"] = "success"
			if added, err := os.ReadFile(runner["GITHUB_PATH"]); err == nil {
				runner["PATH"] = strings.TrimSpace(string(added)) + ":" + os.Getenv("PATH")
			}
		}
	}
	return 0
}

func TestWorkflowAndActionPassActionlint(t *testing.T) {
	t.Parallel()
	c := newCIService(t)
	action := c.action()
	inputs := map[string]any{}
	for name := range action.Inputs {
		inputs[name] = map[string]string{"type": "string"}
	}
	// actionlint reads only workflows, so the action's steps go into one.
	wrapped, err := yaml.Marshal(map[string]any{
		"on":   map[string]any{"workflow_call": map[string]any{"inputs": inputs}},
		"jobs": map[string]any{"action": map[string]any{"runs-on": "ubuntu-latest", "steps": action.Runs.Steps}},
	})
	c.check(err)
	for _, workflow := range []string{ciExample(t, "on:"), string(wrapped)} {
		command := exec.CommandContext(t.Context(), testbroker.Tool(t, "actionlint"), "-")
		command.Stdin = strings.NewReader(workflow)
		if output, err := command.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
	}
}

func TestFirstExampleIsPartOfTheWorkflow(t *testing.T) {
	steps := regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(ciExample(t, "- uses:"), "      $1")
	if !strings.Contains(ciExample(t, "on:"), steps) {
		t.Errorf("the workflow, which the tests run, lacks these steps:\n%s", steps)
	}
}

func TestActionHasNoExpressionInAScript(t *testing.T) {
	for _, step := range newCIService(t).action().Runs.Steps {
		if strings.Contains(step.Run, "${{") {
			t.Errorf("pass the value through env:\n%s", step.Run)
		}
	}
}

func TestActionBuildsItsSourceAndLints(t *testing.T) {
	t.Parallel()
	c := newCIService(t)
	c.buildsSource = true
	broken := filepath.Join(c.source, "examples", "broken", "cycle.yaml")
	c.expect(c.runAction("push", map[string]string{"job": "lint", "path": broken}), 1, "::error file=")
}

func TestActionRefusesBadInputs(t *testing.T) {
	t.Parallel()
	c := newCIService(t)
	c.expect(c.runAction("push", map[string]string{"job": "aply"}), 1, "job must be")
	c.expect(c.runAction("pull_request_target", map[string]string{"job": "plan"}), 1, "only on the event pull_request")
}

func TestActionOnlyLintsAndTestsAFork(t *testing.T) {
	t.Parallel()
	c := newCIService(t)
	c.fromFork = true
	c.expect(c.github("plan"), 0, "1 test passed")
	if c.stored("release.plan") || c.stored("comment.md") {
		t.Error("a fork's pull request left a plan or a comment")
	}
}

func TestActionReplacesOnlyItsOwnComment(t *testing.T) {
	t.Parallel()
	b := testbroker.All(t)[0]
	c := newCIService(t)
	c.vhost, c.reader = b.Vhost(t), b
	file := filepath.Join(c.store, "comments.json")
	c.check(os.WriteFile(file, []byte(`[
		{"id": 0, "user": {"login": "github-actions[bot]"}, "body": "<!-- rmqtopo plan of acme/shop/.github/workflows/other.yml -->"},
		{"id": 1, "user": {"login": "someone"}, "body": "<!-- rmqtopo plan of acme/shop/.github/workflows/broker.yml -->"}]`), 0o600))
	c.expect(c.github("plan"), 0, "")
	c.key = "*.new"
	c.expect(c.github("plan"), 0, "")

	var comments []struct{ Body string }
	c.check(json.Unmarshal([]byte(readText(t, file)), &comments))
	if len(comments) != 3 || strings.Contains(comments[0].Body+comments[1].Body, "to create") || !strings.Contains(comments[2].Body, "*.new") {
		t.Errorf("want the two other comments and then the second plan, got %q", comments)
	}
}
