package apply_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// issuer signs OAuth 2 tokens with a static key.
type issuer struct{ key *rsa.PrivateKey }

func newIssuer(s site) (i issuer, configuration string) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	s.must(err)
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	s.must(err)
	path := s.writeFile("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})))
	return issuer{key}, `
auth_backends.1 = internal
auth_backends.2 = rabbit_auth_backend_oauth2
auth_oauth2.resource_server_id = rabbitmq
auth_oauth2.default_key = static
auth_oauth2.signing_keys.static = ` + path + "\n"
}

// administrator returns a connection whose token expires after that time.
func (i issuer) administrator(s site, lifetime time.Duration) apply.Connection {
	token, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{
		"sub": "pipeline", "aud": "rabbitmq", "exp": time.Now().Add(lifetime).Unix(),
		"scope": "rabbitmq.tag:administrator rabbitmq.configure:*/* rabbitmq.write:*/* rabbitmq.read:*/*",
	}).SignedString(i.key)
	s.must(err)
	withoutLogin := strings.NewReplacer(s.broker.Username+":"+s.broker.Password+"@", "")
	return apply.Connection{URL: withoutLogin.Replace(s.broker.URL), AMQPURL: withoutLogin.Replace(s.broker.AMQPURL), Token: token}
}

// TestOnANodeOfItsOwn has the tests that need a broker which is set up otherwise, or that disturb all of one.
// They share a node, as one takes seconds to start.
func TestOnANodeOfItsOwn(t *testing.T) {
	onBrokers(t, func(shared site) {
		tokens, configuration := newIssuer(shared)
		// It lacks the Prometheus plugin too, which on 3.13.7 brings federation with it.
		node := shared.broker.OwnNodeWith(shared, configuration, []string{"rabbitmq_auth_backend_oauth2"})
		shared.must(node.AwaitListed(shared.Context()))
		run := func(name string, test func(s site)) {
			shared.Run(name, func(t *testing.T) { test(site{t, node.Broker, node.Vhost(t)}) })
		}
		run("a token logs in on both protocols", func(s site) { testToken(s, tokens) })
		run("the last administrator stays", func(s site) { testLastAdministrator(s, tokens) })
		run("a missing plugin is found first", testMissingPlugins)
		shared.must(node.EnablePlugins(shared.Context(), testbroker.LinkPlugins()...))
		run("links join two nodes", func(s site) { testTwoNodes(s, site{s.T, shared.broker, shared.vhost}) })
		run("links elsewhere restart", testRestartsElsewhere)
	})
}

func testToken(s site, tokens issuer) {
	s.vhost = s.broker.VhostName(s)
	valid := tokens.administrator(s, time.Hour)
	_, err := apply.Apply(s.Context(), valid, s.file("queues: {work: {}}"), apply.Options{})
	s.must(err)
	s.broker.API(s, http.MethodPut, testbroker.Path("permissions", s.vhost, s.broker.Username), testbroker.FullAccess(s.vhost), nil)
	s.publish("work", 3)

	// A migration moves its messages over AMQP.
	valid.Token, valid.TokenFile = "", s.writeFile("token", valid.Token+"\n")
	_, err = apply.Apply(s.Context(), valid, s.file("queues: {work: {message_ttl: 1h}}"), apply.Options{Allow: apply.Allowances{Migrate: true, DisconnectClients: true}})
	s.must(err)
	s.expectDepth("work", 3)

	expired := tokens.administrator(s, -time.Hour)
	_, err = apply.NewPlan(s.Context(), expired, s.file(""), apply.PlanOptions{})
	expectError(s, err, "has not expired")
	if strings.Contains(err.Error(), expired.Token) {
		s.Error("the error holds the token")
	}
}

func testLastAdministrator(s site, tokens issuer) {
	connection := tokens.administrator(s, time.Hour)
	for others, blocks := range map[string]bool{"": true, "next: {tags: [administrator]}": true, "next: {tags: [administrator], password: secret}": false} {
		plan, err := apply.NewPlan(s.Context(), connection, s.file(forUser(s.broker.Username, "users: {USER: {tags: []}, "+others+"}")), apply.PlanOptions{})
		s.must(err)
		if found := hazards(plan, "last-administrator"); len(found) > 0 != blocks {
			s.Errorf("with %q the hazards are %q", others, found)
		}
	}
}

func testMissingPlugins(s site) {
	policymaker := s.through(s.broker.User(s, "policymaker", testbroker.FullAccess(s.vhost)))
	for link, plugin := range map[string]string{
		"shovels: {relay: {from: {queue: first}, to: {queue: inbox}}}":                         "rabbitmq_shovel",
		"upstreams: {own: {vhost: /}}":                                                         "rabbitmq_federation",
		"policies: {federate: {pattern: ^first$, definition: {federation-upstream-set: all}}}": "rabbitmq_federation",
	} {
		file, advice := "queues: {first: {}}\n"+link, "rabbitmq-plugins enable "+plugin
		// A node names its plugins only with its first statistics.
		testbroker.Eventually(s, "the plan is sure", func() bool { return len(s.plan(file).Blockers(apply.Allowances{})) > 0 })
		s.expectBlocked(file, "plugin-missing", advice)
		// This account cannot tell by reading.
		_, err := policymaker.try(file, apply.Options{})
		expectError(s, err, advice)
		expect(s, "nothing was made", changes(s.plan("queues: {first: {}}")), "create queue first")
	}
}

func testTwoNodes(s, other site) {
	other.apply("exchanges: {events: {type: topic}}\nqueues: {returns: {}}")
	uri := other.amqpURLOf(other.broker.Username, other.broker.Password)
	s.apply(s.federated("uri: '"+uri+"'") + "\nshovels: {back: {from: {exchange: amq.direct, key: k}, to: {uri: '" + uri + "', queue: returns}}}")
	other.awaitFlow("events", s, "inbox")
	s.awaitFlow("amq.direct", other, "returns")
}

func testRestartsElsewhere(s site) {
	origin, bystander := s.neighbour(), s.neighbour()
	bystander.apply(bystander.federated("vhost: " + origin.vhost))
	origin.awaitFlow("events", bystander, "inbox")
	upstream := func(name string) string { return fmt.Sprintf("upstreams: {%s: {vhost: %s}}\n", name, origin.vhost) }

	s.apply(upstream("own"))
	s.expectRefusal(upstream(bystander.vhost), apply.Allowances{}, "--allow-data-loss events")
	withSet := upstream("own") + "upstream_sets: {both: [own]}"
	s.expectRefusal(withSet, apply.Allowances{}, "--allow-data-loss events")
	s.applyWith(withSet, apply.Allowances{DataLoss: []string{"events"}})
	s.applyWith("prune: {only: ['*'], kinds: [upstream, upstream_set]}", apply.Allowances{DataLoss: []string{"events"}})
}
