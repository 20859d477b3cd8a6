package apply

import (
	"context"
	"math"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/topology"
)

var limitKind = &kind{
	name: topology.KindLimit, onDifference: Update, deletable: true, tag: facts.Administrator,
	models: &modelList[topology.Limit]{
		list:        func(v *topology.Vhost) *[]*topology.Limit { return &v.Limits },
		name:        (*topology.Limit).ID,
		owner:       func(l *topology.Limit) string { return l.User },
		declaration: func(l *topology.Limit) *topology.Declaration { return &l.Declaration },
		toObject: func(l *topology.Limit, _ site) *Object {
			return &Object{User: l.User, Limit: l.Name, Value: topology.Table{limitEntry: l.Value}}
		},
		toModel: func(o *Object, _ string) *topology.Limit { return o.limit() },
	},
	complete: func(o *Object) bool {
		_, isInteger := o.Value[limitEntry].(int64)
		return o.Limit != "" && isInteger
	},
	writer: limitWriter{},
}

const limitEntry = "value"

func (o *Object) limit() *topology.Limit {
	value, _ := o.Value[limitEntry].(int64)
	return &topology.Limit{User: o.User, Name: o.Limit, Value: value}
}

// room is how many the limit allows. An object that is nil allows any number.
func (o *Object) room() int64 {
	if o == nil || o.limit().Value < 0 {
		return math.MaxInt64
	}
	return o.limit().Value
}

// addLiftedLimits gives the live vhost each limit that is declared as unlimited, and that the broker does not list.
func addLiftedLimits(live, declared *topology.Vhost) {
	for _, limit := range declared.Limits {
		if limit.Value < 0 && !slices.ContainsFunc(live.Limits, func(l *topology.Limit) bool { return l.ID() == limit.ID() }) {
			live.Limits = append(slices.Clip(live.Limits), limit)
		}
	}
}

type limitWriter struct{}

// phase lets the rest of the apply work under the higher of the two values.
func (limitWriter) phase(s *schedule, c *Change) phase {
	userGoes := s.changeTo(ref{topology.KindUser, c.owner()}).Action == Delete
	if c.After.room() > c.Before.room() && !userGoes {
		return phaseGrant
	}
	return phaseRevoke
}

func (limitWriter) put(ctx context.Context, s *session, v *vhostPlan, c *Change) error {
	if c.After.limit().Value < 0 {
		return s.writer.DeleteLimit(ctx, v.name, c.After.limit())
	}
	return s.writer.PutLimit(ctx, v.name, c.After.limit())
}

func (limitWriter) remove(ctx context.Context, s *session, v *vhostPlan, c *Change) error {
	return s.writer.DeleteLimit(ctx, v.name, c.Before.limit())
}
