package dlq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
	"github.com/rmqtopo/rmqtopo/topology"
)

const (
	pollInterval = 50 * time.Millisecond
	// putBackTimeout bounds the wait for messages to be ready again, as a consumer may take them first.
	putBackTimeout = 2 * time.Second
)

// Source is the queue that a command works on.
type Source struct {
	writer *broker.Writer
	live   *topology.Resolved
	queue  *topology.QueueSettings
	depth  broker.Depth
	// limit is nil if messages can be put back any number of times.
	limit *deliveryLimit
	// owned are the queues of connections and plugins.
	owned map[string]bool
	// amqp10Clients is true if the vhost has any whose messages the broker keeps in their own form.
	amqp10Clients bool
}

// Open reads the vhost and finds the queue. It takes no message.
func Open(ctx context.Context, w *broker.Writer, vhost, name string) (*Source, error) {
	state, err := w.ReadVhost(ctx, vhost)
	if err != nil {
		return nil, err
	}
	s := &Source{writer: w, live: topology.Resolve(state.Whole()), owned: map[string]bool{}}
	for _, queue := range state.Owned.Queues {
		s.owned[queue.Name] = true
	}
	s.queue = s.live.Queue(name)
	if s.queue == nil {
		return nil, s.noSuchQueue(name)
	}
	s.limit = findDeliveryLimit(s.live, s.queue)
	protocols, err := w.OtherProtocols(ctx, vhost)
	if err != nil {
		return nil, err
	}
	s.amqp10Clients = facts.NativeAMQP10.In(s.live.Version) && slices.ContainsFunc(protocols, broker.NamesAMQP10)
	if s.depth, err = w.Depth(ctx, vhost, name); err != nil {
		return nil, err
	}
	if s.depth.Ready == 0 && s.queue.Type == topology.Quorum { // which is also what one without a leader says
		err = w.CheckQueueAnswers(ctx, vhost, name)
	}
	return s, err
}

// Ready is how many messages waited when the source was opened.
func (s *Source) Ready() int64 { return s.depth.Ready }

// HasDeliveryLimit reports whether a look must turn the queue.
func (s *Source) HasDeliveryLimit() bool { return s.limit != nil }

func (s *Source) vhost() string { return s.live.Vhost.Name }

func (s *Source) withAMQP(ctx context.Context, work func(*amqp.Connection) error) error {
	return s.writer.WithAMQP(ctx, s.vhost(), "rmqtopo dlq", work)
}

func (s *Source) noSuchQueue(name string) error {
	names := make([]string, len(s.live.Queues))
	for i, queue := range s.live.Queues {
		names[i] = queue.Name
	}
	message := fmt.Sprintf("vhost %q has no queue %q", s.vhost(), name)
	if len(names) == 0 {
		return errors.New(message + ", nor any other: pick a vhost with --vhost")
	}
	return fmt.Errorf("%s: %s", message, suggest.OrList(name, names))
}

// Notes say what removes messages from the queue, whether or not anyone looks.
func (s *Source) Notes() []string {
	q, name := s.limitsOf(s.queue.Name), display.Name(s.queue.Name)
	var notes []string
	if q.MessageTTL.Set {
		notes = append(notes, fmt.Sprintf("messages expire from %s after %s (%s), and one that is put back keeps its deadline",
			name, units.FormatDuration(q.MessageTTL.Value), q.MessageTTL.From))
	}
	if q.DropsOldest {
		notes = append(notes, name+" drops its oldest messages when it is full, and those that are put back count towards that")
	}
	if q.Expires.Set {
		notes = append(notes, fmt.Sprintf("%s is deleted with its messages once it is unused for %s (%s)",
			name, units.FormatDuration(q.Expires.Value), q.Expires.From))
	}
	if s.depth.Consumers > 0 && q.Type != topology.Stream {
		notes = append(notes, fmt.Sprintf("%s has %s, whose messages are out of reach", name, display.Count(s.depth.Consumers, "consumer")))
	}
	return notes
}

// awaitReady waits for the broker to put messages back, which it does after their channel has
// closed. A command that follows at once would otherwise find only some of them.
func (s *Source) awaitReady(ctx context.Context, ready int64) {
	for deadline := time.Now().Add(putBackTimeout); time.Now().Before(deadline); {
		depth, err := s.writer.Depth(ctx, s.vhost(), s.queue.Name)
		if err != nil || depth.Ready >= ready || broker.Pause(ctx, pollInterval) != nil {
			return
		}
	}
}

func (s *Source) limitsOf(queue string) effective.Limits {
	return effective.LimitsOf(s.live.Queue(queue), s.live.Version)
}
