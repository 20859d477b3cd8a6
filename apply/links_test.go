package apply_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// neighbour is another vhost of the same broker.
func (s site) neighbour() site { return site{s.T, s.broker, s.broker.Vhost(s)} }

func (s site) awaitDepth(queue string, want int) {
	s.Helper()
	channel := s.broker.Channel(s, s.vhost)
	testbroker.Eventually(s, fmt.Sprintf("%s holds %d messages", queue, want), func() bool {
		state, err := channel.QueueDeclarePassive(queue, false, false, false, false, nil)
		s.must(err)
		return state.Messages == want
	})
}

// awaitFlow publishes until a message gets to the queue, since a link binds some time after it runs.
func (s site) awaitFlow(exchange string, to site, queue string) {
	s.Helper()
	source, destination := s.broker.Channel(s, s.vhost), to.broker.Channel(s, to.vhost)
	testbroker.Eventually(s, "a message crosses to "+queue, func() bool {
		s.must(source.Publish(exchange, "k", false, false, amqp.Publishing{}))
		_, found, err := destination.Get(queue, true)
		s.must(err)
		return found
	})
}

// federated names its upstream after the vhost, as the broker confuses those of one name.
func (s site) federated(upstream string) string {
	return fmt.Sprintf(`
exchanges: {events: {type: topic}}
queues: {inbox: {bindings: [{exchange: events, key: k}]}}
upstreams: {%[1]s: {%[2]s}}
policies: {federate: {pattern: ^events$, apply_to: exchanges, definition: {federation-upstream: %[1]s}}}`, s.vhost, upstream)
}

func TestAShovelMovesMessagesOnceApplied(t *testing.T) {
	onBrokers(t, func(s site) {
		hub := s.neighbour()
		hub.apply("queues: {inbox: {}}")
		s.apply("queues: {outbox: {}}")
		s.publish("outbox", 3)
		file := "queues: {outbox: {}}\nshovels: {'a/b %': {from: {queue: outbox}, to: {vhost: " + hub.vhost + ", queue: inbox}}}"
		expect(s, "hazards", hazards(s.apply(file).Plan, "shovel-drains"), "a/b % shovel-drains")
		hub.awaitDepth("inbox", 3)

		changed := strings.Replace(file, "inbox}", "inbox}, options: {reconnect-delay: 1}", 1)
		expect(s, "hazards", hazards(s.apply(changed).Plan, "shovel-stops"), "a/b % shovel-stops")
		s.publish("outbox", 1)
		hub.awaitDepth("inbox", 4)
	})
}

func TestAShovelThatHoldsTheOnlyCopyStopsOnlyByName(t *testing.T) {
	for name, shovel := range map[string]string{
		"from an exchange": "from: {exchange: amq.fanout, key: k}, to: {queue: inbox}",
		"without confirms": "from: {queue: outbox}, to: {queue: inbox}, options: {ack-mode: no-ack}",
	} {
		t.Run(name, func(t *testing.T) {
			onBrokers(t, func(s site) {
				const queues = "queues: {outbox: {}, inbox: {}, other: {}}\n"
				file := queues + "shovels: {relay: {" + shovel + "}}"
				s.apply(file)
				pruned := queues + "prune: {only: [relay], kinds: [shovel]}"
				s.expectRefusal(strings.Replace(file, "queue: inbox", "queue: other", 1), apply.Allowances{}, "--allow-data-loss relay")
				s.expectRefusal(pruned, apply.Allowances{}, "--allow-data-loss relay")
				s.applyWith(pruned, apply.Allowances{DataLoss: []string{"relay"}})
			})
		})
	}
}

func TestFederationFlowsOnceAppliedAndStopsOnlyByName(t *testing.T) {
	onBrokers(t, func(s site) {
		origin := s.neighbour()
		origin.apply("exchanges: {events: {type: topic}}")
		file := s.federated("vhost: " + origin.vhost)
		s.apply(file)
		origin.awaitFlow("events", s, "inbox")

		keeping := s.federated("vhost: " + origin.vhost + ", options: {resource-cleanup-mode: never}")
		s.expectRefusal(keeping, apply.Allowances{}, "--allow-data-loss events")
		s.applyWith(keeping, apply.Allowances{DataLoss: []string{"events"}})
		result := s.apply(strings.Replace(keeping, "never", "never, max-hops: 2", 1))
		expect(s, "hazards", hazards(result.Plan, "federation-restarts"), s.vhost+" federation-restarts")
		origin.awaitFlow("events", s, "inbox")
	})
}

func TestALinkThatCannotRunFailsTheApply(t *testing.T) {
	const secret = "wr0ng-secret"
	for name, file := range map[string]func(s site, uri string) string{
		"shovel": func(_ site, uri string) string {
			return "queues: {outbox: {}}\nshovels: {relay: {from: {queue: outbox}, to: {uri: '" + uri + "', queue: inbox}}}"
		},
		"upstream": func(s site, uri string) string { return s.federated("uri: '" + uri + "'") },
	} {
		t.Run(name, func(t *testing.T) {
			onBrokers(t, func(s site) {
				result, err := s.try(file(s, s.neighbour().amqpURLOf("nobody", secret)), apply.Options{})
				expectError(s, err, name, "is not running")
				if len(result.Failed) != 1 || strings.Contains(fmt.Sprint(err, result.Failed), secret) {
					s.Errorf("failed: %v, with error %v", result.Failed, err)
				}
			})
		})
	}
}

func TestALinkKeepsTheCredentialsThatTheFileLeavesOut(t *testing.T) {
	onBrokers(t, func(s site) {
		user := s.broker.User(s, "", testbroker.FullAccess(s.vhost))
		uri := s.amqpURLOf(user.Username, user.Password)
		shovel := func(to, options string) string {
			return "queues: {outbox: {}, inbox: {}}\nshovels: {relay: {from: {queue: outbox}, to: {" + to + ", queue: inbox}, options: {" + options + "}}}"
		}
		saved := s.save(shovel("uri_file: '"+s.writeFile("uri", uri+"\n")+"'", ""))
		_, err := s.applySaved(saved, apply.Allowances{})
		s.must(err)

		bare := "uri: '" + strings.Replace(uri, user.Username+":"+user.Password+"@", "", 1) + "'"
		expect(s, "without credentials", changes(s.plan(shovel(bare, ""))))
		moved := strings.Replace(bare, "amqp://", "amqps://", 1)
		expect(s, "at another place", hazards(s.plan(shovel(moved, "")), "credentials-dropped"), "relay credentials-dropped")
		changed := s.save(shovel(strings.TrimSuffix(bare, "'")+"?heartbeat=10'", "reconnect-delay: 1"))
		_, err = s.applySaved(changed, apply.Allowances{})
		s.must(err)
		var stored struct {
			Value struct {
				URI string `json:"dest-uri"`
			}
		}
		s.broker.API(s, http.MethodGet, testbroker.Path("parameters", "shovel", s.vhost, "relay"), nil, &stored)
		if stored.Value.URI != uri+"?heartbeat=10" {
			s.Error("the shovel has lost its credentials")
		}
		if both := saved + changed; strings.Contains(both, user.Password) || strings.Contains(both, user.Username) {
			s.Errorf("a plan holds credentials:\n%s", both)
		}
	})
}

func TestALinkToAMissingEndStopsThePlan(t *testing.T) {
	onBrokers(t, func(s site) {
		for to, want := range map[string]string{
			"vhost: " + s.vhost + "-missing, queue: inbox":          "vhost " + s.vhost + "-missing is neither",
			"vhost: " + s.neighbour().vhost + ", exchange: missing": "exchange missing in vhost",
		} {
			_, err := s.try("queues: {outbox: {}}\nshovels: {relay: {from: {queue: outbox}, to: {"+to+"}}}", apply.Options{})
			expectError(s, err, "test.yaml:3", want)
		}
	})
}

func TestAShovelMovesABacklogToWhereItIsDroppedOnlyByName(t *testing.T) {
	for name, c := range map[string]struct {
		source, inbox, to string
		blocks            bool
	}{
		"too short":            {inbox: "max_length: 2", to: "queue: inbox", blocks: true},
		"long enough":          {inbox: "max_length: 3", to: "queue: inbox"},
		"dead-letters":         {inbox: "max_length: 2, dead_letter: {queue: dead}", to: "queue: inbox"},
		"refuses, and waits":   {inbox: "max_length: 2, overflow: reject-publish", to: "queue: inbox"},
		"refuses, and is lost": {source: "type: quorum, delivery_limit: 1", inbox: "max_length: 2, overflow: reject-publish", to: "queue: inbox", blocks: true},
		"expires":              {inbox: "message_ttl: 1h", to: "queue: inbox", blocks: true},
		"unbound key":          {inbox: "bindings: [{exchange: amq.direct, key: a}]", to: "exchange: amq.direct, key: b", blocks: true},
		"bound and too short":  {inbox: "max_length: 2, bindings: [{exchange: amq.direct, key: a}]", to: "exchange: amq.direct, key: a", blocks: true},
		"bound":                {inbox: "bindings: [{exchange: amq.direct, key: a}]", to: "exchange: amq.direct, key: a"},
	} {
		t.Run(name, func(t *testing.T) {
			onBrokers(t, func(s site) {
				origin := s.neighbour()
				origin.apply("queues: {outbox: {" + c.source + "}}")
				origin.publish("outbox", 3)
				file := "queues: {dead: {}, inbox: {" + c.inbox + "}}\nshovels: {relay: {from: {vhost: " + origin.vhost + ", queue: outbox}, to: {" + c.to + "}}}"
				if c.blocks {
					s.expectRefusal(file, apply.Allowances{}, "--allow-data-loss outbox")
					origin.expectDepth("outbox", 3)
				} else {
					expect(s, "hazards", hazards(s.plan(file), "shovel-drains"), "relay shovel-drains")
				}
			})
		})
	}
}

func TestASavedPlanJudgesAShovelsDestinationAfresh(t *testing.T) {
	onBrokers(t, func(s site) {
		hub := s.neighbour()
		hub.apply("queues: {ledger: {bindings: [{exchange: amq.direct, key: k}]}}")
		s.apply("queues: {outbox: {}}")
		s.publish("outbox", 3)
		saved := s.save("queues: {outbox: {}}\nshovels: {relay: {from: {queue: outbox}, to: {vhost: " + hub.vhost + ", exchange: amq.direct, key: k}}}")
		s.broker.API(s, http.MethodDelete, testbroker.Path("queues", hub.vhost, "ledger"), nil, nil)
		_, err := s.applySaved(saved, apply.Allowances{})
		expectError(s, err, "--allow-data-loss outbox")
		s.expectDepth("outbox", 3)
	})
}

func TestTheUserOfAShovelThatHoldsTheOnlyCopyIsCutOffOnlyByName(t *testing.T) {
	onBrokers(t, func(s site) {
		user := s.userName("")
		shovel := "queues: {inbox: {}}\nshovels: {relay: {from: {uri: '" + s.amqpURLOf(user, "secret") + "', exchange: amq.fanout, key: k}, to: {queue: inbox}}}\n"
		s.apply(forUser(user, shovel+"users: {USER: {password: secret}}\npermissions: {USER: {configure: .*, write: .*, read: .*}}"))
		for _, file := range []string{"permissions: {USER: {}}", "prune: {only: [USER], kinds: [user, permission]}"} {
			// The broker lists a connection some time after it is made.
			testbroker.Eventually(s, "the shovel is found", func() bool {
				return slices.Contains(hazards(s.plan(forUser(user, shovel+file)), "shovel-stops"), user+" shovel-stops --allow-data-loss relay")
			})
		}
	})
}
