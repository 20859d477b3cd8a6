package apply_test

import (
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/apply"
)

func TestAPolicyIsSuggestedOnlyWhereOneWouldWork(t *testing.T) {
	for _, c := range []struct {
		before, after string
		want          bool
	}{
		{"", "message_ttl: 1m", true},
		{"message_ttl: 2m", "message_ttl: 1m", true},
		{"message_ttl: 1m", "message_ttl: 2m", false},
		{"message_ttl: 1m", "", false},
		{"", "dead_letter: {exchange: a}", true},
		{"dead_letter: {exchange: a}", "dead_letter: {exchange: b}", false},
		{"overflow: drop-head", "overflow: reject-publish", false},
		{"type: quorum, overflow: drop-head", "type: quorum, overflow: reject-publish", true},
		{"", "max_priority: 5", false},
		{"", "type: quorum, message_ttl: 1m", false},
	} {
		plan := apply.Diff(parse(t, "queues: {q: {"+c.before+"}}"), parse(t, "queues: {q: {"+c.after+"}}"))
		if message := plan.Changes[0].Hazards[0].Message; strings.Contains(message, "a policy could") != c.want {
			t.Errorf("{%s} to {%s}: %s", c.before, c.after, message)
		}
	}
}

func TestEitherSpellingOfUnlimitedDeliveriesSatisfiesVersion4(t *testing.T) {
	for _, c := range []struct {
		version, limit string
		changes        int
	}{{"4.2", "-1", 0}, {"4.2", "2147483647", 0}, {"4.2", "20", 1}, {"3.13", "2147483647", 0}, {"3.13", "-1", 1}} {
		head := "rabbitmq: '" + c.version + "'\nqueues: {q: {type: quorum, "
		plan := apply.Diff(parse(t, head+"arguments: {x-delivery-limit: "+c.limit+"}}}"), parse(t, head+"delivery_limit: unlimited}}"))
		if len(plan.Changes) != c.changes {
			t.Errorf("%s on %s: %v", c.limit, c.version, changes(plan))
		}
	}
}
