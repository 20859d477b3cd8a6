package dlq

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/simulate"
)

// incident is six dead letters, of which each selector picks others.
func incident() []amqp.Publishing {
	now := time.Now()
	letter := func(id, queue, reason, key string, age time.Duration, body string, headers amqp.Table) amqp.Publishing {
		headers[facts.DeathsHeader] = []any{amqp.Table{
			"queue": queue, "reason": reason, "count": int64(1), "time": now.Add(-age), "exchange": "orders", "routing-keys": []any{key},
		}}
		return amqp.Publishing{MessageId: id, Body: []byte(body), Headers: headers}
	}
	return []amqp.Publishing{
		letter("a", "work", "rejected", "order.paid.eu", 50*time.Hour, `{"order":4711}`, amqp.Table{"order": int32(4711), "tenant": "a=b,c"}),
		letter("b", "work", "expired", "order.paid.us", 3*time.Hour, `{"order":47110}`, amqp.Table{"order": "47110", "tenant": []byte("café")}),
		letter("c", "mail", "rejected", "order.paid", time.Hour, "\xff\x00", amqp.Table{"order": "4711", "test": true}),
		letter("d", "mail", "maxlen", "invoice.sent", time.Minute, "", amqp.Table{"order": amqp.Table{"id": "4711"}}),
		letter("e", "work", "rejected", "", 0, "4711", amqp.Table{"tenant": ""}),
		{MessageId: "f", Body: []byte("no history")},
	}
}

func TestEachCommandSelectsAlike(t *testing.T) {
	twoHoursAgo := time.Now().Add(-2 * time.Hour).In(time.FixedZone("", 5*3600)).Format(time.RFC3339)
	selections := []struct {
		flags []string
		want  string
	}{
		{[]string{"--key", "order.paid.*"}, "ab"},
		{[]string{"--key", "order.#", "--key", "*.sent"}, "abcd"},
		{[]string{"--header", "order=4711"}, "ac"},
		{[]string{"--header", "order=4711", "--header", "test=true"}, "c"},
		{[]string{"--header", "tenant=a=b,c", "--header", "tenant=café"}, "ab"},
		{[]string{"--header", "tenant="}, "e"},
		{[]string{"--body", `"order":4711}`}, "a"},
		{[]string{"--body", "4711", "--reason", "rejected", "--from", "work"}, "ae"},
		{[]string{"--message-id", "f", "--message-id", "b"}, "bf"},
		{[]string{"--since", "2h"}, "cde"},
		{[]string{"--until", twoHoursAgo}, "ab"},
		{[]string{"--since", "2d", "--until", "30m"}, "bc"},
		{[]string{"--body", "nowhere"}, ""},
	}
	onEachBroker(t, "queues: {dead: {}, work: {}}", func(s *stage) {
		for i, selection := range selections {
			picked := strings.Split(selection.want, "")
			left := slices.DeleteFunc(idsOf(incident()), func(id string) bool { return slices.Contains(picked, id) })
			s.publish("", "dead", incident()...)
			stdout, _ := s.run(0, append([]string{"peek", "dead", "--all", "-o", "json"}, selection.flags...)...)
			equal(s, fmt.Sprint("peek ", selection.flags), strings.Join(shownIDs(stdout), ""), selection.want)

			removal := [][]string{
				{"replay", "--to", "work"}, {"archive", "--out", "a.jsonl"}, {"discard", "--allow-data-loss", "dead"},
			}[i%3]
			s.run(0, slices.Concat(removal, []string{"dead", "--yes"}, selection.flags)...)
			equal(s, fmt.Sprint(removal[0], selection.flags), s.drain("dead", len(left)), left)
		}
	})
}

// identified is the part of a peeked or an archived message that names it.
type identified struct {
	Properties struct {
		ID string `json:"message_id"`
	}
}

func shownIDs(peeked string) (ids []string) {
	for _, message := range decode[struct{ Messages []identified }](peeked).Messages {
		ids = append(ids, message.Properties.ID)
	}
	return ids
}

func TestPeekShowsHeadersAndSaysWhatItMissed(t *testing.T) {
	onEachBroker(t, "queues: {dead: {}}", func(s *stage) {
		s.publish("", "dead", incident()...)
		stdout, stderr := s.run(0, "peek", "dead", "--limit", "2", "--header", "order=4711")
		contains(s, stdout, "Read 2 of 6", "header: order=4711", "header: tenant=a=b,c")
		contains(s, stderr, "--all searches the whole queue")
		stdout, _ = s.run(0, "peek", "dead", "--all", "--limit", "1")
		contains(s, stdout, "Read 6 of 6", "invoice.sent", "and 5 more")
	})
}

func TestGroupsOfKeysThatAllDifferAreBounded(t *testing.T) {
	var groups grouping
	for i := range maxGroups + 500 {
		groups.add(history{Origin: Origin{simulate.Rejected, "work", fmt.Sprint("order.", i)}})
	}
	sorted := groups.sorted()
	equal(t, "groups", len(sorted), maxGroups+1)
	equal(t, "the rest", sorted[0], Group{Origin: Origin{simulate.Rejected, "work", "#"}, Count: 500})
}
