package graph

import (
	"cmp"

	"github.com/rmqtopo/rmqtopo/simulate"
)

// Spot is where a step of a trace lies on the picture, by positions. Either is -1 if the picture does not have it.
type Spot struct {
	Node int `json:"node"`
	// Edge is the one by which the message came there.
	Edge int `json:"edge"`
}

// Locate gives a spot for each step.
func (g *Graph) Locate(trace *simulate.Trace) []Spot {
	type placeID struct {
		nodeID
		vhost string
	}
	nodes, edges := map[placeID]int{}, map[edgeID]int{}
	for i, n := range g.Nodes {
		nodes[placeID{nodeID{n.Kind, n.Name}, n.Vhost}] = i
	}
	for i, e := range g.Edges {
		edges[edgeID{e.Kind, e.From, e.To}] = i
	}
	spots := make([]Spot, len(trace.Steps))
	// arrivals has, for each step, the kind of edge by which its message will leave the last node.
	arrivals := make([]edgeKind, len(trace.Steps))
	for i, step := range trace.Steps {
		spots[i], arrivals[i] = Spot{-1, -1}, bindingEdge
		if step.Parent > 0 {
			spots[i].Node, arrivals[i] = spots[step.Parent-1].Node, arrivals[step.Parent-1]
		}
		arrivals[i] = cmp.Or(edgeOfStep(step), arrivals[i])
		if step.Kind != simulate.StepExchange && step.Kind != simulate.StepQueue {
			continue
		}
		node, isDrawn := nodes[placeID{nodeID{nodeKind(step.Kind), step.Where}, step.Vhost}]
		edge, isJoined := edges[edgeID{arrivals[i], spots[i].Node, node}]
		switch {
		case isDrawn && isJoined:
			spots[i], arrivals[i] = Spot{node, edge}, bindingEdge
		case step.Where == "": // An arrow through the default exchange goes straight to its queue.
		case isDrawn:
			spots[i].Node, arrivals[i] = node, bindingEdge
		default:
			spots[i].Node = -1
		}
	}
	return spots
}

// edgeOfStep is "" unless the step says by what kind of edge the message goes on.
func edgeOfStep(step simulate.Step) edgeKind {
	switch {
	case step.Kind == simulate.StepDeath:
		return deadLetterEdge
	case step.Kind == simulate.StepShovel, step.Kind == simulate.StepFederation:
		return linkEdge
	case step.Via == simulate.ViaAlternate:
		return alternateEdge
	}
	return ""
}
