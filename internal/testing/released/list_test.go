package released

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// recorder keeps the errors that would fail a test.
type recorder struct {
	testing.TB
	errors []string
}

func (r *recorder) Errorf(format string, arguments ...any) {
	r.errors = append(r.errors, fmt.Sprintf(format, arguments...))
}

func TestListsCatchRemovals(t *testing.T) {
	if *release {
		t.Skip("-release accepts every removal")
	}
	type item struct {
		Name string `json:"name"`
	}
	type note struct {
		Note string `json:"note,omitempty"`
	}
	type before struct {
		Items []*item `json:"items"`
		note
	}
	type after struct {
		Items []struct{ Name string } `json:"items"`
		Note  string                  `json:"-"`
	}
	output := func(document string) []string { return FieldsOfOutput(t, "x", []byte(document)) }
	const help = "Aliases:\n  x, y\n\nFlags:\n  -o, --output format   how\n      --strict   more\n"
	for name, c := range map[string]struct{ before, after, gone []string }{
		"addition":        {[]string{"a"}, []string{"b", "a"}, nil},
		"name":            {[]string{"a", "b"}, []string{"a"}, []string{"b"}},
		"field of output": {output(`{"a": [{"b": 1}, {"c": null}]}`), output(`{"a": [{"b": 1}], "c": 1}`), []string{"x .a[].c"}},
		"key of a user":   {output(`{"headers": {"k": 1}}`), output(`{"headers": {}}`), nil},
		"field of a type": {FieldsOfType[before]("x"), FieldsOfType[after]("x"), []string{"x .items[].name", "x .note"}},
		"flag, shorthand and alias": {
			describeCommand("x", help), describeCommand("x", "Examples:\n      --strict\n\nFlags:\n      --output format   how\n"),
			[]string{"x has alias y", "x --output -o", "x --strict"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var content string
			for _, line := range c.before {
				content += line + "\n"
			}
			file := filepath.Join(t.TempDir(), "list.txt")
			must(t, os.WriteFile(file, []byte(content), 0o600))
			var want []string
			for _, line := range c.gone {
				want = append(want, "released, and now gone: "+line)
			}
			got := &recorder{TB: t}
			ExpectKept(got, file, c.after)
			if diff := cmp.Diff(want, got.errors); diff != "" {
				t.Error(diff)
			}
		})
	}
}
