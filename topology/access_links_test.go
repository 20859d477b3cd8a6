package topology

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestMistakesInAccessAndLinks(t *testing.T) {
	shovel := func(to string) string { return "shovels:\n  s: {from: {queue: q}, to: {" + to + "}}\n" }
	for name, c := range map[string]struct{ text, want string }{
		"two passwords":           {"users:\n  u: {password: hunter2, password_env: P}\n", `^\S*2:.*password`},
		"a password as a name":    {"users:\n  u: {password_env: 'hunter2 !'}\n", `^\S*2:7: .*name of an environment variable`},
		"a password with a star":  {"users:\n  u:\n    password: *hunter2\n", `^\S*3:15: .*single quotes`},
		"a misspelt password key": {"users:\n  u: {pasword: hunter2}\n", `^\S*2:7: .*password`},
		"a user twice":            {"vhost: a\nusers: {u: {}}\n---\nvhost: b\nusers: {u: {tags: [management]}}\n", `^\S*5:9: `},
		"a limit of a user":       {"vhost: {name: a, limits: {max_channels: 1}}\n", `^\S*1:27: `},
		"a slash in a password":   {shovel("uri: 'amqp://u:hunter2/x@host', queue: q"), `^\S*2:\d+: .*percent-encoded`},
		"two places":              {shovel("vhost: v, uri: 'amqp://u:hunter2@host', queue: q"), `^\S*2:\d+: `},
		"a queue and an exchange": {shovel("queue: q, exchange: x"), `^\S*2:\d+: `},
		"an unknown kind":         {"prune: {only: ['*'], kinds: [shovels]}\n", `^\S*1:30: .*shovel`},
	} {
		t.Run(name, func(t *testing.T) {
			problems := problemsOf(t, c.text)
			if len(problems) != 1 || !regexp.MustCompile(c.want).MatchString(problems[0].String()) {
				t.Fatalf("got:\n%v\nwant one problem matching %s", problems, c.want)
			}
			if shown := problems[0].String() + wholeLine(problems[0].Pos); strings.Contains(shown, "hunter2") {
				t.Errorf("the password is shown: %s", shown)
			}
		})
	}
}

const accessAndLinks = `
vhost: {name: shop, limits: {max_connections: 5, max_queues: unlimited}}
users:
  app: {tags: [management], password: hunter2, limits: {max_channels: 0}}
permissions:
  app: {write: ^events$, topics: {events: {write: '^a\.', read: .*}}}
shovels:
  near: {from: {exchange: events, key: '#'}, to: {vhost: a/b, queue: in}, options: {ack-mode: on-publish}}
  far: {from: {queue: out}, to: {uri: ['amqp://u:hunter2@one/v', 'amqp://u:hunter2@two/v'], exchange: x, key: ''}}
upstreams:
  eu: {uri: 'amqps://u:hunter2@eu.example.com', options: {max-hops: 2}}
  hub: {vhost: hub}
upstream_sets:
  both: [eu, {upstream: hub, exchange: other}]
`

func TestAccessAndLinksSurviveAnExportAndLeaveNoSecretInYAML(t *testing.T) {
	original := mustParse(t, accessAndLinks)
	exported, err := original.Definitions()
	if err != nil {
		t.Fatal(err)
	}
	written := func(options Options) string {
		imported, err := Parse("export.json", exported, options)
		if err != nil {
			t.Fatal(err)
		}
		text, err := imported.YAML()
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	direct, err := original.YAML()
	if err != nil {
		t.Fatal(err)
	}
	if difference := cmp.Diff(string(direct), written(Options{WithAccess: true, WithLinks: true})); difference != "" {
		t.Error(difference)
	}
	if text := string(direct); strings.Contains(text, "hunter2") || strings.Contains(text, "password") || !strings.Contains(text, "amqps://eu.example.com") {
		t.Errorf("written as:\n%s", text)
	}
	if unasked := written(Options{}); regexp.MustCompile("limits|users|permissions|shovels|upstream").MatchString(unasked) {
		t.Errorf("taken unasked:\n%s", unasked)
	}
}
