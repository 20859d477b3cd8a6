package setting

import (
	"math"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

// The keys that code refers to by name, as they have behaviour of their own.
const (
	MessageTTL           = "message-ttl"
	Expires              = "expires"
	MaxLength            = "max-length"
	MaxLengthBytes       = "max-length-bytes"
	MaxAge               = "max-age"
	SegmentSize          = "stream-max-segment-size-bytes"
	Overflow             = "overflow"
	MaxPriority          = "max-priority"
	SingleActiveConsumer = "single-active-consumer"
	DeliveryLimit        = "delivery-limit"
	DeadLetterExchange   = "dead-letter-exchange"
	DeadLetterRoutingKey = "dead-letter-routing-key"
	DeadLetterStrategy   = "dead-letter-strategy"
	DelayedRetryType     = "delayed-retry-type"
	DelayedRetryMin      = "delayed-retry-min"
	DelayedRetryMax      = "delayed-retry-max"
	AlternateExchange    = "alternate-exchange"

	HAMode   = "ha-mode"
	HAParams = "ha-params"

	FederationUpstream        = "federation-upstream"
	FederationUpstreamSet     = "federation-upstream-set"
	FederationUpstreamPattern = "federation-upstream-pattern"

	masterLocator = "queue-master-locator"
	leaderLocator = "queue-leader-locator"
	shardsPerNode = "shards-per-node"
	shardKey      = "routing-key"
)

const (
	// DeadLetterGroup is the field of a queue that holds its dead-letter settings.
	DeadLetterGroup = "dead_letter"
	// AtLeastOnce is the dead-letter strategy that keeps a message until its target confirms it.
	AtLeastOnce = "at-least-once"

	noDelayedRetry = "disabled"
)

// The overflow modes.
const (
	DropHead         = "drop-head"
	RejectPublish    = "reject-publish"
	RejectPublishDLX = "reject-publish-dlx"
)

var (
	notNegative = integerIn(0, math.MaxInt64)
	positive    = integerIn(1, math.MaxInt64)
	anyInteger  = integerIn(math.MinInt64, math.MaxInt64)

	isQueueMode        = OneOf("default", "lazy")
	isDelayedRetryType = OneOf("all", "failed", "returned", noDelayedRetry)
	isWhenPromoted     = OneOf("always", "when-synced")
	leaderLocators     = []string{"client-local", "balanced", "random", "least-leaders"}
	isAnyLocator       = OneOf(append([]string{"min-masters"}, leaderLocators...)...)

	consumerTimeoutCheck = &Stricter{facts.ConsumerTimeoutsChecked, Quorum, notNegative}

	overflowModes = []string{DropHead, RejectPublish, RejectPublishDLX}
	strategies    = []string{"at-most-once", AtLeastOnce}

	lowestWins = Precedence{Operator: LowerWins, Classic: LowerWins, Quorum: LowerWins}
	series43   = facts.Series{Major: 4, Minor: 3}
)

// table has the settings of the broker and of well-known plugins. Those with a Field are in the
// order in which a file is written. A Precedence that is left out lets the own value win.
var table = []Setting{
	{
		Key: MessageTTL, Field: "message_ttl", Label: "TTL %", Unit: Milliseconds, ActsOn: Queues, ShapesLife: true,
		Doc:        "How long a message may wait before it expires (x-message-ttl).",
		AsArgument: notStream, InPolicy: notStream, InOperatorPolicy: true,
		Range: integerIn(0, facts.MaxTTLMillis), PolicyRange: notNegative, Precedence: lowestWins,
	},
	{
		Key: Expires, Field: "expires", Label: "expires %", Unit: Milliseconds, ActsOn: Queues, ShapesLife: true,
		Doc:        "Deletes the queue, with its messages, after this long unused (x-expires).",
		AsArgument: notStream, InPolicy: notStream, InOperatorPolicy: true,
		Range: integerIn(1, facts.MaxTTLMillis), PolicyRange: positive, Precedence: lowestWins,
		adjust: func(s *Setting, release facts.Release) {
			if !release.AtLeast(4, 0) {
				s.Precedence.Quorum = ImposedWins
			}
		},
	},
	{
		Key: MaxLength, Field: "max_length", Label: "max %", Unit: Count, ActsOn: Queues, ShapesLife: true,
		Doc:        "The most ready messages that it holds (x-max-length).",
		AsArgument: notStream, InPolicy: notStream, InOperatorPolicy: true,
		Range: notNegative, Precedence: lowestWins,
	},
	{
		Key: MaxLengthBytes, Field: "max_length_bytes", Label: "max size %", Unit: Bytes, ActsOn: Queues, ShapesLife: true,
		Doc:        "The most bytes of message bodies that it holds (x-max-length-bytes).",
		AsArgument: allTypes, InPolicy: allTypes, InOperatorPolicy: true,
		Range: notNegative, Precedence: Precedence{Operator: LowerWins, Classic: LowerWins, Quorum: LowerWins, Stream: ImposedWins},
	},
	{
		Key: MaxAge, Field: "max_age", Label: "max age %", Unit: Text, ActsOn: Queues,
		Doc:        "How long a stream keeps messages, in the broker's spelling, as in 7D (x-max-age).",
		AsArgument: Stream, InPolicy: Stream,
		Range: isMaxAge, Precedence: Precedence{Operator: ImposedWins, Stream: ImposedWins},
	},
	{
		Key: Overflow, Field: "overflow", Label: "%", Choices: overflowModes, ActsOn: Queues, ShapesLife: true,
		Doc:        "What a full queue does with one more message (x-overflow).",
		AsArgument: notStream, InPolicy: notStream, InOperatorPolicy: true,
		Range: OneOf(overflowModes...), Precedence: Precedence{Operator: ImposedWins, Classic: OwnWins, Quorum: ImposedWins},
	},
	{
		Key: MaxPriority, Field: "max_priority", Label: "max priority %", Unit: Count, ActsOn: Queues,
		Doc:        "Makes a classic queue a priority queue, with up to 255 levels (x-max-priority).",
		AsArgument: Classic, Range: integerIn(0, facts.MaxPriority),
	},
	{
		Key: SingleActiveConsumer, Field: "single_active_consumer", Unit: Flag, ActsOn: Queues,
		Doc:        "Delivers to one consumer at a time (x-single-active-consumer).",
		AsArgument: notStream, Range: isBoolean,
	},
	{
		Key: DeliveryLimit, Field: "delivery_limit", Label: "delivery limit %", Unit: Deliveries, ActsOn: Queues, ShapesLife: true,
		Doc:        "How often a quorum queue requeues a message before it dead-letters it (x-delivery-limit). From 4.0 the default is 20.",
		AsArgument: Quorum, InPolicy: Quorum, InOperatorPolicy: true,
		PolicyRange: notNegative, Readable: isNumber, Precedence: lowestWins,
		adjust: func(s *Setting, release facts.Release) {
			if facts.DeliveryLimitMustBeInteger.In(release) {
				s.Readable = anyInteger
			}
			if facts.NegativeLimitIsUnlimited.In(release) {
				s.PolicyRange = anyInteger
				s.Precedence = Precedence{Operator: LowerLimitWins, Quorum: LowerLimitWins}
			}
		},
	},
	{
		Key: DeadLetterExchange, Group: DeadLetterGroup, Field: "exchange", Unit: Name, ActsOn: Queues, ShapesLife: true,
		Doc:        "The dead-letter exchange.",
		AsArgument: notStream, InPolicy: notStream, Range: IsText,
	},
	{
		Key: DeadLetterRoutingKey, Group: DeadLetterGroup, Field: "routing_key", Unit: RoutingKey, ActsOn: Queues, ShapesLife: true,
		Doc:        "Replaces the message's own routing keys.",
		AsArgument: notStream, InPolicy: notStream, Range: IsText,
	},
	{
		Key: DeadLetterStrategy, Group: DeadLetterGroup, Field: "strategy", Label: "%", Choices: strategies, ActsOn: Queues, ShapesLife: true,
		Doc:        "at-least-once needs a quorum queue with overflow reject-publish.",
		AsArgument: Quorum, InPolicy: Quorum, Range: OneOf(strategies...),
	},
	{
		Key: AlternateExchange, Field: "alternate_exchange", Unit: Name, ActsOn: Exchanges,
		Doc:      "Gets the messages that match none of this exchange's bindings.",
		InPolicy: allTypes, Range: IsText,
	},

	{
		Key: DelayedRetryType, since: facts.Series(facts.DelayedRetry), ActsOn: Queues, ShapesLife: true, AsArgument: Quorum,
		PolicyRange: isDelayedRetryType, Readable: isDelayedRetryType,
		Precedence: Precedence{Operator: ImposedWins, Quorum: ImposedWins}, adjust: delayedRetryInPolicies,
	},
	{
		Key: DelayedRetryMin, since: facts.Series(facts.DelayedRetry), Unit: Milliseconds, ActsOn: Queues, ShapesLife: true, AsArgument: Quorum,
		PolicyRange: positive, Readable: positive,
		Precedence: Precedence{Operator: HigherWins, Quorum: LowerWins}, adjust: delayedRetryInPolicies,
	},
	{
		Key: DelayedRetryMax, since: facts.Series(facts.DelayedRetry), Unit: Milliseconds, ActsOn: Queues, ShapesLife: true, AsArgument: Quorum,
		PolicyRange: positive, Readable: positive, Precedence: lowestWins, adjust: delayedRetryInPolicies,
	},
	{
		Key: "consumer-timeout", Unit: Milliseconds, ActsOn: Queues, UncheckedArgument: allTypes, InPolicy: allTypes,
		PolicyRange: notNegative, Readable: anyInteger, Stricter: consumerTimeoutCheck,
	},
	{
		Key: "consumer-disconnected-timeout", since: series43, Unit: Milliseconds, ActsOn: Queues, AsArgument: Quorum, InPolicy: allTypes,
		PolicyRange: notNegative, Readable: anyInteger, Stricter: consumerTimeoutCheck,
	},

	{
		Key: "queue-mode", ActsOn: Queues, AsArgument: Classic, InPolicy: Classic, Range: isQueueMode, PolicyRange: isQueueMode,
		adjust: func(s *Setting, release facts.Release) {
			if release.AtLeast(4, 3) {
				s.Retired = true
				s.Range = nil
			}
		},
	},
	{
		Key: "queue-version", Unit: Count, ActsOn: Queues, AsArgument: Classic, InPolicy: allTypes, InOperatorPolicy: true,
		Range: integerIn(1, 2), PolicyRange: integerIn(1, 2),
		adjust: func(s *Setting, release facts.Release) {
			if release.AtLeast(4, 3) {
				s.Range = integerIn(2, 2)
			}
		},
	},
	{
		Key: masterLocator, ActsOn: Queues, AsArgument: Classic, InPolicy: Classic,
		Range: OneOf("min-masters", "client-local", "random"),
		adjust: func(s *Setting, release facts.Release) {
			if release.AtLeast(4, 3) {
				s.Denied = &Denial{leaderLocator, facts.PermitMasterLocator}
			}
			if release.AtLeast(4, 0) {
				s.InOperatorPolicy = true
				s.Range = nil
				s.PolicyRange = isAnyLocator
			}
		},
	},
	{
		Key: leaderLocator, ActsOn: Queues, AsArgument: Quorum | Stream, InPolicy: Quorum | Stream,
		Range: OneOf(leaderLocators...), PolicyRange: OneOf(leaderLocators...),
		adjust: func(s *Setting, release facts.Release) {
			if release.AtLeast(4, 0) {
				s.AsArgument = allTypes
				s.InPolicy = allTypes
				s.Range = isAnyLocator
			}
		},
	},
	{Key: "max-in-memory-length", Unit: Count, ActsOn: Queues, AsArgument: Quorum, InPolicy: Quorum, InOperatorPolicy: true, Range: notNegative},
	{Key: "max-in-memory-bytes", Unit: Bytes, ActsOn: Queues, AsArgument: Quorum, InPolicy: Quorum, InOperatorPolicy: true, Range: notNegative},
	{Key: "quorum-initial-group-size", Unit: Count, ActsOn: Queues, AsArgument: Quorum, Range: positive},
	{Key: "target-group-size", Unit: Count, ActsOn: Queues, InPolicy: Quorum, InOperatorPolicy: true, Range: positive},

	{Key: "initial-cluster-size", Unit: Count, ActsOn: Queues, AsArgument: Stream, InPolicy: Stream, Range: positive, PolicyRange: notNegative},
	{Key: SegmentSize, Unit: Bytes, ActsOn: Queues, AsArgument: Stream, InPolicy: Stream, Range: integerIn(0, 3_000_000_000)},
	{
		Key: "stream-filter-size-bytes", Unit: Bytes, ActsOn: Queues, UncheckedArgument: Stream, InPolicy: allTypes, Range: integerIn(16, math.MaxUint8),
		Stricter: &Stricter{Since: facts.FilterSizeOnlyOnStreams, AsArgument: Stream},
	},

	// Where mirroring is gone, a policy that still has its keys was meant for classic queues.
	{Key: HAMode, Mirroring: true, ActsOn: Queues, InPolicy: Classic, InOperatorPolicy: true, Range: OneOf("all", "exactly", "nodes"), adjust: uncheckedOnceRemoved},
	{Key: HAParams, Mirroring: true, ActsOn: Queues, InPolicy: Classic, InOperatorPolicy: true},
	{Key: "ha-sync-mode", Mirroring: true, ActsOn: Queues, InPolicy: Classic, InOperatorPolicy: true, Range: OneOf("manual", "automatic"), adjust: uncheckedOnceRemoved},
	{Key: "ha-sync-batch-size", Mirroring: true, ActsOn: Queues, InPolicy: Classic, Range: positive, adjust: uncheckedOnceRemoved},
	{Key: "ha-promote-on-shutdown", Mirroring: true, ActsOn: Queues, InPolicy: Classic, Range: isWhenPromoted, adjust: uncheckedOnceRemoved},
	{Key: "ha-promote-on-failure", Mirroring: true, ActsOn: Queues, InPolicy: Classic, Range: isWhenPromoted, adjust: uncheckedOnceRemoved},

	// The keys of plugins.
	{Key: FederationUpstream, ActsOn: Queues | Exchanges, InPolicy: allTypes, Range: IsText},
	{Key: FederationUpstreamSet, ActsOn: Queues | Exchanges, InPolicy: allTypes, Range: IsText},
	{Key: FederationUpstreamPattern, ActsOn: Queues | Exchanges, InPolicy: allTypes, Range: IsText},
	{Key: shardsPerNode, ActsOn: Exchanges, InPolicy: allTypes, Range: isNumberFromZero},
	{Key: shardKey, ActsOn: Exchanges, InPolicy: allTypes, Range: IsText},
	{Key: "x-message-deduplication", ActsOn: Queues | Exchanges, InPolicy: allTypes},
	{Key: "x-cache-size", ActsOn: Queues | Exchanges, InPolicy: allTypes},
	{Key: "x-cache-ttl", ActsOn: Queues | Exchanges, InPolicy: allTypes},
	{Key: "x-cache-persistence", ActsOn: Queues | Exchanges, InPolicy: allTypes},
	{Key: "remote-dc-replicate", ActsOn: Queues, InPolicy: allTypes},
}

func delayedRetryInPolicies(s *Setting, release facts.Release) {
	if facts.DelayedRetryInPolicies.In(release) {
		s.InPolicy = allTypes
		s.InOperatorPolicy = true
	}
}

// uncheckedOnceRemoved is for a mirroring key, which a later release refuses whatever its value.
func uncheckedOnceRemoved(s *Setting, release facts.Release) {
	if facts.MirroringRemoved.In(release) {
		s.Range = nil
	}
}
