package topology

import (
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
)

var upstreamFormat = kindFormat{
	kind: KindUpstream, section: "upstreams", read: byName((*documentReader).readUpstream), write: (*objectWriter).upstreams,
	list: parametersList, component: facts.UpstreamComponent, readExported: (*definitionsReader).readExportedUpstream,
	export: inEachVhost(func(d *exportedDefinitions, v *Vhost) {
		for _, upstream := range asked(v.Upstreams) {
			if !upstream.External {
				d.addParameter(v.Name, facts.UpstreamComponent, upstream.Name, upstream.BrokerValue(v.Name))
			}
		}
	}),
	asked: withLinks,
	refuse: func(c *refusalCheck, r *Resolved) {
		for _, upstream := range r.Vhost.Upstreams {
			if !upstream.External {
				c.on(KindUpstream, upstream.Name, &upstream.Declaration).checkName()
				c.checkOptions(upstream.Options, setting.UpstreamOptions())
			}
		}
	},
}

var upstreamSetFormat = kindFormat{
	kind: KindUpstreamSet, section: "upstream_sets", read: byName((*documentReader).readUpstreamSet), write: (*objectWriter).upstreamSets,
	list: parametersList, component: facts.UpstreamSetComponent, readExported: (*definitionsReader).readExportedUpstreamSet,
	export: inEachVhost(func(d *exportedDefinitions, v *Vhost) {
		for _, set := range asked(v.UpstreamSets) {
			d.addParameter(v.Name, facts.UpstreamSetComponent, set.Name, append([]Table{}, set.Members...))
		}
	}),
	asked: withLinks, refuse: (*refusalCheck).checkUpstreamSets,
}

var upstreamFields = slices.Concat(locationFields, []string{"options", "external"}, noteFields)

func fieldOfUpstreamKey(key string) string {
	if key == setting.UpstreamURI {
		return "the upstream's own " + uriField
	}
	return ""
}

// readUpstream records the place of its location as At("from", "uri").
func (d *documentReader) readUpstream(named entry) {
	settings := d.fields(named.value, "an upstream", upstreamFields)
	upstream := &Upstream{Name: named.name, External: d.isExternal(settings), Declaration: Declaration{Pos: d.pos(named.key)}}
	location, given := d.readLocation(settings, &upstream.Declaration, "from", d.vhost.Name)
	upstream.Location = location
	for _, e := range settings.list {
		if e.name == "options" {
			upstream.Options = d.readOptions(e, &upstream.Declaration, fieldOfUpstreamKey)
		} else {
			d.readNote(e, &upstream.Declaration)
		}
	}
	// In its own vhost an upstream makes sense only under another name.
	isRenamed := upstream.Options[setting.UpstreamExchange] != nil || upstream.Options[setting.UpstreamQueue] != nil
	if !given && !upstream.External && !isRenamed && !settings.mistaken {
		d.fail(named.key, fmt.Sprintf("upstream %q does not say where it is", named.name), "give one of: "+strings.Join(locationFields, ", "))
	}
	addOnce(d.vhost, &d.vhost.Upstreams, upstream, objectName{KindUpstream, upstream.Name}, upstream.Pos)
}

func (d *definitionsReader) readExportedUpstream(object fields, item *yaml.Node) {
	var declaration Declaration
	name, pos := d.nameOf(object, item, "an upstream")
	upstream := UpstreamFromBroker(name, d.vhostNameOf(object), d.readExportedValue(object, item, "an upstream", &declaration, setting.UpstreamURI))
	upstream.Declaration = declaration
	upstream.Pos = pos
	upstream.mark("from", uriField, upstream.At("options", setting.UpstreamURI))
	addExported(d, object, item, upstream, objectName{KindUpstream, name}, func(v *Vhost) *[]*Upstream { return &v.Upstreams })
}

func (w *objectWriter) upstreams() *yaml.Node {
	all := blockMapping()
	for _, upstream := range sortedByName(asked(w.Vhost.Upstreams), func(u *Upstream) string { return u.Name }) {
		m := blockMapping()
		m.addNotes(&upstream.Declaration)
		m.addFlag("external", upstream.External, false)
		m.addLocation(upstream.Location, "", w.Vhost.Name)
		m.addUnlessEmpty("options", tableNode(upstream.Options))
		all.add(upstream.Name, m.compact())
	}
	return all.Node
}

func (d *documentReader) readUpstreamSet(named entry) {
	set := &UpstreamSet{Name: named.name, Declaration: Declaration{Pos: d.pos(named.key)}}
	if isNull(named.value) {
		d.fail(named.key, fmt.Sprintf("upstream set %q has no members", named.name), "list its upstreams")
	} else {
		d.readMembers(d.listItems(named), set)
	}
	addOnce(d.vhost, &d.vhost.UpstreamSets, set, objectName{KindUpstreamSet, set.Name}, set.Pos)
}

// readMembers takes for each the name of an upstream, or the broker's own table.
func (r *reader) readMembers(items []*yaml.Node, set *UpstreamSet) {
	for _, item := range items {
		e := entry{"a member of a set", item, item}
		var member Table
		if item.Kind == yaml.MappingNode {
			member = r.readOptions(e, &set.Declaration, fieldOfUpstreamKey)
		} else {
			member = Table{setting.SetMember: r.name(e)}
		}
		name, isNamed := member[setting.SetMember].(string)
		if !isNamed {
			r.fail(item, "a member of a set needs the name of its upstream", "write the name alone, or {upstream: NAME, ...}")
		}
		set.mark("upstreams", name, r.pos(item))
		set.Members = append(set.Members, member)
	}
}

func (d *definitionsReader) readExportedUpstreamSet(object fields, item *yaml.Node) {
	set := &UpstreamSet{}
	set.Name, set.Pos = d.nameOf(object, item, "an upstream set")
	if value, found := d.parameterValue(object, item, "an upstream set"); found {
		d.readMembers(d.items(value), set)
	}
	addExported(d, object, item, set, objectName{KindUpstreamSet, set.Name}, func(v *Vhost) *[]*UpstreamSet { return &v.UpstreamSets })
}

func (w *objectWriter) upstreamSets() *yaml.Node {
	all := blockMapping()
	for _, set := range sortedByName(asked(w.Vhost.UpstreamSets), func(s *UpstreamSet) string { return s.Name }) {
		members := textsNode(nil)
		for _, member := range set.Members {
			node := valueNode(member)
			if len(member) == 1 {
				node = valueNode(member[setting.SetMember])
			}
			members.Content = append(members.Content, node)
		}
		all.add(set.Name, members)
	}
	return all.Node
}

func (c *refusalCheck) checkUpstreamSets(r *Resolved) {
	for _, set := range r.Vhost.UpstreamSets {
		c.on(KindUpstreamSet, set.Name, &set.Declaration).checkName()
		if set.Name == facts.AllUpstreams {
			c.refuse(set.Pos, "that name stands for every upstream of the vhost, so the broker never reads this set", "rename it, or remove it")
		}
		known := setting.UpstreamOptions()
		known[setting.SetMember] = nil
		for _, member := range set.Members {
			c.checkOptions(member, known)
		}
	}
}
