// Package link says what shovels and federation do: which links a vhost's declarations give, where their
// ends are, and what they bind and consume there. No text that it gives holds credentials.
package link

import (
	"cmp"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Link is a shovel, or the link from one upstream to one federated exchange or queue.
type Link struct {
	// Kind and Name are those of the shovel or the upstream, and Vhost is where that is defined.
	Kind        topology.Kind
	Name, Vhost string
	*topology.Declaration
	From, To End
	// BindingKey is that of a shovel from an exchange. Key, unless nil, replaces each message's own.
	BindingKey, Key *string
	// Options are the broker's own keys.
	Options topology.Table
	// Policy is the one that federates To.
	Policy *topology.Policy
	// External is true if someone else defines it.
	External bool

	// byName marks a shovel that reaches its queue through the default exchange, and so does not declare it.
	byName bool
}

// End is an exchange or a queue at one end of a link.
type End struct {
	Place
	// Kind is empty where a shovel publishes each message to the exchange that it was published to before.
	Kind topology.Kind
	Name string
}

func (e End) String() string {
	if e.Kind == "" {
		return "the exchange that each message was published to"
	}
	return display.Object(e.Kind, e.Name)
}

// String reads "shovel to-hub" or "federation upstream eu".
func (l *Link) String() string {
	if l.IsFederation() {
		return "federation upstream " + display.Name(l.Name)
	}
	return display.Object(l.Kind, l.Name)
}

// IsFederation is false for a shovel.
func (l *Link) IsFederation() bool { return l.Kind == topology.KindUpstream }

// AckMode says when the link lets go of a message at its source.
func (l *Link) AckMode() string { return AckModeIn(l.Options) }

// AckModeIn reads the options of a shovel or an upstream.
func AckModeIn(options topology.Table) string {
	mode, _ := options[setting.AckMode].(string)
	return cmp.Or(mode, setting.OnConfirm)
}

// Confirms reports whether the link keeps a message until the destination has confirmed it.
func (l *Link) Confirms() bool { return l.AckMode() == setting.OnConfirm }

// Reconnects is false for a shovel that stays down after its first failure.
func (l *Link) Reconnects() bool { return l.number(setting.ReconnectDelay, 1) > 0 }

// MaxHops is how many federation links a message may have crossed once it has crossed this one.
func (l *Link) MaxHops() float64 { return l.number(setting.MaxHops, 1) }

func (l *Link) number(key string, usual float64) float64 {
	switch value := l.Options[key].(type) {
	case int64:
		return float64(value)
	case float64:
		return value
	}
	return usual
}

// KeepsBacklog reports whether a federation link leaves its queue upstream when it is stopped.
func (l *Link) KeepsBacklog() bool { return l.Options[setting.CleanupMode] == setting.NeverCleanUp }

// Admits reports whether a message crosses the link after it has left those vhosts by federation. The
// same rule decides how far upstream a binding is copied.
func (l *Link) Admits(left []string) bool {
	return !l.IsFederation() || float64(len(left)) < l.MaxHops() && !slices.Contains(left, l.To.Vhost)
}

// Declares reports whether the link declares the queue at that end if it is missing.
func (l *Link) Declares(side setting.ShovelSide) bool {
	if side == setting.Destination && l.byName || side.ProtocolIn(l.Options) == setting.AMQP10 {
		return false
	}
	return l.Options[side.Key(setting.EndPredeclared)] != true
}

// IsLocal reports whether a shovel hands messages over inside the broker, with no publish.
func (l *Link) IsLocal() bool { return setting.Destination.ProtocolIn(l.Options) == setting.Local }

// Converts reports whether a shovel speaks AMQP 1.0 at either end.
func (l *Link) Converts() bool {
	return setting.Source.ProtocolIn(l.Options) == setting.AMQP10 || setting.Destination.ProtocolIn(l.Options) == setting.AMQP10
}

// Properties are those that a shovel sets on each message.
func (l *Link) Properties() topology.Table {
	properties, given := l.Options[setting.Destination.Key(setting.PublishProperties)].(topology.Table)
	if !given {
		properties, _ = l.Options[setting.PublishProperties].(topology.Table)
	}
	return properties
}

// DeletesItself reports whether the broker removes a shovel once it has moved some messages.
func (l *Link) DeletesItself() bool {
	after := cmp.Or(l.Options[setting.Source.Key(setting.DeleteAfter)], l.Options[setting.DeleteAfter])
	return after != nil && after != "never"
}

// Target gives the exchange that a message is published to at the destination, and its new key, if it
// gets one. The argument is the exchange that it was last published to.
func (l *Link) Target(exchange string) (target string, key *string) {
	switch l.To.Kind {
	case topology.KindQueue:
		return "", &l.To.Name
	case topology.KindExchange:
		return l.To.Name, l.Key
	}
	return exchange, l.Key
}

// Destination reads "exchange events in vhost hub" or "queue inbox at amqp://eu.example.com".
func (l *Link) Destination() string { return l.To.String() + " " + l.To.Where() }

// DefinedIn returns the vhost's shovels, and the links of what it federates.
func DefinedIn(vhost *topology.Resolved) []*Link {
	var links []*Link
	for _, shovel := range vhost.Vhost.Shovels {
		links = append(links, OfShovel(vhost.Vhost.Name, shovel))
	}
	if len(vhost.Vhost.Upstreams) == 0 {
		return links
	}
	for _, x := range vhost.Exchanges {
		if effective.CanBeFederated(x) {
			links = append(links, Federating(vhost.Vhost, x.Policy.Winner, topology.KindExchange, x.Name)...)
		}
	}
	for _, q := range vhost.Queues {
		links = append(links, Federating(vhost.Vhost, q.Policy.Winner, topology.KindQueue, q.Name)...)
	}
	return links
}
