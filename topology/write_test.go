package topology_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/rmqtopo/rmqtopo/internal/testing/topotest"
	"github.com/rmqtopo/rmqtopo/topology"
)

func reread(t *testing.T, write func() ([]byte, error)) (*topology.Topology, string) {
	t.Helper()
	text, err := write()
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := topology.Parse("written", text, topology.Options{})
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return loaded, string(text)
}

func TestYAMLToDefinitionsToYAML(t *testing.T) {
	version := topology.DefaultVersion()
	for seed := range 200 {
		vhost := topotest.Awkward("a/${b}", seed)
		fromYAML, first := reread(t, (&topology.Topology{Vhosts: []*topology.Vhost{vhost}}).YAML)
		fromDefinitions, _ := reread(t, fromYAML.Definitions)
		again, second := reread(t, fromDefinitions.YAML)
		if diff := cmp.Diff(topotest.Objects(vhost, version), topotest.Objects(again.Vhosts[0], version)) + cmp.Diff(first, second); diff != "" {
			t.Fatalf("seed %d:\n%s", seed, diff)
		}
	}
}

func TestYAMLKeepsTestsAndPublishers(t *testing.T) {
	paths, _ := filepath.Glob("../examples/*.yaml")
	for _, path := range paths {
		original := topotest.LoadExample(t, path)
		again, _ := reread(t, original.YAML)
		want, got := original.Vhosts[0], again.Vhosts[0]
		options := []cmp.Option{cmpopts.IgnoreTypes(topology.Declaration{}), cmpopts.SortSlices(func(a, b *topology.Publisher) bool { return a.Name < b.Name })}
		if diff := cmp.Diff(want.Tests, got.Tests, options...) + cmp.Diff(want.Publishers, got.Publishers, options...) +
			cmp.Diff(want.LintRules, got.LintRules) + cmp.Diff(want.Prune, got.Prune, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s:\n%s", path, diff)
		}
	}
}

// fuzzReader checks that no input panics, and that whatever is read can be written and read again.
func fuzzReader(f *testing.F, seed func(*topology.Topology, []byte) []byte) {
	paths, _ := filepath.Glob("../examples/*.yaml")
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(seed(topotest.LoadExample(f, path), content))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		var options topology.Options
		if bytes.Contains(content, []byte("environments")) {
			options.Environment = "prod"
		}
		loaded, err := topology.Parse("fuzz", content, options)
		if err != nil {
			if err.Error() == "" {
				t.Fatal("an error with no message")
			}
			return
		}
		if len(loaded.Vhosts) == 0 {
			t.Fatal("no vhost and no error")
		}
		for _, vhost := range loaded.Vhosts {
			if resolved := topology.Resolve(vhost); len(resolved.Refusals()) == 0 {
				again, text := reread(t, (&topology.Topology{Vhosts: []*topology.Vhost{vhost}}).YAML)
				if diff := cmp.Diff(topotest.Objects(vhost, resolved.Version), topotest.Objects(again.Vhosts[0], resolved.Version)); diff != "" {
					t.Fatalf("%s\nin:\n%s", diff, text)
				}
			}
		}
	})
}

func FuzzYAML(f *testing.F) {
	f.Add([]byte("x-a: &a {arguments: {a: [1, {b: 1.0}]}}\nqueues:\n  q: {<<: *a, max_length: '${N:-1}'}\n---\nvhost: {name: v, tags: [a]}\n"))
	f.Add([]byte("templates: {t: {params: {n: 1}, queues: {'${name}': {max_length: '${n}'}}}}\nuse: {t: {a: {n: 2}}}\n"))
	f.Add([]byte("apiVersion: rabbitmq.com/v1beta1\nkind: Queue\nmetadata: {name: q}\nspec: {name: q, type: quorum, arguments: {a: 1}}\n"))
	f.Add([]byte("apiVersion: rabbitmq.com/v1alpha1\nkind: SuperStream\nmetadata: {name: s}\nspec: {name: s, partitions: 1, routingKeys: [a]}\n"))
	f.Add([]byte("apiVersion: v1\nkind: ConfigMap\ndata:\n  definitions.json: |\n    {\"queues\": [{\"name\": \"q\"}]}\n  definition: \"{\\\"vhosts\\\": []}\"\n"))
	fuzzReader(f, func(_ *topology.Topology, content []byte) []byte { return content })
}

func FuzzDefinitions(f *testing.F) {
	f.Setenv("BILLING_PASSWORD", "secret") // An example needs it to be exported.
	f.Add([]byte(`{"users":[{"password":"x"}],"original_vhost_name":"v","parameters":[{"component":"shovel","value":{}}],"queues":[{"name":"\u00e9"}]}`))
	fuzzReader(f, func(loaded *topology.Topology, _ []byte) []byte {
		definitions, err := loaded.Definitions()
		if err != nil {
			f.Fatal(err)
		}
		return definitions
	})
}
