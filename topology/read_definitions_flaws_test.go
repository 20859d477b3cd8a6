package topology

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

// Each import is sent to a real broker, on which the vhost that it names does not exist.
func TestFlawedDefinitionsAreThoseThatTheBrokerCannotLoad(t *testing.T) {
	const listed, queue, exchange = `"vhosts": [{"name": "V"}], `, `"queues": [{"name": "q", "vhost": "V"}]`, `"exchanges": [{"name": "x", "vhost": "V", "type": "direct", "durable": true}]`
	const binding = `"source": "x", "destination": "q", "destination_type": "queue", "routing_key": "k"`
	testbroker.Each(t, func(t *testing.T, b *testbroker.Broker) {
		version, err := ParseVersion(b.Version)
		if err != nil {
			t.Fatal(err)
		}
		for text, want := range map[string]string{
			listed + `"exchanges": [{"name": "x", "vhost": "V", "type": "direct"}]`:                                             map[int]string{3: `has no "durable"`}[version.Major],
			listed + queue + `, ` + exchange + `, "bindings": [{"vhost": "V", ` + binding + `}]`:                                "",
			listed + queue + `, ` + exchange + `, "bindings": [{` + binding + `}]`:                                              `binding x -> q (k) has no "vhost"`,
			listed + `"queues": [{"name": "q"}, {"name": "r"}]`:                                                                 `queue q has no "vhost" field, like 1 more`,
			listed + `"exchanges": [{"name": "x", "type": "direct", "durable": true}]`:                                          `exchange x has no "vhost"`,
			listed + `"policies": [{"name": "p", "pattern": "q", "priority": 0, "definition": {"max-length": 1}}]`:              `policy p has no "vhost"`,
			listed + `"queues": [{"name": "q", "vhost": "V", "durable": "true"}, {"name": "r", "vhost": "V", "durable": null}]`: `"durable" is not true or false, so the broker fails to import this file; likewise in 1 more`,
			listed + `"queues": [{"name": "q", "vhost": "V", "arguments": null}]`:                                               `"arguments" is null`,
			listed + `"queues": [{"name": "q", "vhost": "V", "arguments": []}]`:                                                 "",
			listed + `"bindings": null`:                                                                                                                        `"bindings" is not a list`,
			listed + `"users": [{"name": "V", "password_hash": ""}]`:                                                                                           `"tags" is missing`,
			listed + `"users": [{"name": "V", "password_hash": "no hash!", "tags": ""}]`:                                                                       "not base64",
			listed + `"policies": [{"name": "p", "vhost": "V", "pattern": "q", "priority": "1", "definition": {"max-length": 1}}]`:                             `"priority" is not a number`,
			listed + `"parameters": [{"name": "p", "vhost": "V", "component": "operator_policy", "value": {"pattern": "q", "definition": {"max-length": 1}}}]`: `"priority" is missing`,
			listed + `"parameters": [{"name": "p", "vhost": "V", "component": "shovels", "value": {}}]`:                                                        `no component "shovels"`,
			queue:    `is not listed under "vhosts"`,
			exchange: `is not listed under "vhosts"`,
		} {
			text = "{" + strings.ReplaceAll(text, `"V"`, strconv.Quote(b.VhostName(t))) + "}"
			loaded, err := Parse("d.json", []byte(text), Options{Version: version})
			if err != nil {
				t.Fatal(err)
			}
			var flaws []string
			for _, vhost := range loaded.Vhosts {
				for _, flaw := range vhost.Flaws {
					flaws = append(flaws, flaw.Message)
				}
			}
			if found := strings.Join(flaws, "\n"); len(flaws) != min(len(want), 1) || !strings.Contains(found, want) {
				t.Errorf("%s\ngot %q, want %q", text, found, want)
			}
			if err := b.Request(t.Context(), http.MethodPost, testbroker.Path("definitions"), json.RawMessage(text), nil); (err == nil) != (want == "") {
				t.Errorf("%s\nthe import gives %v, and the flaws are %q", text, err, flaws)
			}
		}
	})
}

func TestAnExportOfOneVhostHasNoFlaws(t *testing.T) {
	if flaws := mustParse(t, `{"queues": [{"name": "q"}], "policies": [{"name": "p", "vhost": "/", "pattern": "q", "definition": {"max-length": 1}}]}`).Vhosts[0].Flaws; flaws != nil {
		t.Errorf("got %v", flaws)
	}
}

func TestADefaultQueueTypeOutsideMetadataIsIgnoredByAnImport(t *testing.T) {
	testbroker.Each(t, func(t *testing.T, b *testbroker.Broker) {
		name := b.VhostName(t)
		text := fmt.Sprintf(`{"vhosts": [{"name": %q, "default_queue_type": "quorum"}], "queues": [{"name": "q", "vhost": %[1]q}]}`, name)
		b.API(t, http.MethodPost, testbroker.Path("definitions"), json.RawMessage(text), nil)
		var queue struct{ Type string }
		b.API(t, http.MethodGet, testbroker.Path("queues", name, "q"), nil, &queue)
		if flaws := mustParse(t, text).Vhosts[0].Flaws; queue.Type != "classic" || len(flaws) != 1 || !strings.Contains(flaws[0].Message, "only inside") {
			t.Errorf("the queue is %s, and the flaws are %v", queue.Type, flaws)
		}
	})
}
