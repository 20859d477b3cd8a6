package topology

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Templates and environments bear on every document of a run, so they are read before any other part of it.

const (
	templatesSection    = "templates"
	useSection          = "use"
	environmentsSection = "environments"
	clusterField        = "cluster"
)

// shared is the part of a loader that is about templates and environments.
type shared struct {
	// onlyFind, if set, is given each document in place of reading it.
	onlyFind    func(root *yaml.Node)
	templates   map[string]*template
	environment environment
	cluster     statedValue
	// places has the position of each node that may be read as part of another file, or in a use of a template.
	places map[*yaml.Node]Position
	// firstShared is the place of the first document that has nothing but what is shared.
	firstShared Position
}

// sharedDocument is one that has templates or environments.
type sharedDocument struct {
	*reader
	root     *yaml.Node
	sections fields
}

// findSharedDocuments parses only the files that mention one of those sections.
func (l *loader) findSharedDocuments(files []textFile, sections ...string) (documents []sharedDocument) {
	l.places = map[*yaml.Node]Position{}
	for _, file := range files {
		if !slices.ContainsFunc(sections, func(section string) bool { return strings.Contains(file.text, section) }) {
			continue
		}
		r := l.newReader(file)
		r.ownFormat = true
		finder := newLoader(l.options)
		finder.keptDocuments = l.keptDocuments
		finder.onlyFind = func(root *yaml.Node) {
			document := sharedDocument{r, root, fields{list: r.topLevelEntries(root)}}
			if isShared(document.sections) {
				documents = append(documents, document)
			}
		}
		finder.newReader(file).parse(file.text)
		for _, problem := range finder.problems {
			if problem.Rule == ruleSyntax {
				l.report(problem)
			}
		}
	}
	return documents
}

// readShared reports whether the documents can be read. Without their templates and variables they would seem full of mistakes.
func (l *loader) readShared(files []textFile) bool {
	unreadable := len(l.problems)
	documents := l.findSharedDocuments(files, templatesSection, environmentsSection)
	// A file that cannot be read may have what the others lack.
	if len(l.problems) > unreadable || unreadable > 0 && (len(documents) > 0 || l.options.Environment != "") {
		return false
	}
	l.readEnvironment(documents)
	l.templates = map[string]*template{}
	for _, document := range documents {
		if section, found := document.sections.get(templatesSection); found {
			document.readTemplates(section)
		}
	}
	return len(l.problems) == unreadable
}

// keepPlaces lets the reader of another file tell where a node and its parts were written.
func (r *reader) keepPlaces(node *yaml.Node) {
	if _, kept := r.places[node]; kept {
		return
	}
	r.places[node] = r.pos(node)
	for _, part := range node.Content {
		r.keepPlaces(part)
	}
	if node.Alias != nil {
		r.keepPlaces(node.Alias)
	}
}

// nodeAt makes a node that counts as written at a place.
func (l *loader) nodeAt(pos Position, node yaml.Node) *yaml.Node {
	node.Line, node.Column = pos.Line, pos.Column
	l.places[&node] = pos
	return &node
}

func isShared(document fields) bool {
	return document.has(templatesSection) || document.has(environmentsSection)
}

// isOnlyShared recognises a file of templates or environments, which must not bring vhost "/" into being.
func isOnlyShared(document fields) bool {
	return isShared(document) && !slices.ContainsFunc(document.list, func(e entry) bool {
		return !slices.Contains([]string{"version", clusterField, templatesSection, environmentsSection}, e.name)
	})
}

func (l *loader) finishShared() {
	if len(l.vhosts) == 0 && l.firstShared.File != "" {
		l.vhost("/", l.firstShared)
	}
	l.finishEnvironment()
}

// readCluster reads the name of the one cluster that the run is for.
func (r *reader) readCluster(e entry) {
	stated := statedValue{r.clusterName(e), r.pos(e.value)}
	if r.cluster.text == "" {
		r.cluster = stated
	} else if stated.text != r.cluster.text && stated.text != "" {
		r.reportDisagreement(clusterField, stated, r.cluster)
	}
}

// clusterName refuses an empty one, which would guard nothing.
func (r *reader) clusterName(e entry) string {
	name, ok := r.text(e)
	if ok && name == "" {
		r.fail(e.value, "cluster is empty", "write the name that `rabbitmqctl cluster_status` shows, or remove it")
	}
	return name
}
