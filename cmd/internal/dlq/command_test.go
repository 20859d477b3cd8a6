package dlq

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

// command is the built `rmqtopo dlq`, in an empty folder.
func (s *stage) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(s.Context(), testbroker.Binary(s), slices.Concat([]string{"dlq"}, args, []string{"--vhost", s.vhost})...)
	command.Env, command.Dir = s.Env(), s.TempDir()
	return command
}

func (s *stage) run(exitCode int, args ...string) (stdout, stderr string) {
	s.Helper()
	var out, problems strings.Builder
	command := s.command(args...)
	command.Stdout, command.Stderr = &out, &problems
	if err := command.Run(); command.ProcessState.ExitCode() != exitCode {
		s.Fatalf("%v: %v, want exit code %d\n%s%s", args, err, exitCode, &out, &problems)
	}
	return out.String(), problems.String()
}

func is(figure *int64, want int64) bool { return figure != nil && *figure == want }

func writeFile(t testing.TB, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func decode[T any](text string) (value T) {
	return *must(&value, json.Unmarshal([]byte(text), &value))
}

func TestReplayCommand(t *testing.T) {
	onEachBroker(t, "queues: {dead: {}, work: {dead_letter: {queue: dead}}, limited: {type: quorum, delivery_limit: 3}}", func(s *stage) {
		s.publish("", "dead", slices.Concat(diedIn("work", 10), diedIn("gone", 1))...)
		_, stderr := s.run(1, "replay", "dead")
		contains(s, stderr, "pass --yes")
		_, stderr = s.run(1, "replay", "dead", "--yes", "--to", "wrok")
		contains(s, stderr, `no queue "wrok"`, "work")
		_, stderr = s.run(1, "peek", "limited")
		contains(s, stderr, "delivery limit of 3 (argument)", "Add --rotate", "delivery_limit: unlimited")
		s.publish("", "limited", diedIn("gone", 1)...)
		stdout, stderr := s.run(1, "replay", "limited", "--yes")
		contains(s, stderr, "delivery limit of 3 (argument)", "A crash or a lost connection costs")
		contains(s, stdout, "queue gone does not exist", "copied to the tail of limited")
		stdout, _ = s.run(0, "peek", "dead", "-o", "json", "--from", "gone")
		contains(s, stdout, `"format_version": 1`, `"position": 11`, `"body": "gone0"`, `"message_id": "gone0"`)
		stdout, _ = s.run(0, "replay", "dead", "--dry-run", "-o", "json")
		equal(s, "would replay", decode[ReplayResult](stdout).Replayed, 10)
		equal(s, "work", s.depth("work"), 0)

		stdout, stderr = s.run(1, "replay", "dead", "--yes")
		contains(s, stderr, "examined 4 of 11, replayed 4")
		equal(s, "output", stdout, `Replayed 10 of 11 messages from dead.
  10  to queue work
Left in dead:
   1  queue gone does not exist: declare it, or name a queue with --to
`)
	})
}

// killAt starts a replay, and kills it once the target has that many messages.
func (s *stage) killAt(depth int64) {
	s.Helper()
	// The rate keeps it from finishing unseen.
	command := s.command("replay", "dead", "--yes", "--rate", "5000")
	s.check(command.Start())
	testbroker.Eventually(s, "the replay to get under way", func() bool { return s.depth("work") >= depth })
	s.check(command.Process.Kill())
	err := command.Wait()
	if command.ProcessState.Exited() {
		s.Fatalf("the replay ended before the kill: %v", err)
	}
	s.awaitPutBack()
}

// awaitPutBack asks twice: the totals of a quorum queue lag, and a classic queue counts no cancelled consumer.
func (s *stage) awaitPutBack() {
	testbroker.Eventually(s, "the messages in flight to be put back", func() bool {
		queue, counts, err := s.writer.Queue(s.Context(), s.vhost, "dead")
		s.check(err)
		return (queue.Type == topology.Quorum || counts.Unacked == 0) && must(broker.QueueDepth(s.connection, "dead")).Consumers == 0
	})
}

func TestLostConnectionLosesNothing(t *testing.T) {
	onEachType(t, "queues: {dead: {$TYPE}, work: {}}", func(s *stage) {
		messages := diedIn("work", 50)
		s.publish("", "dead", messages...)
		proxy := s.Proxy(s)
		s.actAs(proxy.Broker)
		cuts := 0
		result, err := Replay(s.Context(), s.open("dead"), ReplayOptions{MaxReplays: 1, Progress: func(*ReplayResult) { cuts += proxy.CutAMQP() }})
		if cuts == 0 || result.Replayed == int64(len(messages)) {
			s.Fatalf("no connection was cut during the replay: %+v, %v", result, err)
		}
		if err == nil || result.Error == "" {
			s.Fatalf("the replay reports no error: %+v", result)
		}
		s.awaitPutBack()
		s.run(0, "replay", "dead", "--yes")
		s.holdsAll("work", messages)
	})
}

// holdsAll drains the queue, and returns how many messages were there more than once.
func (s *stage) holdsAll(queue string, messages []amqp.Publishing) (repeated int) {
	s.Helper()
	ids := s.drain(queue, int(s.depth(queue)))
	if !slices.Equal(slices.Compact(slices.Sorted(slices.Values(ids))), slices.Sorted(slices.Values(idsOf(messages)))) {
		s.Error("messages were lost")
	}
	return len(ids) - len(messages)
}

func TestKilledReplayLosesNothing(t *testing.T) {
	const count, kills = 20_000, 2
	// The quorum queue has no more deliveries than the kills may take.
	onEachType(t, "policies: {p: {pattern: ^dead$, definition: {delivery-limit: 2}}}\nqueues: {dead: {$TYPE}, work: {$TYPE}}", func(s *stage) {
		messages := diedIn("work", count)
		s.publish("", "dead", messages...)
		for i := range int64(kills) {
			s.killAt(s.depth("work") + 2500 + 700*i)
		}
		s.run(0, "replay", "dead", "--yes")
		s.await("dead", 0)

		repeated := s.holdsAll("work", messages)
		s.Logf("%d kills repeated %d messages", kills, repeated)
		if repeated > 2*kills*mover.MaxBatch {
			s.Errorf("%d kills repeated %d messages", kills, repeated)
		}
		var exchanges []struct{ Name string }
		s.API(s, "GET", testbroker.Path("exchanges", s.vhost), nil, &exchanges)
		if slices.ContainsFunc(exchanges, func(x struct{ Name string }) bool { return strings.HasPrefix(x.Name, inletPrefix) }) {
			s.Error("an inlet was left behind")
		}
	})
}

func TestInterruptedReplayRepeatsNothing(t *testing.T) {
	onEachBroker(t, "queues: {dead: {}, work: {}}", func(s *stage) {
		messages := diedIn("work", 60)
		s.publish("", "dead", messages...)
		command := s.command("replay", "dead", "--yes", "--rate", "2", "-o", "json")
		var stdout strings.Builder
		command.Stdout = &stdout
		s.check(command.Start())
		testbroker.Eventually(s, "the first messages", func() bool { return s.depth("work") >= 3 })
		s.check(command.Process.Signal(os.Interrupt))
		contains(s, command.Wait(), "exit status 1")
		result := decode[ReplayResult](stdout.String())
		contains(s, result.Error, "interrupt")
		sent := int(result.Replayed)
		equal(s, "messages", append(s.drain("work", sent), s.drain("dead", 60-sent)...), idsOf(messages))
	})
}

func TestStatusCommand(t *testing.T) {
	const declarations = `
exchanges:
  orders: {type: topic, alternate_exchange: unrouted}
  unrouted: {type: fanout}
queues:
  orders: {dead_letter: {queue: orders.dead}, bindings: [{exchange: orders, key: order.*}]}
  orders.dead: {type: quorum, alert: {max_messages: 2}}
  unrouted: {bindings: [{exchange: unrouted}], alert: {max_per_minute: 0}}
  mail: {dead_letter: {queue: mail.wait}, bindings: [{exchange: orders, key: mail}]}
  mail.wait: {message_ttl: 5s, dead_letter: {queue: mail}}
`
	onEachBroker(t, declarations, func(s *stage) {
		header := "version: 1\nvhost: '" + s.vhost + "'\n"
		file := writeFile(s, "rmqtopo.yaml", header+declarations)
		s.publish("orders", "order.created", numbered("m", 3)...)
		s.publish("orders", "typo", numbered("m", 4)...)
		s.reject("orders", 3, false)
		must(s.Channel(s, s.vhost).Consume("unrouted", "", false, false, false, false, nil))
		s.Broker = s.User(s, "management", testbroker.ListOnly(s.vhost))

		watch := s.command("status", file, "--watch", "--interval", "200ms", "-o", "json")
		lines := bufio.NewScanner(must(watch.StdoutPipe()))
		s.check(watch.Start())
		var status Status
		testbroker.Eventually(s, "the statistics", func() bool {
			if !lines.Scan() {
				s.Fatal("the watch ended")
			}
			status = decode[Status](lines.Text())
			return is(status.Queues[0].GrowthPerMinute, 3) && is(status.Queues[0].Messages, 3) &&
				is(status.Queues[1].GrowthPerMinute, 4) && is(status.Queues[1].Consumers, 1)
		})
		s.check(watch.Process.Signal(os.Interrupt))
		contains(s, watch.Wait(), "exit status 1")
		n := func(value int64) *int64 { return &value }
		equal(s, "queues", status.Queues, []QueueStatus{
			{s.vhost, "orders.dead", stateOver, n(3), n(2), n(3), nil, n(0), true, false, []string{"orders"}, []string{}},
			{s.vhost, "unrouted", stateGrowing, n(4), nil, n(4), n(0), n(1), false, true, []string{}, []string{"orders"}},
		})

		stdout, _ := s.run(1, "status", file)
		contains(s, stdout, "orders.dead holds 3 messages, over its alert.max_messages of 2.", "dead letters of orders", "unroutable at orders")
		s.run(0, "status", writeFile(s, "at-limit.yaml", header+strings.Replace(declarations, "max_messages: 2", "max_messages: 3", 1)))
		stdout, _ = s.run(1, "status", writeFile(s, "more.yaml", header+"queues: {absent: {alert: {max_messages: 1}}}"))
		contains(s, stdout, "absent is not on the broker")
		stdout, _ = s.run(0, "status", "-o", "json")
		equal(s, "queues found on the broker", len(decode[Status](stdout).Queues), 2)
	})
}
