package topology

// A contest settles one setting between two sources. It reports whether the second wins.
type contest[T any] func(first, second T) bool

func lowerWins(first, second int64) bool { return second < first }
func firstWins[T any](_, _ T) bool       { return false }
func secondWins[T any](_, _ T) bool      { return true }

// lowerLimitWins is lowerWins where a negative value means no limit.
func lowerLimitWins(first, second int64) bool { return second >= 0 && (first < 0 || second < first) }

// sources are the three places that an object's settings come from.
type sources struct {
	object           *Declaration
	arguments        Table
	policy, operator *Policy
	overrides        []Override
}

func fromArgument[T any](s *sources, name string) Setting[T] {
	value, ok := s.arguments[name].(T)
	if !ok {
		return Setting[T]{}
	}
	return Setting[T]{value, true, Origin{Kind: FromArgument, Pos: s.object.At("arguments", name)}}
}

func fromPolicy[T any](policy *Policy, kind OriginKind, key string) Setting[T] {
	if policy == nil {
		return Setting[T]{}
	}
	value, ok := policy.Definition[key].(T)
	if !ok {
		return Setting[T]{}
	}
	return Setting[T]{value, true, Origin{kind, policy, policy.At("definition", key)}}
}

func settle[T comparable](s *sources, key string, first, second Setting[T], wins contest[T]) Setting[T] {
	if !first.Set {
		return second
	}
	if !second.Set {
		return first
	}
	if wins(first.Value, second.Value) {
		first, second = second, first
	}
	if first.Value != second.Value {
		s.overrides = append(s.overrides, Override{Key: key, From: second.From, By: first.From})
	}
	return first
}

// queueSetting merges the operator policy into the policy, then sets the result against
// the argument, whose name is the policy key with x- before it.
func queueSetting[T comparable](s *sources, argument string, policyOrOperator, argumentOrPolicy contest[T]) Setting[T] {
	key := argument[len("x-"):]
	merged := settle(s, key, fromPolicy[T](s.policy, FromPolicy, key), fromPolicy[T](s.operator, FromOperatorPolicy, key), policyOrOperator)
	return settle(s, key, fromArgument[T](s, argument), merged, argumentOrPolicy)
}

func (s *sources) void(key string, from Origin, why, fix string) {
	s.overrides = append(s.overrides, Override{Key: key, From: from, Why: why, Fix: fix})
}

func (s *sources) brokerDefault() Origin { return Origin{Kind: FromDefault, Pos: s.object.Pos} }

func resolveExchange(exchange *Exchange, choice PolicyChoice) *ExchangeSettings {
	const key = "alternate-exchange"
	s := &sources{object: &exchange.Declaration, arguments: exchange.Arguments}
	alternate := settle(s, key, fromArgument[string](s, key), fromPolicy[string](choice.Winner, FromPolicy, key), firstWins)
	return &ExchangeSettings{Exchange: exchange, AlternateExchange: alternate, Policy: choice, Overrides: s.overrides}
}

func resolveQueue(queue *Queue, policy, operator PolicyChoice, version Version) *QueueSettings {
	q := &QueueSettings{Queue: queue, Policy: policy, OperatorPolicy: operator}
	s := &sources{object: &queue.Declaration, arguments: queue.Arguments, policy: policy.Winner, operator: operator.Winner}
	if queue.UnlimitedDeliveries {
		s.arguments = queue.BrokerArguments(version)
	}
	q.Overflow = Setting[Overflow]{DropHead, true, s.brokerDefault()}

	switch queue.Type {
	case Stream:
		// Unlike the other types, a stream lets a policy replace its arguments.
		q.MaxLengthBytes = queueSetting(s, "x-max-length-bytes", lowerWins, secondWins)
		q.MaxAge = queueSetting[string](s, "x-max-age", secondWins, secondWins)
	case Quorum:
		expires := lowerWins
		if !version.AtLeast(4, 0) {
			expires = secondWins
		}
		q.resolveCommon(s, expires, secondWins)
		q.resolveQuorum(s, version)
	default:
		q.resolveCommon(s, lowerWins, firstWins)
		q.MaxPriority = fromArgument[int64](s, "x-max-priority")
	}
	q.Overrides = s.overrides
	return q
}

func (q *QueueSettings) resolveCommon(s *sources, expires contest[int64], overflow contest[string]) {
	q.MessageTTL = queueSetting(s, "x-message-ttl", lowerWins, lowerWins)
	q.Expires = queueSetting(s, "x-expires", lowerWins, expires)
	q.MaxLength = queueSetting(s, "x-max-length", lowerWins, lowerWins)
	q.MaxLengthBytes = queueSetting(s, "x-max-length-bytes", lowerWins, lowerWins)
	q.DeadLetterExchange = queueSetting[string](s, "x-dead-letter-exchange", firstWins, firstWins)
	q.DeadLetterRoutingKey = queueSetting[string](s, "x-dead-letter-routing-key", firstWins, firstWins)
	if q.DeadLetterRoutingKey.Set && !q.DeadLetterExchange.Set {
		s.void("dead-letter-routing-key", q.DeadLetterRoutingKey.From, "the queue has no dead-letter exchange", "give it one, or remove the setting")
	}
	if mode := queueSetting(s, "x-overflow", secondWins, overflow); mode.Set {
		q.Overflow = Setting[Overflow]{Overflow(mode.Value), true, mode.From}
	}
}

func (q *QueueSettings) resolveQuorum(s *sources, version Version) {
	if q.Overflow.Value == RejectPublishDLX {
		s.void("overflow", q.Overflow.From, "a quorum queue accepts reject-publish-dlx and runs drop-head",
			"use reject-publish, or drop-head to dead-letter the oldest message")
		q.Overflow.Value = DropHead
	}

	if strategy := queueSetting[string](s, "x-dead-letter-strategy", firstWins, firstWins); strategy.Value == "at-least-once" {
		switch {
		case !q.DeadLetterExchange.Set:
			s.void("dead-letter-strategy", strategy.From, "the queue has no dead-letter exchange", "give it one, or remove the setting")
		case q.Overflow.Value != RejectPublish:
			s.void("dead-letter-strategy", strategy.From, "at-least-once needs overflow reject-publish, so the broker falls back to at-most-once",
				"add overflow: reject-publish")
		default:
			q.AtLeastOnce = Setting[bool]{true, true, strategy.From}
		}
	}

	limits := lowerWins
	if version.AtLeast(4, 0) {
		limits = lowerLimitWins
	}
	q.DeliveryLimit = queueSetting(s, "x-delivery-limit", limits, limits)
	// The broker does not check this argument's type at declaration.
	if value, given := s.arguments["x-delivery-limit"]; given && !fromArgument[int64](s, "x-delivery-limit").Set {
		s.void("delivery-limit", Origin{Kind: FromArgument, Pos: s.object.At("arguments", "x-delivery-limit")},
			FormatValue(value)+" is not a whole number", integerFix(value))
	}
	switch {
	case q.DeliveryLimit.Set && MeansUnlimitedDeliveries(q.DeliveryLimit.Value, version):
		q.DeliveryLimit = Setting[int64]{From: q.DeliveryLimit.From}
	case !q.DeliveryLimit.Set && version.AtLeast(4, 0):
		q.DeliveryLimit = Setting[int64]{defaultDeliveryLimit, true, s.brokerDefault()}
	}
}

// defaultDeliveryLimit applies to quorum queues from 4.0.
const defaultDeliveryLimit = 20

// RetryDelay says how long a quorum queue holds back a message that basic.reject has
// requeued: step times the number of requeues so far, up to longest. Both are zero
// before 4.3, and unless the queue's delayed-retry settings cover failed deliveries.
func (q *QueueSettings) RetryDelay(version Version) (step, longest int64) {
	if q.Type != Quorum || !version.AtLeast(4, 3) {
		return 0, 0
	}
	s := &sources{object: &q.Declaration, arguments: q.Arguments, policy: q.Policy.Winner, operator: q.OperatorPolicy.Winner}
	kind := queueSetting[string](s, "x-delayed-retry-type", secondWins, secondWins).Value
	step = queueSetting(s, "x-delayed-retry-min", lowerWins, lowerWins).Value
	if kind != "all" && kind != "failed" || step <= 0 {
		return 0, 0
	}
	if longest = queueSetting(s, "x-delayed-retry-max", lowerWins, lowerWins).Value; longest <= 0 {
		longest = step
	}
	return min(step, longest), longest
}
