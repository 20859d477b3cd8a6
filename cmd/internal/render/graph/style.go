package graph

import "github.com/rmqtopo/rmqtopo/validate"

// The colours of Mermaid and DOT. The page has the same ones in page.css.
const (
	textColour       = "#1f2937"
	lineColour       = "#7c8798"
	deadLetterColour = "#dc2626"
	alternateColour  = "#9333ea"
	linkColour       = "#0891b2"
	errorColour      = "#dc2626"
	warningColour    = "#d97706"
)

type nodeStyle struct {
	fill, stroke  string
	dashed, thick bool
}

func (n *node) style() nodeStyle {
	style := nodeStyle{fill: "#ffffff", stroke: lineColour, dashed: n.Dashed, thick: n.focused}
	switch n.Kind {
	case publisherNode, keptNode:
		style.fill, style.stroke = "#dcfce7", "#16a34a"
	case exchangeNode:
		style.fill, style.stroke = "#dbeafe", "#2563eb"
	case queueNode:
		style.fill, style.stroke = "#f8fafc", "#64748b"
	case lostNode:
		style.fill, style.stroke = "#fee2e2", errorColour
	}
	if len(n.Marks) > 0 {
		style.fill, style.stroke = "#fef3c7", warningColour
		if n.Marks[0].Severity == validate.Error {
			style.fill, style.stroke = "#fee2e2", errorColour
		}
	}
	return style
}
