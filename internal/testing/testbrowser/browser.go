// Package testbrowser drives a page in headless Chromium, by mouse and keyboard as a user does.
package testbrowser

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// patience is long enough for the largest page on a busy machine.
const patience = 3 * time.Minute

// Browser is a headless Chromium.
type Browser struct{ ctx context.Context }

// Tab is one page. Its methods fail the test on any error.
type Tab struct {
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

func Start(t *testing.T) *Browser {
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
	return &Browser{ctx}
}

// Open shows a page. At the end of the test it must have asked for nothing from elsewhere, and complained of nothing.
func (b *Browser) Open(t *testing.T, address string) *Tab {
	ctx, closeTab := chromedp.NewContext(b.ctx)
	t.Cleanup(closeTab)
	p := &Tab{t: t, ctx: ctx}
	must(t, chromedp.Listen(ctx, p.record))
	p.do(chromedp.EmulateViewport(1400, 850), chromedp.Navigate(address))
	t.Cleanup(func() {
		closeTab()
		p.mutex.Lock()
		defer p.mutex.Unlock()
		home, _, _ := strings.Cut(address, "?")
		if foreign := slices.DeleteFunc(p.requests, func(request string) bool { return strings.HasPrefix(request, home) }); len(foreign)+len(p.complaints) > 0 {
			t.Errorf("the page asked for %q, and complained of %q", foreign, p.complaints)
		}
	})
	return p
}

func (p *Tab) record(event any) {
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

func (p *Tab) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	must(p.t, chromedp.Do(ctx, actions...))
}

// Evaluate gives the value of a script, into which the arguments are formatted.
func Evaluate[T any](p *Tab, script string, arguments ...any) T {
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

// Rectangle has tags because chromedp matches names by case.
type Rectangle struct {
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
}

func (r Rectangle) Middle() (x, y float64) { return r.X + r.Width/2, r.Y + r.Height/2 }

func (p *Tab) Texts(selector string) []string {
	return Evaluate[[]string](p, `[...document.querySelectorAll(%q)].map(e => e.textContent).sort()`, selector)
}

func (p *Tab) Place(selector string) Rectangle {
	return Evaluate[Rectangle](p, `document.querySelector(%q).getBoundingClientRect().toJSON()`, selector)
}

// PlaceOf finds the shape of the node with that label.
func (p *Tab) PlaceOf(label string) Rectangle {
	return Evaluate[Rectangle](p, `[...document.querySelectorAll(".node title")].find(e => e.textContent === %q).nextSibling.getBoundingClientRect().toJSON()`, label)
}

func (p *Tab) Click(r Rectangle) { p.do(chromedp.MouseClickXY(r.Middle())) }

func (p *Tab) Drag(fromX, fromY, toX, toY float64) {
	held := func(event *input.DispatchMouseEventParams) {
		event.Button, event.Buttons, event.ClickCount = input.MouseButtonLeft, 1, 1
	}
	p.do(
		chromedp.MouseEvent(chromedp.MousePressed, fromX, fromY, held),
		chromedp.MouseEvent(chromedp.MouseMoved, toX, toY, held),
		chromedp.MouseEvent(chromedp.MouseReleased, toX, toY, held),
	)
}

func (p *Tab) TurnWheel(x, y, delta float64) {
	p.do(chromedp.MouseEvent(chromedp.MouseWheel, x, y, func(event *input.DispatchMouseEventParams) {
		// Chromium demands both deltas, and a zero would not be sent.
		event.DeltaX, event.DeltaY = math.SmallestNonzeroFloat64, delta
	}))
}

func (p *Tab) Press(key string) { p.do(chromedp.KeyEvent(key)) }

func (p *Tab) Search(text string) {
	// chromedp types a key's character even if the page has taken the key as a shortcut.
	p.do(chromedp.KeyEvent("/", func(event *input.DispatchKeyEventParams) { event.Text, event.UnmodifiedText = "", "" }))
	p.Press(text)
}

// Expect compares the texts of the elements, sorted and with spaces between.
func (p *Tab) Expect(selector, want string) {
	p.t.Helper()
	if got := strings.Join(p.Texts(selector), " "); got != want {
		p.t.Errorf("%s has %q, want %q", selector, got, want)
	}
}

// Await waits for an element that has all the parts in its text.
func (p *Tab) Await(selector string, parts ...string) {
	p.t.Helper()
	lacksAPart := func(text string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
	}
	for deadline := time.Now().Add(time.Minute); len(slices.DeleteFunc(p.Texts(selector), lacksAPart)) == 0; time.Sleep(30 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("no %s has %q. The page has:\n%.4000s", selector, parts, Evaluate[string](p, "document.body.innerText"))
		}
	}
}

// ClickOn waits for the element, and scrolls to it.
func (p *Tab) ClickOn(selector string) {
	p.t.Helper()
	p.Await(selector + ":not(:disabled)")
	Evaluate[bool](p, `!document.querySelector(%q).scrollIntoView({block: "nearest"})`, selector)
	p.Click(p.Place(selector))
}

// TabTo presses Tab until the element has the focus.
func (p *Tab) TabTo(selector string) {
	p.t.Helper()
	p.Await(selector + ":not(:disabled)")
	for presses := 0; !Evaluate[bool](p, `document.activeElement.matches(%q)`, selector); presses++ {
		if presses == 150 {
			p.t.Fatalf("the Tab key does not lead to %s", selector)
		}
		p.Press(kb.Tab)
	}
}

// Use goes to a button, and presses it, with the keyboard alone.
func (p *Tab) Use(selector string) {
	p.t.Helper()
	p.TabTo(selector)
	p.Press(kb.Enter)
}

// Fill goes to a field with the keyboard, and types in place of what it has.
func (p *Tab) Fill(selector, text string) {
	p.t.Helper()
	p.TabTo(selector)
	Evaluate[bool](p, `!document.activeElement.select()`)
	p.Press(kb.Backspace + text)
}

// Resize gives the window another size.
func (p *Tab) Resize(width, height int64) { p.do(chromedp.EmulateViewport(width, height)) }
