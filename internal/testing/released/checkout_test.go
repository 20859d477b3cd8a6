package released

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

const moduleRoot = "../../.."

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// dependOnSources lists the module's folders. go test does not see what a child process reads,
// and would otherwise repeat a cached pass after the code has changed.
func dependOnSources(t *testing.T) {
	must(t, filepath.WalkDir(moduleRoot, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != moduleRoot && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return err
	}))
}

// program is the built rmqtopo.
type program struct {
	t           *testing.T
	environment []string
}

func newProgram(t *testing.T, environment ...string) program {
	dependOnSources(t)
	return program{t, environment}
}

// run returns the standard output of a command that must end with that exit code.
func (p program) run(exitCode int, arguments ...string) []byte {
	p.t.Helper()
	var problems bytes.Buffer
	command := exec.CommandContext(p.t.Context(), testbroker.Binary(p.t), arguments...)
	command.Env, command.Stderr = append(os.Environ(), p.environment...), &problems
	output, err := command.Output()
	if command.ProcessState.ExitCode() != exitCode {
		p.t.Fatalf("%q: %v, want exit code %d\n%s%s", arguments, err, exitCode, output, &problems)
	}
	return output
}

// fields runs a command, such as "dlq peek", and returns the fields of its JSON output.
func (p program) fields(exitCode int, command string, arguments ...string) []string {
	p.t.Helper()
	arguments = append(strings.Fields(command+" --output json"), arguments...)
	return FieldsOfOutput(p.t, command, p.run(exitCode, arguments...))
}
