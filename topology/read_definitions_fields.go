package topology

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
)

// The reader takes "1" for 1, and null for a field that is left out. The broker's import does not.

// importedField is one on which an import fails if it has another form.
type importedField struct {
	// section and component say which objects have it, and path where.
	section, component string
	path               []string
	form               fieldForm
	required           bool
}

type fieldForm struct {
	name string
	tags []string
}

var (
	textForm   = fieldForm{"text", []string{"!!str"}}
	numberForm = fieldForm{"a number", []string{"!!int", "!!float"}}
	flagForm   = fieldForm{"true or false", []string{"!!bool"}}
	objectForm = fieldForm{"an object", []string{"!!map"}}
	// An empty table is [] in old exports.
	tableForm = fieldForm{"an object", []string{"!!map", "!!seq"}}
	tagsForm  = fieldForm{"a list", []string{"!!seq", "!!str"}}
)

// importedFields were each tried on RabbitMQ 3.13 and 4.2.
var importedFields = func() (all []importedField) {
	const required, optional = true, false
	add := func(objects string, form fieldForm, isRequired bool, paths ...string) {
		section, component, _ := strings.Cut(objects, " ")
		for _, path := range paths {
			all = append(all, importedField{section, component, strings.Split(path, "."), form, isRequired})
		}
	}
	add("vhosts", objectForm, optional, "metadata")
	add("vhosts", textForm, optional, "metadata.default_queue_type")
	add("users", tagsForm, required, "tags")
	add("users", textForm, optional, hashField)
	add("users", objectForm, optional, "limits")
	add("permissions", textForm, required, "user", "configure", "write", "read")
	add("topic_permissions", textForm, required, "user", "write", "read")
	add("policies", textForm, optional, "name", "pattern", "apply-to")
	add("policies", numberForm, optional, "priority")
	add("parameters", textForm, required, "component")
	add("parameters operator_policy", textForm, optional, "name", "value.pattern")
	add("parameters operator_policy", numberForm, required, "value.priority")
	add("parameters vhost-limits", textForm, required, "name")
	add("parameters vhost-limits", tableForm, required, "value")
	add("parameters vhost-limits", numberForm, optional, "value.max-queues", "value.max-connections")
	add("queues", flagForm, optional, "durable", "auto_delete")
	add("queues", tableForm, optional, "arguments")
	add("exchanges", tableForm, optional, "arguments")
	add("bindings", textForm, optional, "routing_key")
	add("bindings", tableForm, optional, "arguments")
	return all
}()

// fault says what is wrong with the field in that object, and where. It is "" if nothing is.
func (f importedField) fault(object *yaml.Node) (fault string, at *yaml.Node) {
	last := len(f.path) - 1
	parent := member(object, f.path[:last]...)
	value := member(parent, f.path[last])
	e, isWritten := fields{list: pairs(parent)}.get(f.path[last])
	switch {
	case parent == nil, value != nil && isPlaceholder(value.Value):
	case value == nil && isWritten:
		return "is null", e.key
	case value == nil && f.required:
		return "is missing", object
	case value != nil && !slices.Contains(f.form.tags, value.ShortTag()):
		return "is not " + f.form.name, value
	}
	return "", nil
}

// findFieldFlaws gives each flaw once, at the first object that has it.
func (d *definitionsReader) findFieldFlaws(root *yaml.Node) {
	for _, section := range pairs(root) {
		if slices.Contains(managedSections, section.name) && section.value.Kind != yaml.SequenceNode {
			d.addImportFlaw(section.name, nil, section.key, fmt.Sprintf("%q is not a list, so the broker fails to import this file", section.name), "write it as a list, or leave it out")
		}
	}
	for _, field := range importedFields {
		d.findFirstFlaw(root, field.section, func(object *yaml.Node) (at *yaml.Node, message, fix string) {
			if field.component != "" && memberText(object, "component") != field.component || facts.IsBrokerName(memberText(object, "name")) {
				return nil, "", ""
			}
			fault, at := field.fault(object)
			if at == nil {
				return nil, "", ""
			}
			return at, fmt.Sprintf("%q %s, so the broker fails to import this file", field.path[len(field.path)-1], fault), "give it as " + field.form.name
		})
	}
	d.findFirstFlaw(root, "users", func(user *yaml.Node) (at *yaml.Node, message, fix string) {
		hash := member(user, hashField)
		if hash == nil || hash.ShortTag() != "!!str" || isPlaceholder(hash.Value) {
			return nil, "", ""
		}
		if _, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(hash.Value), "")); err != nil {
			at = hash
		}
		return at, "the password hash is not base64, so the broker fails to import this file", "make one with `rabbitmqctl hash_password`"
	})
	d.findFirstFlaw(root, parametersList, func(parameter *yaml.Node) (at *yaml.Node, message, fix string) {
		// A plugin may bring a component of its own, so only a near miss is a flaw.
		known, component := namesInFormats(func(format kindFormat) string { return format.component }), memberText(parameter, "component")
		fix = suggest.DidYouMean(component, known)
		if fix != "" && !slices.Contains(known, component) {
			at = member(parameter, "component")
		}
		return at, fmt.Sprintf("the broker has no component %q, so it fails to import this file", component), fix
	})
	d.findFirstFlaw(root, "vhosts", func(vhost *yaml.Node) (at *yaml.Node, message, fix string) {
		const field = "default_queue_type"
		if given := memberText(vhost, field); member(vhost, "metadata", field) == nil && (given == string(Quorum) || given == string(Stream)) {
			at = member(vhost, field)
		}
		return at, `an import reads "` + field + `" only inside "metadata", so it would make this vhost's queues classic`, `move it into "metadata"`
	})
}

// findFirstFlaw takes a check that gives a nil place for an object without the flaw.
func (d *definitionsReader) findFirstFlaw(root *yaml.Node, section string, check func(object *yaml.Node) (at *yaml.Node, message, fix string)) {
	flawed := slices.DeleteFunc(elements(member(root, section)), func(object *yaml.Node) bool {
		at, _, _ := check(object)
		return at == nil || object.Kind != yaml.MappingNode
	})
	if len(flawed) == 0 {
		return
	}
	at, message, fix := check(flawed[0])
	if others := len(flawed) - 1; others > 0 {
		message += "; likewise in " + display.Number(others) + " more of " + strconv.Quote(section)
	}
	d.addImportFlaw(section, flawed[0], at, message, fix)
}

func (d *definitionsReader) addImportFlaw(section string, object, at *yaml.Node, message, fix string) {
	flaw := Flaw{Kind: KindVhost, Name: d.ownVhost, Problem: Problem{Rule: ruleDefinitionsIncomplete, Pos: d.pos(at), Message: message, Fix: fix}}
	format, isKind := findFormat(func(format kindFormat) bool {
		return format.list == section && format.component == memberText(object, "component")
	})
	if object != nil && isKind {
		flaw.Kind, flaw.Name = format.kind, exportedNameOf(format.kind, object)
		flaw.Message = "in " + display.Object(flaw.Kind, flaw.Name) + ", " + message
	}
	d.addFlaw(cmp.Or(memberText(object, "vhost"), d.ownVhost), flaw)
}
