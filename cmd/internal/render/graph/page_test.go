package graph

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

func TestPage(t *testing.T) {
	b := startBrowser(t)
	for name, test := range map[string]func(*testing.T, *browser){
		"picture": testPicture, "pan and zoom": testPanAndZoom, "search": testSearch, "click": testClick,
		"hostile names": testHostileNames, "vhosts": testVhosts, "300 queues": testCrowds, "too large": testTooLarge,
	} {
		t.Run(name, func(t *testing.T) { test(t, b) })
	}
}

func (p *tab) expect(selector, names string) {
	p.t.Helper()
	equal(p.t, selector, strings.Join(p.texts(selector), " "), names)
}

func (p *tab) expectAmong(selector string, want ...string) {
	p.t.Helper()
	got := p.texts(selector)
	for _, text := range want {
		if !slices.Contains(got, text) {
			p.t.Errorf("%s lacks %q: it has %q", selector, text, got)
		}
	}
}

// expectTidy checks that the nodes and their tags are all in view, and that none covers another.
func (p *tab) expectTidy() {
	p.t.Helper()
	canvas := p.place("#canvas")
	boxes := evaluate[[]rectangle](p, `[...document.querySelectorAll(".node .shape, .tag .line")].map(e => e.getBoundingClientRect().toJSON())`)
	const slack = 0.5
	for i, a := range boxes {
		if a.X < canvas.X || a.Y < canvas.Y || a.X+a.Width > canvas.X+canvas.Width || a.Y+a.Height > canvas.Y+canvas.Height {
			p.t.Fatalf("%v is outside the canvas %v", a, canvas)
		}
		for _, b := range boxes[:i] {
			if min(a.X+a.Width, b.X+b.Width)-max(a.X, b.X) > slack && min(a.Y+a.Height, b.Y+b.Height)-max(a.Y, b.Y) > slack {
				p.t.Fatalf("%v and %v overlap", a, b)
			}
		}
	}
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 2 {
		t.Errorf("%s is %.1f, want %.1f", what, got, want)
	}
}

func testPicture(t *testing.T, b *browser) {
	p := b.open(t, linted(shop(t)))
	p.expectTidy()
	p.expect(".node.publisher .name", "checkout")
	p.expect(".node.exchange .name", "dlx orders unrouted")
	p.expect(".node.queue .name", "billing billing.wait email parked shipping strays")
	p.expectAmong(".edge.binding text", "order.created", "oder.sent", "park")
	p.expectAmong(".edge.dead-letter text", "as retry", "as park")
	p.expectAmong(".fact", "classic · TTL 30s", "quorum · max 10,000", "warning: binding-unreachable")
	if p.placeOf("billing").X > p.placeOf("billing.wait").X {
		t.Error("a retry loop does not start at its work queue")
	}
	for _, property := range []string{"stroke", "strokeDasharray"} {
		styles := evaluate[int](p, `new Set(["binding", "dead-letter", "alternate"].map(k => getComputedStyle(document.querySelector(".edge." + k + " .line"))[%q])).size`, property)
		equal(t, "kinds of "+property, styles, 3)
	}
}

func testPanAndZoom(t *testing.T, b *browser) {
	p := b.open(t, linted(shop(t)))
	fitted := p.placeOf("orders")
	x, y := fitted.middle()
	p.drag(x, y, x+90, y-40)
	x, y = x+90, y-40
	near(t, "x after a drag", p.placeOf("orders").X, fitted.X+90)
	near(t, "y after a drag", p.placeOf("orders").Y, fitted.Y-40)
	p.expect(".node.selected .name", "")

	p.turnWheel(x, y, -300)
	testbroker.Eventually(t, "the wheel zooms in", func() bool { return p.placeOf("orders").Width > 1.5*fitted.Width })
	zoomedX, zoomedY := p.placeOf("orders").middle()
	near(t, "x under the wheel", zoomedX, x)
	near(t, "y under the wheel", zoomedY, y)

	p.click(p.place("#fit"))
	equal(t, "the place after Fit", p.placeOf("orders"), fitted)
	p.click(p.place("#zoom-out"))
	near(t, "the width after zooming out", p.placeOf("orders").Width, fitted.Width/1.4)
}

func testSearch(t *testing.T, b *browser) {
	p := b.open(t, linted(shop(t)))
	for text, want := range map[string]string{"BILL": "billing billing.wait", "order.paid": "checkout shipping", "unreachable": "email", "nothing": ""} {
		p.search(text)
		p.expect(".node.lit .name", want)
		p.expect("#panel .link", want)
		p.press(kb.Escape)
		p.expect(".dimmed .name", "")
	}
	p.search("stray")
	p.press(kb.Enter)
	p.expect(".node.selected .name", "strays")
}

func testClick(t *testing.T, b *browser) {
	g := linted(shop(t))
	p := b.open(t, g)
	for _, n := range g.Nodes {
		focused, err := Focus([]*Graph{g}, []string{n.name}, 0)
		must(t, err)
		p.click(p.placeOf(n.Label))
		equal(t, "what "+n.Label+" lights, against Focus", p.texts(".dimmed .node.lit .name"), labelsOf(focused[0]))
	}
	p.click(p.placeOf("shipping"))
	p.expect(".node.upstream .name", "checkout orders")
	p.expect(".node.downstream .name", "dlx parked")
	p.expect(".edge.lit text", "as park dead letters order.created order.paid order.paid park")
	p.expectAmong("#panel tr", `max-length10,000policy "cap"`, "delivery-limit5argument", "overflowdrop-headbroker default")

	p.click(p.place("#isolate"))
	p.expect(".node .name", "checkout dlx orders parked shipping")
	p.click(p.place("#show-all"))
	equal(t, "nodes", len(p.texts(".node")), len(g.Nodes))
	canvas := p.place("#canvas")
	p.click(rectangle{canvas.X, canvas.Y, 10, 10})
	p.expect(".dimmed .name", "")
}

func testHostileNames(t *testing.T, b *browser) {
	names := []string{
		"</script><script>window.ran=1</script>", "<!--<script>", "<img/src=x/onerror=window.ran=1>", `"'><svg onload="window.ran=1">`,
		"&lt;", "{{script}}", "__proto__", "constructor", "line\nend\x1b\u2028\u202e", "日本語🐇",
	}
	vhost := &topology.Vhost{Name: names[0], Exchanges: []*topology.Exchange{{Name: "x", Type: topology.Direct}}}
	var findings []validate.Finding
	var labels []string
	for _, name := range names {
		vhost.Queues = append(vhost.Queues, &topology.Queue{
			Declaration: topology.Declaration{Description: name}, Name: name, Type: topology.Classic, Arguments: topology.Table{name: name},
		})
		vhost.Bindings = append(vhost.Bindings, &topology.Binding{Source: "x", Destination: name, DestinationKind: topology.KindQueue, Key: name})
		findings = append(findings, validate.Finding{Rule: "rule", Severity: validate.Error, Kind: topology.KindQueue, Name: name, Message: name, Fix: name})
		labels = append(labels, display.Name(name))
	}
	p := b.open(t, drawn(topology.Resolve(vhost), findings))
	p.expect("#vhost option", labels[0])
	p.expectAmong(".node .name", labels...)
	p.expectAmong(".edge text", labels...)
	for i, label := range labels {
		p.click(p.placeOf(label))
		p.expect("#panel h1", label)
		p.expectAmong("#panel th", display.Text(names[i]))
		p.expectAmong("#panel small", "Fix: "+display.Text(names[i]))
		equal(t, "elements made from names", len(p.texts("#panel :is(script, img, svg), #scene :is(script, img, svg)")), 0)
	}
	equal(t, "scripts", len(p.texts("script")), 2)
	equal(t, "what a name ran", evaluate[string](p, "typeof window.ran"), "undefined")
}

func testVhosts(t *testing.T, b *browser) {
	p := b.open(t, linted(shop(t)), linted(parse(t, "vhost: other\nqueues: {alone: {dead_letter: {queue: alone}}}")))
	p.expect("#vhost option", "other shop")
	evaluate[bool](p, `vhost.selectedIndex = 1, vhost.dispatchEvent(new Event("change"))`)
	p.expect(".node .name", "alone")
	p.expect(".tag text", "itself")

	b.open(t).expect("#message", "There is nothing to draw.")
}

func testCrowds(t *testing.T, b *browser) {
	p := b.open(t, drawn(crowded(t, 150, 10, 3), nil))
	equal(t, "queues", len(p.texts(".node.queue")), 300)
	p.expectTidy()
	// As one column, they would be 2 pixels high.
	if height := p.placeOf("q7").Height; height < 6 {
		t.Errorf("a queue is %.1f pixels high in the overview", height)
	}
	p.expectAmong(".tag text", "from 150 queues", "dlx as q7.dead", "x8: k7.1")
	p.click(p.placeOf("q7"))
	p.expect(".node.upstream .name", "x7 x8 x9")
	p.expect(".node.downstream .name", "dlx q7.dead")
}

func testTooLarge(t *testing.T, b *browser) {
	p := b.open(t, drawn(crowded(t, 1500, 10, 1), nil))
	p.expect(".node .name", "")
	p.search("q77")
	p.press(kb.Enter)
	p.expect(".node .name", "dlx q77 q77.dead x7")
}
