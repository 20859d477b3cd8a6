package dlq

import (
	"cmp"
	"fmt"
	"slices"
)

// maxGroups bounds the memory of a queue in which each message has a key of its own.
const maxGroups = 10_000

// Group counts the messages of one origin and one exception.
type Group struct {
	Origin
	// Exception is the type that a framework has recorded or, failing that, its message.
	Exception string `json:"exception,omitempty"`
	Count     int64  `json:"count"`
	Loops     int64  `json:"possible_loops"`
}

// grouping is ready to use when zero.
type grouping struct {
	// byKind has each group under itself without its counts.
	byKind map[Group]*Group
	total  int64
}

// Fingerprint picks just this group's messages again.
func (g Group) Fingerprint() string { return fmt.Sprintf("%+q %+q", g.Origin, g.Exception) }

func groupOf(h history) Group {
	group := Group{Origin: h.Origin}
	if h.failure != nil {
		group.Exception = clip(cmp.Or(h.failure.ExceptionType, h.failure.ExceptionText))
	}
	return group
}

func (g *grouping) add(h history) {
	kind := groupOf(h)
	if g.byKind == nil {
		g.byKind = map[Group]*Group{}
	}
	if g.byKind[kind] == nil && len(g.byKind) >= maxGroups {
		kind.Key, kind.Exception = "#", ""
	}
	if g.byKind[kind] == nil {
		g.byKind[kind] = new(kind)
	}
	g.total++
	g.byKind[kind].Count++
	if possibleLoop(h) != "" {
		g.byKind[kind].Loops++
	}
}

// sorted puts the largest first.
func (g *grouping) sorted() []Group {
	groups := make([]Group, 0, len(g.byKind))
	for _, group := range g.byKind {
		groups = append(groups, *group)
	}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.From, b.From), cmp.Compare(a.Key, b.Key),
			cmp.Compare(a.Exception, b.Exception))
	})
	return groups
}
