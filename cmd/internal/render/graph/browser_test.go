package graph

import (
	"context"
	"fmt"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// patience is long enough for the largest page on a busy machine.
const patience = 3 * time.Minute

// browser is a headless Chromium.
type browser struct{ ctx context.Context }

// tab is one page. Its methods fail the test on any error.
type tab struct {
	t   *testing.T
	ctx context.Context

	mutex sync.Mutex
	// requests are the addresses that the page asked for, and complaints its errors and warnings.
	requests, complaints []string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startBrowser(t *testing.T) *browser {
	allocator, stop := chromedp.NewExecAllocator(t.Context(),
		chromedp.ExecPath(testbroker.Tool(t, "chromium")),
		chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // it does not start as root otherwise
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-sync", true),
	)
	t.Cleanup(stop)
	ctx, closeBrowser := chromedp.NewContext(allocator)
	t.Cleanup(closeBrowser)
	must(t, chromedp.Do(ctx))
	return &browser{ctx}
}

// open shows the graphs' page from a file. At the end of the test, the page must have asked for
// nothing else and complained of nothing.
func (b *browser) open(t *testing.T, graphs ...*Graph) *tab {
	html, err := HTML(graphs...)
	must(t, err)
	address := url.URL{Scheme: "file", Path: filepath.Join(t.TempDir(), "page.html")}
	must(t, os.WriteFile(address.Path, []byte(html), 0o600))

	ctx, closeTab := chromedp.NewContext(b.ctx)
	t.Cleanup(closeTab)
	p := &tab{t: t, ctx: ctx}
	must(t, chromedp.Listen(ctx, p.record))
	p.do(chromedp.EmulateViewport(1400, 850), chromedp.Navigate(address.String()))
	t.Cleanup(func() {
		closeTab()
		p.mutex.Lock()
		defer p.mutex.Unlock()
		equal(t, "requests", p.requests, []string{address.String()})
		equal(t, "complaints", p.complaints, nil)
	})
	return p
}

func (p *tab) record(event any) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		if event.Request.URL != "data:," { // the empty icon
			p.requests = append(p.requests, event.Request.URL)
		}
	case *runtime.EventExceptionThrown:
		p.complaints = append(p.complaints, (&chromedp.ExceptionError{ExceptionDetails: event.ExceptionDetails}).Error())
	case *runtime.EventConsoleAPICalled:
		complaint := "console." + string(event.Type)
		for _, argument := range event.Args {
			complaint += " " + string(argument.Value)
		}
		p.complaints = append(p.complaints, complaint)
	case *log.EventEntryAdded:
		if event.Entry.Level == log.EntryLevelError { // the lower levels remark on a slow machine
			p.complaints = append(p.complaints, event.Entry.Text)
		}
	}
}

func (p *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	must(p.t, chromedp.Do(ctx, actions...))
}

// evaluate gives the value of a script, into which the arguments are formatted.
func evaluate[T any](p *tab, script string, arguments ...any) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	expression := fmt.Sprintf(script, arguments...)
	value, err := chromedp.Run(ctx, chromedp.Evaluate[T](expression))
	if err != nil {
		p.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// rectangle has tags because chromedp matches names by case.
type rectangle struct {
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
}

func (r rectangle) middle() (x, y float64) { return r.X + r.Width/2, r.Y + r.Height/2 }

func (p *tab) texts(selector string) []string {
	return evaluate[[]string](p, `[...document.querySelectorAll(%q)].map(e => e.textContent).sort()`, selector)
}

func (p *tab) place(selector string) rectangle {
	return evaluate[rectangle](p, `document.querySelector(%q).getBoundingClientRect().toJSON()`, selector)
}

// placeOf finds the shape of the node with that label.
func (p *tab) placeOf(label string) rectangle {
	return evaluate[rectangle](p, `[...document.querySelectorAll(".node title")].find(e => e.textContent === %q).nextSibling.getBoundingClientRect().toJSON()`, label)
}

func (p *tab) click(r rectangle) { p.do(chromedp.MouseClickXY(r.middle())) }

func (p *tab) drag(fromX, fromY, toX, toY float64) {
	held := func(event *input.DispatchMouseEventParams) {
		event.Button, event.Buttons, event.ClickCount = input.MouseButtonLeft, 1, 1
	}
	p.do(
		chromedp.MouseEvent(chromedp.MousePressed, fromX, fromY, held),
		chromedp.MouseEvent(chromedp.MouseMoved, toX, toY, held),
		chromedp.MouseEvent(chromedp.MouseReleased, toX, toY, held),
	)
}

func (p *tab) turnWheel(x, y, delta float64) {
	p.do(chromedp.MouseEvent(chromedp.MouseWheel, x, y, func(event *input.DispatchMouseEventParams) {
		// Chromium demands both deltas, and a zero would not be sent.
		event.DeltaX, event.DeltaY = math.SmallestNonzeroFloat64, delta
	}))
}

func (p *tab) press(key string) { p.do(chromedp.KeyEvent(key)) }

func (p *tab) search(text string) {
	// chromedp types a key's character even if the page has taken the key as a shortcut.
	p.do(chromedp.KeyEvent("/", func(event *input.DispatchKeyEventParams) { event.Text, event.UnmodifiedText = "", "" }))
	p.press(text)
}
