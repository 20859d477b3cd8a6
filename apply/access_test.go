package apply_test

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/facts/password"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

// userName gives a name that no other test has, and deletes that user afterwards.
func (s site) userName(suffix string) string {
	name := s.vhost + suffix
	s.Cleanup(func() { s.broker.API(s, http.MethodDelete, testbroker.Path("users", name), nil, nil) })
	return name
}

// forUser puts the user's name in the place of each USER.
func forUser(user, text string) string { return strings.ReplaceAll(text, "USER", "'"+user+"'") }

func (s site) amqpURLOf(user, secret string) string {
	address, err := url.Parse(s.broker.AMQPURL)
	s.must(err)
	address.User = url.UserPassword(user, secret)
	return address.String() + "/" + s.vhost
}

// logIn returns nil if the broker refuses.
func (s site) logIn(user, secret string) *amqp.Connection {
	connection, err := amqp.Dial(s.amqpURLOf(user, secret))
	if err != nil {
		return nil
	}
	s.Cleanup(func() { _ = connection.Close() })
	return connection
}

func (s site) expectLogin(user, secret string, want bool) {
	s.Helper()
	connection := s.logIn(user, secret)
	if got := connection != nil; got != want {
		s.Errorf("logging in with %q: %t, want %t", secret, got, want)
	}
	if connection != nil {
		s.must(connection.Close())
	}
}

func (s site) writeFile(name, content string) string {
	path := filepath.Join(s.TempDir(), name)
	s.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

const team = `
vhost: {name: team, limits: {max_connections: 50, max_queues: 10}}
exchanges: {events: {type: topic}}
queues: {work: {bindings: [{exchange: events, key: "#"}]}, away: {}}
users: {USER: {tags: [management], password: first-secret, limits: {max_channels: 7}}}
permissions: {USER: {write: ^events$, read: ^work$, topics: {events: {write: '^invoice\.'}}}}`

func TestAccessConverges(t *testing.T) {
	onBrokers(t, func(s site) {
		s.vhost = s.broker.VhostName(s)
		user := s.userName(" a/b%é")
		file := forUser(user, team)
		s.apply(file)
		s.expectLogin(user, "first-secret", true)

		changed := strings.NewReplacer("first-secret", "second-secret", "max_queues: 10", "max_queues: 11", "max_channels: 7", "max_channels: -1",
			"^work$", "^work", `^invoice\.`, "^invoice").Replace(file)
		if result := s.apply(changed); len(result.Changes) != 5 {
			s.Errorf("changes are %q, want one for each of five edits", changes(result.Plan))
		}
		s.expectLogin(user, "first-secret", false)
		s.expectLogin(user, "second-secret", true)
	})
}

func TestAUserKeepsItsPasswordUnlessTheFileGivesOne(t *testing.T) {
	onBrokers(t, func(s site) {
		user := s.userName("")
		withUser := func(fields string) string {
			return forUser(user, "users: {USER: {"+fields+"}}\npermissions: {USER: {}}")
		}
		s.apply(withUser("password: pässword"))
		expect(s, "no password", changes(s.plan(withUser(""))))
		s.apply(withUser("tags: [monitoring, custom]"))
		s.expectLogin(user, "pässword", true)

		s.apply(withUser("password_hash: '" + password.Hash("hashed") + "'"))
		s.expectLogin(user, "hashed", true)
		expect(s, "the hash's password", changes(s.plan(withUser("password: hashed"))))

		s.apply(withUser("password_hash: ''"))
		s.expectLogin(user, "hashed", false)
	})
}

func TestASavedPlanFindsItsSecretsAgain(t *testing.T) {
	onBrokers(t, func(s site) {
		user, secretFile := s.userName(""), s.writeFile("password", "from-a-file\n")
		file := forUser(user, "users: {USER: {password_file: '"+secretFile+"'}}\npermissions: {USER: {}}")
		saved := s.save(file)
		if strings.Contains(saved, "from-a-file") {
			s.Errorf("the plan holds the password:\n%s", saved)
		}

		s.must(os.Rename(secretFile, secretFile+".away"))
		_, err := s.applySaved(saved, apply.Allowances{})
		expectError(s, err, "a saved plan holds no secret", "cannot be read")

		s.must(os.Rename(secretFile+".away", secretFile))
		_, err = s.applySaved(saved, apply.Allowances{})
		s.must(err)
		s.expectLogin(user, "from-a-file", true)
		expect(s, "second plan", changes(s.plan(file)))
	})
}

func TestAPlanNamesTheKindsThatItsAccountMayNotRead(t *testing.T) {
	onBrokers(t, func(s site) {
		file := forUser(s.userName(""), team) + "\nshovels: {away: {from: {queue: work}, to: {queue: away}}}"
		s.apply(file)
		for tags, want := range map[string][]string{
			"management":  {"user", "permission", "topic_permission", "limit", "shovel"},
			"policymaker": {"user", "permission", "topic_permission", "limit"},
		} {
			limited := s.through(s.broker.User(s, tags, testbroker.FullAccess(s.vhost)))
			plan := limited.plan(file)
			expect(s, tags+" changes", changes(plan))
			expect(s, tags+" unchecked", kindNames(plan.Unchecked), want...)
			_, err := limited.try(file, apply.Options{})
			expectError(s, err, "may not read", "administrator")
		}
	})
}

func kindNames(kinds []topology.Kind) (names []string) {
	for _, kind := range kinds {
		names = append(names, string(kind))
	}
	return names
}

func TestTheAccountInUseIsNotLockedOut(t *testing.T) {
	onBrokers(t, func(s site) {
		s = s.through(s.broker.User(s, "administrator", testbroker.FullAccess(s.vhost)))
		for _, file := range []string{
			"users: {USER: {tags: [management]}}",
			"users: {USER: {tags: [administrator], password: other}}",
			"users: {USER: {tags: [administrator], password_hash: ''}}",
			"users: {USER: {tags: [administrator], limits: {max_connections: 0}}}",
			"permissions: {USER: {read: '.*'}}",
		} {
			s.expectBlocked(forUser(s.broker.Username, file), "lockout", "the account in use")
		}
		expect(s, "pruning", changes(s.plan("prune: {only: ['"+s.broker.Username+"'], kinds: [user, permission]}")))
	})
}

func TestAPermissionInUseIsRevokedOnlyByName(t *testing.T) {
	onBrokers(t, func(s site) {
		user := s.userName("")
		file := forUser(user, team)
		s.apply(file)
		noWrite, fewerKeys := strings.Replace(file, "write: ^events$, ", "", 1), strings.Replace(file, `^invoice\.`, `^invoice\.paid`, 1)
		publisher := forUser(user, "\npublishers: {app: {exchange: events, key: invoice.sent, user: USER}}")
		flag := "--allow-revoke " + user
		for _, narrower := range []string{noWrite, fewerKeys} {
			expect(s, "unused", hazards(s.plan(narrower), "permission-in-use"))
			s.expectRefusal(narrower+publisher, apply.Allowances{}, flag)
		}

		client := s.logIn(user, "first-secret")
		s.expectRefusal(noWrite, apply.Allowances{}, flag)
		s.expectRefusal(fewerKeys, apply.Allowances{}, flag)
		s.expectRefusal(forUser(user, "prune: {only: [USER], kinds: [user]}"), apply.Allowances{Revoke: []string{"other"}}, flag)
		expect(s, "a new password", hazards(s.plan(strings.Replace(file, "first-", "", 1)), "password-in-use"), user+" password-in-use")
		s.apply(strings.Replace(file, "^events$", ".*", 1))
		s.applyWith(noWrite, apply.Allowances{Revoke: []string{user}})

		channel, err := client.Channel()
		s.must(err)
		closed := channel.NotifyClose(make(chan *amqp.Error, 1))
		s.must(channel.Publish("events", "invoice.sent", false, false, amqp.Publishing{}))
		if refusal := <-closed; refusal.Code != amqp.AccessRefused {
			s.Errorf("the publish ended with %v", refusal)
		}
	})
}

func TestAccessAndLinksArePrunedOnlyWhenTheirKindsAreNamed(t *testing.T) {
	onBrokers(t, func(s site) {
		user := s.userName("")
		s.apply(forUser(user, team) + "\nshovels: {away: {from: {queue: work}, to: {queue: away}}}")
		const kept = "exchanges: {events: {type: topic}}\nqueues: {work: {bindings: [{exchange: events, key: '#'}]}, away: {}}\n"
		expect(s, "the usual kinds", changes(s.plan(kept+"prune: {only: ['*']}")))

		all := kept + "prune: {only: ['" + user + "', away, 'max-*'], kinds: [user, permission, topic_permission, limit, shovel]}"
		s.apply(all)
		if err := s.broker.Request(s.Context(), http.MethodGet, testbroker.Path("users", user), nil, nil); err == nil {
			s.Error("the user is still there")
		}
		for _, list := range []string{"vhost-limits", "parameters/shovel"} {
			var left []struct{}
			s.broker.API(s, http.MethodGet, list+"/"+s.vhost, nil, &left)
			if len(left) > 0 {
				s.Errorf("%s has %d left", list, len(left))
			}
		}
	})
}

func TestAUserWithPermissionsElsewhereIsNotPruned(t *testing.T) {
	onBrokers(t, func(s site) {
		other := s.broker.Vhost(s)
		user := s.broker.User(s, "", testbroker.FullAccess(s.vhost), testbroker.FullAccess(other)).Username
		plan := s.plan(forUser(user, "prune: {only: [USER], kinds: [user]}"))
		expect(s, "changes", changes(plan))
		if listed := strings.Join(unmanaged(plan), "\n"); !strings.Contains(listed, "user "+user+": it has permissions in vhost "+other) {
			s.Errorf("unmanaged:\n%s", listed)
		}
	})
}

func TestAPermissionOfAnUnknownUserStopsThePlan(t *testing.T) {
	onBrokers(t, func(s site) {
		for users, want := range map[string]string{"": "neither in the file nor on the broker", "users: {USER: {external: true}}": "does not exist"} {
			_, err := s.try(forUser(s.userName(""), "queues: {q: {}}\npermissions: {USER: {}}\n"+users), apply.Options{})
			expectError(s, err, "test.yaml:", want)
		}
		expect(s, "nothing was made", changes(s.plan("queues: {q: {}}")), "create queue q")
	})
}
