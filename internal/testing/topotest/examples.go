package topotest

import (
	"cmp"
	"testing"

	"github.com/rmqtopo/rmqtopo/topology"
)

// LoadExample reads a file in its first environment, if it has any.
func LoadExample(t testing.TB, path string) *topology.Topology {
	t.Helper()
	input := topology.ReadInput([]string{path}, nil)
	loaded, err := input.Load(topology.Options{Environment: cmp.Or(input.Environments()...)})
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}
