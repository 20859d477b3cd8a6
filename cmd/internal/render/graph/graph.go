// Package graph draws topologies and traces: as Mermaid, as DOT, and as an HTML page that
// works offline. All three are written from one Graph, whose JSON form is the page's data.
package graph

import (
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/validate"
)

// Graph is the picture of one vhost with those that links join to it, or of one trace. Its text is ready to be read: control
// characters are spelt out, and each format only has to escape its own syntax.
type Graph struct {
	Title string  `json:"title"`
	Nodes []*node `json:"nodes"`
	Edges []*edge `json:"edges"`
	// States say what reaches what; see reach.go. Keys are those that the input names, each with the states where it enters.
	States []state    `json:"states"`
	Keys   []namedKey `json:"keys"`
	// Approximate is true if the keys were too many to follow, so that more may seem reached than is.
	Approximate bool     `json:"approximate,omitempty"`
	Vhosts      []string `json:"vhosts"`
	// Findings are those on no node: on a policy, a test or the vhost itself.
	Findings []finding `json:"findings"`
}

type nodeKind string

const (
	publisherNode nodeKind = "publisher"
	exchangeNode  nodeKind = "exchange"
	queueNode     nodeKind = "queue"
	// The rest are not objects of the broker.
	noteNode nodeKind = "note"
	keptNode nodeKind = "kept"
	lostNode nodeKind = "lost"
)

type node struct {
	Kind  nodeKind `json:"kind"`
	Label string   `json:"label"`
	// Short stands for a long label on the picture.
	Short string `json:"short,omitempty"`
	// Name and Vhost are as the broker has them, and not for display. Vhost is "" for an end of a link outside the picture.
	Name  string `json:"name"`
	Vhost string `json:"vhost"`
	// Starts are the states from which what lies downstream is reached.
	Starts []int `json:"starts,omitempty"`
	// Facts are the lines under the label.
	Facts []string `json:"facts,omitempty"`
	// Dashed is for what the input does not vouch for: external, undeclared or only possible.
	Dashed bool `json:"dashed,omitempty"`
	// Marks are the rules that found an error or a warning here, the gravest first.
	Marks []mark `json:"marks,omitempty"`

	Description string          `json:"description,omitempty"`
	Place       string          `json:"place,omitempty"`
	Settings    []listedSetting `json:"settings,omitempty"`
	Findings    []finding       `json:"findings,omitempty"`

	focused bool
}

type edgeKind string

const (
	publishEdge    edgeKind = "publish"
	bindingEdge    edgeKind = "binding"
	deadLetterEdge edgeKind = "dead-letter"
	alternateEdge  edgeKind = "alternate"
	linkEdge       edgeKind = "link"
)

// edge joins two nodes, by their positions. All bindings between two objects are one edge.
type edge struct {
	Kind   edgeKind `json:"kind"`
	From   int      `json:"from"`
	To     int      `json:"to"`
	Labels []string `json:"labels,omitempty"`
	// Short stands for Labels on the picture, if any is long.
	Short []string `json:"short,omitempty"`
	// Patterns match the keys that its bindings on a topic or a direct exchange take, with a dot before each.
	Patterns []string `json:"patterns,omitempty"`
}

type listedSetting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	From  string `json:"from,omitempty"`
}

type finding struct {
	// ID is the same on all the nodes that share the finding.
	ID       int               `json:"id"`
	Severity validate.Severity `json:"severity"`
	Rule     string            `json:"rule"`
	Message  string            `json:"message"`
	Fix      string            `json:"fix,omitempty"`
	Place    string            `json:"place,omitempty"`
	// Witness has the arguments of simulate that show it.
	Witness []string `json:"witness,omitempty"`
}

type mark struct {
	Severity validate.Severity `json:"severity"`
	Rule     string            `json:"rule"`
}

func marksOf(findings []finding) []mark {
	var marks []mark
	for _, severity := range []validate.Severity{validate.Error, validate.Warning} {
		for _, f := range findings {
			if m := (mark{severity, f.Rule}); f.Severity == severity && !slices.Contains(marks, m) {
				marks = append(marks, m)
			}
		}
	}
	return marks
}

func (g *Graph) add(n *node) int {
	g.Nodes = append(g.Nodes, n)
	return len(g.Nodes) - 1
}

// withNote returns the nodes and, for a format with no side panel, a note of the other findings.
func (g *Graph) withNote() []*node {
	marks := marksOf(g.Findings)
	if len(marks) == 0 {
		return g.Nodes
	}
	return append(slices.Clip(g.Nodes), &node{Kind: noteNode, Label: "Other findings", Marks: marks})
}

// lines is all of the node's text.
func (n *node) lines() []string {
	lines := append([]string{n.Label}, n.Facts...)
	for _, m := range n.Marks {
		lines = append(lines, fmt.Sprintf("%s: %s", m.Severity, m.Rule))
	}
	return lines
}

// lines is as much of the edge's text as a picture has room for.
func (e *edge) lines() []string {
	const mostLines, longestLine = 12, 300
	var lines []string
	for i, label := range e.Labels {
		if i == mostLines-1 && len(e.Labels) > mostLines {
			return append(lines, "and "+display.Number(len(e.Labels)-i)+" more")
		}
		if runes := []rune(label); len(runes) > longestLine {
			label = string(runes[:longestLine]) + "…"
		}
		lines = append(lines, label)
	}
	return lines
}
