package topology

import (
	"strconv"
	"strings"
	"testing"
)

const (
	embeddedExport = `{"users": [{"name": "app", "password": "s3cr3t"}], "vhosts": [{"name": "/"}], "queues": [{"name": "jobs", "vhost": "/", "durable": true}]}`
	configMap      = "apiVersion: v1\nkind: ConfigMap\ndata:\n  definitions.json: "
)

// holders has each way to embed the text.
func holders(text string) map[string]string {
	return map[string]string{
		"a block":        configMap + "|\n    " + text,
		"a folded block": configMap + ">-\n    " + strings.ReplaceAll(text, "], ", "],\n    "),
		"double quotes":  configMap + strconv.Quote(text),
		"single quotes":  configMap + "'" + text + "'",
		"CRLF":           strings.ReplaceAll(configMap+"|\n    "+text+"\n", "\n", "\r\n"),
		"stringData":     secretOf("s", "stringData:\n  any-name: |\n    "+text),
		"base64":         secretOf("s", "data:\n  load.json: "+inBase64(text)),
		"Helm values":    "auth: {password: s3cr3t}\nrabbitmq:\n  extraSecrets:\n    load:\n      load_definition.json: |\n        " + text,
		"JSON":           `{"apiVersion": "v1", "kind": "ConfigMap", "data": {"other": "s3cr3t", "definitions.json": ` + strconv.Quote(text) + `}}`,
	}
}

func TestEmbeddedDefinitionsAreReadAtTheirPlace(t *testing.T) {
	for name, text := range holders(embeddedExport) {
		t.Run(name, func(t *testing.T) {
			queues := mustParse(t, text).Vhosts[0].Queues
			if len(queues) != 1 || queues[0].Name != "jobs" {
				t.Fatalf("got %v", queues)
			}
			pos := queues[0].Pos
			shown := wholeLine(pos)
			if strings.Contains(shown, "s3cr3t") || name == "base64" && shown != "" {
				t.Errorf("shown: %s", shown)
			}
			written := strings.Split(text, "\n")[pos.Line-1][pos.Column-1:]
			if name != "base64" && !strings.HasPrefix(strings.TrimLeft(written, `\"`), "jobs") {
				t.Errorf("%s points at %s", pos, written)
			}
		})
	}
}

func TestBrokenEmbeddedDefinitionsGetOneProblemAndShowNoSecret(t *testing.T) {
	for broken, want := range map[string]string{
		strings.Replace(embeddedExport, "true}", "true,}", 1):            "remove the comma",
		strings.Replace(embeddedExport, `"name": "jobs", `, "", 1):       "a queue needs `name`",
		strings.Replace(embeddedExport, "jobs", "{{ .Values.q }}", 1):    "unrendered Helm template",
		strings.Replace(embeddedExport, "true", "{{ .Values.keep }}", 1): "unrendered Helm template",
	} {
		for name, text := range holders(broken) {
			t.Run(name, func(t *testing.T) {
				problems := problemsOf(t, text)
				wantOnly(t, problems, want)
				if shown := problems[0].String() + wholeLine(problems[0].Pos); strings.Contains(shown, "s3cr3t") {
					t.Errorf("shown: %s", shown)
				}
			})
		}
	}
}

func TestAUserThatAChartFillsInIsLeftOut(t *testing.T) {
	loaded := mustParse(t, holders(strings.Replace(embeddedExport, "app", "{{ .Values.user }}", 1))["Helm values"])
	if vhost := loaded.Vhosts[0]; len(vhost.Users) != 0 || len(vhost.Queues) != 1 {
		t.Errorf("got %d users and %d queues", len(vhost.Users), len(vhost.Queues))
	}
	wantOnly(t, loaded.Notices, `6:10: of the users, those with template tags`)
}

func TestObjectsInAnotherFormAreNotPassedOverInSilence(t *testing.T) {
	script := "apiVersion: v1\nkind: ConfigMap\ndata:\n  setup.sh: rabbitmqadmin declare queue name=r\n"
	wantOnly(t, mustParse(t, script+workQueue).Notices, `4:3: this may declare RabbitMQ objects`)
}
