package apply

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// SettingChange is a change in the value that the broker runs a queue or an exchange with.
type SettingChange struct {
	Kind  topology.Kind `json:"kind"`
	Vhost string        `json:"vhost"`
	Name  string        `json:"name"`
	// Setting is spelt as in a policy's definition.
	Setting string `json:"setting"`
	// Before or After is nil where the setting has no value.
	Before *SettingValue `json:"before"`
	After  *SettingValue `json:"after"`
}

// SettingValue is an effective value and its source.
type SettingValue struct {
	// Value is as in a [topology.Table].
	Value any                 `json:"value"`
	From  topology.OriginKind `json:"from"`
	// Policy is the name of the policy or operator policy that gives the value.
	Policy string `json:"policy,omitempty"`
}

// settingValues has an entry, which may be nil, for every setting whose precedence is known.
type settingValues map[string]*SettingValue

func (e *Effects) compareSettings(before, after *topology.Resolved, replaced map[ref]*Change) {
	vhost := after.Vhost.Name
	for _, is := range slices.SortedFunc(slices.Values(after.Exchanges), func(a, b *topology.ExchangeSettings) int { return cmp.Compare(a.Name, b.Name) }) {
		// No policy applies to the default exchange.
		if was, r := before.Exchange(is.Name), exchangeRef(is.Name); was != nil && is.Name != "" {
			e.addSettings(vhost, r, exchangeValues(was), exchangeValues(is), replaced[r] != nil)
			e.addDoubt(vhost, r, newlyOpen(was.Policy, is.Policy))
		}
	}
	for _, is := range slices.SortedFunc(slices.Values(after.Queues), func(a, b *topology.QueueSettings) int { return cmp.Compare(a.Name, b.Name) }) {
		if was, r := before.Queue(is.Name), queueRef(is.Name); was != nil {
			e.addSettings(vhost, r, queueValues(was), queueValues(is), replaced[r] != nil)
			e.addDoubt(vhost, r, newlyOpen(was.Policy, is.Policy) || newlyOpen(was.OperatorPolicy, is.OperatorPolicy))
		}
	}
}

func (e *Effects) addSettings(vhost string, r ref, before, after settingValues, replaced bool) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		was, is := valueOf(before[name]), valueOf(after[name])
		// A replacement shows its arguments itself.
		shown := replaced && (was.From == topology.FromArgument || is.From == topology.FromArgument)
		if !shown && !topology.EqualValues(was.Value, is.Value) {
			e.Settings = append(e.Settings, SettingChange{r.kind, vhost, r.name, name, before[name], after[name]})
		}
	}
}

func (e *Effects) addDoubt(vhost string, r ref, open bool) {
	if open {
		e.Undecided = append(e.Undecided, simulate.Undecided{Vhost: vhost, Kind: r.kind, Name: r.name, Reason: simulate.UncertainPolicy})
	}
}

// newlyOpen reports whether the policies that may apply differ, with more than one outcome on either side.
func newlyOpen(before, after topology.PolicyChoice) bool {
	if len(before.Tied)+len(before.Undecided)+len(after.Tied)+len(after.Undecided) == 0 {
		return false
	}
	outcomes := func(choice topology.PolicyChoice) (definitions []string) {
		for _, policy := range contenders(choice) {
			definitions = append(definitions, valueOf(policy).Definition.String())
		}
		slices.Sort(definitions)
		return slices.Compact(definitions)
	}
	was, is := outcomes(before), outcomes(after)
	return len(was)+len(is) > 2 && !slices.Equal(was, is)
}

func settingValueOf[T any](setting topology.Setting[T]) *SettingValue {
	if !setting.Set {
		return nil
	}
	return &SettingValue{setting.Value, setting.From.Kind, valueOf(setting.From.Policy).Name}
}

const alternateExchange = "alternate-exchange"

func exchangeValues(x *topology.ExchangeSettings) settingValues {
	values := settingValues{alternateExchange: settingValueOf(x.AlternateExchange)}
	// A policy for all objects also carries keys that only queues read.
	values.addRest(x.Policy.Winner, topology.FromPolicy, func(key string) bool { return strings.HasPrefix(key, "federation-") })
	return values
}

func queueValues(q *topology.QueueSettings) settingValues {
	values := settingValues{
		"message-ttl":             settingValueOf(q.MessageTTL),
		"expires":                 settingValueOf(q.Expires),
		"max-length":              settingValueOf(q.MaxLength),
		"max-length-bytes":        settingValueOf(q.MaxLengthBytes),
		"max-age":                 settingValueOf(q.MaxAge),
		"overflow":                settingValueOf(topology.Setting[string]{Value: string(q.Overflow.Value), Set: true, From: q.Overflow.From}),
		"delivery-limit":          settingValueOf(q.DeliveryLimit),
		"dead-letter-exchange":    settingValueOf(q.DeadLetterExchange),
		"dead-letter-routing-key": settingValueOf(q.DeadLetterRoutingKey),
		"dead-letter-strategy":    settingValueOf(topology.Setting[string]{Value: "at-least-once", Set: q.AtLeastOnce.Value, From: q.AtLeastOnce.From}),
	}
	unopposed := func(key string) bool { return key != alternateExchange && q.Arguments["x-"+key] == nil }
	values.addRest(q.OperatorPolicy.Winner, topology.FromOperatorPolicy, unopposed)
	values.addRest(q.Policy.Winner, topology.FromPolicy, unopposed)
	return values
}

// addRest takes the policy's other keys, such as those of federation, at their word.
func (values settingValues) addRest(policy *topology.Policy, from topology.OriginKind, applies func(key string) bool) {
	for key, value := range valueOf(policy).Definition {
		if _, known := values[key]; !known && applies(key) {
			values[key] = &SettingValue{value, from, policy.Name}
		}
	}
}
