package testbroker

import (
	"bytes"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
)

// Fault is what a [Proxy] does to one management request.
type Fault int

// The faults.
const (
	Pass        Fault = iota // forward the request and its answer
	Unavailable              // answer 503 without forwarding
	CutBefore                // break the connection without forwarding
	CutAfter                 // let the broker act, then break the connection without its answer
)

func (f Fault) String() string {
	return [...]string{Pass: "Pass", Unavailable: "Unavailable", CutBefore: "CutBefore", CutAfter: "CutAfter"}[f]
}

// Proxy stands between a client and a broker on loopback, and breaks things on request.
type Proxy struct {
	// Broker is the broker as seen through the proxy.
	*Broker

	server *httptest.Server

	mutex       sync.Mutex
	intercept   func(*http.Request) Fault
	refuseAMQP  bool
	connections map[net.Conn]bool
	injected    map[Fault]bool
	// cutAtPublish is set while a cut waits for its publish.
	cutAtPublish bool
	cutPublishes int
}

// Proxy starts a proxy for the management API and AMQP, which is stopped after the test.
func (b *Broker) Proxy(t testing.TB) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	through := *b
	p := &Proxy{Broker: &through, connections: map[net.Conn]bool{}, injected: map[Fault]bool{}}
	through.TLS = nil
	through.URL = withAddress(b.URL, func(u *url.URL) {
		p.server = httptest.NewServer(p.handler(&url.URL{Scheme: u.Scheme, Host: u.Host}))
		u.Scheme, u.Host = "http", p.server.Listener.Addr().String()
	})
	through.AMQPURL = withAddress(b.AMQPURL, func(u *url.URL) {
		go p.serveAMQP(listener, u.Host)
		u.Host = listener.Addr().String()
	})
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
		p.server.Close()
	})
	return p
}

// Intercept has decide choose the fate of each later management request; nil passes all.
// It may be called concurrently, and may block to hold a request back.
func (p *Proxy) Intercept(decide func(*http.Request) Fault) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.intercept = decide
}

// ExpectInjected fails the test unless each of the faults has met a request.
func (p *Proxy) ExpectInjected(t testing.TB, faults ...Fault) {
	t.Helper()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, fault := range faults {
		if !p.injected[fault] {
			t.Errorf("no request met the fault %s", fault)
		}
	}
}

// RefuseAMQP makes new AMQP connections fail, as where only the management port is open.
func (p *Proxy) RefuseAMQP(refuse bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.refuseAMQP = refuse
}

// Cut breaks every open connection. New ones work.
func (p *Proxy) Cut() {
	p.CutAMQP()
	p.server.CloseClientConnections()
}

// CutAMQP breaks every open AMQP connection, and returns how many there were. New ones work.
func (p *Proxy) CutAMQP() int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.closeConnections()
}

// closeConnections is for a caller that holds the mutex.
func (p *Proxy) closeConnections() int {
	count := len(p.connections)
	for connection := range p.connections {
		_ = connection.Close()
	}
	clear(p.connections)
	return count
}

// CutAMQPAtNextPublish has every AMQP connection break when a client next publishes over
// AMQP 0-9-1. The broker may get the message, but the client gets no confirm.
func (p *Proxy) CutAMQPAtNextPublish() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.cutAtPublish = true
}

// CutPublishes returns how many cuts of [Proxy.CutAMQPAtNextPublish] have happened.
func (p *Proxy) CutPublishes() int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.cutPublishes
}

// basicPublish starts the payload of a basic.publish frame: class 60, method 40 and a reserved field.
var basicPublish = []byte{0, 60, 0, 40, 0, 0}

// publishWatcher sees what a client sends before the broker does.
type publishWatcher struct{ proxy *Proxy }

func (w publishWatcher) Write(sent []byte) (int, error) {
	p := w.proxy
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.cutAtPublish && bytes.Contains(sent, basicPublish) {
		p.cutAtPublish = false
		p.cutPublishes++
		p.closeConnections()
	}
	return len(sent), nil
}

func (p *Proxy) forget(connection net.Conn) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	delete(p.connections, connection)
}

func (p *Proxy) handler(target *url.URL) http.HandlerFunc {
	forward := &httputil.ReverseProxy{
		Rewrite:  func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ErrorLog: log.New(io.Discard, "", 0),
	}
	return func(w http.ResponseWriter, r *http.Request) {
		p.mutex.Lock()
		decide := p.intercept
		p.mutex.Unlock()
		fault := Pass
		if decide != nil {
			fault = decide(r)
		}
		p.mutex.Lock()
		p.injected[fault] = true
		p.mutex.Unlock()
		switch fault {
		case Pass:
			forward.ServeHTTP(w, r)
		case Unavailable:
			http.Error(w, "<html><body>503 Service Unavailable</body></html>", http.StatusServiceUnavailable)
		case CutAfter:
			forward.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		case CutBefore:
			panic(http.ErrAbortHandler)
		}
	}
}

func (p *Proxy) serveAMQP(listener net.Listener, target string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go p.relay(client, target)
	}
}

func (p *Proxy) relay(client net.Conn, target string) {
	defer client.Close()
	p.mutex.Lock()
	refuse := p.refuseAMQP
	p.connections[client] = true
	p.mutex.Unlock()
	defer p.forget(client)
	if refuse {
		return
	}
	upstream, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(upstream, io.TeeReader(client, publishWatcher{p}))
		_ = upstream.Close()
	}()
	_, _ = io.Copy(client, upstream)
}
