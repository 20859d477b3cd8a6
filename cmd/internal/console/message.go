package console

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
	renderdlq "github.com/rmqtopo/rmqtopo/cmd/internal/render/dlq"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// The most that the page gets of one body or header, and of a body that is not text.
const (
	shownText   = 64 << 10
	shownBlob   = 2 << 10
	shownGroups = 200
)

type groupView struct {
	dlq.Group
	// Fingerprint is for selecting it, and the rest for display.
	Fingerprint    string `json:"fingerprint"`
	Title          string `json:"title"`
	KeyLabel       string `json:"key_label"`
	ExceptionLabel string `json:"exception_label"`
}

func groupsOf(groups []dlq.Group) []groupView {
	views := []groupView{}
	for _, g := range groups[:min(len(groups), shownGroups)] {
		views = append(views, groupView{g, g.Fingerprint(), renderdlq.Origin(g.Origin), display.Name(g.Key), display.Text(g.Exception)})
	}
	return views
}

// messageView has only text that is ready to be read.
type messageView struct {
	Fingerprint string   `json:"fingerprint"`
	Position    int64    `json:"position"`
	Title       string   `json:"title"`
	ID          string   `json:"id"`
	Key         string   `json:"key"`
	Age         string   `json:"age"`
	Excerpt     string   `json:"excerpt"`
	Exception   string   `json:"exception"`
	Loop        string   `json:"loop"`
	History     []string `json:"history"`
	Properties  []field  `json:"properties"`
	Headers     []field  `json:"headers"`
	Body        string   `json:"body"`
	// BodyNote says how large the body is, and how it is shown.
	BodyNote string `json:"body_note"`
}

type field struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func (m messageView) size() int {
	size := len(m.Body)
	for _, header := range m.Headers {
		size += len(header.Name) + len(header.Value)
	}
	return size
}

func describeMessage(m dlq.Message) messageView {
	view := messageView{
		Fingerprint: m.Fingerprint, Position: m.Position, Title: renderdlq.Origin(m.Origin), ID: display.Text(m.ID), Key: display.Name(m.Origin.Key),
		Age: renderdlq.Age(m.AgeSeconds), Excerpt: m.Excerpt, Loop: m.Loop, History: []string{},
	}
	if e := m.Exception; e != nil {
		view.Exception = display.Text(e.Framework + ": " + e.Summary())
	}
	for _, death := range m.Deaths {
		view.History = append(view.History, renderdlq.Death(death))
	}
	if m.Replays > 0 {
		view.History = append(view.History, "replayed "+display.Count(m.Replays, "time"))
	}
	view.Properties, view.Headers = fieldsOf(m.Properties)
	view.Body, view.BodyNote = describeBody(m)
	return view
}

// fieldsOf takes the properties of an archive. It leaves out the headers that the history tells.
func fieldsOf(archived any) (properties, headers []field) {
	all, _ := archived.(map[string]any)
	table, _ := all["headers"].(map[string]any)
	list := func(values map[string]any, isLeftOut func(name string) bool) []field {
		fields := []field{}
		for _, name := range slices.DeleteFunc(slices.Sorted(maps.Keys(values)), isLeftOut) {
			text, isText := values[name].(string)
			if !isText {
				encoded, _ := json.MarshalIndent(values[name], "", "  ") // An archive holds only what JSON does.
				text = string(encoded)
			}
			fields = append(fields, field{display.Text(name), plainLines(cut(text))})
		}
		return fields
	}
	return list(all, func(name string) bool { return name == "headers" }),
		list(table, facts.IsDeathHeader)
}

// describeBody indents JSON without reading it, so that numbers and the order of names stay as they are.
func describeBody(m dlq.Message) (body, note string) {
	note = display.Count(m.BodyBytes, "byte")
	if m.BodyEncoding == "base64" {
		raw, _ := base64.StdEncoding.DecodeString(m.Body) // It has just been written.
		body, note = hex.Dump(raw[:min(len(raw), shownBlob)]), note+" that are not text"
		if len(raw) > shownBlob {
			body += moreFollows
		}
		return body, note
	}
	var indented bytes.Buffer
	// Deep nesting would multiply the size.
	if len(m.Body) <= shownText && strings.Count(m.Body, "[")+strings.Count(m.Body, "{") < 2000 && json.Indent(&indented, []byte(m.Body), "", "  ") == nil {
		return plainLines(cut(indented.String())), note + " of JSON, indented here"
	}
	return plainLines(cut(m.Body)), note
}

const moreFollows = "… (a download has the rest)"

func cut(text string) string {
	if len(text) <= shownText {
		return text
	}
	return strings.ToValidUTF8(text[:shownText], "") + moreFollows
}
