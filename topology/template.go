package topology

import (
	"fmt"
	"maps"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
)

// nameParameter is the one that every use gives.
const nameParameter = "name"

var (
	templateSections = []string{"exchanges", "queues", "policies", "publishers", "permissions", "tests"}
	templateFields   = slices.Concat([]string{"params", "description"}, templateSections)
)

// template is a set of objects that is written once and used under many names.
type template struct {
	name string
	pos  Position
	// parameters have their default as their value, or null if they are required.
	parameters []entry
	sections   []entry
}

func (t *template) parameterNames() []string {
	return group.Names(t.parameters, func(e entry) string { return e.name })
}

func (r *reader) readTemplates(section entry) {
	r.keepPlaces(section.value)
	for _, named := range r.entries(section.value, section.name) {
		t := &template{name: named.name, pos: r.pos(named.key)}
		for _, e := range r.fields(named.value, "a template", templateFields).list {
			if e.name == "params" {
				t.parameters = r.readParameters(e)
			} else if slices.Contains(templateSections, e.name) {
				t.sections = append(t.sections, e)
			}
		}
		if first := r.templates[t.name]; first != nil {
			r.reportTwice(fmt.Sprintf("template %q", t.name), t.pos, first.pos)
		}
		r.templates[t.name] = t
	}
}

func (r *reader) readParameters(section entry) []entry {
	if section.value.Kind == yaml.SequenceNode {
		r.fail(section.value, "params must be a mapping, and this is a list", "write {NAME: null} for one that is required, and {NAME: DEFAULT} for one that is not")
		return nil
	}
	return slices.DeleteFunc(r.entries(section.value, section.name), func(e entry) bool {
		if !variableName.MatchString(e.name) {
			r.fail(e.key, fmt.Sprintf("${%s} could not refer to this parameter", e.name), variableNameFix)
		}
		if e.name == nameParameter && !isNull(e.value) {
			r.fail(e.key, "name is always that of the use, so it can have no default", "remove it")
		}
		return e.name == nameParameter
	})
}

func (d *documentReader) readUses(section entry) {
	for _, uses := range d.entries(section.value, section.name) {
		t := d.templates[uses.name]
		if t == nil {
			d.fail(uses.key, fmt.Sprintf("there is no template %q", uses.name), d.unknownTemplateFix(uses.name))
			continue
		}
		for _, use := range d.entries(uses.value, "the uses of a template") {
			d.readUse(t, use)
			d.forgetCopies()
		}
	}
}

func (l *loader) unknownTemplateFix(name string) string {
	if len(l.templates) == 0 {
		return "declare it under `templates`, or also name the file that does"
	}
	return suggest.OrList(name, slices.Sorted(maps.Keys(l.templates)))
}

func (d *documentReader) readUse(t *template, named entry) {
	before := len(d.problems)
	use := &expansion{reader: d.reader, template: t, use: &Use{Template: t.name, Name: named.name, Pos: d.pos(named.key)}}
	use.bindArguments(named)
	if len(d.problems) > before {
		return
	}
	sections := slices.Clone(t.sections)
	for i := range sections {
		sections[i].value = use.copyOf(sections[i].value, 0)
	}
	if len(d.problems) > before {
		return
	}
	for _, section := range sections {
		d.readSection(section)
	}
}

// bindArguments gives each parameter its value. A default may refer to the ones that are given, and to those before it.
func (x *expansion) bindArguments(named entry) {
	given := x.readArguments(named)
	if given.mistaken {
		return
	}
	x.arguments = map[string]*yaml.Node{nameParameter: {Kind: yaml.ScalarNode, Style: yaml.SingleQuotedStyle, Value: escapeVariables(named.name)}}
	outside := &expansion{reader: x.reader, expandsVariables: true}
	for _, e := range given.list {
		x.arguments[e.name] = outside.copyOf(e.value, 0)
	}
	defaults := *x
	defaults.expandsVariables = true
	for _, parameter := range x.template.parameters {
		if !given.has(parameter.name) {
			x.arguments[parameter.name] = defaults.copyOf(parameter.value, 0)
		}
	}
}

func (x *expansion) readArguments(named entry) fields {
	before := len(x.problems)
	known := x.template.parameterNames()
	given := x.entries(named.value, "a use's parameters")
	for _, e := range given {
		switch {
		case e.name == nameParameter:
			x.fail(e.key, fmt.Sprintf("name is always that of the use, here %q", named.name), "remove it")
		case len(known) == 0:
			x.fail(e.key, fmt.Sprintf("template %q has no parameters", x.template.name), "remove it, or list it under the template's `params`")
		case !slices.Contains(known, e.name):
			x.fail(e.key, fmt.Sprintf("template %q has no parameter %q", x.template.name, e.name), suggest.OrList(e.name, known))
		case isNull(e.value):
			x.failNull(e)
		}
	}
	arguments := fields{given, len(x.problems) > before}
	// A misspelt parameter is not reported as a missing one too.
	for _, parameter := range x.template.parameters {
		if isNull(parameter.value) && !arguments.mistaken && !arguments.has(parameter.name) {
			x.fail(named.key, fmt.Sprintf("%q does not give parameter %q, which template %q requires", named.name, parameter.name, x.template.name),
				fmt.Sprintf("add `%s: VALUE` here, or give it a default at %s", parameter.name, x.pos(parameter.key)))
		}
	}
	arguments.mistaken = len(x.problems) > before
	return arguments
}
