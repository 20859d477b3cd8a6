package broker

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/topology"
)

// The management API's shapes. A pointer marks a field whose absence must not read as zero.

// wireTable is a table that knows whether it was in the reply.
type wireTable struct {
	table   topology.Table
	present bool
}

func (t *wireTable) UnmarshalJSON(data []byte) error {
	t.present = string(data) != "null"
	return t.table.UnmarshalJSON(data)
}

type wireVhost struct {
	Name             *string        `json:"name"`
	Description      string         `json:"description"`
	Tags             []string       `json:"tags"`
	DefaultQueueType string         `json:"default_queue_type"`
	Tracing          bool           `json:"tracing"`
	Protected        bool           `json:"protected_from_deletion"`
	NodeStates       wireNodeStates `json:"cluster_state"`
}

// wireNodeStates are by node name. The broker may write an empty map as [].
type wireNodeStates map[string]json.RawMessage

func (w *wireNodeStates) UnmarshalJSON(data []byte) error {
	if string(data) == "[]" {
		return nil
	}
	return json.Unmarshal(data, (*map[string]json.RawMessage)(w))
}

// wireVhostEntry allows for the stump, [] or an object with no name, that the broker lists
// for a vhost that is being deleted.
type wireVhostEntry struct{ vhost wireVhost }

func (w *wireVhostEntry) UnmarshalJSON(data []byte) error {
	if string(data) == "[]" {
		return nil
	}
	return json.Unmarshal(data, &w.vhost)
}

func (wireVhostEntry) complete() bool { return true }

func (w wireVhost) model() *topology.Vhost {
	vhost := &topology.Vhost{Name: *w.Name, HasDescription: true, Tags: append([]string{}, w.Tags...)}
	vhost.Description = w.Description
	vhost.DefaultQueueType = topology.QueueType(w.DefaultQueueType)
	if w.DefaultQueueType == "" || w.DefaultQueueType == "undefined" {
		vhost.DefaultQueueType = topology.Classic
	}
	return vhost
}

// wireFlag is a flag as an import of definitions may have left it: the broker keeps a quoted
// one as text, and 3.13 keeps an omitted one as "undefined".
type wireFlag bool

func (f *wireFlag) UnmarshalJSON(data []byte) error {
	if string(data) == `"undefined"` {
		*f = false
		return nil
	}
	return json.Unmarshal([]byte(strings.Trim(string(data), `"`)), (*bool)(f))
}

type wireExchange struct {
	Name       *string   `json:"name"`
	Type       string    `json:"type"`
	Durable    *wireFlag `json:"durable"`
	AutoDelete *wireFlag `json:"auto_delete"`
	Internal   *wireFlag `json:"internal"`
	Arguments  wireTable `json:"arguments"`
}

func (w wireExchange) complete() bool {
	return w.Name != nil && w.Type != "" && w.Durable != nil && w.AutoDelete != nil && w.Internal != nil && w.Arguments.present
}

func (w wireExchange) model() *topology.Exchange {
	return &topology.Exchange{
		Name: *w.Name, Type: topology.ExchangeType(w.Type),
		Durable: bool(*w.Durable), AutoDelete: bool(*w.AutoDelete), Internal: bool(*w.Internal), Arguments: w.Arguments.table,
	}
}

func (w wireExchange) owned() bool { return ownedByBroker(*w.Name, w.Arguments.table) }

type wireQueue struct {
	Name       *string   `json:"name"`
	Type       string    `json:"type"`
	Durable    *wireFlag `json:"durable"`
	AutoDelete *wireFlag `json:"auto_delete"`
	Exclusive  bool      `json:"exclusive"`
	Internal   bool      `json:"internal"`
	Arguments  wireTable `json:"arguments"`
	Messages   *int64    `json:"messages"`
	Ready      int64     `json:"messages_ready"`
	Unacked    int64     `json:"messages_unacknowledged"`
	Bytes      *int64    `json:"message_bytes"`
	State      string    `json:"state"`
}

func (w wireQueue) complete() bool {
	return w.Name != nil && w.Type != "" && w.Durable != nil && w.AutoDelete != nil && w.Arguments.present
}

func (w wireQueue) model() *topology.Queue {
	delete(w.Arguments.table, facts.QueueTypeArgument)
	return &topology.Queue{
		Name: *w.Name, Type: topology.QueueType(w.Type),
		Durable: bool(*w.Durable), AutoDelete: bool(*w.AutoDelete), Arguments: w.Arguments.table,
	}
}

func (w wireQueue) owned() bool {
	return w.Exclusive || w.Internal || ownedByBroker(*w.Name, w.Arguments.table)
}

func (w wireQueue) counts() Counts {
	// A quorum queue that cannot answer is given a total of 0.
	if w.Messages == nil || slices.Contains([]string{"down", "minority", "crashed", "stopped", "timeout", "noproc"}, w.State) {
		return Counts{}
	}
	return Counts{Known: true, Messages: *w.Messages, Ready: w.Ready, Unacked: w.Unacked, Exclusive: w.Exclusive}
}

// ownedByBroker recognises what the broker or one of its plugins declares for itself.
func ownedByBroker(name string, arguments topology.Table) bool {
	for _, prefix := range []string{facts.BrokerPrefix, "mqtt-subscription-", "mqtt-will-", "stomp-subscription", facts.FederationPrefix} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	_, internal := arguments["x-internal-purpose"]
	return internal
}

type wireBinding struct {
	Source          *string       `json:"source"`
	Destination     *string       `json:"destination"`
	DestinationType topology.Kind `json:"destination_type"`
	RoutingKey      *string       `json:"routing_key"`
	Arguments       wireTable     `json:"arguments"`
	PropertiesKey   *string       `json:"properties_key"`
}

func (w wireBinding) complete() bool {
	return w.Source != nil && w.Destination != nil && w.RoutingKey != nil && w.Arguments.present &&
		(w.DestinationType == topology.KindQueue || w.DestinationType == topology.KindExchange)
}

func (w wireBinding) model() *topology.Binding {
	return &topology.Binding{
		Source: *w.Source, Destination: *w.Destination, DestinationKind: w.DestinationType,
		Key: *w.RoutingKey, Arguments: w.Arguments.table,
	}
}

// propertiesKey falls back on the routing key, as the broker lists the key "null" as null.
func (w wireBinding) propertiesKey() string {
	if w.PropertiesKey == nil {
		return *w.RoutingKey
	}
	return *w.PropertiesKey
}

type wirePolicy struct {
	Name       *string   `json:"name"`
	Pattern    *string   `json:"pattern"`
	ApplyTo    string    `json:"apply-to"`
	Priority   *float64  `json:"priority"`
	Definition wireTable `json:"definition"`
}

func (w wirePolicy) complete() bool {
	return w.Name != nil && w.Pattern != nil && w.ApplyTo != "" && w.Priority != nil && w.Definition.present
}

func (w wirePolicy) model() *topology.Policy {
	return &topology.Policy{Name: *w.Name, Pattern: *w.Pattern, ApplyTo: w.ApplyTo, Priority: *w.Priority, Definition: w.Definition.table}
}

type wireConsumer struct {
	Queue struct {
		Name *string `json:"name"`
	} `json:"queue"`
}

func (w wireConsumer) complete() bool { return w.Queue.Name != nil }

type wireOverview struct {
	wireProduct
	ClusterName string `json:"cluster_name"`
	Node        string `json:"node"`
	RatesMode   string `json:"rates_mode"`
	Listeners   []struct {
		Node     string `json:"node"`
		Protocol string `json:"protocol"`
		Port     int    `json:"port"`
	} `json:"listeners"`
	ExchangeTypes []struct {
		Name topology.ExchangeType `json:"name"`
	} `json:"exchange_types"`
	DefaultQueueType      topology.QueueType `json:"default_queue_type"`
	OperatorPolicyUpdates *bool              `json:"is_op_policy_updating_enabled"`
}

type wireClusterID struct {
	Value string `json:"value"`
}

func (w wireClusterID) complete() bool { return w.Value != "" }

type wireUser struct {
	Name string   `json:"name"`
	Tags []string `json:"tags"`
}

func (w wireUser) complete() bool { return w.Name != "" }
