package apply

import (
	"maps"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/topology"
)

// policyInstead tries it: the old object under a policy of the changed values must run as the new one
// would under the vhost's policies. A policy cannot, for one, raise a TTL that an argument sets.
func (v *vhostPlan) policyInstead(change *Change) *SuggestedPolicy {
	if !change.startsReplacement() {
		return nil
	}
	resolve := func(object *Object, policies ...*topology.Policy) (effective.Values, topology.PolicyChoice) {
		prepared := effective.NewPolicies(v.version, policies, nil)
		if change.Kind == topology.KindExchange {
			exchange := prepared.Exchange(object.exchange(change.Name))
			return effective.OfExchange(exchange), exchange.Policy
		}
		queue := prepared.Queue(object.queue(change.Name))
		return effective.OfQueue(queue), queue.Policy
	}
	wanted, choice := resolve(change.After, v.after.Policies...)
	keys := topology.Table{}
	for _, field := range change.Fields() {
		key := setting.KeyOf(field.Name)
		if _, known := wanted[key]; !known || field.After == nil || !v.brokerCompares(change, field.Name) {
			return nil
		}
		keys[key] = field.After
	}
	policy := effective.DedicatedPolicy(change.Kind, change.Name, choice, keys, v.after.Policies)
	if policy == nil {
		return nil
	}
	got, _ := resolve(change.Before, policy)
	if !maps.EqualFunc(got, wanted, func(a, b effective.Value) bool { return topology.EqualValues(a.Value, b.Value) }) {
		return nil
	}
	return &SuggestedPolicy{policy.Name, policy.Pattern, policy.ApplyTo, policy.Priority, policy.Definition}
}
