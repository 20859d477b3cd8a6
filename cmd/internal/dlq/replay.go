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

const inletPrefix = facts.OwnPrefix + "replay."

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
	Lock          lock.Options
	// Progress, if not nil, is called after each batch.
	Progress func(*ReplayResult)
}

// CheckReplay refuses a replay that could not work. It returns the most messages that it would send.
func (s *Source) CheckReplay(options ReplayOptions) (int64, error) {
	switch name := s.queue.Name; {
	case s.queue.Type == topology.Stream:
		return 0, fmt.Errorf("%q is a stream, from which no message can be removed, so each replay would send them all again: read it with `rmqtopo dlq peek`", name)
	case s.queue.AutoDelete:
		return 0, fmt.Errorf("queue %q is auto-delete, so a replay would delete it and the messages left in it: read it with `rmqtopo dlq peek`", name)
	case options.To == name:
		return 0, errors.New("--to names the queue that is being replayed")
	case options.To != "" && s.live.Queue(options.To) == nil:
		return 0, fmt.Errorf("--to: %w", s.noSuchQueue(options.To))
	}
	return min(s.depth.Ready, cmp.Or(options.Limit, math.MaxInt64)), cmp.Or(s.limit.checkReplay(options), s.checkCopySize())
}

// Replay sends back the messages that were ready when the source was opened.
// Once it has begun there is a result, also with an error.
func Replay(ctx context.Context, opened *Source, options ReplayOptions) (*ReplayResult, error) {
	s := opened
	if !options.DryRun && opened.depth.Ready > 0 {
		if err := s.writer.CheckAlarms(ctx); err != nil {
			return nil, fmt.Errorf("no message was touched: %w", err)
		}
		// An apply could otherwise replace a target under the messages that are entering it.
		held, err := lock.Acquire(ctx, s.writer, []string{s.vhost()}, options.Lock)
		if err != nil {
			return nil, err
		}
		defer held.Release()
		ctx = held.Context()
		// The question, or the wait for the lock, may have taken long.
		if s, err = Open(ctx, s.writer, s.vhost(), s.queue.Name); err != nil {
			return nil, err
		}
	}
	if _, err := s.CheckReplay(options); err != nil {
		return nil, err
	}
	r := &replay{
		ReplayOptions: options, source: s, historian: s.historian(), router: newRouter(s, options.AllowDataLoss),
		result: newReplayResult(s, min(opened.depth.Ready, s.depth.Ready), options.DryRun),
		stamp:  time.Now().UTC().Format(time.RFC3339Nano),
	}
	inHand := ctx
	if s.limit != nil {
		// A stop waits for the end of the batch, whose messages would otherwise be requeued.
		inHand = context.WithoutCancel(ctx)
	}
	err := r.run(ctx, inHand)
	r.result.finish(err)
	return r.result, err
}

// replay is a run in progress.
type replay struct {
	ReplayOptions
	source    *Source
	historian historian
	router    *router
	rooms     *rooms
	result    *ReplayResult
	stamp     string

	// sent counts those in flight too. passed counts those of the current batch that stay.
	sent, passed int64
	due          time.Time
	// copiesInARow counts the latest messages that were this replay's own copies.
	copiesInARow int
}

// run takes no new batch once ctx ends, and gives up the current one once inHand does.
func (r *replay) run(ctx, inHand context.Context) error {
	s := r.source
	r.rooms = newRooms(s)
	job := mover.Job{
		From: s.queue.Name, Limit: r.result.Ready, InletPrefix: inletPrefix, ExpectNative: s.amqp10Clients,
		NextBatch: func() (int64, error) { return r.nextBatch(ctx) },
		Route:     func(m *mover.Message) (bool, error) { return r.route(inHand, m) },
		Settled:   r.settled,
		Progress: func(int64) {
			if r.Progress != nil {
				r.Progress(r.result)
			}
		},
	}
	if s.limit != nil {
		job.Limit, job.Keep, job.DeliveryLimit = math.MaxInt64, r.keep, &mover.DeliveryLimit{Returns: s.limit.requeues}
		job.NextBatch = func() (int64, error) { return r.nextExactBatch(ctx) }
	}
	moved, err := mover.Move(inHand, s.writer, s.vhost(), job)
	if err == nil {
		s.awaitReady(ctx, r.result.Ready-moved)
	}
	return err
}

func (r *replay) reachedLimit() bool { return r.Limit > 0 && r.sent >= r.Limit }

// nextBatch asks for no more than can be sent at once, so that little is put back or repeated.
func (r *replay) nextBatch(ctx context.Context) (size int64, err error) {
	if r.reachedLimit() {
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
	// A long run of messages that stay is crossed in growing steps.
	size, r.passed = min(size, mover.MaxBatch)+2*r.passed, 0
	return size, nil
}

func (r *replay) route(ctx context.Context, m *mover.Message) (send bool, err error) {
	if r.reachedLimit() || r.ownCopy(m) {
		return false, nil
	}
	r.result.Examined++
	h := r.historian.read(m.Exchange, m.Key, m.Headers)
	if cause := r.screen(m, h); cause != "" {
		return r.pass(obstacle{cause: cause})
	}
	r.restore(m, h)
	way, blocked := r.router.route(m, h, r.To)
	if blocked.cause != "" {
		return r.pass(blocked)
	}
	full, err := r.rooms.reserve(ctx, way.queues, room.MessageSize(&m.Publishing, r.source.live.Version))
	if err != nil {
		return false, err
	}
	if full != "" {
		return r.pass(obstacle{causeFull, queueTarget(full)})
	}
	r.result.note(way.notes...)
	r.sent++
	if r.DryRun {
		r.settled(m, nil)
		return false, nil
	}
	m.SetHeader(replaysHeader, h.replays+1)
	m.SetHeader(replayedAtHeader, r.stamp)
	r.retireDeaths(m, h)
	return true, r.pace(ctx)
}

func (r *replay) screen(m *mover.Message, h history) Cause {
	switch {
	case m.Headers[replayedAtHeader] == r.stamp:
		return causeCameBack
	case !r.matches(h.Origin):
		return causeFiltered
	case h.replays >= r.MaxReplays:
		return causeMaxReplays
	}
	return ""
}

func (r *replay) pass(o obstacle) (send bool, err error) {
	r.passed++
	r.result.stay(o)
	return false, nil
}

// restore undoes what dead-lettering, or a copy to the tail, did to the message.
func (r *replay) restore(m *mover.Message, h history) {
	m.Exchange, m.Key = firstExchange(m.Exchange, m.Headers), h.Key
	delete(m.Headers, exchangeHeader)
	delete(m.Headers, keptAtHeader)
	switch {
	case r.DropExpiration:
		m.Expiration = ""
	case h.died() && expirationMillis(h.deaths[0].OriginalExpiration) != nil:
		m.Expiration = h.deaths[0].OriginalExpiration
	}
}

// retireDeaths guards against 3.13, which believes a published x-death: it would drop the
// message as a cycle when it is next dead-lettered into a queue that is named there.
func (r *replay) retireDeaths(m *mover.Message, h history) {
	if !facts.PublishedDeathsIgnored.In(r.source.live.Version) && slices.ContainsFunc(h.deaths, func(d deaths.Entry) bool { return d.Queue != m.Queue }) {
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

func (r *replay) noteForeignUser(m *mover.Message) {
	if m.ForeignUser {
		r.result.note(fmt.Sprintf("user %s lacks the impersonator tag, so another user's user_id moves to the header %s",
			display.Name(r.source.writer.AMQPUsername()), mover.UserIDHeader))
	}
}

func (r *replay) settled(m *mover.Message, verdict error) {
	to := Target{topology.KindExchange, m.Exchange}
	if m.Queue != "" {
		to = queueTarget(m.Queue)
	}
	switch {
	case verdict == nil:
		r.result.replayed(to)
		r.noteForeignUser(m)
		if m.Converted {
			r.result.note("some messages had no delivery left, and went over AMQP 1.0 without their headers that are tables or arrays")
		}
		if m.Trimmed {
			r.result.note("some messages went without their history, as their headers would not have fitted in the broker's frame_max")
		}
		return
	case errors.Is(verdict, mover.ErrTooLarge):
		r.result.stay(obstacle{cause: causeTooLarge})
	case errors.Is(verdict, mover.ErrRefused):
		r.result.stay(obstacle{cause: causeRefused})
		r.result.note("of a message that stays, " + display.Text(verdict.Error()))
	case errors.Is(verdict, mover.ErrRejected):
		r.result.stay(obstacle{causeFull, to})
	case m.Queue != "":
		r.result.stay(obstacle{causeMissing, to})
	default:
		r.result.stay(obstacle{causeUnroutable, to})
	}
	r.sent--
	r.passed++
}
