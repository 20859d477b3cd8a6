package dlq

import (
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func TestThirtySearchesLoseNothing(t *testing.T) {
	// The policy gives 3.13 what 4.x has by default.
	onEachBroker(t, "policies: {p: {pattern: ^dead$, definition: {delivery-limit: 20}}}\nqueues: {dead: {type: quorum}, work: {}}", func(s *stage) {
		messages := diedIn("work", 45)
		s.publish("", "dead", messages...)
		one := Filter{MessageIDs: []string{"work30"}}
		for i := range 30 {
			result, err := Peek(s.Context(), s.open("dead"), PeekOptions{Limit: 40, All: i%2 == 0, Rotate: true, Filter: one})
			s.check(err)
			equal(s, "found at", result.Messages[0].Position, 31)
		}
		s.replay("dead", ReplayOptions{DryRun: true}, "45 to work")
		s.replay("dead", ReplayOptions{Filter: one, Limit: 1}, "1 to work", "30 filtered")
		equal(s, "work", s.drain("work", 1), []string{"work30"})
		equal(s, "dead", s.drainUnspent("dead", 44), idsOf(messages[:30], messages[31:]))
	})
}

// fewestReady runs work, and returns the lowest depth that the queue is seen at meanwhile.
func (s *stage) fewestReady(queue string, work func()) int64 {
	fewest, done := make(chan int64, 1), make(chan struct{})
	go func() {
		for lowest := int64(math.MaxInt64); ; {
			if depth, err := broker.QueueDepth(s.connection, queue); err == nil {
				lowest = min(lowest, depth.Ready)
			}
			select {
			case <-done:
				fewest <- lowest
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	}()
	func() {
		defer close(done)
		work()
	}()
	return <-fewest
}

func TestPassOverADeepQueueHoldsLittleAndKeepsOrder(t *testing.T) {
	const count = 2300
	onEachType(t, "queues: {dead: {$TYPE}, work: {}}", func(s *stage) {
		messages := diedIn("work", count)
		s.publish("", "dead", messages...)
		fewest := s.fewestReady("dead", func() {
			stdout, _ := s.run(0, "peek", "dead", "--all", "--message-id", "work2000")
			contains(s, stdout, "Read 2,300 of 2,300", "#2001 rejected in work", "at most 1,000 are unacknowledged")
			s.run(0, "replay", "dead", "--yes", "--message-id", "work2000")
			s.run(0, "archive", "dead", "--yes", "--message-id", "work1500", "--limit", "1", "--out", "a.jsonl")
		})
		if held := count - 2 - fewest; held > mover.MaxBatch || held < 1 {
			s.Errorf("%d messages were seen to be held at once", held)
		}
		if !slices.Equal(s.drain("dead", count-2), idsOf(messages[:1500], messages[1501:2000], messages[2001:])) {
			s.Error("the messages that stay are not in their order")
		}
	})
}

func TestDeepQueueThatCannotBeTurnedIsHeld(t *testing.T) {
	const count = mover.MaxBatch + 100
	onEachBroker(t, "queues: {urgent: {max_priority: 3}, dead: {}, capped: {max_length: 2000, overflow: reject-publish-dlx, dead_letter: {queue: dead}}}", func(s *stage) {
		messages := diedIn("work", count)
		search := func(queue, why string) {
			stdout, _ := s.run(0, "peek", queue, "--all")
			contains(s, stdout, "Read 1,100 of 1,100", "held until the end", why)
		}
		s.publish("", "urgent", messages...)
		s.publish("", "dead", messages...)
		search("urgent", "priority queue")
		s.publish("", "capped", messages...)
		search("capped", "would dead-letter the copies")
		admin := s.Broker
		for _, allowed := range []string{"^$", `^rmqtopo\.`} {
			s.Broker = admin.User(s, "management", testbroker.Permissions{Vhost: s.vhost, Configure: allowed, Write: allowed, Read: ".*"})
			search("dead", "ACCESS_REFUSED")
		}
		for _, queue := range []string{"urgent", "dead"} {
			equal(s, queue, s.drain(queue, count), idsOf(messages))
		}
	})
}

func TestDiscardDeletesOnlyWhatItShowed(t *testing.T) {
	onEachBroker(t, "queues: {dead: {type: quorum, delivery_limit: 2}}", func(s *stage) {
		kept, shown, late := diedIn("mail", 2), diedIn("work", 4), diedIn("work", 6)[4:]
		s.publish("", "dead", slices.Concat(shown, kept)...)
		_, stderr := s.run(1, "discard", "dead", "--yes", "--allow-data-loss", "other")
		contains(s, stderr, "add --allow-data-loss dead")
		_, stderr = s.run(1, "discard", "dead", "--from", "work", "--allow-data-loss", "dead")
		contains(s, stderr, "Would discard 4 of 6 messages from dead.", "id work0", "pass --yes")

		source, options := s.open("dead"), RemoveOptions{Filter: Filter{From: []string{"work"}}, DryRun: true}
		preview := must(Remove(s.Context(), source, options))
		// While the user reads, one is taken and others come.
		s.publish("", "dead", late...)
		for range 2 { // These go behind the newcomers.
			d := s.take("dead")
			s.publish("", "dead", mover.FromDelivery(&d).Publishing)
			s.check(d.Ack(false))
		}
		s.run(0, "discard", "dead", "--yes", "--message-id", "work1", "--allow-data-loss", "dead")
		options.DryRun, options.Shown = false, preview
		result := must(Remove(s.Context(), source, options))
		equal(s, "discarded", result.Removed(), 3)
		contains(s, result.Notes, "1 message of those shown could no longer be found")
		equal(s, "dead", slices.Sorted(slices.Values(s.drainUnspent("dead", 4))), idsOf(kept, late))
	})
}

func TestPassThatStopsAtItsLimitKeepsOrder(t *testing.T) {
	onEachType(t, "queues: {dead: {$TYPE}, plain: {type: quorum}}", func(s *stage) {
		for _, queue := range []string{"dead", "plain"} {
			messages := numbered("m", 40)
			s.publish("", queue, messages...)
			s.run(0, "discard", queue, "--dry-run", "--limit", "2")
			s.run(0, "discard", queue, "--yes", "--allow-data-loss", queue, "--message-id", "m3", "--limit", "1")
			equal(s, queue, s.drain(queue, 39), idsOf(messages[:3], messages[4:]))
		}
	})
}

func TestUrgentNewcomersAreOwnedUp(t *testing.T) {
	onEachBroker(t, "queues: {dead: {max_priority: 3}}", func(s *stage) {
		s.publish("", "dead", numbered("old", 30)...)
		arrive := sync.OnceFunc(func() { s.publish("", "dead", amqp.Publishing{Priority: 3}) })
		result := must(Remove(s.Context(), s.open("dead"), RemoveOptions{DryRun: true, Progress: func(*RemoveResult) { arrive() }}))
		contains(s, result.Notes, "1 message arrived meanwhile")
	})
}

func TestSearchOfAStreamEndsThoughItGrows(t *testing.T) {
	onEachBroker(t, "queues: {log: {type: stream}}", func(s *stage) {
		s.publish("", "log", numbered("old", 5)...)
		result, err := Peek(s.Context(), s.open("log"), PeekOptions{All: true, Limit: 500, Each: func(Message) { s.publish("", "log", amqp.Publishing{}) }})
		if err != nil || result.Read < 5 || result.Read > 100 {
			s.Errorf("got %+v, %v", result, err)
		}
	})
}
