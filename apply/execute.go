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

// execution is a vhost on its way through the phases.
type execution struct {
	*vhostPlan
	phases map[phase][]*Change
	// existed is false for a vhost that this apply creates.
	existed bool
}

// execute ends each phase in every vhost before it starts the next, since links and users reach from one into another.
func (s *session) execute(ctx context.Context, vhosts []*vhostPlan) error {
	var executions []*execution
	for _, v := range vhosts {
		executions = append(executions, &execution{v, v.phases(), v.before.exists})
	}
	for p := phaseCluster; p < phaseWithItsEnd; p++ {
		for _, e := range executions {
			if err := cmp.Or(s.runPhase(ctx, e.vhostPlan, p, e.phases), s.removePolicyMarker(ctx, e.vhostPlan)); err != nil {
				return err
			}
			if err := s.finishPhase(ctx, e, p); err != nil {
				return err
			}
		}
		// Nothing old is taken away until the links that are to replace it run.
		if p == phaseLinks && slices.ContainsFunc(changesOf(vhosts), func(c *Change) bool { return c.Action == Delete }) {
			if err := s.awaitLinks(ctx, vhosts, (*vhostPlan).writtenShovels); err != nil {
				return err
			}
		}
	}
	reader := s.afresh(ctx)
	for _, v := range vhosts {
		if err := s.readBack(ctx, reader, v); err != nil {
			return err
		}
	}
	return nil
}

// finishPhase does what must come between a phase and the next.
func (s *session) finishPhase(ctx context.Context, e *execution, p phase) error {
	switch p {
	case phaseCluster:
		return s.lockNewVhost(ctx, e)
	case phaseGrant:
		e.before.bindingsOn(ref{}) // builds the index before workers share it
		if e.widensOwnPermission() {
			return s.checkPermissions(ctx, e.vhostPlan, "only users, permissions and limits were changed")
		}
	case phaseDeclare:
		if err := s.repeatIgnoredDeclarations(ctx, e.vhostPlan); err != nil {
			return err
		}
		return s.awaitQuorumQueues(ctx, e.vhostPlan, e.existed)
	case phaseDeleteExchanges:
		for _, restore := range e.restores {
			if err := s.write(ctx, e.vhostPlan, restore); err != nil {
				return fmt.Errorf("putting back %s after an auto-delete cascade: %w", restore.Subject(), err)
			}
		}
	default:
	}
	return nil
}

// lockNewVhost reads it again too: it could not be locked before it existed, and another apply may have got there first.
func (s *session) lockNewVhost(ctx context.Context, e *execution) error {
	if s.NoLock || s.releases[e.name] != nil {
		return nil
	}
	if err := s.lock(ctx, knownCreationTime, e.name); err != nil {
		return err
	}
	if err := s.refresh(ctx, e.vhostPlan); err != nil {
		return err
	}
	e.phases = e.vhostPlan.phases()
	return nil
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
func (s *session) readBack(ctx context.Context, reader planner, v *vhostPlan) error {
	now, err := reader.read(ctx, v.name, scopeOfChanges(v.changes))
	if err != nil {
		return fmt.Errorf("the changes were sent, but reading them back failed: %w", err)
	}
	now.desired = v.desired
	unfinished := now.unfinished()
	var wrong []string
	for _, change := range slices.Concat(v.changes, v.restores) {
		current := now.current(change)
		var fault string
		switch {
		case change.Action == Replace && unfinished[change.ref()]:
			fault = "is still being migrated"
		case change.isMadeIn(current):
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
