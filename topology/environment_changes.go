package topology

import (
	"fmt"
	"iter"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
)

const testsSection = "tests"

// vhostChanges are what the chosen environment says of one vhost. They are nil if there is none.
type vhostChanges struct {
	settings fields
	objects  map[sectionEntry]*objectChange
}

type sectionEntry struct{ section, name string }

type objectChange struct {
	entry
	// made is true once an object of that name has been read.
	made bool
	// adds is true if no document has the object, which is then read from the change itself.
	adds bool
}

func (r *reader) changesTo(vhost string) *vhostChanges {
	if len(r.environment.parts) == 0 || r.environment.changes[vhost] != nil {
		return r.environment.changes[vhost]
	}
	parts := slices.DeleteFunc(slices.Clone(r.environment.parts), func(part *environmentPart) bool { return part.vhost != nil && *part.vhost != vhost })
	changes := &vhostChanges{settings: r.unitedSettings(parts, vhostWideFields), objects: map[sectionEntry]*objectChange{}}
	for section, e := range r.objectsIn(changes.settings) {
		changes.objects[sectionEntry{section, e.name}] = &objectChange{entry: e}
	}
	r.environment.changes[vhost] = changes
	return changes
}

// objectsIn yields each object of an environment with its section.
func (r *reader) objectsIn(settings fields) iter.Seq2[string, entry] {
	return func(yield func(string, entry) bool) {
		for _, section := range settings.list {
			if !slices.Contains(objectSections, section.name) {
				continue
			}
			for _, e := range r.entries(section.value, section.name) {
				if !yield(section.name, e) {
					return
				}
			}
		}
	}
}

// withTestsByName turns the list of tests into a mapping, so that they are changed as other objects are.
func (r *reader) withTestsByName(settings fields) fields {
	for i, section := range settings.list {
		if section.name != testsSection {
			continue
		}
		var tests []entry
		for _, item := range r.items(section) {
			test := r.fields(item, "a test", testFields)
			r.require(test, item, "a test", "name")
			if name, found := test.get("name"); found {
				tests = append(tests, entry{key: name.value, value: item})
			}
		}
		settings.list[i].value = r.mappingOf(section.value, tests)
	}
	return settings
}

// changedObject gives an object as the environment has it, if it has it at all.
func (d *documentReader) changedObject(section string, object entry) (changed entry, exists bool) {
	if d.changes == nil {
		return object, true
	}
	change := d.changes.objects[sectionEntry{section, object.name}]
	if change == nil {
		return object, true
	}
	again := change.made
	change.made = true
	if d.optsOut(change.entry) {
		return object, false
	}
	if change.adds || change.value.Kind != yaml.MappingNode && !isNull(change.value) {
		return entry{object.name, object.key, change.value}, true
	}
	changes := d.entries(change.value, object.name)
	settings := d.entries(object.value, object.name)
	if section == "queues" {
		settings = d.withInherited(settings, changes)
	}
	// An object and its external stubs are all changed, and between them get the new bindings once.
	if isBindings := func(e entry) bool { return e.name == "bindings" }; again && slices.ContainsFunc(changes, isBindings) {
		settings, changes = slices.DeleteFunc(settings, isBindings), slices.DeleteFunc(changes, isBindings)
	}
	object.value = d.mappingOf(object.value, d.change(section, settings, changes, 0))
	return object, true
}

// withInherited makes a queue's own the groups of settings that it has from the defaults and that are
// changed. A group of its own replaces the defaults' as a whole, and so would lose the rest of it.
func (d *documentReader) withInherited(settings, changes []entry) []entry {
	own, changed := fields{list: settings}, fields{list: changes}
	defaults, found := d.defaults.get("queue")
	if !found || d.isExternal(own) {
		return settings
	}
	for _, e := range d.entries(defaults.value, defaults.name) {
		if (e.name == setting.DeadLetterGroup || e.name == "alert") && changed.has(e.name) && !own.has(e.name) {
			settings = append(settings, e)
		}
	}
	return settings
}

func (d *documentReader) changedTest(item *yaml.Node) (changed *yaml.Node, exists bool) {
	if d.changes == nil || item.Kind != yaml.MappingNode {
		return item, true
	}
	name, found := fields{list: d.entries(item, "a test")}.get("name")
	if !found {
		return item, true
	}
	test, exists := d.changedObject(testsSection, entry{d.name(name), name.value, item})
	return test.value, exists
}

func (d *documentReader) changedDefaults(document fields) fields {
	read := func(from fields) []entry {
		if section, found := from.get("defaults"); found {
			return d.fields(section.value, section.name, defaultsFields).list
		}
		return nil
	}
	if d.changes == nil {
		return fields{list: read(document)}
	}
	if section, found := d.changes.settings.get("defaults"); found && d.optsOut(section) {
		return fields{}
	}
	return fields{list: d.change("defaults", read(document), read(d.changes.settings), 0)}
}

// change lays an environment's settings over those of one mapping, which has that name.
func (r *reader) change(within string, settings, changes []entry, depth int) []entry {
	before := indexByName(settings)
	replaced := map[string]bool{}
	var made []entry
	for _, e := range changes {
		replaced[e.name] = true
		switch {
		case r.optsOut(e) && !readsFalse(within, e.name):
			continue
		case depth > maxNesting:
			r.failTooDeep(e.key)
		case e.value.Kind == yaml.MappingNode:
			var earlier []entry
			if i, found := before[e.name]; found && settings[i].value.Kind == yaml.MappingNode {
				earlier = r.entries(settings[i].value, e.name)
			}
			e.value = r.changeMapping(e, earlier, depth+1)
		}
		made = append(made, e)
		for _, rival := range rivalsOf(within, e.name) {
			replaced[rival] = true
		}
	}
	return append(slices.DeleteFunc(settings, func(e entry) bool { return replaced[e.name] }), made...)
}

func (r *reader) changeMapping(change entry, settings []entry, depth int) *yaml.Node {
	changes := r.entries(change.value, change.name)
	changed := r.mappingOf(change.value, r.change(change.name, settings, changes, depth))
	for _, e := range changes {
		if change.name == "arguments" && r.optsOut(e) {
			r.environment.removedArguments[changed] = append(r.environment.removedArguments[changed], e.name)
		}
	}
	return changed
}

// readsFalse is true for the settings where `false` does more than leaving them out: it is a value, undoes a default, or lifts a limit.
func readsFalse(within, name string) bool {
	switch within {
	case "queues", "queue":
		return slices.Contains(queueSettingFields, name)
	case "exchanges", "exchange":
		return slices.Contains(exchangeSettingFields, name) && name != "type"
	}
	return within == "limits"
}

// rivalForms has, by the mapping that they are in, the ways to say one thing of which only one may be given.
// The first setting of a form is the one that chooses it.
var rivalForms = map[string][][]string{
	setting.DeadLetterGroup: {{"queue"}, {"exchange", "routing_key"}},
	"publishers":            {{"key"}, {"keys"}},
	"users":                 {{passwordField}, {passwordField + "_env"}, {passwordField + "_file"}, {hashField, "hashing_algorithm"}},
	"from":                  {{"queue"}, {"exchange", "key"}},
	"to":                    {{"queue"}, {"exchange", "key"}},
}

// rivalsOf names the settings that give way to one from an environment.
func rivalsOf(within, name string) (rivals []string) {
	if slices.Contains([]string{"upstreams", "from", "to"}, within) && slices.Contains(locationFields, name) {
		return locationFields
	}
	forms := rivalForms[within]
	if i := slices.IndexFunc(forms, func(form []string) bool { return form[0] == name }); i >= 0 {
		return slices.Concat(slices.Concat(forms[:i], forms[i+1:])...)
	}
	return nil
}

// addNewObjects reads the objects of one document's environment that no document has.
func (d *documentReader) addNewObjects(part *environmentPart) {
	for section, e := range d.objectsIn(part.settings) {
		change := d.changes.objects[sectionEntry{section, e.name}]
		switch {
		case change == nil || change.made:
		case d.optsOut(change.entry):
			d.fail(e.key, fmt.Sprintf("%s has no %q to remove", section, e.name), "check its name, or delete this entry")
		case section == testsSection:
			change.made = true
			d.readTest(change.value, d.vhost)
		default:
			change.adds = true
			d.addNewObject(section, change.entry)
		}
	}
}

func (d *documentReader) addNewObject(section string, object entry) {
	format, _ := findFormat(func(format kindFormat) bool { return format.section == section })
	if d.vhost.has(objectName{format.kind, object.name}) && format.asked == nil {
		d.fail(object.key, fmt.Sprintf("an environment cannot change %s, which comes from an export or a manifest", display.Object(format.kind, object.name)),
			"change it there, or convert that file with `rmqtopo import`")
		return
	}
	if meant := suggest.DidYouMean(object.name, d.unchangedNames(section, format.kind)); meant != "" {
		d.notice(object.key, fmt.Sprintf("this adds %s, which no document has", display.Object(format.kind, object.name)), meant)
	}
	d.readSection(entry{section, object.key, d.mappingOf(object.key, []entry{object})})
}

// maxSuggestedChanges bounds the searches for a near name, each of which reads every name.
const maxSuggestedChanges = 100

// unchangedNames are those of the objects that the environment leaves as they are.
func (d *documentReader) unchangedNames(section string, kind Kind) (names []string) {
	if len(d.changes.objects) > maxSuggestedChanges {
		return nil
	}
	for id := range d.vhost.named {
		if id.kind == kind && d.changes.objects[sectionEntry{section, id.name}] == nil {
			names = append(names, id.name)
		}
	}
	slices.Sort(names)
	return names
}

// changeLintAndPrune replaces what the vhost's documents have given together.
func (d *documentReader) changeLintAndPrune() {
	if section, found := d.changes.settings.get("lint"); found {
		d.changeLint(section)
	}
	if section, found := d.changes.settings.get("prune"); found {
		d.changePrune(section)
	}
}

func (d *documentReader) changeLint(section entry) {
	if d.optsOut(section) {
		d.vhost.LintRules = nil
		return
	}
	for _, rules := range d.fields(section.value, section.name, lintFields).list {
		for _, rule := range d.entries(rules.value, "lint.rules") {
			delete(d.vhost.LintRules, rule.name)
			delete(d.vhost.stated, severityOf+rule.name)
		}
	}
	d.readLint(entry{section.name, section.key, d.changeMapping(section, nil, 0)}, d.vhost)
}

func (d *documentReader) changePrune(section entry) {
	bounds := &d.vhost.Prune
	if d.optsOut(section) {
		*bounds = PruneBounds{}
		return
	}
	for _, e := range d.fields(section.value, section.name, pruneFields).list {
		switch e.name {
		case "only":
			bounds.Only = nil
		case "except":
			bounds.Except = nil
		case "kinds":
			bounds.Kinds = nil
			delete(d.vhost.stated, pruneKinds)
		}
	}
	d.readPrune(entry{section.name, section.key, d.changeMapping(section, nil, 0)}, d.vhost)
}
