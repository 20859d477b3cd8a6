package apply

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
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

func (e *Effects) compareSettings(before, after *topology.Resolved, replaced map[ref]*Change) {
	vhost := after.Vhost.Name
	for _, is := range slices.SortedFunc(slices.Values(after.Exchanges), func(a, b *topology.ExchangeSettings) int { return cmp.Compare(a.Name, b.Name) }) {
		if was, r := before.Exchange(is.Name), exchangeRef(is.Name); was != nil && !effective.IgnoresSettings(is) {
			e.addSettings(vhost, r, effective.WithPolicyKeysOfExchange(was), effective.WithPolicyKeysOfExchange(is), replaced[r] != nil)
			e.addDoubt(vhost, r, newlyOpen(was.Policy, is.Policy))
		}
	}
	for _, is := range slices.SortedFunc(slices.Values(after.Queues), func(a, b *topology.QueueSettings) int { return cmp.Compare(a.Name, b.Name) }) {
		if was, r := before.Queue(is.Name), queueRef(is.Name); was != nil {
			e.addSettings(vhost, r, effective.WithPolicyKeysOfQueue(was), effective.WithPolicyKeysOfQueue(is), replaced[r] != nil)
			e.addDoubt(vhost, r, newlyOpen(was.Policy, is.Policy) || newlyOpen(was.OperatorPolicy, is.OperatorPolicy))
		}
	}
}

func (e *Effects) addSettings(vhost string, r ref, before, after effective.Values, replaced bool) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		was, is := before[name], after[name]
		// A replacement shows its arguments itself.
		shown := replaced && (was.Set && was.From.Kind == topology.FromArgument || is.Set && is.From.Kind == topology.FromArgument)
		if !shown && !topology.EqualValues(was.Value, is.Value) {
			e.Settings = append(e.Settings, SettingChange{r.kind, vhost, r.name, name, settingValueOf(was), settingValueOf(is)})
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
		for _, policy := range effective.Candidates(choice) {
			definitions = append(definitions, valueOf(policy).Definition.String())
		}
		slices.Sort(definitions)
		return slices.Compact(definitions)
	}
	was, is := outcomes(before), outcomes(after)
	return len(was)+len(is) > 2 && !slices.Equal(was, is)
}

func settingValueOf(value effective.Value) *SettingValue {
	if !value.Set {
		return nil
	}
	return &SettingValue{value.Value, value.From.Kind, valueOf(value.From.Policy).Name}
}
