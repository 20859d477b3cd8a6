package livetest

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// A broker never says that a message has come to its end, so a play waits for stillness:
// briefly once the queues are as predicted, and long while they are not. Stillness is
// counted in polls as well as in time, because a poll slows down when the broker does.
const (
	pollInterval = 50 * time.Millisecond
	briefPolls   = 3
	longPolls    = 60
	// restlessLimit is how long after the predicted end a message may go on moving.
	restlessLimit = 2 * time.Minute
)

// play is one scenario in progress.
type play struct {
	*Scratch
	resolved *topology.Resolved
	// queues include the sink, if the topology has one.
	queues    []Queue
	scenario  topology.Scenario
	predicted *simulate.Trace
	// id tells the message from fillers, and from anything that an earlier play left.
	id string
	// polling has the channels that count and empty the queues.
	polling *channels
	fillers map[link.QueueID]int
	started time.Time

	consumers sync.WaitGroup
	mutex     sync.Mutex // guards the rest
	observed  Observation
	// deliveries counts what consumers have had, and unanswered what they still hold.
	deliveries, unanswered int
	failure                error
}

// Play publishes the scenario's message in a topology of this vhost, answers as its
// consumers would, waits for the message to end, and empties the queues. The prediction
// decides only how long to wait. Every queue in Full must satisfy [CanFill].
func (s *Scratch) Play(ctx context.Context, resolved *topology.Resolved, scenario topology.Scenario, predicted *simulate.Trace) (*Observation, error) {
	p := s.newPlay(resolved)
	defer p.polling.close()
	p.scenario, p.predicted = scenario, predicted
	err := p.run(ctx)
	p.consumers.Wait()
	if err = errors.Join(err, p.failure); err != nil {
		return nil, err
	}
	return &p.observed, p.drain()
}

func (s *Scratch) newPlay(resolved *topology.Resolved) *play {
	p := &play{Scratch: s, resolved: resolved, queues: Queues(resolved), id: rand.Text(), polling: s.newChannels(), fillers: map[link.QueueID]int{}}
	p.observed.home = resolved.Vhost.Name
	if sink, exists := s.sinks[resolved]; exists {
		p.queues = append(p.queues, sink)
	}
	return p
}

func (p *play) run(ctx context.Context) error {
	consuming := p.newChannels()
	defer consuming.close()
	if err := errors.Join(p.startConsumers(consuming), p.fill(ctx), p.restartExpiry()); err != nil {
		return err
	}
	err := p.asUser(ctx, func() error {
		p.started = time.Now()
		return p.onChannel(p.observed.home, func(channel *amqp.Channel) error { return p.publish(ctx, channel) })
	})
	if err != nil {
		return err
	}
	return p.await(ctx)
}

// Leftovers counts the messages in a topology's queues, which [Scratch.Play] leaves empty
// unless it stopped waiting too soon.
func (s *Scratch) Leftovers(resolved *topology.Resolved) (int, error) {
	p := s.newPlay(resolved)
	defer p.polling.close()
	depths, err := p.depths()
	var sum int
	for _, depth := range depths {
		sum += depth
	}
	return sum, err
}

// publish needs a channel of its own: a refusal closes it, and a quorum queue tells a
// new channel at once that it is full.
func (p *play) publish(ctx context.Context, channel *amqp.Channel) error {
	if err := channel.Confirm(false); err != nil {
		return err
	}
	returns, closed := channel.NotifyReturn(make(chan amqp.Return, 1)), channel.NotifyClose(make(chan *amqp.Error, 1))
	m := p.scenario.Message
	publishing := amqp.Publishing{MessageId: p.id, Headers: broker.ToAMQP(m.Headers), Body: []byte("t")}
	if m.ExpirationMillis != nil {
		publishing.Expiration = strconv.FormatInt(*m.ExpirationMillis, 10)
	}
	if m.Priority != nil {
		publishing.Priority = uint8(*m.Priority) //nolint:gosec // the simulator has checked the range
	}
	confirmation, err := channel.PublishWithDeferredConfirmWithContext(ctx, m.Exchange, m.Key, m.Mandatory, false, publishing)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, restlessLimit)
	defer cancel()
	acked, err := confirmation.WaitContext(ctx)
	switch {
	case err != nil:
		return err
	case p.vhosts[p.observed.home].connection.IsClosed():
		return amqp.ErrClosed
	case len(closed) > 0:
		p.observed.Publish = simulate.Refused
	case len(returns) > 0:
		p.observed.Publish = simulate.Returned
	case acked:
		p.observed.Publish = simulate.Accepted
	default:
		p.observed.Publish = simulate.Nacked
	}
	return nil
}

// depths counts the ready messages of each queue that has any. Streams have a reader instead.
func (p *play) depths() (map[link.QueueID]int, error) {
	depths := map[link.QueueID]int{}
	for _, queue := range p.queues {
		if queue.Type == topology.Stream {
			continue
		}
		state, err := p.polling.look(queue.ID)
		if err != nil && (!queue.Expires.Set || !broker.IsAMQP(err, amqp.NotFound)) {
			return nil, err
		}
		if state.Messages > 0 {
			depths[queue.ID] = state.Messages
		}
	}
	return depths, nil
}

func (p *play) hasExpiringQueues() bool {
	return slices.ContainsFunc(p.queues, func(q Queue) bool { return q.Expires.Set && q.Expires.Value < lasting })
}

// restartExpiry uses every queue, which starts the clocks of x-expires where the simulator does.
func (p *play) restartExpiry() error {
	if !p.hasExpiringQueues() {
		return nil
	}
	_, err := p.depths()
	return err
}

func (p *play) await(ctx context.Context) error {
	end := time.Now().Add(time.Duration(lastMoment(p.predicted)) * time.Millisecond)
	var pause time.Duration
	if p.hasExpiringQueues() {
		pause = time.Until(end) + time.Second // a poll counts as use, and would keep the queue alive
	}
	var previous map[link.QueueID]int
	for still, seen := 0, 0; time.Since(end) < restlessLimit; pause = pollInterval {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		depths, err := p.depths()
		if err == nil {
			err = p.pushOut(ctx, depths)
		}
		if err != nil {
			return err
		}
		p.observed.Early = p.observed.Early || p.isEarly(depths)
		deliveries, busy, asPredicted := p.progress(depths)
		still++
		if busy || deliveries != seen || !maps.Equal(depths, previous) || time.Now().Before(end) {
			still = 0
		}
		previous, seen = depths, deliveries
		if still >= longPolls || still >= briefPolls && asPredicted {
			return nil
		}
	}
	return errors.New("the message was still moving two minutes after it should have come to its end")
}

// isEarly reports whether a copy is in a queue before any is due there. Load can make a
// broker late but never early, so this is a check on the TTL that won.
func (p *play) isEarly(depths map[link.QueueID]int) bool {
	const clockError = 10 * time.Millisecond
	elapsed, due := time.Since(p.started)+clockError, map[link.QueueID]bool{}
	for _, step := range p.predicted.Steps {
		if step.Kind == simulate.StepQueue {
			due[placeOf(step)] = due[placeOf(step)] || elapsed >= time.Duration(step.AfterMillis)*time.Millisecond
		}
	}
	for name, depth := range depths {
		if isDue, expected := due[name]; expected && !isDue && depth > p.fillers[name] {
			return true
		}
	}
	return false
}

// progress compares the broker with the prediction, by counts alone.
func (p *play) progress(depths map[link.QueueID]int) (deliveries int, busy, asPredicted bool) {
	want, streamed := maps.Clone(p.fillers), 0
	for _, resting := range p.predicted.Resting {
		if id := (link.QueueID{Vhost: resting.Vhost, Name: resting.Queue}); find(p.queues, id).Type == topology.Stream {
			streamed++
		} else {
			want[id]++
		}
	}
	if left := len(p.predicted.Left); left > 0 {
		want[p.sinks[p.resolved].ID] = left
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	asPredicted = maps.Equal(depths, want) && len(p.observed.Resting) == streamed && len(p.observed.Acked) == len(p.predicted.Acked)
	return p.deliveries, p.unanswered > 0, asPredicted
}

func (p *play) drain() error {
	depths, err := p.depths()
	if err != nil {
		return err
	}
	for id := range depths {
		channel, err := p.polling.in(id.Vhost)
		for found := true; found && err == nil; {
			var delivery amqp.Delivery
			if delivery, found, err = channel.Get(id.Name, true); found {
				p.record(id, &delivery)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *play) record(queue link.QueueID, delivery *amqp.Delivery) {
	switch {
	case delivery.MessageId == fillerID:
		return
	case delivery.MessageId != p.id:
		p.observed.Strays++
	case queue == p.sinks[p.resolved].ID:
		p.observed.Left++
	default:
		p.observed.Resting = append(p.observed.Resting, restingCopy(queue, delivery))
		if delivery.Headers[facts.ReceivedFromHeader] == nil {
			p.observed.routed = append(p.observed.routed, queue.Name)
		}
	}
}

func lastMoment(trace *simulate.Trace) (millis int64) {
	for _, step := range trace.Steps {
		millis = max(millis, step.AfterMillis)
	}
	return millis
}
