package console

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbrowser"
)

func (s *stage) publish(queue string, messages ...amqp.Publishing) {
	before := s.depth(queue)
	for _, message := range messages {
		s.check(s.channel.Publish("", queue, false, false, message))
	}
	s.awaitDepth(queue, before+len(messages))
}

func TestAGroupSelectsOnlyItself(t *testing.T) {
	onBrokers(t, deadLetters, func(s *stage) {
		for i, key := range []string{"", "order.*", "order.paid", "#"} {
			death := amqp.Table{"queue": "work", "reason": "rejected", "count": int64(1), "time": time.Now(), "exchange": "", "routing-keys": []any{key}}
			s.publish("plain", slices.Repeat([]amqp.Publishing{{Headers: amqp.Table{facts.DeathsHeader: []any{death}}}}, i+1)...)
		}
		for _, exception := range []string{"", "Exception", "System.Exception"} {
			s.publish("plain", amqp.Publishing{Headers: amqp.Table{"x-exception-message": exception}})
		}
		r, request := s.start(), jobRequest{Kind: search, Vhost: s.vhost, Queue: "plain"}
		groups := r.job("/api/jobs", request).Groups
		if len(groups) != 7 {
			s.Fatalf("got %+v", groups)
		}
		for _, group := range groups {
			request.Group = group.Fingerprint
			if picked := r.job("/api/jobs", request).Picked; picked != group.Count {
				s.Errorf("%+v selects %d", group, picked)
			}
		}
	})
}

// The queue has a delivery limit, so each search and preview swaps the messages for copies.
func TestOnlyTheTickedMessageIsDiscarded(t *testing.T) {
	onBrokers(t, deadLetters, func(s *stage) {
		order := func(number int32) amqp.Publishing {
			return amqp.Publishing{Body: []byte("{}"), Headers: amqp.Table{"order": number, "nested": amqp.Table{"at": time.Unix(9, 0), "raw": []byte{255}}}}
		}
		s.publish("dead", order(1), amqp.Publishing{Body: []byte("{}"), CorrelationId: "other"}, order(2), order(2))
		r, request := s.start("--allow-writes"), jobRequest{Kind: search, Vhost: s.vhost, Queue: "dead", Rotate: true}
		request.Kind, request.Fingerprints = discard, []string{r.job("/api/jobs", request).Messages[2].Fingerprint}
		done := r.job("/api/jobs/"+r.job("/api/jobs", request).ID+"/confirm", confirmation{"dead"})
		s.awaitDepth("dead", 3)
		if first, second, twin := s.head("dead"), s.head("dead"), s.head("dead"); first.Headers["order"] != int32(1) || second.CorrelationId != "other" || twin.Headers["order"] != int32(2) {
			s.Errorf("after %+v, these are left:\n%+v\n%+v\n%+v", done, first, second, twin)
		}
	})
}

func TestAConfirmationKeepsToItsPreview(t *testing.T) {
	onBrokers(t, deadLetters, func(s *stage) {
		r := s.start("--allow-writes")
		for _, kind := range []string{replay, discard} {
			s.publish("plain", amqp.Publishing{Headers: amqp.Table{"order": "taken"}}, amqp.Publishing{Headers: amqp.Table{"order": "shown"}})
			preview := r.job("/api/jobs", jobRequest{Kind: kind, Vhost: s.vhost, Queue: "plain", To: "work"})
			s.awaitDepth("plain", 2)
			s.head("plain")
			s.publish("plain", amqp.Publishing{Headers: amqp.Table{"order": "late"}})
			done := r.job("/api/jobs/"+preview.ID+"/confirm", confirmation{"plain"})
			s.awaitDepth("plain", 1)
			if left := s.head("plain").Headers["order"]; done.Picked != 1 || left != "late" {
				s.Errorf("the %s left %v: %+v", kind, left, done)
			}
			s.contains(strings.Join(done.Notes, "\n"), "1 message of those shown could no longer be found")
		}
	})
}

func TestAFileThatCannotBeReadLeavesTheBrokerAlone(t *testing.T) {
	onBrokers(t, deadLetters, func(s *stage) {
		s.save("cluster: another\npolices: {}\n")
		r, request := s.start("--allow-writes"), jobRequest{Kind: discard, Vhost: s.vhost, Queue: "plain"}
		s.contains(r.job("/api/jobs", request).Error, "must be readable first")
		s.save("cluster: another\n" + deadLetters)
		s.contains(r.job("/api/jobs", request).Error, "another")
	})
}

func TestBackAndAReloadLoseNothing(t *testing.T) {
	onBrokers(t, deadLetters, func(s *stage) {
		s.fill("plain", 3)
		r := s.start("--allow-writes")
		r.address += "#view=dead&in=" + s.vhost + "&queue=plain"
		p := r.open()
		p.ClickOn("#view-topology")
		p.ClickOn("#view-dead")
		p.ClickOn("#read")
		p.Await("#found", "3 messages")
		p.Fill("#select-body", "x")
		p.Await("#discard:disabled")
		p.ClickOn("#clear")
		p.ClickOn("#discard")
		p.Await("#preview", "would discard 3")
		testbrowser.Evaluate[int](p, `history.back(), 0`)
		p.Await("#view-topology[aria-current=true]")
		p.ClickOn("#view-dead")
		p.ClickOn("#discard")
		p.Await("#preview", "would discard 3")
		p.Fill("#typed", "plain")
		p.Press(kb.Enter)
		p.Await("#result", "Discarded 3")
		r.open().Await("#stray", "Finished: the discard of plain", "3 of 3")
	})
}
