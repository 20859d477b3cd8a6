package graph

import (
	"cmp"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/simulate"
)

// FromTrace draws a message's way, or every way of an exploration. An object is drawn once
// for each visit, so that the picture reads in the order of events.
func FromTrace(trace *simulate.Trace) *Graph {
	g := &Graph{}
	// A queue whose fates are shown elsewhere is drawn only there.
	sameAs := map[int]int{}
	for _, step := range trace.Steps {
		if step.Kind == simulate.StepSeen {
			sameAs[step.Parent] = step.SameAs
		}
	}
	nodeOf := make([]int, len(trace.Steps)+1)
	for _, step := range trace.Steps {
		if step.Kind == simulate.StepDeath || step.Kind == simulate.StepSeen {
			nodeOf[step.ID] = nodeOf[step.Parent] // a death is the edge to what follows it
		} else if sameAs[step.ID] == 0 {
			n := stepNode(step)
			if step.Vhost != trace.Steps[0].Vhost && (n.Kind == exchangeNode || n.Kind == queueNode) {
				n.Facts = append([]string{"vhost " + display.Name(step.Vhost)}, n.Facts...)
			}
			nodeOf[step.ID] = g.add(n)
		}
	}
	for _, step := range trace.Steps {
		if step.Parent == 0 || step.Kind == simulate.StepDeath || step.Kind == simulate.StepSeen {
			continue
		}
		e := stepEdge(trace, step)
		e.From, e.To = nodeOf[step.Parent], nodeOf[cmp.Or(sameAs[step.ID], step.ID)]
		g.Edges = append(g.Edges, e)
		if step.Kind == simulate.StepLoop && step.SameAs != 0 {
			g.Edges = append(g.Edges, &edge{Kind: bindingEdge, From: e.To, To: nodeOf[step.SameAs], Labels: []string{"again"}})
		}
	}
	return g
}

func sentence(text string) []string {
	if text == "" {
		return nil
	}
	return []string{display.Text(text)}
}

func stepNode(step simulate.Step) *node {
	n := &node{Kind: noteNode, Label: string(step.Kind), Facts: sentence(step.Text), Dashed: step.Possible}
	switch step.Kind {
	case simulate.StepPublish:
		n.Kind = publisherNode
	case simulate.StepExchange:
		n.Kind, n.Label = exchangeNode, label(exchangeNode, step.Where)
	case simulate.StepQueue:
		n.Kind, n.Label, n.Facts = queueNode, label(queueNode, step.Where), nil
	case simulate.StepShovel, simulate.StepFederation:
		n.Label += " " + display.Name(step.Where)
	case simulate.StepPutBack:
		n.Label = "put back"
	case simulate.StepLeft:
		n.Kind, n.Label = keptNode, "leaves for"
	case simulate.StepAck:
		n.Kind, n.Label = keptNode, "acknowledged"
	case simulate.StepRest:
		n.Kind, n.Label = keptNode, "rests"
	case simulate.StepLost, simulate.StepReturned, simulate.StepNacked, simulate.StepRefused:
		n.Kind = lostNode
	}
	if step.Possible {
		n.Label += " (possibly)"
	}
	return n
}

func stepEdge(trace *simulate.Trace, step simulate.Step) *edge {
	parent := trace.Steps[step.Parent-1]
	e := &edge{Kind: bindingEdge}
	switch {
	case parent.Kind == simulate.StepDeath:
		e.Kind, e.Labels = deadLetterEdge, append([]string{string(parent.Reason)}, sentence(parent.Text)...)
		parent = trace.Steps[parent.Parent-1]
	case parent.Kind == simulate.StepShovel || parent.Kind == simulate.StepFederation:
		e.Kind = linkEdge
	case step.Via == simulate.ViaPublish:
		e.Kind = publishEdge
	case step.Via == simulate.ViaAlternate:
		e.Kind, e.Labels = alternateEdge, []string{"alternate"}
	case step.Via == simulate.ViaName:
		e.Labels = []string{"by name"}
	case step.Binding != "":
		e.Labels = []string{display.Text(step.Binding)}
	}
	if step.AfterMillis > parent.AfterMillis {
		e.Labels = append(e.Labels, "at "+units.FormatDuration(step.AfterMillis))
	}
	return e
}
