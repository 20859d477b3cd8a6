package graph

import (
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// joinedByLinks groups the vhosts, in their order. They must have been resolved together.
func joinedByLinks(vhosts []*topology.Resolved) (groups [][]*link.Site) {
	waiting := map[*topology.Resolved]bool{}
	for _, vhost := range vhosts {
		waiting[vhost] = true
	}
	for _, vhost := range vhosts {
		if !waiting[vhost] {
			continue
		}
		sites := slices.DeleteFunc(link.Around(vhost).Connected(), func(site *link.Site) bool { return !waiting[site.Declared] })
		for _, site := range sites {
			delete(waiting, site.Declared)
		}
		groups = append(groups, sites)
	}
	return groups
}

// addLinks draws each link that has an end in one of the sites. An end outside them is a stub.
func addLinks(sites []*link.Site, builders map[string]*builder) (edgeOf map[*link.Link]int) {
	edgeOf, stubs := map[*link.Link]int{}, map[string]int{}
	for _, site := range sites {
		here := builders[site.Name]
		nodeAt := func(end link.End) int {
			if b := builders[end.Vhost]; b != nil && end.Kind != "" {
				return b.node(nodeKind(end.Kind), end.Name)
			}
			id := end.String() + " " + end.Where()
			if _, found := stubs[id]; !found {
				stubs[id] = here.Graph.add(stubOf(end))
			}
			return stubs[id]
		}
		for _, l := range slices.Concat(site.Outgoing, site.Incoming) {
			if _, isDrawn := edgeOf[l]; isDrawn {
				continue
			}
			edgeOf[l] = len(here.Edges)
			from := nodeAt(l.From)
			here.Edges = append(here.Edges, &edge{Kind: linkEdge, From: from, To: nodeAt(l.To), Labels: linkLabels(l)})
			if owner := builders[l.Vhost]; owner != nil && !l.IsFederation() {
				owner.nodes[nodeID{nodeKind(l.Kind), l.Name}] = from
			}
		}
	}
	return edgeOf
}

func stubOf(end link.End) *node {
	if end.Kind == "" {
		return &node{Kind: exchangeNode, Label: "(each message's own exchange)", Facts: []string{end.Where()}, Dashed: true}
	}
	kind := nodeKind(end.Kind)
	return &node{Kind: kind, Name: end.Name, Label: label(kind, end.Name), Facts: []string{end.Where()}, Dashed: true}
}

func linkLabels(l *link.Link) []string {
	labels := []string{l.String()}
	if l.BindingKey != nil {
		labels = append(labels, "takes "+display.Name(*l.BindingKey))
	}
	if l.Key != nil {
		labels = append(labels, "as "+display.Name(*l.Key))
	}
	switch {
	case l.IsFederation() && l.To.Kind == topology.KindQueue:
		labels = append(labels, "only for a consumer")
	case l.IsFederation() && l.MaxHops() != 1:
		labels = append(labels, fmt.Sprintf("max-hops %g", l.MaxHops()))
	}
	if !l.Confirms() {
		labels = append(labels, display.Name(l.AckMode()))
	}
	return labels
}
