package topology

import (
	"bytes"
	"encoding/json"
)

type exportedDefinitions struct {
	Vhosts     []exportedVhost     `json:"vhosts"`
	Exchanges  []exportedExchange  `json:"exchanges"`
	Queues     []exportedQueue     `json:"queues"`
	Bindings   []exportedBinding   `json:"bindings"`
	Policies   []exportedPolicy    `json:"policies"`
	Parameters []exportedParameter `json:"parameters"`

	Users            []exportedUser            `json:"users,omitempty"`
	Permissions      []exportedPermission      `json:"permissions,omitempty"`
	TopicPermissions []exportedTopicPermission `json:"topic_permissions,omitempty"`
}

// exportedVhost has its fields twice, as the broker's own exports do: versions differ in which they read.
type exportedVhost struct {
	Name string `json:"name"`
	vhostMetadata
	Metadata vhostMetadata `json:"metadata,omitzero"`
}

type vhostMetadata struct {
	Description      *string   `json:"description,omitempty"`
	Tags             []string  `json:"tags,omitzero"`
	DefaultQueueType QueueType `json:"default_queue_type,omitempty"`
}

type exportedName struct {
	Vhost string `json:"vhost"`
	Name  string `json:"name"`
}

type exportedExchange struct {
	exportedName
	Type       ExchangeType `json:"type"`
	Durable    bool         `json:"durable"`
	AutoDelete bool         `json:"auto_delete"`
	Internal   bool         `json:"internal"`
	Arguments  Table        `json:"arguments"`
}

type exportedQueue struct {
	exportedName
	Durable    bool  `json:"durable"`
	AutoDelete bool  `json:"auto_delete"`
	Arguments  Table `json:"arguments"`
}

type exportedBinding struct {
	Vhost           string `json:"vhost"`
	Source          string `json:"source"`
	Destination     string `json:"destination"`
	DestinationKind Kind   `json:"destination_type"`
	Key             string `json:"routing_key"`
	Arguments       Table  `json:"arguments"`
}

type exportedPolicy struct {
	exportedName
	policyBody
}

type policyBody struct {
	Pattern    string  `json:"pattern"`
	ApplyTo    string  `json:"apply-to"`
	Priority   float64 `json:"priority"`
	Definition Table   `json:"definition"`
}

type exportedParameter struct {
	exportedName
	Component string          `json:"component"`
	Value     json.RawMessage `json:"value"`
}

// Definitions writes JSON that RabbitMQ imports, or loads at boot. External and built-in
// objects are left out, though not the bindings on them. It reads every secret, and the result
// holds each user's password hash and each link's credentials.
func (t *Topology) Definitions() ([]byte, error) {
	// The broker answers 500 to a null list.
	d := exportedDefinitions{
		Vhosts: []exportedVhost{}, Exchanges: []exportedExchange{}, Queues: []exportedQueue{},
		Bindings: []exportedBinding{}, Policies: []exportedPolicy{}, Parameters: []exportedParameter{},
	}
	withSecrets := &Topology{}
	for _, vhost := range t.Vhosts {
		read, err := vhost.WithSecrets()
		if err != nil {
			return nil, err
		}
		withSecrets.Vhosts = append(withSecrets.Vhosts, read)
	}
	for _, format := range kindFormats {
		if format.export != nil {
			format.export(&d, withSecrets)
		}
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(d)
	return out.Bytes(), err
}

func (d *exportedDefinitions) addParameter(vhost, component, name string, value any) {
	d.Parameters = append(d.Parameters, exportedParameter{exportedName{vhost, name}, component, json.RawMessage(FormatValue(value))})
}

func (d *exportedDefinitions) addVhost(v *Vhost) {
	metadata := vhostMetadata{Tags: v.Tags, DefaultQueueType: v.DefaultQueueType}
	if v.HasDescription {
		metadata.Description = &v.Description
	}
	d.Vhosts = append(d.Vhosts, exportedVhost{v.Name, metadata, metadata})
}

func (d *exportedDefinitions) addExchanges(v *Vhost) {
	for _, e := range v.Exchanges {
		if !e.External && !e.Builtin() {
			d.Exchanges = append(d.Exchanges, exportedExchange{exportedName{v.Name, e.Name}, e.Type, e.Durable, e.AutoDelete, e.Internal, e.Arguments})
		}
	}
}

func (d *exportedDefinitions) addQueues(v *Vhost) {
	for _, q := range v.Queues {
		if !q.External {
			d.Queues = append(d.Queues, exportedQueue{exportedName{v.Name, q.Name}, q.Durable, q.AutoDelete, q.BrokerArguments(v.targetVersion())})
		}
	}
}

func (d *exportedDefinitions) addBindings(v *Vhost) {
	for _, b := range v.Bindings {
		d.Bindings = append(d.Bindings, exportedBinding{v.Name, b.Source, b.Destination, b.DestinationKind, b.Key, b.Arguments})
	}
}
