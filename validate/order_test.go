package validate

import (
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/rmqtopo/rmqtopo/topology"
)

func TestRulesDoNotDependOnTheirOrder(t *testing.T) {
	files, err := filepath.Glob("testdata/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("no fixtures: %v", err)
	}
	reversed := Rules()
	slices.Reverse(reversed)
	for _, file := range files {
		loaded, err := topology.Load([]string{file}, topology.Options{})
		if err != nil {
			t.Fatal(err)
		}
		for _, vhost := range loaded.Vhosts {
			resolved := topology.Resolve(vhost)
			forwards, backwards := newAnalysis(resolved, Options{}).check(Rules()), newAnalysis(resolved, Options{}).check(reversed)
			if !reflect.DeepEqual(forwards, backwards) {
				t.Errorf("%s: forwards %v\nbackwards %v", file, forwards, backwards)
			}
		}
	}
}
