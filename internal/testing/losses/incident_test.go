package losses

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	amqp10 "github.com/Azure/go-amqp"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func (s *scene) dlq(arguments ...string) *process {
	return s.start(slices.Concat([]string{"dlq"}, arguments, []string{"--vhost", s.vhost})...)
}

func TestAwkwardMessagesComeBackFromAnArchive(t *testing.T) {
	onBrokers(t, withWitness("{type: classic}"), func(s *scene) {
		s.publish("amq.fanout", "k", awkward()...)
		s.publishZeros("amq.fanout")
		path := filepath.Join(s.TempDir(), "a.jsonl")
		s.dlq("archive", "work", "--out", path, "--yes").succeeds("Archived 9 of 9")
		s.dlq("restore", path, "--to", "work", "--yes").succeeds()
		if diff := cmp.Diff(s.described(s.take("witness")), s.described(s.take("work"))); diff != "" {
			s.Errorf("restored (-want +got):\n%.3000s", diff)
		}
	})
}

func TestAMQP10MessagesComeBackFromAnArchive(t *testing.T) {
	onBrokers(t, withWitness("{type: classic}"), func(s *scene) {
		s.skipBefore4()
		for _, message := range natives() {
			s.publish10(message)
			s.publish("amq.fanout", "k", numbered("plain", 1)...)
		}
		path := filepath.Join(s.TempDir(), "a.jsonl")
		s.dlq("archive", "work", "--out", path, "--yes").succeeds("Archived 14 of 14")
		s.dlq("restore", path, "--to", "work", "--yes").succeeds()
		if diff := cmp.Diff(s.take10("witness"), s.take10("work"), cmpopts.IgnoreUnexported(amqp10.Message{})); diff != "" {
			s.Errorf("restored (-want +got):\n%.3000s", diff)
		}
	})
}

// killedAndRunAgain kills the command once the moment has come, and then lets it run to its end.
func (s *scene) killedAndRunAgain(moment func() bool, arguments ...string) {
	s.Helper()
	first := s.dlq(arguments...)
	first.await("the moment to kill "+arguments[0], moment)
	first.kill()
	if first.err == nil {
		s.Logf("%s ended before the kill", arguments[0])
		return
	}
	testbroker.Eventually(s, "the messages in hand to be put back", func() bool {
		var queue struct {
			Unacknowledged int `json:"messages_unacknowledged"`
		}
		s.admin.API(s, http.MethodGet, testbroker.Path("queues", s.vhost, "dead")+"?disable_stats=true&enable_queue_totals=true", nil, &queue)
		return queue.Unacknowledged == 0
	})
	s.dlq(arguments...).succeeds()
}

func TestKilledIncidentLosesNothingThatWasNotNamed(t *testing.T) {
	const each = 700
	eachCase(t, map[string]string{"classic": "{type: classic}", "quorum": "{type: quorum, delivery_limit: 20}"}, func(t *testing.T, dead string) {
		onBrokers(t, "queues: {dead: "+dead+", work: {}, restored: {}}", func(s *scene) {
			var messages []amqp.Publishing
			wanted := map[string][]string{}
			for i := range 4 * each {
				fate := []string{"stay", "replay", "archive", "discard"}[i%4]
				id := fmt.Sprint(fate, i)
				wanted[fate] = append(wanted[fate], id)
				messages = append(messages, amqp.Publishing{MessageId: id, Body: []byte(id), DeliveryMode: amqp.Persistent})
			}
			s.publish("", "dead", messages...)
			path := filepath.Join(s.TempDir(), "a.jsonl")
			hasTaken := func(count int) func() bool {
				before := s.depth("dead")
				return func() bool { return s.depth("dead") <= before-count }
			}
			s.killedAndRunAgain(hasTaken(200), "peek", "dead", "--all", "--rotate")
			s.killedAndRunAgain(func() bool { return s.depth("work") > 50 }, "replay", "dead", "--body", "replay", "--to", "work", "--yes")
			s.killedAndRunAgain(func() bool {
				info, err := os.Stat(path)
				return err == nil && info.Size() > 20_000
			}, "archive", "dead", "--body", "archive", "--out", path, "--yes")
			s.killedAndRunAgain(hasTaken(200), "discard", "dead", "--body", "discard", "--allow-data-loss", "dead", "--yes")
			s.killedAndRunAgain(func() bool { return s.depth("restored") > 0 }, "restore", path, "--to", "restored", "--yes")

			for queue, fate := range map[string]string{"dead": "stay", "work": "replay", "restored": "archive"} {
				got := s.takeIDs(queue)
				s.Logf("%s has %d messages for %d", queue, len(got), each)
				if diff := cmp.Diff(slices.Sorted(slices.Values(wanted[fate])), slices.Compact(slices.Sorted(slices.Values(got)))); diff != "" {
					s.Errorf("%s (-want +got):\n%.1000s", queue, diff)
				}
			}
		})
	})
}
