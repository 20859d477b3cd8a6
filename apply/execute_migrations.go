package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/lock"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// migrateQueues hands all the replacements and renames over at once, so that they can share their waits.
func (s *session) migrateQueues(ctx context.Context, v *vhostPlan, changes []*Change) error {
	if len(changes) == 0 {
		return nil
	}
	var failure error
	var replacements []migrate.Replacement
	for _, change := range changes {
		replacement := migrate.Replacement{Name: change.Name, Done: func(err error) { failure = cmp.Or(failure, s.conclude(ctx, v, change, err)) }}
		if change.renames() {
			replacement.Want = v.queueAfter(change.RenamedTo)
		} else {
			replacement.Want = change.After.queue(change.Name)
		}
		replacements = append(replacements, replacement)
	}
	named := byRef(changes)
	err := migrate.ReplaceQueues(ctx, s.writer, v.name, replacements, s.migrationOptions(func(queue string) *Change { return named[queueRef(queue)] }))
	return errors.Join(failure, err)
}

func (s *session) migrationOptions(changeOf func(queue string) *Change) migrate.Options {
	return migrate.Options{
		Allowances: s.Allow,
		Progress: func(p migrate.Progress) {
			s.report(Progress{Change: changeOf(p.Queue), Note: p.String(), Notice: p.Notice})
		},
	}
}

// awaitOpenVhosts is for when AMQP turns us away. It reports whether a fence was the cause, which is then gone.
func (s *session) awaitOpenVhosts(ctx context.Context, vhosts []string) (wasShut bool, err error) {
	for _, vhost := range vhosts {
		shut, err := s.awaitOpen(ctx, vhost)
		if err != nil {
			return false, err
		}
		wasShut = wasShut || shut
	}
	return wasShut, nil
}

// killedLockTime is how long the lock of an apply that was killed may linger.
const killedLockTime = 2 * time.Second

// awaitOpen lifts a fence whose apply is gone. That finishes a step which was approved, so nobody is asked.
func (s *session) awaitOpen(ctx context.Context, vhost string) (wasShut bool, err error) {
	for deadline := time.Now().Add(max(s.LockTimeout, killedLockTime)); ; wasShut = true {
		state, err := s.reader.ReadListings(ctx, vhost, broker.ListExchanges)
		if err != nil {
			return false, err
		}
		if fence, err := migrate.FenceOf(ctx, s.reader, state); fence == nil {
			return wasShut, err
		}
		holder, err := lock.Holder(ctx, s.writer, vhost)
		switch {
		case err != nil:
			return false, err
		case holder == nil:
			return true, s.liftFence(ctx, vhost)
		case time.Now().After(deadline):
			return false, holder
		}
		if err := broker.Pause(ctx, 100*time.Millisecond); err != nil {
			return false, err
		}
	}
}

func (s *session) liftFence(ctx context.Context, vhost string) error {
	shut := fmt.Sprintf("vhost %s is shut to every client, since an apply with %s was killed", display.Name(vhost), hazard.DisconnectFlag)
	if !s.Allow.Migrate {
		return fmt.Errorf("%s: run that apply again, or this one with %s", shut, hazard.MigrateFlag)
	}
	s.notice(shut + "; opening it")
	if err := migrate.LiftFence(context.WithoutCancel(ctx), s.writer, vhost); err != nil {
		return fmt.Errorf("%s, and could not be opened: %w", shut, err)
	}
	s.notice("clients can connect again")
	return nil
}
