package topology

import (
	"errors"
	"strings"
	"testing"
)

func TestAnyOtherFileGetsOneMessage(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"main.tf", "resource \"rabbitmq_queue\" \"q\" {\n  name = \"s3cr3t\"\n}\n", `Terraform configuration: .*rmqtopo import`},
		{"<stdin>", "provider \"rabbitmq\" {\n  password = \"s3cr3t\"\n}\n", `Terraform configuration`},
		{"release.plan", `{"format_version": 1, "changes": []}`, `a saved plan.*apply --plan`},
		{"state.json", `{"version": 4, "terraform_version": "1.9.0", "resources": [{"password": "s3cr3t"}]}`, `Terraform state`},
		{"config.json", `{"vhosts": {"/": {"connection": "s3cr3t", "queues": ["jobs"]}}}`, `Rascal`},
		{"compose.yaml", "version: '3.8'\nservices:\n  mq: {image: rabbitmq, environment: [PASS=s3cr3t]}\n", `Docker Compose`},
		{"application.yml", "spring: {rabbitmq: {password: s3cr3t}}\n", `Spring`},
		{"values.yaml", "image: {tag: '4.2'}\nauth: {password: s3cr3t}\n", `Helm values with no definitions.*helm template`},
		{"rabbitmq.conf", "default_user = app\ndefault_pass = s3cr3t\n", `the broker's own configuration`},
		{"package.json", `{"name": "app", "version": "2.0.0", "token": "s3cr3t"}`, `not in format version 1`},
		{"play.yaml", "- hosts: all\n  tasks: []\n", `a list of something else`},
		{"notes.txt", "Some words: and more: s3cr3t\n", `text of another kind`},
		{"queue.yaml", "{{- range .Values.queues }}\n" + workQueue + "{{- end }}\n", `1:1: .*unrendered Helm template.*helm template`},
		{"queue.yaml", manifestOf("Queue", "a", "name: '{{ a }}'") + manifestOf("Queue", "b", "name: '{{ b }}'"), `5:14: .*unrendered template`},
		{"topology.yaml", "queues:\n  q:\n    max_length: {{ limit }}\n", `3:17: .*unrendered template`},
		{"definitions.json", `{"queues": [{"name": "q", "arguments": {"x-max-length": ${LIMIT}}}]}`, `1:57: .*unrendered template.*envsubst`},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := Parse(c.file, []byte(c.text), Options{})
			problems, _ := errors.AsType[Problems](err)
			wantOnly(t, problems, c.want)
			for _, problem := range problems {
				shown := problem.String() + wholeLine(problem.Pos)
				if !strings.Contains(shown, "is not a topology") || strings.Contains(shown, "s3cr3t") || strings.Contains(shown, "upgrade") {
					t.Errorf("shown: %s", shown)
				}
			}
		})
	}
}

func TestAFaultyTopologyIsNotTakenForAnotherFile(t *testing.T) {
	for _, text := range []string{
		"queus: {q: }", "version: 1\nqueus: {q: }\nexchnages: {x: }", "queues:\na:\nb:\nc:\nd:\ne:\n", "queues: [a, b]", "version: 2\nqueues: {q: }",
		"use: {t: {a: }}", "tempaltes: {t: }", "environments: {prod: }", `{"templates": {"t": {"queus": {}}}}`,
	} {
		if problems := problemsOf(t, text); strings.Contains(problems.Error(), "not a topology") {
			t.Errorf("%q: %v", text, problems)
		}
	}
}

func TestOtherFilesInAFolder(t *testing.T) {
	const workflow = "jobs: {build: {}}"
	loaded, err := Load([]string{folderOf(t, map[string]string{"q.yaml": workQueue, "ci.yaml": workflow})}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	wantOnly(t, loaded.Notices, `ci.yaml:1:1: .*passed over`)

	// Leaving these out could make a queue look unwanted.
	for _, files := range []map[string]string{
		{"q.yaml": "queues: {q: }", "other.yaml": workflow},
		{"q.yaml": workQueue, "other.yaml": "spring: {app: {queues: [r]}}"},
		{"q.yaml": workQueue, "other.yaml": "{{- if .Values.on }}\n" + manifestOf("Queue", "r", "name: r") + "{{- end }}\n"},
	} {
		_, err := Load([]string{folderOf(t, files)}, Options{})
		problems, _ := errors.AsType[Problems](err)
		wantOnly(t, problems, `other.yaml:1:1: this file is not a topology`)
	}
}
