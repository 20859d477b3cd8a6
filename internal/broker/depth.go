package broker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

// Depth is a queue as a passive declare sees it: up to date, but blind to messages
// that are unacknowledged or held back for dead-lettering.
type Depth struct{ Ready, Consumers int64 }

const (
	// slowAnswer is a little under the 250 ms after which the broker gives up on a quorum
	// queue, and says that it has no messages and no consumers.
	slowAnswer = 230 * time.Millisecond
	slowTries  = 40
)

// QueueDepth asks on a channel of its own, as a refusal closes the channel. A missing queue is
// [ErrNotFound]. A quorum queue that has no leader reads as empty; see [Writer.CheckQueueAnswers].
func QueueDepth(connection *amqp.Connection, name string) (Depth, error) {
	start := time.Now()
	channel, err := connection.Channel()
	if err != nil {
		return Depth{}, err
	}
	defer channel.Close()
	roundTrip := time.Since(start)
	for range slowTries {
		start = time.Now()
		queue, err := channel.QueueDeclarePassive(name, false, false, false, false, nil)
		// A queue whose node is down gives the same code, in other words.
		if IsAMQP(err, amqp.NotFound) && strings.Contains(err.Error(), "NOT_FOUND - no queue") {
			return Depth{}, fmt.Errorf("queue %q: %w", name, ErrNotFound)
		}
		depth, took := Depth{int64(queue.Messages), int64(queue.Consumers)}, time.Since(start)
		if err != nil || depth != (Depth{}) || took < slowAnswer {
			return depth, err
		}
		// On a long line every answer is slow, so the line is measured once more with a request that needs no queue.
		start = time.Now()
		if err := channel.Qos(0, 0, false); err != nil {
			return Depth{}, err
		}
		roundTrip = min(roundTrip, time.Since(start))
		if took-roundTrip < slowAnswer-roundTripJitter {
			return depth, nil
		}
	}
	return Depth{}, fmt.Errorf("queue %q is too busy to be counted: try again when the broker has less to do", name)
}

// roundTripJitter is how much two round trips on one line may differ.
const roundTripJitter = 80 * time.Millisecond

// Depth is [QueueDepth] on the shared connection, with retries.
func (w *Writer) Depth(ctx context.Context, vhost, name string) (depth Depth, err error) {
	err = Retry(ctx, func() error {
		return w.WithSharedAMQP(ctx, vhost, func(connection *amqp.Connection) error {
			depth, err = QueueDepth(connection, name)
			return err
		})
	})
	return depth, err
}

// YoungQueueTime is how long a new quorum queue must exist before it may hold the only copy of a
// message. The broker notes its existence on disk up to a second late, and a node that is killed
// before then comes back without its messages, although it had confirmed them.
const YoungQueueTime = 2 * time.Second

// answerTimeout outlasts the election of a new leader.
const answerTimeout = 15 * time.Second

// SilentQueueError is about a quorum queue that is listed, and neither takes nor gives messages.
type SilentQueueError struct{ Queue string }

func (e *SilentQueueError) Error() string {
	return fmt.Sprintf("quorum queue %q does not answer, so it takes no messages and cannot be counted: bring back the nodes that are down. "+
		"If none is, and the broker's log says that its member \"was not found on this node\", it was lost in a crash just after it was declared: delete it", e.Queue)
}

func isSilence(err error) bool {
	_, silent := errors.AsType[*SilentQueueError](err)
	return silent
}

// CheckQueueAnswers returns a [SilentQueueError] unless the quorum queue has a leader. Nothing that
// the broker lists shows that, so it subscribes with no credit, which takes no message. An account
// that may not read the queue learns nothing, and gets no error.
func (w *Writer) CheckQueueAnswers(ctx context.Context, vhost, name string) error {
	overview, err := w.Overview(ctx)
	if err != nil {
		return err
	}
	subscribe := w.subscribeOverAMQP091
	if facts.NativeAMQP10.In(overview.Version) {
		subscribe = w.subscribeOverAMQP10
	}
	w.probing.Lock()
	defer w.probing.Unlock()
	err = Retry(ctx, func() error { return subscribe(ctx, vhost, name) })
	// A queue whose nodes are down crashes the broker's side of the subscription.
	if IsAMQP(err, amqp.InternalError) || IsAMQP10(err, amqp10.ErrCondInternalError) {
		return &SilentQueueError{name}
	}
	return err
}

// awaitingAnswer starts once the connection is open, so that nothing else is blamed on the queue.
func awaitingAnswer(ctx context.Context, queue string) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, answerTimeout, &SilentQueueError{queue})
}

func (w *Writer) subscribeOverAMQP091(ctx context.Context, vhost, name string) error {
	return w.WithAMQP(ctx, vhost, "rmqtopo probe", func(connection *amqp.Connection) error {
		ctx, cancel := awaitingAnswer(ctx, name)
		defer cancel()
		return runOn(ctx, connection, func(connection *amqp.Connection) error { return subscribeWithoutCredit(connection, name) })
	})
}

func subscribeWithoutCredit(connection *amqp.Connection, name string) error {
	channel, err := connection.Channel()
	if err != nil {
		return err
	}
	defer channel.Close()
	const consumer = "rmqtopo-probe"
	_, err = channel.Consume(name, consumer, false, false, false, false, amqp.Table{"x-credit": amqp.Table{"credit": int64(0), "drain": false}})
	switch {
	case IsAMQP(err, amqp.AccessRefused):
		return nil
	case IsAMQP(err, amqp.NotFound):
		return errors.Join(fmt.Errorf("queue %q: %w", name, ErrNotFound), err)
	case err != nil:
		return err
	}
	return channel.Cancel(consumer, false)
}
