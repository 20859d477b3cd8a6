package link

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts/uri"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Place is the vhost at one end of a link, as far as the input tells.
type Place struct {
	// Vhost is empty unless the place is taken to be on this broker.
	Vhost string
	// Assumed says that this rests on a URI with a loopback host and the standard port.
	Assumed bool
	// Outside stands for a place on another broker, or one that is not known.
	Outside string
	// Addresses are those of the link's URIs, for whoever knows this broker's own. Each has its vhost.
	// It is empty if they are not known.
	Addresses []uri.Address
}

// Where reads "in vhost hub" or "at amqp://eu.example.com".
func (p Place) Where() string {
	if p.Vhost != "" {
		return "in vhost " + display.Name(p.Vhost)
	}
	return "at " + p.Outside
}

// placeOf takes a URI that names no vhost to mean defaultVhost.
func placeOf(location topology.Location, ownVhost, defaultVhost string) Place {
	if !location.URI.IsSet() {
		vhost := cmp.Or(location.Vhost, ownVhost)
		return Place{Vhost: vhost, Addresses: []uri.Address{{Vhost: vhost}}}
	}
	texts := strings.Fields(location.URI.Text)
	if len(texts) == 0 {
		return Place{Outside: "the URI " + display.Text(strings.Trim(location.URI.String(), "()"))}
	}
	place := Place{Outside: display.Text(uri.Place(texts[0]))}
	for _, text := range texts {
		address, err := uri.Parse(text)
		if err != nil {
			return Place{Outside: place.Outside}
		}
		address.Vhost = cmp.Or(address.Vhost, defaultVhost)
		place.Addresses = append(place.Addresses, address)
	}
	first := place.Addresses[0]
	isElsewhere := func(a uri.Address) bool {
		return a.Vhost != first.Vhost || a.Host != "" && (!a.IsLoopback() || !a.HasStandardPort())
	}
	if !slices.ContainsFunc(place.Addresses, isElsewhere) {
		place.Vhost, place.Assumed = first.Vhost, first.Host != ""
	}
	return place
}
