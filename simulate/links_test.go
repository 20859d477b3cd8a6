package simulate_test

import (
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// resolveFirst gives the first vhost of the documents, with the others as its peers.
func resolveFirst(t *testing.T, text string) *topology.Resolved {
	t.Helper()
	loaded, err := topology.Parse("test.yaml", []byte(text), topology.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return loaded.Resolve()[0]
}

// runningFederation is what a broker lists in a vhost whose amq.topic is federated to the one in vhost hub.
const runningFederation = `
exchanges:
  'federation: amq.topic -> rabbit@host:hub:amq.topic A':
    {type: x-federation-upstream, internal: true, bindings: [{exchange: amq.topic, key: a.*}]}
queues:
  'federation: amq.topic -> rabbit@host:hub:amq.topic':
    bindings: [{exchange: 'federation: amq.topic -> rabbit@host:hub:amq.topic A'}]
`

func federatedFrom(vhost, upstream, options string) string {
	return "\n---\nvhost: " + vhost + "\nqueues: {in-" + vhost + ": {bindings: [{exchange: amq.topic, key: a.*}]}}\n" +
		"upstreams: {up: {vhost: " + upstream + ", options: {" + options + "}}}\npolicies: {p: {pattern: amq.topic, definition: {federation-upstream: up}}}\n"
}

// The differential test has the cases that end, and in one way only.
func TestRunAcrossLinks(t *testing.T) {
	const (
		toTopic = "publish: {exchange: amq.topic, key: a.b}"
		intoIn  = "shovels: {s: {from: {queue: q}, to: {queue: in}, options: {%}}}\n"
		full    = "in: {max_length: 1, overflow: reject-publish}"
		asApp   = "users: {app: {}}\nqueues: {q: {}}\npermissions: {app: {write: ^q$|topic, topics: {amq.topic: {write: '^{username}\\.'}}}}\n"
	)
	for _, c := range []struct {
		name, home, scenario, others, summary string
		// has is a piece of the trace's JSON.
		has string
	}{
		{
			name: "a shovel loses a key that is not bound", scenario: toQ,
			home:    "queues: {q: {}}\nshovels: {s: {from: {queue: q}, to: {exchange: amq.direct}}}\n",
			summary: "The message is lost because shovel s sends it to amq.direct, from where it reaches no queue.", has: `"link":"shovel s"`,
		},
		{
			name: "another broker", scenario: toQ,
			home:    "queues: {q: {}}\nshovels: {s: {from: {queue: q}, to: {uri: 'amqps://u:hunter2@eu.example.com/v', queue: in}}}\n",
			summary: "The message leaves for queue in at amqps://eu.example.com/v.", has: `"left":[{"vhost":"/","link":"shovel s"`,
		},
		{
			name: "a loop", scenario: toQ,
			home:    "queues: {q: {}}\nshovels: {s: {from: {queue: q}, to: {queue: q}}}\n",
			summary: "The message is in an endless loop, q -> q, with no delay.", has: `"loops":[{`,
		},
		{
			name: "a full destination uses up a quorum source's deliveries", scenario: toQ + ", full: [in]",
			home:    "queues: {q: {type: quorum}, " + full + "}\n" + strings.Replace(intoIn, "%", "", 1),
			summary: "The message is lost because it exceeds the delivery limit of q, which has no dead-letter exchange.", has: `"reason":"delivery_limit"`,
		},
		{
			name: "a classic source keeps it", scenario: toQ + ", full: [in]",
			home:    "queues: {q: {}, " + full + "}\n" + strings.Replace(intoIn, "%", "", 1),
			summary: "The message is in q.", has: `"kind":"put_back"`,
		},
		{
			name: "without confirms nothing keeps it", scenario: toQ + ", full: [in]",
			home:    "queues: {q: {}, " + full + "}\n" + strings.Replace(intoIn, "%", "ack-mode: on-publish", 1),
			summary: "The message is lost because in is full and does not dead-letter it.", has: `"reason":"maxlen"`,
		},
		{
			name: "one hop", scenario: toTopic, others: federatedFrom("hub", "/", "") + federatedFrom("end", "hub", ""),
			summary: "The message is in in-hub (vhost hub).", has: "max-hops is 1",
		},
		{
			name: "two hops", scenario: toTopic, others: federatedFrom("hub", "/", "") + federatedFrom("end", "hub", "max-hops: 2"),
			summary: "The message is in in-end (vhost end) and in-hub (vhost hub).", has: `"kind":"federation"`,
		},
		{
			name: "a running link is followed once", home: runningFederation, scenario: toTopic, others: federatedFrom("hub", "/", ""),
			summary: "The message is in in-hub (vhost hub).", has: `"left":[],`,
		},
		{
			name: "a running link that the input lacks", home: runningFederation, scenario: toTopic,
			summary: "The message leaves for an exchange that is federated elsewhere.", has: `"uncertain":[]`,
		},
		{
			name: "queue federation", scenario: toQ,
			home:    "queues: {q: {}}\n",
			others:  "---\nvhost: hub\nqueues: {q: {}}\nupstreams: {up: {vhost: /}}\npolicies: {p: {pattern: q, definition: {federation-upstream: up}}}",
			summary: "The message is in q, as far as can be known offline.", has: `"uncertain":[{"kind":"link"`,
		},
		{
			name: "a queue's name grants no publish", home: asApp, scenario: `publish: {exchange: "", key: q, user: app}`,
			summary: "The publish is refused: user app may write to '^q$|topic', which does not match amq.default, so the broker closes the channel.", has: "does not match amq.default",
		},
		{
			name: "a topic permission", home: asApp, scenario: "publish: {exchange: amq.topic, key: other.x, user: app}",
			summary: "The publish is refused: the topic permission of user app on amq.topic is '^{username}\\.', which does not match key other.x, so the broker closes the channel.", has: `"publish":"refused"`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			home := resolveFirst(t, c.home+"tests: [{name: t, "+c.scenario+", expect: {publish: accepted}}]\n"+c.others)
			trace, err := simulate.New(home).Run(home.Vhost.Tests[0].Scenario)
			if err != nil {
				t.Fatal(err)
			}
			if trace.Summary != c.summary {
				t.Errorf("summary\n got %s\nwant %s", trace.Summary, c.summary)
			}
			if text := compactJSON(t, trace); !strings.Contains(text, c.has) || strings.Contains(text, "hunter2") {
				t.Errorf("want %s and no password in %s", c.has, text)
			}
		})
	}
}
