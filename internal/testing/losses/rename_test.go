package losses

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func renamed(settings string) string {
	return "queues: {tasks: {renamed_from: work, " + settings + "}}"
}

func TestRenameKeepsOrderAndBindingsUnderLoad(t *testing.T) {
	const theirs = "exchanges: {theirs: {type: fanout}}\nqueues: {work: {bindings: [{exchange: amq.direct, keys: [k, dropped]}, {exchange: theirs}]}}"
	onBrokers(t, theirs, func(s *scene) {
		backlog := s.publish("amq.direct", "k", numbered("old", 500)...)
		publisher := s.publisher("amq.direct", "k", 30*time.Millisecond)
		after := renamed("type: quorum, bindings: [{exchange: amq.direct, keys: [k, added]}]")
		s.apply(after).fails("queue work (renamed to tasks)", "add --migrate")
		s.apply(after, "--migrate").succeeds("renamed queue work")

		later := slices.Concat(s.publish("theirs", "", numbered("theirs", 1)...), s.publish("amq.direct", "added", numbered("added", 1)...))
		s.publish("amq.direct", "dropped", numbered("dropped", 1)...)
		got, confirmed := s.takeIDsAfter(publisher, "tasks")
		if duplicates := s.noneLost(got, slices.Concat(backlog, confirmed, later)); duplicates > 0 || slices.Contains(got, "dropped0") {
			s.Errorf("%d duplicates, or a message by a binding that the file drops", duplicates)
		}
		if !slices.Equal(got[:len(backlog)], backlog) || s.depth("work") >= 0 {
			s.Error("the backlog is out of order, or the old queue is left")
		}
		s.isApplied(after)
	})
}

func TestKilledRenameIsFinishedOrUndone(t *testing.T) {
	isSwitchBack := func(r *http.Request) bool {
		return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, ".relay/q/tasks")
	}
	type story struct {
		killAt func(*http.Request) bool
		then   string
	}
	eachCase(t, map[string]story{
		"before the delete": {func(r *http.Request) bool { return strings.Contains(r.URL.Path, ".relay/q/work/") }, renamed(bound)},
		"after the refill":  {isSwitchBack, renamed(bound)},
		"going back":        {isSwitchBack, "queues: {tasks: {}, work: {" + bound + "}}"},
	}, func(t *testing.T, c story) {
		onBrokers(t, work(bound), func(s *scene) {
			publisher := s.publisher("amq.direct", "k", 20*time.Millisecond)
			s.killAt(c.killAt, func(through *scene) *process { return through.migrate(renamed(bound)) })
			s.migrate(c.then).succeeds("did not finish")
			confirmed := publisher.awaitMore(3).stop()
			got := s.takeIDs("tasks")
			if s.depth("work") >= 0 {
				got = append(got, s.takeIDs("work")...)
			}
			s.noneLost(got, confirmed)
			s.isApplied(c.then)
		})
	})
}

func TestRenameIsCalledOffForAPublisherToTheOldName(t *testing.T) {
	eachCase(t, map[string]string{"among clients": "--cancel-consumers", "behind the fence": "--disconnect-clients"}, func(t *testing.T, flag string) {
		onBrokers(t, work(bound), func(s *scene) {
			consumer, publisher := s.consumer("work", 10, 0, nil), s.publisher("", "work", 300*time.Millisecond)
			s.apply(renamed(bound), "--migrate", flag).fails("keep arriving under its old name", "called off")
			s.noneLost(s.stopAll(publisher, consumer))
		})
	})
}

func TestRetryLoopIsRenamed(t *testing.T) {
	after := strings.NewReplacer("work: {", "tasks: {renamed_from: work, ", "queue: work", "queue: tasks").Replace(retryLoop("classic", "classic"))
	onBrokers(t, retryLoop("classic", "classic"), func(s *scene) {
		rejecter, publisher := s.retrier("work"), s.publisher("amq.direct", "k", 20*time.Millisecond)
		rejecter.awaitMore(5)
		s.migrate(after).succeeds()
		confirmed := publisher.awaitMore(3).stop()
		s.awaitDepth("wait", 0)
		s.noneLost(append(rejecter.stop(), s.takeIDs("tasks")...), confirmed)
		s.isApplied(after)
	})
}

// declarer is an application that declares its queue on every connection, and sends to it by name.
// It notes each refusal, of which a real one would die.
func (s *scene) declarer(queue string, arguments amqp.Table, refused *atomic.Bool) (publisher *client) {
	declare := func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare(queue, true, false, false, false, arguments)
		refused.CompareAndSwap(false, err != nil && strings.Contains(err.Error(), "PRECONDITION_FAILED"))
		return err
	}
	s.ok(declare(s.admin.Channel(s, s.vhost)))
	publisher = s.publisher("", queue, 20*time.Millisecond)
	s.connect(func(_ context.Context, _ *client, channel *amqp.Channel) {
		if !isClosed(publisher.done) {
			_ = declare(channel)
		}
	})
	return publisher
}

// These are the steps of docs/declaring-clients.md.
func TestRunbookForApplicationsThatDeclare(t *testing.T) {
	onBrokers(t, work(""), func(s *scene) {
		var refused atomic.Bool
		oldVersion := s.declarer("work", nil, &refused)
		s.apply("queues: {work: {}, tasks: {type: quorum}}").succeeds()
		newVersion := s.declarer("tasks", amqp.Table{"x-queue-type": "quorum"}, &refused)
		confirmed := oldVersion.awaitMore(10).stop()
		s.apply(renamed("type: quorum"), "--migrate").succeeds()
		got, confirmedSince := s.takeIDsAfter(newVersion, "tasks")
		if duplicates := s.noneLost(got, append(confirmed, confirmedSince...)); duplicates > 0 || refused.Load() {
			s.Errorf("%d duplicates, and a declaration was refused: %t", duplicates, refused.Load())
		}
		s.isApplied(renamed("type: quorum"))
	})
}

func TestPolicyThatThePlanPrintsMakesTheChangeInPlace(t *testing.T) {
	const general = "policies:\n  all: {pattern: ., apply_to: queues, priority: 3, definition: {message-ttl: 3600000}}\n"
	onBrokers(t, "queues: {work: {}, other: {}}\n"+general, func(s *scene) {
		printed := s.plan("queues: {work: {max_length: 2}, other: {}}\n" + general).succeeds().printed()
		_, pasted, _ := strings.Cut(printed, "        policies:")
		pasted, _, _ = strings.Cut(pasted, "\n\n")
		s.apply("queues: {work: {}, other: {}}\n" + general + strings.ReplaceAll(pasted, "\n        ", "\n")).succeeds("1 created, 0 updated, 0 replaced")

		s.publish("", "work", numbered("m", 5)...)
		s.publish("", "other", numbered("m", 5)...)
		var queue struct {
			Definition map[string]int `json:"effective_policy_definition"`
		}
		testbroker.Eventually(s, "the queue has both keys", func() bool {
			s.admin.API(s, http.MethodGet, testbroker.Path("queues", s.vhost, "work"), nil, &queue)
			return queue.Definition["max-length"] == 2 && queue.Definition["message-ttl"] == 3600000
		})
		if s.depth("work") != 2 || s.depth("other") != 5 {
			s.Errorf("work holds %d and other %d", s.depth("work"), s.depth("other"))
		}
	})
}

// Celery sends a retry to the exchange and the key that the task was delivered with.
func TestMessageThatCameByNameGoesBackByName(t *testing.T) {
	const (
		byKey   = "bindings: [{exchange: amq.direct, key: work}]"
		dead    = "dead_letter: {exchange: amq.topic}, " + byKey + "}, dead: {bindings: [{exchange: amq.topic, key: work}]"
		private = "a temporary exchange"
	)
	type story struct {
		before, after, queue string
		// want has the exchange and key of a message that was sent by name, one with CC, and one through amq.direct.
		want []string
	}
	eachCase(t, map[string]story{
		"replaced":                      {work(byKey), work("message_ttl: 2h, " + byKey), "work", []string{" work", private + " work", " work"}},
		"renamed":                       {work(byKey), renamed(byKey), "tasks", []string{" tasks", private + " work", private + " work"}},
		"dead letters need the old key": {work(dead), renamed(dead), "tasks", []string{private + " work", private + " work", private + " work"}},
	}, func(t *testing.T, c story) {
		onBrokers(t, c.before, func(s *scene) {
			s.publish("", "work", amqp.Publishing{}, amqp.Publishing{Headers: amqp.Table{"CC": []any{"nowhere"}}})
			s.publish("amq.direct", "work", amqp.Publishing{})
			s.migrate(c.after).succeeds()
			var got []string
			for _, m := range s.take(c.queue) {
				if strings.HasPrefix(m.Exchange, "rmqtopo.") {
					m.Exchange = private
				}
				got = append(got, m.Exchange+" "+m.Key)
				if strings.Contains(string(m.Properties), "rmqtopo") {
					s.Errorf("a header is left: %s", m.Properties)
				}
			}
			if !slices.Equal(got, c.want) {
				s.Errorf("got %q, want %q", got, c.want)
			}
		})
	})
}

func TestAccountThatMayNotSendByNameStillMigrates(t *testing.T) {
	onBrokers(t, work(bound), func(s *scene) {
		access := testbroker.FullAccess(s.vhost)
		access.Write = `^(rmqtopo\.|work$)`
		backlog := s.publish("", "work", numbered("m", 20)...)
		s.through(s.admin.User(s, "policymaker", access)).migrate(work("message_ttl: 2h, " + bound)).succeeds()
		if duplicates := s.noneLost(s.takeIDs("work"), backlog); duplicates > 0 {
			s.Errorf("%d duplicates", duplicates)
		}
	})
}
