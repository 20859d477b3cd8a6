package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/emptiness"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/broker/room"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/topology"
)

// With clients connected, a group is swapped once all its queues have stayed empty together for a
// while, and nothing has passed through any of them.

const (
	// quietTime is how long nothing may reach a queue before it is deleted.
	quietTime = 3 * time.Second
	// longQuietTime is for a queue with no bindings, which only the default exchange can feed. It is also
	// for a rename, after which a publisher that was missed loses all that it sends.
	longQuietTime = 10 * time.Second
)

func (e *evacuation) quietTime() time.Duration {
	// Dead letters explain why a queue has no bindings.
	if e.renames() || len(e.bindings) == 0 && len(e.group.checker.feedersOf(e.name)) == 0 {
		return longQuietTime
	}
	return quietTime
}

// swapAmongClients follows [group.divert], whose error it takes.
func (g *group) swapAmongClients(ctx context.Context, err error) error {
	if err == nil {
		err = g.swapWhenQuiet(ctx)
	}
	if !errors.Is(err, errGap) {
		return err
	}
	only := g.members[0]
	if len(g.members) > 1 || !only.stale || !only.lossAllowed() {
		return g.withGapAdvice(err)
	}
	only.report(Progress{Step: "what arrives through the default exchange in the next moments will be lost", Notice: true})
	err = only.evacuation.deleteDespiteGrowth(ctx)
	only.retired = err == nil
	return err
}

// withGapAdvice offers the fence first. That is no help to a publisher that goes on using an old name.
func (g *group) withGapAdvice(err error) error {
	var flags []string
	for _, name := range g.atRisk {
		flags = append(flags, hazard.AllowLoss(name))
	}
	if errors.Is(err, errOldName) {
		return fmt.Errorf("%w (or accept that with %s)", err, strings.Join(flags, " "))
	}
	return fmt.Errorf("%w, or pass %s (or accept that with %s)", err, hazard.DisconnectFlag, strings.Join(flags, " "))
}

// swapWhenQuiet waits for consumers for as long as the queues hold ever fewer messages.
func (g *group) swapWhenQuiet(ctx context.Context) error {
	for deadline := time.Now().Add(g.Patience); ; {
		var progressed atomic.Bool
		err := g.eachEvacuation(func(e *evacuation) error {
			shrunk, err := e.moveOn(ctx)
			progressed.CompareAndSwap(false, shrunk)
			return err
		})
		if err != nil {
			return err
		}
		err = broker.Retry(ctx, func() error { return g.swapIfQuiet(ctx) })
		occupied, isOccupied := errors.AsType[*emptiness.OccupiedError](err)
		switch {
		case !isOccupied && !errors.Is(err, errDisturbed), g.hasRetired():
			return err
		case isOccupied && g.member(occupied.Queue).evacuation.holdsFewer(occupied), progressed.Load():
			deadline = time.Now().Add(g.Patience)
		case time.Now().Before(deadline):
		case isOccupied && occupied.Consumers > 0 && g.member(occupied.Queue).stale && !hazard.MayCancel(g.Allowances):
			return fmt.Errorf("%w (allow cancelling consumers with %s)", err, hazard.CancelConsumersFlag)
		default:
			return fmt.Errorf("after %s without progress, %w", g.Patience, err)
		}
		if err := awaitRouting(ctx); err != nil {
			return err
		}
	}
}

func (e *evacuation) holdsFewer(occupied *emptiness.OccupiedError) bool {
	before := e.fewest
	e.fewest = min(before, occupied.Ready+occupied.Outstanding)
	return e.fewest < before
}

func (g *group) swapIfQuiet(ctx context.Context) error {
	if g.hasRetired() {
		return errors.New("the connection broke while the queues were being swapped")
	}
	if err := g.eachEvacuation(func(e *evacuation) error { return e.startWatch(ctx) }); err != nil {
		return g.endWatches(err)
	}
	// The first that fails spares the others their wait.
	watches, watching := errgroup.WithContext(ctx)
	for _, e := range g.evacuations() {
		watches.Go(func() error { return g.naming(e.name, e.proof.Watch(watching)) })
	}
	err := watches.Wait()
	if err == nil && len(g.members) > 1 { // a dead letter may be between two of them
		err = awaitRouting(ctx)
	}
	if err := g.endWatches(err); err != nil {
		return err
	}
	if err := g.eachEvacuation(func(e *evacuation) error { return inOrder(ctx, e.watch.conclude, e.lastChecks) }); err != nil {
		return err
	}
	return g.swap(ctx)
}

// endWatches prefers what a watch has seen to the error, which may only be its effect.
func (g *group) endWatches(err error) error {
	var fed, disturbed error
	for _, e := range g.evacuations() {
		finding := g.naming(e.name, e.watch.end())
		if errors.Is(finding, errGap) {
			fed = finding
		}
		disturbed = cmp.Or(disturbed, finding)
	}
	return cmp.Or(fed, disturbed, err)
}

// startWatch fails at once for a queue that is plainly not empty.
func (e *evacuation) startWatch(ctx context.Context) error {
	e.watch = &quietWatch{evacuation: e}
	if e.stale {
		e.report(Progress{Step: "deleting the old queue once it is empty"})
	}
	load, err := room.Count(ctx, e.w, e.vhost, e.name)
	if err != nil {
		return err
	}
	if load.Ready > 0 || load.Outstanding > 0 && e.before.Type == topology.Classic {
		return emptiness.Occupied(e.name, load)
	}
	e.proof = emptiness.NewProof(e.w, e.vhost, e.name, emptiness.Options{IgnoreConsumers: true, Quiet: e.quietTime()})
	e.watch.start(ctx, load.Consumers)
	return nil
}

// checkOldNameUnused is for a rename behind the fence, which does not stop a publisher from coming back.
func (e *evacuation) checkOldNameUnused(ctx context.Context) error {
	for end := time.Now().Add(e.quietTime()); time.Now().Before(end); {
		if _, err := e.moveOn(ctx); err != nil {
			return err
		}
		watch := &quietWatch{evacuation: e}
		watch.start(ctx, e.consumers)
		watch.wait(end)
		if err := watch.end(); err != nil && !errors.Is(err, errDisturbed) {
			return err
		}
		if watch.unwatchable {
			return watch.conclude(ctx)
		}
	}
	return nil
}

// quietWatch finds out whether anything reaches the empty queue.
type quietWatch struct {
	*evacuation
	// interception is nil unless the watch is under way.
	interception *interception
	unwatchable  bool
	// finding is set by the first message.
	finding error
}

func (w *quietWatch) start(ctx context.Context, consumers int64) {
	w.unwatchable = consumers > 0 && w.before.Arguments[setting.Argument(setting.SingleActiveConsumer)] == true
	if !w.unwatchable {
		w.interception = w.intercept(ctx, w.route)
	}
}

// wait returns at the first message, or at the end.
func (w *quietWatch) wait(end time.Time) {
	if w.interception == nil {
		return
	}
	select {
	case <-w.interception.done:
	case <-time.After(time.Until(end)):
	}
}

func (w *quietWatch) route(i *interception, m *mover.Message) (send bool) {
	i.stop()
	if w.wasPublishedByName(m) && !m.Redelivered {
		w.finding = w.errPublisher()
	} else if w.finding == nil {
		w.finding = errDisturbed
	}
	switch {
	case w.natives.Load() && w.limitLeft == nil: // the next round looks at it, and moves it whole
		return false
	case m.Exchange != "" && !m.Redelivered:
		w.toArrivals(m)
		return true
	}
	send, err := w.setAside(m)
	return send && err == nil
}

func (w *quietWatch) end() error {
	if w.interception == nil {
		return nil
	}
	err := w.interception.end()
	w.interception = nil
	w.unwatchable = errors.Is(err, mover.ErrBusy)
	if errors.Is(err, mover.ErrUnreadable) { // a message has come that only AMQP 1.0 can carry
		err = errDisturbed
	}
	if w.finding != nil || w.unwatchable {
		return w.finding
	}
	return err
}

// conclude comes after the end.
func (w *quietWatch) conclude(ctx context.Context) error {
	if !w.unwatchable {
		return nil
	}
	return w.checkPublishCount(ctx)
}
