package findings

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif" // for its copy of the schema
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

func reportOn(t *testing.T, name, text string) Report {
	t.Helper()
	loaded, err := topology.Parse(name, []byte(text), topology.Options{})
	if err != nil {
		t.Fatal(err)
	}
	report := New(validate.Check(topology.Resolve(loaded.Vhosts[0]), validate.Options{}))
	report.Inputs = []string{name}
	return report
}

func decode(t *testing.T, text string) any {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// sarifSchema reads the OASIS schema from go-sarif's source. The library does not export
// it, and validates only its own types.
func sarifSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Dir}}", "github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif").Output()
	if err != nil {
		t.Fatal(err)
	}
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "schema.go"))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource("sarif.json", decode(t, strings.Split(string(source), "`")[1])); err != nil {
		t.Fatal(err)
	}
	return compiler.MustCompile("sarif.json")
}

func TestSARIFFollowsItsSchema(t *testing.T) {
	schema := sarifSchema(t)
	if schema.Validate(decode(t, `{"version": "2.1.0", "runs": [{}]}`)) == nil {
		t.Fatal("the schema takes a run with no tool")
	}
	result := OfProblems(topology.Problems{{Rule: "syntax", Message: "cannot read it", Pos: topology.Position{File: "/a b.yaml"}}})
	for _, rule := range validate.Rules() {
		result.Findings = append(result.Findings, reportOn(t, "dir/a #1.yaml", rule.Bad).Findings...)
	}
	for _, r := range []Report{result, {}} {
		encoded, err := json.Marshal(r.SARIF("v1"))
		if err != nil {
			t.Fatal(err)
		}
		if err := schema.Validate(decode(t, string(encoded))); err != nil {
			t.Error(err)
		}
		if len(r.Findings) > 0 && (!bytes.Contains(encoded, []byte(`"dir/a%20%231.yaml"`)) || !bytes.Contains(encoded, []byte(`"file:///a%20b.yaml"`))) {
			t.Error("paths are not written as URIs")
		}
	}
}

func TestNamesStayText(t *testing.T) {
	result := reportOn(t, "a,b:c.yaml", "queues:\n  \"$(id)\\n::error::\\e[2J\": {dead_letter: {exchange: gone}}\n")
	var text, github strings.Builder
	result.Text(&text, display.Palette{})
	result.From(validate.Error).GitHub(&github)
	if strings.ContainsRune(text.String()+github.String(), '\x1b') || strings.Count(github.String(), "\n") != 2 ||
		!strings.HasPrefix(github.String(), "::error file=a%2Cb%3Ac.yaml,line=2,") {
		t.Errorf("text:\n%s\ngithub:\n%s", &text, &github)
	}
}

func TestLongLinesAreCutAroundTheValue(t *testing.T) {
	padding := strings.Repeat(" ", 5000)
	var text strings.Builder
	reportOn(t, "d.json", `{"queues":[`+padding+`{"name":"amq.x"}`+padding+`]}`).From(validate.Error).Text(&text, display.Palette{})
	lines := strings.Split(text.String(), "\n")
	if len(lines[1]) > 200 || strings.Index(lines[1], `"amq.x"`) != strings.Index(lines[2], "^^^^^^^") {
		t.Error(text.String())
	}
}

func TestWitnessLinesRunAsPrinted(t *testing.T) {
	words := []string{"", "a b", "it's", "$(id)", "#", "größe", "line\nbreak's \\n\x1b1", "no\u00a0break"}
	line := Report{}.WitnessLine(Finding{Finding: validate.Finding{Witness: words}})
	got, err := exec.CommandContext(t.Context(), "bash", "-c", `rmqtopo() { shift; printf '%s|' "$@"; }; `+display.Text(line)).Output()
	if want := strings.Join(words, "|") + "|"; err != nil || string(got) != want {
		t.Errorf("%s gave %q (%v), want %q", line, got, err, want)
	}
}
