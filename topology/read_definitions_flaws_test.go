package topology

import (
	"encoding/json"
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
			listed + `"exchanges": [{"name": "x", "vhost": "V", "type": "direct"}]`:                                map[int]string{3: `has no "durable"`}[version.Major],
			listed + queue + `, ` + exchange + `, "bindings": [{"vhost": "V", ` + binding + `}]`:                   "",
			listed + queue + `, ` + exchange + `, "bindings": [{` + binding + `}]`:                                 `binding x -> q (k) has no "vhost"`,
			listed + `"queues": [{"name": "q"}, {"name": "r"}]`:                                                    `queue q has no "vhost" field, like 1 more`,
			listed + `"exchanges": [{"name": "x", "type": "direct", "durable": true}]`:                             `exchange x has no "vhost"`,
			listed + `"policies": [{"name": "p", "pattern": "q", "priority": 0, "definition": {"max-length": 1}}]`: `policy p has no "vhost"`,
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
