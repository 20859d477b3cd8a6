// Package mover takes messages from a queue and publishes them elsewhere, and loses none.
//
// It works in batches. A message is acknowledged only after the broker has confirmed its copy
// and not returned it, so an interruption can repeat one batch, and nothing worse.
//
// Messages travel over AMQP 0-9-1, except those that only AMQP 1.0 can carry whole; see native.go.
package mover

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
)

// MaxBatch is the most messages that are in flight, and so the most that an interruption repeats.
const MaxBatch = 1000

const (
	// firstBatch is small, to learn how large the messages are.
	firstBatch = 4
	// batchBytes shrinks the batches once large messages are seen.
	batchBytes    = 16 << 20
	batchesAtOnce = 4
	// stallTimeout ends the wait on a broker that takes nothing.
	stallTimeout = 2 * time.Minute
	// settlementTimeout runs out only if other consumers have joined meanwhile.
	settlementTimeout = 10 * time.Second
)

// Why a message or a whole job did not move.
var (
	ErrUnroutable = errors.New("its destination is missing or routes it nowhere")
	ErrRejected   = errors.New("its destination is full or unavailable")
	ErrTooLarge   = errors.New("its headers are larger than the broker's frame_max, so no client can publish it: consume it, or raise frame_max")
	ErrRefused    = errors.New("the broker does not accept it")
	ErrBusy       = errors.New("the queue delivers only to its exclusive or single active consumer")
	ErrStalled    = fmt.Errorf("the broker took no message for %s, as under a memory or disk alarm", stallTimeout)
	ErrUnreadable = errors.New("the broker fails when it delivers a message from the head of the queue: its log says why")
)

// DeliveryLimit is how often a quorum queue lets a message be put back.
type DeliveryLimit struct {
	Returns int64
	// Caught is true if a message that goes over it reaches the job's destination all the same.
	Caught bool
}

// Job describes one run over a queue.
type Job struct {
	// From must not be an auto-delete queue, which would go when the first batch ends.
	From string
	// Limit is the most messages to take from the queue, moved or not. No more are even
	// delivered, since on a quorum queue each delivery counts against the delivery limit.
	Limit int64
	// DeliveryLimit is that of From, or nil if messages can be put back any number of times.
	// Only without one can a message from AMQP 1.0 be told from the others, and be moved whole.
	DeliveryLimit *DeliveryLimit
	// ExpectNative has all messages looked at for that, and not just the first.
	ExpectNative bool
	// Until, if not nil, has the job wait for messages, ahead of all other consumers, until it is closed.
	// Listening is then called each time that it has subscribed.
	Until     <-chan struct{}
	Listening func()
	// Beside counts the jobs that may run at the same time. They share the memory of [batchesAtOnce] batches.
	Beside int
	// InletPrefix starts the names of the private exchanges; see [InletName].
	InletPrefix string
	// NextBatch, if not nil, gives the most messages that the next batch may take; 0 ends the job.
	// All earlier ones are settled by then.
	NextBatch func() (int64, error)
	// Route gives a message its destination and may change it. With false the message is passed
	// over: held until the job ends, and then back in the queue. An error ends the job.
	Route func(*Message) (send bool, err error)
	// Settled, if not nil, hears of each message that was sent: with nil once it has moved, or with
	// one of the first four errors above if it stays. Without Settled, one that stays ends the job.
	Settled func(*Message, error)
	// Commit, if not nil, is called before a batch is acknowledged. With an error, the messages to drop stay.
	Commit func() error
	// SendsNothing says that Route gives no message a destination, which then takes no permission to write.
	SendsNothing bool
	// Keep, if not nil, spares a delivery limit and bounds what is unacknowledged: a message that stays is not requeued,
	// but swapped for a copy at the tail, which Keep may mark first. That holds after an error
	// too. Under a delivery limit the job's context must not be cancellable: NextBatch ends the job instead.
	Keep func(*Message)
	// KeepAfter, for a queue with no delivery limit, is how many messages are held before Keep begins. Those go
	// back to the head. If the account may not send copies, NoWayBack is called, and all are held.
	KeepAfter int64
	NoWayBack func(error)
	// Progress, if not nil, is told after each batch how many messages have moved.
	Progress func(moved int64)
	// SawNative, if not nil, is called for each message that travels over AMQP 1.0.
	SawNative func()
}

// Move runs the job until its limit, or until the queue has no ready message. It returns how
// many messages moved, also with an error. It reconnects only where a message broke the connection.
func Move(ctx context.Context, w *broker.Writer, vhost string, job Job) (moved int64, err error) {
	overview, err := w.Overview(ctx)
	if err != nil {
		return 0, err
	}
	r := &run{Job: job, w: w, vhost: vhost, size: firstBatch}
	r.natives = natives{possible: facts.NativeAMQP10.In(overview.Version), expected: job.ExpectNative}
	defer r.natives.close()
	for {
		crashed, err := r.connectAndMove(ctx)
		if !crashed || !r.natives.possible {
			return r.moved, err
		}
		if err := r.recoverFromCrash(); err != nil {
			return r.moved, fmt.Errorf("%q: %w", r.From, err)
		}
	}
}

// run is a job in progress.
type run struct {
	Job
	w     *broker.Writer
	vhost string
	// impersonator is nil until a message has another user's user_id.
	impersonator *bool

	connection *amqp.Connection
	in         *amqp.Channel
	out        *publisher
	watchdog   *time.Timer
	natives    natives

	// size is that of the next batch, and inHand that of the one being taken over AMQP 0-9-1.
	size, inHand int64
	taken, moved int64
	// ready is the depth of the queue before the last batch.
	ready          int64
	otherConsumers int64
	held           []heldRun
	// holding counts the messages that are passed over and held, on either protocol. keeps says that Keep has begun.
	holding int64
	keeps   bool
}

// connectAndMove reports a crash if the broker failed, and hung up, with a batch under way.
func (r *run) connectAndMove(ctx context.Context) (crashed bool, err error) {
	err = r.withConnection(ctx, func() error {
		closed := r.connection.NotifyClose(make(chan *amqp.Error, 1))
		r.held, r.holding, r.inHand, r.keeps = nil, 0, 0, false
		err := r.moveAll(ctx)
		if err != nil && r.connection.IsClosed() {
			reason := <-closed
			crashed = r.inHand > 0 && reason != nil && reason.Code == amqp.InternalError
		}
		return err
	})
	return crashed, err
}

// withConnection gives the run one, and a watchdog that closes it if the broker stalls.
func (r *run) withConnection(ctx context.Context, work func() error) error {
	var stalled atomic.Bool
	err := r.w.WithAMQP(ctx, r.vhost, "rmqtopo mover", func(connection *amqp.Connection) error {
		r.watchdog = time.AfterFunc(stallTimeout, func() {
			stalled.Store(true)
			_ = connection.CloseDeadline(time.Now())
		})
		defer r.watchdog.Stop()
		r.connection = connection
		return work()
	})
	if err != nil && stalled.Load() {
		return ErrStalled
	}
	return err
}

func (r *run) moveAll(ctx context.Context) (err error) {
	if r.in, err = r.connection.Channel(); err != nil {
		return err
	}
	defer r.putBack()
	if r.out, err = newPublisher(r.connection, r.InletPrefix); err != nil {
		return err
	}
	defer r.out.close()
	if r.natives.lookDue { // after a crash, the broker takes a moment to put the batch back
		r.awaitReady(r.ready)
	}
	for r.taken < r.Limit {
		if err := r.beginKeeping(); err != nil {
			return err
		}
		size, err := r.nextSize()
		if err != nil || size == 0 {
			return err
		}
		if err := r.moveBatch(ctx, size); err != nil {
			return err
		}
	}
	return nil
}

// nextSize is 0 when the job is over.
func (r *run) nextSize() (int64, error) {
	allowed, err := r.allowance()
	if err != nil || allowed == 0 {
		return 0, err
	}
	depth, err := broker.QueueDepth(r.connection, r.From)
	if err != nil {
		return 0, err
	}
	r.ready = depth.Ready
	if r.taken == 0 {
		r.otherConsumers = depth.Consumers
	}
	select {
	case <-r.Until:
		return 0, nil
	default:
	}
	size := min(r.size, depth.Ready)
	if r.Until != nil {
		size = MaxBatch
	}
	if r.takesSingly() {
		size = min(size, 1)
	}
	if r.Keep != nil {
		size = min(size, r.roomInHand())
	}
	return min(size, allowed), nil
}

func (r *run) allowance() (int64, error) {
	if r.NextBatch == nil {
		return r.Limit - r.taken, nil
	}
	r.watchdog.Stop()
	defer r.watchdog.Reset(stallTimeout)
	allowed, err := r.NextBatch()
	return min(allowed, r.Limit-r.taken), err
}

// moveBatch moves up to size messages, all over one protocol.
func (r *run) moveBatch(ctx context.Context, size int64) error {
	looks := r.mustLook()
	if looks {
		movedOn, err := r.look(ctx, size)
		if err != nil || movedOn {
			return err
		}
	}
	plain, grown := r.natives.runAhead(false), size
	if plain > 0 {
		size = min(size, plain)
	}
	b := &batch{run: r, originals: map[uint64]*Message{}, collects: r.mayCrash()}
	b.onlyRedelivered = r.DeliveryLimit == nil && r.natives.possible && r.natives.expected && (looks || plain > 0)
	r.inHand = size
	err := b.move(ctx, size)
	r.hold(b.staying)
	if err != nil {
		return err
	}
	r.inHand = 0
	r.natives.pass(size)
	r.resize(grown, b.largest)
	return nil
}

// resize lets batches grow, as far as the size of the last one's messages allows.
func (r *run) resize(last, largest int64) {
	r.size = max(1, min(max(last*4, firstBatch), MaxBatch, r.batchBytes()/max(1, largest)))
}

func (r *run) batchBytes() int64 { return min(batchBytes, batchesAtOnce*batchBytes/int64(r.Beside+1)) }

// route asks the job where a message goes, and makes it one that the broker takes.
// With send and a refusal, the message stays for that reason.
func (r *run) route(ctx context.Context, m *Message) (send bool, refusal, err error) {
	r.watchdog.Reset(stallTimeout)
	if r.keeps || !r.SendsNothing {
		if m.ForeignUser, err = r.isForeign(ctx, m.UserId); err != nil {
			return false, nil, err
		}
	}
	send, err = r.Route(m)
	r.watchdog.Reset(stallTimeout)
	if err == nil && send && !m.Drop && !m.makeSendable() {
		refusal = ErrTooLarge
	}
	return send, refusal, err
}

// conclude tells the job what became of a message that it sent. An error ends the job.
func (r *run) conclude(m *Message, verdict error) error {
	if verdict == nil {
		r.moved++
	}
	if r.Settled != nil {
		r.Settled(m, verdict)
	} else if verdict != nil {
		return fmt.Errorf("a message stays in %q: %w", r.From, verdict)
	}
	return nil
}

func (r *run) commit() error {
	if r.Commit == nil {
		return nil
	}
	return r.Commit()
}

func (r *run) reportProgress() {
	if r.Progress != nil {
		r.Progress(r.moved)
	}
}
