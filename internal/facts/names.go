package facts

import (
	"slices"
	"strings"
)

const (
	// BrokerPrefix starts the names that only the broker and its plugins may declare.
	BrokerPrefix = "amq."
	// ServerNamedPrefix starts the name that the broker gives to a queue that was declared without one.
	ServerNamedPrefix = BrokerPrefix + "gen-"
	// DefaultExchangeAlias is how the management API and its permissions name the default exchange.
	DefaultExchangeAlias = BrokerPrefix + "default"

	// OwnPrefix starts the name of every object that rmqtopo makes for itself.
	OwnPrefix = "rmqtopo."
	// OwnHeaderPrefix starts the name of every header and argument that rmqtopo writes for itself.
	OwnHeaderPrefix = "x-rmqtopo-"

	// MaxNameBytes is the longest name or routing key that AMQP can carry.
	MaxNameBytes = 255
)

// IsOwnName reports whether an object is one that rmqtopo has made for itself.
func IsOwnName(name string) bool { return strings.HasPrefix(name, OwnPrefix) }

// IsBrokerName reports whether only the broker or a plugin can have declared the name.
func IsBrokerName(name string) bool { return strings.HasPrefix(name, BrokerPrefix) }

// BuiltinExchange is one that every vhost has without its being declared. All are durable.
type BuiltinExchange struct {
	Name, Type string
	Internal   bool
}

var builtinExchanges = []BuiltinExchange{
	{Name: "", Type: "direct"},
	{Name: "amq.direct", Type: "direct"},
	{Name: "amq.fanout", Type: "fanout"},
	{Name: "amq.headers", Type: "headers"},
	{Name: "amq.match", Type: "headers"},
	{Name: "amq.rabbitmq.trace", Type: "topic", Internal: true},
	{Name: "amq.topic", Type: "topic"},
}

// BuiltinExchanges lists them in order of name.
func BuiltinExchanges() []BuiltinExchange { return slices.Clone(builtinExchanges) }

// FindBuiltinExchange returns the one with that name. The default exchange is "".
func FindBuiltinExchange(name string) (BuiltinExchange, bool) {
	for _, exchange := range builtinExchanges {
		if exchange.Name == name {
			return exchange, true
		}
	}
	return BuiltinExchange{}, false
}

// IsBuiltinExchange reports whether every vhost has an exchange of that name.
func IsBuiltinExchange(name string) bool {
	_, found := FindBuiltinExchange(name)
	return found
}

// AppliesToExchanges reports whether a policy with that apply-to can match an exchange.
func AppliesToExchanges(applyTo string) bool { return applyTo == "all" || applyTo == "exchanges" }

// LinkUser is listed as the user of a connection that a shovel or a federation link makes inside the broker.
const LinkUser = "none"
