package graph

import (
	"cmp"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/flow"
	"github.com/rmqtopo/rmqtopo/internal/keyset"
	"github.com/rmqtopo/rmqtopo/topology"
)

// What lies upstream or downstream of an object depends on keys, and a page cannot ask. So the picture
// comes with a second graph, of states: each is a set of messages at a node. A page only follows its arcs.

const (
	// crowdedStates is how many a node has before those with the same future are made one.
	crowdedStates = 16
	// Past either of these, a new state takes any message, and so is soon one that is known.
	mostStatesAtNode = 300
	mostArcs         = 400_000
)

type state struct {
	Node int `json:"node"`
	// Arcs are pairs of an edge and the state that it leads to.
	Arcs [][2]int `json:"arcs,omitempty"`
}

// messages are what a state stands for.
type messages struct {
	set keyset.Set
	// entry is the exchange where their routing began, which a death records.
	entry *flow.Exchange
}

type stateID struct {
	node int
	set  keyset.ID
}

// reacher finds the states of one graph.
type reacher struct {
	*Graph
	builders map[string]*builder
	solver   *keyset.Solver
	// leaving has each node's edges, and links the link of each edge that stands for one.
	leaving    map[int][]int
	links      map[int]*link.Link
	edgeOfLink map[*link.Link]int

	known    map[stateID]int
	contents []messages
	// patterned counts each node's states that have more than one key.
	patterned map[int]int
	// followed counts the states whose arcs are complete, and arcs those.
	followed, arcs int
	// drawsNames adds an edge wherever the default exchange is found to lead.
	drawsNames bool
}

var anyMessage = keyset.Of(keyset.AnyKey())

func (g *Graph) addReach(builders map[string]*builder, edgeOfLink map[*link.Link]int) {
	r := &reacher{
		Graph: g, builders: builders, solver: keyset.NewSolver(), edgeOfLink: edgeOfLink, drawsNames: true,
		leaving: map[int][]int{}, links: map[int]*link.Link{}, known: map[stateID]int{}, patterned: map[int]int{},
	}
	for l, edge := range edgeOfLink {
		r.links[edge] = l
	}
	for i, e := range g.Edges {
		r.leaving[e.From] = append(r.leaving[e.From], i)
	}
	for _, vhost := range g.Vhosts {
		builders[vhost].traffic = flow.Likely(flow.NewSiteNetwork(builders[vhost].site, r.solver))
	}
	// A queue passes on what it is meant to get. An exchange is asked about any message, which would draw an edge to every queue by its name.
	for _, vhost := range g.Vhosts {
		r.startLikely(builders[vhost])
	}
	r.follow()
	for i, s := range g.States {
		if n := g.Nodes[s.Node]; n.Kind == queueNode {
			n.Starts = append(n.Starts, i)
		}
	}
	r.drawsNames = false
	for i, n := range g.Nodes {
		if len(n.Starts) == 0 {
			n.Starts = []int{r.state(i, messages{set: anyMessage})}
		}
	}
	r.addKeys()
	r.follow()
}

func (r *reacher) startLikely(b *builder) {
	for _, publisher := range b.vhost.Vhost.Publishers {
		from := b.nodes[nodeID{publisherNode, publisher.Name}]
		start := r.state(from, messages{set: anyMessage})
		r.Nodes[from].Starts = []int{start}
		for _, key := range publisher.Keys {
			to := nodeID{exchangeNode, publisher.Exchange}
			if publisher.Exchange == "" && b.vhost.Queue(key) != nil {
				to = nodeID{queueNode, key}
			}
			edge := b.edges[edgeID{publishEdge, from, b.nodes[to]}]
			r.addArc(start, edge, messages{set: flow.Sent(publisher, key)})
			for _, extra := range facts.ExtraKeys(publisher.Headers) {
				r.addArc(start, edge, messages{set: withKey(flow.Sent(publisher, key), extra)})
			}
		}
	}
	for _, q := range b.traffic.Queues {
		if at, isDrawn := b.nodes[nodeID{queueNode, q.Name}]; isDrawn && q.Carrier == nil {
			for _, f := range b.traffic.Intake(q).Flows {
				r.state(at, messages{f.Set, f.Entry})
			}
		}
	}
}

func withKey(set keyset.Set, key string) keyset.Set {
	return set.WithKeysOf(keyset.Of(keyset.Literal(key)))
}

// objectAt gives neither for a publisher, a name that is not declared, or an end of a link outside the picture.
func (r *reacher) objectAt(node int) (b *builder, x *flow.Exchange, q *flow.Queue) {
	n := r.Nodes[node]
	b = r.builders[n.Vhost]
	switch {
	case b == nil:
	case n.Kind == exchangeNode:
		x = b.traffic.Exchange(n.Name)
	case n.Kind == queueNode:
		q = b.traffic.Queue(n.Name)
	}
	return b, x, q
}

// state finds or adds that of the messages at the node.
func (r *reacher) state(node int, m messages) int {
	isPatterned := !m.set.Keys().IsLiteral()
	id := r.identify(node, m.set)
	if _, found := r.known[id]; !found && (r.arcs > mostArcs || isPatterned && r.patterned[node] > mostStatesAtNode) {
		m.set, r.Approximate = anyMessage, true
		id = stateID{node, m.set.ID()}
	}
	if position, found := r.known[id]; found {
		return position
	}
	if isPatterned {
		r.patterned[node]++
	}
	r.known[id] = len(r.States)
	r.States, r.contents = append(r.States, state{Node: node}), append(r.contents, m)
	return r.known[id]
}

// identify gives equal results for sets that go the same ways from the node.
func (r *reacher) identify(node int, set keyset.Set) stateID {
	b, x, q := r.objectAt(node)
	isLinked := q != nil && len(b.site.LinksFrom(topology.KindQueue, q.Name)) > 0
	switch {
	case len(r.leaving[node]) == 0 && (x == nil || x.Name != ""):
		return stateID{node: node}
	case isLinked:
	case q != nil && q.DeadLetterRoutingKey.Set:
		set = withKey(set, "")
	case q != nil:
		x = q.DeadLetter
	}
	if x != nil && r.patterned[node] >= crowdedStates {
		return stateID{node, b.traffic.LikenessAt(x, set)}
	}
	return stateID{node, set.ID()}
}

func (r *reacher) addArc(from, edge int, m messages) {
	arc := [2]int{edge, r.state(r.Edges[edge].To, m)}
	if arcs := r.States[from].Arcs; len(arcs) == 0 || arcs[len(arcs)-1] != arc {
		r.States[from].Arcs = append(r.States[from].Arcs, arc)
		r.arcs++
	}
}

// follow gives each state its arcs, also those that it comes to on the way.
func (r *reacher) follow() {
	for ; r.followed < len(r.States); r.followed++ {
		from := r.followed
		node, m := r.States[from].Node, r.contents[from]
		switch b, x, q := r.objectAt(node); {
		case r.Nodes[node].Kind == publisherNode:
		case q != nil:
			r.leaveQueue(from, b, q, m)
		case x == nil || x.Opaque:
			r.leaveByEveryEdge(from, m)
		case !r.solver.Decide(func() { r.leaveExchange(from, b, x, m) }):
			r.Approximate = true
			r.leaveByEveryEdge(from, m)
		}
	}
}

func (r *reacher) leaveByEveryEdge(from int, m messages) {
	for _, edge := range r.leaving[r.States[from].Node] {
		r.cross(from, edge, m)
	}
}

// cross gives the messages the new key of a link that sets one.
func (r *reacher) cross(from, edge int, m messages) {
	if l := r.links[edge]; l != nil {
		m.entry = nil
		if _, key := l.Target(""); key != nil {
			m.set = withKey(m.set, *key)
		}
	}
	r.addArc(from, edge, m)
}

func (r *reacher) leaveQueue(from int, b *builder, q *flow.Queue, m messages) {
	for _, edge := range r.leaving[r.States[from].Node] {
		if r.Edges[edge].Kind != deadLetterEdge || q.DeadLetter == nil {
			r.cross(from, edge, m)
			continue
		}
		// Any message may have an expiration of its own.
		for _, reason := range append(q.Limits(), flow.Rejected, flow.Expired) {
			dead := b.traffic.Die(&flow.Flow{Set: m.set, Entry: cmp.Or(m.entry, b.traffic.Exchange("")), Queue: q}, reason)
			r.addArc(from, edge, messages{dead.Set, dead.Entry})
		}
	}
}

func (r *reacher) leaveExchange(from int, b *builder, x *flow.Exchange, m messages) {
	node := r.States[from].Node
	for hop := range b.traffic.Route(x, m.set, flow.Scope{Enter: func(*flow.Hop) bool { return false }}) {
		onward := messages{hop.Set, cmp.Or(m.entry, x)}
		if hop.From == nil {
			continue
		}
		if hop.Queue != nil && hop.Queue.Carrier != nil {
			if edge, isDrawn := r.edgeOfLink[hop.Queue.Carrier]; isDrawn {
				r.cross(from, edge, onward)
			}
			continue
		}
		place := hop.Place()
		id := edgeID{bindingEdge, node, b.nodes[nodeID{nodeKind(place.Kind), place.Name}]}
		if hop.Link == nil {
			id.kind = alternateEdge
		}
		if _, isDrawn := b.edges[id]; !isDrawn && x.Name == "" && r.drawsNames {
			b.connect(bindingEdge, id.from, id.to, "by name")
			r.leaving[node] = append(r.leaving[node], b.edges[id])
		}
		if edge, isDrawn := b.edges[id]; isDrawn {
			r.addArc(from, edge, onward)
		}
	}
}
