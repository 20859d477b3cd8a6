package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Options control an apply. The zero value makes only changes that no hazard blocks.
type Options struct {
	// PlanOptions have no effect on a saved plan.
	PlanOptions
	Allow Allowances
	// LockTimeout is how long to wait for another apply to finish.
	LockTimeout time.Duration
	// NoLock goes without the lock, which needs AMQP.
	NoLock bool
	// Approve, if set, is called once before the first change, unless there is none or the
	// plan is refused. An error from it ends the apply.
	Approve func(*Plan) error
	// Progress, if set, is called often, one call at a time.
	Progress func(Progress)
}

// Apply makes the broker match the topology. It plans under the lock, changes nothing if a
// hazard blocks ([RefusedError]), stops at the first failure, and succeeds only when the broker
// reads back as planned. Once there is a plan, the result comes with any error too.
// Running it again after a failure finishes the job.
func Apply(ctx context.Context, connection Connection, desired *topology.Topology, options Options) (*Result, error) {
	if err := options.check(desired); err != nil {
		return nil, err
	}
	var names []string
	for _, vhost := range desired.Vhosts {
		names = append(names, vhost.Name)
	}
	identify := func(ctx context.Context, s *session) (*Cluster, error) { return s.clusterFor(ctx, desired) }
	return run(ctx, connection, options, names, identify, func(ctx context.Context, p planner) ([]*vhostPlan, error) {
		return p.planAll(ctx, desired, options.PlanOptions)
	})
}

// ApplySaved is [Apply] for a plan from [NewPlan] or [ReadPlan]. It makes the plan's changes
// and no others, and judges their hazards afresh. It refuses on another cluster, or with a
// [StaleError] if an object involved is neither as the plan found it nor as it leaves it.
func ApplySaved(ctx context.Context, connection Connection, plan *Plan, options Options) (*Result, error) {
	if err := plan.validate(); err != nil {
		return nil, err
	}
	var names []string
	var inputs []vhostInputs
	for _, saved := range plan.inputs {
		complete, err := saved.readSecrets(plan.Changes, sync.OnceValues(func() (*topology.Topology, error) { return plan.source.read(saved.Vhost) }))
		if err != nil {
			return nil, err
		}
		names, inputs = append(names, saved.Vhost), append(inputs, complete)
	}
	identify := func(ctx context.Context, s *session) (*Cluster, error) { return s.identify(ctx, plan.Cluster) }
	return run(ctx, connection, options, names, identify, func(ctx context.Context, p planner) ([]*vhostPlan, error) {
		return p.replan(ctx, plan.Changes, inputs)
	})
}

// session is one apply.
type session struct {
	Options
	planner
	writer *broker.Writer
	// stop ends the session's context, and with it every write.
	stop context.CancelCauseFunc
	// releases hold the locks, by vhost.
	releases map[string]func()
	// marked is true while the vhost has our [policyMarker].
	marked bool
	// toldOfUnseen has the plugins whose links cannot be watched. linkFailures has the last reason that each link gave.
	toldOfUnseen map[*broker.Plugin]bool
	linkFailures map[broker.LinkID]string

	mutex       sync.Mutex
	outcomes    map[changeKey]error
	done, total int
}

func run(ctx context.Context, connection Connection, options Options, vhostNames []string,
	identify func(context.Context, *session) (*Cluster, error),
	makePlan func(context.Context, planner) ([]*vhostPlan, error),
) (*Result, error) {
	if options.NoLock && options.Allow.DisconnectClients {
		return nil, errors.New("--disconnect-clients needs the lock, so that another apply does not take this run for a killed one: leave out --no-lock")
	}
	writer, err := broker.NewWriter(broker.Config(connection))
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	s := &session{
		Options: options, writer: writer, stop: stop,
		planner:  planner{reader: writer.Reader, counter: &counter{reader: writer.Reader, writer: writer, amqpOptional: options.NoLock}, started: time.Now(), allowed: options.Allow},
		releases: map[string]func(){}, outcomes: map[changeKey]error{},
		toldOfUnseen: map[*broker.Plugin]bool{}, linkFailures: map[broker.LinkID]string{},
	}
	defer s.close()
	if !options.NoLock {
		writer.PreferAMQP()
	}

	cluster, err := identify(ctx, s)
	if err != nil {
		return nil, err
	}
	if s.tags, err = s.reader.UserTags(ctx); err != nil {
		return nil, err
	}
	vhosts, noLock, err := s.planUnderLock(ctx, vhostNames, makePlan)
	if err != nil {
		return nil, err
	}
	plan := newPlan(cluster, vhosts)
	if err := s.refuseUnchecked(plan); err != nil {
		return newResult(plan, nil), err
	}
	if noLock != nil && len(plan.Changes) > 0 {
		return newResult(plan, nil), noLock
	}
	// Carrying a plan out replaces each vhost's by what is left of it, which no longer has the whole file.
	planned := make([]*vhostPlan, len(vhosts))
	for i, v := range vhosts {
		planned[i] = new(*v)
	}
	s.total = len(plan.Changes)
	if s.total > 0 {
		err = s.carryOut(ctx, plan, filter(vhosts, func(v *vhostPlan) bool { return len(v.changes) > 0 }))
	}
	for i := 0; i < len(planned) && err == nil; i++ {
		err = s.checkQueuesWork(ctx, planned[i])
	}
	if err == nil {
		err = s.awaitLinks(ctx, planned, (*vhostPlan).watchedLinks)
	}
	return newResult(plan, s.outcomes), err
}

func (s *session) close() {
	for _, release := range s.releases {
		release()
	}
	s.stop(nil)
	s.writer.Close()
}

func (s *session) carryOut(ctx context.Context, plan *Plan, vhosts []*vhostPlan) error {
	if err := s.preflight(ctx, plan, vhosts); err != nil {
		return err
	}
	if s.Approve != nil {
		if err := s.Approve(plan); err != nil {
			return err
		}
	}
	for _, v := range vhosts {
		// The probes look like writes in the broker's log, so they wait for the approval.
		if err := s.checkPlugins(ctx, v); err != nil {
			return err
		}
		if !v.widensOwnPermission() {
			if err := s.checkPermissions(ctx, v, "nothing was changed"); err != nil {
				return err
			}
		}
		// Applications and other people do not take the lock, and approval can take minutes.
		if s.Approve != nil && slices.ContainsFunc(v.changes, func(c *Change) bool {
			return c.Action != Create || isPolicy(c.Kind) || isLink(c.Kind) || c.owner() != ""
		}) {
			if err := s.refresh(ctx, v); err != nil {
				return err
			}
		}
	}
	return s.execute(ctx, vhosts)
}

// preflight finds what would be refused part of the way through.
func (s *session) preflight(ctx context.Context, plan *Plan, vhosts []*vhostPlan) error {
	if blockers := plan.Blockers(s.Allow); len(blockers) > 0 {
		return withUnfinishedAdvice(&RefusedError{blockers}, plan, s.Allow)
	}
	if err := s.checkTags(ctx, plan); err != nil {
		return err
	}
	for _, v := range vhosts {
		if err := s.checkAMQP(ctx, v); err != nil {
			return err
		}
		if err := s.checkLimits(ctx, v); err != nil {
			return err
		}
	}
	return nil
}

// withUnfinishedAdvice is for a migration that only other changes keep from finishing.
func withUnfinishedAdvice(refusal error, plan *Plan, allowed Allowances) error {
	resumed := &Plan{Changes: filter(plan.Changes, func(c *Change) bool { return c.Resumes })}
	if len(resumed.Changes) == 0 || len(resumed.Blockers(allowed)) > 0 {
		return refusal
	}
	return fmt.Errorf("%w\nthe migration of %s stays unfinished, and may keep messages from consumers: apply without the changes that are refused to finish it", refusal, resumed.Changes[0].Subject())
}

// refresh replaces a vhost's plan by what is left of it on the broker as it is now.
func (s *session) refresh(ctx context.Context, v *vhostPlan) error {
	inOthers := filter(v.everyChange, func(c *Change) bool { return c.Vhost != v.name })
	replanned, err := s.replan(ctx, append(inOthers, v.changes...), []vhostInputs{v.inputs()})
	if err != nil {
		return err
	}
	fresh := replanned[0]
	if blockers := (&Plan{Changes: fresh.changes}).Blockers(s.Allow); len(blockers) > 0 {
		return fmt.Errorf("since the plan was made: %s: %w", blockers[0].Message, &RefusedError{blockers})
	}
	left := map[changeKey]bool{}
	for _, change := range fresh.changes {
		left[change.key()] = true
	}
	for _, change := range v.changes {
		if !left[change.key()] {
			s.record(change, nil)
		}
	}
	*v = *fresh
	return nil
}

// record notes a change's outcome. One that is already done is not counted again.
func (s *session) record(change *Change, err error) {
	key := change.key()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	previous, tried := s.outcomes[key]
	alreadyDone := tried && previous == nil
	s.outcomes[key] = err
	if err != nil || alreadyDone {
		return
	}
	s.done++
	if s.Progress != nil {
		s.Progress(Progress{Done: s.done, Total: s.total, Change: change})
	}
}

func (s *session) report(progress Progress) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	progress.Done, progress.Total = s.done, s.total
	if s.Progress != nil {
		s.Progress(progress)
	}
}

func (s *session) notice(text string) { s.report(Progress{Note: text, Notice: true}) }
