package apply

import (
	"context"
	"fmt"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/topology"
)

var policyKind = &kind{
	name: topology.KindPolicy, listing: broker.ListPolicies, onDifference: Update, deletable: true,
	tag:      broker.PolicyTag(topology.KindPolicy),
	models:   policyModels(policiesIn),
	complete: hasPattern,
	writer:   policyWriter{},
}

var operatorPolicyKind = &kind{
	name: topology.KindOperatorPolicy, listing: broker.ListOperatorPolicies, onDifference: Update, neverPruned: "operator policies are never pruned",
	tag:      broker.PolicyTag(topology.KindOperatorPolicy),
	models:   policyModels(operatorPoliciesIn),
	complete: hasPattern,
	writer:   policyWriter{},
}

func policiesIn(v *topology.Vhost) *[]*topology.Policy         { return &v.Policies }
func operatorPoliciesIn(v *topology.Vhost) *[]*topology.Policy { return &v.OperatorPolicies }

func policyModels(list func(*topology.Vhost) *[]*topology.Policy) models {
	return &modelList[topology.Policy]{
		list:        list,
		name:        func(p *topology.Policy) string { return p.Name },
		declaration: func(p *topology.Policy) *topology.Declaration { return &p.Declaration },
		toObject:    func(p *topology.Policy, _ site) *Object { return policyObject(p) },
		toModel:     (*Object).policy,
		external:    func(p *topology.Policy) bool { return p.External },
	}
}

func hasPattern(o *Object) bool { return o.Pattern != nil }

func isPolicy(kind topology.Kind) bool {
	return kind == topology.KindPolicy || kind == topology.KindOperatorPolicy
}

func policyObject(p *topology.Policy) *Object {
	object := &Object{Pattern: new(p.Pattern), ApplyTo: p.ApplyTo, Priority: new(p.Priority), Definition: orEmpty(p.Definition)}
	if object.ApplyTo == "" {
		object.ApplyTo = "all"
	}
	return object
}

func (o *Object) policy(name string) *topology.Policy {
	return &topology.Policy{Name: name, Pattern: valueOf(o.Pattern), ApplyTo: o.ApplyTo, Priority: valueOf(o.Priority), Definition: o.Definition}
}

// policyMarker is there from the first write of a policy to the end of its phase; see [migrate.PolicyMarker].
var policyMarker = ref{topology.KindPolicy, migrate.PolicyMarkerName}

type policyWriter struct{}

func (policyWriter) phase(s *schedule, c *Change) phase {
	switch {
	case c.ref() == policyMarker:
		return phaseRemovePolicyMarker
	case c.Action == Delete:
		return phaseDeletePolicies
	case s.earlyPolicies[c]:
		return phaseEarlyPolicies
	default:
		return phasePolicies
	}
}

func (policyWriter) put(ctx context.Context, s *session, v *vhostPlan, c *Change) error {
	if err := s.preparePolicyChange(ctx, v, c); err != nil {
		return err
	}
	return s.writer.PutPolicy(ctx, v.name, c.Kind, c.After.policy(c.Name))
}

func (policyWriter) remove(ctx context.Context, s *session, v *vhostPlan, c *Change) error {
	if err := s.preparePolicyChange(ctx, v, c); err != nil {
		return err
	}
	return s.writer.DeletePolicy(ctx, v.name, c.Kind, c.Name)
}

// preparePolicyChange is called for one change at a time.
func (s *session) preparePolicyChange(ctx context.Context, v *vhostPlan, c *Change) error {
	if err := s.recount(ctx, v, c); err != nil {
		return err
	}
	if s.marked || c.ref() == policyMarker {
		return nil
	}
	if err := s.writer.PutPolicy(ctx, v.name, topology.KindPolicy, migrate.PolicyMarker()); err != nil {
		return err
	}
	s.marked = true
	return nil
}

func (s *session) removePolicyMarker(ctx context.Context, v *vhostPlan) error {
	if !s.marked {
		return nil
	}
	if err := s.writer.DeletePolicy(ctx, v.name, topology.KindPolicy, policyMarker.name); err != nil {
		return fmt.Errorf("deleting %s, which puts the policies into effect: %w", policyMarker, err)
	}
	s.marked = false
	return nil
}
