package simulate_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

func TestCatchers(t *testing.T) {
	vhost := parse(t, "4.2", `
exchanges:
  orders: {type: topic, alternate_exchange: unrouted}
  unrouted: {type: fanout}
  dlx: {type: topic}
queues:
  billing: {dead_letter: {exchange: dlx}, bindings: [{exchange: orders, key: order.*}]}
  shipping: {message_ttl: 1h, dead_letter: {exchange: dlx}, bindings: [{exchange: orders, key: parcel.*}]}
  failures: {bindings: [{exchange: dlx, key: "#"}]}
  parcel-failures: {bindings: [{exchange: dlx, key: parcel.*}]}
  audit: {bindings: [{exchange: dlx, key: "#"}, {exchange: orders, key: order.*}]}
  strays: {bindings: [{exchange: unrouted}]}
  retried: {dead_letter: {queue: hold}}
  hold: {message_ttl: 5s, dead_letter: {queue: retried}}
  later: {message_ttl: 5s, consumed: false, dead_letter: {queue: reminders}}
  reminders: {}
  set-aside: {alert: {max_messages: 1}}
`)
	want := []simulate.Catcher{
		{Queue: "failures", DeadLetters: true, FromQueues: []string{"billing", "shipping"}},
		{Queue: "parcel-failures", DeadLetters: true, FromQueues: []string{"shipping"}},
		{Queue: "strays", Unroutable: true, FromExchanges: []string{"orders"}},
		{Queue: "set-aside", DeadLetters: true},
	}
	if difference := cmp.Diff(want, simulate.Catchers(topology.Resolve(vhost))); difference != "" {
		t.Error(difference)
	}
}
