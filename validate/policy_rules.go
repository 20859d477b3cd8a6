package validate

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

var policyTie = Rule{
	Name:     "policy-tie",
	Severity: Warning,
	Summary:  "Policies of equal priority match one object.",
	Doc: `Only one policy applies to an object. In a tie the winner follows neither name nor age, and differs
between versions. A tie between policies that would do the same to the object is not reported.`,
	Bad: `queues:
  jobs: {}
policies:
  cap: {pattern: '.*', definition: {max-length: 1000}}
  jobs: {pattern: ^jobs$, definition: {max-length: 50}}
`,
	Good: `queues:
  jobs: {}
  mail: {}
policies:
  cap: {pattern: '.*', definition: {max-length: 1000}}
  jobs: {pattern: ^jobs$, priority: 1, definition: {max-length: 50}}
`,
	check: checkPolicyTies,
}

var policyShadowed = Rule{
	Name:     "policy-shadowed",
	Severity: Warning,
	Summary:  "A winning policy strips an object of another policy's keys.",
	Doc: `Policies do not merge. The match of highest priority applies alone, so a new policy for a TTL takes
away the dead-letter exchange that a broader one gave. Repeat the keys in the winner. If the
exception is meant, put this rule in the winner's lint_ignore.`,
	Bad: `queues:
  jobs: {}
policies:
  cap: {pattern: '.*', definition: {max-length: 1000}}
  jobs: {pattern: ^jobs$, priority: 1, definition: {message-ttl: 60000}}
`,
	Good: `queues:
  jobs: {}
  mail: {}
policies:
  cap: {pattern: '.*', definition: {max-length: 1000}}
  jobs: {pattern: ^jobs$, priority: 1, definition: {message-ttl: 60000, max-length: 1000}}
`,
	check: checkShadowedPolicies,
}

var policySkipped = Rule{
	Name:     "policy-skipped",
	Severity: Warning,
	Summary:  "One key that a queue's type does not support voids a whole policy for it.",
	Doc: `A policy with delivery-limit does not match a classic queue at all, so that queue gets none of its
other keys either, and the broker says nothing. Write one policy for each queue type.`,
	Bad: `queues:
  jobs: {type: classic}
policies:
  limits: {pattern: ^jobs$, definition: {message-ttl: 60000, delivery-limit: 5}}
`,
	Good: `queues:
  jobs: {type: classic}
policies:
  limits: {pattern: ^jobs$, definition: {message-ttl: 60000}}
`,
	check: checkSkippedPolicies,
}

var policyUnused = Rule{
	Name:     "policy-unused",
	Severity: Info,
	Summary:  "A policy matches nothing that is declared.",
	Doc:      `The pattern may be misspelt, or apply_to may be wrong. It is fine if applications declare the objects.`,
	Bad: `queues:
  jobs: {}
policies:
  cap: {pattern: ^job$, definition: {max-length: 1000}}
`,
	Good: `queues:
  jobs: {}
policies:
  cap: {pattern: ^jobs$, definition: {max-length: 1000}}
`,
	check: checkUnusedPolicies,
}

// matched is one object's outcome among the policies, or among the operator policies.
type matched struct {
	*topology.PolicyChoice
	policyKind topology.Kind
	object     subject
	arguments  topology.Table
	queueType  topology.QueueType
	// own is false for an external or built-in object, which is never blamed.
	own bool
}

func (p *pass) policyMatches() iter.Seq[matched] {
	return func(yield func(matched) bool) {
		if len(p.Vhost.Policies)+len(p.Vhost.OperatorPolicies) == 0 {
			return
		}
		for _, e := range p.Exchanges {
			if !yield(matched{&e.Policy, topology.KindPolicy, ofExchange(e.Exchange), e.Arguments, "", !e.External && !e.Builtin()}) {
				return
			}
		}
		for _, q := range p.Queues {
			if !yield(matched{&q.Policy, topology.KindPolicy, ofQueue(q.Queue), q.Arguments, q.Type, !q.External}) ||
				!yield(matched{&q.OperatorPolicy, topology.KindOperatorPolicy, ofQueue(q.Queue), q.Arguments, q.Type, !q.External}) {
				return
			}
		}
	}
}

// missingKeys are the keys of a policy that the object gets neither from the winner nor from its arguments.
func (m matched) missingKeys(policy *topology.Policy) []string {
	return slices.DeleteFunc(policy.Definition.Keys(), func(key string) bool {
		return !effective.ActsOn(key, m.object.kind) || m.Winner != nil && m.Winner.Definition[key] != nil ||
			m.arguments[setting.Argument(key)] != nil || m.arguments[key] != nil
	})
}

// clash is a policy that does not apply as written, for one reason.
type clash struct {
	policy, other *topology.Policy
	kind          topology.Kind
	detail, keys  string
}

func (p *pass) addClash(clashes *group.Groups[clash, subject], c clash, m matched) {
	c.kind = m.policyKind
	if m.own && !p.silenced(m.object) && (c.other == nil || !p.silenced(ofPolicy(c.other, c.kind))) {
		clashes.Add(c, m.object)
	}
}

// reportClash points at the policy or, if that is not the file's, at what the file can change.
func (p *pass) reportClash(c clash, objects []subject, finding Finding) {
	blamed := ofPolicy(c.policy, c.kind)
	if p.foreign(blamed.Declaration) {
		blamed = objects[0]
		if c.other != nil && !p.foreign(&c.other.Declaration) {
			blamed = ofPolicy(c.other, c.kind)
		}
		if p.silenced(ofPolicy(c.policy, c.kind)) {
			return
		}
		finding.Pos, finding.Related = topology.Position{}, c.policy.Pos
	}
	p.report(blamed, finding)
}

func (c clash) label(policy *topology.Policy) string {
	return display.Object(c.kind, policy.Name)
}

func checkPolicyTies(p *pass) {
	var ties group.Groups[clash, subject]
	for m := range p.policyMatches() {
		// One rival is enough to show a tie; the next shows once that is mended.
		if i := slices.IndexFunc(m.Tied, func(tied *topology.Policy) bool { return effective.DifferFor(m.object.kind, m.Winner, tied) }); i >= 0 {
			p.addClash(&ties, clash{policy: m.Tied[i], other: m.Winner}, m)
		}
	}
	for _, c := range ties.Keys {
		p.reportClash(c, ties.Members[c], Finding{
			Pos: c.policy.At("priority"), Related: c.other.Pos,
			Message: fmt.Sprintf("%s and %s both match %s at priority %g: only one applies, and the broker may choose either",
				c.label(c.policy), c.label(c.other), named(ties.Members[c]), c.policy.Priority),
			Fix: "give one a higher priority, with every key that is needed",
		})
	}
}

// applied returns the policies that apply to something, or may.
func (p *pass) applied() map[*topology.Policy]bool {
	applied := map[*topology.Policy]bool{}
	for m := range p.policyMatches() {
		applied[m.Winner] = true
		for _, policy := range slices.Concat(m.Tied, m.Undecided) {
			applied[policy] = true
		}
	}
	return applied
}

func checkShadowedPolicies(p *pass) {
	var shadowed group.Groups[clash, subject]
	applied := p.applied()
	for m := range p.policyMatches() {
		if len(m.Shadowed) == 0 {
			continue
		}
		// Only the runner-up would apply without the winner, so only its keys are taken away.
		loser := m.Shadowed[0]
		// The loss of federation has a rule of its own.
		keys := slices.DeleteFunc(m.missingKeys(loser), func(key string) bool { return key == link.FederationKey(loser) || p.refusesKey(key) })
		isIdle := !applied[loser] && !slices.ContainsFunc(loser.Definition.Keys(), p.refusesKey) &&
			!p.foreign(&loser.Declaration) && !link.Federates(loser) && effective.DifferFor(m.object.kind, m.Winner, loser)
		if len(keys) > 0 || isIdle {
			p.addClash(&shadowed, clash{policy: loser, other: m.Winner, keys: strings.Join(keys, ", ")}, m)
		}
	}
	stripped := map[*topology.Policy]bool{}
	for _, c := range shadowed.Keys {
		stripped[c.policy] = stripped[c.policy] || c.keys != ""
	}
	matchedQueues := sync.OnceValue(p.queuesByPolicy)
	for _, c := range shadowed.Keys {
		if c.keys == "" && stripped[c.policy] {
			continue
		}
		finding := Finding{Related: c.other.Pos}
		wins := fmt.Sprintf("%s wins on %s (priority %g against %g)", c.label(c.other), named(shadowed.Members[c]), c.other.Priority, c.policy.Priority)
		if c.keys == "" {
			finding.Message = fmt.Sprintf("%s applies to nothing that is declared: %s", c.label(c.policy), wins)
			finding.Fix = "raise its priority, or remove it"
		} else {
			finding.Message = fmt.Sprintf("%s, and policies do not merge, so %s does not give %s there", wins, c.label(c.policy), c.keys)
			finding.Fix = p.fixForStripped(c, shadowed.Members[c], matchedQueues()[c.other])
		}
		p.reportClash(c, shadowed.Members[c], finding)
	}
}

// refusesKey reports whether no policy can have the key on the target version, so that none can lose it either.
func (p *pass) refusesKey(key string) bool {
	row := setting.In(p.Version).Get(key)
	return row.InPolicy == 0 || row.Denied != nil || row.Mirroring && facts.MirroringRemoved.In(p.Version)
}

// queuesByPolicy lists the queues that each policy matches or may match, whether or not it applies to them.
func (p *pass) queuesByPolicy() map[*topology.Policy][]*topology.Queue {
	queues := map[*topology.Policy][]*topology.Queue{}
	for _, q := range p.Queues {
		for _, policy := range slices.Concat(policiesIn(&q.Policy), policiesIn(&q.OperatorPolicy)) {
			queues[policy] = append(queues[policy], q.Queue)
		}
	}
	return queues
}

// policiesIn lists all that match the object, or may.
func policiesIn(choice *topology.PolicyChoice) []*topology.Policy {
	policies := slices.Concat(choice.Tied, choice.Shadowed, choice.Undecided)
	if choice.Winner != nil {
		policies = append(policies, choice.Winner)
	}
	for _, skipped := range choice.Skipped {
		policies = append(policies, skipped.Policy)
	}
	return policies
}

// fixForStripped does not advise a key that would void the winner for a queue of another type.
func (p *pass) fixForStripped(c clash, objects []subject, matchedByWinner []*topology.Queue) string {
	extended := *c.other
	extended.Definition = topology.Table{}
	for key := range strings.SplitSeq(c.keys, ", ") {
		extended.Definition[key] = c.policy.Definition[key]
	}
	policies := topology.NewPolicySet([]*topology.Policy{&extended}, p.Version)
	if slices.ContainsFunc(matchedByWinner, func(q *topology.Queue) bool { return len(policies.ForQueue(q).Skipped) > 0 }) {
		return fmt.Sprintf("give %s a policy of higher priority, with %s and the keys of %s; that one also matches a type of queue that cannot have them",
			named(objects), c.keys, c.label(c.other))
	}
	return fmt.Sprintf("repeat %s in %s", c.keys, c.label(c.other))
}

func checkSkippedPolicies(p *pass) {
	var skipped group.Groups[clash, subject]
	applied := p.applied()
	for m := range p.policyMatches() {
		for _, s := range m.Skipped {
			if m.Winner != nil && m.Winner.Priority > s.Policy.Priority {
				continue
			}
			// A policy made only of another type's keys takes nothing from this queue.
			lost := slices.ContainsFunc(m.missingKeys(s.Policy), func(key string) bool { return !slices.Contains(s.Keys, key) })
			if lost || !applied[s.Policy] && !p.foreign(&s.Policy.Declaration) {
				p.addClash(&skipped, clash{policy: s.Policy, detail: string(m.queueType), keys: strings.Join(s.Keys, ", ")}, m)
			}
		}
	}
	for _, c := range skipped.Keys {
		firstKey, _, _ := strings.Cut(c.keys, ",")
		p.reportClash(c, skipped.Members[c], Finding{
			Pos: c.policy.At("definition", firstKey),
			Message: fmt.Sprintf("no key of %s applies to %s: a %s queue does not support %s, so the broker skips the whole policy",
				c.label(c.policy), named(skipped.Members[c]), c.detail, c.keys),
			Fix: fmt.Sprintf("give %s queues a policy without %s, and narrow this one with apply_to", c.detail, c.keys),
		})
	}
}

func checkUnusedPolicies(p *pass) {
	matches := map[*topology.Policy]bool{}
	for m := range p.policyMatches() {
		for _, policy := range policiesIn(m.PolicyChoice) {
			matches[policy] = true
		}
	}
	for policy, kind := range p.policies() {
		if !matches[policy] && !p.foreign(&policy.Declaration) {
			p.report(ofPolicy(policy, kind), Finding{
				Pos:     policy.At("pattern"),
				Message: fmt.Sprintf("%s %s has no effect here: its pattern matches nothing declared (apply_to: %s)", display.Kind(kind), display.Name(policy.Name), policy.ApplyTo),
				Fix:     "check the pattern and apply_to, unless applications declare what it is for",
			})
		}
	}
}
