package apply

import (
	"maps"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/topology"
)

// Object is one side of a change, in the broker's terms. Only the fields of its kind are set.
type Object struct {
	// Exchanges and queues.
	Type       string `json:"type,omitempty"`
	Durable    *bool  `json:"durable,omitempty"`
	AutoDelete *bool  `json:"auto_delete,omitempty"`
	Internal   *bool  `json:"internal,omitempty"`

	// Bindings.
	Source          string        `json:"source,omitempty"`
	Destination     string        `json:"destination,omitempty"`
	DestinationType topology.Kind `json:"destination_type,omitempty"`
	RoutingKey      *string       `json:"routing_key,omitempty"`

	// Arguments of all three. A queue's leave out x-queue-type.
	Arguments topology.Table `json:"arguments,omitzero"`

	// Policies and operator policies.
	Pattern    *string        `json:"pattern,omitempty"`
	ApplyTo    string         `json:"apply_to,omitempty"`
	Priority   *float64       `json:"priority,omitempty"`
	Definition topology.Table `json:"definition,omitzero"`

	// Vhosts, of which only the fields that the topology states are compared.
	Description      *string  `json:"description,omitempty"`
	Tags             []string `json:"tags,omitzero"`
	DefaultQueueType string   `json:"default_queue_type,omitempty"`
}

// Field is one value that differs. It is an argument, a key of a policy's definition, or
// an attribute under its JSON name. Values are as in a [topology.Table]; nil means absent.
type Field struct {
	Name          string
	Before, After any
}

// Fields returns what differs between Before and After: attributes first, then arguments.
func (c *Change) Fields() []Field { return differences(c.Before, c.After) }

func differences(before, after *Object) []Field {
	var fields []Field
	for _, part := range []func(*Object) topology.Table{(*Object).attributes, (*Object).entries} {
		old, updated := part(before), part(after)
		names := slices.AppendSeq(old.Keys(), maps.Keys(updated))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			was, had := old[name]
			is, has := updated[name]
			if had != has || !topology.EqualValues(was, is) {
				fields = append(fields, Field{name, was, is})
			}
		}
	}
	return fields
}

func (o *Object) equal(other *Object) bool {
	return (o == nil) == (other == nil) && o.attributes().Equal(other.attributes()) && o.entries().Equal(other.entries())
}

func (o *Object) entries() topology.Table {
	switch {
	case o == nil:
		return nil
	case o.Pattern != nil:
		return o.Definition
	}
	return o.Arguments
}

// attributes leaves out a binding's ends and key, which are its identity.
func (o *Object) attributes() topology.Table {
	if o == nil {
		return nil
	}
	table := topology.Table{}
	for name, text := range map[string]string{"type": o.Type, "apply_to": o.ApplyTo, "default_queue_type": o.DefaultQueueType} {
		if text != "" {
			table[name] = text
		}
	}
	put(table, "durable", o.Durable)
	put(table, "auto_delete", o.AutoDelete)
	put(table, "internal", o.Internal)
	put(table, "pattern", o.Pattern)
	put(table, "priority", o.Priority)
	put(table, "description", o.Description)
	if o.Tags != nil {
		tags := make([]any, len(o.Tags))
		for i, tag := range o.Tags {
			tags[i] = tag
		}
		table["tags"] = tags
	}
	return table
}

func put[T any](table topology.Table, name string, value *T) {
	if value != nil {
		table[name] = *value
	}
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

func orEmpty(table topology.Table) topology.Table {
	if table == nil {
		return topology.Table{}
	}
	return table
}

func exchangeObject(e *topology.Exchange) *Object {
	if e == nil {
		return nil
	}
	return &Object{Type: string(e.Type), Durable: new(e.Durable), AutoDelete: new(e.AutoDelete), Internal: new(e.Internal), Arguments: orEmpty(e.Arguments)}
}

func (o *Object) exchange(name string) *topology.Exchange {
	return &topology.Exchange{
		Name: name, Type: topology.ExchangeType(o.Type),
		Durable: valueOf(o.Durable), AutoDelete: valueOf(o.AutoDelete), Internal: valueOf(o.Internal), Arguments: o.Arguments,
	}
}

func queueObject(q *topology.Queue, version topology.Version) *Object {
	if q == nil {
		return nil
	}
	arguments := q.BrokerArguments(version)
	delete(arguments, "x-queue-type")
	return &Object{Type: string(q.Type), Durable: new(q.Durable), AutoDelete: new(q.AutoDelete), Arguments: arguments}
}

func (o *Object) queue(name string) *topology.Queue {
	return &topology.Queue{
		Name: name, Type: topology.QueueType(o.Type),
		Durable: valueOf(o.Durable), AutoDelete: valueOf(o.AutoDelete), Arguments: o.Arguments,
	}
}

func bindingObject(b *topology.Binding) *Object {
	if b == nil {
		return nil
	}
	return &Object{Source: b.Source, Destination: b.Destination, DestinationType: b.DestinationKind, RoutingKey: new(b.Key), Arguments: orEmpty(b.Arguments)}
}

func (o *Object) binding() *topology.Binding {
	return &topology.Binding{Source: o.Source, Destination: o.Destination, DestinationKind: o.DestinationType, Key: valueOf(o.RoutingKey), Arguments: o.Arguments}
}

func policyObject(p *topology.Policy) *Object {
	if p == nil {
		return nil
	}
	object := &Object{Pattern: new(p.Pattern), ApplyTo: p.ApplyTo, Priority: new(p.Priority), Definition: orEmpty(p.Definition)}
	if object.ApplyTo == "" {
		object.ApplyTo = "all"
	}
	return object
}

func (o *Object) policy(name string) *topology.Policy {
	return &topology.Policy{Name: name, Pattern: valueOf(o.Pattern), ApplyTo: o.ApplyTo, Priority: valueOf(o.Priority), Definition: o.Definition}
}

// statedFields gives the fields that a declaration states. Tags are as the broker would store them.
func statedFields(v *topology.Vhost) *Object {
	object := &Object{DefaultQueueType: string(v.DefaultQueueType)}
	if v.HasDescription {
		object.Description = new(v.Description)
	}
	if v.Tags != nil {
		object.Tags = []string{}
		for tag := range strings.SplitSeq(strings.Join(v.Tags, ","), ",") {
			if tag = strings.TrimSpace(tag); tag != "" {
				object.Tags = append(object.Tags, tag)
			}
		}
		slices.Sort(object.Tags)
		object.Tags = slices.Compact(object.Tags)
	}
	return object
}

// vhostObject gives the vhost's values for the fields that are set in like.
func vhostObject(v *topology.Vhost, like *Object) *Object {
	shown := topology.Vhost{Declaration: v.Declaration, HasDescription: like.Description != nil}
	if like.Tags != nil {
		shown.Tags = append([]string{}, v.Tags...)
	}
	if like.DefaultQueueType != "" {
		shown.DefaultQueueType = defaultQueueType(v)
	}
	return statedFields(&shown)
}

func defaultQueueType(v *topology.Vhost) topology.QueueType {
	if v.DefaultQueueType == "" {
		return topology.Classic
	}
	return v.DefaultQueueType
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
