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
			known = append(known, n.name)
			if slices.Contains(names, n.name) {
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

// arc is a way to follow an edge to a vertex. The vertices are the nodes and then the routes:
// an edge with a route ends at that route, in place of its exchange. page/reach.js does the same.
type arc struct{ edge, vertex int }

func (g *Graph) arcs() (downstream, upstream [][]arc) {
	downstream = make([][]arc, len(g.Nodes)+len(g.Routes))
	upstream = make([][]arc, len(downstream))
	join := func(tail, edge int) {
		head := g.Edges[edge].To
		if r := g.Edges[edge].Route; r != nil {
			head = len(g.Nodes) + *r
		}
		downstream[tail] = append(downstream[tail], arc{edge, head})
		upstream[head] = append(upstream[head], arc{edge, tail})
	}
	for i, e := range g.Edges {
		join(e.From, i)
	}
	for i, r := range g.Routes {
		for _, edge := range r.Edges {
			join(len(g.Nodes)+i, edge)
		}
	}
	return downstream, upstream
}

// walk marks the edges that are within depth of the vertices.
func walk(arcs [][]arc, vertices []int, depth int, edges []bool) {
	seen := make([]bool, len(arcs))
	for hops := 0; len(vertices) > 0 && (depth == 0 || hops < depth); hops++ {
		var next []int
		for _, vertex := range vertices {
			for _, a := range arcs[vertex] {
				edges[a.edge] = true
				if !seen[a.vertex] {
					seen[a.vertex] = true
					next = append(next, a.vertex)
				}
			}
		}
		vertices = next
	}
}

func (g *Graph) around(starts []int, depth int) *Graph {
	vertices := slices.Clone(starts)
	for i, r := range g.Routes {
		if slices.Contains(starts, r.Exchange) {
			vertices = append(vertices, len(g.Nodes)+i)
		}
	}
	edges := make([]bool, len(g.Edges))
	downstream, upstream := g.arcs()
	walk(downstream, vertices, depth, edges)
	walk(upstream, vertices, depth, edges)
	return g.cut(starts, edges)
}

// cut copies the start nodes, and the marked edges with their ends.
func (g *Graph) cut(starts []int, edges []bool) *Graph {
	nodes := make([]bool, len(g.Nodes))
	for _, start := range starts {
		nodes[start] = true
	}
	for i, e := range g.Edges {
		if edges[i] {
			nodes[e.From], nodes[e.To] = true, true
		}
	}

	part := &Graph{Title: g.Title, Findings: g.Findings}
	nodeAt, edgeAt, routeAt := make([]int, len(g.Nodes)), make([]int, len(g.Edges)), map[int]*int{}
	for i, n := range g.Nodes {
		if nodes[i] {
			copied := *n
			copied.focused = slices.Contains(starts, i)
			nodeAt[i] = part.add(&copied)
		}
	}
	for i, e := range g.Edges {
		if edges[i] {
			edgeAt[i] = len(part.Edges)
			part.Edges = append(part.Edges, &edge{e.Kind, nodeAt[e.From], nodeAt[e.To], e.Labels, e.Route})
		}
	}
	for _, e := range part.Edges {
		if e.Route == nil {
			continue
		}
		if routeAt[*e.Route] == nil {
			kept := route{Exchange: e.To}
			for _, edge := range g.Routes[*e.Route].Edges {
				if edges[edge] {
					kept.Edges = append(kept.Edges, edgeAt[edge])
				}
			}
			routeAt[*e.Route] = new(len(part.Routes))
			part.Routes = append(part.Routes, kept)
		}
		e.Route = routeAt[*e.Route]
	}
	return part
}
