package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// repeatIgnoredDeclarations comes before anything depends on the new exchanges. One listing
// costs less than a look at each.
func (s *session) repeatIgnoredDeclarations(ctx context.Context, v *vhostPlan) error {
	created := v.selected(Create, topology.KindExchange)
	if len(created) == 0 {
		return nil
	}
	state, err := s.reader.ReadListings(ctx, v.name, broker.ListExchanges)
	if err != nil {
		return err
	}
	listed := newIndex(state.Whole())
	for _, change := range filter(created, func(c *Change) bool { return !listed.has(c.ref()) }) {
		if err := s.writer.EnsureExchange(ctx, v.name, change.After.exchange(change.Name)); err != nil {
			s.record(change, err)
			return fmt.Errorf("could not %s %s: %w", change.Action, change.Subject(), err)
		}
	}
	return nil
}

// awaitQuorumQueues comes before messages are routed to any queue that had none of that route. A quorum
// queue must then be old enough to survive a crash of the broker, and not be one that did not.
func (s *session) awaitQuorumQueues(ctx context.Context, v *vhostPlan, mayBeInUse bool) error {
	created := v.selected(Create, topology.KindQueue)
	isQuorum := func(c *Change) bool { return c.After.Type == string(topology.Quorum) }
	// Nobody can be publishing to a vhost that this apply has created.
	if mayBeInUse && slices.ContainsFunc(created, isQuorum) && len(created) < len(v.changes) {
		if err := broker.Pause(ctx, broker.YoungQueueTime); err != nil {
			return err
		}
	}
	if s.NoLock { // AMQP may be behind a firewall that answers nothing
		return nil
	}
	checked, unfinished := map[string]bool{}, v.unfinished()
	for _, change := range v.selected(Create, topology.KindBinding) {
		to := destinationOf(v.beforeRenames(change.binding()))
		queue := v.before.queue(to.name)
		if to.kind != topology.KindQueue || queue == nil || queue.Type != topology.Quorum || checked[to.name] || unfinished[to] {
			continue
		}
		checked[to.name] = true
		if err := s.findSilence(ctx, v.name, to.name); err != nil {
			s.record(change, err)
			return fmt.Errorf("could not %s %s: %w", change.Action, change.Subject(), err)
		}
	}
	return nil
}

// findSilence fails only for a queue that is shown not to answer. Such a queue confirms no message,
// so nothing is lost where the question cannot be put, as at a limit on connections.
func (s *session) findSilence(ctx context.Context, vhost, queue string) error {
	err := s.writer.CheckQueueAnswers(ctx, vhost, queue)
	if _, silent := errors.AsType[*broker.SilentQueueError](err); silent {
		return err
	}
	return context.Cause(ctx)
}

// checkQueuesWork comes last, also when nothing was to change: a quorum queue that a crash has
// left dead is listed just as it is declared.
func (s *session) checkQueuesWork(ctx context.Context, v *vhostPlan) error {
	changed := byRef(v.changes)
	kept := filter(v.desired.vhost.Queues, func(q *topology.Queue) bool {
		return q.Type == topology.Quorum && !q.External && changed[queueRef(q.Name)] == nil
	})
	if len(kept) == 0 || s.NoLock {
		return nil
	}
	reporting, err := s.reader.ReportingQueues(ctx, v.name)
	if err != nil {
		return err
	}
	for _, queue := range filter(kept, func(q *topology.Queue) bool { return !reporting[q.Name] }) {
		if err := s.findSilence(ctx, v.name, queue.Name); err != nil {
			return fmt.Errorf("vhost %s is as the file says, but %w", display.Name(v.name), err)
		}
	}
	return nil
}

// checkLimits keeps an apply from starting what the vhost's limits would stop halfway.
func (s *session) checkLimits(ctx context.Context, v *vhostPlan) error {
	if !v.before.exists {
		return nil
	}
	if err := s.checkQueueLimit(ctx, v); err != nil {
		return err
	}
	return s.checkConnectionLimit(ctx, v)
}

func (s *session) checkQueueLimit(ctx context.Context, v *vhostPlan) error {
	needed := len(v.selected(Create, topology.KindQueue))
	purpose := ""
	if holding := v.largestGroup * migrate.HoldingQueues; holding > 0 {
		needed, purpose = needed+holding, fmt.Sprintf(", %s of them to hold a migration's messages", display.Number(holding))
	}
	if needed == 0 {
		return nil
	}
	limit, limited, err := s.reader.MaxQueues(ctx, v.name)
	if err != nil || !limited {
		return err
	}
	// A limit that is raised is raised first.
	if change := byRef(v.changes)[ref{topology.KindLimit, facts.MaxQueues}]; change != nil {
		limit = max(limit, change.After.room())
	}
	counts, err := s.reader.QueueCounts(ctx, v.name)
	if err != nil {
		return err
	}
	if short := int64(len(counts)+needed) - limit; short > 0 {
		return fmt.Errorf("vhost %s may have %s, and has %s with any lock; the plan needs %s more%s. Raise max-queues by %s; nothing was changed",
			display.Name(v.name), display.Count(limit, "queue"), display.Number(len(counts)), display.Number(needed), purpose, display.Number(short))
	}
	return nil
}

// checkConnectionLimit opens as many connections as the plan can need at once, beside the lock's.
// The shared one stays open.
func (s *session) checkConnectionLimit(ctx context.Context, v *vhostPlan) error {
	needed := migrate.Connections(v.largestGroup, s.Allow)
	for _, change := range v.changes {
		switch {
		case change.Kind != topology.KindQueue:
		case change.migrates():
			needed = max(needed, migrate.Connections(1, s.Allow))
		case change.Action == Delete && change.Before.Type == string(topology.Quorum) && !hazard.MayLose(s.Allow, change.Name):
			needed = max(needed, 1)
		}
	}
	for range needed {
		connection, err := s.writer.DialAMQP(ctx, v.name, broker.AMQPOptions{})
		if errors.Is(err, broker.ErrConnectionLimit) {
			return fmt.Errorf("the plan takes up to %s, so nothing was changed: %w", display.Count(needed+2, "connection"), err)
		}
		if err != nil {
			return err
		}
		defer connection.Close()
	}
	return nil
}
