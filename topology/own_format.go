package topology

import (
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
)

// Telling a topology with mistakes in it, which gets an error for each, from a file of another kind, which gets one in all.

// ownKeyLine finds a topology in text that does not parse as a mapping.
var ownKeyLine = regexp.MustCompile(`(?m)^(?:` + strings.Join(documentFields, "|") + `) *:`)

// keyTally sorts the top-level keys of a document.
type keyTally struct {
	own, misspelt, alien int
	// hasObjects says that queues or exchanges are written by name, as few other formats have them.
	hasObjects bool
	// otherVersion says that `version` is not this format's.
	otherVersion bool
}

func (t *keyTally) add(e entry) {
	name, isNear := e.name, false
	if !slices.Contains(documentFields, name) {
		name, isNear = suggest.Nearest(name, documentFields)
	}
	isMapping, isList := e.value.Kind == yaml.MappingNode, e.value.Kind == yaml.SequenceNode
	switch {
	case strings.HasPrefix(e.name, "x-") || e.name == "<<" || strings.Contains(e.name, "${"):
	case name == "", name == "rabbitmq" && isMapping, e.name == "vhosts" && (isMapping || isList):
		t.alien++
	case isNear:
		t.misspelt++
	case name == "version" && e.value.Value != formatVersion && !strings.Contains(e.value.Value, "${"):
		t.otherVersion = true
	case isList && (isExportSection(name) || name == "shovels"):
		// Other formats list their objects. Alone, such a list is a slip in ours.
	default:
		t.own++
	}
	if name == "queues" || name == "exchanges" {
		t.hasObjects = t.hasObjects || isNull(e.value) || isMapping && !slices.ContainsFunc(pairs(e.value), holdsText)
	}
}

func holdsText(e entry) bool { return e.value.Kind == yaml.ScalarNode && !isNull(e.value) }

// isMeantAsTopology is true of every sound topology, and of any that its writer would still know as one.
func isMeantAsTopology(root *yaml.Node) bool {
	switch root.Kind {
	case yaml.MappingNode:
		return hasOwnKeys(root)
	case yaml.SequenceNode:
		isOwnKey := func(e entry) bool { return slices.Contains(documentFields, e.name) }
		return len(root.Content) > 0 && slices.ContainsFunc(pairs(root.Content[0]), isOwnKey) && hasOwnKeys(root.Content[0])
	case yaml.AliasNode:
		return true
	}
	return ownKeyLine.MatchString(root.Value)
}

func hasOwnKeys(root *yaml.Node) bool {
	var keys keyTally
	for _, e := range pairs(root) {
		keys.add(e)
	}
	// A slip in indentation turns every queue into a top-level key, so alien keys beside objects prove little.
	const alienKeysBesideObjects = 3
	isDedented := slices.ContainsFunc(pairs(root), func(e entry) bool { return isNull(e.value) && (e.name == "queues" || e.name == "exchanges") })
	switch {
	case keys.hasObjects && (isDedented || keys.alien <= keys.own+alienKeysBesideObjects || memberText(root, "version") == formatVersion):
		return true
	case keys.otherVersion:
		return keys.alien+keys.misspelt == 0
	case keys.alien == 0:
		return true
	}
	return keys.own >= keys.alien && !isKubernetesObject(root) && formatByKeys(root) == nil
}
