package apply

import (
	"context"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/topology"
)

var shovelKind = &kind{
	name: topology.KindShovel, onDifference: Update, deletable: true, tag: facts.Policymaker,
	models: &modelList[topology.Shovel]{
		list:        func(v *topology.Vhost) *[]*topology.Shovel { return &v.Shovels },
		name:        func(s *topology.Shovel) string { return s.Name },
		declaration: func(s *topology.Shovel) *topology.Declaration { return &s.Declaration },
		toObject:    func(s *topology.Shovel, at site) *Object { return linkObject(s.BrokerValue(at.vhost), nil) },
		toObjectBeside: func(present, wanted *topology.Shovel, at site) *Object {
			return linkObject(present.BrokerValue(at.vhost), wanted.BrokerValue(at.vhost))
		},
		toModel:  (*Object).shovel,
		external: func(s *topology.Shovel) bool { return s.External },
	},
	complete: hasValue,
	writer:   linkWriter{facts.ShovelComponent},
}

var upstreamKind = &kind{
	name: topology.KindUpstream, onDifference: Update, deletable: true, tag: facts.Policymaker,
	models: &modelList[topology.Upstream]{
		list:        func(v *topology.Vhost) *[]*topology.Upstream { return &v.Upstreams },
		name:        func(u *topology.Upstream) string { return u.Name },
		declaration: func(u *topology.Upstream) *topology.Declaration { return &u.Declaration },
		toObject:    func(u *topology.Upstream, at site) *Object { return linkObject(u.BrokerValue(at.vhost), nil) },
		toObjectBeside: func(present, wanted *topology.Upstream, at site) *Object {
			return linkObject(present.BrokerValue(at.vhost), wanted.BrokerValue(at.vhost))
		},
		toModel: func(o *Object, name string) *topology.Upstream {
			return topology.UpstreamFromBroker(name, "", o.linkValue())
		},
		external: func(u *topology.Upstream) bool { return u.External },
	},
	complete: hasValue,
	writer:   linkWriter{facts.UpstreamComponent},
}

const membersEntry = "upstreams"

var upstreamSetKind = &kind{
	name: topology.KindUpstreamSet, onDifference: Update, deletable: true, tag: facts.Policymaker,
	models: &modelList[topology.UpstreamSet]{
		list:        func(v *topology.Vhost) *[]*topology.UpstreamSet { return &v.UpstreamSets },
		name:        func(s *topology.UpstreamSet) string { return s.Name },
		declaration: func(s *topology.UpstreamSet) *topology.Declaration { return &s.Declaration },
		toObject: func(s *topology.UpstreamSet, _ site) *Object {
			members := []any{}
			for _, member := range s.Members {
				members = append(members, linkObject(member, nil).Value)
			}
			return &Object{Value: topology.Table{membersEntry: members}}
		},
		toModel: (*Object).upstreamSet,
	},
	complete: hasValue,
	writer:   linkWriter{facts.UpstreamSetComponent},
}

func hasValue(o *Object) bool { return o.Value != nil }

func isLink(kind topology.Kind) bool {
	return kind == topology.KindShovel || kind == topology.KindUpstream || kind == topology.KindUpstreamSet
}

func (o *Object) shovel(name string) *topology.Shovel {
	return topology.ShovelFromBroker(name, o.linkValue())
}

func (o *Object) upstreamSet(name string) *topology.UpstreamSet {
	set := &topology.UpstreamSet{Name: name}
	members, _ := o.Value[membersEntry].([]any)
	for _, member := range members {
		table, _ := member.(topology.Table)
		set.Members = append(set.Members, table)
	}
	return set
}

// shovelLink takes one side of a shovel's change.
func (c *Change) shovelLink(side *Object) *link.Link {
	return link.OfShovel(c.Vhost, side.shovel(c.Name))
}

type linkWriter struct{ component string }

// phase keeps an old link until the new ones run, unless it may be in the way of a migration.
func (linkWriter) phase(s *schedule, c *Change) phase {
	switch {
	case c.Action != Delete && c.Kind == topology.KindUpstreamSet:
		return phaseUpstreamSets
	case c.Action != Delete:
		return phaseLinks
	case c.Kind == topology.KindShovel && slices.ContainsFunc(s.everyChange, (*Change).migrates):
		return phaseDeleteShovelsEarly
	}
	return phaseDeleteLinks
}

func (linkWriter) put(ctx context.Context, s *session, v *vhostPlan, c *Change) error {
	switch declared := v.desired.models[c.ref()]; c.Kind {
	case topology.KindShovel:
		return s.writer.PutShovel(ctx, v.name, valueIn[topology.Shovel](declared))
	case topology.KindUpstream:
		return s.writer.PutUpstream(ctx, v.name, valueIn[topology.Upstream](declared))
	default:
		return s.writer.PutUpstreamSet(ctx, v.name, valueIn[topology.UpstreamSet](declared))
	}
}

func (w linkWriter) remove(ctx context.Context, s *session, v *vhostPlan, c *Change) error {
	return s.writer.DeleteLink(ctx, w.component, v.name, c.Name)
}
