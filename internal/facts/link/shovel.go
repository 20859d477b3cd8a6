package link

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/topology"
)

// OfShovel takes a shovel that is defined in that vhost.
func OfShovel(vhost string, shovel *topology.Shovel) *Link {
	l := &Link{Kind: topology.KindShovel, Name: shovel.Name, Vhost: vhost, Declaration: &shovel.Declaration, Options: shovel.Options, External: shovel.External}
	l.From, l.BindingKey = endOf(vhost, shovel.From, shovel.Options[setting.Source.Key(setting.EndAddress)])
	l.To, l.Key = endOf(vhost, shovel.To, shovel.Options[setting.Destination.Key(setting.EndAddress)])
	if l.To.Kind == topology.KindExchange && l.To.Name == "" && l.Key != nil {
		l.To.Kind, l.To.Name, l.Key = topology.KindQueue, *l.Key, nil
		l.byName = true
	}
	return l
}

func endOf(vhost string, declared topology.ShovelEnd, address any) (end End, key *string) {
	end.Place = placeOf(declared.Location, vhost, facts.ShovelDefaultVhost)
	switch text, isAddressed := address.(string); {
	case isAddressed:
		end.Kind, end.Name, key = addressed(text)
		return end, key
	case declared.Queue != "":
		end.Kind, end.Name = topology.KindQueue, declared.Queue
	case declared.Exchange != nil:
		end.Kind, end.Name = topology.KindExchange, *declared.Exchange
	}
	return end, declared.Key
}

// addressed reads an AMQP 1.0 address in the form of either 3.13 or 4.x.
func addressed(address string) (kind topology.Kind, name string, key *string) {
	unescape := func(escaped string) string {
		text, _ := url.PathUnescape(escaped)
		return cmp.Or(text, escaped)
	}
	for prefix, kind := range map[string]topology.Kind{
		"/exchanges/": topology.KindExchange, "/exchange/": topology.KindExchange,
		"/queues/": topology.KindQueue, "/queue/": topology.KindQueue, "/amq/queue/": topology.KindQueue,
	} {
		if rest, found := strings.CutPrefix(address, prefix); found {
			name, escapedKey, hasKey := strings.Cut(rest, "/")
			if hasKey {
				key = new(unescape(escapedKey))
			}
			return kind, unescape(name), key
		}
	}
	return topology.KindQueue, address, nil
}
