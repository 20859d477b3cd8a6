package links

import (
	"cmp"
	"context"
	"encoding/json"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/broker"
)

// location says whether a URI leads to the vhost.
type location int

const (
	elsewhere location = iota
	// maybeHere is for a vhost of the same name on a host that may be a name of this broker.
	maybeHere
	here
)

// uris is one URI or a list, of which the broker picks any.
type uris []string

func (u *uris) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) == nil {
		*u = uris{one}
		return nil
	}
	return json.Unmarshal(data, (*[]string)(u))
}

type locator struct {
	reader *broker.Reader
	vhost  string
	// ports are read on first use.
	ports     []int
	portsRead bool
}

// locate takes a URI that names no vhost to mean defaultVhost.
func (l *locator) locate(ctx context.Context, candidates uris, defaultVhost string) (place location, err error) {
	for _, uri := range candidates {
		one, err := l.locateOne(ctx, uri, defaultVhost)
		if err != nil {
			return elsewhere, err
		}
		place = max(place, one)
	}
	return place, nil
}

func (l *locator) locateOne(ctx context.Context, uri, defaultVhost string) (location, error) {
	parsed, _ := url.Parse(uri)
	switch {
	case parsed == nil:
		return maybeHere, nil
	case cmp.Or(vhostOf(parsed), defaultVhost) != l.vhost:
		return elsewhere, nil
	case parsed.Hostname() == "":
		return here, nil
	case parsed.Hostname() != "localhost" && !net.ParseIP(parsed.Hostname()).IsLoopback():
		return maybeHere, nil
	}
	if !l.portsRead {
		var err error
		if l.ports, err = l.reader.ListenerPorts(ctx); err != nil {
			return elsewhere, err
		}
		l.portsRead = true
	}
	port, err := strconv.Atoi(parsed.Port())
	switch {
	case err != nil || len(l.ports) == 0:
		return maybeHere, nil //nolint:nilerr // a URI without a port takes the standard one
	case slices.Contains(l.ports, port):
		return here, nil
	}
	return elsewhere, nil
}

func vhostOf(uri *url.URL) string {
	if vhost, overAMQP10 := strings.CutPrefix(uri.Query().Get("hostname"), "vhost:"); overAMQP10 {
		return vhost
	}
	return strings.TrimPrefix(uri.Path, "/")
}
