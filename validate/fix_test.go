package validate

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/testing/topotest"
	"github.com/rmqtopo/rmqtopo/topology"
)

// mend follows one piece of advice. A fix that offers a choice has several.
type mend struct {
	rule string
	// advice matches the fix.
	advice string
	edit   func(m *mending)
}

// mending is a topology that is being edited because of one finding.
type mending struct {
	*topology.Vhost
	Finding  Finding
	t        *testing.T
	all      *topology.Topology
	resolved *topology.Resolved
	// match has the groups of the advice.
	match []string
	// source is "" for a generated topology.
	source string
	added  int
}

// rounds is how often advice may have to be followed, as one object can have a fault from several causes.
const rounds = 12

// manyFixes are the rules with a fix for each setting of the broker. Only their common forms are followed here.
var manyFixes = []string{"setting-invalid", "setting-ignored"}

func findingsOf(all *topology.Topology) (findings []Finding) {
	for _, resolved := range all.Resolve() {
		findings = append(findings, Check(resolved, Options{})...)
	}
	return findings
}

func mendsOf(f Finding) []mend {
	return slices.DeleteFunc(slices.Clone(mends), func(m mend) bool {
		return m.rule != "" && m.rule != f.Rule || !adviceForms()[m.advice].MatchString(f.Fix)
	})
}

var adviceForms = sync.OnceValue(func() map[string]*regexp.Regexp {
	forms := map[string]*regexp.Regexp{}
	for _, m := range mends {
		forms[m.advice] = regexp.MustCompile(m.advice)
	}
	return forms
})

// followEach takes each finding, and each choice that its fix offers, on a fresh copy. It counts the rules in followed.
func followEach(t *testing.T, name, source string, fresh func() *topology.Topology, followed map[string]int) {
	t.Helper()
	for _, f := range findingsOf(fresh()) {
		choices := len(mendsOf(f))
		if choices == 0 && !slices.Contains(manyFixes, f.Rule) {
			t.Errorf("%s: nothing follows the fix of %s", name, describe(f))
		}
		for choice := range choices {
			followed[f.Rule]++
			m := &mending{t: t, all: fresh(), source: source}
			if left := m.follow(f, choice); left != nil {
				t.Errorf("%s: choice %d of %s\nleaves %s", name, choice, describe(f), describe(*left))
			}
		}
	}
}

// follow returns what is left of the finding.
func (m *mending) follow(f Finding, choice int) *Finding {
	isSame := func(other Finding) bool {
		return other.Rule == f.Rule && other.Vhost == f.Vhost && other.Kind == f.Kind && other.Name == f.Name &&
			(other.Message == f.Message || !slices.Contains(manyFixes, f.Rule))
	}
	for range rounds {
		findings := findingsOf(m.all)
		i := slices.IndexFunc(findings, isSame)
		if i < 0 {
			return nil
		}
		choices := mendsOf(findings[i])
		if len(choices) == 0 {
			return &findings[i]
		}
		chosen := choices[choice%len(choices)]
		m.Finding, m.Vhost, m.match = findings[i], m.all.Vhost(f.Vhost), adviceForms()[chosen.advice].FindStringSubmatch(findings[i].Fix)
		m.resolved = m.all.Resolve()[slices.Index(m.all.Vhosts, m.Vhost)]
		chosen.edit(m)
	}
	return &m.Finding
}

func parseAll(t *testing.T, source string) *topology.Topology {
	t.Helper()
	loaded, err := topology.Parse("t.yaml", []byte(source), topology.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func TestFollowingAFixRemovesItsFinding(t *testing.T) {
	t.Parallel()
	followed := map[string]int{}
	follow := func(name, source string) {
		followEach(t, name, source, func() *topology.Topology { return parseAll(t, source) }, followed)
	}
	for _, rule := range Rules() {
		follow(rule.Name, rule.Bad)
	}
	paths, _ := filepath.Glob("testdata/*.yaml")
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		follow(path, string(content))
	}
	for seed := range *witnessSeeds / 4 {
		followEach(t, fmt.Sprint("seed ", seed), "", func() *topology.Topology { return alone(withLimits(seed)) }, followed)
		if seed%4 == 0 {
			followEach(t, fmt.Sprint("linked seed ", seed), "", func() *topology.Topology { return topotest.Seeded(seed).Linked() }, followed)
		}
	}
	for _, rule := range Rules() {
		if followed[rule.Name] == 0 {
			t.Errorf("no fix of %s was followed", rule.Name)
		}
	}
	t.Log(followed)
}
