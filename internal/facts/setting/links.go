package setting

import (
	"cmp"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

// The keys of a shovel's or an upstream's value that mean something here.
const (
	AckMode        = "ack-mode"
	ReconnectDelay = "reconnect-delay"

	UpstreamURI      = "uri"
	UpstreamExchange = "exchange"
	UpstreamQueue    = "queue"
	MaxHops          = "max-hops"
	CleanupMode      = "resource-cleanup-mode"
	// SetMember names the upstream in an entry of a set.
	SetMember = "upstream"

	// OnConfirm is the default ack mode, and the only one that waits for the destination.
	OnConfirm = "on-confirm"
	// NeverCleanUp is the cleanup mode in which a link that stops leaves its queue upstream.
	NeverCleanUp = "never"
)

// The protocols of a shovel's end.
const (
	AMQP091 = "amqp091"
	AMQP10  = "amqp10"
	Local   = "local"
)

// ShovelSide is one end of a shovel, as the prefix of its keys.
type ShovelSide string

// The sides.
const (
	Source      ShovelSide = "src-"
	Destination ShovelSide = "dest-"
)

// The keys of either side, without its prefix.
const (
	EndURI         = "uri"
	EndQueue       = "queue"
	EndExchange    = "exchange"
	EndKey         = "exchange-key"
	EndAddress     = "address"
	EndProtocol    = "protocol"
	EndPredeclared = "predeclared"
	EndQueueArgs   = "queue-args"
	// The next two are also taken without a prefix.
	DeleteAfter       = "delete-after"
	PublishProperties = "publish-properties"
)

// Key gives the key with the side's prefix.
func (s ShovelSide) Key(name string) string { return string(s) + name }

// ProtocolIn returns the side's protocol in a shovel's value.
func (s ShovelSide) ProtocolIn(value map[string]any) string {
	protocol, _ := value[s.Key(EndProtocol)].(string)
	return cmp.Or(protocol, AMQP091)
}

var isAckMode = OneOf(OnConfirm, "on-publish", "no-ack")

// UpstreamOptions gives the keys that an upstream takes beside its URI, and an entry of a set beside its upstream.
func UpstreamOptions() map[string]Check {
	return map[string]Check{
		UpstreamExchange: IsText, UpstreamQueue: IsText, "consumer-tag": IsText,
		"prefetch-count": isNumber, ReconnectDelay: isNumber, MaxHops: isNumber, Expires: isNumber, MessageTTL: isNumber,
		"trust-user-id": isBoolean, "bind-nowait": isBoolean, AckMode: isAckMode, CleanupMode: OneOf("default", NeverCleanUp),
		"queue-type": OneOf(facts.Classic, facts.Quorum), "channel-use-mode": OneOf("multiple", "single"),
	}
}

// FederationKeys lists the keys by which a policy names upstreams. It may have one of them.
func FederationKeys() []string {
	return []string{FederationUpstream, FederationUpstreamSet, FederationUpstreamPattern}
}
