package cmd

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"

	renderfindings "github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/topology"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func manualPages(t *testing.T) []string {
	t.Helper()
	pages, err := filepath.Glob("../docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	return append(pages, "../README.md")
}

var (
	codeBlock    = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")
	topologyYAML = regexp.MustCompile(`(?m)^(version: 1|queues:|exchanges:|policies:|tests:|lint:|prune:|defaults:|templates:|environments:)`)
	localLink    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor  = regexp.MustCompile(`[^\pL\pN _-]`)
)

// In the manual, a yaml block that holds a topology must load, a console block must give the
// output that it shows, and the rmqtopo lines of an sh block must have real commands and flags.
func TestManual(t *testing.T) {
	for _, page := range manualPages(t) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			text := readText(t, page)
			for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
				switch language, content := block[1], block[2]; {
				case language == "yaml" && topologyYAML.MatchString(content):
					checkTopology(t, content)
				case language == "console" && page != tutorial:
					runConsoleBlock(t, content)
				case language == "sh":
					checkCommandLines(t, content)
				}
			}
			for _, link := range localLink.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
				target := page
				if link[1] != "" {
					target = filepath.Join(filepath.Dir(page), link[1])
				}
				checkLink(t, target, link[2])
			}
		})
	}
}

func checkLink(t *testing.T, path, anchor string) {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		t.Errorf("broken link: %v", err)
		return
	}
	isTarget := func(match []string) bool {
		return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == anchor
	}
	if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(readText(t, path), -1), isTarget) {
		t.Errorf("broken link: %s has no heading #%s", path, anchor)
	}
}

func checkTopology(t *testing.T, text string) {
	t.Helper()
	input := topology.ReadInput([]string{"-"}, strings.NewReader(text))
	environments := input.Environments()
	if len(environments) == 0 {
		environments = []string{""}
	}
	for _, environment := range environments {
		if _, err := input.Load(topology.Options{Environment: environment, Variable: func(string) string { return "1" }}); err != nil {
			t.Errorf("%v\nin:\n%s", err, text)
		}
	}
}

// shownRun is a `$ ` line of a console block, with the output below it. There a line of ... stands for any lines.
type shownRun struct{ line, output string }

func runsOf(block string) (runs []shownRun) {
	for _, run := range strings.Split("\n"+strings.ReplaceAll(block, "\\\n", ""), "\n$ ")[1:] {
		line, output, _ := strings.Cut(run, "\n")
		runs = append(runs, shownRun{line, output})
	}
	return runs
}

// mismatch is "" if the line prints what the manual shows.
func (r shownRun) mismatch(t *testing.T, folder string, environment []string) string {
	command := exec.CommandContext(t.Context(), "sh", "-c", strings.Replace(r.line, "go run .", "rmqtopo", 1))
	command.Dir, command.Env = folder, slices.Concat(os.Environ(), environment, []string{"GORACE=atexit_sleep_ms=0"})
	got, _ := command.CombinedOutput() // the manual shows failing runs too
	pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(r.output)+"\n"), `\.\.\.`+"\n", `(?s:.*)`)
	if regexp.MustCompile(`\A` + pattern + `\z`).MatchString(strings.TrimSpace(string(got)) + "\n") {
		return ""
	}
	return fmt.Sprintf("$ %s\n%s\nbut the manual shows:\n%s", r.line, got, r.output)
}

// runConsoleBlock runs it from the repository's root.
func runConsoleBlock(t *testing.T, block string) {
	t.Helper()
	for _, run := range runsOf(block) {
		if mismatch := run.mismatch(t, "..", nil); mismatch != "" {
			t.Error(mismatch)
		}
	}
}

var commandLine = regexp.MustCompile(`(?m)(?:^\s*|&& )rmqtopo ([^\n|>&#]*)`)

func checkCommandLines(t *testing.T, text string) {
	t.Helper()
	for _, line := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", ""), -1) {
		root := newRootCommand(systemStreams())
		root.InitDefaultCompletionCmd()
		command, arguments, err := root.Find(strings.Fields(line[1]))
		if err == nil {
			command.InitDefaultHelpFlag()
			err = command.ParseFlags(arguments)
		}
		if err != nil {
			t.Errorf("%s: %v", line[0], err)
		}
	}
}

func eachCommand(command *cobra.Command, visit func(*cobra.Command)) {
	for _, child := range command.Commands() {
		visit(child)
		eachCommand(child, visit)
	}
}

func TestEveryCommandHasExamples(t *testing.T) {
	eachCommand(newRootCommand(systemStreams()), func(command *cobra.Command) {
		if !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("%s has no example", command.CommandPath())
		}
		checkCommandLines(t, command.Example)
	})
}

const generatedMark = "<!-- The rest is written from the commands' help; `make generate` refreshes it. -->\n"

func TestGeneratedPages(t *testing.T) {
	var rules, hazards strings.Builder
	renderfindings.Explanation{Rules: renderfindings.Rules()}.Markdown(&rules)
	renderfindings.Explanation{Hazards: hazard.Types()}.Markdown(&hazards)
	introduction, _, _ := strings.Cut(readText(t, "../docs/commands.md"), generatedMark)

	for path, want := range map[string]string{
		"../docs/rules.md": rules.String(), "../docs/hazards.md": hazards.String(),
		"../docs/commands.md": introduction + generatedMark + commandReference(),
	} {
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(readText(t, path), want); diff != "" {
			t.Errorf("%s is out of date; run make generate:\n%s", path, diff)
		}
	}
}
