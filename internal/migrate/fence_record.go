package migrate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/topology"
)

// The record of a fence is stored data, like the layout. It is an exchange that is declared
// before the limit is set, and deleted after that is restored.
const (
	fenceName     = facts.OwnPrefix + "fence.v1"
	fenceArgument = facts.OwnHeaderPrefix + "fence"
)

// Fence is all that it takes to open a vhost again, with nothing but the management API.
type Fence struct {
	Since time.Time `json:"since"`
	// Limit is the vhost's earlier max-connections, if it had one.
	Limit *int64 `json:"limit"`
	// Swaps are the objects that may be missing behind it.
	Swaps []swapRecord `json:"swaps"`
}

type swapRecord struct {
	Kind   topology.Kind `json:"kind"`
	Name   string        `json:"name"`
	Before definition    `json:"before"`
	After  definition    `json:"after"`
}

func (f Fence) exchange() (*topology.Exchange, error) {
	encoded, err := json.Marshal(f)
	return internalFanout(fenceName, topology.Table{fenceArgument: string(encoded)}), err
}

func fenceFrom(record *topology.Exchange) (*Fence, error) {
	var f Fence
	if json.Unmarshal([]byte(textArgument(record, fenceArgument)), &f) != nil {
		return nil, fmt.Errorf("exchange %q has the name of a fence's record, but not its arguments: delete it if it is not rmqtopo's", record.Name)
	}
	return &f, nil
}

// readFence returns nil if there is no record.
func readFence(ctx context.Context, r *broker.Reader, vhost string) (*Fence, error) {
	record, err := r.Exchange(ctx, vhost, fenceName)
	if errors.Is(err, broker.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return fenceFrom(record)
}

func isShut(ctx context.Context, r *broker.Reader, vhost string) (bool, error) {
	limits, err := r.Limits(ctx, vhost)
	return limits.MaxConnections != nil && *limits.MaxConnections == 0, err
}

// FenceOf returns the fence that keeps clients out of a vhost, or nil. It asks the broker only if the vhost has a record.
func FenceOf(ctx context.Context, r *broker.Reader, state *broker.State) (*Fence, error) {
	record := find(state.Vhost.Exchanges, func(e *topology.Exchange) bool { return e.Name == fenceName })
	if record == nil {
		return nil, nil
	}
	if shut, err := isShut(ctx, r, state.Vhost.Name); !shut {
		return nil, err
	}
	return fenceFrom(record)
}

// LiftFence opens a vhost that a killed apply has left shut, or removes the record of one that is open.
// It needs no AMQP. The caller knows that no apply is under way.
func LiftFence(ctx context.Context, w *broker.Writer, vhost string) error {
	f, err := readFence(ctx, w.Reader, vhost)
	if f == nil {
		return err
	}
	// The killed run's last write may still land.
	if err := awaitRouting(ctx); err != nil {
		return err
	}
	return f.lift(ctx, w, vhost, time.Now())
}

// lift lets clients in only once all that they may send to is there. Swapped is when that may last have been declared.
func (f Fence) lift(ctx context.Context, w *broker.Writer, vhost string, swapped time.Time) error {
	if err := sideBySide(f.Swaps, func(s swapRecord) error { return s.ensure(ctx, w, vhost, swapped) }); err != nil {
		return err
	}
	// A limit that someone has set since stays.
	shut, err := isShut(ctx, w.Reader, vhost)
	if shut {
		err = w.SetMaxConnections(ctx, vhost, f.Limit)
	}
	if err != nil {
		return err
	}
	return w.DeleteExchange(ctx, vhost, fenceName)
}

// ensure declares a missing object in its new form, or else its old one.
func (s swapRecord) ensure(ctx context.Context, w *broker.Writer, vhost string, swapped time.Time) error {
	if s.Kind == topology.KindExchange {
		return s.ensureExchange(ctx, w, vhost)
	}
	queue, _, err := w.Queue(ctx, vhost, s.Name)
	for _, form := range []definition{s.After, s.Before} {
		if errors.Is(err, broker.ErrNotFound) {
			refusal := w.DeclareQueue(ctx, vhost, form.queue(s.Name))
			swapped = time.Now()
			queue, _, err = w.Queue(ctx, vhost, s.Name)
			if err != nil {
				err = errors.Join(refusal, err)
			}
		}
	}
	if err != nil || queue.Type != topology.Quorum {
		return err
	}
	// A young quorum queue confirms messages that one crash can take, unless other nodes have them too.
	if safe, _ := w.OutlivesANode(ctx, vhost, s.Name); safe {
		return nil
	}
	return broker.Pause(ctx, time.Until(swapped.Add(broker.YoungQueueTime)))
}

func (s swapRecord) ensureExchange(ctx context.Context, w *broker.Writer, vhost string) error {
	if _, err := w.Exchange(ctx, vhost, s.Name); !errors.Is(err, broker.ErrNotFound) {
		return err
	}
	if err := w.EnsureExchange(ctx, vhost, s.After.exchange(s.Name)); err == nil {
		return nil
	}
	return w.EnsureExchange(ctx, vhost, s.Before.exchange(s.Name))
}

// LimitsWithoutFence returns the vhost's limits as they are once any fence is lifted.
func LimitsWithoutFence(ctx context.Context, r *broker.Reader, state *broker.State) ([]*topology.Limit, error) {
	limits, err := r.Limits(ctx, state.Vhost.Name)
	if err != nil {
		return nil, err
	}
	fence, err := FenceOf(ctx, r, state)
	if fence != nil {
		limits.MaxConnections = fence.Limit
	}
	return limits.Models(), err
}
