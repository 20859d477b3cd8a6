package topology

import (
	"strings"
	"testing"
)

const exportWithSecrets = `{"rabbit_version":"3.13.7","users":[{"name":"app","password_hash":"s3cr3t"}],` +
	`"vhosts":[{"name":"shop","metadata":{"description":"d","tags":["a"],"default_queue_type":"undefined"}}],` +
	`"queues":[{"name":"q","vhost":"shop","arguments":{"x-queue-type":"quorum","n":1.0,"big":9007199254740993}},{"name":"amq.gen-1","vhost":"shop"}],` +
	`"exchanges":[{"name":"${x}","vhost":"shop","type":"topic","arguments":[]},{"name":"amq.topic","vhost":"shop","type":"topic"}],` +
	`"bindings":[{"source":"${x}","vhost":"shop","destination":"q","destination_type":"queue","routing_key":"\u00e9.#"},` +
	`{"source":"","vhost":"shop","destination":"q","destination_type":"queue","routing_key":"q"},` +
	`{"source":"amq.topic","vhost":"shop","destination":"amq.gen-1","destination_type":"queue","routing_key":"q"}],` +
	`"parameters":[{"component":"shovel","vhost":"shop","name":"s","value":{"src-uri":"amqp://host?key=s3cr3t"}},` +
	`{"component":"operator_policy","vhost":"shop","name":"cap","value":{"pattern":"^q","definition":{"max-length":5},"priority":1.5,"apply-to":"queues"}}]}`

func TestDefinitionsExport(t *testing.T) {
	loaded := mustParse(t, exportWithSecrets)
	written, err := loaded.YAML()
	if err != nil {
		t.Fatal(err)
	}
	const want = `version: 1
vhost:
  name: shop
  description: d
  tags: [a]

exchanges:
  '$${x}': {type: topic}

queues:
  q:
    type: quorum
    arguments: {big: 9007199254740993, 'n': 1.0}
    bindings:
      - {exchange: '$${x}', key: é.#}

operator_policies:
  cap:
    pattern: ^q
    apply_to: queues
    priority: 1.5
    definition: {max-length: 5}
`
	if string(written) != want {
		t.Errorf("got:\n%s\nwant:\n%s", written, want)
	}
	if len(loaded.Notices) != 1 || !strings.HasSuffix(loaded.Notices[0].Message, "this shovel is left out: a shovel needs `dest-uri`") {
		t.Errorf("notices: %v", loaded.Notices)
	}
	pos := loaded.Vhosts[0].OperatorPolicies[0].At("definition", "max-length")
	if _, value, after := pos.Excerpt(10); !strings.HasPrefix(value+after, `"max-length":5`) {
		t.Errorf("%s points elsewhere", pos)
	}
}

func TestSecretsAreNeverShown(t *testing.T) {
	shown := []string{wholeLine(mustParse(t, exportWithSecrets).Vhosts[0].Queues[0].Pos)}
	for _, broken := range []string{
		exportWithSecrets[:len(exportWithSecrets)-1],
		strings.Replace(exportWithSecrets, `"s3cr3t"`, `"a"s3cr3t"`, 1),
		strings.Replace(exportWithSecrets, `"name":"q",`, ``, 1),
		"users: [{name: app, password: s3cr3t}]",
		"url: amqp://app:s3cr3t@host",
	} {
		for _, problem := range problemsOf(t, broken) {
			shown = append(shown, problem.String()+wholeLine(problem.Pos))
		}
	}
	for _, text := range shown {
		if strings.Contains(text, "s3cr3t") || !strings.Contains(text, "******") {
			t.Errorf("shown: %s", text)
		}
	}
}

func TestSingleVhostExport(t *testing.T) {
	for text, want := range map[string]string{
		`{"//": 1, "//": 2, "queues": [{"name": "q"}]}`:             "picked",
		`{"original_vhost_name": "own", "queues": [{"name": "q"}]}`: "own",
	} {
		loaded, err := Parse("d.json", []byte(text), Options{Vhost: "picked"})
		if err != nil || len(loaded.Vhosts) != 1 || loaded.Vhosts[0].Name != want || !loaded.Vhosts[0].Queues[0].Durable {
			t.Errorf("%s: got %+v and %v", text, loaded, err)
		}
	}
}

func TestAnUndefinedFlagIsOmitted(t *testing.T) {
	if mustParse(t, `{"exchanges": [{"name": "x", "type": "direct", "auto_delete": "undefined"}]}`).Vhosts[0].Exchanges[0].AutoDelete {
		t.Error("it is auto-delete")
	}
}

func TestOwnFormatAsJSON(t *testing.T) {
	queue := mustParse(t, `{"version": 1, "queues": {"q-${ENV}": {"message_ttl": "1s", "dead_letter": false}}}`).Vhosts[0].Queues[0]
	if queue.Name != "q-prod" || queue.Arguments.String() != `{"x-message-ttl":1000}` {
		t.Errorf("got %+v", queue)
	}
}
