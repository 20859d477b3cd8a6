package validate

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/topology"
)

func resolveText(t testing.TB, name, text string) *topology.Resolved {
	t.Helper()
	loaded, err := topology.Parse(name, []byte(text), topology.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return topology.Resolve(loaded.Vhosts[0])
}

func TestRuleExamples(t *testing.T) {
	for _, rule := range Rules() {
		t.Run(rule.Name, func(t *testing.T) {
			if rule.Summary == "" || rule.Doc == "" {
				t.Error("the rule is not documented")
			}
			isOwn := func(f Finding) bool { return f.Rule == rule.Name }
			if !slices.ContainsFunc(Check(resolveText(t, "bad.yaml", rule.Bad), Options{}), isOwn) {
				t.Error("the bad example is not reported")
			}
			for _, finding := range Check(resolveText(t, "good.yaml", rule.Good), Options{}) {
				if isOwn(finding) || finding.Severity != Info {
					t.Errorf("the good example has a finding: %s", describe(finding))
				}
			}
		})
	}
}

func describe(f Finding) string {
	return fmt.Sprintf("%s: %s %s: %s; fix: %s", f.Pos, f.Severity, f.Rule, f.Message, f.Fix)
}

var wantComment = regexp.MustCompile(`# want (error|warning|info) ([a-z-]+)(?: /([^/]*)/)?`)

// A fixture states each finding on its line, as `# want SEVERITY RULE /regexp/`; the regexp
// is optional, and a line may have several. Missing and surplus findings both fail, except
// info findings of a rule that the fixture neither wants nor has in its file name.
func TestFixtures(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			content, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			loaded, err := topology.Parse(path, content, topology.Options{})
			if err != nil {
				t.Fatal(err)
			}
			var findings []Finding
			for _, vhost := range loaded.Resolve() {
				findings = append(findings, Check(vhost, Options{})...)
			}
			for _, surplus := range takeWanted(t, string(content), findings) {
				if surplus.Severity != Info || strings.Contains(path+string(content), surplus.Rule) {
					t.Errorf("surplus: %s", describe(surplus))
				}
			}
		})
	}
}

// takeWanted returns the findings that no comment asks for.
func takeWanted(t *testing.T, fixture string, findings []Finding) []Finding {
	t.Helper()
	for number, line := range strings.Split(fixture, "\n") {
		for _, want := range wantComment.FindAllStringSubmatch(line, -1) {
			i := slices.IndexFunc(findings, func(f Finding) bool {
				return f.Pos.Line == number+1 && string(f.Severity) == want[1] && f.Rule == want[2] &&
					regexp.MustCompile(want[3]).MatchString(describe(f))
			})
			if i < 0 {
				t.Errorf("line %d: missing %s", number+1, want[0])
				continue
			}
			if findings[i].Fix == "" {
				t.Errorf("no fix: %s", describe(findings[i]))
			}
			findings = slices.Delete(findings, i, i+1)
		}
	}
	return findings
}
