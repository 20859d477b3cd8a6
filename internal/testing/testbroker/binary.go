package testbroker

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// EnvBinary names another build of rmqtopo, to show that a test fails on an earlier release.
const EnvBinary = "RMQTOPO_TEST_BINARY"

// Binary returns the path of rmqtopo built from this checkout, for tests that signal or kill it.
func Binary(t testing.TB) string {
	t.Helper()
	if other := os.Getenv(EnvBinary); other != "" {
		return other
	}
	path, err := builtBinary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// builtBinary builds to one place per checkout, so that all test packages share one link step.
var builtBinary = sync.OnceValues(func() (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(module)))
	folder, unlock, err := lockedCache(fmt.Sprintf("build-%.6x", sha256.Sum256([]byte(root))))
	if err != nil {
		return "", err
	}
	defer unlock()
	path := filepath.Join(folder, "rmqtopo")
	if output, err := exec.Command("go", "build", "-C", root, "-buildvcs=false", "-o", path, ".").CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return path, nil
})

// lockedCache returns a folder in the user's cache, held against other processes until unlock.
func lockedCache(name string) (folder string, unlock func(), err error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", nil, err
	}
	folder = filepath.Join(cache, "rmqtopo", name)
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return "", nil, err
	}
	file, err := os.Create(filepath.Join(folder, "lock"))
	if err != nil {
		return "", nil, err
	}
	unlock = func() { _ = file.Close() }
	if err := lockFile(file); err != nil {
		unlock()
		return "", nil, err
	}
	return folder, unlock, nil
}
