package apply

import (
	"cmp"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/topology"
)

// formatVersion is that of a plan's JSON form, and so of a saved plan.
const formatVersion = 1

// Plan is the difference between a topology and a broker. Its JSON form is stable.
type Plan struct {
	FormatVersion int `json:"format_version"`
	// Cluster is nil in a plan made by [Diff].
	Cluster *Cluster `json:"cluster,omitempty"`
	// Changes are ordered by vhost, kind and name.
	Changes []*Change `json:"changes"`
	// Unmanaged is what the topology does not declare and the plan leaves alone.
	Unmanaged []Unmanaged `json:"unmanaged"`
	// LeftOut are the changes that [PlanOptions].Targets pass over.
	LeftOut []Outcome `json:"left_out,omitempty"`
	// Fences keep every client out of their vhosts just now.
	Fences []Fence `json:"fences,omitempty"`
	// Unchecked are the kinds that the topology manages and the account may not read. The plan has no changes of them.
	Unchecked []topology.Kind `json:"unchecked,omitempty"`
	// Drift is how policies that the topology lacks change its objects, once the plan is carried out. [Diff] finds none.
	Drift []Drift `json:"drift"`
	Effects
	// Linked are the vhosts of the broker that links lead to and that the plan does not cover. They may not be changed.
	Linked []*topology.Vhost `json:"-"`
	// Vhosts has an entry for every vhost that was compared. A plan from [ReadPlan] has none.
	Vhosts []Transition `json:"-"`

	inputs []vhostInputs
	// source is zero unless a secret must be read from the topology again.
	source topologySource
}

// Transition is a vhost as it is, and as the plan would leave it, other people's objects
// included. After has the topology's own declarations, publishers and tests. A vhost that
// does not exist is empty. Neither may be changed. They hold the secrets of their users and links.
type Transition struct {
	Before, After *topology.Vhost
	// Whole is After with the changes that are left out too.
	Whole *topology.Vhost
}

// Fence is a limit of 0 connections that an apply with DisconnectClients has set. Unless that is
// still running, it was killed, and the vhost is shut until another apply with Migrate opens it.
type Fence struct {
	Vhost string    `json:"vhost"`
	Since time.Time `json:"since"`
}

// SuggestedPolicy would make a change in place, were the object's declaration left as it is.
type SuggestedPolicy struct {
	Name       string         `json:"name"`
	Pattern    string         `json:"pattern"`
	ApplyTo    string         `json:"apply_to"`
	Priority   float64        `json:"priority"`
	Definition topology.Table `json:"definition"`
}

// Action is what a change does to its object.
type Action string

// The actions. The broker cannot change a queue or an exchange, so those are replaced.
const (
	Create  Action = "create"
	Update  Action = "update"
	Replace Action = "replace"
	Delete  Action = "delete"
)

// Change is one object that differs.
type Change struct {
	Action Action        `json:"action"`
	Kind   topology.Kind `json:"kind"`
	Vhost  string        `json:"vhost"`
	Name   string        `json:"name"`
	// Before is nil for Create, and After for Delete.
	Before *Object `json:"before"`
	After  *Object `json:"after"`
	// Resumes marks a replacement or a rename that an earlier apply began. Before may then equal After.
	Resumes bool `json:"resumes,omitempty"`
	// RenamedTo is set on a queue that is deleted once its messages and bindings have moved to that one.
	// The plan's changes of bindings then have the new name.
	RenamedTo string `json:"renamed_to,omitempty"`
	// PolicyInstead is set on some replacements.
	PolicyInstead *SuggestedPolicy `json:"policy_instead,omitempty"`
	Hazards       []Hazard         `json:"hazards"`
}

// Unmanaged names an object that the plan leaves alone.
type Unmanaged struct {
	Kind  topology.Kind `json:"kind"`
	Vhost string        `json:"vhost"`
	Name  string        `json:"name"`
	// Spared says why pruning passes over an object that is within its bounds.
	Spared string `json:"spared,omitempty"`
}

// Hazard is a consequence of a change that its reviewer should know. Its Code is stable, and
// `rmqtopo explain CODE` describes it. If it Blocks, an apply is refused unless its Flag is allowed.
type Hazard = hazard.Hazard

// Allowances lift the hazards that block: Migrate, CancelConsumers, DisconnectClients, DataLoss for the queues
// that it names, and Revoke for the users.
type Allowances = hazard.Allowances

// Blockers returns the hazards for which an apply with these allowances would be refused.
func (p *Plan) Blockers(allowed Allowances) []Hazard {
	var blockers []Hazard
	for _, change := range p.Changes {
		blockers = append(blockers, hazard.Blockers(allowed, change.Hazards)...)
	}
	return blockers
}

func newPlan(cluster *Cluster, vhosts []*vhostPlan) *Plan {
	plan := &Plan{
		FormatVersion: formatVersion, Cluster: cluster, Changes: []*Change{}, Unmanaged: []Unmanaged{}, Drift: []Drift{},
		Unchecked: uncheckedKinds(vhosts), Effects: effectsOf(vhosts),
	}
	for _, v := range vhosts {
		plan.Changes, plan.Linked = append(plan.Changes, v.changes...), v.outside
		plan.Unmanaged = append(plan.Unmanaged, v.unmanaged...)
		if cluster != nil {
			plan.Drift = append(plan.Drift, v.drift()...)
		}
		for _, change := range v.leftOut {
			plan.LeftOut = append(plan.LeftOut, change.outcome())
		}
		if v.fence != nil {
			plan.Fences = append(plan.Fences, Fence{v.name, v.fence.Since})
		}
		plan.Vhosts = append(plan.Vhosts, Transition{cmp.Or(v.unrenamed, v.before).vhost, v.after, cmp.Or(v.whole, v.after)})
		if len(v.changes) > 0 {
			plan.inputs = append(plan.inputs, v.inputs())
		}
	}
	return plan
}
