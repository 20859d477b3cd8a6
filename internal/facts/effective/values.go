package effective

import (
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Value is a setting in effect, as a value of a [topology.Table].
type Value = topology.Setting[any]

// Values are an object's settings by key.
type Values map[string]Value

func valueOf[T int64 | string](s topology.Setting[T]) Value {
	if !s.Set {
		return Value{From: s.From}
	}
	return Value{Value: s.Value, Set: true, From: s.From}
}

// OfQueue has an entry, set or not, for each setting that [topology.Resolve] works out.
func OfQueue(q *topology.QueueSettings) Values {
	return Values{
		setting.MessageTTL:           valueOf(q.MessageTTL),
		setting.Expires:              valueOf(q.Expires),
		setting.MaxLength:            valueOf(q.MaxLength),
		setting.MaxLengthBytes:       valueOf(q.MaxLengthBytes),
		setting.MaxAge:               valueOf(q.MaxAge),
		setting.MaxPriority:          valueOf(q.MaxPriority),
		setting.Overflow:             {Value: string(q.Overflow.Value), Set: true, From: q.Overflow.From},
		setting.DeliveryLimit:        valueOf(q.DeliveryLimit),
		setting.DeadLetterExchange:   valueOf(q.DeadLetterExchange),
		setting.DeadLetterRoutingKey: valueOf(q.DeadLetterRoutingKey),
		setting.DeadLetterStrategy:   valueOf(topology.Setting[string]{Value: setting.AtLeastOnce, Set: q.AtLeastOnce.Value, From: q.AtLeastOnce.From}),
	}
}

// OfExchange is [OfQueue] for an exchange.
func OfExchange(x *topology.ExchangeSettings) Values {
	return Values{setting.AlternateExchange: valueOf(x.AlternateExchange)}
}

// WithPolicyKeysOfQueue adds to [OfQueue] the other keys of its policies, such as those of
// federation, where no argument competes with them.
func WithPolicyKeysOfQueue(q *topology.QueueSettings) Values {
	values := OfQueue(q)
	applies := func(key string) bool {
		return ActsOn(key, topology.KindQueue) && q.Arguments[setting.Argument(key)] == nil
	}
	values.addKeys(q.OperatorPolicy.Winner, topology.FromOperatorPolicy, applies)
	values.addKeys(q.Policy.Winner, topology.FromPolicy, applies)
	return values
}

// WithPolicyKeysOfExchange is [WithPolicyKeysOfQueue] for an exchange.
func WithPolicyKeysOfExchange(x *topology.ExchangeSettings) Values {
	values := OfExchange(x)
	values.addKeys(x.Policy.Winner, topology.FromPolicy, func(key string) bool { return ActsOn(key, topology.KindExchange) })
	return values
}

func (values Values) addKeys(policy *topology.Policy, from topology.OriginKind, applies func(key string) bool) {
	if policy == nil {
		return
	}
	for key, value := range policy.Definition {
		if _, known := values[key]; !known && applies(key) {
			values[key] = Value{Value: value, Set: true, From: topology.Origin{Kind: from, Policy: policy}}
		}
	}
}
