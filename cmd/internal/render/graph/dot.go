package graph

import (
	"fmt"
	"strings"
)

// DOT writes a Graphviz digraph, with a cluster for each graph if there are several.
func DOT(graphs ...*Graph) string {
	out := &strings.Builder{}
	fmt.Fprintf(out, `digraph rmqtopo {
  graph [rankdir=LR, fontname=Helvetica];
  node [fontname=Helvetica, fontsize=11, fontcolor=%[1]q];
  edge [fontname=Helvetica, fontsize=10, fontcolor=%[1]q, color=%[2]q];
`, textColour, lineColour)
	first := 0
	for i, g := range graphs {
		if len(graphs) == 1 {
			dotGraph(out, g, first, "  ")
			break
		}
		fmt.Fprintf(out, "  subgraph cluster_%d {\n    graph [label=%s, color=%q];\n", i, dotLabel("vhost "+g.Title), lineColour)
		first += dotGraph(out, g, first, "    ")
		out.WriteString("  }\n")
	}
	out.WriteString("}\n")
	return out.String()
}

// dotGraph numbers the nodes from first, and returns how many there are.
func dotGraph(out *strings.Builder, g *Graph, first int, indent string) int {
	nodes := g.withNote()
	for i, n := range nodes {
		fmt.Fprintf(out, "%sn%d [label=%s, %s];\n", indent, first+i, dotLabel(n.lines()...), dotNodeStyle(n))
	}
	for _, e := range g.Edges {
		fmt.Fprintf(out, "%sn%d -> n%d [label=%s", indent, first+e.From, first+e.To, dotLabel(e.lines()...))
		switch e.Kind {
		case deadLetterEdge:
			fmt.Fprintf(out, ", style=dashed, color=%[1]q, fontcolor=%[1]q", deadLetterColour)
		case alternateEdge:
			fmt.Fprintf(out, ", style=dotted, penwidth=2, color=%[1]q, fontcolor=%[1]q", alternateColour)
		case linkEdge:
			fmt.Fprintf(out, ", penwidth=3, color=%[1]q, fontcolor=%[1]q", linkColour)
		}
		out.WriteString("];\n")
	}
	return len(nodes)
}

func dotNodeStyle(n *node) string {
	shape, style, line := "note", n.style(), "filled"
	switch n.Kind {
	case publisherNode:
		shape = "ellipse"
	case exchangeNode:
		shape = "hexagon"
	case queueNode:
		shape = "box"
	}
	if style.dashed {
		line += ",dashed"
	}
	if style.thick {
		line += ",bold"
	}
	return fmt.Sprintf("shape=%s, style=%q, fillcolor=%q, color=%q", shape, line, style.fill, style.stroke)
}

// dotEscapes covers entities too, which Graphviz decodes even in a plain label.
var dotEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`)

func dotLabel(lines ...string) string {
	return `"` + dotEscapes.Replace(strings.Join(lines, "\n")) + `"`
}
