package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/deaths"
	"github.com/rmqtopo/rmqtopo/internal/broker/lock"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/broker/room"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// DefaultMaxReplays is how often one message is replayed unless the user says otherwise.
const DefaultMaxReplays = 3

// ReplayOptions say which messages go where.
type ReplayOptions struct {
	Filter
	// Limit is the most messages to send, and Rate the most in a second. Zero sets no bound.
	Limit, Rate int64
	// To, if set, is the queue that takes every message.
	To         string
	MaxReplays int64
	// DropExpiration leaves off the expiration that a message was published with.
	DropExpiration bool
	// AllowDataLoss names the queues that get messages although they may discard them.
	AllowDataLoss []string
	DryRun        bool
	// Shown, if not nil, is a dry run's result, and no message is sent that it did not send.
	Shown *ReplayResult
	Lock  lock.Options
	// Progress, if not nil, is called after each batch.
	Progress func(*ReplayResult)
}

// CheckReplay refuses a replay that could not work. It returns the most messages that it would send.
func (s *Source) CheckReplay(options ReplayOptions) (int64, error) {
	switch {
	case options.To == s.queue.Name:
		return 0, errors.New("--to names the queue that is being replayed")
	case options.To != "" && s.live.Queue(options.To) == nil:
		return 0, fmt.Errorf("--to: %w", s.noSuchQueue(options.To))
	}
	return min(s.depth.Ready, cmp.Or(options.Limit, math.MaxInt64)), s.checkPass()
}

// Replay sends back the messages that were ready when the source was opened.
// Once it has begun there is a result, also with an error.
func Replay(ctx context.Context, opened *Source, options ReplayOptions) (*ReplayResult, error) {
	r := &replay{ReplayOptions: options}
	plan := passPlan{
		removes: !options.DryRun, sends: !options.DryRun, lock: options.Lock, progress: r.reportProgress,
		leavesMost: options.Limit == 0 && (options.DryRun || !options.IsEmpty()), takesArrivals: options.Shown != nil,
	}
	if _, err := opened.CheckReplay(options); err != nil {
		return nil, err
	}
	err := opened.inPass(ctx, plan, func(ctx context.Context, p *pass) error {
		if _, err := p.source.CheckReplay(options); err != nil {
			return err
		}
		r.pass, r.router, r.rooms = p, newRouter(p.source, options.AllowDataLoss), newRooms(p.source)
		r.result = newReplayResult(p.source, p.ready, options.DryRun)
		err := p.run(ctx, r)
		if r.Shown != nil && err == nil {
			r.Shown.previewed.noteMissing(p)
		}
		r.result.finish(p, err)
		return err
	})
	return r.result, err
}

// replay is a run in progress.
type replay struct {
	ReplayOptions
	pass   *pass
	router *router
	rooms  *rooms
	result *ReplayResult

	// sent counts those in flight too.
	sent int64
	due  time.Time
}

func (r *replay) reportProgress() {
	r.result.Examined = r.pass.examined
	if r.Progress != nil {
		r.Progress(r.result)
	}
}

func (r *replay) isDone() bool { return r.Limit > 0 && r.sent >= r.Limit }

func (r *replay) wanted(ctx context.Context) (size int64, err error) {
	if r.isDone() {
		return 0, nil
	}
	size = mover.MaxBatch
	if !r.DryRun {
		if size, err = r.rooms.renew(ctx); err != nil {
			return 0, err
		}
	}
	if r.Limit > 0 {
		size = min(size, r.Limit-r.sent)
	}
	if r.Rate > 0 {
		size = min(size, r.Rate)
	}
	return size, nil
}

func (r *replay) judge(ctx context.Context, m *mover.Message, h history) (send bool, err error) {
	if cause := r.screen(m, h); cause != "" {
		return r.leave(obstacle{cause: cause})
	}
	var id identity
	if r.DryRun || r.Shown != nil {
		id = identityOf(m, h)
	}
	if r.Shown != nil {
		if wasShown := r.Shown.previewed.take(id); !wasShown {
			return r.leave(obstacle{cause: causeFiltered})
		}
	}
	r.revive(m, h)
	way, blocked := r.router.route(m, h, r.To)
	if blocked.cause != "" {
		return r.leave(blocked)
	}
	full, err := r.rooms.reserve(ctx, way.queues, room.MessageSize(&m.Publishing, r.pass.source.live.Version))
	if err != nil {
		return false, err
	}
	if full != "" {
		return r.leave(obstacle{causeFull, queueTarget(full)})
	}
	r.pass.note(way.notes...)
	r.sent++
	if r.DryRun {
		r.result.previewed[id]++
		r.settled(m, nil)
		return false, nil
	}
	m.SetHeader(replaysHeader, h.replays+1)
	m.SetHeader(replayedAtHeader, r.pass.stamp)
	r.retireDeaths(m, h)
	return true, r.pace(ctx)
}

func (r *replay) screen(m *mover.Message, h history) Cause {
	switch {
	case m.Headers[replayedAtHeader] == r.pass.stamp:
		return causeCameBack
	case !r.picks(m, h):
		return causeFiltered
	case h.replays >= r.MaxReplays:
		return causeMaxReplays
	}
	return ""
}

func (r *replay) leave(o obstacle) (send bool, err error) {
	r.result.stay(o)
	return false, nil
}

// revive undoes what dead-lettering, or a copy to the tail, did to the message.
func (r *replay) revive(m *mover.Message, h history) {
	unmark(m)
	m.Key = h.Key
	switch {
	case r.DropExpiration:
		m.Expiration = ""
	case h.died && expirationMillis(h.deaths[0].OriginalExpiration) != nil:
		m.Expiration = h.deaths[0].OriginalExpiration
	}
}

// retireDeaths guards against 3.13, which believes a published x-death: it would drop the
// message as a cycle when it is next dead-lettered into a queue that is named there.
func (r *replay) retireDeaths(m *mover.Message, h history) {
	if !facts.PublishedDeathsIgnored.In(r.pass.source.live.Version) && slices.ContainsFunc(h.deaths, func(d deaths.Entry) bool { return d.Queue != m.Queue }) {
		m.SetHeader(earlierDeathsHeader, m.Headers[facts.DeathsHeader])
		delete(m.Headers, facts.DeathsHeader)
	}
}

// pace makes up for a short delay, as timers overshoot, but does not follow a stall with a burst.
func (r *replay) pace(ctx context.Context) error {
	const catchUp = 20 * time.Millisecond
	if r.Rate == 0 {
		return nil
	}
	if time.Since(r.due) > catchUp {
		r.due = time.Now().Add(-catchUp)
	}
	wait := time.Until(r.due)
	r.due = r.due.Add(time.Second / time.Duration(r.Rate))
	if wait <= 0 {
		return nil
	}
	return broker.Pause(ctx, wait)
}

const trimmedNote = "some messages went without their history, as their headers would not have fitted in the broker's frame_max"

func (r *replay) settled(m *mover.Message, verdict error) {
	to := Target{topology.KindExchange, m.Exchange}
	if m.Queue != "" {
		to = queueTarget(m.Queue)
	}
	switch {
	case verdict == nil:
		r.result.replayed(to)
		if m.ForeignUser {
			r.pass.note(r.pass.source.foreignUserNote())
		}
		if m.Trimmed {
			r.pass.note(trimmedNote)
		}
		return
	case errors.Is(verdict, mover.ErrTooLarge):
		r.result.stay(obstacle{cause: causeTooLarge})
	case errors.Is(verdict, mover.ErrRefused):
		r.result.stay(obstacle{cause: causeRefused})
		r.pass.note("of a message that stays, " + display.Text(verdict.Error()))
	case errors.Is(verdict, mover.ErrRejected):
		r.result.stay(obstacle{causeFull, to})
	case m.Queue != "":
		r.result.stay(obstacle{causeMissing, to})
	default:
		r.result.stay(obstacle{causeUnroutable, to})
	}
	r.sent--
}
