package simulate

import (
	"slices"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/flow"
	"github.com/rmqtopo/rmqtopo/topology"
)

func resolveText(t *testing.T, text string) *topology.Resolved {
	t.Helper()
	parsed, err := topology.Parse("test.yaml", []byte(text), topology.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return topology.Resolve(parsed.Vhosts[0])
}

func TestRolesAndTheirReasons(t *testing.T) {
	v := New(resolveText(t, `
exchanges: {in: {type: topic, alternate_exchange: rest}, rest: {type: fanout}}
queues:
  orders: {dead_letter: {queue: orders.retry}, bindings: [{exchange: in, key: order}]}
  orders.retry: {message_ttl: 1m, dead_letter: {queue: orders}}
  mail: {consumed: true, dead_letter: {queue: mail.left}, bindings: [{exchange: in, key: mail}]}
  mail.left: {}
  later: {message_ttl: 1m, dead_letter: {queue: due}, bindings: [{exchange: in, key: later}]}
  due: {}
  unmatched: {bindings: [{exchange: rest}]}
  audit: {alert: {max_messages: 1}}
`)).newSurveyor()
	v.findLoops()
	v.findRoles()
	for name, want := range map[string]flow.Role{
		"orders":       {Kind: flow.Work, Reason: flow.NoOtherSign},
		"orders.retry": {Kind: flow.Wait, Reason: flow.NameAndSettings},
		"mail":         {Kind: flow.Work, Reason: flow.StatedConsumed},
		"mail.left":    {Kind: flow.DeadLetters, Reason: flow.FedByFailures},
		"later":        {Kind: flow.Wait, Reason: flow.SettingsAlone},
		"due":          {Kind: flow.DeadLetters, Reason: flow.MayFollowDelay},
		"unmatched":    {Kind: flow.UnroutableMessages, Reason: flow.BehindAlternate},
		"audit":        {Kind: flow.DeadLetters, Reason: flow.HasAlert},
	} {
		if got := v.roles[v.Queue(name)]; got != want {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
}

func TestSayingThatNobodyConsumesFailedMessagesHidesNoQueue(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"named for dead letters": {
			"queues: {orders: {message_ttl: 1m, dead_letter: {queue: orders.dead}}, orders.dead: {message_ttl: 7d, dead_letter: {queue: archive}, NOTE}, archive: {}}",
			[]string{"orders.dead", "archive"},
		},
		"fed by a work queue with a TTL": {
			"queues: {orders: {message_ttl: 1m, dead_letter: {queue: kept}}, kept: {message_ttl: 7d, dead_letter: {queue: archive}, NOTE}, archive: {}}",
			[]string{"archive"},
		},
		"fed by rejections": {
			"queues: {orders: {dead_letter: {queue: kept}}, kept: {max_length: 9, dead_letter: {queue: archive}, NOTE}, archive: {}}",
			[]string{"kept", "archive"},
		},
		"fed by rejections, with a TTL": {
			"queues: {orders: {dead_letter: {queue: kept}}, kept: {message_ttl: 7d, dead_letter: {queue: archive}, NOTE}, archive: {}}",
			[]string{"archive"},
		},
		"behind an alternate": {
			`exchanges: {in: {type: topic, alternate_exchange: rest}, rest: {type: fanout}}
queues: {unmatched: {message_ttl: 7d, dead_letter: {queue: archive}, bindings: [{exchange: rest}], NOTE}, archive: {}}`,
			[]string{"unmatched", "archive"},
		},
	} {
		for _, note := range []string{"durable: true", "consumed: false"} {
			var got []string
			for _, catcher := range Catchers(resolveText(t, strings.Replace(c.text, "NOTE", note, 1))) {
				got = append(got, catcher.Queue)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("%s, with %s: %v are watched, want %v", name, note, got, c.want)
			}
		}
	}
}
