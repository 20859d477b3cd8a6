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
	// Progress, if not nil, is called as each step begins and as messages move.
	Progress func(Progress)
}

// Progress is a step of a migration.
type Progress struct {
	Step string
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

// migration is what replacing a queue and replacing an exchange have in common.
type migration struct {
	Options
	parts
	w     *broker.Writer
	vhost string
	object

	// found is the vhost as it was read at the start, and logical is what [Recover] makes of it.
	found, logical *broker.State
	unfinished     []Unfinished
	resumed        bool
	// policies are those of ours that exist.
	policies map[string]bool

	// reporting guards Progress and noticed.
	reporting sync.Mutex
	noticed   map[string]bool
}

func begin(ctx context.Context, w *broker.Writer, vhost string, o object, options Options) (m *migration, err error) {
	w.PreferAMQP()
	options.Patience = cmp.Or(options.Patience, DefaultPatience)
	m = &migration{Options: options, parts: partsOf(o.kind, o.name), w: w, vhost: vhost, object: o, policies: map[string]bool{}, noticed: map[string]bool{}}
	if m.found, err = w.ReadVhost(ctx, vhost); err != nil {
		return nil, err
	}
	if m.logical, m.unfinished, err = Recover(m.found); err != nil {
		return nil, err
	}
	m.resumed = m.foundExchange(m.record()) != nil
	for _, policy := range m.found.Vhost.Policies {
		m.policies[policy.Name] = strings.HasPrefix(policy.Name, string(m.parts))
	}
	return m, nil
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
	// retire takes the old object out of service and deletes it.
	retire(ctx context.Context) error
	// declare makes the new object, or the old one again.
	declare(ctx context.Context, old bool) error
	// isWanted reports whether the object is in its new form. A missing one is [broker.ErrNotFound].
	isWanted(ctx context.Context) (bool, error)
	// restore hands everything back to whichever object has the name, and clears up.
	restore(ctx context.Context) error
	// discardParts deletes the temporary objects, the record last.
	discardParts(ctx context.Context) error
}

// run carries a migration out. Calling it off is the same as finishing it, but with the old object.
func (m *migration) run(ctx context.Context, r replacer, before Unfinished, stale bool, refusal error) error {
	if !m.resumed && (!stale || refusal != nil) {
		return refusal
	}
	if err := m.step(ctx, "preparing temporary objects", func(ctx context.Context) error { return m.writeRecord(ctx, before) }); err != nil {
		return err
	}
	failure := r.prepare(ctx)
	switch {
	case failure != nil && m.resumed:
		return m.leftUnfinished(ctx, failure)
	case failure != nil:
		// Nothing is diverted yet, so the temporary objects are empty.
		if r.discardParts(ctx) != nil {
			return m.leftUnfinished(ctx, failure)
		}
		return failure
	case refusal != nil:
		failure = refusal
	case stale:
		failure = r.retire(ctx)
	}
	failure, err := m.ensureDeclared(ctx, r, failure)
	if err == nil {
		err = r.restore(ctx)
	}
	switch {
	case err != nil && failure != nil && ctx.Err() == nil:
		return m.leftUnfinished(ctx, fmt.Errorf("%w; then, while putting things back: %w", failure, err))
	case err != nil:
		return m.leftUnfinished(ctx, err)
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
		return fmt.Errorf("an application declared the %s again in its old form; deploy the new declaration first", m.kind), nil
	}
	return failure, nil
}

func (m *migration) leftUnfinished(ctx context.Context, err error) error {
	return fmt.Errorf("%w; the migration is unfinished: no message is lost, but some may be kept from consumers until the same command is run again", cmp.Or(context.Cause(ctx), err))
}

// refusal turns the hazards that the options do not allow into an error.
func (m *migration) refusal(hazards []hazard.Hazard) error {
	var reasons []string
	for _, h := range hazard.Blockers(m.Allowances, hazards) {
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
	if m.Progress != nil {
		m.Progress(p)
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
