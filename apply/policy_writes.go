package apply

import (
	"context"
	"fmt"

	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// policyMarker is there from the first write of a policy to the end of its stage; see [migrate.PolicyMarker].
var policyMarker = ref{topology.KindPolicy, migrate.PolicyMarkerName}

// explainPolicyMarker says why the plan deletes a policy that nobody declared.
func (v *vhostPlan) explainPolicyMarker() {
	for _, change := range v.policyDeletions() {
		if change.ref() == policyMarker {
			change.warn("unfinished-policies", "an earlier apply was writing policies and did not finish, so one may be listed and not in effect; deleting this has the broker apply them all again")
		}
	}
}

// writePolicy is called for one change at a time.
func (s *session) writePolicy(ctx context.Context, v *vhostPlan, c *Change) error {
	if err := s.recount(ctx, v, c); err != nil {
		return err
	}
	if !s.marked && c.ref() != policyMarker {
		if err := s.writer.PutPolicy(ctx, v.name, topology.KindPolicy, migrate.PolicyMarker()); err != nil {
			return err
		}
		s.marked = true
	}
	if c.Action == Delete {
		return s.writer.DeletePolicy(ctx, v.name, c.Kind, c.Name)
	}
	return s.writer.PutPolicy(ctx, v.name, c.Kind, c.After.policy(c.Name))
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
