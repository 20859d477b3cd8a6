package upgrade

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

const (
	unlimitedPolicyName = "unlimited-deliveries"
	// namesInPattern is how many bytes of names a pattern lists: few enough to read, and for any broker to take.
	namesInPattern = 400
)

// keepUnlimited spells policies that lift the limit of those queues on both versions, and change nothing else.
// An argument would do too, but only on a new queue.
func (p *pass) keepUnlimited(queues []*topology.QueueSettings) string {
	limit := topology.Table{setting.DeliveryLimit: facts.UnlimitedDeliveries(p.before.Version)}
	var policies []*topology.Policy
	for _, alike := range group.By(queues, func(q *topology.QueueSettings) *topology.Policy { return q.Policy.Winner }) {
		if i := slices.IndexFunc(alike, hasUnknownPolicy); i >= 0 {
			return fmt.Sprintf("settle which policy applies to %s, and give it %s %d with apply_to: %s",
				named(alike[i:i+1]), setting.DeliveryLimit, limit[setting.DeliveryLimit], toQuorum)
		}
		policies = append(policies, p.policiesWith(limit, alike)...)
	}
	return p.spellPolicies(topology.KindPolicy, policies)
}

func hasUnknownPolicy(q *topology.QueueSettings) bool {
	_, known := effective.DefinitionInForce(q.Policy)
	return !known
}

// policiesWith adds the keys for quorum queues that have the same policy. They go into that policy only
// if it is for quorum queues alone, since a classic queue would pass over all of it.
func (p *pass) policiesWith(keys topology.Table, queues []*topology.QueueSettings) []*topology.Policy {
	choice := queues[0].Policy
	model := effective.DedicatedPolicy(topology.KindQueue, queues[0].Name, choice, keys, nil)
	model.ApplyTo = toQuorum
	isTied := slices.ContainsFunc(queues, func(q *topology.QueueSettings) bool { return len(q.Policy.Tied) > 0 })
	if winner := choice.Winner; winner != nil && !winner.External && !isTied && (winner.ApplyTo == toQuorum || winner.ApplyTo != "all" && winner.Pattern == model.Pattern) {
		edited := *winner
		edited.Definition = model.Definition
		return []*topology.Policy{&edited}
	}
	patterns := patternsFor(namesOf(queues))
	if len(patterns) > 1 {
		if broad := p.broadened(*model, choice.Winner); broad != nil {
			model, patterns = broad, []string{broad.Pattern}
		}
	}
	var policies []*topology.Policy
	for _, pattern := range patterns {
		policy := *model
		policy.Pattern = pattern
		policies = append(policies, p.suggest(&policy))
	}
	return policies
}

// suggest names the policy, unless another fix has the same one.
func (p *pass) suggest(policy *topology.Policy) *topology.Policy {
	for _, other := range p.suggested {
		if other.Pattern == policy.Pattern && other.ApplyTo == policy.ApplyTo && other.Priority == policy.Priority && other.Definition.Equal(policy.Definition) {
			return other
		}
	}
	policy.Name = p.freeName(unlimitedPolicyName)
	p.suggested = append(p.suggested, policy)
	return policy
}

// patternsFor match those names and no others.
func patternsFor(names []string) (patterns []string) {
	var listed []string
	size := 0
	for i, name := range names {
		listed = append(listed, regexp.QuoteMeta(name))
		size += len(regexp.QuoteMeta(name)) + 1
		if i == len(names)-1 || size > namesInPattern {
			patterns = append(patterns, "^("+strings.Join(listed, "|")+")$")
			listed, size = nil, 0
		}
	}
	return patterns
}

// broadened is for too many queues to name: it takes in every quorum queue that the winner has, or that
// has no policy. It is nil if that would take a queue from another policy.
func (p *pass) broadened(policy topology.Policy, winner *topology.Policy) *topology.Policy {
	existing := p.after.Vhost.Policies
	if winner == nil {
		policy.Pattern, policy.Priority = ".*", 0
		for _, other := range existing {
			policy.Priority = min(policy.Priority, other.Priority-1)
		}
		return &policy
	}
	policy.Pattern = winner.Pattern
	set := topology.NewPolicySet(append(slices.Clone(existing), &policy), p.To)
	for _, q := range p.after.Queues {
		choice := set.ForQueue(q.Queue)
		if slices.Contains(effective.Candidates(choice), &policy) && q.Policy.Winner != winner {
			return nil
		}
	}
	return &policy
}
