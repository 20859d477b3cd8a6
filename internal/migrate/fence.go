package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/emptiness"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// The fence is a limit of 0 connections on the vhost, with every other connection closed. Nothing can
// be sent to a queue's name while it is up, so the queue can be missing at no loss.

const (
	// mostReserved is how many moves can run at once behind the fence.
	mostReserved = 2
	closeReason  = "rmqtopo is replacing a queue; reconnect in a moment"
)

type fence struct {
	*site
	checker *Checker
	reserve *broker.Reserve
	record  Fence
	// spared are our own connections, and those that have been closed already.
	spared       map[string]bool
	disconnected int
	allNodesRun  bool
}

// prepareFence comes before anything is diverted, since it can fail, and behind a proxy takes seconds.
func (s *site) prepareFence(ctx context.Context, checker *Checker) (f *fence, err error) {
	f = &fence{site: s, checker: checker}
	if f.reserve, err = s.w.Reserve(ctx, s.vhost, min(s.queuesAtOnce, mostReserved)); err != nil {
		return nil, err
	}
	if _, err := s.w.OwnConnections(ctx, s.vhost); err != nil {
		f.reserve.Close()
		return nil, err
	}
	return f, nil
}

// moveBulk does outside the fence all that can be done there.
func (g *group) moveBulk(ctx context.Context) error {
	err := g.eachEvacuation(func(e *evacuation) error {
		if err := e.catchUp(ctx); err != nil && !errors.Is(err, mover.ErrBusy) { // its own consumer is not gone yet
			return err
		}
		if e.renames() && !e.lossAllowed() {
			return e.checkOldNameUnused(ctx)
		}
		return nil
	})
	if errors.Is(err, errGap) {
		return g.withGapAdvice(err)
	}
	return err
}

// swapBehind gives each group its failure, if it has one. It returns an error only if the vhost stays shut.
func (f *fence) swapBehind(ctx context.Context, groups []*group) error {
	defer f.reserve.Close()
	if len(groups) == 0 {
		return nil
	}
	failAll := func(err error) {
		for _, g := range groups {
			g.failure = cmp.Or(g.failure, err)
		}
	}
	if err := f.getReady(ctx, groups); err != nil {
		failAll(err)
		return nil
	}

	f.notice("disconnecting the vhost's other clients")
	f.reserve.Use()
	raised := time.Now()
	err := f.raise(ctx)
	if err == nil {
		err = f.empty(ctx, groups)
	}
	failAll(err)
	var swapped time.Time
	if emptied := those(groups, (*group).goesOn); len(emptied) > 0 {
		_ = sideBySide(emptied, func(g *group) error {
			g.failure = g.swap(ctx)
			return nil
		})
		swapped = time.Now()
	}

	// Neither Ctrl-C nor a lost lock may leave it up.
	ctx = context.WithoutCancel(ctx)
	if len(those(groups, (*group).goesOn)) < len(groups) {
		_ = awaitRouting(ctx) // a write that was cut off may still land
	}
	if err := f.liftPatiently(ctx, swapped); err != nil {
		for _, g := range groups {
			g.obstacle = errors.New("the vhost is still shut")
		}
		return fmt.Errorf("vhost %q IS STILL SHUT to every client, as its limit on connections could not be restored: %w; run the same command again at once", f.vhost, err)
	}
	f.notice(fmt.Sprintf("clients can connect again after %.1f s; %s closed", time.Since(raised).Seconds(), display.Count(f.disconnected, "connection")))
	return nil
}

// getReady moves what has gathered while the groups waited for one another, and looks at the vhost once more.
func (f *fence) getReady(ctx context.Context, groups []*group) (err error) {
	err = sideBySide(groups, func(g *group) error {
		return g.eachEvacuation(func(e *evacuation) error {
			depth, err := e.w.Depth(ctx, e.vhost, e.name)
			if err != nil || depth.Consumers > 0 || depth.Ready <= nearlyEmpty {
				return err
			}
			return e.catchUp(ctx)
		})
	})
	if err != nil {
		return err
	}
	now := *f.checker
	if now.Clients, err = ReadClients(ctx, f.w.Reader, f.vhost); err != nil {
		return err
	}
	if err := f.refusal(hazard.Run(fenceChecks, &now)); err != nil {
		return err
	}
	if f.allNodesRun, err = f.w.AllNodesRun(ctx, f.vhost); err != nil {
		return err
	}
	limits, err := f.w.Limits(ctx, f.vhost)
	if err != nil {
		return err
	}
	f.record = Fence{Since: time.Now().UTC(), Limit: limits.MaxConnections}
	for _, g := range groups {
		f.record.Swaps = append(f.record.Swaps, g.swapsOnRecord()...)
	}
	f.spared, err = f.w.OwnConnections(ctx, f.vhost)
	return err
}

func (g *group) swapsOnRecord() (swaps []swapRecord) {
	if x := g.exchange; x != nil {
		swaps = append(swaps, swapRecord{x.kind, x.name, exchangeDefinition(x.before), exchangeDefinition(x.want)})
	}
	for _, q := range g.members {
		if q.stale && !q.renames() {
			swaps = append(swaps, swapRecord{q.kind, q.name, queueDefinition(q.before), queueDefinition(q.want)})
		}
	}
	return swaps
}

func (f *fence) raise(ctx context.Context) error {
	record, err := f.record.exchange()
	if err != nil {
		return err
	}
	if err := f.w.EnsureExchange(ctx, f.vhost, record); err != nil {
		return fmt.Errorf("declaring exchange %q: %w", record.Name, err)
	}
	if err := f.w.SetMaxConnections(ctx, f.vhost, new(int64(0))); err != nil {
		return fmt.Errorf("setting the limit on connections: %w", err)
	}
	return nil
}

// disconnect reports whether there was anyone left to.
func (f *fence) disconnect(ctx context.Context) (found bool, err error) {
	listed, err := f.w.Connections(ctx, f.vhost)
	if err != nil {
		return false, err
	}
	left := those(listed, func(c broker.Connection) bool { return !f.spared[c.Name] })
	closed := make([]bool, len(left))
	var closing errgroup.Group
	closing.SetLimit(broker.Workers)
	for i, connection := range left {
		closing.Go(func() (err error) {
			closed[i], err = f.w.CloseConnection(ctx, connection.Name, closeReason)
			return err
		})
	}
	err = closing.Wait()
	for i, connection := range left {
		if closed[i] {
			f.spared[connection.Name] = true
			f.disconnected++
		}
	}
	if err != nil {
		return true, fmt.Errorf("closing a connection: %w", err)
	}
	return len(left) > 0, nil
}

// empty returns once every group that has no failure is at rest. Their watch also gives a client
// that was connecting as the limit came the time to be listed.
func (f *fence) empty(ctx context.Context, groups []*group) error {
	ctx, cancel := context.WithTimeoutCause(ctx, f.Patience, fmt.Errorf("the queues were not empty after %s with clients disconnected", f.Patience))
	defer cancel()
	if _, err := f.disconnect(ctx); err != nil {
		return err
	}
	for {
		unrest := sideBySide(those(groups, (*group).goesOn), func(g *group) error { return f.bringToRest(ctx, g) })
		latecomers, err := f.disconnect(ctx)
		switch {
		case err != nil && unrest != nil:
			return fmt.Errorf("%w: %w", err, unrest)
		case err != nil:
			return err
		case unrest == nil && !latecomers:
			return f.checkStillUp(ctx)
		}
	}
}

// bringToRest returns what calls for another try. Any other error is the group's failure.
func (f *fence) bringToRest(ctx context.Context, g *group) (unrest error) {
	err := g.eachEvacuation(func(e *evacuation) error {
		if err := e.awaitConsumersGone(ctx); err != nil {
			return err
		}
		_, err := e.moveOut(ctx)
		return err
	})
	if err == nil {
		err = g.eachEvacuation(func(e *evacuation) error {
			e.proof = emptiness.NewProof(e.w, e.vhost, e.name, emptiness.Options{Quiet: RoutingTime, Alone: f.allNodesRun && !effective.MayHoldBack(e.settings(e.before), e.found.Vhost.Version)})
			return inOrder(ctx, e.proof.Watch, e.lastChecks)
		})
	}
	if err == nil {
		err = g.eachEvacuation(func(e *evacuation) error { return e.proof.Confirm(ctx) })
	}
	if _, occupied := errors.AsType[*emptiness.OccupiedError](err); occupied || errors.Is(err, errDisturbed) {
		return err
	}
	g.failure = err
	return nil
}

// awaitConsumersGone lets the queue take back what they held. It gives up soon, as one may be a latecomer's.
func (e *evacuation) awaitConsumersGone(ctx context.Context) error {
	for deadline := time.Now().Add(RoutingTime); ; {
		depth, err := e.w.Depth(ctx, e.vhost, e.name)
		switch {
		case err != nil, depth.Consumers == 0:
			return err
		case time.Now().After(deadline):
			return &emptiness.OccupiedError{Queue: e.name, Ready: depth.Ready, Consumers: depth.Consumers}
		}
		if err := broker.Pause(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}

func (f *fence) checkStillUp(ctx context.Context) error {
	shut, err := isShut(ctx, f.w.Reader, f.vhost)
	if err == nil && !shut {
		return errors.New("someone has changed the vhost's limit on connections meanwhile")
	}
	return err
}

// liftPatiently outlasts a restart of the node. It leaves alone a fence that another apply has raised since.
func (f *fence) liftPatiently(ctx context.Context, swapped time.Time) error {
	for deadline := time.Now().Add(f.Patience); ; {
		there, err := readFence(ctx, f.w.Reader, f.vhost)
		if err == nil && (there == nil || there.Since.Equal(f.record.Since)) {
			err = f.record.lift(ctx, f.w, f.vhost, swapped)
		}
		if err == nil || broker.IsDenied(err) || time.Now().After(deadline) {
			return err
		}
		_ = awaitRouting(ctx)
	}
}
