package cmd

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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
	localLink    = regexp.MustCompile(`\]\(([^):#]+)(?:#[^)]*)?\)`)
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
				case language == "console":
					runConsoleBlock(t, content)
				case language == "sh":
					checkCommandLines(t, content)
				}
			}
			for _, link := range localLink.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
				if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
					t.Errorf("broken link: %v", err)
				}
			}
		})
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

// runConsoleBlock runs each `$ ` line from the repository's root. A line of ... stands for any lines.
func runConsoleBlock(t *testing.T, block string) {
	t.Helper()
	for _, run := range strings.Split("\n"+strings.ReplaceAll(block, "\\\n", ""), "\n$ ")[1:] {
		line, want, _ := strings.Cut(run, "\n")
		command := exec.CommandContext(t.Context(), "sh", "-c", strings.Replace(line, "go run .", "rmqtopo", 1))
		command.Dir, command.Env = "..", append(os.Environ(), "GORACE=atexit_sleep_ms=0")
		got, _ := command.CombinedOutput() // the manual shows failing runs too
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(want)+"\n"), `\.\.\.`+"\n", `(?s:.*)`)
		if !regexp.MustCompile(`\A` + pattern + `\z`).MatchString(strings.TrimSpace(string(got)) + "\n") {
			t.Errorf("$ %s\n%s\nbut the manual shows:\n%s", line, got, want)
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
