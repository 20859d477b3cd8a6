package graph

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/internal/flow"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

type nodeID struct {
	kind nodeKind
	name string
}

type edgeID struct {
	kind     edgeKind
	from, to int
}

type builder struct {
	*Graph
	vhost *topology.Resolved
	nodes map[nodeID]int
	edges map[edgeID]int
	// site has the vhost's links.
	site *link.Site
	// sharesGraph is true if other vhosts are in the picture too.
	sharesGraph bool
	// traffic is what lint takes to flow in the vhost.
	traffic *flow.Traffic
}

// New draws the vhosts with their findings. Those that links join are one graph, and one with nothing in it has none.
func New(vhosts []*topology.Resolved, findingsOf func(*topology.Resolved) []validate.Finding) (graphs []*Graph) {
	for _, sites := range joinedByLinks(vhosts) {
		g, builders := &Graph{}, map[string]*builder{}
		for _, site := range sites {
			b := &builder{Graph: g, vhost: site.Declared, site: site, sharesGraph: len(sites) > 1, nodes: map[nodeID]int{}, edges: map[edgeID]int{}}
			b.addObjects()
			builders[site.Name] = b
			g.Vhosts = append(g.Vhosts, site.Name)
		}
		g.Title = display.Names(g.Vhosts)
		g.addReach(builders, addLinks(sites, builders))
		g.shortenLabels()
		counted := 0
		for _, site := range sites {
			findings := findingsOf(site.Declared)
			builders[site.Name].addFindings(findings, counted)
			counted += len(findings)
		}
		if len(g.Nodes) > 0 {
			graphs = append(graphs, g)
		}
	}
	return graphs
}

// addObjects adds a built-in exchange only if something uses it, and so a name that is used but not declared.
func (b *builder) addObjects() {
	vhost, first := b.vhost, len(b.Nodes)
	for _, publisher := range vhost.Vhost.Publishers {
		b.nodes[nodeID{publisherNode, publisher.Name}] = b.add(describePublisher(publisher))
	}
	for _, exchange := range vhost.Exchanges {
		if !exchange.Builtin() {
			b.node(exchangeNode, exchange.Name)
		}
	}
	for _, queue := range vhost.Queues {
		b.node(queueNode, queue.Name)
	}

	for _, publisher := range vhost.Vhost.Publishers {
		b.addPublishes(publisher)
	}
	for _, binding := range vhost.Vhost.Bindings {
		b.addBinding(binding)
	}
	b.addDeadLetters()
	b.addAlternates(first)
}

func (b *builder) addBinding(binding *topology.Binding) {
	e := b.connect(bindingEdge, b.node(exchangeNode, binding.Source), b.destination(binding), b.bindingLabels(binding)...)
	switch source := b.vhost.Exchange(binding.Source); {
	case source == nil:
	case source.RoutesAs() == topology.Topic:
		e.Patterns = append(e.Patterns, routing.TopicExpression(binding.Key))
	case source.RoutesAs() == topology.Direct:
		e.Patterns = append(e.Patterns, "^"+regexp.QuoteMeta("."+binding.Key)+"$")
	}
}

func (b *builder) add(n *node) int {
	n.Vhost = b.site.Name
	if b.sharesGraph {
		n.Facts = append([]string{"vhost " + display.Name(b.site.Name)}, n.Facts...)
	}
	return b.Graph.add(n)
}

// node returns the position of an exchange or a queue, which it adds on first use.
func (b *builder) node(kind nodeKind, name string) int {
	id := nodeID{kind, name}
	if position, found := b.nodes[id]; found {
		return position
	}
	if exchange := b.vhost.Exchange(name); exchange != nil && kind == exchangeNode {
		b.nodes[id] = b.add(describeExchange(exchange))
	} else if queue := b.vhost.Queue(name); queue != nil && kind == queueNode {
		b.nodes[id] = b.add(describeQueue(queue))
	} else {
		b.nodes[id] = b.add(&node{Kind: kind, Name: name, Label: display.Name(name), Facts: []string{"not declared"}, Dashed: true})
	}
	return b.nodes[id]
}

func (b *builder) destination(binding *topology.Binding) int {
	return b.node(nodeKind(binding.DestinationKind), binding.Destination)
}

// connect adds an edge, or adds the labels to the one that is there.
func (b *builder) connect(kind edgeKind, from, to int, labels ...string) *edge {
	id := edgeID{kind, from, to}
	if _, found := b.edges[id]; !found {
		b.edges[id] = len(b.Edges)
		b.Edges = append(b.Edges, &edge{Kind: kind, From: from, To: to})
	}
	e := b.Edges[b.edges[id]]
	e.Labels = append(e.Labels, labels...)
	return e
}

func (b *builder) addPublishes(publisher *topology.Publisher) {
	from := b.nodes[nodeID{publisherNode, publisher.Name}]
	for _, key := range publisher.Keys {
		switch {
		case publisher.Exchange == "" && b.vhost.Queue(key) != nil:
			b.connect(publishEdge, from, b.node(queueNode, key), "by name")
		case key == "" && len(publisher.Keys) == 1:
			b.connect(publishEdge, from, b.node(exchangeNode, publisher.Exchange))
		default:
			b.connect(publishEdge, from, b.node(exchangeNode, publisher.Exchange), display.Name(key))
		}
	}
}

// bindingLabels gives the key and the arguments. An empty key is left out where keys play no part.
func (b *builder) bindingLabels(binding *topology.Binding) []string {
	var parts []string
	source := b.vhost.Exchange(binding.Source)
	if keyless := source != nil && (source.Type == topology.Fanout || source.Type == topology.Headers); binding.Key != "" || !keyless {
		parts = append(parts, display.Name(binding.Key))
	}
	for _, name := range binding.Arguments.Keys() {
		parts = append(parts, display.Name(name)+"="+formatValue(binding.Arguments[name]))
	}
	if len(parts) == 0 {
		return nil
	}
	return []string{strings.Join(parts, ", ")}
}

func (b *builder) addDeadLetters() {
	for _, queue := range b.vhost.Queues {
		exchange, key := queue.DeadLetterExchange, queue.DeadLetterRoutingKey
		from := b.node(queueNode, queue.Name)
		switch target, byName := effective.DeadLetterQueue(queue); {
		case !exchange.Set:
		case !key.Set:
			b.connect(deadLetterEdge, from, b.node(exchangeNode, exchange.Value), "dead letters")
		case byName:
			b.connect(deadLetterEdge, from, b.node(queueNode, target), "dead letters")
		default:
			b.connect(deadLetterEdge, from, b.node(exchangeNode, exchange.Value), "dead letters", "as "+display.Name(key.Value))
		}
	}
}

// addAlternates takes the position of the vhost's first node. The list grows when an alternate is a built-in exchange.
func (b *builder) addAlternates(first int) {
	for from := first; from < len(b.Nodes); from++ {
		n := b.Nodes[from]
		if exchange := b.vhost.Exchange(n.Name); n.Kind == exchangeNode && n.Name != "" && exchange != nil && exchange.AlternateExchange.Set {
			b.connect(alternateEdge, from, b.node(exchangeNode, exchange.AlternateExchange.Value), "alternate")
		}
	}
}

// witnessOf names the vhost first, as a witness that starts in another one does already.
func (b *builder) witnessOf(f validate.Finding) []string {
	if len(f.Witness) == 0 || strings.HasPrefix(f.Witness[0], "--vhost=") {
		return f.Witness
	}
	return append([]string{"--vhost=" + b.site.Name}, f.Witness...)
}

// addFindings puts each finding on its objects, and one on a binding on the binding's destination. One on a
// shovel goes on its source. They are numbered on from those of other vhosts.
func (b *builder) addFindings(findings []validate.Finding, counted int) {
	bindings := map[string]*topology.Binding{}
	if slices.ContainsFunc(findings, func(f validate.Finding) bool { return f.Kind == topology.KindBinding }) {
		for _, binding := range b.vhost.Vhost.Bindings {
			bindings[binding.String()] = binding
		}
	}
	listOf := func(kind topology.Kind, name string) *[]finding {
		if binding := bindings[name]; binding != nil && kind == topology.KindBinding {
			return &b.Nodes[b.destination(binding)].Findings
		}
		if position, found := b.nodes[nodeID{nodeKind(kind), name}]; found {
			return &b.Nodes[position].Findings
		}
		return &b.Findings
	}
	for i, f := range findings {
		shown := finding{counted + i + 1, f.Severity, f.Rule, display.Text(f.Message), display.Text(f.Fix), display.Text(f.Pos.String()), b.witnessOf(f)}
		for _, name := range append([]string{f.Name}, f.Also...) {
			if list := listOf(f.Kind, name); len(*list) == 0 || (*list)[len(*list)-1].ID != shown.ID {
				*list = append(*list, shown)
			}
		}
	}
	for _, n := range b.Nodes {
		n.Marks = marksOf(n.Findings)
	}
}
