package topology

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
)

var (
	// runWideFields hold for every vhost, whichever document gives them.
	runWideFields     = []string{clusterField, "rabbitmq", "vars"}
	vhostWideFields   = slices.Concat([]string{"defaults"}, objectSections, []string{"lint", "prune"})
	environmentFields = slices.Concat(runWideFields, vhostWideFields, []string{"description"})
	environmentName   = regexp.MustCompile(`^[\pL\d_][\pL\d_./-]*$`)
)

// environment is the chosen one. It is zero if the input has none.
type environment struct {
	// parts are what each document says of it.
	parts     []*environmentPart
	variables map[string]string
	// writtenVariables have each one's [reader.writtenForm].
	writtenVariables map[string]string
	version          Version
	// cluster is nil if it is not given, and empty if it is taken away.
	cluster *string
	changes map[string]*vhostChanges
	// removedArguments has, for a changed table of arguments, the names that the defaults may not give it either.
	removedArguments map[*yaml.Node][]string
}

type environmentPart struct {
	document sharedDocument
	settings fields
	// vhost is that of the document. It is nil for one that has only what is shared, which is for the input's one vhost.
	vhost *string
}

func (d sharedDocument) environments() []entry {
	section, found := d.sections.get(environmentsSection)
	if !found {
		return nil
	}
	return d.entries(section.value, section.name)
}

func environmentNames(documents []sharedDocument) (names []string) {
	for _, document := range documents {
		for _, e := range document.environments() {
			if !environmentName.MatchString(e.name) {
				document.fail(e.key, fmt.Sprintf("an environment cannot be called %q", e.name), "use letters, digits, and _ . / -")
			}
			names = append(names, e.name)
			// Any of them may be a password, and they are seldom what a problem is about.
			for _, variable := range pairs(member(e.value, "vars")) {
				document.source.hide(variable.value)
			}
		}
	}
	return withoutRepeats(names)
}

func (l *loader) readEnvironment(documents []sharedDocument) {
	if !l.checkChoice(documents) {
		return
	}
	for _, document := range documents {
		if e, found := (fields{list: document.environments()}).get(l.options.Environment); found {
			document.keepPlaces(e.value)
			settings := document.fields(e.value, "an environment", environmentFields)
			l.environment.parts = append(l.environment.parts, &environmentPart{document: document, settings: document.withTestsByName(settings)})
		}
	}
	l.environment.changes, l.environment.removedArguments = map[string]*vhostChanges{}, map[*yaml.Node][]string{}
	r := l.environment.parts[0].document.reader
	r.readRunWide(r.unitedSettings(l.environment.parts, runWideFields))
	// A vhost's name may need the variables.
	for _, part := range l.environment.parts {
		if document := part.document; !isOnlyShared(document.sections) {
			name, _, _ := document.vhostOfDocument(document.sections, document.root)
			part.vhost = &name
		}
	}
}

// checkChoice reports whether there is an environment to read.
func (l *loader) checkChoice(documents []sharedDocument) bool {
	names, chosen := environmentNames(documents), l.options.Environment
	problem := Problem{Rule: ruleSchema}
	if i := slices.IndexFunc(documents, func(d sharedDocument) bool { return len(d.environments()) > 0 }); i >= 0 {
		section, _ := documents[i].sections.get(environmentsSection)
		problem.Pos = documents[i].pos(section.key)
	}
	switch {
	case slices.Contains(names, chosen):
		return true
	case len(names) == 0 && chosen == "":
		return false
	case len(names) == 0:
		problem.Message, problem.Fix = fmt.Sprintf("the input has no environments, so none is called %q", chosen), "also name the file that has them, or leave out --env"
	case chosen == "":
		problem.Message, problem.Fix = "the input has environments, and none is chosen", "pass --env or set RMQTOPO_ENV, to one of: "+strings.Join(names, ", ")
	default:
		problem.Message, problem.Fix = fmt.Sprintf("there is no environment %q", chosen), suggest.OrList(chosen, names)
	}
	l.report(problem)
	return false
}

func (r *reader) readRunWide(settings fields) {
	if e, found := settings.get("vars"); found {
		r.readVariables(e)
	}
	if e, found := settings.get("rabbitmq"); found {
		r.environment.version, _ = r.targetVersion(e)
	}
	if e, found := settings.get(clusterField); found {
		r.environment.cluster = new("")
		if !r.optsOut(e) {
			*r.environment.cluster = r.clusterName(e)
		}
	}
}

// readVariables lets each one refer to those before it.
func (r *reader) readVariables(section entry) {
	r.environment.variables, r.environment.writtenVariables = map[string]string{}, map[string]string{}
	for _, e := range r.entries(section.value, section.name) {
		if !variableName.MatchString(e.name) {
			r.fail(e.key, fmt.Sprintf("${%s} could not refer to this variable", e.name), variableNameFix)
		}
		if _, overridden := r.options.Overrides[e.name]; !overridden {
			r.environment.variables[e.name] = r.name(e)
			r.environment.writtenVariables[e.name] = r.writtenForm(e.value)
		}
	}
}

// unitedSettings joins what several documents say of one environment.
func (r *reader) unitedSettings(parts []*environmentPart, names []string) fields {
	var united []entry
	for _, part := range parts {
		united = r.unite(united, slices.DeleteFunc(slices.Clone(part.settings.list), func(e entry) bool { return !slices.Contains(names, e.name) }), 0)
	}
	return fields{list: united}
}

// unite reports a setting that both give, unless they give it the same single value.
func (r *reader) unite(first, second []entry, depth int) []entry {
	united, index := slices.Clone(first), indexByName(first)
	for _, e := range second {
		i, found := index[e.name]
		if !found {
			united = append(united, e)
			continue
		}
		switch earlier := united[i].value; {
		case isNull(e.value):
		case isNull(earlier):
			united[i] = e
		case depth > maxNesting:
			r.failTooDeep(e.key)
		case earlier.Kind == yaml.MappingNode && e.value.Kind == yaml.MappingNode:
			united[i].value = r.mappingOf(earlier, r.unite(r.entries(earlier, e.name), r.entries(e.value, e.name), depth+1))
		case earlier.Kind != yaml.ScalarNode || e.value.Kind != yaml.ScalarNode || earlier.Value != e.value.Value:
			r.reportTwice(fmt.Sprintf("%q in environment %q", e.name, r.options.Environment), r.pos(e.key), r.pos(united[i].key))
		}
	}
	return united
}

func indexByName(entries []entry) map[string]int {
	index := make(map[string]int, len(entries))
	for i, e := range entries {
		index[e.name] = i
	}
	return index
}

// mappingOf makes a mapping that stands in the place of another node.
func (r *reader) mappingOf(original *yaml.Node, entries []entry) *yaml.Node {
	node := r.nodeAt(r.pos(original), yaml.Node{Kind: yaml.MappingNode})
	for _, e := range entries {
		node.Content = append(node.Content, e.key, e.value)
	}
	return node
}

// finishEnvironment comes after every document has been read.
func (l *loader) finishEnvironment() {
	if l.environment.cluster != nil {
		l.cluster.text = *l.environment.cluster
	}
	changed := map[*vhostBuilder]*documentReader{}
	for _, part := range l.environment.parts {
		if vhost := l.vhostOfPart(part); vhost != nil {
			changed[vhost] = part.document.newDocumentReader(part.document.sections, vhost)
			changed[vhost].addNewObjects(part)
		}
	}
	for _, d := range changed {
		d.changeLintAndPrune()
	}
	l.noticeMisspeltVariables()
}

// noticeMisspeltVariables passes over one that is merely unused, as the run may have only some of the files.
func (l *loader) noticeMisspeltVariables() {
	unset := slices.DeleteFunc(slices.Sorted(maps.Keys(l.usedVariables)), func(name string) bool { return l.environment.variables[name] != "" })
	for _, part := range l.environment.parts {
		section, _ := part.settings.get("vars")
		for _, variable := range pairs(section.value) {
			if meant := suggest.DidYouMean(variable.name, unset); meant != "" && !l.usedVariables[variable.name] {
				part.document.notice(variable.key, "nothing uses the variable "+variable.name, meant)
			}
		}
	}
}

// namesNoVhost recognises a document that brings vhost "/" into being only by a setting such as `rabbitmq`.
// Its environment is surely not meant for that empty vhost.
func (l *loader) namesNoVhost(part *environmentPart) bool {
	vhost := l.byName[*part.vhost]
	return !part.document.sections.has("vhost") && vhost != nil && len(vhost.named) == 0 &&
		slices.ContainsFunc(l.vhosts, func(other *vhostBuilder) bool { return len(other.named) > 0 })
}

// vhostOfPart is nil for a part that changes no vhost.
func (l *loader) vhostOfPart(part *environmentPart) *vhostBuilder {
	i := slices.IndexFunc(part.settings.list, func(e entry) bool { return slices.Contains(vhostWideFields, e.name) })
	switch {
	case i < 0:
		return nil
	case part.vhost != nil && !l.namesNoVhost(part):
		return l.byName[*part.vhost]
	case len(l.vhosts) == 1:
		return l.vhosts[0]
	}
	e := part.settings.list[i]
	part.document.fail(e.key, "the input has several vhosts, and this document does not say whose "+e.name+" these are", "add `vhost: NAME` at its top")
	return nil
}
