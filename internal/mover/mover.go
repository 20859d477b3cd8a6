// Package mover takes messages from a queue and publishes them elsewhere, and loses none.
//
// It works in batches. A message is acknowledged only after the broker has confirmed its copy
// and not returned it, so an interruption can repeat one batch, and nothing worse.
package mover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
)

// MaxBatch is the most messages that are in flight, and so the most that an interruption repeats.
const MaxBatch = 1000

// UserIDHeader takes the user_id of a message that the account may not publish with it.
const UserIDHeader = "x-rmqtopo-user-id"

const (
	// batchBytes shrinks the batches once large messages are seen.
	batchBytes = 16 << 20
	// stallTimeout ends the wait on a broker that blocks publishers for a memory or disk alarm.
	stallTimeout = 2 * time.Minute
	// settlementTimeout runs out only if other consumers have joined meanwhile.
	settlementTimeout = 10 * time.Second
)

// Why a message or a whole job did not move.
var (
	ErrUnroutable = errors.New("its destination is missing or routes it nowhere")
	ErrRejected   = errors.New("its destination is full or unavailable")
	ErrBusy       = errors.New("the queue delivers only to its exclusive or single active consumer")
)

// Message is one message on its way.
type Message struct {
	amqp.Publishing
	// Exchange and Key are those that it was delivered with, and that it is published with.
	Exchange, Key string
	// Queue, once set, replaces Exchange: the message goes to that queue alone, through a
	// private fanout exchange, which keeps its key and makes a CC header inert.
	Queue string
	// ForeignUser is true if its user_id is another user's, and this account lacks the
	// impersonator tag. Sending it then moves the user_id to [UserIDHeader].
	ForeignUser bool
}

// Job describes one run over a queue.
type Job struct {
	// From must not be an auto-delete queue, which would go when the first batch ends.
	From string
	// Limit is the most messages to take from the queue, moved or not. No more are even
	// delivered, since on a quorum queue each delivery counts against the delivery limit.
	Limit int64
	// FewDeliveries says that From has a delivery limit with no deliveries to spare.
	FewDeliveries bool
	// InletPrefix starts the names of the private exchanges; see [InletName].
	InletPrefix string
	// NextBatch, if not nil, gives the most messages that the next batch may take; 0 ends the job.
	// All earlier ones are settled by then.
	NextBatch func() (int64, error)
	// Route gives a message its destination and may change it. With false the message is passed
	// over: held until the job ends, and then back in the queue. An error ends the job.
	Route func(*Message) (send bool, err error)
	// Settled, if not nil, hears of each message that was sent: with nil once it has moved, or with
	// [ErrUnroutable] or [ErrRejected] if it stays. Without Settled, one that stays ends the job.
	Settled func(*Message, error)
	// Keep, if not nil, spares a quorum queue's delivery limit: a message that stays is not requeued,
	// but swapped for a copy at the tail, which Keep may mark first. That holds after an error
	// too. The job's context must not be cancellable: NextBatch ends the job instead.
	Keep func(*Message)
	// Progress, if not nil, is told after each batch how many messages have moved.
	Progress func(moved int64)
}

// Move runs the job until its limit, or until the queue has no ready message. It returns how
// many messages moved, also with an error. It does not reconnect.
func Move(ctx context.Context, w *broker.Writer, vhost string, job Job) (moved int64, err error) {
	tags, err := w.UserTags(ctx)
	if err != nil {
		return 0, err
	}
	r := &run{Job: job, account: w.Username(), impersonator: slices.Contains(tags, "impersonator")}
	err = w.WithAMQP(ctx, vhost, "rmqtopo mover", func(connection *amqp.Connection) error {
		r.watchdog = time.AfterFunc(stallTimeout, func() { _ = connection.CloseDeadline(time.Now()) })
		err := r.moveAll(ctx, connection)
		if !r.watchdog.Stop() && err != nil {
			return fmt.Errorf("the broker took no message for %s, as under a memory or disk alarm: %w", stallTimeout, err)
		}
		return err
	})
	return r.moved, err
}

// run is a job in progress.
type run struct {
	Job
	account      string
	impersonator bool

	connection *amqp.Connection
	in         *amqp.Channel
	out        *publisher
	watchdog   *time.Timer

	taken, moved   int64
	otherConsumers int64
	held           []heldRun
}

func (r *run) moveAll(ctx context.Context, connection *amqp.Connection) (err error) {
	r.connection = connection
	if r.in, err = connection.Channel(); err != nil {
		return err
	}
	defer r.putBack()
	if r.out, err = newPublisher(connection, r.InletPrefix); err != nil {
		return err
	}
	defer r.out.close()
	if r.Keep != nil {
		if err := r.openTail(); err != nil {
			return err
		}
	}

	// Batches start small, to learn how large the messages are.
	for size := int64(4); r.taken < r.Limit; {
		allowed, err := r.allowance()
		if err != nil || allowed == 0 {
			return err
		}
		depth, err := broker.QueueDepth(connection, r.From)
		if err != nil || depth.Ready == 0 {
			return err
		}
		if r.taken == 0 {
			r.otherConsumers = depth.Consumers
		}
		b := &batch{run: r, originals: map[uint64]*Message{}}
		err = b.move(ctx, min(size, depth.Ready, allowed))
		r.hold(b.staying)
		if err != nil {
			return err
		}
		size = max(1, min(size*4, MaxBatch, batchBytes/max(1, b.largest)))
	}
	return nil
}

func (r *run) allowance() (int64, error) {
	if r.NextBatch == nil {
		return r.Limit - r.taken, nil
	}
	allowed, err := r.NextBatch()
	r.watchdog.Reset(stallTimeout)
	return min(allowed, r.Limit-r.taken), err
}

func (r *run) newMessage(d *amqp.Delivery) *Message {
	// A quorum queue adds these on delivery; they are not the publisher's.
	delete(d.Headers, "x-delivery-count")
	delete(d.Headers, "x-acquired-count")
	return &Message{
		Exchange: d.Exchange, Key: d.RoutingKey,
		ForeignUser: d.UserId != "" && d.UserId != r.account && !r.impersonator,
		Publishing: amqp.Publishing{
			Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding,
			DeliveryMode: d.DeliveryMode, Priority: d.Priority, CorrelationId: d.CorrelationId,
			ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp,
			Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
		},
	}
}

func (m *Message) disown() {
	if m.ForeignUser && m.UserId != "" {
		m.SetHeader(UserIDHeader, m.UserId)
		m.UserId = ""
	}
}

// SetHeader sets a header, also on a message that has none.
func (m *Message) SetHeader(name string, value any) {
	if m.Headers == nil {
		m.Headers = amqp.Table{}
	}
	m.Headers[name] = value
}
