package facts

import "strings"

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
