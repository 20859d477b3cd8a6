// Package released guards what the last release offers: the exported Go API, the commands and
// their flags, the rule names, and the fields of JSON output. Additions pass and removals fail.
//
// The baselines are the files in testdata. `make baseline` moves them forward at a release.
package released

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

var release = flag.Bool("release", false, "rewrite the baselines of what is released from this checkout")

const listHeader = "# What the last release has. `make baseline` writes this file.\n"

// ExpectKept fails the test for each line of the baseline file that is not among the current ones.
func ExpectKept(t testing.TB, file string, current []string) {
	t.Helper()
	current = slices.Compact(slices.Sorted(slices.Values(current)))
	listed := 0
	for line := range strings.Lines(baseline(t, file, listHeader+strings.Join(current, "\n")+"\n")) {
		line = strings.TrimSpace(line)
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		listed++
		if !slices.Contains(current, line) {
			t.Errorf("released, and now gone: %s", line)
		}
	}
	if listed == 0 {
		t.Errorf("%s lists nothing", file)
	}
}

// baseline returns the content of the file, which -release first replaces with the current one.
func baseline(t testing.TB, file, current string) string {
	t.Helper()
	if *release {
		if err := os.WriteFile(file, []byte(current), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
