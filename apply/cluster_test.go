package apply

import (
	"strings"
	"testing"
)

func TestSameCluster(t *testing.T) {
	cluster := func(text string) *Cluster {
		words := strings.Fields(text)
		c := &Cluster{ID: strings.Trim(words[0], "-"), Name: words[1]}
		c.Nodes = append(c.Nodes, words[2:]...)
		return c
	}
	for _, c := range []struct {
		why, a, b string
		same      bool
	}{
		{"renamed", "1 old", "1 new", true},
		{"restored elsewhere", "1 shop r@a", "2 shop r@a", false},
		{"only a name", "- shop", "1 shop r@a", true},
		{"a node was added", "- shop r@a", "1 shop r@a r@b", true},
		{"one name for two clusters", "- shop r@a", "1 shop r@b", false},
		{"two nodes behind a balancer", "- r@a.live r@a r@b", "1 r@b.live r@a r@b", true},
		{"two nodes with long names", "- r@a.live r@a.live r@b.live", "- r@b.live r@a.live r@b.live", true},
		{"the same hosts in another domain", "- r@a.live r@a r@b", "1 r@b.staging r@a r@b", false},
		{"the same hosts under other names", "- live r@a r@b", "1 staging r@a r@b", false},
	} {
		if a, b := cluster(c.a), cluster(c.b); sameCluster(a, b) != c.same || sameCluster(b, a) != c.same {
			t.Errorf("%s: want %t", c.why, c.same)
		}
	}
}
