package cmd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

const tutorial = "../docs/tutorial.md"

// TestTutorial makes each edit and runs each command of the page, in one folder and a vhost of its own.
func TestTutorial(t *testing.T) {
	testbroker.Tool(t, "curl")
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		folder, environment := t.TempDir(), b.Env()
		text := strings.ReplaceAll(readText(t, tutorial), "tutorial", b.VhostName(t))
		for _, block := range codeBlock.FindAllStringSubmatch(text, -1) {
			if block[1] == "diff" {
				applyDiff(t, filepath.Join(folder, defaultFile), block[2])
			}
			if block[1] != "console" {
				continue
			}
			for _, run := range runsOf(block[2]) {
				if strings.Contains(run.line, "dlq peek") { // The broker takes a moment to dead-letter.
					testbroker.Eventually(t, run.line, func() bool { return run.mismatch(t, folder, environment) == "" })
				} else if mismatch := run.mismatch(t, folder, environment); mismatch != "" {
					t.Fatal(mismatch)
				}
			}
		}
	})
}

func applyDiff(t *testing.T, path, diff string) {
	t.Helper()
	var before, after string
	for line := range strings.Lines(diff) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	text := readText(t, path)
	if strings.Count(text, before) != 1 {
		t.Fatalf("the file does not have this just once:\n%s", before)
	}
	if err := os.WriteFile(path, []byte(strings.Replace(text, before, after, 1)), 0o600); err != nil {
		t.Fatal(err)
	}
}
