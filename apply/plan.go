package apply

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/topology"
)

// formatVersion is that of every JSON result, and of a saved plan.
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
	Effects
	// Vhosts has an entry for every vhost that was compared. A plan from [ReadPlan] has none.
	Vhosts []Transition `json:"-"`

	inputs []vhostInputs
}

// Transition is a vhost as it is, and as the plan would leave it, other people's objects
// included. After has the topology's own declarations, publishers and tests. A vhost that
// does not exist is empty. Neither may be changed.
type Transition struct {
	Before, After *topology.Vhost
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
	// Resumes marks a replacement that an earlier apply began. Before may then equal After.
	Resumes bool     `json:"resumes,omitempty"`
	Hazards []Hazard `json:"hazards"`
}

// Unmanaged names an object that the plan leaves alone.
type Unmanaged struct {
	Kind  topology.Kind `json:"kind"`
	Vhost string        `json:"vhost"`
	Name  string        `json:"name"`
	// Spared says why pruning passes over an object that is within its bounds.
	Spared string `json:"spared,omitempty"`
}

// Hazard is a consequence of a change that its reviewer should know.
type Hazard struct {
	// Code is stable; docs/safe-changes.md lists them.
	Code    string `json:"code"`
	Message string `json:"message"`
	// Blocks is false for a warning.
	Blocks bool `json:"blocks"`
	// Flag lifts the block: "--migrate", "--cancel-consumers", or "--allow-data-loss" for
	// Queue, which for an exchange's replacement may name an exchange. It is empty if nothing does.
	Flag  string `json:"flag,omitempty"`
	Queue string `json:"queue,omitempty"`
}

// Allowances lift the hazards that block.
type Allowances struct {
	// Migrate allows queues and exchanges to be replaced.
	Migrate bool
	// CancelConsumers allows a queue to be replaced under its consumers.
	CancelConsumers bool
	// DataLoss names the queues whose messages may be discarded.
	DataLoss []string
}

func (a Allowances) permit(h Hazard) bool {
	switch h.Flag {
	case hazard.Migrate:
		return a.Migrate
	case hazard.CancelConsumers:
		return a.CancelConsumers
	case hazard.DataLoss:
		return a.mayLose(h.Queue)
	}
	return !h.Blocks
}

func (a Allowances) mayLose(queue string) bool { return slices.Contains(a.DataLoss, queue) }

// Blockers returns the hazards for which an apply with these allowances would be refused.
func (p *Plan) Blockers(allowed Allowances) []Hazard {
	var blockers []Hazard
	for _, change := range p.Changes {
		for _, hazard := range change.Hazards {
			if !allowed.permit(hazard) {
				blockers = append(blockers, hazard)
			}
		}
	}
	return blockers
}

func newPlan(cluster *Cluster, vhosts []*vhostPlan) *Plan {
	plan := &Plan{FormatVersion: formatVersion, Cluster: cluster, Changes: []*Change{}, Unmanaged: []Unmanaged{}, Effects: effectsOf(vhosts)}
	for _, v := range vhosts {
		plan.Changes = append(plan.Changes, v.changes...)
		plan.Unmanaged = append(plan.Unmanaged, v.unmanaged...)
		plan.Vhosts = append(plan.Vhosts, Transition{v.before.vhost, v.after})
		if len(v.changes) > 0 {
			plan.inputs = append(plan.inputs, v.inputs())
		}
	}
	return plan
}

func (c *Change) warn(code, message string) {
	c.Hazards = append(c.Hazards, Hazard{Code: code, Message: message})
}

func (c *Change) block(code, flag, message string) {
	c.Hazards = append(c.Hazards, Hazard{Code: code, Message: message, Blocks: true, Flag: flag})
}

func (c *Change) risk(code, queue, message string) {
	c.Hazards = append(c.Hazards, Hazard{Code: code, Message: message, Blocks: true, Flag: hazard.DataLoss, Queue: queue})
}
