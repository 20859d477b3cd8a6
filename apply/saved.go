package apply

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/topology"
)

// savedPlan is the plan's JSON form, with what it takes to carry it out without the files.
type savedPlan struct {
	*Plan
	Inputs []vhostInputs  `json:"inputs"`
	Source topologySource `json:"topology,omitzero"`
}

type vhostInputs struct {
	Vhost string `json:"vhost"`
	// ReliesOn are the unchanged objects that the changes refer to, as they were.
	ReliesOn []pin `json:"relies_on"`
	// AutoDelete are the declared exchanges to put back after a cascade.
	AutoDelete []string `json:"auto_delete_exchanges"`
	// Publishers decide whether a migration is safe.
	Publishers []savedPublisher `json:"publishers"`
	// SideEffects is nil in a plan that the first release saved.
	SideEffects []sideEffect `json:"side_effects"`
	// Shovels and Upstreams are the declared ones, whose links must run afterwards.
	Shovels   []string       `json:"shovels,omitempty"`
	Upstreams []string       `json:"upstreams,omitempty"`
	Secrets   []secretSource `json:"secrets,omitempty"`

	// withSecrets has the declared users and links that the plan writes. It is nil until their secrets have been read.
	withSecrets map[ref]model
}

type pin struct {
	Kind   topology.Kind `json:"kind"`
	Name   string        `json:"name"`
	Object *Object       `json:"object"`
}

type savedPublisher struct {
	Name     string         `json:"name"`
	Exchange string         `json:"exchange"`
	Keys     []string       `json:"keys"`
	Headers  topology.Table `json:"headers,omitempty"`
	User     string         `json:"user,omitempty"`
}

func (v *vhostPlan) inputs() vhostInputs {
	inputs := vhostInputs{Vhost: v.name, ReliesOn: []pin{}, AutoDelete: []string{}, Publishers: []savedPublisher{}}
	inputs.SideEffects = append([]sideEffect{}, v.sideEffects...)
	seen := byRef(v.changes)
	for _, change := range v.changes {
		for _, r := range change.refersTo() {
			if seen[r] == nil && v.before.manages(r) {
				seen[r] = change
				inputs.ReliesOn = append(inputs.ReliesOn, pin{r.kind, r.name, v.before.object(r, v.version)})
			}
		}
	}
	for _, exchange := range v.desired.vhost.Exchanges {
		if exchange.AutoDelete && !exchange.External {
			inputs.AutoDelete = append(inputs.AutoDelete, exchange.Name)
		}
	}
	for _, publisher := range v.desired.vhost.Publishers {
		inputs.Publishers = append(inputs.Publishers, savedPublisher{publisher.Name, publisher.Exchange, publisher.Keys, publisher.Headers, publisher.User})
	}
	inputs.Shovels, inputs.Upstreams = v.watched(topology.KindShovel), v.watched(topology.KindUpstream)
	v.addSecrets(&inputs)
	return inputs
}

// refersTo gives a binding's ends, a queue's new name, or the exchanges that an object hands messages to.
func (c *Change) refersTo() []ref {
	if c.Kind == topology.KindBinding {
		return []ref{sourceOf(c.binding()), destinationOf(c.binding())}
	}
	if c.renames() {
		return []ref{queueRef(c.RenamedTo)}
	}
	var refs []ref
	for _, key := range []string{setting.Argument(setting.DeadLetterExchange), setting.DeadLetterExchange, setting.AlternateExchange} {
		if name, ok := c.After.entries()[key].(string); ok {
			refs = append(refs, exchangeRef(name))
		}
	}
	return refs
}

// Save writes the plan for [ReadPlan]. It holds neither credentials nor the broker's address, but says where
// the secrets of its users and links are to be read.
func (p *Plan) Save(w io.Writer) error {
	if p.Cluster == nil {
		return errNotFromBroker
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(savedPlan{p, append([]vhostInputs{}, p.inputs...), p.source})
}

var errNotFromBroker = errors.New("the plan was not made against a broker")

// maxPlanBytes is about twenty times the first plan for 10,000 queues and 30,000 bindings.
const maxPlanBytes = 256 << 20

// ReadPlan reads what [Plan.Save] wrote.
func ReadPlan(r io.Reader) (*Plan, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxPlanBytes))
	if err != nil {
		return nil, err
	}
	saved := savedPlan{Plan: &Plan{Drift: []Drift{}}}
	err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &saved)
	switch {
	case saved.FormatVersion > formatVersion:
		return nil, fmt.Errorf("the plan has format version %d, and this rmqtopo reads %d: plan again, or upgrade", saved.FormatVersion, formatVersion)
	case err != nil:
		return nil, fmt.Errorf("not a plan saved by `plan --out`: %w", err)
	case saved.FormatVersion != formatVersion || saved.Cluster == nil || saved.Inputs == nil || saved.Changes == nil:
		return nil, errors.New("not a plan saved by `plan --out`")
	}
	saved.inputs, saved.source = saved.Inputs, saved.Source
	return saved.Plan, saved.validate()
}

func (p *Plan) validate() error {
	if p.Cluster == nil {
		return errNotFromBroker
	}
	vhosts := map[string]bool{}
	for _, inputs := range p.inputs {
		vhosts[inputs.Vhost] = true
	}
	for i, change := range p.Changes {
		if change != nil && kindPosition(change.Kind) < 0 {
			return fmt.Errorf("change %d of the plan: %w; plan again, or upgrade", i+1, errUnknownKind(change.Kind))
		}
		if change == nil || !change.wellFormed() || !vhosts[change.Vhost] {
			return fmt.Errorf("the plan is damaged: change %d is not one that rmqtopo writes", i+1)
		}
	}
	return nil
}

func (c *Change) wellFormed() bool {
	k := kindOf(c.Kind)
	if c.renames() && c.Action != Delete {
		return false
	}
	switch c.Action {
	case Create:
		return c.Before == nil && c.After != nil && k.complete(c.After)
	case Update, Replace:
		return c.Before != nil && c.After != nil && k.complete(c.After) && c.Action == k.onDifference
	case Delete:
		return c.Before != nil && c.After == nil && k.complete(c.Before) && k.deletable && (!c.renames() || c.Kind == topology.KindQueue)
	default:
		return false
	}
}
