package effective

import (
	"maps"
	"math"
	"regexp"
	"slices"

	"github.com/rmqtopo/rmqtopo/topology"
)

// Only one policy applies to an object. So one that is to change something for a single object
// must win over the present one, and repeat all that it says.

// PatternFor matches that name and no other.
func PatternFor(name string) string { return "^" + regexp.QuoteMeta(name) + "$" }

// DefinitionInForce returns a copy of the winner's. It is unknown if policies that
// differ may apply, since repeating it would then impose a guess.
func DefinitionInForce(choice topology.PolicyChoice) (definition topology.Table, known bool) {
	definitionOf := func(policy *topology.Policy) topology.Table {
		if policy == nil {
			return nil
		}
		return policy.Definition
	}
	definition = topology.Table{}
	maps.Copy(definition, definitionOf(choice.Winner))
	differs := func(policy *topology.Policy) bool { return !definition.Equal(definitionOf(policy)) }
	return definition, !slices.ContainsFunc(Candidates(choice), differs)
}

// DedicatedPolicy sets the keys for one queue or exchange, and leaves all else as it is. A winner
// that is already for that object alone is changed instead. It is nil if the keys in force are unknown.
func DedicatedPolicy(kind topology.Kind, name string, choice topology.PolicyChoice, keys topology.Table, policies []*topology.Policy) *topology.Policy {
	definition, known := DefinitionInForce(choice)
	if !known {
		return nil
	}
	maps.DeleteFunc(definition, func(key string, _ any) bool { return !ActsOn(key, kind) })
	maps.Copy(definition, keys)
	dedicated := &topology.Policy{Name: name, Pattern: PatternFor(name), ApplyTo: string(kind) + "s", Priority: 1, Definition: definition}
	if winner := choice.Winner; winner != nil && !winner.External && winner.Pattern == dedicated.Pattern && winner.ApplyTo != "all" && len(Rivals(choice)) == 0 {
		dedicated.Name, dedicated.ApplyTo, dedicated.Priority = winner.Name, winner.ApplyTo, winner.Priority
		return dedicated
	}
	for _, policy := range Candidates(choice) {
		if policy != nil {
			dedicated.Priority = max(dedicated.Priority, math.Floor(policy.Priority)+1)
		}
	}
	for slices.ContainsFunc(policies, func(p *topology.Policy) bool { return p.Name == dedicated.Name }) {
		dedicated.Name += "-only"
	}
	return dedicated
}
