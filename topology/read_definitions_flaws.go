package topology

import (
	"cmp"
	"fmt"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// A definitions file for a whole broker must stand alone: a blank node that loads one at boot
// makes neither the vhost "/" nor the user guest, and does not start if the import fails.

// routingSections are those whose objects have no vhost field in an export of one vhost.
var routingSections = []string{"exchanges", "queues", "bindings"}

// findFlaws looks at an export that has been read.
func (d *definitionsReader) findFlaws(root *yaml.Node) {
	if d.formats.listed == nil {
		d.formats.listed = map[objectName]bool{}
	}
	for kind, section := range map[Kind]string{KindVhost: "vhosts", KindUser: "users"} {
		for _, item := range elements(member(root, section)) {
			d.formats.listed[objectName{kind, memberText(item, "name")}] = true
		}
	}
	d.lastSteps = append(d.lastSteps, func() {
		d.requireDurability(elements(member(root, "exchanges")))
		d.findFieldFlaws(root)
	})
	if !isForWholeBroker(root) {
		return
	}
	// Another file of the same folder may list what this one needs.
	d.lastSteps = append(d.lastSteps, func() {
		for _, format := range kindFormats {
			if format.kind != KindVhost && format.kind != KindUser && format.list != "" {
				d.findFlawsIn(format, elements(member(root, format.list)))
			}
		}
	})
}

// requireDurability reports the first exchange that does not say whether it is durable, on which an import into Mnesia crashes.
func (d *definitionsReader) requireDurability(exchanges []*yaml.Node) {
	for _, item := range exchanges {
		name, vhost := memberText(item, "name"), d.byName[cmp.Or(memberText(item, "vhost"), d.ownVhost)]
		durable := member(item, "durable")
		if vhost == nil || durable != nil && (durable.ShortTag() == "!!bool" || isPlaceholder(durable.Value)) || name == "" || facts.IsBrokerName(name) {
			continue
		}
		if version := cmp.Or(d.options.Version, d.environment.version, vhost.targetVersion()); !facts.KhepriByDefault.In(version) {
			d.addFlaw(vhost.Name, Flaw{Kind: KindExchange, Name: name, Problem: Problem{
				Rule: ruleDefinitionsIncomplete, Pos: d.pos(item), Fix: `add "durable": true to each exchange`,
				Message: fmt.Sprintf(`%s has no "durable" field of true or false, so RabbitMQ %s fails to import this file`, display.Object(KindExchange, name), version),
			}})
			return
		}
	}
}

func isForWholeBroker(root *yaml.Node) bool {
	hasVhost := func(item *yaml.Node) bool { return member(item, "vhost") != nil }
	return len(elements(member(root, "vhosts")))+len(elements(member(root, "users"))) > 0 ||
		slices.ContainsFunc(routingSections, func(section string) bool { return slices.ContainsFunc(elements(member(root, section)), hasVhost) })
}

func (d *definitionsReader) findFlawsIn(format kindFormat, items []*yaml.Node) {
	var homeless []*yaml.Node
	for _, item := range items {
		if item.Kind != yaml.MappingNode || memberText(item, "component") != format.component {
			continue
		}
		if vhost := member(item, "vhost"); vhost != nil && !isNull(vhost) {
			d.requireListed(KindVhost, vhost, vhost.Value)
		} else if !facts.IsBrokerName(memberText(item, "name")) {
			homeless = append(homeless, item)
		}
		// Lint knows of any other user that is not declared.
		if user := member(item, "user"); user != nil && user.Value == facts.DefaultUser {
			d.requireListed(KindUser, user, memberText(item, "vhost"))
		}
	}
	if len(homeless) == 0 {
		return
	}
	name := exportedNameOf(format.kind, homeless[0])
	message := display.Object(format.kind, name) + ` has no "vhost" field`
	if others := len(homeless) - 1; others > 0 {
		message += ", like " + display.Number(others) + " more"
	}
	d.addFlaw(d.ownVhost, Flaw{Kind: format.kind, Name: name, Problem: Problem{
		Rule: ruleDefinitionsIncomplete, Pos: d.pos(homeless[0]),
		Message: message + ", which an import into the whole broker needs", Fix: fmt.Sprintf(`add "vhost": %q`, d.ownVhost),
	}})
}

func exportedNameOf(kind Kind, item *yaml.Node) string {
	if kind == KindBinding {
		return (&Binding{Source: memberText(item, "source"), Destination: memberText(item, "destination"), Key: memberText(item, "routing_key")}).String()
	}
	return cmp.Or(memberText(item, "name"), memberText(item, "user"))
}

// requireListed reports the first use of a vhost or a user that no export lists.
func (d *definitionsReader) requireListed(kind Kind, name *yaml.Node, inVhost string) {
	id := objectName{kind, name.Value}
	if d.formats.listed[id] || isPlaceholder(name.Value) {
		return
	}
	d.formats.listed[id] = true
	d.addFlaw(inVhost, Flaw{Kind: kind, Name: name.Value, Problem: Problem{
		Rule: ruleDefinitionsIncomplete, Pos: d.pos(name), Fix: fmt.Sprintf(`list it under "%ss"`, kind),
		Message: fmt.Sprintf(`%s is not listed under "%ss", so a blank node that loads this file at boot does not start`, display.Object(kind, name.Value), kind),
	}})
}

// addFlaw falls back on the first vhost, since a permission alone brings none into being.
func (l *loader) addFlaw(vhost string, flaw Flaw) {
	if len(l.vhosts) > 0 {
		home := cmp.Or(l.byName[vhost], l.vhosts[0])
		home.Flaws = append(home.Flaws, flaw)
	}
}
