package topology

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// Definitions that are the text of a value, as in a ConfigMap, a Secret or Helm values.

var (
	definitionsName = regexp.MustCompile(`(?i)definitions?(?:[._-][\w.-]*)?\.json|^(?:load_?)?definitions?$`)
	definitionsFile = regexp.MustCompile(`(?i)definitions?(?:[._-][\w.-]*)?\.json`)
	exportList      = regexp.MustCompile(`"(?:` + strings.Join(managedSections, "|") + `)"\s*:\s*\[`)
	operatorHead    = regexp.MustCompile(`apiVersion"?: *["']?rabbitmq\.com/`)
	operatorSpec    = regexp.MustCompile(`kind"?: *["']?(?:` + strings.Join(operatorKindNames(), "|") + `)\b`)
)

func holdsOperatorManifest(text string) bool {
	return operatorHead.MatchString(text) && operatorSpec.MatchString(text)
}

// embeddedSearch looks through one document for RabbitMQ objects.
type embeddedSearch struct {
	*reader
	// takesManifests is true in Helm values, whose charts deploy the manifests that they list.
	takesManifests bool
	found          bool
	// unread is the first key whose value may declare objects in a form that is not read.
	unread *yaml.Node
}

// readHelmValues reports whether the document holds anything that can be read.
func (r *reader) readHelmValues(root *yaml.Node) bool {
	if root.Kind != yaml.MappingNode || member(root, "terraform_version") != nil {
		return false
	}
	search := embeddedSearch{reader: r, takesManifests: true}
	search.within(entry{"", root, root}, false)
	if search.found {
		search.noticeUnread()
	}
	return search.found
}

// within does not follow aliases, as it meets each value where that is anchored.
func (s *embeddedSearch) within(e entry, isBase64 bool) {
	switch node := e.value; {
	case node.Kind == yaml.ScalarNode:
		s.inText(e, isBase64)
	case operatorKinds[memberText(node, "kind")] != nil && member(node, "spec") != nil && namesOperator(node):
		s.inManifest(e)
	case node.Kind == yaml.MappingNode:
		if slices.ContainsFunc(pairs(node), listsObjects) {
			s.markUnread(e.key)
		}
		for i := 0; i+1 < len(node.Content); i += 2 {
			s.within(entry{node.Content[i].Value, node.Content[i], node.Content[i+1]}, isBase64)
		}
	default:
		for _, item := range node.Content {
			s.within(entry{e.name, e.key, item}, isBase64)
		}
	}
}

// listsObjects recognises the settings from which a chart makes objects in its own way.
func listsObjects(e entry) bool {
	return (e.name == "queues" || e.name == "exchanges") && (len(e.value.Content) > 0 || strings.Contains(e.value.Value, "{"))
}

func (s *embeddedSearch) inManifest(e entry) {
	if !s.takesManifests {
		s.markUnread(e.key)
		return
	}
	s.found = true
	s.keepManifest(kubernetesObject{s.reader, e.value})
}

func (s *embeddedSearch) inText(e entry, isBase64 bool) {
	text := e.value.Value
	if decoded, isEncoded := decodeBase64If(isBase64 || definitionsName.MatchString(e.name), text); isEncoded {
		text, isBase64 = decoded, true
	} else {
		isBase64 = false
	}
	switch {
	case isDefinitions(e.name, text):
		s.found = true
		embedded := embeddedText{s.reader, e, text, isBase64}
		s.formats.embedded = append(s.formats.embedded, embedded.read)
	case definitionsFile.MatchString(e.name) && strings.Trim(text, "{} \n") != "", holdsOperatorManifest(text), holdsObjects(text):
		s.markUnread(e.key)
	}
}

func decodeBase64If(mayBeEncoded bool, text string) (string, bool) {
	if !mayBeEncoded {
		return "", false
	}
	return decodeBase64(text)
}

// objectsInText finds definitions within more text, such as Helm values, and a script that declares objects.
var objectsInText = regexp.MustCompile(`(?m)"(?:queues|exchanges)"\s*:\s*\[\s*\{|^\s*(?:queues|exchanges):\s*$|\brabbitmqadmin\b.*\bdeclare\b|\brabbitmqctl\b.*\bset_policy\b`)

func holdsObjects(text string) bool { return objectsInText.MatchString(text) }

// isDefinitions also takes broken ones, so that they get their error.
func isDefinitions(name, text string) bool {
	text = strings.TrimLeft(text, "\uFEFF \t\r\n")
	if !strings.HasPrefix(text, "{") || !exportList.MatchString(text) || !definitionsName.MatchString(name) && !exportKey.MatchString(text) {
		return false
	}
	_, root, err := parseJSON(text)
	return err != nil || hasExportSection(root) && formatByKeys(root) == nil
}

func (s *embeddedSearch) markUnread(key *yaml.Node) {
	if s.unread == nil {
		s.unread = key
	}
}

func (s *embeddedSearch) noticeUnread() {
	if s.unread == nil {
		return
	}
	s.notices = append(s.notices, Problem{
		Rule: ruleSchema, Message: "this may declare RabbitMQ objects, in a form that is not read",
		Fix: "if it does, give them as manifests or plain definitions before you prune", Pos: Position{File: s.file, Line: s.unread.Line, Column: s.unread.Column},
	})
}

// embeddedText is a value that holds definitions.
type embeddedText struct {
	outer    *reader
	holder   entry
	text     string
	isBase64 bool
}

func (e embeddedText) read() {
	// A byte order mark becomes spaces of the same length, so that offsets hold.
	text := strings.Replace(e.text, "\uFEFF", "   ", 1)
	text = strings.ReplaceAll(text, "\r", " ")
	inner := &reader{loader: e.outer.loader, file: e.outer.file, source: &sourceText{content: text}, budget: len(text)/2 + maxAliasedValues}
	places := newEmbeddedPlaces(e, text)
	tree, root, err := parseJSON(text)
	if err != nil {
		fault := inner.explainJSONError(text, err)
		if pos, found := inner.findTemplateSyntax(text, fault.Pos, true); found {
			inner.reportTemplateOnce(templateProblem(text, places.moved(pos)))
			return
		}
		fault.Pos = places.moved(fault.Pos)
		fault.Pos.text = places.source(&sourceText{content: maskJSONValues(text)})
		inner.report(fault)
		return
	}
	// What is secret shows only in the reading, and must be masked before it is moved to the outer file's lines.
	inner.source = places.source(inner.tryExport(tree, root).source)
	places.move(root)
	if e.dropTemplatedAccess(inner, root) {
		before := len(inner.problems)
		inner.readDefinitions(root)
		inner.blameTemplate(before)
	}
}

// dropTemplatedAccess leaves out the users, permissions and links that a chart fills in, as they often name
// its own user. It reports whether the rest is free of template tags, and so can be read.
func (e embeddedText) dropTemplatedAccess(r *reader, root *yaml.Node) bool {
	for _, section := range pairs(root) {
		placeholder := findNode(section.value, hasTemplateTag)
		if placeholder == nil || !slices.Contains(managedSections, section.name) {
			continue
		}
		if format, _ := findFormat(func(format kindFormat) bool { return format.list == section.name }); format.asked == nil && section.name != parametersList {
			r.reportTemplateOnce(templateProblem(e.text, r.pos(placeholder)))
			return false
		}
		before := len(section.value.Content)
		if section.value.Kind == yaml.SequenceNode {
			section.value.Content = slices.DeleteFunc(section.value.Content, func(item *yaml.Node) bool { return findNode(item, hasTemplateTag) != nil })
		}
		r.notice(section.key, fmt.Sprintf("of the %s, those with template tags cannot be known and are left out (%s)", section.name, display.Number(before-len(section.value.Content))), helmFix)
	}
	return true
}
