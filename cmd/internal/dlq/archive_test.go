package dlq

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
)

// everyType is the message of testdata/archive-v1.jsonl.
func everyType() amqp.Publishing {
	at := time.Unix(1_700_000_000, 0)
	return amqp.Publishing{
		ContentType: "a/b", ContentEncoding: "gzip", DeliveryMode: amqp.Persistent, Priority: 3, CorrelationId: "\xfe", ReplyTo: "replies",
		Expiration: "3600000", MessageId: "every type", Timestamp: at, Type: "order", AppId: "shop", Body: []byte{0xff, 0, '\n'},
		Headers: amqp.Table{
			"int8": int8(-8), "uint8": uint8(200), "int16": int16(-16), "int32": int32(32), "int64": int64(math.MaxInt64),
			"float32": float32(0.1), "float64": 2.0, "bool": true, "none": nil, "time": at, "price": amqp.Decimal{Scale: 2, Value: 150},
			"bytes": []byte{1}, "text": "<é>\u2028\n", "empty": "", "no text": "\xff",
			"nested": amqp.Table{"list": []any{int16(1), "a", amqp.Table{}, []any(nil)}},
		},
	}
}

func archivedIDs(path string) (ids []string) {
	for line := range strings.Lines(string(must(os.ReadFile(path)))) {
		ids = append(ids, decode[identified](line).Properties.ID)
	}
	return ids
}

func (s *stage) takeWhole(queue, key string, want amqp.Publishing) {
	s.Helper()
	got := s.take(queue)
	s.check(got.Ack(false))
	equal(s, "key", got.RoutingKey, key)
	equal(s, "message", mover.FromDelivery(&got).Publishing, want)
}

func TestRestoreGivesBackWhatWasArchived(t *testing.T) {
	onEachBroker(t, "queues: {dead: {type: quorum, delivery_limit: 2, bindings: [{exchange: amq.fanout}]}, again: {}}", func(s *stage) {
		path, signed := filepath.Join(s.TempDir(), "a.jsonl"), amqp.Publishing{UserId: s.Username, Body: []byte("\ufeff é\r\n")}
		s.publish("amq.fanout", "order.é", everyType(), signed)
		s.run(0, "archive", "dead", "--out", path, "--dry-run")
		equal(s, "files after a dry run", len(must(os.ReadDir(filepath.Dir(path)))), 0)
		stdout, _ := s.run(0, "archive", "dead", "--out", path, "--yes")
		contains(s, stdout, "Archived 2 of 2 messages from dead")
		s.await("dead", 0)
		equal(s, "mode", must(os.Stat(path)).Mode(), 0o600)
		equal(s, "files", len(must(os.ReadDir(filepath.Dir(path)))), 1)

		s.run(0, "restore", path, "--to", "again", "--dry-run")
		s.run(1, "restore", path, "--to", "again")
		equal(s, "restored unasked", s.depth("again"), 0)
		s.run(0, "restore", path, "--to", "again", "--yes")
		s.takeWhole("again", "order.é", everyType())
		s.takeWhole("again", "order.é", signed)
		equal(s, "sent through the exchange", s.depth("dead"), 0)
	})
}

func TestArchiveOfFormat1(t *testing.T) {
	onEachBroker(t, "queues: {again: {}}", func(s *stage) {
		clean := string(must(os.ReadFile("testdata/archive-v1.jsonl")))
		for _, saved := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n\r\n"), strings.TrimSpace(clean)} {
			s.run(0, "restore", writeFile(s, "a.jsonl", saved), "--to", "again", "--yes")
			s.takeWhole("again", "order.é", everyType())
		}
	})
}

func TestRestoredMessagesCanBeReplayed(t *testing.T) {
	onEachBroker(t, `
exchanges: {orders: {type: topic, alternate_exchange: unrouted}, unrouted: {type: fanout}}
queues: {dead: {bindings: [{exchange: unrouted}]}, work: {dead_letter: {queue: dead}}}
`, func(s *stage) {
		path := filepath.Join(s.TempDir(), "a.jsonl")
		s.publish("orders", "order.new", numbered("lost", 1)...)
		s.publish("", "work", numbered("rejected", 1)...)
		s.reject("work", 1, false)
		s.await("dead", 2)
		s.run(0, "archive", "dead", "--out", path, "--yes")
		s.run(0, "restore", path, "--to", "dead", "--yes")
		s.check(s.channel.QueueBind("work", "order.*", "orders", false, nil))
		s.replay("dead", ReplayOptions{}, "1 to orders", "1 to work")
		equal(s, "work", s.drain("work", 2), []string{"lost0", "rejected0"})
	})
}

func TestArchiveNeverOverwrites(t *testing.T) {
	onEachBroker(t, "queues: {dead: {}, other: {}}", func(s *stage) {
		s.publish("", "dead", numbered("m", 3)...)
		s.publish("", "other", numbered("other", 1)...)
		finished, foreign := filepath.Join(s.TempDir(), "a.jsonl"), filepath.Join(s.TempDir(), "b.jsonl")
		s.run(0, "archive", "dead", "--out", finished, "--yes", "--limit", "1")
		s.run(0, "archive", "other", "--out", foreign, "--yes")
		s.check(os.WriteFile(foreign+unfinishedSuffix, nil, 0o600))
		for _, path := range []string{finished, foreign, writeFile(s, "notes.txt", "my notes"), writeFile(s, "cut.json", `{"a":`)} {
			before := must(os.ReadFile(path))
			_, stderr := s.run(1, "archive", "dead", "--out", path, "--yes")
			contains(s, stderr, "exists already")
			equal(s, path, must(os.ReadFile(path)), before)
		}
		for _, path := range []string{os.DevNull, s.TempDir(), filepath.Join(s.TempDir(), "missing", "a.jsonl")} {
			s.run(1, "archive", "dead", "--out", path, "--yes")
		}
		equal(s, "dead", s.drain("dead", 2), []string{"m1", "m2"})
	})
}

func TestArchiveGoesOnAfterALineThatWasCutShort(t *testing.T) {
	onEachBroker(t, "queues: {dead: {}}", func(s *stage) {
		messages, path := numbered("m", 4), filepath.Join(s.TempDir(), "a.jsonl")
		s.publish("", "dead", messages[:3]...)
		s.run(0, "archive", "dead", "--out", path, "--yes")
		// As after a crash in the third line, with only the first message acknowledged.
		s.check(os.Truncate(path, must(os.Stat(path)).Size()-9))
		s.publish("", "dead", messages[1:]...)
		s.peek("dead", 2)
		stdout, _ := s.run(0, "restore", path, "--to", "dead", "--dry-run")
		contains(s, stdout, "Would restore 2 of 2", "cut short")
		s.run(0, "archive", "dead", "--out", path, "--yes")
		equal(s, "archive", archivedIDs(path), idsOf(messages))
	})
}

func TestMessagesStayIfTheArchiveCannotBeWritten(t *testing.T) {
	onEachBroker(t, "queues: {dead: {type: quorum, delivery_limit: 2}}", func(s *stage) {
		messages, path := numbered("m", 200), filepath.Join(s.TempDir(), "a.jsonl")
		s.publish("", "dead", messages...)
		// A limit on the size of files stands for a full disk.
		command := s.command("archive", "dead", "--out", path, "--yes")
		command.Path, command.Args = must(exec.LookPath("sh")), append([]string{"sh", "-c", `ulimit -f 16; exec "$@"`, "sh"}, command.Args...)
		printed, _ := command.CombinedOutput()
		contains(s, string(printed), "file too large", "run it again")
		written := archivedIDs(path)
		equal(s, "part was written", len(written) > 0, true)
		left := s.drainUnspent("dead", len(messages)-len(written))
		equal(s, "messages", slices.Sorted(slices.Values(append(written, left...))), slices.Sorted(slices.Values(idsOf(messages))))
	})
}

func TestDamagedArchiveIsRefusedWhole(t *testing.T) {
	good := string(must(os.ReadFile("testdata/archive-v1.jsonl")))
	changed := func(from, to string) string { return strings.Replace(good, from, to, 1) }
	onEachBroker(t, "queues: {again: {}}", func(s *stage) {
		for line, want := range map[string]string{
			good[:50] + "\n":             "not a message as",
			changed(`"body":`, `"bdy":`): "not a message as",
			changed("<é>", "<\xe9>"):     "not UTF-8",
			changed(`"3600000"`, `"1h"`): "milliseconds as expiration",
			"{}\n":                       "not a message as",
			changed(`"format_version":1`, `"format_version":2`): "format version 2",
			changed(`"int8":-8`, `"int8":300`):                  "int8: the value does not fit",
			changed(`"body":"`, `"body":"!`):                    "body: illegal base64",
		} {
			_, stderr := s.run(1, "restore", writeFile(s, "a.jsonl", good+line+good), "--to", "again", "--yes")
			contains(s, stderr, "a.jsonl:2: ", want)
		}
		equal(s, "restored", s.depth("again"), 0)
	})
}

func TestRestoreStopsAtALengthLimitAndGoesOn(t *testing.T) {
	onEachBroker(t, "queues: {dead: {}, small: {max_length: 3}}", func(s *stage) {
		messages, path := numbered("m", 5), filepath.Join(s.TempDir(), "a.jsonl")
		s.publish("", "dead", messages...)
		s.run(0, "archive", "dead", "--out", path, "--yes")
		_, stderr := s.run(1, "restore", path, "--to", "small", "--yes")
		contains(s, stderr, "at its length limit", "--skip 3 goes on")
		first := s.drain("small", 3)
		s.run(0, "restore", path, "--to", "small", "--yes", "--skip", "3", "--limit", "1")
		equal(s, "restored", append(first, s.drain("small", 1)...), idsOf(messages[:4]))
	})
}

func TestTwoArchivesCannotShareAFile(t *testing.T) {
	onEachBroker(t, "queues: {dead: {}, other: {}}", func(s *stage) {
		path := filepath.Join(s.TempDir(), "a.jsonl")
		s.publish("", "other", numbered("m", 2)...)
		first := must(s.open("dead").openArchive(path))
		for _, queue := range []string{"dead", "other"} {
			_, stderr := s.run(1, "archive", queue, "--out", path, "--yes")
			contains(s, stderr, "another archive is writing")
		}
		s.check(first.close(true))
		s.await("other", 2)
	})
}

func TestRestoredMessageKeepsItsOriginBesideAnOldFailure(t *testing.T) {
	onEachBroker(t, "queues: {dead: {bindings: [{exchange: amq.fanout}]}, shipping: {dead_letter: {exchange: amq.fanout}}, billing: {}}", func(s *stage) {
		path := filepath.Join(s.TempDir(), "a.jsonl")
		s.publish("", "shipping", amqp.Publishing{Headers: amqp.Table{"NServiceBus.FailedQ": "billing"}})
		s.reject("shipping", 1, false)
		s.await("dead", 1)
		s.run(0, "archive", "dead", "--out", path, "--yes")
		s.run(0, "restore", path, "--to", "dead", "--yes")
		s.replay("dead", ReplayOptions{}, "1 to shipping")
	})
}
