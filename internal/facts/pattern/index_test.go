package pattern

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestIndexLeavesOutNoPatternThatMayMatch(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 2))}
	patterns := make([]*Pattern, 5000)
	for i := range patterns {
		patterns[i] = Compile(g.pattern(0))
	}
	index := NewIndex(patterns)
	if filed := len(patterns) - len(index.unfiled); filed < 500 {
		t.Fatalf("only %d patterns are filed under a text", filed)
	}
	for _, name := range append([]string{"", "a\n", "a\nb"}, names...) {
		candidates := index.Candidates(name)
		if !slices.IsSorted(candidates) {
			t.Errorf("the candidates for %q are out of order", name)
		}
		for i, p := range patterns {
			if _, listed := slices.BinarySearch(candidates, i); listed {
				continue
			}
			if matches, _ := p.Match(name, new(Allowance)); matches {
				t.Errorf("%s matches %q, and is left out", p.source, name)
			}
		}
	}
}

func TestIndexFindsTheOnePatternOfAName(t *testing.T) {
	const name = "company.production.eu.billing417.work"
	for _, form := range []string{
		`^company\.production\.eu\.billing%d\.work$`,
		`^company\.production\.(eu|us)\.billing%d\..*`,
		`\.billing%d\.\w+$`,
		`^.*\.(billing%[1]d\.work|invoices%[1]d\.work)$`,
	} {
		patterns := make([]*Pattern, 1000)
		for i := range patterns {
			patterns[i] = Compile(fmt.Sprintf(form, i))
		}
		if got := NewIndex(patterns).Candidates(name); !slices.Equal(got, []int{417}) {
			t.Errorf("%s has the candidates %v", form, got)
		}
	}
}

func TestIndexKeepsPatternsThatCannotBeDecided(t *testing.T) {
	index := NewIndex([]*Pattern{Compile(`^b`), Compile(`^b(`), Compile(`^b(?R)?`), Compile(`^(?!a)b`)})
	if got := index.Candidates("a"); !slices.Equal(got, []int{1, 2, 3}) {
		t.Errorf("got %v", got)
	}
}
