package topology

import (
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
)

// What the Kubernetes topology operator takes in each kind of manifest, and what it sends to the broker for it.

// operatorKind describes the spec of one kind.
type operatorKind struct {
	// declares is the kind of the broker's object. A super stream has several, and names its exchange.
	declares Kind
	fields   []specField
}

type specField struct {
	name string
	// sentAs is the field's name in a definitions export, or "" if it does not reach the broker as it is.
	sentAs   string
	shape    specShape
	required bool
	// fallback is the operator's default.
	fallback string
	choices  []string
	// fields are those of an objectShape.
	fields []specField
}

type specShape int

const (
	textShape specShape = iota
	flagShape
	integerShape
	textsShape
	// tableShape takes any keys, as arguments do.
	tableShape
	objectShape
)

const clusterReferenceField = "rabbitmqClusterReference"

func referenceSpec(name string, required bool) specField {
	return specField{name: name, shape: objectShape, required: required, fields: []specField{{name: "name", required: true}}}
}

func limitsSpec(other, limit string) specField {
	return specField{name: "limits", sentAs: "limits", shape: objectShape, fields: []specField{
		{name: "connections", sentAs: facts.MaxConnections, shape: integerShape}, {name: other, sentAs: limit, shape: integerShape},
	}}
}

func policySpec(applyTo string, choices []string) []specField {
	return []specField{
		nameSpec, vhostSpec, clusterSpec,
		{name: "pattern", sentAs: "pattern", required: true},
		{name: "applyTo", sentAs: "apply-to", fallback: applyTo, choices: choices},
		{name: "priority", sentAs: "priority", shape: integerShape, fallback: "0"},
		{name: "definition", sentAs: "definition", shape: tableShape, required: true},
	}
}

func permissionSpec(first specField) []specField {
	return []specField{
		clusterSpec, {name: "vhost", sentAs: "vhost", required: true}, {name: "user", sentAs: "user"}, referenceSpec("userReference", false),
		{name: "permissions", shape: objectShape, required: true, fields: []specField{first, {name: "write", sentAs: "write"}, {name: "read", sentAs: "read"}}},
	}
}

var (
	nameSpec       = specField{name: "name", sentAs: "name", required: true}
	vhostSpec      = specField{name: "vhost", sentAs: "vhost", fallback: "/"}
	autoDeleteSpec = specField{name: "autoDelete", sentAs: "auto_delete", shape: flagShape, fallback: "false"}
	argumentsSpec  = specField{name: "arguments", sentAs: "arguments", shape: tableShape}
	deletionSpec   = specField{name: "deletionPolicy", choices: []string{"delete", "retain"}}
	ackModeSpec    = specField{name: "ackMode", sentAs: setting.AckMode}
	clusterSpec    = specField{name: clusterReferenceField, shape: objectShape, fields: []specField{{name: "name"}, {name: "namespace"}, referenceSpec("connectionSecret", false)}}
)

var operatorKinds = map[string]*operatorKind{
	"Vhost": {KindVhost, []specField{
		nameSpec, clusterSpec, deletionSpec, limitsSpec("queues", facts.MaxQueues),
		{name: "tracing", shape: flagShape},
		{name: "tags", sentAs: "tags", shape: textsShape},
		{name: "defaultQueueType", sentAs: "default_queue_type", choices: queueTypes},
	}},
	"Exchange": {KindExchange, []specField{
		nameSpec, vhostSpec, clusterSpec, autoDeleteSpec, argumentsSpec,
		{name: "type", sentAs: "type", fallback: string(Direct)},
		{name: "durable", sentAs: "durable", shape: flagShape, fallback: "false"},
	}},
	"Queue": {KindQueue, []specField{
		nameSpec, vhostSpec, clusterSpec, autoDeleteSpec, argumentsSpec, deletionSpec,
		{name: "type"},
		{name: "durable", sentAs: "durable", shape: flagShape},
		{name: "deleteIfEmpty", shape: flagShape},
		{name: "deleteIfUnused", shape: flagShape},
	}},
	"Binding": {KindBinding, []specField{
		vhostSpec, clusterSpec, argumentsSpec,
		{name: "source", sentAs: "source", required: true},
		{name: "destination", sentAs: "destination", required: true},
		{name: "destinationType", sentAs: "destination_type", choices: []string{string(KindQueue), string(KindExchange)}},
		{name: "routingKey", sentAs: "routing_key"},
	}},
	"Policy": {KindPolicy, policySpec("all", applyToValues)},
	"OperatorPolicy": {KindOperatorPolicy, policySpec("queues",
		slices.DeleteFunc(slices.Clone(applyToValues), func(value string) bool { return value == "all" || value == "exchanges" }))},
	superStreamKind: {KindExchange, []specField{
		nameSpec, vhostSpec, clusterSpec,
		{name: "partitions", shape: integerShape, fallback: "3"},
		{name: "routingKeys", shape: textsShape},
	}},
	"User": {KindUser, []specField{
		clusterSpec, referenceSpec("importCredentialsSecret", false), limitsSpec("channels", facts.MaxChannels),
		{name: "tags", sentAs: "tags", shape: textsShape},
	}},
	"Permission":      {KindPermission, permissionSpec(specField{name: "configure", sentAs: "configure"})},
	"TopicPermission": {KindTopicPermission, permissionSpec(specField{name: "exchange", sentAs: "exchange", required: true})},
	"Federation": {KindUpstream, []specField{
		nameSpec, vhostSpec, clusterSpec, deletionSpec, ackModeSpec, referenceSpec("uriSecret", true),
		{name: "prefetch-count", sentAs: "prefetch-count", shape: integerShape},
		{name: setting.Expires, sentAs: setting.Expires, shape: integerShape},
		{name: "messageTTL", sentAs: setting.MessageTTL, shape: integerShape},
		{name: "maxHops", sentAs: setting.MaxHops, shape: integerShape},
		{name: "reconnectDelay", sentAs: setting.ReconnectDelay, shape: integerShape, fallback: "0"},
		{name: "trustUserId", sentAs: "trust-user-id", shape: flagShape, fallback: "false"},
		{name: "exchange", sentAs: setting.UpstreamExchange},
		{name: "queue", sentAs: setting.UpstreamQueue},
		{name: "queueType", sentAs: "queue-type"},
		{name: "resourceCleanupMode", sentAs: setting.CleanupMode},
	}},
	"Shovel": {KindShovel, slices.Concat(shovelEndSpec("src", setting.Source), shovelEndSpec("dest", setting.Destination), []specField{
		nameSpec, vhostSpec, clusterSpec, deletionSpec, ackModeSpec, referenceSpec("uriSecret", true),
		{name: "prefetchCount", sentAs: "prefetch-count", shape: integerShape},
		{name: "reconnectDelay", sentAs: setting.ReconnectDelay, shape: integerShape},
		{name: "addForwardHeaders", sentAs: "add-forward-headers", shape: flagShape},
		{name: "deleteAfter", sentAs: setting.DeleteAfter},
		{name: "srcDeleteAfter", sentAs: setting.Source.Key(setting.DeleteAfter)},
		{name: "srcPrefetchCount", sentAs: "src-prefetch-count", shape: integerShape},
		{name: "srcConsumerArgs", sentAs: "src-consumer-args", shape: tableShape},
		{name: "destAddForwardHeaders", sentAs: "dest-add-forward-headers", shape: flagShape},
		{name: "destAddTimestampHeader", sentAs: "dest-add-timestamp-header", shape: flagShape},
		{name: "destPublishProperties", sentAs: setting.Destination.Key(setting.PublishProperties), shape: tableShape},
		{name: "destApplicationProperties", sentAs: "dest-application-properties", shape: tableShape},
		{name: "destProperties", sentAs: "dest-properties", shape: tableShape},
		{name: "destMessageAnnotations", sentAs: "dest-message-annotations", shape: tableShape},
	})},
}

const superStreamKind = "SuperStream"

func shovelEndSpec(prefix string, side setting.ShovelSide) []specField {
	return []specField{
		{name: prefix + "Protocol", sentAs: side.Key(setting.EndProtocol), choices: []string{setting.AMQP091, setting.AMQP10}},
		{name: prefix + "Queue", sentAs: side.Key(setting.EndQueue)},
		{name: prefix + "QueueArgs", sentAs: side.Key(setting.EndQueueArgs), shape: tableShape},
		{name: prefix + "Exchange", sentAs: side.Key(setting.EndExchange)},
		{name: prefix + "ExchangeKey", sentAs: side.Key(setting.EndKey)},
		{name: prefix + "Address", sentAs: side.Key(setting.EndAddress)},
	}
}

func operatorKindNames() []string { return slices.Sorted(maps.Keys(operatorKinds)) }
