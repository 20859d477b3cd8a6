package topology

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// manifestOf writes a document of five lines. The spec is on the last, from column 8.
func manifestOf(kind, name, spec string) string {
	return fmt.Sprintf("---\napiVersion: rabbitmq.com/v1beta1\nkind: %s\nmetadata: {name: %s}\nspec: {%s, rabbitmqClusterReference: {name: mq}}\n", kind, name, spec)
}

func secretOf(name, content string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Secret\nmetadata: {name: %s}\n%s\n", name, content)
}

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func wantOnly(t *testing.T, problems []Problem, pattern string) {
	t.Helper()
	if len(problems) != 1 || !regexp.MustCompile(pattern).MatchString(problems[0].String()) {
		t.Errorf("got %q, want one that matches %s", problems, pattern)
	}
}

var workQueue = manifestOf("Queue", "q", "name: q, durable: true")

func TestAManifestReadsAsWhatTheOperatorDeclares(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"an exchange is direct and transient": {manifestOf("Exchange", "e", "name: x"), `exchanges: {x: {type: direct, durable: false}}`},
		"a queue is durable":                  {manifestOf("Queue", "q", "name: q"), `queues: {q: }`},
		"a stored queue without the default is transient": {
			manifestOf("Queue", "q, uid: a1", "name: q"), `queues: {q: {durable: false}}`,
		},
		"type replaces the argument": {
			manifestOf("Queue", "q", "name: q, type: quorum, arguments: {x-queue-type: classic, x-max-length: 5}"), `queues: {q: {type: quorum, max_length: 5}}`,
		},
		"values pass through YAML 1.1 and JSON": {
			manifestOf("Queue", "q", "name: '${N}', durable: no, arguments: {a: on, b: 'on', c: 1e3, d: 1.5}"),
			`queues: {'$${N}': {durable: false, arguments: {a: true, b: 'on', c: 1000, d: 1.5}}}`,
		},
		"a binding goes to an exchange, with no key": {
			manifestOf("Exchange", "e", "name: x, durable: true") + manifestOf("Binding", "b", "source: amq.direct, destination: x"),
			`exchanges: {x: {type: direct, bindings: [{exchange: amq.direct, key: ''}]}}`,
		},
		"a binding may come before its queue": {
			manifestOf("Binding", "b", "source: amq.topic, destination: q, destinationType: queue, routingKey: 'a.#'") + workQueue,
			`queues: {q: {bindings: [{exchange: amq.topic, key: 'a.#'}]}}`,
		},
		"policies": {
			manifestOf("Policy", "p", "name: p, pattern: '', definition: {max-length: 1}") + manifestOf("OperatorPolicy", "o", "name: o, pattern: a, priority: 2, definition: {expires: 9}"),
			`policies: {p: {pattern: '', apply_to: all, definition: {max-length: 1}}}
operator_policies: {o: {pattern: a, apply_to: queues, priority: 2, definition: {expires: 9}}}`,
		},
		"a vhost": {
			manifestOf("Vhost", "v", "name: shop, tags: [a], defaultQueueType: quorum, limits: {queues: 7}") + manifestOf("Queue", "q", "name: q, vhost: shop"),
			`vhost: {name: shop, tags: [a], default_queue_type: quorum, limits: {max_queues: 7}}
queues: {q: }`,
		},
		"a super stream": {
			manifestOf("SuperStream", "s", "name: s, partitions: 2, routingKeys: [eu, us]"),
			`exchanges: {s: {type: direct}}
queues:
  s-eu: {type: stream, bindings: [{exchange: s, key: eu, arguments: {x-stream-partition-order: 0}}]}
  s-us: {type: stream, bindings: [{exchange: s, key: us, arguments: {x-stream-partition-order: 1}}]}`,
		},
		"a user is named by its Secret": {
			workQueue + manifestOf("User", "u", "tags: [management], importCredentialsSecret: {name: login}") +
				manifestOf("Permission", "p", "vhost: /, userReference: {name: u}, permissions: {read: ^q$}") + secretOf("login", "data: {username: "+inBase64("app")+"}"),
			`queues: {q: }
users: {app: {tags: [management]}}
permissions: {app: {configure: '', write: '', read: ^q$}}`,
		},
		"a shovel takes its URIs from its Secret": {
			workQueue + manifestOf("Shovel", "s", "name: s, uriSecret: {name: uris}, srcQueue: q, destExchange: amq.fanout, prefetchCount: 0") +
				secretOf("uris", "stringData: {srcUri: 'amqp://', destUri: 'amqp:///other'}"),
			`queues: {q: }
shovels: {s: {from: {queue: q}, to: {vhost: other, exchange: amq.fanout}}}`,
		},
		"a repeat is one object": {workQueue + manifestOf("Queue", "again", "name: q, durable: true"), `queues: {q: }`},
		"other objects are passed over": {
			"apiVersion: rabbitmq.com/v1beta1\nkind: RabbitmqCluster\nspec: {replicas: 3}\n---\napiVersion: apps/v1\nkind: Deployment\n" + workQueue, `queues: {q: }`,
		},
		"a list in JSON": {
			`{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "rabbitmq.com/v1beta1", "kind": "Queue", "spec": {"name": "q"}}]}`, `queues: {q: }`,
		},
		"beside a topology": {"queues: {r: }\n" + workQueue, `queues: {q: , r: }`},
	} {
		t.Run(name, func(t *testing.T) {
			loaded, err := Parse("t.yaml", []byte(c.text), Options{Variable: testVariables, WithAccess: true, WithLinks: true})
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(flat(t, mustParse(t, c.want)), flat(t, loaded)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestEachMistakeInAManifestGetsOneProblemAtItsPlace(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"misspelt field":       {manifestOf("Queue", "q", "name: q, durabel: true"), `5:17: .*no field "durabel".*"durable"`},
		"the broker's name":    {manifestOf("Queue", "q", "name: q, auto_delete: true"), `5:17: .*"autoDelete"`},
		"argument outside":     {manifestOf("Queue", "q", "name: q, x-max-length: 1"), "5:17: .*under `arguments`"},
		"quoted flag":          {manifestOf("Queue", "q", "name: q, durable: 'true'"), `5:26: .*without quotes`},
		"number as text":       {manifestOf("Queue", "q", "name: 1"), `5:14: .*in quotes`},
		"no name":              {manifestOf("Queue", "q", "durable: true"), "5:1: .*needs `name`"},
		"unknown choice":       {manifestOf("Policy", "p", "name: p, pattern: a, definition: {a: 1}, applyTo: queue"), `5:58: .*"queues"`},
		"misspelt kind":        {manifestOf("Queeu", "q", "name: q"), `3:7: .*"Queue"`},
		"wrong version":        {strings.Replace(workQueue, "v1beta1", "v1", 1), `2:13: .*v1beta1`},
		"field outside spec":   {workQueue + "autoDelete: true\n", "6:1: .*indent it under `spec`"},
		"one name twice":       {workQueue + manifestOf("Queue", "q", "name: r"), `9:18: .*Kubernetes keeps only one`},
		"two clusters":         {workQueue + strings.Replace(manifestOf("Queue", "r", "name: r"), "mq}", "other}", 1), `10:17: .*cluster other.*cluster mq`},
		"keys for partitions":  {manifestOf("SuperStream", "s", "name: s, routingKeys: [a]"), `5:17: .*1 routing key for 3 partitions`},
		"partitions, too many": {manifestOf("SuperStream", "s", "name: s, partitions: 2000000000"), `5:29: `},
		"nothing of RabbitMQ":  {"apiVersion: v1\nkind: Service\n---\napiVersion: v1\nkind: Pod\n", `1:1: this is not a topology: it is a Kubernetes Service`},
	} {
		t.Run(name, func(t *testing.T) { wantOnly(t, problemsOf(t, c.text), c.want) })
	}
}

func TestWhatAManifestLeavesOpenGetsANotice(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"durable, said once": {manifestOf("Queue", "a", "name: a") + manifestOf("Queue", "b", "name: b"), `5:1: .*transient \(also in 1 other manifest\)`},
		"two that differ":    {workQueue + manifestOf("Queue", "r", "name: q, durable: false"), `10:14: this second declaration of queue q is left out`},
		"a later field":      {manifestOf("Queue", "q", "name: q, durable: true, somethingNew: 1"), `5:32: .*read without it`},
		"no user":            {workQueue + manifestOf("Permission", "p", "vhost: /, permissions: {read: a}"), "10:1: .*`user` or `userReference`"},
		"a generated user":   {workQueue + manifestOf("User", "u", "tags: [management]"), `9:18: this user is left out`},
		"a link's Secret":    {workQueue + manifestOf("Federation", "f", "name: f, uriSecret: {name: far-end}"), `10:35: .*\$SECRET_FAR_END_URI`},
	} {
		t.Run(name, func(t *testing.T) { wantOnly(t, mustParse(t, c.text).Notices, c.want) })
	}
}

func TestAManifestKeepsItsPositions(t *testing.T) {
	queue := mustParse(t, manifestOf("Queue", "q", "name: q, arguments: {x-max-length: 1}")).Vhosts[0].Queues[0]
	if got := queue.Pos.String() + " " + queue.At("arguments", "x-max-length").String(); got != "t.yaml:5:14 t.yaml:5:29" {
		t.Errorf("got %s", got)
	}
}

func TestAKustomizationThatChangesTheManifestsGetsANotice(t *testing.T) {
	for kustomization, want := range map[string]string{
		"resources: [q.yaml]": "",
		"resources: [q.yaml]\npatches: [{target: {kind: Queue}, path: p.json}]": `2:20: .*without that change`,
		"resources: [q.yaml, ../base]":                                          `1:21: .*\.\./base, which is not in the input`,
	} {
		loaded, err := Load([]string{folderOf(t, map[string]string{"q.yaml": workQueue, "kustomization.yaml": kustomization})}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		if want != "" || len(loaded.Notices) > 0 {
			wantOnly(t, loaded.Notices, `kustomization.yaml:`+want+`.*kustomize build`)
		}
	}
}
