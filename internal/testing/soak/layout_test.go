package soak

import (
	"maps"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/rmqtopo/rmqtopo/topology"
)

// The objects that have one role in every round that has them.
const (
	entryExchange  = "in"
	innerExchange  = "mid"
	ringExchange   = "ring"
	spillExchange  = "spill"
	deadExchange   = "dlx"
	legacyExchange = "legacy"
	jobExchange    = "jobs"
	jobQueue       = "job.run"
	waitQueue      = "job.wait"
	spillQueue     = "spilled"
	deadQueue      = "dead"
	retiredQueue   = "retired"
	workPrefix     = "work."
	shardPrefix    = "shard."
)

// vhostVariable keeps the files the same wherever a seed is played.
const vhostVariable = "VHOST"

// layout is a topology file.
type layout struct {
	Vhost     string                   `yaml:"vhost"`
	Exchanges map[string]*exchangeForm `yaml:"exchanges"`
	Queues    map[string]*queueForm    `yaml:"queues"`
	Policies  map[string]*policyForm   `yaml:"policies,omitempty"`
	Prune     map[string][]string      `yaml:"prune,flow"`
}

type exchangeForm struct {
	Type      topology.ExchangeType `yaml:"type"`
	Alternate string                `yaml:"alternate_exchange,omitempty"`
	Arguments map[string]string     `yaml:"arguments,omitempty,flow"`
	Bindings  []bindingForm         `yaml:"bindings,omitempty,flow"`
}

type queueForm struct {
	Type           topology.QueueType `yaml:"type"`
	RenamedFrom    string             `yaml:"renamed_from,omitempty"`
	TTL            int                `yaml:"message_ttl,omitempty"`
	MaxLength      int                `yaml:"max_length,omitempty"`
	MaxLengthBytes int                `yaml:"max_length_bytes,omitempty"`
	MaxPriority    int                `yaml:"max_priority,omitempty"`
	Overflow       topology.Overflow  `yaml:"overflow,omitempty"`
	DeliveryLimit  string             `yaml:"delivery_limit,omitempty"`
	DeadLetter     deadLetterForm     `yaml:"dead_letter,omitempty,flow"`
	Bindings       []bindingForm      `yaml:"bindings,omitempty,flow"`
}

type deadLetterForm struct {
	Exchange string `yaml:"exchange,omitempty"`
	Queue    string `yaml:"queue,omitempty"`
	Key      string `yaml:"routing_key,omitempty"`
	Strategy string `yaml:"strategy,omitempty"`
}

type bindingForm struct {
	Exchange string       `yaml:"exchange"`
	Key      string       `yaml:"key,omitempty"`
	Headers  headersMatch `yaml:"headers,omitempty"`
}

// headersMatch is a condition on the header in which every message repeats its key.
type headersMatch struct {
	Topic string `yaml:"topic"`
}

type policyForm struct {
	Pattern    string         `yaml:"pattern"`
	ApplyTo    string         `yaml:"apply_to"`
	Priority   int            `yaml:"priority"`
	Definition topology.Table `yaml:"definition,flow"`
}

func newLayout() *layout {
	return &layout{
		Vhost:     "${" + vhostVariable + "}",
		Exchanges: map[string]*exchangeForm{},
		Queues:    map[string]*queueForm{},
		Policies:  map[string]*policyForm{},
		Prune:     map[string][]string{"only": {"*"}},
	}
}

func (l *layout) clone() *layout {
	copied := newLayout()
	for name, exchange := range l.Exchanges {
		form := *exchange
		form.Bindings = slices.Clone(form.Bindings)
		copied.Exchanges[name] = &form
	}
	for name, queue := range l.Queues {
		form := *queue
		form.Bindings = slices.Clone(form.Bindings)
		copied.Queues[name] = &form
	}
	for name, policy := range l.Policies {
		form := *policy
		copied.Policies[name] = &form
	}
	return copied
}

func (l *layout) text() string { return string(must(yaml.Marshal(l))) }

func (l *layout) load(vhost string, version topology.Version) (*topology.Topology, error) {
	variable := func(string) string { return vhost }
	return topology.Parse("drawn.yaml", []byte(l.text()), topology.Options{Version: version, Variable: variable})
}

// binding returns a binding that matches the key, in the way of the exchange's type.
func (l *layout) binding(exchange, key string) bindingForm {
	if l.Exchanges[exchange].Type == topology.Headers {
		return bindingForm{Exchange: exchange, Headers: headersMatch{key}}
	}
	return bindingForm{Exchange: exchange, Key: key}
}

func withBinding(bindings []bindingForm, binding bindingForm) []bindingForm {
	if slices.Contains(bindings, binding) {
		return bindings
	}
	return append(bindings, binding)
}

func sortedNames[V any](objects map[string]V) []string { return slices.Sorted(maps.Keys(objects)) }

// must is for errors that only a mistake in the trial itself can cause.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
