package upgrade

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/cmd/internal/paste"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// The values of apply_to that a fix narrows a policy to.
const (
	toClassic   = "classic_queues"
	toQuorum    = "quorum_queues"
	toStreams   = "streams"
	toExchanges = "exchanges"
)

// spellPolicies ends a fix with the policies in a form that can be pasted. Each replaces any of its name.
func (p *pass) spellPolicies(kind topology.Kind, policies []*topology.Policy) string {
	var parts []string
	isExternal := slices.ContainsFunc(policies, func(policy *topology.Policy) bool { return policy.External })
	if !p.live && !p.exported && !isExternal {
		for _, policy := range policies {
			parts = append(parts, flowEntry(policy))
		}
		return "write " + display.Plural(2, string(kind)) + ": {" + strings.Join(parts, ", ") + "}"
	}
	for _, policy := range policies {
		command := paste.PolicyCommand(p.after.Vhost.Name, policy)
		parts = append(parts, strings.Replace(command, "set_policy", "set_"+string(kind), 1))
	}
	if isExternal {
		return "have its owner run " + strings.Join(parts, " && ") + inTheFileToo
	}
	return "run " + strings.Join(parts, " && ")
}

const inTheFileToo = " (it is external, so an apply never writes it), and then make the file say the same"

// withoutKeys spells the policy without those that only classic queues take. It minds that
// they also keep the policy from quorum queues and streams, and that it may hide another.
func (p *pass) withoutKeys(kind topology.Kind, policy *topology.Policy, goes func(key string) bool) string {
	if policy.ApplyTo == toQuorum || policy.ApplyTo == toStreams {
		return "it applies to nothing, so " + p.spellRemoval(kind, policy)
	}
	stripped := *policy
	stripped.Definition = maps.Clone(policy.Definition)
	for key := range policy.Definition {
		if goes(key) {
			delete(stripped.Definition, key)
		}
	}
	remark := ""
	if len(stripped.Definition) == 0 {
		hidden := p.hiddenOn(policy)
		if len(hidden) == 0 {
			return p.spellRemoval(kind, policy)
		}
		// A policy cannot be empty. This key only says what the new version does anyway.
		stripped.Definition[facts.StorageVersionKey] = facts.StorageVersion
		remark = "without it another policy would apply to " + display.Names(hidden) + ", so leave a harmless key in it and "
	}
	way := p.firstAlike(policy, []*topology.Policy{&stripped}, p.narrowed(&stripped, toClassic), p.narrowed(&stripped, toClassic, toExchanges))
	return remark + p.spellPolicies(kind, way)
}

func (p *pass) spellRemoval(kind topology.Kind, policy *topology.Policy) string {
	command := paste.ClearCommand(p.after.Vhost.Name, kind, policy.Name)
	switch {
	case p.live || p.exported:
		return "run " + command
	case policy.External:
		return "have its owner run " + command + inTheFileToo
	}
	// An apply leaves a policy that the file no longer has.
	return "delete " + display.Object(kind, policy.Name) + " from the file, and run " + command
}

// flowEntry writes the policy on one line, which is all that a fix has.
func flowEntry(policy *topology.Policy) string {
	var document yaml.Node
	_ = yaml.Unmarshal([]byte(strings.Join(paste.PolicyYAML(policy), "\n")), &document) // we have just written it
	entry := document.Content[0].Content[1]
	inFlowStyle(entry)
	line, _ := yaml.Marshal(entry) // it came as YAML
	return strings.TrimSuffix(strings.TrimPrefix(string(line), "{"), "}\n")
}

func inFlowStyle(node *yaml.Node) {
	if node.Kind != yaml.ScalarNode {
		node.Style = yaml.FlowStyle
	} else if display.Text(node.Value) != node.Value {
		node.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		inFlowStyle(child)
	}
}

// freeName is one that no policy has, nor any that a fix so far would add.
func (p *pass) freeName(stem string) string {
	taken := map[string]bool{}
	for _, policy := range slices.Concat(p.after.Vhost.Policies, p.after.Vhost.OperatorPolicies, p.suggested) {
		taken[policy.Name] = true
	}
	name := stem
	for i := 2; taken[name]; i++ {
		name = stem + "-" + strconv.Itoa(i)
	}
	return name
}

// narrowed gives the policy once for each value of apply_to. The first keeps its name, and so must be set last.
func (p *pass) narrowed(policy *topology.Policy, applyTo ...string) (copies []*topology.Policy) {
	for i, target := range applyTo {
		copied := *policy
		copied.ApplyTo = target
		if i > 0 {
			copied.Name = p.freeName(policy.Name + "-" + target)
		}
		copies = append(copies, &copied)
	}
	slices.Reverse(copies)
	return copies
}

// appliesAlike reports whether the replacements apply today to just what the policy does, where that matters.
func (p *pass) appliesAlike(policy *topology.Policy, replacements []*topology.Policy) bool {
	set := topology.NewPolicySet(replacements, p.before.Version)
	for _, q := range p.before.Queues {
		for _, choice := range []topology.PolicyChoice{q.Policy, q.OperatorPolicy} {
			isSkipped := len(skippedKeys(choice, policy)) > 0
			if (isSkipped || slices.Contains(contenders(choice), policy)) && isSkipped == (set.ForQueue(q.Queue).Winner != nil) {
				return false
			}
		}
	}
	return !slices.ContainsFunc(p.before.Exchanges, func(x *topology.ExchangeSettings) bool {
		matters := effective.DifferFor(topology.KindExchange, policy, nil) || hidesAnother(topology.KindExchange, x.Policy, policy)
		return slices.Contains(contenders(x.Policy), policy) && matters && set.ForExchange(x.Exchange).Winner == nil
	})
}

// firstAlike picks the first way to replace the policy that changes nothing else. The last way always does that.
func (p *pass) firstAlike(policy *topology.Policy, ways ...[]*topology.Policy) []*topology.Policy {
	way := ways[len(ways)-1]
	if i := slices.IndexFunc(ways, func(way []*topology.Policy) bool { return p.appliesAlike(policy, way) }); i >= 0 {
		way = ways[i]
	}
	p.suggested = append(p.suggested, way...)
	return way
}

// contenders are the policies that would apply to the object, each if it were alone.
func contenders(choice topology.PolicyChoice) []*topology.Policy {
	if choice.Winner == nil {
		return nil
	}
	return slices.Concat([]*topology.Policy{choice.Winner}, choice.Tied, choice.Shadowed)
}

// hidesAnother reports whether the policy stands, on that object, before one that does more than mirror.
// It need not be the winner, as the fix for another finding may remove that.
func hidesAnother(kind topology.Kind, choice topology.PolicyChoice, policy *topology.Policy) bool {
	acts := func(key string) bool { return !isMirroringKey(key) && effective.ActsOn(key, kind) }
	policies := contenders(choice)
	return slices.Contains(policies, policy) && slices.ContainsFunc(policies, func(other *topology.Policy) bool {
		return other != policy && other.Priority <= policy.Priority && slices.ContainsFunc(other.Definition.Keys(), acts)
	})
}

// hiddenOn names the queues and exchanges on which the policy would hide another under the new version.
func (p *pass) hiddenOn(policy *topology.Policy) (names []string) {
	for _, q := range p.after.Queues {
		if hidesAnother(topology.KindQueue, q.Policy, policy) || hidesAnother(topology.KindQueue, q.OperatorPolicy, policy) {
			names = append(names, q.Name)
		}
	}
	for _, x := range p.after.Exchanges {
		if hidesAnother(topology.KindExchange, x.Policy, policy) {
			names = append(names, x.Name)
		}
	}
	return names
}
