package topology

import (
	"slices"

	"gopkg.in/yaml.v3"
)

var permissionFormat = kindFormat{
	kind: KindPermission, section: "permissions", read: byName((*documentReader).readPermission), write: (*objectWriter).permissions,
	list: "permissions", readExported: (*definitionsReader).readExportedPermission,
	export: inEachVhost(func(d *exportedDefinitions, v *Vhost) {
		for _, p := range asked(v.Permissions) {
			d.Permissions = append(d.Permissions, exportedPermission{p.User, v.Name, p.Configure, p.Write, p.Read})
		}
	}),
	asked: withAccess,
	refuse: func(c *refusalCheck, r *Resolved) {
		for _, p := range r.Vhost.Permissions {
			c.on(KindPermission, p.User, &p.Declaration).checkPatterns(p.patterns())
		}
	},
}

// Topic permissions are written within their user's permissions.
var topicPermissionFormat = kindFormat{
	kind: KindTopicPermission,
	list: "topic_permissions", readExported: (*definitionsReader).readExportedTopicPermission,
	export: inEachVhost(func(d *exportedDefinitions, v *Vhost) {
		for _, p := range asked(v.TopicPermissions) {
			d.TopicPermissions = append(d.TopicPermissions, exportedTopicPermission{p.User, v.Name, p.Exchange, p.Write, p.Read})
		}
	}),
	asked: withAccess,
	refuse: func(c *refusalCheck, r *Resolved) {
		for _, p := range r.Vhost.TopicPermissions {
			c.on(KindTopicPermission, p.ID(), &p.Declaration).checkPatterns(p.patterns())
		}
	},
}

type exportedPermission struct {
	User      string `json:"user"`
	Vhost     string `json:"vhost"`
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

type exportedTopicPermission struct {
	User     string `json:"user"`
	Vhost    string `json:"vhost"`
	Exchange string `json:"exchange"`
	Write    string `json:"write"`
	Read     string `json:"read"`
}

var (
	permissionFields      = slices.Concat([]string{"configure", "write", "read", "topics"}, noteFields)
	topicPermissionFields = slices.Concat([]string{"write", "read"}, noteFields)
)

// namedPattern is a field that holds a pattern.
type namedPattern struct {
	field string
	text  *string
}

func (p *Permission) patterns() []namedPattern {
	return []namedPattern{{"configure", &p.Configure}, {"write", &p.Write}, {"read", &p.Read}}
}

func (p *TopicPermission) patterns() []namedPattern {
	return []namedPattern{{"write", &p.Write}, {"read", &p.Read}}
}

// readPatterns also reads the notes.
func (r *reader) readPatterns(settings fields, object *Declaration, patterns []namedPattern) {
	for _, p := range patterns {
		if e, found := settings.get(p.field); found {
			*p.text = r.name(e)
			object.mark(p.field, "", r.pos(e.value))
		}
	}
	for _, e := range settings.list {
		r.readNote(e, object)
	}
}

func (d *documentReader) readPermission(named entry) {
	settings := d.fields(named.value, "a user's permissions", permissionFields)
	permission := &Permission{User: named.name, Declaration: Declaration{Pos: d.pos(named.key)}}
	d.readPatterns(settings, &permission.Declaration, permission.patterns())
	addOnce(d.vhost, &d.vhost.Permissions, permission, objectName{KindPermission, permission.User}, permission.Pos)
	topics, found := settings.get("topics")
	if !found {
		return
	}
	for _, e := range d.entries(topics.value, topics.name) {
		topic := &TopicPermission{User: named.name, Exchange: e.name, Declaration: Declaration{Pos: d.pos(e.key), LintIgnore: permission.LintIgnore}}
		d.readPatterns(d.fields(e.value, "a topic permission", topicPermissionFields), &topic.Declaration, topic.patterns())
		addOnce(d.vhost, &d.vhost.TopicPermissions, topic, objectName{KindTopicPermission, topic.ID()}, topic.Pos)
	}
}

func (d *definitionsReader) userOf(object fields, item *yaml.Node) (string, Position) {
	if e, found := object.get("user"); found {
		return d.name(e), d.pos(e.value)
	}
	return "", d.pos(item)
}

func (d *definitionsReader) readExportedPermission(object fields, item *yaml.Node) {
	d.require(object, item, "a permission", "user", "configure", "write", "read")
	permission := &Permission{}
	permission.User, permission.Pos = d.userOf(object, item)
	d.readPatterns(object, &permission.Declaration, permission.patterns())
	addExported(d, object, item, permission, objectName{KindPermission, permission.User}, func(v *Vhost) *[]*Permission { return &v.Permissions })
}

func (d *definitionsReader) readExportedTopicPermission(object fields, item *yaml.Node) {
	d.require(object, item, "a topic permission", "user", "exchange", "write", "read")
	topic := &TopicPermission{}
	topic.User, topic.Pos = d.userOf(object, item)
	if e, found := object.get("exchange"); found {
		topic.Exchange = d.name(e)
	}
	d.readPatterns(object, &topic.Declaration, topic.patterns())
	addExported(d, object, item, topic, objectName{KindTopicPermission, topic.ID()}, func(v *Vhost) *[]*TopicPermission { return &v.TopicPermissions })
}

// permissions leaves out the topic permissions of a user who may not enter the vhost, which have no effect.
func (w *objectWriter) permissions() *yaml.Node {
	all := blockMapping()
	topicPermissions := sortedByName(asked(w.Vhost.TopicPermissions), (*TopicPermission).ID)
	for _, permission := range sortedByName(asked(w.Vhost.Permissions), func(p *Permission) string { return p.User }) {
		m, topics := patternsMapping(&permission.Declaration, permission.patterns()), blockMapping()
		for _, topic := range topicPermissions {
			if topic.User == permission.User {
				topics.add(topic.Exchange, patternsMapping(&topic.Declaration, topic.patterns()).compact())
			}
		}
		m.addUnlessEmpty("topics", topics.Node)
		all.add(permission.User, m.compact())
	}
	return all.Node
}

func patternsMapping(object *Declaration, patterns []namedPattern) mapping {
	m := blockMapping()
	for _, p := range patterns {
		m.addUnlessEmpty(p.field, textNode(*p.text))
	}
	m.addNotes(object)
	return m
}

func (c *refusalCheck) checkPatterns(patterns []namedPattern) {
	for _, p := range patterns {
		c.checkPattern(c.object.At(p.field), *p.text)
	}
}
