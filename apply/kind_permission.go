package apply

import (
	"context"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/access"
	"github.com/rmqtopo/rmqtopo/internal/facts/pattern"
	"github.com/rmqtopo/rmqtopo/topology"
)

var permissionKind = &kind{
	name: topology.KindPermission, onDifference: Update, deletable: true, tag: facts.Administrator,
	models: &modelList[topology.Permission]{
		list:        func(v *topology.Vhost) *[]*topology.Permission { return &v.Permissions },
		name:        func(p *topology.Permission) string { return p.User },
		owner:       func(p *topology.Permission) string { return p.User },
		declaration: func(p *topology.Permission) *topology.Declaration { return &p.Declaration },
		toObject: func(p *topology.Permission, _ site) *Object {
			return &Object{Value: topology.Table{string(access.Configure): p.Configure, string(access.Write): p.Write, string(access.Read): p.Read}}
		},
		toModel: (*Object).permission,
	},
	complete: func(o *Object) bool { return len(o.Value) == len(access.Operations()) },
	writer:   permissionWriter{},
}

var topicPermissionKind = &kind{
	name: topology.KindTopicPermission, onDifference: Update, deletable: true, tag: facts.Administrator,
	models: &modelList[topology.TopicPermission]{
		list:        func(v *topology.Vhost) *[]*topology.TopicPermission { return &v.TopicPermissions },
		name:        (*topology.TopicPermission).ID,
		owner:       func(p *topology.TopicPermission) string { return p.User },
		declaration: func(p *topology.TopicPermission) *topology.Declaration { return &p.Declaration },
		toObject: func(p *topology.TopicPermission, _ site) *Object {
			return &Object{User: p.User, Exchange: p.Exchange, Value: topology.Table{string(access.Write): p.Write, string(access.Read): p.Read}}
		},
		toModel: func(o *Object, _ string) *topology.TopicPermission { return o.topicPermission() },
	},
	complete: func(o *Object) bool { return o.User != "" && o.Value != nil },
	writer:   topicPermissionWriter{},
}

// pattern is "", which allows nothing, for an object that is nil.
func (o *Object) pattern(operation access.Operation) string {
	text, _ := o.entries()[string(operation)].(string)
	return text
}

func (o *Object) permission(user string) *topology.Permission {
	return &topology.Permission{User: user, Configure: o.pattern(access.Configure), Write: o.pattern(access.Write), Read: o.pattern(access.Read)}
}

func (o *Object) topicPermission() *topology.TopicPermission {
	return &topology.TopicPermission{User: o.User, Exchange: o.Exchange, Write: o.pattern(access.Write), Read: o.pattern(access.Read)}
}

// allowsAllOf is true only where the patterns plainly show it.
func (o *Object) allowsAllOf(other *Object) bool {
	return !slices.ContainsFunc(access.Operations(), func(operation access.Operation) bool {
		return !pattern.Covers(o.pattern(operation), other.pattern(operation))
	})
}

// isCreatorsPermission recognises what the broker gives whoever creates a vhost.
func (o *Object) isCreatorsPermission() bool {
	return !slices.ContainsFunc(access.Operations(), func(operation access.Operation) bool { return o.pattern(operation) != ".*" })
}

type permissionWriter struct{}

// phase lets the account in use keep what it has until its work is done. In a new vhost that is everything.
func (permissionWriter) phase(s *schedule, c *Change) phase {
	switch {
	case c.Action == Delete:
		return phaseRevoke
	case c.Name == s.account && (c.Action == Create || !c.After.allowsAllOf(c.Before)):
		return phaseRevoke
	case c.Action == Update && !c.After.allowsAllOf(c.Before) && c.Before.allowsAllOf(c.After):
		return phaseRevoke
	}
	return phaseGrant
}

func (permissionWriter) put(ctx context.Context, s *session, v *vhostPlan, c *Change) error {
	return s.writer.PutPermission(ctx, v.name, c.After.permission(c.Name))
}

func (permissionWriter) remove(ctx context.Context, s *session, v *vhostPlan, c *Change) error {
	return s.writer.DeletePermission(ctx, v.name, c.Name)
}

type topicPermissionWriter struct{}

// phase sees that a user never has the permission without the topic permission that narrows it.
func (topicPermissionWriter) phase(s *schedule, c *Change) phase {
	switch user := c.owner(); {
	case c.Action == Delete:
		return phaseLift
	case c.Action == Update && c.After.allowsAllOf(c.Before):
		return phaseGrant
	case user != s.account && s.changeTo(ref{topology.KindPermission, user}).Action != "":
		return phaseNarrowGrants
	}
	return phaseRevoke
}

func (topicPermissionWriter) put(ctx context.Context, s *session, v *vhostPlan, c *Change) error {
	return s.writer.PutTopicPermission(ctx, v.name, c.After.topicPermission())
}

func (topicPermissionWriter) remove(ctx context.Context, s *session, v *vhostPlan, c *Change) error {
	return s.writer.DeleteTopicPermission(ctx, v.name, c.Before.topicPermission())
}
