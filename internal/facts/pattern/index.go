package pattern

import (
	"cmp"
	"regexp/syntax"
	"slices"
)

// Index finds the patterns that may match a name, without trying the others.
// It files each pattern under a text that all its matches contain.
type Index struct {
	byText map[string][]int
	// lengths are those of the texts, in ascending order.
	lengths []int
	// unfiled are the patterns that have no such text, and so may match any name.
	unfiled []int
}

// NewIndex numbers the patterns by their place in the list.
func NewIndex(patterns []*Pattern) Index {
	clues := make([][]clue, len(patterns))
	uses := map[string]int{}
	for i, p := range patterns {
		clues[i] = p.clues()
		for _, text := range slices.Concat(clues[i]...) {
			uses[text]++
		}
	}
	x := Index{byText: map[string][]int{}}
	for i := range patterns {
		if len(clues[i]) == 0 {
			x.unfiled = append(x.unfiled, i)
			continue
		}
		// Patterns often share their longest text, such as a company's prefix, so the rarest comes first.
		best := slices.MinFunc(clues[i], func(a, b clue) int {
			return cmp.Or(cmp.Compare(a.mostUses(uses), b.mostUses(uses)), compareByLength(b, a))
		})
		for _, text := range best {
			x.byText[text] = append(x.byText[text], i)
			x.lengths = append(x.lengths, len(text))
		}
	}
	slices.Sort(x.lengths)
	x.lengths = slices.Compact(x.lengths)
	return x
}

// Candidates returns, in ascending order, at least the numbers of the patterns that match the name
// or cannot be decided. The result must not be changed.
func (x Index) Candidates(name string) []int {
	name = bytesAsRunes(name)
	var found []int
	for _, length := range x.lengths {
		for start := 0; start+length <= len(name); start++ {
			found = append(found, x.byText[name[start:start+length]]...)
		}
	}
	if len(found) == 0 {
		return x.unfiled
	}
	found = append(found, x.unfiled...)
	slices.Sort(found)
	return slices.Compact(found)
}

// A clue is a list of texts, of which every match contains at least one.
type clue []string

func (c clue) mostUses(uses map[string]int) (most int) {
	for _, text := range c {
		most = max(most, uses[text])
	}
	return most
}

// compareByLength goes by the shortest text, which is the one that most names contain.
func compareByLength(a, b clue) int {
	shortest := func(c clue) int {
		return len(slices.MinFunc(c, func(a, b string) int { return cmp.Compare(len(a), len(b)) }))
	}
	return cmp.Compare(shortest(a), shortest(b))
}

// clues has none for a pattern that needs backtracking, as Go cannot parse it.
func (p *Pattern) clues() []clue {
	if p.err != nil || p.linear == nil {
		return nil
	}
	tree, err := syntax.Parse(p.linear.String(), syntax.Perl)
	if err != nil {
		return nil
	}
	return cluesIn(tree)
}

func cluesIn(tree *syntax.Regexp) (clues []clue) {
	switch {
	case tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase == 0:
		return []clue{{string(tree.Rune)}}
	case tree.Op == syntax.OpConcat, tree.Op == syntax.OpCapture, tree.Op == syntax.OpPlus, tree.Op == syntax.OpRepeat && tree.Min > 0:
		for _, part := range tree.Sub {
			clues = append(clues, cluesIn(part)...)
		}
	case tree.Op == syntax.OpAlternate:
		var either clue
		for _, branch := range tree.Sub {
			ofBranch := cluesIn(branch)
			if len(ofBranch) == 0 {
				return nil
			}
			either = append(either, slices.MaxFunc(ofBranch, compareByLength)...)
		}
		return []clue{either}
	}
	return clues
}
