package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/topology"
)

// The vhost itself comes with every reading, so it has no listing.
var vhostKind = &kind{
	name: topology.KindVhost, onDifference: Update, tag: facts.Administrator,
	complete: func(*Object) bool { return true },
	writer:   vhostWriter{},
}

type vhostWriter struct{}

func (vhostWriter) phase(*schedule, *Change) phase { return phaseCluster }

func (vhostWriter) put(ctx context.Context, s *session, v *vhostPlan, c *Change) error {
	return s.writer.PutVhost(ctx, c.After.overlay(&topology.Vhost{Name: v.name}))
}

func (vhostWriter) remove(context.Context, *session, *vhostPlan, *Change) error {
	return errors.New("rmqtopo never deletes a vhost")
}

func (v *vhostPlan) diffVhost() {
	r, stated := ref{topology.KindVhost, v.name}, statedFields(v.desired.vhost)
	switch {
	case !v.desired.exists:
		v.add(Delete, r, statedFields(v.before.vhost), nil)
	case !v.before.exists:
		v.add(Create, r, nil, stated)
	case !vhostObject(v.before.vhost, stated).equal(stated):
		v.add(Update, r, vhostObject(v.before.vhost, stated), stated)
	}
}

// statedFields gives the fields that a declaration states. Tags are as the broker would store them.
func statedFields(v *topology.Vhost) *Object {
	object := &Object{DefaultQueueType: string(v.DefaultQueueType)}
	if v.HasDescription {
		object.Description = new(v.Description)
	}
	if v.Tags != nil {
		object.Tags = storedTags(v.Tags)
	}
	return object
}

// storedTags is never nil.
func storedTags(tags []string) []string {
	stored := facts.SplitTags(strings.Join(tags, ","))
	slices.Sort(stored)
	return slices.Compact(stored)
}

// vhostObject gives the vhost's values for the fields that are set in like.
func vhostObject(v *topology.Vhost, like *Object) *Object {
	shown := topology.Vhost{Declaration: v.Declaration, HasDescription: like.Description != nil}
	if like.Tags != nil {
		shown.Tags = append([]string{}, v.Tags...)
	}
	if like.DefaultQueueType != "" {
		shown.DefaultQueueType = cmp.Or(v.DefaultQueueType, facts.DefaultQueueType)
	}
	return statedFields(&shown)
}

func (o *Object) overlay(v *topology.Vhost) *topology.Vhost {
	if o.Description != nil {
		v.HasDescription, v.Description = true, *o.Description
	}
	if o.Tags != nil {
		v.Tags = o.Tags
	}
	if o.DefaultQueueType != "" {
		v.DefaultQueueType = topology.QueueType(o.DefaultQueueType)
	}
	return v
}
