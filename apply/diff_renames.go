package apply

import (
	"math"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/topology"
)

// A rename is the creation of the new queue, and a deletion of the old one that moves its messages and
// bindings first. As the bindings move whoever made them, they are compared as if they had moved already.

// declaredRenames leaves out those whose old queue is gone, or is a connection's or the broker's own.
func (v *vhostPlan) declaredRenames() map[string]string {
	renames := map[string]string{}
	for _, queue := range v.desired.vhost.Queues {
		old := queueRef(queue.RenamedFrom)
		if queue.RenamedFrom == "" || !v.before.manages(old) || v.desired.has(old) {
			continue
		}
		if v.state == nil || !slices.ContainsFunc(v.state.Owned.Queues, func(q *topology.Queue) bool { return q.Name == old.name }) {
			renames[old.name] = queue.Name
		}
	}
	return renames
}

func renamesAmong(changes []*Change) map[string]string {
	renames := map[string]string{}
	for _, change := range filter(changes, (*Change).renames) {
		renames[change.Name] = change.RenamedTo
	}
	return renames
}

func (v *vhostPlan) setRenames(renames map[string]string) {
	if v.unrenamed != nil {
		v.before, v.unrenamed = v.unrenamed, nil
	}
	v.renames = renames
	if len(renames) == 0 {
		return
	}
	vhost, seen := *v.before.vhost, map[topology.BindingID]bool{}
	vhost.Bindings = nil
	for _, binding := range v.before.vhost.Bindings {
		if v.isRenamed(destinationOf(binding)) {
			binding = withDestination(binding, renames[binding.Destination])
		}
		if !seen[binding.ID()] {
			seen[binding.ID()] = true
			vhost.Bindings = append(vhost.Bindings, binding)
		}
	}
	v.before, v.unrenamed = newIndex(&vhost), v.before
}

func withDestination(binding *topology.Binding, queue string) *topology.Binding {
	moved := *binding
	moved.Destination = queue
	return &moved
}

func (v *vhostPlan) isRenamed(r ref) bool {
	return r.kind == topology.KindQueue && v.renames[r.name] != ""
}

// oldNameOf is "" unless a queue is being renamed to that object.
func (v *vhostPlan) oldNameOf(r ref) string {
	for old, name := range v.renames {
		if r == queueRef(name) {
			return old
		}
	}
	return ""
}

func (v *vhostPlan) addRenames() {
	unfinished := v.unfinished()
	for old, name := range v.renames {
		change := v.newChange(Delete, queueRef(old), v.before.object(queueRef(old), v.version), nil)
		change.RenamedTo, change.Resumes = name, unfinished[queueRef(old)]
		v.changes = append(v.changes, change)
	}
}

func (c *Change) renames() bool { return c.RenamedTo != "" }

func (c *Change) verb() string {
	if c.renames() {
		return "rename"
	}
	return string(c.Action)
}

// migrates reports whether the change is made by package migrate.
func (c *Change) migrates() bool { return c.Action == Replace || c.renames() }

// beforeRenames gives a binding as it is to be made ahead of the renames. It then moves with the others,
// and no message reaches both queues.
func (v *vhostPlan) beforeRenames(binding *topology.Binding) *topology.Binding {
	if old := v.oldNameOf(destinationOf(binding)); old != "" {
		return withDestination(binding, old)
	}
	return binding
}

// beforeWithNewNames is the vhost to compare routes and settings with. Each renamed queue is there
// under its new name too, with the form and the policy that its messages are under now.
func (v *vhostPlan) beforeWithNewNames() *topology.Vhost {
	vhost := *v.before.vhost
	if len(v.renames) == 0 {
		return &vhost
	}
	policies := effective.NewPolicies(v.version, vhost.Policies, nil)
	vhost.Queues = filter(vhost.Queues, func(q *topology.Queue) bool { return v.oldNameOf(queueRef(q.Name)) == "" })
	vhost.Policies = slices.Clone(vhost.Policies)
	for _, queue := range filter(v.before.vhost.Queues, func(q *topology.Queue) bool { return v.renames[q.Name] != "" }) {
		renamed := *queue
		renamed.Name = v.renames[queue.Name]
		vhost.Queues = append(vhost.Queues, &renamed)
		inForce := valueOf(policies.Queue(queue).Policy.Winner)
		inForce.Pattern, inForce.ApplyTo, inForce.Priority = effective.PatternFor(renamed.Name), "queues", math.MaxFloat64
		vhost.Policies = append(vhost.Policies, &inForce)
	}
	return &vhost
}
