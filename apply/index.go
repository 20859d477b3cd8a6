package apply

import (
	"cmp"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// ref names an object within a vhost.
type ref struct {
	kind topology.Kind
	name string
}

func exchangeRef(name string) ref            { return ref{topology.KindExchange, name} }
func queueRef(name string) ref               { return ref{topology.KindQueue, name} }
func sourceOf(b *topology.Binding) ref       { return exchangeRef(b.Source) }
func destinationOf(b *topology.Binding) ref  { return ref{b.DestinationKind, b.Destination} }
func (c *Change) ref() ref                   { return ref{c.Kind, c.Name} }
func (c *Change) binding() *topology.Binding { return cmp.Or(c.After, c.Before).binding() }

func (r ref) builtin() bool {
	return r.kind == topology.KindExchange && facts.IsBuiltinExchange(r.name)
}

func (r ref) String() string { return display.Object(r.kind, r.name) }

// Subject names the change's object for people to read, as in "queue orders".
func (c *Change) Subject() string {
	if c.Kind == topology.KindBinding && c.binding().DestinationKind == topology.KindExchange {
		binding := c.binding()
		binding.Destination = "exchange " + binding.Destination
		return ref{c.Kind, binding.String()}.String()
	}
	return c.ref().String()
}

// owner is the user that the change's object is, or belongs to, or "".
func (c *Change) owner() string {
	if c.Kind == topology.KindUser || c.Kind == topology.KindPermission {
		return c.Name
	}
	return cmp.Or(c.After, c.Before).User
}

// index is a vhost with its objects indexed.
type index struct {
	vhost *topology.Vhost
	// exists is false for a vhost that is yet to be created.
	exists bool
	models map[ref]model
	// named lists the models by kind, and then in the order of the vhost.
	named    []ref
	bindings map[topology.BindingID]*topology.Binding
	// touching lists the bindings on either side of an object. It is built on first use.
	touching map[ref][]*topology.Binding
}

func newIndex(vhost *topology.Vhost) *index {
	c := &index{
		vhost: vhost, exists: true,
		models:   make(map[ref]model, len(vhost.Exchanges)+len(vhost.Queues)),
		bindings: make(map[topology.BindingID]*topology.Binding, len(vhost.Bindings)),
	}
	for _, k := range kinds {
		if k.models == nil {
			continue
		}
		for m := range k.models.each(vhost) {
			r := ref{k.name, m.name()}
			c.models[r] = m
			c.named = append(c.named, r)
		}
	}
	for _, binding := range vhost.Bindings {
		c.bindings[binding.ID()] = binding
	}
	return c
}

func missingVhost(name string, version topology.Version) *index {
	c := newIndex(&topology.Vhost{Name: name, Version: version})
	c.exists = false
	return c
}

func (c *index) exchange(name string) *topology.Exchange {
	return valueIn[topology.Exchange](c.models[exchangeRef(name)])
}

func (c *index) queue(name string) *topology.Queue {
	return valueIn[topology.Queue](c.models[queueRef(name)])
}

// has counts the built-in exchanges and external stubs.
func (c *index) has(r ref) bool { return c.models[r] != nil || r.builtin() }

func (c *index) external(r ref) bool { return c.models[r] != nil && c.models[r].external() }

// defines reports whether the object is declared here in full.
func (c *index) defines(r ref) bool { return c.has(r) && !c.external(r) && !r.builtin() }

// manages leaves out what is read from a definitions export without having been asked for.
func (c *index) manages(r ref) bool { return c.defines(r) && !c.models[r].declaration().Unasked }

func (c *index) keepsExtraBindings(r ref) bool {
	if r.kind == topology.KindQueue {
		return c.queue(r.name).KeepExtraBindings
	}
	return c.exchange(r.name).KeepExtraBindings
}

// object is nil if there is none.
func (c *index) object(r ref, version topology.Version) *Object {
	if c.models[r] == nil {
		return nil
	}
	return c.models[r].object(site{c.vhost.Name, version})
}

// current returns the present form of a change's object, comparable with its Before and After.
func (v *vhostPlan) current(change *Change) *Object {
	switch {
	case change.Kind == topology.KindVhost && v.before.exists:
		return vhostObject(v.before.vhost, cmp.Or(change.After, change.Before))
	case change.Kind == topology.KindBinding:
		return bindingObject(v.before.bindings[change.binding().ID()])
	}
	return v.presentForm(change.ref())
}

// presentForm is nil if there is no such object. It shows whether the secrets are the declared ones.
func (v *vhostPlan) presentForm(r ref) *Object {
	if v.before.models[r] == nil {
		return nil
	}
	return v.before.models[r].objectBeside(v.desired.models[r], v.site())
}

func (v *vhostPlan) site() site { return site{v.name, v.version} }

func (c *index) bindingsOn(r ref) []*topology.Binding {
	if c.touching == nil {
		c.touching = map[ref][]*topology.Binding{}
		for _, binding := range c.vhost.Bindings {
			source, destination := sourceOf(binding), destinationOf(binding)
			c.touching[source] = append(c.touching[source], binding)
			if destination != source {
				c.touching[destination] = append(c.touching[destination], binding)
			}
		}
	}
	return c.touching[r]
}

func compareChanges(a, b *Change) int {
	if a.Kind == topology.KindBinding && b.Kind == topology.KindBinding {
		return broker.CompareBindings(a.binding(), b.binding())
	}
	return cmp.Or(compareKinds(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}
