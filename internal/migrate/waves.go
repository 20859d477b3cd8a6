package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

const (
	// mostQueuesAtOnce bounds a wave, and so the connections and the holding queues. Only a group that is larger goes over it.
	mostQueuesAtOnce = 24
	// connectionsPerQueue are a move or a watch, and AMQP 1.0 or a probe.
	connectionsPerQueue = 2
	// longBacklog takes seconds to move. Behind one fence, other queues' consumers would have to wait for it.
	longBacklog = 20_000
)

// Connections is the most that so many queues take at once, beside the lock's and the shared one.
func Connections(queues int, allowed hazard.Allowances) int {
	if allowed.DisconnectClients {
		queues += min(queues, mostReserved)
	}
	return queues * connectionsPerQueue
}

// Replacement asks for an existing queue to get a new form.
type Replacement struct {
	// Name is the queue's. If Want has another, that queue must exist, and takes over.
	Name string
	Want *topology.Queue
	// Done is told how it ended, unless it was not tried.
	Done func(error)
}

// ReplaceQueues gives queues new forms, with their messages and bindings, or finishes doing so. They
// go in waves that share their waits, and no wave starts after one with a failure. A migration that must
// give up puts everything back, unless ctx has ended or the broker is out of reach. The error
// is one that concerns the whole vhost. The caller holds the vhost's lock.
func ReplaceQueues(ctx context.Context, w *broker.Writer, vhost string, replacements []Replacement, options Options) error {
	waiting := map[string]Replacement{}
	for _, r := range replacements {
		waiting[r.Name] = r
	}
	for failed := false; len(waiting) > 0 && !failed; {
		s, err := openSite(ctx, w, vhost, options)
		if err != nil {
			return err
		}
		groups, err := s.groupsOf(ctx, waiting)
		if err != nil {
			return err
		}
		wave, err := s.firstWave(ctx, groups)
		if err != nil {
			return err
		}
		err = s.runWave(ctx, wave)
		for _, g := range wave {
			for _, q := range those(g.members, func(q *queueMigration) bool { return q.heldFor == object{} }) {
				outcome := g.outcomeOf(ctx, q)
				failed = failed || outcome != nil
				waiting[q.name].Done(outcome)
				delete(waiting, q.name)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// newChecker is for the vhost as it is now, and as after leaves it.
func (s *site) newChecker(ctx context.Context, after *topology.Vhost, renames map[string]string) (*Checker, error) {
	surroundings, err := ReadSurroundings(ctx, s.w.Reader, s.vhost)
	if err != nil {
		return nil, err
	}
	tags, err := s.w.UserTags(ctx)
	return NewChecker(Evidence{
		Live: s.logical, Unfinished: s.unfinished, After: topology.Resolve(after), Renames: renames,
		Surroundings: surroundings, Tags: tags, Allowed: s.Allowances, started: true,
	}), err
}

func (s *site) checkerFor(ctx context.Context, replacements map[string]Replacement) (*Checker, error) {
	after, renames := s.logical.Whole(), map[string]string{}
	position := func(name string) int {
		return slices.IndexFunc(after.Queues, func(q *topology.Queue) bool { return q.Name == name })
	}
	for name, r := range replacements {
		for _, needed := range []string{name, r.Want.Name} {
			if position(needed) < 0 {
				return nil, fmt.Errorf("queue %q: %w", needed, broker.ErrNotFound)
			}
		}
		if i := position(name); r.Want.Name == name {
			after.Queues[i] = r.Want
		} else {
			renames[name] = r.Want.Name
		}
	}
	return s.newChecker(ctx, after, renames)
}

// groupsOf puts each replacement with the queues that feed it by name, and with those that feed them.
func (s *site) groupsOf(ctx context.Context, replacements map[string]Replacement) (groups []*group, err error) {
	checker, err := s.checkerFor(ctx, replacements)
	if err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(replacements))
	var sets [][]string
	for _, name := range names {
		set := append(s.companionsOf(checker, name, replacements), name)
		overlaps := func(other []string) bool {
			return slices.ContainsFunc(other, func(name string) bool { return slices.Contains(set, name) })
		}
		merged := slices.Concat(append(those(sets, overlaps), set)...)
		sets = append(slices.DeleteFunc(sets, overlaps), distinct(merged))
	}
	for _, set := range sets {
		groups = append(groups, s.newGroup(checker, set, replacements))
	}
	return groups, nil
}

// companionsOf are the queues that must be in one group with a replacement.
func (s *site) companionsOf(checker *Checker, name string, replacements map[string]Replacement) []string {
	feeders := checker.feedersOf(name)
	// A queue that an earlier run began must not be refilled before the one that it feeds is there.
	companions := those(feeders, func(feeder string) bool { return checker.isResumed(feeder) && replacements[feeder].Want != nil })
	if checker.replaces(name) && checker.holdsFeedersFor(name) {
		companions = append(companions, checker.holdOf(feeders).queues...)
	}
	return companions
}

func (s *site) newGroup(checker *Checker, names []string, replacements map[string]Replacement) *group {
	g := &group{site: s, checker: checker}
	progressOf := func(name string) func(Progress) {
		return func(p Progress) {
			p.Queue = name
			if s.Progress != nil {
				s.Progress(p)
			}
		}
	}
	for _, name := range names {
		want := replacements[name].Want
		if want == nil {
			continue
		}
		q := g.add(name, want, progressOf(name))
		if q.stale {
			g.atRisk = append(g.atRisk, name)
		}
	}
	cause := g.members[0]
	for _, name := range names {
		if g.member(name) == nil && g.swaps() {
			g.hold(name, object{topology.KindQueue, cause.want.Name}, cause.progress)
		}
	}
	g.obstacle = g.checkTargetsExist()
	return g
}

// checkTargetsExist keeps a queue from being refilled while what it dead-letters to is missing, and is not in this run.
func (g *group) checkTargetsExist() error {
	for _, u := range g.unfinished {
		feeders := g.checker.deadLetteringInto(u.Name)
		missing := g.members[0].foundExchange(u.Name) == nil
		if u.Kind == topology.KindQueue {
			feeders = g.checker.feedersOf(u.Name)
			missing = g.members[0].foundQueue(u.Name) == nil && g.member(u.Name) == nil && g.checker.Renames[u.Name] == ""
		}
		if missing && slices.ContainsFunc(feeders, func(name string) bool { return g.member(name) != nil }) {
			return fmt.Errorf("its dead letters go to %s, which an unfinished migration has left missing: apply the file that declares that first", display.Object(u.Kind, u.Name))
		}
	}
	return nil
}

// firstWave takes as many groups as there is room for, those with an unfinished migration first.
func (s *site) firstWave(ctx context.Context, groups []*group) (wave []*group, err error) {
	isResumed := func(g *group) bool {
		return slices.ContainsFunc(g.members, func(q *queueMigration) bool { return q.resumed })
	}
	groups = append(those(groups, isResumed), slices.DeleteFunc(groups, isResumed)...)
	if len(groups) == 1 && len(groups[0].members) == 1 {
		return groups, nil
	}
	counts, err := s.w.QueueCounts(ctx, s.vhost)
	if err != nil {
		return nil, err
	}
	room, err := s.roomForQueues(ctx, groups, len(counts))
	if err != nil {
		return nil, err
	}
	isLong := func(q *queueMigration) bool { return s.DisconnectClients && counts[q.name].Messages > longBacklog }
	s.queuesAtOnce = 0
	for _, g := range groups {
		alone := slices.ContainsFunc(g.members, isLong)
		if len(wave) > 0 && (alone || s.queuesAtOnce+len(g.members) > room) {
			continue
		}
		wave = append(wave, g)
		s.queuesAtOnce += len(g.members)
		if alone {
			break
		}
	}
	return wave, nil
}

// roomForQueues is how many can be migrated at once. Under a limit, half of what is free is left to applications.
func (s *site) roomForQueues(ctx context.Context, groups []*group, queuesThere int) (int, error) {
	wanted := 0
	for _, g := range groups {
		wanted = min(wanted+len(g.members), mostQueuesAtOnce)
	}
	limit, limited, err := s.w.MaxQueues(ctx, s.vhost)
	if err != nil {
		return 0, err
	}
	if limited {
		wanted = min(wanted, (int(limit)-queuesThere)/2/HoldingQueues)
	}
	// Users and nodes have limits on connections too, and only trying shows them all.
	for opened := range Connections(wanted, s.Allowances) {
		connection, err := s.w.DialAMQP(ctx, s.vhost, broker.AMQPOptions{})
		if errors.Is(err, broker.ErrConnectionLimit) {
			return opened / 2 / connectionsPerQueue, nil
		}
		if err != nil {
			return 0, err
		}
		defer connection.Close()
	}
	return wanted, nil
}

// runWave returns only an error that leaves the vhost shut. The others are the groups'.
func (s *site) runWave(ctx context.Context, wave []*group) error {
	defer s.watchAlarms(ctx)()
	if !s.DisconnectClients || !slices.ContainsFunc(wave, (*group).swaps) {
		return sideBySide(wave, func(g *group) error {
			g.open(ctx)
			if g.goesOn() {
				g.failure = g.swapAmongClients(ctx, g.divert(ctx))
			}
			g.finish(ctx)
			return nil
		})
	}
	f, refusal := s.prepareFence(ctx, wave[0].checker)
	// A group that drops out is finished before the fence goes up, as that would close its connections.
	_ = sideBySide(wave, func(g *group) error {
		if g.swaps() {
			g.failure = refusal
		}
		g.open(ctx)
		if g.goesOn() {
			g.failure = g.divert(ctx)
		}
		if g.goesOn() {
			g.failure = g.moveBulk(ctx)
		}
		if !g.goesOn() {
			g.finish(ctx)
		}
		return nil
	})
	if refusal != nil {
		return nil
	}
	ready := those(wave, (*group).goesOn)
	shut := f.swapBehind(ctx, ready)
	_ = sideBySide(ready, func(g *group) error {
		g.finish(ctx)
		return nil
	})
	return shut
}
