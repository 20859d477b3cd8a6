package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

func (s *session) applyVhost(ctx context.Context, v *vhostPlan) error {
	existed := v.before.exists
	phases := v.phases()
	if err := s.runPhase(ctx, v, phaseCluster, phases); err != nil {
		return err
	}
	// A vhost cannot be locked before it exists, and another apply may have got there first.
	if !s.NoLock && s.releases[v.name] == nil {
		if err := s.lock(ctx, knownCreationTime, v.name); err != nil {
			return err
		}
		if err := s.refresh(ctx, v); err != nil {
			return err
		}
		phases = v.phases()
	}
	v.before.bindingsOn(ref{}) // builds the index before workers share it
	if err := s.runPhase(ctx, v, phaseDeclare, phases); err != nil {
		return err
	}
	if err := s.repeatIgnoredDeclarations(ctx, v); err != nil {
		return err
	}
	if err := s.awaitQuorumQueues(ctx, v, existed); err != nil {
		return err
	}
	for p := phaseDeclare + 1; p < phaseWithItsEnd; p++ {
		if err := cmp.Or(s.runPhase(ctx, v, p, phases), s.removePolicyMarker(ctx, v)); err != nil {
			return err
		}
	}
	for _, restore := range v.restores {
		if err := s.write(ctx, v, restore); err != nil {
			return fmt.Errorf("putting back %s after an auto-delete cascade: %w", restore.Subject(), err)
		}
	}
	return s.readBack(ctx, v)
}

// runPhase starts nothing after a failure, but lets what is under way finish.
func (s *session) runPhase(ctx context.Context, v *vhostPlan, p phase, phases map[phase][]*Change) error {
	changes := phases[p]
	if p == phaseReplaceQueues {
		return s.migrateQueues(ctx, v, changes)
	}
	var group errgroup.Group
	var failed atomic.Bool
	// Workers last for the phase: a new goroutine for each request spends much of its time growing its stack.
	var taken atomic.Int64
	for range min(p.workers(), len(changes)) {
		group.Go(func() error {
			for !failed.Load() && ctx.Err() == nil {
				next := int(taken.Add(1)) - 1
				if next >= len(changes) {
					break
				}
				if err := s.conclude(ctx, v, changes[next], s.write(ctx, v, changes[next])); err != nil {
					failed.Store(true)
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// conclude records how a change went, and returns the error for the user.
func (s *session) conclude(ctx context.Context, v *vhostPlan, change *Change, err error) error {
	if err != nil && ctx.Err() != nil {
		s.record(change, fmt.Errorf("cut short, so it may or may not have been made: %w", err))
		return context.Cause(ctx)
	}
	s.record(change, err)
	if err != nil {
		return fmt.Errorf("could not %s %s: %w", change.verb(), change.Subject(), err)
	}
	if change.Action == Delete {
		for _, binding := range v.before.bindingsOn(change.ref()) {
			s.record(v.bindingChange(Delete, binding), nil)
		}
	}
	return nil
}

func (s *session) write(ctx context.Context, v *vhostPlan, c *Change) error {
	writer := kindOf(c.Kind).writer
	if c.Action == Delete {
		return writer.remove(ctx, s, v, c)
	}
	return writer.put(ctx, s, v, c)
}

// readBack is needed because the broker answers a declaration that it ignores with success.
func (s *session) readBack(ctx context.Context, v *vhostPlan) error {
	now, err := s.read(ctx, v.name)
	if err != nil {
		return fmt.Errorf("the changes were sent, but reading them back failed: %w", err)
	}
	unfinished := now.unfinished()
	var wrong []string
	for _, change := range slices.Concat(v.changes, v.restores) {
		current := now.before.current(change)
		var fault string
		switch {
		case change.Action == Replace && unfinished[change.ref()]:
			fault = "is still being migrated"
		case current.equal(change.After):
			continue
		case current == nil:
			fault = "is missing"
		case change.After == nil:
			fault = "is still there"
		default:
			fault = "differs in " + fieldNames(differences(change.After, current))
		}
		s.record(change, errors.New("on reading back, it "+fault))
		wrong = append(wrong, change.Subject()+" "+fault)
	}
	if len(wrong) > 0 {
		return fmt.Errorf("the broker accepted every change, but vhost %s does not read back as planned:\n%s", display.Name(v.name), bulleted(wrong))
	}
	return nil
}
