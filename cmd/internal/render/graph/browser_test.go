package graph

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// patience is long enough for the largest page on a busy machine.
const patience = 3 * time.Minute

// browser drives headless Chromium by the DevTools protocol, over a pair of pipes.
type browser struct {
	commands, replies *os.File
	reader            *bufio.Reader
	lastID            int
}

// tab is one page. Its methods fail the test on any error.
type tab struct {
	*browser
	t       *testing.T
	session string
	loaded  bool
	// requests are the addresses that the page asked for, and complaints its errors and warnings.
	requests, complaints []string
}

type parameters map[string]any

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startBrowser(t *testing.T) *browser {
	if runtime.GOOS == "windows" {
		t.Skip("a child process cannot be given the pipes")
	}
	path := testbroker.Tool(t, "chromium")
	// Not t.TempDir, which fails if one of Chromium's helpers is still writing there at the end.
	profile, err := os.MkdirTemp("", "rmqtopo-chromium") //nolint:usetesting // see above
	must(t, err)
	chromium := exec.Command(path, "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile,
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync")
	if os.Geteuid() == 0 {
		chromium.Args = append(chromium.Args, "--no-sandbox") // it does not start as root otherwise
	}
	theirCommands, commands, err := os.Pipe()
	must(t, err)
	replies, theirReplies, err := os.Pipe()
	must(t, err)
	chromium.ExtraFiles = []*os.File{theirCommands, theirReplies}
	must(t, chromium.Start())
	theirCommands.Close()
	theirReplies.Close()
	t.Cleanup(func() {
		commands.Close() // which tells it to exit
		defer time.AfterFunc(30*time.Second, func() { _ = chromium.Process.Kill() }).Stop()
		_ = chromium.Wait()
		replies.Close()
		_ = os.RemoveAll(profile)
	})
	return &browser{commands: commands, replies: replies, reader: bufio.NewReader(replies)}
}

// open shows the graphs' page from a file. At the end of the test, the page must have asked for
// nothing else and complained of nothing.
func (b *browser) open(t *testing.T, graphs ...*Graph) *tab {
	html, err := HTML(graphs...)
	must(t, err)
	address := url.URL{Scheme: "file", Path: filepath.Join(t.TempDir(), "page.html")}
	must(t, os.WriteFile(address.Path, []byte(html), 0o600))

	p := &tab{browser: b, t: t}
	var target struct{ TargetID, SessionID string }
	must(t, json.Unmarshal(p.call("Target.createTarget", parameters{"url": "about:blank"}), &target))
	must(t, json.Unmarshal(p.call("Target.attachToTarget", parameters{"targetId": target.TargetID, "flatten": true}), &target))
	p.session = target.SessionID
	for _, domain := range []string{"Page", "Network", "Runtime", "Log"} {
		p.call(domain+".enable", parameters{})
	}
	p.call("Emulation.setDeviceMetricsOverride", parameters{"width": 1400, "height": 850, "deviceScaleFactor": 1, "mobile": false})
	p.call("Page.navigate", parameters{"url": address.String()})
	for !p.loaded {
		p.receive()
	}
	t.Cleanup(func() {
		p.call("Target.closeTarget", parameters{"targetId": target.TargetID})
		equal(t, "requests", p.requests, []string{address.String()})
		equal(t, "complaints", p.complaints, nil)
	})
	return p
}

type reply struct {
	ID                    int
	Method, SessionID     string
	Params, Result, Error json.RawMessage
}

// receive reads one message, and records it if it is an event of interest.
func (p *tab) receive() reply {
	must(p.t, p.replies.SetReadDeadline(time.Now().Add(patience)))
	data, err := p.reader.ReadBytes(0)
	must(p.t, err)
	var r reply
	must(p.t, json.Unmarshal(bytes.TrimSuffix(data, []byte{0}), &r))
	if r.SessionID != p.session {
		return r
	}
	switch r.Method {
	case "Page.loadEventFired":
		p.loaded = len(p.requests) > 0 // the blank page's event may come late
	case "Network.requestWillBeSent":
		var event struct{ Request struct{ URL string } }
		must(p.t, json.Unmarshal(r.Params, &event))
		if event.Request.URL != "data:," { // the empty icon
			p.requests = append(p.requests, event.Request.URL)
		}
	case "Runtime.exceptionThrown", "Runtime.consoleAPICalled":
		p.complaints = append(p.complaints, string(r.Params))
	case "Log.entryAdded":
		var event struct{ Entry struct{ Level, Text string } }
		must(p.t, json.Unmarshal(r.Params, &event))
		if event.Entry.Level == "error" { // the lower levels remark on a slow machine
			p.complaints = append(p.complaints, event.Entry.Text)
		}
	}
	return r
}

func (p *tab) call(method string, params parameters) json.RawMessage {
	p.t.Helper()
	p.lastID++
	command := parameters{"id": p.lastID, "method": method, "params": params}
	if p.session != "" {
		command["sessionId"] = p.session
	}
	data, err := json.Marshal(command)
	must(p.t, err)
	_, err = p.commands.Write(append(data, 0))
	must(p.t, err)
	for {
		if r := p.receive(); r.ID == p.lastID && r.Error != nil {
			p.t.Fatalf("%s: %s", method, r.Error)
		} else if r.ID == p.lastID {
			return r.Result
		}
	}
}

// evaluate gives the value of a script, into which the arguments are formatted.
func evaluate[T any](p *tab, script string, arguments ...any) T {
	p.t.Helper()
	var result struct {
		Result           struct{ Value T }
		ExceptionDetails json.RawMessage
	}
	expression := fmt.Sprintf(script, arguments...)
	must(p.t, json.Unmarshal(p.call("Runtime.evaluate", parameters{"expression": expression, "returnByValue": true}), &result))
	if result.ExceptionDetails != nil {
		p.t.Fatalf("%s: %s", expression, result.ExceptionDetails)
	}
	return result.Result.Value
}

type rectangle struct{ X, Y, Width, Height float64 }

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

func (p *tab) mouse(action string, x, y float64) {
	p.call("Input.dispatchMouseEvent", parameters{"type": action, "x": x, "y": y, "button": "left", "buttons": 1, "clickCount": 1})
}

func (p *tab) click(r rectangle) {
	x, y := r.middle()
	p.mouse("mousePressed", x, y)
	p.mouse("mouseReleased", x, y)
}

func (p *tab) press(key string) {
	p.call("Input.dispatchKeyEvent", parameters{"type": "keyDown", "key": key})
	p.call("Input.dispatchKeyEvent", parameters{"type": "keyUp", "key": key})
}

func (p *tab) search(text string) {
	p.press("/")
	p.call("Input.insertText", parameters{"text": text})
}
