package migrate

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

func TestMain(m *testing.M) { os.Exit(testbroker.RunWaitingTests(m)) }

// stage is a vhost on a real broker.
type stage struct {
	testing.TB
	b     *testbroker.Broker
	w     *broker.Writer
	vhost string
	// bindings are those that were declared.
	bindings []string
	filled   int
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (s *stage) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func parse(t testing.TB, yaml string) *topology.Vhost {
	t.Helper()
	return must(topology.Parse("test.yaml", []byte("version: 1\n"+yaml), topology.Options{}))(t).Vhosts[0]
}

func queueOf(t testing.TB, settings string) *topology.Queue {
	t.Helper()
	return parse(t, "queues: {work: "+settings+"}").Queues[0]
}

func writerFor(t testing.TB, b *testbroker.Broker) *broker.Writer {
	t.Helper()
	w := must(broker.NewWriter(broker.Config{URL: b.URL, AMQPURL: b.AMQPURL}))(t)
	t.Cleanup(w.Close)
	return w
}

func newStage(t testing.TB, b *testbroker.Broker, yaml string) *stage {
	t.Helper()
	s := &stage{TB: t, b: b, w: writerFor(t, b), vhost: b.Vhost(t)}
	s.declare(yaml)
	return s
}

func (s *stage) declare(yaml string) {
	s.Helper()
	v := parse(s, yaml)
	for _, e := range v.Exchanges {
		s.ok(s.w.DeclareExchange(s.Context(), s.vhost, e))
	}
	for _, q := range v.Queues {
		s.ok(s.w.DeclareQueue(s.Context(), s.vhost, q))
	}
	for _, b := range v.Bindings {
		s.ok(s.w.Bind(s.Context(), s.vhost, b))
	}
	for _, p := range v.Policies {
		s.ok(s.w.PutPolicy(s.Context(), s.vhost, topology.KindPolicy, p))
	}
	s.bindings = describe(s.read().Vhost.Bindings)
}

func describe(bindings []*topology.Binding) (names []string) {
	for _, b := range bindings {
		names = append(names, b.String())
	}
	slices.Sort(names)
	return names
}

func (s *stage) read() *broker.State { return must(s.w.ReadVhost(s.Context(), s.vhost))(s) }

func (s *stage) replaceQueue(settings string, options Options) error {
	return replaceQueue(s.Context(), s.w, s.vhost, queueOf(s, settings), options)
}

func (s *stage) wantQueue(settings string) {
	s.Helper()
	state := s.read()
	got := find(state.Vhost.Queues, func(q *topology.Queue) bool { return q.Name == "work" })
	if got == nil || !got.SameDeclaration(queueOf(s, settings), state.Vhost.Version) {
		s.Errorf("the queue is %+v, want %s", got, settings)
	}
}

// wantTidy checks that the bindings are those declared, and that nothing of ours is left.
func (s *stage) wantTidy() {
	s.Helper()
	v := s.read().Vhost
	if diff := cmp.Diff(s.bindings, describe(v.Bindings)); diff != "" {
		s.Errorf("bindings (-want +got):\n%s", diff)
	}
	tidy := withoutTemporary(v)
	if left := len(v.Exchanges) + len(v.Queues) + len(v.Policies) - len(tidy.Exchanges) - len(tidy.Queues) - len(tidy.Policies); left > 0 {
		s.Errorf("%d temporary objects are left", left)
	}
}

// fill publishes a backlog and returns its ids, which are new unless the template has one.
func (s *stage) fill(exchange, key string, count int, template amqp.Publishing) (ids []string) {
	s.Helper()
	channel := s.b.Channel(s, s.vhost)
	s.ok(channel.Confirm(false))
	var receipts []*amqp.DeferredConfirmation
	for range count {
		message := template
		if message.DeliveryMode = amqp.Persistent; message.MessageId == "" {
			s.filled++
			message.MessageId = "backlog-" + strconv.Itoa(s.filled)
		}
		ids = append(ids, message.MessageId)
		receipts = append(receipts, must(channel.PublishWithDeferredConfirm(exchange, key, false, false, message))(s))
	}
	for _, receipt := range receipts {
		if !receipt.Wait() {
			s.Fatal("the backlog was not confirmed")
		}
	}
	return ids
}

// take empties a queue.
func (s *stage) take(queue string) (messages []amqp.Delivery) {
	s.Helper()
	channel := s.b.Channel(s, s.vhost)
	ready := must(channel.QueueDeclarePassive(queue, false, false, false, false, nil))(s).Messages
	s.ok(channel.Qos(1000, 0, false))
	deliveries := must(channel.Consume(queue, "", false, false, false, false, nil))(s)
	for range ready {
		select {
		case delivery := <-deliveries:
			s.ok(delivery.Ack(false))
			messages = append(messages, delivery)
		case <-time.After(time.Minute):
			s.Fatalf("%s delivered %d of %d messages", queue, len(messages), ready)
		}
	}
	s.ok(channel.Close())
	return messages
}

func idsOf(messages []amqp.Delivery) (ids []string) {
	for _, m := range messages {
		ids = append(ids, m.MessageId)
	}
	return ids
}

// wantAll counts ids, and returns the number of duplicates.
func (s *stage) wantAll(got []string, confirmed ...[]string) (duplicates int) {
	s.Helper()
	seen := map[string]bool{}
	for _, id := range got {
		seen[id] = true
	}
	want := slices.Concat(confirmed...)
	lost := slices.DeleteFunc(slices.Clone(want), func(id string) bool { return seen[id] })
	if len(lost) > 0 {
		s.Errorf("%d of %d confirmed messages were lost, such as %s", len(lost), len(want), lost[0])
	}
	s.Logf("confirmed %d, lost %d, duplicates %d", len(want), len(lost), len(got)-len(seen))
	return len(got) - len(seen)
}

// publishPause keeps dozens of publishers from starving two cores. Try -pause 0 on one test.
var publishPause = flag.Duration("pause", 20*time.Millisecond, "between two messages of a publisher")

// publisher sends as a careful application does: mandatory, with confirms, and reconnecting.
type publisher struct {
	s        *stage
	cancel   context.CancelFunc
	done     chan struct{}
	confirms pulse

	mutex     sync.Mutex
	confirmed []string
	returned  int
}

// pulse keeps the longest time between two events.
type pulse struct {
	mutex   sync.Mutex
	last    time.Time
	longest time.Duration
}

func (p *pulse) beat() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if !p.last.IsZero() {
		p.longest = max(p.longest, time.Since(p.last))
	}
	p.last = time.Now()
}

// publish sends until stop. Each reconnection takes the next of the URLs, by default the stage's.
func (s *stage) publish(exchange, key string, urls ...string) *publisher {
	ctx, cancel := context.WithCancel(s.Context())
	p := &publisher{s: s, cancel: cancel, done: make(chan struct{})}
	if urls == nil {
		urls = []string{s.b.AMQPURL}
	}
	go func() {
		defer close(p.done)
		for attempt := 0; ctx.Err() == nil; attempt++ {
			if connection, err := amqp.DialConfig(urls[attempt%len(urls)], amqp.Config{Vhost: s.vhost}); err == nil {
				for channels := 0; ctx.Err() == nil && !connection.IsClosed(); channels++ {
					p.send(ctx, connection, exchange, key, fmt.Sprintf("%s/%s-%p-%d-%d-", exchange, key, p, attempt, channels))
				}
				_ = connection.CloseDeadline(time.Now().Add(time.Second))
			}
			_ = broker.Pause(ctx, 20*time.Millisecond)
		}
	}()
	s.Cleanup(func() { cancel(); <-p.done })
	p.awaitMore()
	return p
}

func (p *publisher) send(ctx context.Context, connection *amqp.Connection, exchange, key, prefix string) {
	channel, err := connection.Channel()
	if err != nil || channel.Confirm(false) != nil {
		return
	}
	defer channel.Close()
	returns := channel.NotifyReturn(make(chan amqp.Return, 1))
	for i := 0; broker.Pause(ctx, *publishPause) == nil; i++ {
		id := prefix + strconv.Itoa(i)
		receipt, err := channel.PublishWithDeferredConfirm(exchange, key, true, false, amqp.Publishing{MessageId: id, DeliveryMode: amqp.Persistent})
		if err != nil {
			return
		}
		// A queue that is deleted under a publish may never answer it.
		wait, cancel := context.WithTimeout(ctx, 20*time.Second)
		acked, _ := receipt.WaitContext(wait)
		if cancel(); !acked {
			return
		}
		p.confirms.beat()
		p.mutex.Lock()
		if len(returns) > 0 {
			<-returns
			p.returned++
		} else {
			p.confirmed = append(p.confirmed, id)
		}
		p.mutex.Unlock()
	}
}

func (p *publisher) count() int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return len(p.confirmed)
}

func (p *publisher) awaitMore() {
	p.s.Helper()
	before := p.count()
	testbroker.Eventually(p.s, "more messages are confirmed", func() bool { return p.count() >= before+5 })
}

// stop checks that publishing still works, and returns the confirmed ids.
func (p *publisher) stop() []string {
	p.s.Helper()
	p.awaitMore()
	p.cancel()
	<-p.done
	return p.confirmed
}

// stopRouted is stop for a publisher none of whose messages may have been returned.
func (p *publisher) stopRouted() []string {
	p.s.Helper()
	confirmed := p.stop()
	if p.returned > 0 {
		p.s.Errorf("%d messages were returned as unroutable", p.returned)
	}
	return confirmed
}

// at runs do the first time that the step is reported, and fails the test if it never is.
func (s *stage) at(step string, do func()) func(Progress) {
	var reached atomic.Bool
	s.Cleanup(func() {
		if !reached.Load() {
			s.Errorf("the migration never came to the step %q", step)
		}
	})
	once := sync.OnceFunc(do)
	return func(p Progress) {
		if p.Step == step {
			reached.Store(true)
			once()
		}
	}
}

func replaceQueue(ctx context.Context, w *broker.Writer, vhost string, want *topology.Queue, options Options) (outcome error) {
	err := ReplaceQueues(ctx, w, vhost, []Replacement{{want.Name, want, func(err error) { outcome = err }}}, options)
	return errors.Join(err, outcome)
}
