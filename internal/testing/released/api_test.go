package released

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/exp/apidiff"
)

func TestReleasedAPI(t *testing.T) {
	dependOnSources(t)
	current := flattenAPI(t, moduleRoot, "topology", "validate", "simulate", "apply")
	for _, change := range incompatibleChanges(t, baseline(t, "testdata/api.txt", current), current) {
		t.Errorf("released, and now incompatible: %s", change)
	}
}

// incompatibleChanges compares two results of flattenAPI.
func incompatibleChanges(t *testing.T, before, after string) (messages []string) {
	files := token.NewFileSet()
	config := types.Config{Importer: importer.ForCompiler(files, "gc", nil), IgnoreFuncBodies: true}
	check := func(name, source string) *types.Package {
		file, err := parser.ParseFile(files, name, source, 0)
		must(t, err)
		pkg, err := config.Check("api", files, []*ast.File{file}, nil)
		must(t, err)
		return pkg
	}
	for _, change := range apidiff.Changes(check("before", before), check("after", after)).Changes {
		if !change.Compatible {
			messages = append(messages, change.Message)
		}
	}
	return messages
}

func TestAPIGuardTellsBreaksFromRefactoring(t *testing.T) {
	const public = `package public
import "example.test/m/internal/inner"
type Hazard struct{ Code, Flag string }
type Survey struct{ Faults []inner.Fault; cache int }
func (*Survey) Count() int { return 0 }
func Run(name string) {}
const Limit = 1
`
	const inner = `package inner
type Fault struct{ Path []Leg }
type Leg struct{ Reason string }
type Moved struct{ Code, Flag string }
`
	api := func(t *testing.T, edits ...string) string {
		folder, edit := t.TempDir(), strings.NewReplacer(edits...).Replace
		must(t, os.CopyFS(folder, fstest.MapFS{
			"go.mod":                  {Data: []byte("module example.test/m\ngo 1.26\n")},
			"public/public.go":        {Data: []byte(edit(public))},
			"internal/inner/inner.go": {Data: []byte(edit(inner))},
		}))
		return flattenAPI(t, folder, "public")
	}
	const declared, aliased = "Hazard struct{ Code, Flag string }", "Hazard = inner.Moved"
	before := api(t)
	for name, c := range map[string]struct {
		edits []string
		want  string
	}{
		"additions":             {[]string{"cache int", "cache int; More int", "const Limit", "var More int\nconst Limit"}, ""},
		"internal type renamed": {[]string{"Leg", "Hop"}, ""},
		"moved behind an alias": {[]string{declared, aliased}, ""},
		"alias lacks a field":   {[]string{declared, aliased, "Moved struct{ Code, Flag", "Moved struct{ Code"}, "Public_Hazard.Flag: removed"},
		"internal field gone":   {[]string{"Reason string", ""}, "internal_inner_Leg.Reason: removed"},
		"function gone":         {[]string{"func Run", "func run"}, "Public_Run: removed"},
		"method gone":           {[]string{"Count", "count"}, "(*Public_Survey).Count: removed"},
		"parameter changed":     {[]string{"name string", "name int"}, "Public_Run: changed from func(string) to func(int)"},
		"constant changed":      {[]string{"Limit = 1", "Limit = 2"}, "Public_Limit: value changed from 1 to 2"},
		"no longer comparable":  {[]string{declared, "Hazard struct{ Code, Flag string; notes []string }"}, "Public_Hazard: old is comparable, new is not"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := strings.Join(incompatibleChanges(t, before, api(t, c.edits...)), "\n"); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
