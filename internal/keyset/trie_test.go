package keyset

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestALongSearchEndsNearTheLimitAndStillMatchesAKey(t *testing.T) {
	var terms []Term
	var want []int
	key := Literal(strings.Repeat("0.1.", 10) + "end")
	for i := range 1024 {
		words := strings.Split(fmt.Sprintf("%010b", i), "")
		terms = append(terms, Term{Key: Topic("#." + strings.Join(words, ".#.") + ".#.0.0.0.#"), Owner: i})
		if i%2 == 0 {
			terms[i].Key = Topic("#." + strings.Join(words, ".#.") + ".#")
			want = append(want, i)
		}
	}
	index := NewIndex(terms)
	index.scans = scansBeforeTrie
	for name, question := range map[string]func(*Solver){
		"a key": func(s *Solver) {
			if got := slices.Sorted(s.Matching(index, Message{Key: key})); !slices.Equal(got, want) {
				t.Errorf("%d terms match, want %d", len(got), len(want))
			}
		},
		"a set": func(s *Solver) {
			for range s.Overlapping(index, Of(Topic("#.0.#.1.#.0.#.1.#"))) {
				t.Error("a listing goes on past the limit")
			}
		},
	} {
		s := &Solver{}
		if s.Decide(func() { question(s) }) || -s.left > 2*len(terms) {
			t.Errorf("%s: %d steps are left", name, s.left)
		}
	}
}
