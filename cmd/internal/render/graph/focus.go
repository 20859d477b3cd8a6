package graph

import (
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
)

// Focus cuts the graphs down to the objects of those names, with what is upstream and
// downstream of them: all of it if depth is 0, and otherwise up to that many edges away.
// A graph that has none of the names is left out.
func Focus(graphs []*Graph, names []string, depth int) ([]*Graph, error) {
	var focused []*Graph
	var known []string
	for _, g := range graphs {
		var starts []int
		for i, n := range g.Nodes {
			known = append(known, n.Name)
			if slices.Contains(names, n.Name) {
				starts = append(starts, i)
			}
		}
		if len(starts) > 0 {
			focused = append(focused, g.around(starts, depth))
		}
	}
	for _, name := range names {
		if slices.Contains(known, name) {
			continue
		}
		err := fmt.Errorf("the picture has no exchange, queue or publisher %s", display.Name(name))
		if question := suggest.DidYouMean(name, known); question != "" {
			err = fmt.Errorf("%w: %s", err, question)
		}
		return nil, err
	}
	return focused, nil
}

// upstreamArcs are the arcs of each state turned round.
func (g *Graph) upstreamArcs() [][][2]int {
	arcs := make([][][2]int, len(g.States))
	for from, s := range g.States {
		for _, arc := range s.Arcs {
			edge, to := arc[0], arc[1]
			arcs[to] = append(arcs[to], [2]int{edge, from})
		}
	}
	return arcs
}

// walk marks the edges that are within depth of the states.
func walk(arcsOf func(state int) [][2]int, states []int, depth int, edges []bool) {
	seen := map[int]bool{}
	for hops := 0; len(states) > 0 && (depth == 0 || hops < depth); hops++ {
		var next []int
		for _, state := range states {
			for _, arc := range arcsOf(state) {
				edge, to := arc[0], arc[1]
				edges[edge] = true
				if !seen[to] {
					seen[to] = true
					next = append(next, to)
				}
			}
		}
		states = next
	}
}

// around goes downstream from the nodes' starts, and upstream from all their states.
func (g *Graph) around(nodes []int, depth int) *Graph {
	var starts, all []int
	for _, node := range nodes {
		starts = append(starts, g.Nodes[node].Starts...)
	}
	for i, s := range g.States {
		if slices.Contains(nodes, s.Node) {
			all = append(all, i)
		}
	}
	edges, upstream := make([]bool, len(g.Edges)), g.upstreamArcs()
	walk(func(state int) [][2]int { return g.States[state].Arcs }, starts, depth, edges)
	walk(func(state int) [][2]int { return upstream[state] }, all, depth, edges)
	return g.cut(nodes, edges)
}

// cut copies the focused nodes, and the marked edges with their ends.
func (g *Graph) cut(focused []int, edges []bool) *Graph {
	nodes := make([]bool, len(g.Nodes))
	for _, node := range focused {
		nodes[node] = true
	}
	for i, e := range g.Edges {
		if edges[i] {
			nodes[e.From], nodes[e.To] = true, true
		}
	}

	part := &Graph{Title: g.Title, Vhosts: g.Vhosts, Findings: g.Findings, Approximate: g.Approximate}
	nodeAt, edgeAt := map[int]int{}, map[int]int{}
	for i, n := range g.Nodes {
		if nodes[i] {
			copied := *n
			copied.focused = slices.Contains(focused, i)
			nodeAt[i] = part.add(&copied)
		}
	}
	for i, e := range g.Edges {
		if edges[i] {
			copied := *e
			copied.From, copied.To = nodeAt[e.From], nodeAt[e.To]
			edgeAt[i] = len(part.Edges)
			part.Edges = append(part.Edges, &copied)
		}
	}
	part.copyStates(g, nodeAt, edgeAt)
	return part
}

// copyStates takes those of the whole graph that are at the part's nodes. The maps give the part's positions.
func (g *Graph) copyStates(whole *Graph, nodeAt, edgeAt map[int]int) {
	stateAt := map[int]int{}
	for i, s := range whole.States {
		if node, isKept := nodeAt[s.Node]; isKept {
			stateAt[i] = len(g.States)
			g.States = append(g.States, state{Node: node})
		}
	}
	for from, at := range stateAt {
		for _, arc := range whole.States[from].Arcs {
			if edge, isKept := edgeAt[arc[0]]; isKept {
				g.States[at].Arcs = append(g.States[at].Arcs, [2]int{edge, stateAt[arc[1]]})
			}
		}
	}
	moved := func(states []int) (kept []int) {
		for _, state := range states {
			if at, isKept := stateAt[state]; isKept {
				kept = append(kept, at)
			}
		}
		return kept
	}
	for _, n := range g.Nodes {
		n.Starts = moved(n.Starts)
	}
	for _, key := range whole.Keys {
		if starts := moved(key.Starts); starts != nil {
			g.Keys = append(g.Keys, namedKey{key.Key, starts})
		}
	}
}
