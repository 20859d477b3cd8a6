package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rmqtopo/rmqtopo/cmd/internal/output"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Watched is a queue that keeps dead letters or collects unroutable messages.
type Watched struct {
	Vhost string
	simulate.Catcher
	Alert topology.Alert
}

// Watch finds those queues, in order of vhost and name.
func Watch(vhosts ...*topology.Resolved) []Watched {
	var watched []Watched
	for _, vhost := range vhosts {
		for _, catcher := range simulate.Catchers(vhost) {
			watched = append(watched, Watched{vhost.Vhost.Name, catcher, vhost.Queue(catcher.Queue).Alert})
		}
	}
	slices.SortFunc(watched, func(a, b Watched) int { return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Queue, b.Queue)) })
	return watched
}

// WatchBroker is [Watch] on the broker's own topology: that of one vhost or, for "", of all
// that the account may read. Each that it may not is reported to skipped.
func WatchBroker(ctx context.Context, r *broker.Reader, only string, skipped func(error)) ([]Watched, error) {
	states, err := r.ReadVhosts(ctx, only, func(_ string, err error) { skipped(err) })
	if err != nil {
		return nil, err
	}
	var resolved []*topology.Resolved
	for _, state := range states {
		resolved = append(resolved, topology.Resolve(state.Vhost))
	}
	return slices.DeleteFunc(Watch(resolved...), func(w Watched) bool { return facts.IsOwnName(w.Queue) }), nil
}

// State is the verdict on one queue.
type State string

const (
	stateOK State = "ok"
	// stateGrowing is over alert.max_per_minute, and does not fail the command.
	stateGrowing State = "growing"
	stateOver    State = "over"
	stateMissing State = "missing"
	// stateUnknown has no count, as when the queue's node is down.
	stateUnknown State = "unknown"
)

// Status is the state of the watched queues.
type Status struct {
	FormatVersion int           `json:"format_version"`
	Queues        []QueueStatus `json:"queues"`
}

// QueueStatus has nil for what the broker or the file does not say.
type QueueStatus struct {
	Vhost           string   `json:"vhost"`
	Name            string   `json:"name"`
	State           State    `json:"state"`
	Messages        *int64   `json:"messages"`
	MaxMessages     *int64   `json:"max_messages"`
	GrowthPerMinute *int64   `json:"growth_per_minute"`
	MaxPerMinute    *int64   `json:"max_per_minute"`
	Consumers       *int64   `json:"consumers"`
	DeadLetters     bool     `json:"dead_letters"`
	Unroutable      bool     `json:"unroutable"`
	FromQueues      []string `json:"from_queues"`
	FromExchanges   []string `json:"from_exchanges"`
}

// ReadStatus asks the management API about each queue.
func ReadStatus(ctx context.Context, r *broker.Reader, watched []Watched) (*Status, error) {
	counts := map[string]map[string]broker.Counts{}
	for _, w := range watched {
		if counts[w.Vhost] == nil {
			var err error
			if counts[w.Vhost], err = r.QueueCounts(ctx, w.Vhost); err != nil {
				return nil, err
			}
		}
	}
	status := &Status{output.FormatVersion, make([]QueueStatus, len(watched))}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(broker.Workers)
	for i, w := range watched {
		group.Go(func() error {
			trend, err := r.QueueTrend(ctx, w.Vhost, w.Queue)
			missing := errors.Is(err, broker.ErrNotFound)
			if err != nil && !missing {
				return err
			}
			status.Queues[i] = statusOf(w, counts[w.Vhost][w.Queue], trend, missing)
			return nil
		})
	}
	return status, group.Wait()
}

func statusOf(w Watched, counts broker.Counts, trend broker.Trend, missing bool) QueueStatus {
	q := QueueStatus{
		Vhost: w.Vhost, Name: w.Queue, State: stateOK, MaxMessages: w.Alert.MaxMessages, MaxPerMinute: w.Alert.MaxPerMinute,
		Consumers: trend.Consumers, DeadLetters: w.DeadLetters, Unroutable: w.Unroutable,
		FromQueues: append([]string{}, w.FromQueues...), FromExchanges: append([]string{}, w.FromExchanges...),
	}
	if counts.Known {
		q.Messages = &counts.Messages
	}
	if trend.GrowthPerMinute != nil {
		q.GrowthPerMinute = new(int64(math.Round(*trend.GrowthPerMinute)))
	}
	switch {
	case missing:
		q.State = stateMissing
	case !counts.Known:
		q.State = stateUnknown
	case exceeds(q.Messages, q.MaxMessages):
		q.State = stateOver
	case exceeds(q.GrowthPerMinute, q.MaxPerMinute):
		q.State = stateGrowing
	}
	return q
}

func exceeds(value, limit *int64) bool { return value != nil && limit != nil && *value > *limit }

// Problem is empty unless the queue fails the command.
func (q *QueueStatus) Problem() string {
	name := display.Name(q.Name)
	switch {
	case q.State == stateMissing:
		return name + " is not on the broker, so nothing keeps its messages: run `rmqtopo plan`."
	case q.State == stateOver:
		return fmt.Sprintf("%s holds %s, over its alert.max_messages of %s.", name, display.Count(*q.Messages, "message"), display.Number(*q.MaxMessages))
	case q.State == stateUnknown && q.MaxMessages != nil:
		return "The broker gives no count for " + name + ": it is only seconds old, or its node is down."
	}
	return ""
}

// Healthy is false if a queue is missing, or not known to be within its alert.max_messages.
func (s *Status) Healthy() bool {
	return !slices.ContainsFunc(s.Queues, func(q QueueStatus) bool { return q.Problem() != "" })
}
