package graph

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Mermaid's own defaults, past which it shows an error in place of the diagram.
const (
	mermaidMaxEdges    = 500
	mermaidMaxTextSize = 50_000
)

// Mermaid writes a flowchart, with a subgraph for each graph if there are several.
// It also reports whether Mermaid draws one of this size with its default settings.
func Mermaid(graphs ...*Graph) (text string, fits bool) {
	m := &mermaid{classes: map[nodeStyle][]string{}, links: map[edgeKind][]string{}}
	m.WriteString("flowchart LR\n")
	for i, g := range graphs {
		if len(graphs) == 1 {
			m.graph(g, "  ")
			break
		}
		fmt.Fprintf(m, "  subgraph v%d[%s]\n", i, mermaidLabel("vhost "+g.Title))
		m.graph(g, "    ")
		fmt.Fprintf(m, "  end\n  style v%d fill:none,stroke:%s\n", i, lineColour)
	}
	m.styles()
	return m.String(), m.edges <= mermaidMaxEdges && len(utf16.Encode([]rune(m.String()))) <= mermaidMaxTextSize
}

type mermaid struct {
	strings.Builder
	nodes, edges int
	// order lists the keys of classes by their first use.
	order   []nodeStyle
	classes map[nodeStyle][]string
	links   map[edgeKind][]string
}

func (m *mermaid) graph(g *Graph, indent string) {
	first := m.nodes
	for _, n := range g.withNote() {
		id, style := "n"+strconv.Itoa(m.nodes), n.style()
		m.nodes++
		fmt.Fprintf(m, "%s%s"+mermaidShape(n.Kind)+"\n", indent, id, mermaidLabel(n.lines()...))
		if m.classes[style] == nil {
			m.order = append(m.order, style)
		}
		m.classes[style] = append(m.classes[style], id)
	}
	for _, e := range g.Edges {
		arrow := "-->"
		switch e.Kind {
		case deadLetterEdge, alternateEdge:
			arrow = "-.->"
		case linkEdge:
			arrow = "==>"
		}
		if lines := e.lines(); len(lines) > 0 {
			arrow += "|" + mermaidLabel(lines...) + "|"
		}
		fmt.Fprintf(m, "%sn%d %s n%d\n", indent, first+e.From, arrow, first+e.To)
		m.links[e.Kind] = append(m.links[e.Kind], strconv.Itoa(m.edges))
		m.edges++
	}
}

func mermaidShape(kind nodeKind) string {
	switch kind {
	case publisherNode:
		return "([%s])"
	case exchangeNode:
		return "{{%s}}"
	case queueNode:
		return "[%s]"
	}
	return ">%s]"
}

func (m *mermaid) styles() {
	for i, style := range m.order {
		fmt.Fprintf(m, "  classDef c%d fill:%s,stroke:%s,color:%s", i, style.fill, style.stroke, textColour)
		if style.dashed {
			m.WriteString(",stroke-dasharray:5 3")
		}
		if style.thick {
			m.WriteString(",stroke-width:3px")
		}
		fmt.Fprintf(m, "\n  class %s c%d\n", strings.Join(m.classes[style], ","), i)
	}
	link := func(kind edgeKind, colour, dashes string) {
		if links := m.links[kind]; len(links) > 0 {
			fmt.Fprintf(m, "  linkStyle %s stroke:%s,stroke-width:2px,stroke-dasharray:%s\n", strings.Join(links, ","), colour, dashes)
		}
	}
	link(deadLetterEdge, deadLetterColour, "6 4")
	link(alternateEdge, alternateColour, "2 4")
	link(linkEdge, linkColour, "none")
}

// mermaidTriggers puts an invisible word joiner into what Mermaid 11 acts on even when it is
// written as entities: maths, icons, a line break, and its own marks for entities.
var mermaidTriggers = strings.NewReplacer("$", "$\u2060", ":fa-", ":\u2060fa-", `\n`, "\\\u2060n", "ﬂ°", "ﬂ\u2060°", "¶ß", "¶\u2060ß")

// mermaidLabel quotes lines of text. Inside quotes Mermaid still reads Markdown, HTML, maths,
// icons and directives, so all but plainly harmless characters are written as entities.
func mermaidLabel(lines ...string) string {
	var label strings.Builder
	for i, line := range lines {
		if i > 0 {
			label.WriteString("<br>")
		}
		line = mermaidTriggers.Replace(line)
		for at, r := range line {
			if harmlessInMermaid(line[:at], r) {
				label.WriteRune(r)
			} else {
				fmt.Fprintf(&label, "#%d;", r)
			}
		}
	}
	return `"` + label.String() + `"`
}

func harmlessInMermaid(before string, r rune) bool {
	switch r {
	case ' ':
		// "direction LR" is a statement wherever it stands, and HTML would merge two spaces.
		return before != "" && !strings.HasSuffix(before, "direction") && !strings.HasSuffix(before, " ")
	case '.', ')', '-':
		// Markdown would make a list of "1." and "-", and a link of "www.".
		return strings.Trim(before, "0123456789") != "" && !strings.HasSuffix(strings.ToLower(before), "www")
	}
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(",(/=·", r)
}
