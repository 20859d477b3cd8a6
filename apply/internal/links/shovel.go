package links

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/topology"
)

type shovel struct {
	SourceURIs        uris   `json:"src-uri"`
	SourceQueue       string `json:"src-queue"`
	SourceExchange    string `json:"src-exchange"`
	SourceAddress     string `json:"src-address"`
	SourcePredeclared bool   `json:"src-predeclared"`

	DestinationURIs     uris    `json:"dest-uri"`
	DestinationQueue    string  `json:"dest-queue"`
	DestinationExchange *string `json:"dest-exchange"`
	DestinationKey      string  `json:"dest-exchange-key"`
	DestinationAddress  string  `json:"dest-address"`

	AckMode        string   `json:"ack-mode"`
	ReconnectDelay *float64 `json:"reconnect-delay"`
}

const shovelRemedy = "delete the shovel for the migration, once it has moved what it holds"

func (l *Links) addShovel(ctx context.Context, locator *locator, p broker.Parameter, s shovel) error {
	sourcePlace, err := locator.locate(ctx, s.SourceURIs, "/")
	if err != nil {
		return err
	}
	destinationPlace, err := locator.locate(ctx, s.DestinationURIs, "/")
	if err != nil {
		return err
	}
	source := s.source()
	destination, stated := s.destination()
	// Nobody shovels an object into itself, so the end that has a host is another broker's.
	if source == destination && sourcePlace != destinationPlace {
		if sourcePlace == here {
			destinationPlace = elsewhere
		} else if destinationPlace == here {
			sourcePlace = elsewhere
		}
	}
	if harm := s.harmOfDisconnection(); harm != "" && max(sourcePlace, destinationPlace) != elsewhere {
		name := l.describe("shovel", p.Name, p.Vhost, max(sourcePlace, destinationPlace))
		l.Fragile = append(l.Fragile, migrate.FragileLink{Source: source.name, Harm: name + " " + harm + "; " + shovelRemedy})
	}
	if sourcePlace != elsewhere {
		l.addEnd(source, s.sourceEnd(source.kind, l.describe("shovel", p.Name, p.Vhost, sourcePlace)))
	}
	if destinationPlace == elsewhere {
		return nil
	}
	name := l.describe("shovel", p.Name, p.Vhost, destinationPlace)
	end := End{"is the destination of " + name, "the shovel drops or puts back what it cannot deliver during the swap", shovelRemedy}
	switch {
	case !stated && source.kind == topology.KindQueue:
		end.Role = "may be the destination of " + name + ", which publishes each message as it was first published"
		l.anyOfKind[topology.KindExchange] = append(l.anyOfKind[topology.KindExchange], end)
	case s.routesByOwnKey():
		end.Role = "may be the destination of " + name + ", which sends each message to the queue that its key names"
		l.anyOfKind[topology.KindQueue] = append(l.anyOfKind[topology.KindQueue], end)
		return nil
	}
	l.addEnd(destination, end)
	return nil
}

func (s shovel) reconnects() bool { return s.ReconnectDelay == nil || *s.ReconnectDelay > 0 }

func (s shovel) confirms() bool { return cmp.Or(s.AckMode, "on-confirm") == "on-confirm" }

// harmOfDisconnection is "" for a shovel that carries on where it was.
func (s shovel) harmOfDisconnection() string {
	switch {
	case s.source().kind == topology.KindExchange:
		return "loses its own queue, and misses what is published until it has reconnected"
	case !s.confirms():
		return "drops what it has in hand, as its ack-mode is not on-confirm"
	case !s.reconnects():
		return "stops for good, as its reconnect-delay is 0"
	}
	return ""
}

func (s shovel) sourceEnd(kind topology.Kind, name string) End {
	end := End{Role: "is the source of " + name}
	switch {
	case kind == topology.KindExchange:
		end.Harm, end.Remedy = "the shovel would lose its binding, and go on reading as running", shovelRemedy
	case !s.SourcePredeclared:
		end.Harm, end.Remedy = "the shovel would declare the queue again in a form of its own", "set src-predeclared on it, or "+shovelRemedy
	case !s.reconnects() || !s.confirms():
		end.Harm, end.Remedy = "the shovel would stop for good, or drop what it has in hand", "give it a reconnect-delay and ack-mode on-confirm, or "+shovelRemedy
	}
	return end
}

func (s shovel) source() object {
	switch {
	case s.SourceAddress != "":
		return addressed(s.SourceAddress)
	case s.SourceQueue != "":
		return object{topology.KindQueue, s.SourceQueue}
	}
	return object{topology.KindExchange, s.SourceExchange}
}

// destination is like the source where the shovel states none.
func (s shovel) destination() (o object, stated bool) {
	switch {
	case s.DestinationAddress != "":
		return addressed(s.DestinationAddress), true
	case s.DestinationQueue != "":
		return object{topology.KindQueue, s.DestinationQueue}, true
	case s.DestinationExchange == nil:
		return s.source(), false
	case *s.DestinationExchange == "":
		return object{topology.KindQueue, cmp.Or(s.DestinationKey, s.SourceQueue)}, true
	}
	return object{topology.KindExchange, *s.DestinationExchange}, true
}

// routesByOwnKey is true for a shovel into the default exchange that sets no key.
func (s shovel) routesByOwnKey() bool {
	return s.DestinationExchange != nil && *s.DestinationExchange == "" && s.DestinationKey == ""
}

// addressed reads an AMQP 1.0 address in the form of either 3.13 or 4.x.
func addressed(address string) object {
	for prefix, kind := range map[string]topology.Kind{
		"/exchanges/": topology.KindExchange, "/exchange/": topology.KindExchange,
		"/queues/": topology.KindQueue, "/queue/": topology.KindQueue, "/amq/queue/": topology.KindQueue,
	} {
		if rest, found := strings.CutPrefix(address, prefix); found {
			escaped, _, _ := strings.Cut(rest, "/")
			name, _ := url.PathUnescape(escaped)
			return object{kind, cmp.Or(name, escaped)}
		}
	}
	return object{topology.KindQueue, address}
}
