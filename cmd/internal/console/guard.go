package console

import (
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// Listen refuses an address that other machines can reach, as the page travels unencrypted.
func Listen(address string) (net.Listener, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("%q is not an address such as 127.0.0.1:8080", address)
	}
	if !isLoopback(host) {
		return nil, fmt.Errorf("%q is not a loopback address such as 127.0.0.1:8080; from another machine, forward the port with ssh -L", address)
	}
	return net.Listen("tcp", address)
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// ServeHTTP lets through only the console's own page. Any site can make a browser send a request to loopback,
// and can point a name of its own there. It cannot know the token, or forge Host or Origin.
func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	headers := w.Header()
	headers.Set("Cache-Control", "no-store")
	headers.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	headers.Set("Cross-Origin-Resource-Policy", "same-origin")
	headers.Set("Referrer-Policy", "same-origin")
	headers.Set("X-Content-Type-Options", "nosniff")
	switch origin := r.Header.Get("Origin"); {
	case !isLoopback((&url.URL{Host: r.Host}).Hostname()):
		http.Error(w, "This console answers only at a loopback address.", http.StatusForbidden)
	case origin != "" && origin != "http://"+r.Host:
		http.Error(w, "This console answers only its own page.", http.StatusForbidden)
	case subtle.ConstantTimeCompare([]byte(tokenOf(r)), []byte(c.token)) != 1:
		http.Error(w, "Open the whole address that `rmqtopo ui` printed. Its token is new at each start.", http.StatusForbidden)
	default:
		c.routes.ServeHTTP(w, r)
	}
}

// tokenOf takes it from the address only for what a link can ask for. A cookie would go to every port of the host.
func tokenOf(r *http.Request) string {
	if token, isSent := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); isSent || r.Method != http.MethodGet {
		return token
	}
	return r.URL.Query().Get("token")
}
