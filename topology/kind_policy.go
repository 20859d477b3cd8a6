package topology

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
)

var policyFormat = kindFormat{
	kind: KindPolicy, section: "policies",
	read:  byName(func(d *documentReader, e entry) { d.readPolicy(e, KindPolicy) }),
	write: func(w *objectWriter) *yaml.Node { return policiesNode(w.Vhost.Policies) },
	list:  "policies",
	readExported: func(d *definitionsReader, object fields, item *yaml.Node) {
		d.readExportedPolicy(object, object, item, KindPolicy)
	},
	export: inEachVhost(func(d *exportedDefinitions, v *Vhost) {
		for _, p := range ownPolicies(v.Policies) {
			d.Policies = append(d.Policies, exportedPolicy{exportedName{v.Name, p.Name}, bodyOf(p)})
		}
	}),
	refuse: func(c *refusalCheck, r *Resolved) { c.checkPolicies(KindPolicy, r.Vhost.Policies) },
}

var operatorPolicyFormat = kindFormat{
	kind: KindOperatorPolicy, section: "operator_policies",
	read:  byName(func(d *documentReader, e entry) { d.readPolicy(e, KindOperatorPolicy) }),
	write: func(w *objectWriter) *yaml.Node { return policiesNode(w.Vhost.OperatorPolicies) },
	list:  parametersList, component: string(KindOperatorPolicy),
	readExported: func(d *definitionsReader, object fields, item *yaml.Node) {
		if e, found := d.parameterValue(object, item, "an operator policy"); found {
			d.readExportedPolicy(object, fields{list: d.entries(e.value, e.name)}, item, KindOperatorPolicy)
		}
	},
	export: inEachVhost(func(d *exportedDefinitions, v *Vhost) {
		for _, p := range ownPolicies(v.OperatorPolicies) {
			d.addParameter(v.Name, string(KindOperatorPolicy), p.Name, bodyOf(p))
		}
	}),
	refuse: func(c *refusalCheck, r *Resolved) { c.checkPolicies(KindOperatorPolicy, r.Vhost.OperatorPolicies) },
}

var policyFields = slices.Concat([]string{"pattern", "apply_to", "priority", "definition", "external"}, noteFields)

func (d *documentReader) readPolicy(named entry, kind Kind) {
	policy := &Policy{Name: named.name, ApplyTo: "all", Declaration: Declaration{Pos: d.pos(named.key)}}
	settings := d.fields(named.value, "a policy", policyFields)
	policy.External = d.isExternal(settings)
	if !policy.External || settings.has("pattern") || settings.has("definition") {
		d.require(settings, named.key, fmt.Sprintf("policy %q", named.name), "pattern", "definition")
	}
	for _, e := range settings.list {
		d.readPolicySetting(e, policy)
	}
	d.vhost.addPolicy(policy, kind)
}

func (r *reader) readPolicySetting(e entry, policy *Policy) {
	switch e.name {
	case "pattern":
		policy.Pattern = r.name(e)
	case "apply_to", "apply-to":
		policy.ApplyTo = r.choice(e, applyToValues...)
		e.name = "apply_to"
	case "priority":
		policy.Priority = r.priority(e)
	case "definition":
		policy.Definition = r.table(e, &policy.Declaration, e.name)
	default:
		r.readNote(e, &policy.Declaration)
		return
	}
	policy.mark(e.name, "", r.pos(e.value))
}

func (r *reader) priority(e entry) float64 {
	if text, ok := r.text(e); ok && strings.Contains(text, ".") && floatLike.MatchString(text) {
		if priority, err := strconv.ParseFloat(text, 64); err == nil {
			return priority
		}
	}
	return float64(r.integer(e))
}

func (d *definitionsReader) readExportedPolicy(object, settings fields, item *yaml.Node, kind Kind) {
	policy := &Policy{ApplyTo: "all"}
	policy.Name, policy.Pos = d.nameOf(object, item, "a policy")
	d.require(settings, item, "a policy", "pattern", "definition")
	for _, e := range settings.list {
		if known := []string{"pattern", "apply-to", "priority", "definition"}; slices.Contains(known, e.name) {
			d.readPolicySetting(e, policy)
		} else {
			d.noticeMisspelling(e, known...)
		}
	}
	d.vhostOf(object, item).addPolicy(policy, kind)
}

func policiesNode(policies []*Policy) *yaml.Node {
	all := blockMapping()
	for _, policy := range sortedByName(policies, func(p *Policy) string { return p.Name }) {
		m := blockMapping()
		m.addNotes(&policy.Declaration)
		m.addFlag("external", policy.External, false)
		all.add(policy.Name, m.Node)
		if policy.isOnlyName() {
			continue
		}
		m.add("pattern", textNode(policy.Pattern))
		if policy.ApplyTo != "all" {
			m.add("apply_to", textNode(policy.ApplyTo))
		}
		if policy.Priority != 0 {
			m.add("priority", plainNode(strconv.FormatFloat(policy.Priority, 'f', -1, 64)))
		}
		m.add("definition", tableNode(policy.Definition))
	}
	return all.Node
}

func (p *Policy) isOnlyName() bool { return p.External && len(p.Definition) == 0 }

func ownPolicies(policies []*Policy) []*Policy {
	return slices.DeleteFunc(slices.Clone(policies), func(p *Policy) bool { return p.External })
}

func bodyOf(p *Policy) policyBody { return policyBody{p.Pattern, p.ApplyTo, p.Priority, p.Definition} }

func (c *refusalCheck) checkPolicies(kind Kind, policies []*Policy) {
	for _, policy := range ownPolicies(policies) {
		c.on(kind, policy.Name, &policy.Declaration).checkPolicy(policy)
	}
}

func (c *refusalCheck) checkPolicy(policy *Policy) {
	c.checkName()
	c.checkPattern(policy.At("pattern"), policy.Pattern)
	c.checkFederationKeys(policy)
	if len(policy.Definition) == 0 {
		c.refuse(policy.At("definition"), "the broker refuses an empty definition", "give it a key, or remove the policy")
	}
	mirroring := slices.DeleteFunc(policy.Definition.Keys(), func(name string) bool { return !c.rows.Get(name).Mirroring })
	if len(mirroring) > 0 {
		c.checkMirroring(policy, mirroring)
	}
	for _, name := range policy.Definition.Keys() {
		switch row := c.rows.Get(name); {
		case row.Key == "":
			c.refuseUnknownKey(policy.At("definition", name), display.Name(name), notPolicyKey(name), c.policyKeyFix(name))
		case row.InPolicy == 0:
			c.refuse(policy.At("definition", name), notPolicyKey(name), c.policyKeyFix(name))
		case row.Denied != nil:
			c.refuseDenied(policy.At("definition", name), name, row)
		case c.kind == KindOperatorPolicy && !row.InOperatorPolicy:
			c.refuse(policy.At("definition", name), fmt.Sprintf("an operator policy cannot have %s", name), "move it to an ordinary policy")
		case row.PolicyRange != nil:
			c.checkValue("definition", name, policy.Definition[name], row.PolicyRange)
		default:
			c.checkValue("definition", name, policy.Definition[name], row.Range)
		}
	}
	for _, conflict := range c.rows.Conflicts(policy.Definition) {
		c.refuse(policy.At("definition", conflict.Key), conflict.Message, conflict.Fix)
	}
}

func notPolicyKey(name string) string {
	return display.Name(name) + " is not a policy key, so the broker refuses the whole policy"
}

func (c *refusalCheck) checkFederationKeys(policy *Policy) {
	given := slices.DeleteFunc(setting.FederationKeys(), func(key string) bool { return policy.Definition[key] == nil })
	if len(given) > 1 {
		c.refuse(policy.At("definition", given[1]), fmt.Sprintf("the broker refuses %s beside %s", given[1], given[0]), "keep one of them")
	}
	if text, isText := policy.Definition[setting.FederationUpstreamPattern].(string); isText {
		c.checkPattern(policy.At("definition", setting.FederationUpstreamPattern), text)
	}
}

func (c *refusalCheck) checkMirroring(policy *Policy, keys []string) {
	pos, mode, parameters := policy.At("definition", keys[0]), policy.Definition[setting.HAMode], policy.Definition[setting.HAParams]
	switch {
	case facts.MirroringRemoved.In(c.version):
		c.refuse(pos, fmt.Sprintf("RabbitMQ %s has no classic queue mirroring, so it refuses a policy with %s", c.version, strings.Join(keys, ", ")),
			"remove those keys and use quorum queues, or target 3.13 (`rabbitmq` in the file, or --rabbitmq) if that is what you run")
	case mode == nil:
		c.refuse(pos, "the broker refuses "+keys[0]+" without ha-mode", "add ha-mode")
	case mode == "all" && parameters != nil:
		c.refuse(policy.At("definition", setting.HAParams), "ha-mode all takes no ha-params", "remove ha-params")
	case (mode == "exactly" || mode == "nodes") && parameters == nil:
		c.refuse(pos, "that ha-mode needs ha-params", "add ha-params: a number for exactly, a list for nodes")
	default:
		c.checkValue("definition", setting.HAParams, parameters, setting.MirrorParameters(mode))
	}
}

func (c *refusalCheck) policyKeyFix(name string) string {
	plain := strings.ReplaceAll(setting.KeyOf(name), "_", "-")
	if row := c.rows.Get(plain); row.InPolicy == 0 && row.AsArgument != 0 || plain == "queue-type" {
		return "set it on the queue: a policy cannot"
	}
	known := slices.DeleteFunc(slices.Sorted(maps.Keys(c.rows)), func(key string) bool { return c.rows[key].InPolicy == 0 })
	if question := suggest.DidYouMean(name, known); question != "" {
		return question
	}
	return "remove it"
}
