package gate

import (
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// Sources tells where the warnings on the state that a plan leaves come from.
type Sources struct {
	// inFile has the vhost, rule and message of each warning that validate gives.
	inFile map[[3]string]bool
	isNew  func(validate.Finding) bool
}

// FindSources lints the file alone and, if the plan has changes, the broker as it is.
func FindSources(desired *topology.Topology, plan *apply.Plan) Sources {
	s := Sources{inFile: map[[3]string]bool{}, isNew: func(validate.Finding) bool { return false }}
	for _, f := range check(desired.Resolve()) {
		s.inFile[[3]string{f.Vhost, f.Rule, f.Message}] = true
	}
	if len(plan.Changes) > 0 {
		s.isNew = newSince(check(vhostsBefore(desired, plan)))
	}
	return s
}

// IsFromBroker is true of a warning that the file alone does not get.
func (s Sources) IsFromBroker(f validate.Finding) bool {
	return !s.inFile[[3]string{f.Vhost, f.Rule, f.Message}]
}

// IsFromChange is true of a warning that the broker, as it is now, does not get.
func (s Sources) IsFromChange(f validate.Finding) bool { return s.isNew(f) }

func check(vhosts []*topology.Resolved) []validate.Finding {
	findings, _ := lint(vhosts)
	return slices.DeleteFunc(findings, func(f validate.Finding) bool { return !f.Severity.AtLeast(validate.Warning) })
}

// newSince goes by objects, as the words of a finding depend on the order in which they are listed.
func newSince(earlier []validate.Finding) func(validate.Finding) bool {
	had := map[[4]string]bool{}
	for _, f := range earlier {
		for _, name := range append(slices.Clip(f.Also), f.Name) {
			had[[4]string{f.Vhost, f.Rule, string(f.Kind), name}] = true
		}
	}
	return func(f validate.Finding) bool {
		return slices.ContainsFunc(append(slices.Clip(f.Also), f.Name), func(name string) bool { return !had[[4]string{f.Vhost, f.Rule, string(f.Kind), name}] })
	}
}

// vhostsBefore are as the broker has them, with what only the file can say.
func vhostsBefore(desired *topology.Topology, plan *apply.Plan) []*topology.Resolved {
	return resolveTogether(desired, plan, func(transition apply.Transition) *topology.Vhost {
		declared, before := desired.Vhost(transition.After.Name), *transition.Before
		before.Publishers, before.LintRules, before.Flaws = declared.Publishers, declared.LintRules, declared.Flaws
		consumed := map[string]*bool{}
		for _, queue := range declared.Queues {
			consumed[queue.Name] = queue.Consumed
		}
		before.Queues = nil
		for _, live := range transition.Before.Queues {
			queue := *live
			queue.Consumed = consumed[queue.Name]
			before.Queues = append(before.Queues, &queue)
		}
		return &before
	})
}

// ExternalNotes say where a policy that the file accepts is not what the broker has.
func ExternalNotes(desired *topology.Topology, plan *apply.Plan) (notes []string) {
	check := func(kind topology.Kind, declared, live []*topology.Policy) {
		for _, policy := range declared {
			if !policy.External || len(policy.Definition) == 0 {
				continue
			}
			if !slices.ContainsFunc(live, func(other *topology.Policy) bool { return isSamePolicy(policy, other) }) {
				notes = append(notes, fmt.Sprintf("%s: the broker does not have external %s as it is written here, so offline results may be wrong",
					policy.Pos, display.Object(kind, policy.Name)))
			}
		}
	}
	for _, transition := range plan.Vhosts {
		declared := desired.Vhost(transition.After.Name)
		check(topology.KindPolicy, declared.Policies, transition.Before.Policies)
		check(topology.KindOperatorPolicy, declared.OperatorPolicies, transition.Before.OperatorPolicies)
	}
	return notes
}

func isSamePolicy(a, b *topology.Policy) bool {
	return a.Name == b.Name && a.Pattern == b.Pattern && a.ApplyTo == b.ApplyTo && a.Priority == b.Priority && a.Definition.Equal(b.Definition)
}
