package apply

import (
	"maps"
	"slices"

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

	// Vhosts, of which only the fields that the topology states are compared. Users have Tags too.
	Description      *string  `json:"description,omitempty"`
	Tags             []string `json:"tags,omitzero"`
	DefaultQueueType string   `json:"default_queue_type,omitempty"`

	// Topic permissions and limits. User is empty for a limit of the vhost.
	User     string `json:"user,omitempty"`
	Exchange string `json:"exchange,omitempty"`
	Limit    string `json:"limit,omitempty"`

	// Value is the body of an object of any other kind, with a mask in the place of each secret.
	Value topology.Table `json:"value,omitzero"`
}

// Field is one value that differs. It is an argument, a key of a policy's definition, or
// an attribute under its JSON name. Values are as in a [topology.Table]; nil means absent.
type Field struct {
	Name          string
	Before, After any
}

// Fields returns what differs between Before and After: attributes first, then arguments.
func (c *Change) Fields() []Field { return differences(c.Before, c.After) }

// isMadeIn takes the object's present form. The broker does not list a limit that has been lifted.
func (c *Change) isMadeIn(current *Object) bool {
	return current.equal(c.After) || c.Kind == topology.KindLimit && current.room() == c.After.room()
}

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
	case o.Value != nil:
		return o.Value
	case o.Pattern != nil:
		return o.Definition
	}
	return o.Arguments
}

// attributes leaves out what is part of the object's identity, such as a binding's ends and key.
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
