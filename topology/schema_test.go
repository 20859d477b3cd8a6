package topology

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

type schemaNode struct {
	Description string                `json:"description"`
	Reference   string                `json:"$ref"`
	Properties  map[string]schemaNode `json:"properties"`
	Definitions map[string]schemaNode `json:"definitions"`
	AnyOf       []struct {
		Enum []json.RawMessage `json:"enum"`
	} `json:"anyOf"`
}

func TestSchemaHasTheReadersFields(t *testing.T) {
	var root schemaNode
	if err := json.Unmarshal([]byte(Schema()), &root); err != nil {
		t.Fatal(err)
	}
	root.Definitions["document"] = schemaNode{Properties: root.Properties}
	readersFields := map[string][]string{
		"document": documentFields, "vhost": vhostFields, "defaults": defaultsFields, "exchange": exchangeFields, "queue": queueFields,
		"exchange_defaults": exchangeSettingFields, "queue_defaults": queueSettingFields, "dead_letter": deadLetterFields,
		"alert": alertFields, "binding": bindingFields, "policy": policyFields, "publisher": publisherFields, "test": testFields,
		"publish": publishFields, "expect": expectFields, "lint": lintFields, "prune": pruneFields,
		"user": userFields, "permission": permissionFields, "topic_permission": topicPermissionFields, "shovel": shovelFields, "shovel_end": shovelEndFields,
		"upstream": upstreamFields, "vhost_limits": limitFields(facts.VhostLimits()), "user_limits": limitFields(facts.UserLimits()),
		"template": templateFields, "environment": environmentFields,
	}
	for name, definition := range root.Definitions {
		// An environment takes an object's fields, none of which it needs, and any of which may be false.
		if diff := cmp.Diff(slices.Sorted(slices.Values(readersFields[strings.TrimPrefix(name, "changed_")])), slices.Sorted(maps.Keys(definition.Properties))); diff != "" {
			t.Errorf("%s (-reader +schema):\n%s", name, diff)
		}
		for field, property := range definition.Properties {
			if property.Description == "" && root.Definitions[strings.TrimPrefix(property.Reference, "#/definitions/")].Description == "" {
				t.Errorf("%s.%s has no description", name, field)
			}
		}
	}
	for path, want := range map[[2]string][]string{
		{"queue", "type"}: queueTypes, {"exchange", "type"}: coreExchangeTypes,
		{"binding", "match"}: matchModes, {"policy", "apply_to"}: applyToValues,
		{"expect", "publish"}: publishOutcomes, {"expect", "reason"}: endReasons, {"vhost", "default_queue_type"}: queueTypes,
	} {
		var got []string
		for _, value := range root.Definitions[path[0]].Properties[path[1]].AnyOf[0].Enum {
			got = append(got, strings.Trim(string(value), `"`))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%v: the schema has %v, the reader %v", path, got, want)
		}
	}
}

func TestSchemaAndReaderAgree(t *testing.T) {
	source, err := jsonschema.UnmarshalJSON(strings.NewReader(Schema()))
	compiler := jsonschema.NewCompiler()
	if err != nil || compiler.AddResource("schema.json", source) != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("schema.json")
	texts := []string{
		"queues: {q: {type: false, dead_letter: false, max_length_bytes: 10MB, message_ttl: '${N}s'}}", "x-base: {a: 1}\nqueues: {q: }",
		"queues: {q: {typ: quorum}}", "queues: {q: {message_ttl: soon}}", "queues: {q: {durable: maybe}}", "queues: [q]",
		"queues: {q: {bindings: [{key: a}]}}", "queues: {q: {bindings: [{exchange: x, key: null}]}}", "exchanges: {x: {type: topc}}",
		"policies: {p: {pattern: a}}", "lint: {rules: {a: loud}}", "version: 2", "rabbitmq: '3.8'", "rabbitmq: 3.13",
		"templates: {t: {params: {b: null}, queues: {'${name}': {bindings: '${b}'}}}}\nuse: {t: {q: {b: [{exchange: x}]}}}",
		"templates: {t: {params: {d: {queue: dead}}, queues: {'${name}': {dead_letter: '${d}', arguments: '${d}'}}}}\nuse: {t: {q: }}",
		"templates: {t: {use: {}}}", "templates: {t: {params: [a]}}", "templates: {t: {queues: {q: {typ: quorum}}}}\nuse: {t: {q: }}", "use: {t: [a]}",
		"policies: {p: {pattern: a, definition: {expires: 1}}}\nenvironments: {prod: {policies: {p: {priority: 1, description: false}}}}",
		"queues: {q: {alert: {for: 1m}}, r: }\nenvironments: {prod: {cluster: c, vars: {A: 1}, queues: {q: {alert: {for: false}}, r: false}}}",
		"environments: {prod: {clustr: c}}", "environments: {prod: {queues: {q: {typ: quorum}}}}", "environments: {prod: {rabbitmq: '3.8'}}",
	}
	for _, path := range exampleFiles(t) {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, string(content))
	}
	for _, text := range texts {
		var document map[string]any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		_, readerErr := Parse("t.yaml", []byte(text), lastEnvironmentOf(text))
		if schemaErr := schema.Validate(document); (schemaErr == nil) != (readerErr == nil) {
			t.Errorf("%s\nschema: %v\nreader: %v", text, schemaErr, readerErr)
		}
	}
}

// lastEnvironmentOf gives options that read any example.
func lastEnvironmentOf(text string) Options {
	options := Options{Variable: testVariables}
	for _, name := range (&Input{files: []inputFile{{"t.yaml", []byte(text)}}}).Environments() {
		options.Environment = name
	}
	return options
}

func exampleFiles(t testing.TB) []string {
	t.Helper()
	paths, err := filepath.Glob("../examples/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	return paths
}
