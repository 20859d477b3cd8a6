package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// RoutingTime lets messages that were routed under the old bindings arrive. It is a margin:
// the broker has no way to ask whether any are left.
const RoutingTime = 400 * time.Millisecond

// DefaultPatience is [Options.Patience] when that is zero.
const DefaultPatience = 30 * time.Second

// Options are what the user has allowed.
type Options struct {
	hazard.Allowances
	// Patience bounds each wait for consumers, to acknowledge or to make room.
	Patience time.Duration
	// Progress, if not nil, is called as each step begins and as messages move. Several migrations may call it at once.
	Progress func(Progress)
}

// Progress is a step of a migration.
type Progress struct {
	// Queue is the name, as it was before, of the queue whose replacement the step is for. It is empty for other steps.
	Queue string
	Step  string
	// Moved and Total count messages. Total is 0 for a step that moves none.
	Moved, Total int64
	// Notice marks something that the user must see even if progress is not shown.
	Notice bool
}

func (p Progress) String() string {
	if p.Total == 0 {
		return p.Step
	}
	return fmt.Sprintf("%s: %s of %s", p.Step, display.Number(p.Moved), display.Count(p.Total, "message"))
}

// site is a vhost in which migrations run side by side.
type site struct {
	Options
	w     *broker.Writer
	vhost string

	// atStart is the vhost as it was read, and logical is what [Recover] makes of it.
	atStart, logical *broker.State
	unfinished       []Unfinished
	// queuesAtOnce is how many queues share the memory and the requests.
	queuesAtOnce int
	alarms       alarmWatch
	// writingPolicy lets one be written at a time. The broker could otherwise apply an older list last.
	writingPolicy sync.Mutex
}

// openSite first removes what is left of a fence. The caller holds the lock, so that is nobody's.
func openSite(ctx context.Context, w *broker.Writer, vhost string, options Options) (s *site, err error) {
	w.PreferAMQP()
	options.Patience = cmp.Or(options.Patience, DefaultPatience)
	s = &site{Options: options, w: w, vhost: vhost, queuesAtOnce: 1}
	if err := LiftFence(ctx, w, vhost); err != nil {
		return nil, err
	}
	if s.atStart, err = w.ReadVhost(ctx, vhost); err != nil {
		return nil, err
	}
	s.logical, s.unfinished, err = Recover(s.atStart)
	return s, err
}

// migration is what replacing a queue and replacing an exchange have in common.
type migration struct {
	*site
	parts
	object
	progress func(Progress)

	// found is the vhost as this migration last read it.
	found   *broker.State
	resumed bool
	// policies are those of ours that exist.
	policies map[string]bool

	// reporting guards progress and noticed.
	reporting sync.Mutex
	noticed   map[string]bool
}

func (s *site) begin(o object, progress func(Progress)) *migration {
	m := &migration{site: s, parts: partsOf(o.kind, o.name), object: o, progress: progress, found: s.atStart, policies: map[string]bool{}, noticed: map[string]bool{}}
	m.resumed = m.foundExchange(m.record()) != nil
	for _, policy := range m.found.Vhost.Policies {
		m.policies[policy.Name] = strings.HasPrefix(policy.Name, string(m.parts))
	}
	return m
}

func (m *migration) foundExchange(name string) *topology.Exchange {
	return find(m.found.Vhost.Exchanges, func(e *topology.Exchange) bool { return e.Name == name })
}

func (m *migration) foundQueue(name string) *topology.Queue {
	return find(m.found.Vhost.Queues, func(q *topology.Queue) bool { return q.Name == name })
}

func find[T any](items []*T, test func(*T) bool) *T {
	if i := slices.IndexFunc(items, test); i >= 0 {
		return items[i]
	}
	return nil
}

// replacer is the part of a migration that depends on the kind of object.
type replacer interface {
	// prepare declares the temporary objects.
	prepare(ctx context.Context) error
	// declare makes the new object, or the old one again.
	declare(ctx context.Context, old bool) error
	// isWanted reports whether the object is in its new form. A missing one is [broker.ErrNotFound].
	isWanted(ctx context.Context) (bool, error)
	// discardParts deletes the temporary objects, the record last.
	discardParts(ctx context.Context) error
}

// open declares the temporary objects. If it fails, opened says whether any are left.
func (m *migration) open(ctx context.Context, r replacer, before Unfinished) (opened bool, err error) {
	if err := m.step(ctx, "preparing temporary objects", func(ctx context.Context) error { return m.writeRecord(ctx, before) }); err != nil {
		return m.resumed, err
	}
	err = r.prepare(ctx)
	// In a new migration nothing is diverted yet, so the temporary objects are empty.
	return err == nil || m.resumed || r.discardParts(ctx) != nil, err
}

// outcome is that of a migration that was opened. Calling it off, for the failure, is the same as
// finishing it, but with the old object. The obstacle is what kept it from doing either.
func (m *migration) outcome(ctx context.Context, failure, obstacle error) error {
	switch {
	case obstacle != nil && failure != nil && ctx.Err() == nil:
		return leftUnfinished(ctx, fmt.Errorf("%w; then, while putting things back: %w", failure, obstacle))
	case obstacle != nil:
		return leftUnfinished(ctx, obstacle)
	case failure != nil:
		return fmt.Errorf("%w; the migration was called off, and the %s is in service as before", failure, m.kind)
	}
	return nil
}

// ensureDeclared sees to it that some object has the name. The failure says why it is not the new one.
func (m *migration) ensureDeclared(ctx context.Context, r replacer, earlier error) (failure, err error) {
	failure = earlier
	if failure == nil { // at once, to keep the gap short
		if err := r.declare(ctx, false); err != nil {
			failure = fmt.Errorf("declaring the new %s: %w", m.kind, err)
		}
	}
	wanted, err := r.isWanted(ctx)
	switch {
	case errors.Is(err, broker.ErrNotFound):
		return cmp.Or(failure, err), r.declare(ctx, true)
	case err != nil:
		return failure, err
	case wanted:
		return nil, nil
	case earlier == nil:
		return fmt.Errorf("an application declared the %s again in its old form; make the change with a policy, or under a new name", m.kind), nil
	}
	return failure, nil
}

func leftUnfinished(ctx context.Context, err error) error {
	return fmt.Errorf("%w; the migration is unfinished: no message is lost, but some may be kept from consumers until the same command is run again", cmp.Or(context.Cause(ctx), err))
}

// refusal turns the hazards that the options do not allow into an error.
func (s *site) refusal(hazards []hazard.Hazard) error {
	var reasons []string
	for _, h := range hazard.Blockers(s.Allowances, hazards) {
		if h.Flag != "" {
			h.Message += " (allow it with " + hazard.Spell(h) + ")"
		}
		reasons = append(reasons, h.Message)
	}
	if reasons == nil {
		return nil
	}
	return errors.New(strings.Join(reasons, "; "))
}

func (m *migration) report(p Progress) {
	m.reporting.Lock()
	defer m.reporting.Unlock()
	if m.progress != nil {
		m.progress(p)
	}
}

// notice is for what concerns the whole vhost.
func (s *site) notice(text string) {
	if s.Progress != nil {
		s.Progress(Progress{Step: text, Notice: true})
	}
}

func (m *migration) noticeOnce(text string) {
	m.reporting.Lock()
	repeated := m.noticed[text]
	m.noticed[text] = true
	m.reporting.Unlock()
	if !repeated {
		m.report(Progress{Step: text, Notice: true})
	}
}

func (m *migration) step(ctx context.Context, name string, work ...func(context.Context) error) error {
	m.report(Progress{Step: name})
	return inOrder(ctx, work...)
}

func inOrder(ctx context.Context, work ...func(context.Context) error) error {
	for _, do := range work {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := do(ctx); err != nil {
			return err
		}
	}
	return nil
}

// sideBySide waits for all, and returns the error of the first item that has one.
func sideBySide[T any](items []T, do func(T) error) error {
	failures := make([]error, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { failures[i] = do(item) })
	}
	running.Wait()
	return cmp.Or(failures...)
}

func those[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func awaitRouting(ctx context.Context) error { return broker.Pause(ctx, RoutingTime) }

func (m *migration) writeRecord(ctx context.Context, before Unfinished) error {
	record, err := recordOf(before)
	if err != nil {
		return err
	}
	return m.declareExchanges(ctx, record)
}

// declareExchanges keeps what an earlier run declared, whose arguments may differ.
func (m *migration) declareExchanges(ctx context.Context, exchanges ...*topology.Exchange) error {
	for _, exchange := range exchanges {
		if m.foundExchange(exchange.Name) != nil {
			continue
		}
		if err := m.w.EnsureExchange(ctx, m.vhost, exchange); err != nil {
			return fmt.Errorf("declaring exchange %q: %w", exchange.Name, err)
		}
	}
	return nil
}

func (m *migration) deleteExchanges(ctx context.Context, names ...string) error {
	for _, name := range names {
		if err := m.w.DeleteExchange(ctx, m.vhost, name); err != nil {
			return fmt.Errorf("deleting exchange %q: %w", name, err)
		}
	}
	return nil
}

// writePolicy makes sure that the write is in effect, also where an earlier try was cut short; see [PolicyMarker].
func (m *migration) writePolicy(ctx context.Context, write func() error) error {
	m.writingPolicy.Lock()
	defer m.writingPolicy.Unlock()
	if err := m.w.PutPolicy(ctx, m.vhost, topology.KindPolicy, PolicyMarker()); err != nil {
		return err
	}
	return cmp.Or(write(), m.w.DeletePolicy(ctx, m.vhost, topology.KindPolicy, PolicyMarkerName))
}

func (m *migration) putPolicy(ctx context.Context, policy *topology.Policy) error {
	err := m.writePolicy(ctx, func() error { return m.w.PutPolicy(ctx, m.vhost, topology.KindPolicy, policy) })
	if !broker.IsDenied(err) { // any other failure may have come after the write
		m.policies[policy.Name] = true
	}
	if err != nil {
		return fmt.Errorf("writing policy %q: %w", policy.Name, err)
	}
	return nil
}

func (m *migration) deletePolicy(ctx context.Context, name string) error {
	if !m.policies[name] {
		return nil
	}
	if err := m.writePolicy(ctx, func() error { return m.w.DeletePolicy(ctx, m.vhost, topology.KindPolicy, name) }); err != nil {
		return fmt.Errorf("deleting policy %q: %w", name, err)
	}
	delete(m.policies, name)
	return nil
}
