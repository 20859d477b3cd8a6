package graph

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"github.com/rmqtopo/rmqtopo/internal/text/group"
)

// The lengths, in characters, of a label that is shown whole, and of the parts that are kept of a longer one.
const (
	longestLabel = 44
	keptHead     = 24
	keptTail     = 18
	keptAround   = 8
)

func (g *Graph) shortenLabels() {
	var labels []string
	for _, n := range g.Nodes {
		labels = append(labels, n.Label)
	}
	for _, e := range g.Edges {
		labels = append(labels, e.Labels...)
	}
	short := shorten(labels)
	for _, n := range g.Nodes {
		n.Short = short[n.Label]
	}
	for _, e := range g.Edges {
		if slices.ContainsFunc(e.Labels, func(label string) bool { return short[label] != "" }) {
			for _, label := range e.Labels {
				e.Short = append(e.Short, cmp.Or(short[label], label))
			}
		}
	}
}

// shorten keeps both ends of each long label. Where that makes some alike, it keeps the place at which they differ too.
func shorten(labels []string) map[string]string {
	long := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(labels))), func(label string) bool { return utf8.RuneCountInString(label) <= longestLabel })
	ends := func(label string) string {
		characters := []rune(label)
		return string(characters[:keptHead]) + "…" + string(characters[len(characters)-keptTail:])
	}
	short := map[string]string{}
	for _, alike := range group.By(long, ends) {
		if len(alike) == 1 {
			short[alike[0]] = ends(alike[0])
			continue
		}
		// They are sorted, so all share what the first and the last do.
		differAt := commonStart([]rune(alike[0]), []rune(alike[len(alike)-1]))
		middle := func(label string) string {
			characters := []rune(label)
			around := characters[differAt-keptAround : min(differAt+2*keptAround, len(characters))]
			return string(characters[:keptAround]) + "…" + string(around) + "…" + string(characters[len(characters)-keptAround:])
		}
		for _, stillAlike := range group.By(alike, middle) {
			if len(stillAlike) == 1 { // The others are shown whole.
				short[stillAlike[0]] = middle(stillAlike[0])
			}
		}
	}
	return short
}

func commonStart(a, b []rune) (length int) {
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}
