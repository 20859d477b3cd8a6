package apply

import (
	"cmp"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// ref names an exchange, a queue or a policy within a vhost.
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
	return r.kind == topology.KindExchange && (&topology.Exchange{Name: r.name}).Builtin()
}

func (r ref) String() string {
	switch r.kind {
	case topology.KindBinding:
		return "binding " + display.Text(r.name)
	case topology.KindOperatorPolicy:
		return "operator policy " + display.Name(r.name)
	}
	return string(r.kind) + " " + display.Name(r.name)
}

// Subject names the change's object for people to read, as in "queue orders".
func (c *Change) Subject() string {
	if c.Kind == topology.KindBinding && c.binding().DestinationKind == topology.KindExchange {
		binding := c.binding()
		binding.Destination = "exchange " + binding.Destination
		return ref{c.Kind, binding.String()}.String()
	}
	return c.ref().String()
}

// catalog is a vhost with its objects indexed.
type catalog struct {
	vhost *topology.Vhost
	// exists is false for a vhost that is yet to be created.
	exists    bool
	exchanges map[string]*topology.Exchange
	queues    map[string]*topology.Queue
	policies  map[ref]*topology.Policy
	bindings  map[topology.BindingID]*topology.Binding
	// touching lists the bindings on either side of an object. It is built on first use.
	touching map[ref][]*topology.Binding
}

func newCatalog(vhost *topology.Vhost) *catalog {
	c := &catalog{
		vhost: vhost, exists: true,
		exchanges: make(map[string]*topology.Exchange, len(vhost.Exchanges)),
		queues:    make(map[string]*topology.Queue, len(vhost.Queues)),
		policies:  map[ref]*topology.Policy{},
		bindings:  make(map[topology.BindingID]*topology.Binding, len(vhost.Bindings)),
	}
	for _, exchange := range vhost.Exchanges {
		c.exchanges[exchange.Name] = exchange
	}
	for _, queue := range vhost.Queues {
		c.queues[queue.Name] = queue
	}
	for _, policy := range vhost.Policies {
		c.policies[ref{topology.KindPolicy, policy.Name}] = policy
	}
	for _, policy := range vhost.OperatorPolicies {
		c.policies[ref{topology.KindOperatorPolicy, policy.Name}] = policy
	}
	for _, binding := range vhost.Bindings {
		c.bindings[binding.ID()] = binding
	}
	return c
}

func missingVhost(name string, version topology.Version) *catalog {
	c := newCatalog(&topology.Vhost{Name: name, Version: version})
	c.exists = false
	return c
}

func (c *catalog) refs() []ref {
	refs := make([]ref, 0, len(c.exchanges)+len(c.queues)+len(c.policies))
	for _, exchange := range c.vhost.Exchanges {
		refs = append(refs, exchangeRef(exchange.Name))
	}
	for _, queue := range c.vhost.Queues {
		refs = append(refs, queueRef(queue.Name))
	}
	for _, policy := range c.vhost.Policies {
		refs = append(refs, ref{topology.KindPolicy, policy.Name})
	}
	for _, policy := range c.vhost.OperatorPolicies {
		refs = append(refs, ref{topology.KindOperatorPolicy, policy.Name})
	}
	return refs
}

// has counts the built-in exchanges and external stubs.
func (c *catalog) has(r ref) bool {
	switch r.kind {
	case topology.KindExchange:
		return c.exchanges[r.name] != nil || r.builtin()
	case topology.KindQueue:
		return c.queues[r.name] != nil
	}
	return c.policies[r] != nil
}

func (c *catalog) external(r ref) bool {
	if r.kind == topology.KindQueue {
		return c.queues[r.name] != nil && c.queues[r.name].External
	}
	return r.kind == topology.KindExchange && c.exchanges[r.name] != nil && c.exchanges[r.name].External
}

// manages reports whether the object is declared here in full.
func (c *catalog) manages(r ref) bool { return c.has(r) && !c.external(r) && !r.builtin() }

func (c *catalog) keepsExtraBindings(r ref) bool {
	if r.kind == topology.KindQueue {
		return c.queues[r.name].KeepExtraBindings
	}
	return c.exchanges[r.name].KeepExtraBindings
}

func (c *catalog) object(r ref, version topology.Version) *Object {
	switch r.kind {
	case topology.KindExchange:
		return exchangeObject(c.exchanges[r.name])
	case topology.KindQueue:
		return queueObject(c.queues[r.name], version)
	}
	return policyObject(c.policies[r])
}

// current returns the present form of a change's object, comparable with its Before and After.
func (c *catalog) current(change *Change) *Object {
	switch {
	case !c.exists:
		return nil
	case change.Kind == topology.KindVhost:
		return vhostObject(c.vhost, cmp.Or(change.After, change.Before))
	case change.Kind == topology.KindBinding:
		return bindingObject(c.bindings[change.binding().ID()])
	}
	return c.object(change.ref(), c.vhost.Version)
}

func (c *catalog) bindingsOn(r ref) []*topology.Binding {
	if c.touching == nil {
		c.touching = map[ref][]*topology.Binding{}
		for _, binding := range c.vhost.Bindings {
			source, destination := sourceOf(binding), destinationOf(binding)
			if c.touching[source] = append(c.touching[source], binding); destination != source {
				c.touching[destination] = append(c.touching[destination], binding)
			}
		}
	}
	return c.touching[r]
}

var kindOrder = []topology.Kind{
	topology.KindVhost, topology.KindExchange, topology.KindQueue, topology.KindBinding, topology.KindPolicy, topology.KindOperatorPolicy,
}

func compareKinds(a, b topology.Kind) int {
	return cmp.Compare(slices.Index(kindOrder, a), slices.Index(kindOrder, b))
}

func compareChanges(a, b *Change) int {
	if a.Kind == topology.KindBinding && b.Kind == topology.KindBinding {
		return broker.CompareBindings(a.binding(), b.binding())
	}
	return cmp.Or(compareKinds(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}
