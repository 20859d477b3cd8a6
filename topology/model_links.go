package topology

import (
	"cmp"
	"maps"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/facts/uri"
)

// Location is the vhost at one end of a link. The zero value is the link's own vhost.
type Location struct {
	// Vhost names one of the same broker. It has no meaning beside a URI.
	Vhost string
	// URI holds one URI, or several with white space between them, of which the broker picks any.
	URI Secret
}

// locationOf takes a URI that names no vhost to mean defaultVhost.
func locationOf(uris Secret, defaultVhost string) Location {
	if vhost, isDirect := uri.DirectVhost(uris.Text, defaultVhost); isDirect {
		return Location{Vhost: vhost}
	}
	return Location{URI: uris}
}

// locationIn reads the URI, or the list of them, in a link's value.
func locationIn(value any, defaultVhost string) Location {
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	var texts []string
	for _, item := range list {
		text, _ := item.(string)
		texts = append(texts, strings.ReplaceAll(text, " ", "%20"))
	}
	return locationOf(Secret{Text: strings.Join(texts, " "), Literal: true}, defaultVhost)
}

// brokerValue gives a URI that has not been read as [Secret.String] does.
func (l Location) brokerValue(ownVhost string) any {
	switch texts := strings.Fields(l.URI.Text); {
	case !l.URI.IsSet():
		return uri.Direct(cmp.Or(l.Vhost, ownVhost))
	case len(texts) == 0:
		return l.URI.String()
	case len(texts) == 1:
		return texts[0]
	default:
		list := make([]any, len(texts))
		for i, text := range texts {
			list[i] = text
		}
		return list
	}
}

// Shovel is a dynamic shovel, which takes messages from one place and publishes them at another.
type Shovel struct {
	Declaration
	Name     string
	From, To ShovelEnd
	// Options are the broker's own keys, but for those that From and To stand for.
	Options Table
	// External marks someone else's shovel, which is never created, changed or deleted.
	External bool
}

// ShovelEnd is a queue or an exchange. A destination with neither is the exchange that each message was published to.
type ShovelEnd struct {
	Location
	Queue    string
	Exchange *string
	// Key is the binding key at a source. At a destination it replaces each message's own.
	Key *string
}

func (s *Shovel) ends() map[setting.ShovelSide]*ShovelEnd {
	return map[setting.ShovelSide]*ShovelEnd{setting.Source: &s.From, setting.Destination: &s.To}
}

// ShovelFromBroker reads the value that the broker keeps for a shovel.
func ShovelFromBroker(name string, value Table) *Shovel {
	s := &Shovel{Name: name, Options: maps.Clone(value)}
	take := func(key string) *string {
		text, isText := s.Options[key].(string)
		if !isText {
			return nil
		}
		delete(s.Options, key)
		return &text
	}
	for side, end := range s.ends() {
		end.Location = locationIn(value[side.Key(setting.EndURI)], facts.ShovelDefaultVhost)
		delete(s.Options, side.Key(setting.EndURI))
		end.Exchange = take(side.Key(setting.EndExchange))
		end.Key = take(side.Key(setting.EndKey))
		if queue := take(side.Key(setting.EndQueue)); queue != nil {
			end.Queue, end.Key = *queue, nil // The broker ignores a key beside a queue.
		}
	}
	return s
}

// BrokerValue returns a new table of what the broker keeps for the shovel in that vhost, credentials included.
func (s *Shovel) BrokerValue(vhost string) Table {
	value := Table{}
	maps.Copy(value, s.Options)
	for side, end := range s.ends() {
		value[side.Key(setting.EndURI)] = end.brokerValue(vhost)
		if end.Queue != "" {
			value[side.Key(setting.EndQueue)] = end.Queue
		}
		if end.Exchange != nil {
			value[side.Key(setting.EndExchange)] = *end.Exchange
		}
		if end.Key != nil {
			value[side.Key(setting.EndKey)] = *end.Key
		}
	}
	return value
}

// Upstream is a place from which the exchanges and queues that a policy federates draw messages.
type Upstream struct {
	Declaration
	Name string
	Location
	// Options are the broker's own keys, but for the URI.
	Options Table
	// External marks someone else's upstream, which is never created, changed or deleted. It may have no Location.
	External bool
}

// UpstreamFromBroker reads the value that the broker keeps for an upstream in that vhost.
func UpstreamFromBroker(name, vhost string, value Table) *Upstream {
	u := &Upstream{Name: name, Location: locationIn(value[setting.UpstreamURI], vhost), Options: maps.Clone(value)}
	delete(u.Options, setting.UpstreamURI)
	return u
}

// BrokerValue returns a new table of what the broker keeps for the upstream in that vhost, credentials included.
func (u *Upstream) BrokerValue(vhost string) Table {
	value := Table{}
	maps.Copy(value, u.Options)
	value[setting.UpstreamURI] = u.brokerValue(vhost)
	return value
}

// UpstreamSet lets a policy name several upstreams. The place of a member is At("upstreams", name).
type UpstreamSet struct {
	Declaration
	Name string
	// Members are as the broker keeps them. Each names its upstream under "upstream", and may override that one's options.
	Members []Table
}
