package topology

import (
	"cmp"
	"math"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
)

// sources are the three places that an object's settings come from.
type sources struct {
	object           *Declaration
	arguments        Table
	policy, operator *Policy
	// rows and queueType are set for a queue.
	rows      setting.Rows
	queueType QueueType
	overrides []Override
}

func fromArgument[T comparable](s *sources, name string) Setting[T] {
	value, ok := s.arguments[name].(T)
	if !ok {
		return Setting[T]{}
	}
	return Setting[T]{value, true, Origin{Kind: FromArgument, Pos: s.object.At("arguments", name)}}
}

func fromPolicy[T comparable](policy *Policy, kind OriginKind, key string) Setting[T] {
	if policy == nil {
		return Setting[T]{}
	}
	value, ok := policy.Definition[key].(T)
	if !ok {
		return Setting[T]{}
	}
	return Setting[T]{value, true, Origin{kind, policy, policy.At("definition", key)}}
}

// winnerOf returns the value that is in effect, and records the other as overridden.
func winnerOf[T comparable](s *sources, key string, own, imposed Setting[T], contest setting.Contest) Setting[T] {
	if !own.Set {
		return imposed
	}
	if !imposed.Set {
		return own
	}
	winner, loser := own, imposed
	if contest.Imposes(own.Value, imposed.Value) {
		winner, loser = imposed, own
	}
	if winner.Value != loser.Value {
		s.overrides = append(s.overrides, Override{Key: key, From: loser.From, By: winner.From})
	}
	return winner
}

// queueSetting follows the precedence that the table of settings gives for the key.
func queueSetting[T comparable](s *sources, key string) Setting[T] {
	return againstPolicies(s, key, fromArgument[T](s, setting.Argument(key)))
}

func againstPolicies[T comparable](s *sources, key string, argument Setting[T]) Setting[T] {
	precedence := s.rows.Get(key).Precedence
	policies := winnerOf(s, key, fromPolicy[T](s.policy, FromPolicy, key), fromPolicy[T](s.operator, FromOperatorPolicy, key), precedence.Operator)
	return winnerOf(s, key, argument, policies, precedence.OfQueue(string(s.queueType)))
}

// noteIneffective records a value that the queue's type or another setting keeps from having any effect.
func (s *sources) noteIneffective(key string, from Origin, why, fix string) {
	s.overrides = append(s.overrides, Override{Key: key, From: from, Why: why, Fix: fix})
}

func (s *sources) brokerDefault() Origin { return Origin{Kind: FromDefault, Pos: s.object.Pos} }

// Under returns what the exchange runs with if the choice's Winner applies. It has no Bindings.
func (e *Exchange) Under(policy PolicyChoice) *ExchangeSettings {
	const key = setting.AlternateExchange
	s := &sources{object: &e.Declaration, arguments: e.Arguments}
	alternate := winnerOf(s, key, fromArgument[string](s, key), fromPolicy[string](policy.Winner, FromPolicy, key), setting.Find(key).Precedence.Exchange)
	return &ExchangeSettings{Exchange: e, AlternateExchange: alternate, Policy: policy, Overrides: s.overrides}
}

// Under returns what the queue runs with on that version if the Winner of each choice applies. It has no Bindings.
func (q *Queue) Under(policy, operatorPolicy PolicyChoice, version Version) *QueueSettings {
	version = cmp.Or(version, DefaultVersion())
	return resolveQueue(q, policy, operatorPolicy, version, setting.In(version))
}

func (q *QueueSettings) sources(version Version, rows setting.Rows) *sources {
	s := &sources{
		object: &q.Declaration, arguments: q.Arguments, policy: q.Policy.Winner, operator: q.OperatorPolicy.Winner,
		rows: rows, queueType: q.Type,
	}
	if q.UnlimitedDeliveries {
		s.arguments = q.BrokerArguments(version)
	}
	return s
}

func resolveQueue(queue *Queue, policy, operator PolicyChoice, version Version, rows setting.Rows) *QueueSettings {
	q := &QueueSettings{Queue: queue, Policy: policy, OperatorPolicy: operator}
	s := q.sources(version, rows)
	q.Overflow = Setting[Overflow]{DropHead, true, s.brokerDefault()}
	switch queue.Type {
	case Stream:
		q.MaxLengthBytes = queueSetting[int64](s, setting.MaxLengthBytes)
		q.MaxAge = queueSetting[string](s, setting.MaxAge)
	case Quorum:
		q.resolveCommon(s)
		q.resolveQuorum(s)
		q.resolveDeliveryLimit(s, version)
	default:
		q.resolveCommon(s)
		q.MaxPriority = fromArgument[int64](s, setting.Argument(setting.MaxPriority))
	}
	unread := unreadArguments(queue.Arguments, rows, func(name string) Position { return queue.At("arguments", name) })
	q.Overrides = slices.Concat(s.overrides, unread)
	return q
}

func (q *QueueSettings) resolveCommon(s *sources) {
	q.MessageTTL = queueSetting[int64](s, setting.MessageTTL)
	q.Expires = queueSetting[int64](s, setting.Expires)
	q.MaxLength = queueSetting[int64](s, setting.MaxLength)
	q.MaxLengthBytes = queueSetting[int64](s, setting.MaxLengthBytes)
	q.DeadLetterExchange = queueSetting[string](s, setting.DeadLetterExchange)
	q.DeadLetterRoutingKey = queueSetting[string](s, setting.DeadLetterRoutingKey)
	if q.DeadLetterRoutingKey.Set && !q.DeadLetterExchange.Set {
		s.noteIneffective(setting.DeadLetterRoutingKey, q.DeadLetterRoutingKey.From, "the queue has no dead-letter exchange", "give it one, or remove the setting")
	}
	if mode := queueSetting[string](s, setting.Overflow); mode.Set {
		q.Overflow = Setting[Overflow]{Overflow(mode.Value), true, mode.From}
	}
}

func (q *QueueSettings) resolveQuorum(s *sources) {
	if q.Overflow.Value == RejectPublishDLX {
		s.noteIneffective(setting.Overflow, q.Overflow.From, "a quorum queue accepts reject-publish-dlx and runs drop-head",
			"use reject-publish, or drop-head to dead-letter the oldest message")
		q.Overflow.Value = DropHead
	}
	strategy := queueSetting[string](s, setting.DeadLetterStrategy)
	if strategy.Value != setting.AtLeastOnce {
		return
	}
	switch {
	case !q.DeadLetterExchange.Set:
		s.noteIneffective(setting.DeadLetterStrategy, strategy.From, "the queue has no dead-letter exchange", "give it one, or remove the setting")
	case q.Overflow.Value != RejectPublish:
		s.noteIneffective(setting.DeadLetterStrategy, strategy.From, "at-least-once needs overflow reject-publish, so the broker falls back to at-most-once",
			"add overflow: reject-publish")
	default:
		q.AtLeastOnce = Setting[bool]{true, true, strategy.From}
	}
}

func (q *QueueSettings) resolveDeliveryLimit(s *sources, version Version) {
	// The broker does not check this argument's type at declaration.
	own, strict := fromArgument[int64](s, deliveryLimitArgument), facts.DeliveryLimitMustBeInteger.In(version)
	if fraction := fromArgument[float64](s, deliveryLimitArgument); fraction.Set && !strict {
		own = Setting[int64]{int64(math.Floor(min(fraction.Value, float64(facts.HugeDeliveryLimit)))), true, fraction.From}
	}
	q.DeliveryLimit = againstPolicies(s, setting.DeliveryLimit, own)
	unlimited := q.DeliveryLimit.Set && MeansUnlimitedDeliveries(q.DeliveryLimit.Value, version)
	// Erlang orders a text above every number, so it beats only a policy that sets no limit.
	unreadWins := !own.Set && s.arguments[deliveryLimitArgument] != nil && (!q.DeliveryLimit.Set || unlimited && q.DeliveryLimit.Value < 0)
	switch {
	case unreadWins && !strict:
		q.DeliveryLimit = Setting[int64]{From: Origin{Kind: FromArgument, Pos: s.object.At("arguments", deliveryLimitArgument)}}
	case unreadWins, !q.DeliveryLimit.Set && facts.DeliveryLimitByDefault.In(version):
		q.DeliveryLimit = Setting[int64]{facts.DefaultDeliveryLimit, true, s.brokerDefault()}
	case unlimited:
		q.DeliveryLimit = Setting[int64]{From: q.DeliveryLimit.From}
	}
}

// RetryDelay says how long a quorum queue holds back a message that basic.reject has
// requeued: step times the number of requeues so far, up to longest. Both are zero
// before 4.3, and unless the queue's delayed-retry settings cover failed deliveries.
func (q *QueueSettings) RetryDelay(version Version) (step, longest int64) {
	if q.Type != Quorum || !facts.DelayedRetry.In(version) {
		return 0, 0
	}
	s := q.sources(version, setting.In(version))
	kind := queueSetting[string](s, setting.DelayedRetryType).Value
	step = queueSetting[int64](s, setting.DelayedRetryMin).Value
	if kind != "all" && kind != "failed" || step <= 0 {
		return 0, 0
	}
	longest = queueSetting[int64](s, setting.DelayedRetryMax).Value
	if longest <= 0 {
		longest = step
	}
	return min(step, longest), longest
}
