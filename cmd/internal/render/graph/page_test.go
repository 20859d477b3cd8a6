package graph

import (
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbrowser"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

func TestPage(t *testing.T) {
	b := testbrowser.Start(t)
	for name, test := range map[string]func(*testing.T, *testbrowser.Browser){
		"picture": testPicture, "pan and zoom": testPanAndZoom, "search": testSearch, "click": testClick,
		"hostile names": testHostileNames, "vhosts": testVhosts, "300 queues": testCrowds, "too large": testTooLarge,
		"keys": testKeys, "isolation": testIsolation, "sizes": testSizes, "a long chain": testLongChain,
	} {
		t.Run(name, func(t *testing.T) { test(t, b) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open shows the graphs' page from a file.
func open(t *testing.T, b *testbrowser.Browser, graphs ...*Graph) *testbrowser.Tab {
	html, err := HTML(graphs...)
	must(t, err)
	address := url.URL{Scheme: "file", Path: filepath.Join(t.TempDir(), "page.html")}
	must(t, os.WriteFile(address.Path, []byte(html), 0o600))
	return b.Open(t, address.String())
}

func expectAmong(t *testing.T, p *testbrowser.Tab, selector string, want ...string) {
	t.Helper()
	got := p.Texts(selector)
	for _, text := range want {
		if !slices.Contains(got, text) {
			t.Errorf("%s lacks %q: it has %q", selector, text, got)
		}
	}
}

// expectTidy checks that the nodes and their tags are all in view, and that none covers another.
func expectTidy(t *testing.T, p *testbrowser.Tab) {
	t.Helper()
	canvas := p.Place("#canvas")
	boxes := placesOf(p, ".node .shape, .tag .line")
	for i, a := range boxes {
		if a.X < canvas.X || a.Y < canvas.Y || a.X+a.Width > canvas.X+canvas.Width || a.Y+a.Height > canvas.Y+canvas.Height {
			t.Fatalf("%v is outside the canvas %v", a, canvas)
		}
		for _, b := range boxes[:i] {
			if overlap(a, b) {
				t.Fatalf("%v and %v overlap", a, b)
			}
		}
	}
}

func placesOf(p *testbrowser.Tab, selector string) []testbrowser.Rectangle {
	return testbrowser.Evaluate[[]testbrowser.Rectangle](p, `[...document.querySelectorAll(%q)].map(e => e.getBoundingClientRect().toJSON())`, selector)
}

func overlap(a, b testbrowser.Rectangle) bool {
	const slack = 0.5
	return min(a.X+a.Width, b.X+b.Width)-max(a.X, b.X) > slack && min(a.Y+a.Height, b.Y+b.Height)-max(a.Y, b.Y) > slack
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if math.Abs(got-want) > 2 {
		t.Errorf("%s is %.1f, want %.1f", what, got, want)
	}
}

func testPicture(t *testing.T, b *testbrowser.Browser) {
	p := open(t, b, linted(shop(t)))
	expectTidy(t, p)
	p.Expect(".node.publisher .name", "checkout")
	p.Expect(".node.exchange .name", "dlx orders unrouted")
	p.Expect(".node.queue .name", "billing billing.wait email parked shipping strays")
	expectAmong(t, p, ".edge.binding text", "order.created", "oder.sent", "park")
	expectAmong(t, p, ".edge.dead-letter text", "as retry", "as park")
	expectAmong(t, p, ".fact", "classic · TTL 30s", "quorum · max 10,000", "warning: binding-unreachable")
	if work, wait := p.PlaceOf("billing"), p.PlaceOf("billing.wait"); work.X+work.Y > wait.X+wait.Y {
		t.Error("a retry loop does not start at its work queue")
	}
	for _, property := range []string{"stroke", "strokeDasharray"} {
		styles := testbrowser.Evaluate[int](p, `new Set(["binding", "dead-letter", "alternate"].map(k => getComputedStyle(document.querySelector(".edge." + k + " .line"))[%q])).size`, property)
		equal(t, "kinds of "+property, styles, 3)
	}
}

func testPanAndZoom(t *testing.T, b *testbrowser.Browser) {
	p := open(t, b, linted(shop(t)))
	fitted := p.PlaceOf("orders")
	x, y := fitted.Middle()
	p.Drag(x, y, x+90, y-40)
	x, y = x+90, y-40
	near(t, "x after a drag", p.PlaceOf("orders").X, fitted.X+90)
	near(t, "y after a drag", p.PlaceOf("orders").Y, fitted.Y-40)
	p.Expect(".node.selected .name", "")

	p.TurnWheel(x, y, -300)
	testbroker.Eventually(t, "the wheel zooms in", func() bool { return p.PlaceOf("orders").Width > 1.5*fitted.Width })
	zoomedX, zoomedY := p.PlaceOf("orders").Middle()
	near(t, "x under the wheel", zoomedX, x)
	near(t, "y under the wheel", zoomedY, y)

	p.Click(p.Place("#fit"))
	equal(t, "the place after Fit", p.PlaceOf("orders"), fitted)
	p.Click(p.Place("#zoom-out"))
	near(t, "the width after zooming out", p.PlaceOf("orders").Width, fitted.Width/1.4)
}

func testSearch(t *testing.T, b *testbrowser.Browser) {
	p := open(t, b, linted(shop(t)))
	for text, want := range map[string]string{"BILL": "billing billing.wait", "order.paid": "checkout shipping", "unreachable": "email", "nothing": ""} {
		p.Search(text)
		p.Expect(".node:is(.match, .downstream) .name", want)
		p.Expect("#panel .link", want)
		p.Press(kb.Escape)
		p.Expect(".dimmed .name", "")
	}
	p.Search("stray")
	p.Press(kb.Enter)
	p.Expect(".node.selected .name", "strays")
}

func testClick(t *testing.T, b *testbrowser.Browser) {
	g := linted(shop(t))
	p := open(t, b, g)
	for _, n := range g.Nodes {
		focused, err := Focus([]*Graph{g}, []string{n.Name}, 0)
		must(t, err)
		p.Click(p.PlaceOf(n.Label))
		equal(t, "what "+n.Label+" lights, against Focus", p.Texts(".dimmed .node.lit .name"), labelsOf(focused[0]))
	}
	p.Click(p.PlaceOf("shipping"))
	p.Expect(".node.upstream .name", "checkout orders")
	p.Expect(".node.downstream .name", "dlx parked")
	p.Expect(".edge.lit text", "as park dead letters order.created order.paid order.paid park")
	expectAmong(t, p, "#panel tr", `max-length10,000policy "cap"`, "delivery-limit5argument", "overflowdrop-headbroker default")

	p.Click(p.Place("#isolate"))
	p.Expect(".node .name", "checkout dlx orders parked shipping")
	p.Click(p.Place("#show-all"))
	equal(t, "nodes", len(p.Texts(".node")), len(g.Nodes))
	canvas := p.Place("#canvas")
	p.Click(testbrowser.Rectangle{X: canvas.X, Y: canvas.Y, Width: 10, Height: 10})
	p.Expect(".dimmed .name", "")
}

func testHostileNames(t *testing.T, b *testbrowser.Browser) {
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
	p := open(t, b, drawn(topology.Resolve(vhost), findings))
	p.Expect("#vhost option", labels[0])
	expectAmong(t, p, ".node .name", labels...)
	expectAmong(t, p, ".edge text", labels...)
	for i, label := range labels {
		p.Click(p.PlaceOf(label))
		p.Expect("#panel h1", label)
		expectAmong(t, p, "#panel th", display.Text(names[i]))
		expectAmong(t, p, "#panel small", "Fix: "+display.Text(names[i]))
		equal(t, "elements made from names", len(p.Texts("#panel :is(script, img, svg), #scene :is(script, img, svg)")), 0)
	}
	equal(t, "scripts", len(p.Texts("script")), 2)
	equal(t, "what a name ran", testbrowser.Evaluate[string](p, "typeof window.ran"), "undefined")
}

func testVhosts(t *testing.T, b *testbrowser.Browser) {
	p := open(t, b, linted(shop(t)), linted(parse(t, "vhost: other\nqueues: {alone: {dead_letter: {queue: alone}}}")))
	p.Expect("#vhost option", "other shop")
	testbrowser.Evaluate[bool](p, `vhost.selectedIndex = 1, vhost.dispatchEvent(new Event("change"))`)
	p.Expect(".node .name", "alone")
	p.Expect(".tag text", "itself")
	p.Await("#panel .finding", "binding-unreachable", "in vhost shop")

	testbrowser.Evaluate[bool](p, `!history.back()`)
	p.Await(".node .name", "billing")
	equal(t, "the menu after Back", testbrowser.Evaluate[string](p, "vhost.value"), "shop")
	p.Search("alon")
	p.Await("#panel li", "alone", "in vhost other")
	p.Press(kb.Enter)
	p.Await(".node.selected .name", "alone")

	open(t, b).Expect("#message", "There is nothing to draw.")
}

func testCrowds(t *testing.T, b *testbrowser.Browser) {
	p := open(t, b, drawn(crowded(t, 150, 10, 3), nil))
	equal(t, "queues", len(p.Texts(".node.queue")), 300)
	expectTidy(t, p)
	// As one column, they would be 2 pixels high.
	if height := p.PlaceOf("q7").Height; height < 6 {
		t.Errorf("a queue is %.1f pixels high in the overview", height)
	}
	captions := placesOf(p, ".caption:not(.covered)")
	if len(captions) < 6 {
		t.Errorf("only %d exchanges have a caption", len(captions))
	}
	for _, caption := range captions {
		if slices.ContainsFunc(placesOf(p, ".node.queue .shape"), func(queue testbrowser.Rectangle) bool { return overlap(caption, queue) }) {
			t.Errorf("the caption at %v covers a queue", caption)
		}
	}
	expectAmong(t, p, ".tag text", "from 150 queues", "dlx as q7.dead", "x8: k7.1")
	p.Click(p.PlaceOf("q7"))
	p.Expect(".node.upstream .name", "x7 x8 x9")
	p.Expect(".node.downstream .name", "dlx q7.dead")
}

func testTooLarge(t *testing.T, b *testbrowser.Browser) {
	p := open(t, b, drawn(crowded(t, 1500, 10, 1), nil))
	p.Expect(".node .name", "")
	p.Search("q77")
	p.Press(kb.Enter)
	p.Expect(".node .name", "dlx q77 q77.dead x7")
}

func testKeys(t *testing.T, b *testbrowser.Browser) {
	p := open(t, b, drawn(parse(t, `
exchanges:
  events: {type: topic}
  copies: {type: fanout, bindings: [{exchange: events, key: "*.paid"}]}
queues:
  all: {bindings: [{exchange: events, key: "#"}]}
  paid: {bindings: [{exchange: events, key: order.paid}]}
  regional: {bindings: [{exchange: events, key: order.paid.eu}]}
  users: {bindings: [{exchange: events, key: user.*}]}
  audit: {bindings: [{exchange: copies}]}
publishers:
  signup: {exchange: events, keys: [user.new]}
`), nil))
	p.Click(p.PlaceOf("signup"))
	p.Expect(".node.downstream .name", "all events users")
	for text, want := range map[string]string{"order.paid": "all audit paid", "user.gone": "all users", "regio": ""} {
		p.Search(text)
		p.Expect(".node.downstream .name", want)
		p.Press(kb.Escape)
	}
}

func testIsolation(t *testing.T, b *testbrowser.Browser) {
	g := linted(shop(t))
	p := open(t, b, g)
	for _, leave := range []string{"0", kb.Escape} {
		p.Search("strays" + kb.Enter)
		before := p.PlaceOf("strays")
		p.Press(kb.ArrowRight)
		near(t, "x after a key that follows a search", p.PlaceOf("strays").X, before.X-80)
		p.Use("#neighbours")
		p.Expect(".node .name", "strays unrouted")
		p.Press(leave)
		equal(t, "nodes", len(p.Texts(".node")), len(g.Nodes))
		expectTidy(t, p)
	}
}

func testSizes(t *testing.T, b *testbrowser.Browser) {
	vhost := shop(t)
	vhost.Queue("parked").Arguments = topology.Table{strings.Repeat("x-long", 30): "value"}
	p := open(t, b, linted(vhost))
	scale := func() float64 { return testbrowser.Evaluate[float64](p, "scene.getCTM().a") }
	if scale() < 0.9 {
		t.Errorf("ten objects open at a scale of %.2f", scale())
	}
	p.Click(p.PlaceOf("parked"))
	if table, panel := p.Place("#panel table"), p.Place("#panel"); table.Width > panel.Width {
		t.Errorf("a long name makes the table %.0f pixels wide", table.Width)
	}
	p.Resize(500, 800)
	testbroker.Eventually(t, "a refit", func() bool { return scale() < 0.8 })
	expectTidy(t, p)
	p.Await("footer li", "dead letters", "rejected, expired")
	if legend := p.Place("footer summary"); legend.Height == 0 || legend.Y+legend.Height > 800 {
		t.Errorf("in a narrow window the legend is at %v", legend)
	}
}

func testLongChain(t *testing.T, b *testbrowser.Browser) {
	var exchanges, queues string
	for i := range 28 {
		exchanges += fmt.Sprintf("  level-%d: {type: fanout}\n", i)
		queues += fmt.Sprintf("  wait-%d: {message_ttl: 1s, dead_letter: {exchange: level-%d}, bindings: [{exchange: level-%[1]d}]}\n", i, i+1)
	}
	loaded, err := topology.Parse("t.yaml", []byte("exchanges:\n  level-28: {type: fanout}\n"+exchanges+"queues:\n"+queues), topology.Options{})
	must(t, err)
	p := open(t, b, New(loaded.Resolve(), func(*topology.Resolved) []validate.Finding { return nil })...)
	expectTidy(t, p)
	if width := p.PlaceOf("wait-14").Width; width < 40 {
		t.Errorf("a queue is %.0f pixels wide", width)
	}
}
