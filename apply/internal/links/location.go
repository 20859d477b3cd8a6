package links

import (
	"context"
	"slices"
	"strconv"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/uri"
)

// location says whether a link's end is in the vhost.
type location int

const (
	elsewhere location = iota
	// maybeHere is for a vhost of the same name on a host that may be a name of this broker.
	maybeHere
	here
)

type locator struct {
	reader *broker.Reader
	vhost  string
	// ports are read on first use.
	ports     []int
	portsRead bool
}

func (l *locator) locate(ctx context.Context, place link.Place) (found location, err error) {
	if len(place.Addresses) == 0 {
		return maybeHere, nil
	}
	for _, address := range place.Addresses {
		one, err := l.locateOne(ctx, address)
		if err != nil {
			return elsewhere, err
		}
		found = max(found, one)
	}
	return found, nil
}

func (l *locator) locateOne(ctx context.Context, address uri.Address) (location, error) {
	switch {
	case address.Vhost != l.vhost:
		return elsewhere, nil
	case address.Host == "":
		return here, nil
	case !address.IsLoopback():
		return maybeHere, nil
	}
	if !l.portsRead {
		var err error
		if l.ports, err = l.reader.ListenerPorts(ctx); err != nil {
			return elsewhere, err
		}
		l.portsRead = true
	}
	switch {
	case address.Port == "" || len(l.ports) == 0:
		return maybeHere, nil
	case slices.ContainsFunc(l.ports, func(port int) bool { return strconv.Itoa(port) == address.Port }):
		return here, nil
	}
	return elsewhere, nil
}
