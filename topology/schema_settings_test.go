package topology

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
)

var updateSchema = flag.Bool("update", false, "write the table of settings into rmqtopo.schema.json")

// propertyOf gives a setting's part of the JSON Schema.
func propertyOf(row setting.Setting) Table {
	definition := func(name string) Table { return Table{"$ref": "#/definitions/" + name} }
	var forms []any
	switch {
	case row.Unit == setting.Flag:
		return Table{"description": row.Doc, "allOf": []any{definition("boolean")}}
	case row.Choices != nil:
		var choices []any
		for _, choice := range row.Choices {
			choices = append(choices, choice)
		}
		forms = []any{Table{"enum": choices}, definition("variable")}
	case row.Unit == setting.Deliveries:
		forms = []any{definition("integer"), Table{"const": "unlimited"}}
	case row.Unit == setting.Count:
		forms = []any{definition("integer")}
	case row.Unit == setting.Milliseconds:
		forms = []any{definition("duration")}
	case row.Unit == setting.Bytes:
		forms = []any{definition("size")}
	default:
		forms = []any{definition("text")}
	}
	return Table{"description": row.Doc, "anyOf": append(forms, Table{"const": false})}
}

func tableAt(root Table, path ...string) Table {
	for _, name := range path {
		root, _ = root[name].(Table)
	}
	return root
}

func TestSchemaFollowsTheTableOfSettings(t *testing.T) {
	var shipped, wanted Table
	for _, into := range []*Table{&shipped, &wanted} {
		if err := json.Unmarshal([]byte(Schema()), into); err != nil {
			t.Fatal(err)
		}
	}
	for name, rows := range map[string][]setting.Setting{
		"queue": namedQueueSettings, "queue_defaults": namedQueueSettings, "dead_letter": namedDeadLetterSettings,
		"exchange": namedExchangeSettings, "exchange_defaults": namedExchangeSettings,
	} {
		for _, row := range rows {
			tableAt(wanted, "definitions", name, "properties")[row.Field] = propertyOf(row)
			if changed := tableAt(wanted, "definitions", "changed_"+name, "properties"); changed != nil {
				changed[row.Field] = Table{"description": row.Doc, "anyOf": []any{Table{"$ref": "#/definitions/" + name + "/properties/" + row.Field}, Table{"const": false}}}
			}
		}
	}
	diff := cmp.Diff(shipped, wanted)
	if diff == "" {
		return
	}
	if !*updateSchema {
		t.Fatalf("rmqtopo.schema.json is out of date; run make generate:\n%s", diff)
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, []byte(wanted.String()+"\n"), "", "  "); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile("rmqtopo.schema.json", indented.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestSchemaTakesEverySupportedSeries(t *testing.T) {
	var root Table
	if err := json.Unmarshal([]byte(Schema()), &root); err != nil {
		t.Fatal(err)
	}
	forms, _ := tableAt(root, "properties", "rabbitmq")["anyOf"].([]any)
	asText, _ := forms[0].(Table)
	asNumber, _ := forms[1].(Table)
	pattern, _ := asText["pattern"].(string)
	for _, series := range facts.SupportedSeries() {
		if !regexp.MustCompile(pattern).MatchString(series) || !strings.Contains(FormatValue(asNumber["enum"]), series) {
			t.Errorf("the schema does not take rabbitmq: %s", series)
		}
	}
}
