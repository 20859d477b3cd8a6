package apply

import (
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/topology"
)

// project works out the vhost that the changes would leave.
func (v *vhostPlan) project() {
	after, declared := *v.before.vhost, v.desired.vhost
	after.Pos, after.LintIgnore, after.LintRules, after.Prune = declared.Pos, declared.LintIgnore, declared.LintRules, declared.Prune
	after.Publishers, after.Tests = declared.Publishers, declared.Tests
	after.Bindings = nil
	for _, k := range kinds {
		if k.models != nil {
			k.models.clear(&after)
		}
	}
	v.after = &after

	changed := byRef(filter(v.changes, func(c *Change) bool { return c.Kind != topology.KindBinding }))
	for _, r := range v.before.named {
		if changed[r] == nil {
			v.keep(r)
		}
	}
	unbound := map[topology.BindingID]bool{}
	for _, change := range v.changes {
		if change.Kind == topology.KindBinding && change.Action == Delete {
			unbound[change.binding().ID()] = true
		}
	}
	for _, binding := range v.before.vhost.Bindings {
		if !unbound[binding.ID()] {
			v.keepBinding(binding)
		}
	}
	for _, change := range v.changes {
		if change.After != nil {
			v.keepChanged(change)
		}
	}
	v.followCascades()
	v.seats = v.seatsAfter()
}

// keep adds an object to the projection, as the file declares it if it does.
func (v *vhostPlan) keep(r ref) {
	from := v.before
	if v.desired.manages(r) && !v.isLeftOut[r] {
		from = v.desired
	}
	from.models[r].addTo(v.after)
}

func (v *vhostPlan) keepBinding(binding *topology.Binding) {
	if declared := v.desired.bindings[binding.ID()]; declared != nil {
		binding = declared
	}
	v.after.Bindings = append(v.after.Bindings, binding)
}

func (v *vhostPlan) keepChanged(change *Change) {
	switch change.Kind {
	case topology.KindVhost:
		change.After.overlay(v.after)
	case topology.KindBinding:
		v.keepBinding(change.binding())
	default:
		v.keep(change.ref())
	}
}

// cascade is an auto-delete exchange that loses its last binding, with the number of bindings into it.
type cascade struct {
	exchange ref
	incoming int
}

// followCascades accounts for auto-delete exchanges, which go with their last outgoing binding
// and take the bindings into them along. Those that the file declares are put back.
func (v *vhostPlan) followCascades() {
	unbinds := v.selected(Delete, topology.KindBinding)
	if len(unbinds) == 0 {
		return
	}
	after := newIndex(v.after)
	outgoing := map[string]int{}
	for _, binding := range v.after.Bindings {
		outgoing[binding.Source]++
	}
	taken := map[ref]bool{}
	v.cascades = map[*Change][]cascade{}
	var take func(name string, cause *Change)
	take = func(name string, cause *Change) {
		r := exchangeRef(name)
		if exchange := after.exchange(name); exchange == nil || !exchange.AutoDelete || outgoing[name] > 0 || taken[r] {
			return
		}
		taken[r] = true
		incoming := filter(after.bindingsOn(r), func(b *topology.Binding) bool { return destinationOf(b) == r })
		v.cascades[cause] = append(v.cascades[cause], cascade{r, len(incoming)})
		for _, binding := range incoming {
			outgoing[binding.Source]--
			take(binding.Source, cause)
		}
	}
	for _, change := range unbinds {
		take(change.Before.Source, change)
	}
	v.projectCascades(taken)
}

func (v *vhostPlan) projectCascades(taken map[ref]bool) {
	gone := func(r ref) bool { return taken[r] && !v.desired.manages(r) }
	cascaded := maps.Clone(taken)
	maps.DeleteFunc(cascaded, func(r ref, _ bool) bool { return !gone(r) })
	maps.Copy(cascaded, v.cascaded)
	v.cascaded = cascaded
	v.after.Exchanges = slices.DeleteFunc(v.after.Exchanges, func(e *topology.Exchange) bool { return gone(exchangeRef(e.Name)) })
	v.after.Bindings = slices.DeleteFunc(v.after.Bindings, func(b *topology.Binding) bool { return gone(sourceOf(b)) || gone(destinationOf(b)) })
	for _, exchange := range v.after.Exchanges {
		if r := exchangeRef(exchange.Name); taken[r] {
			v.restores = append(v.restores, v.newChange(Create, r, nil, exchangeObject(exchange)))
		}
	}
	for _, binding := range v.after.Bindings {
		if taken[destinationOf(binding)] {
			v.restores = append(v.restores, v.bindingChange(Create, binding))
		}
	}
}

// queueAfter gives a queue of the projection as it is sent to the broker.
func (v *vhostPlan) queueAfter(name string) *topology.Queue {
	queue := v.after.Queues[slices.IndexFunc(v.after.Queues, func(q *topology.Queue) bool { return q.Name == name })]
	return queueObject(queue, v.version).queue(name)
}
