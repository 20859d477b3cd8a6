package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/lock"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/topology"
)

// planUnderLock gives, in noLock, why it went without the lock: a vhost that has no room for one
// can still be found to need no change.
func (s *session) planUnderLock(ctx context.Context, names []string, makePlan func(context.Context, planner) ([]*vhostPlan, error)) (vhosts []*vhostPlan, noLock, err error) {
	// A second round is for a vhost that another apply creates between the locking and the reading.
	for range 2 {
		err = s.lockExisting(ctx, filter(names, func(name string) bool { return s.releases[name] == nil }))
		if errors.Is(err, lock.ErrNoRoom) {
			noLock = err
		} else if err != nil {
			return nil, nil, err
		}
		vhosts, err = makePlan(ctx, s.planner)
		isUnlocked := func(v *vhostPlan) bool { return v.before.exists && s.releases[v.name] == nil }
		if err != nil || s.NoLock || noLock != nil || !slices.ContainsFunc(vhosts, isUnlocked) {
			break
		}
	}
	return vhosts, noLock, err
}

// lockExisting locks those of the vhosts that exist, before anything is read from them.
func (s *session) lockExisting(ctx context.Context, names []string) error {
	if s.NoLock {
		return nil
	}
	listed, err := s.reader.Vhosts(ctx)
	if err != nil {
		return err
	}
	return s.lock(ctx, creationTime, filter(names, func(name string) bool {
		return slices.ContainsFunc(listed, func(v *topology.Vhost) bool { return v.Name == name })
	})...)
}

// lock ties the session to the locks: losing one ends its context.
func (s *session) lock(ctx context.Context, patience time.Duration, vhosts ...string) error {
	held, err := s.acquire(ctx, vhosts, patience)
	if _, taken := errors.AsType[*lock.HeldError](err); taken {
		return fmt.Errorf("%w\nanother apply or a dlq command is under way; --lock-timeout says how long to wait for it", err)
	}
	if err != nil {
		return withLockAdvice(err)
	}
	context.AfterFunc(held.Context(), func() { s.stop(context.Cause(held.Context())) })
	for _, vhost := range vhosts {
		s.releases[vhost] = held.Release
	}
	return nil
}

// A vhost can be listed before it runs, and before its creator has permissions in it. The wait for
// that is short for one that was there already, since the account more likely has no permissions.
const (
	creationTime      = 10 * time.Second
	knownCreationTime = time.Minute
)

// acquire allows for a vhost that another apply is creating just now, which only an administrator sees.
func (s *session) acquire(ctx context.Context, vhosts []string, patience time.Duration) (*lock.Held, error) {
	triedAgain := false
	for deadline := time.Now().Add(patience); ; {
		held, err := lock.Acquire(ctx, s.writer, vhosts, lock.Options{
			Timeout: s.LockTimeout,
			Waiting: func(holder *lock.HeldError) { s.notice("waiting: " + holder.Error()) },
		})
		if errors.Is(err, broker.ErrConnectionLimit) {
			wasShut, fenceErr := s.awaitOpenVhosts(ctx, vhosts)
			if fenceErr != nil {
				return nil, fenceErr
			}
			if wasShut || !triedAgain { // a fence may have been lifted just now
				triedAgain = true
				continue
			}
		}
		if !errors.Is(err, broker.ErrVhostRefused) || !facts.HasTag(s.tags, facts.Administrator) || time.Now().After(deadline) {
			return held, err
		}
		if err := broker.Pause(ctx, 250*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func withLockAdvice(err error) error {
	if errors.Is(err, lock.ErrNoRoom) {
		return fmt.Errorf("%w\nwhere no other apply can be under way, --no-lock goes without it", err)
	}
	if _, unreachable := errors.AsType[*broker.ConnectionError](err); !unreachable {
		return err
	}
	return fmt.Errorf("%w\nthe management API is reachable, but the lock needs AMQP: name its port with --amqp-url, or pass --no-lock for changes that need none", err)
}

// checkAMQP keeps an apply from starting what it could not finish for want of AMQP. A vhost
// that is locked has shown that it is there.
func (s *session) checkAMQP(ctx context.Context, v *vhostPlan) error {
	needy := slices.IndexFunc(v.changes, func(c *Change) bool {
		return c.migrates() || c.Action == Delete && c.Kind == topology.KindQueue && !hazard.MayLose(s.Allow, c.Name)
	})
	if s.releases[v.name] != nil || s.NoLock && needy < 0 {
		return nil
	}
	overview, err := s.reader.Overview(ctx)
	if err != nil {
		return err
	}
	err = s.writer.WithAMQP(ctx, v.name, "rmqtopo", func(connection *amqp.Connection) error {
		// The lock proves that both URLs lead to one cluster. Without it there is only the name.
		if name, _ := connection.Properties["cluster_name"].(string); name != overview.ClusterName {
			return fmt.Errorf("AMQP leads to cluster %q and the management API to %q; if they are one, leave out --no-lock", name, overview.ClusterName)
		}
		return nil
	})
	switch _, unreachable := errors.AsType[*broker.ConnectionError](err); {
	case s.NoLock && err != nil:
		change := v.changes[needy]
		return fmt.Errorf("it takes AMQP to %s %s safely, so nothing was changed: %w", change.Action, change.Subject(), err)
	case unreachable:
		return withLockAdvice(err)
	}
	return nil // a vhost that is yet to be created refuses the connection, which shows that the port is open
}
