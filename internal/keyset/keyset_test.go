package keyset

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/testing/topotest"
	"github.com/rmqtopo/rmqtopo/topology"
)

// oracle matches by a regular expression, which shares nothing with the code under test.
func oracle(pattern string) func(key string) bool {
	var expression string
	for _, word := range Literal(pattern) {
		switch word {
		case "*":
			expression += `\.[^.]*`
		case "#":
			expression += `(\.[^.]*)*`
		default:
			expression += `\.` + word
		}
	}
	compiled := regexp.MustCompile("^" + expression + "$")
	return func(key string) bool { return compiled.MatchString(strings.Repeat(".", min(len(key), 1)) + key) }
}

func randomPattern(r *rand.Rand) string {
	words := make([]string, r.IntN(5))
	for i := range words {
		words[i] = []string{"a", "b", "a", "b", "", "*", "*", "#", "#"}[r.IntN(9)]
	}
	return strings.Join(words, ".")
}

func randomIndex(r *rand.Rand, s *Solver) (*Index, []func(string) bool) {
	var terms []Term
	var oracles []func(string) bool
	for i := range 1 + r.IntN(3*scanLimit) {
		pattern := randomPattern(r)
		terms, oracles = append(terms, Term{Key: Topic(pattern), Owner: i}), append(oracles, oracle(pattern))
		s.Expect(terms[i].Key)
	}
	return NewIndex(terms), oracles
}

func TestOverlapIsExactlyTheIntersection(t *testing.T) {
	keys := topotest.Keys(4, "a", "b", "z", "")
	for seed := range 300 {
		r, s := topotest.Seeded(seed).Rand, NewSolver()
		index, oracles := randomIndex(r, s)
		pattern := randomPattern(r)
		inSet, parts := oracle(pattern), map[int][]Set{}
		for owner, part := range s.Overlapping(index, Of(Topic(pattern))) {
			parts[owner] = append(parts[owner], part)
		}
		for _, key := range keys {
			m := Message{Key: Literal(key)}
			matching, member := slices.Collect(s.Matching(index, m)), inSet(key)
			for owner, matches := range oracles {
				want := matches(key)
				if got := slices.Contains(matching, owner); got != want {
					t.Fatalf("seed %d: %q matches %q: got %t", seed, index.terms[owner].Key, key, got)
				}
				if got := slices.ContainsFunc(parts[owner], func(part Set) bool { return s.Contains(part, m) }); got != (want && member) {
					t.Fatalf("seed %d: %q is in both %q and %q: got %t", seed, key, pattern, index.terms[owner].Key, got)
				}
			}
		}
	}
}

func TestWithoutIsEmptyOnlyIfNoKeyEscapes(t *testing.T) {
	keys, empty := topotest.Keys(5, "a", "b", "z"), 0
	for seed := range 600 {
		r, s := topotest.Seeded(seed).Rand, NewSolver()
		index, oracles := randomIndex(r, s)
		pattern := randomPattern(r)
		inSet := oracle(pattern)
		escapes := func(key string) bool {
			return inSet(key) && !slices.ContainsFunc(oracles, func(matches func(string) bool) bool { return matches(key) })
		}
		rest, some := s.Without(Of(Topic(pattern)), index)
		if !some {
			if i := slices.IndexFunc(keys, escapes); i >= 0 {
				t.Fatalf("seed %d: %q escapes, but the set is said to be empty", seed, keys[i])
			}
			empty++
			continue
		}
		sample, _ := s.Sample(rest)
		if example := (Vocabulary{}).Realize(sample, func(m Message) bool { return s.Contains(rest, m) }).Key.Key(); !escapes(example) {
			t.Fatalf("seed %d: example %q is not in the set", seed, example)
		}
	}
	if empty < 100 || empty > 500 {
		t.Errorf("%d of 600 sets were empty, which tests little", empty)
	}
}

func TestHeaderIndexAgreesWithAScan(t *testing.T) {
	r, s := topotest.Seeded(1).Rand, NewSolver()
	table := func(values ...any) topology.Table {
		headers := topology.Table{}
		for range r.IntN(3) {
			headers[string(rune('a'+r.IntN(3)))] = values[r.IntN(len(values))]
		}
		return headers
	}
	for range 300 {
		var terms []Term
		for i := range 3 * scanLimit {
			terms = append(terms, Term{Key: AnyKey(), Headers: table("1", int64(1), 1.0, nil), Owner: i})
		}
		set, _ := Of(AnyKey()).requiring(table("1", int64(1), nil))
		set = set.Stamped(table("1"))
		if r.IntN(2) == 0 {
			set, _ = set.Exactly(set.headerPart().required)
		}
		found := map[int]bool{}
		for owner := range s.Overlapping(NewIndex(terms), set) {
			found[owner] = true
		}
		for i := range terms {
			if want := len(s.Narrow(set, &terms[i])) > 0; found[i] != want {
				t.Fatalf("%s overlaps %+v: got %t", terms[i].Headers, set.headerPart(), found[i])
			}
		}
	}
}

func TestEasyQuestionsOutliveTheReserve(t *testing.T) {
	s := NewSolver()
	spend := func(steps int) bool { return s.Decide(func() { s.Spend(steps) }) }
	if !spend(QuestionLimit) || spend(QuestionLimit+1) {
		t.Error("a question's limit is not QuestionLimit")
	}
	for range Reserve / QuestionLimit {
		spend(QuestionLimit + Allowance)
	}
	if !spend(Allowance) || spend(Allowance+1) {
		t.Error("with the reserve gone, a question's limit is not Allowance")
	}
}
