package topology

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// This file hands each document to the reader of its format, and judges the input as a whole at the end.

// otherFormats is what a loader keeps of the inputs that are neither a topology nor a plain export.
type otherFormats struct {
	// hasTopology says that a topology or a plain export was read.
	hasTopology bool
	// manifests wait for the end, as they refer to each other and to secrets.
	manifests []*manifest
	secrets   []kubernetesObject
	// embedded has a step for each set of definitions within another file.
	embedded       []func()
	kustomizations []kubernetesObject
	// passedOver is the error to give if the input has nothing but other Kubernetes objects.
	passedOver *Problem
	// templates has the files that have been reported as unrendered.
	templates map[string]bool
	// bystanders are the files of another kind that show no sign of declaring anything.
	bystanders []Problem
	// listed has the vhosts and users that exports list, and those that have been reported for not being listed.
	listed map[objectName]bool
}

// readDocuments takes the roots of a file that parses.
func (r *reader) readDocuments(text string, roots []*yaml.Node) {
	for _, root := range roots {
		if placeholder := findNode(root, isUnquotedPlaceholder); placeholder != nil {
			r.refuseTemplate(text, r.pos(placeholder))
			return
		}
	}
	// A topology's file has nothing else in it but Kubernetes objects, so its other documents are ours too.
	isOurs := slices.ContainsFunc(roots, isMeantAsTopology)
	outer := &reader{loader: r.loader, file: r.file, source: r.source, budget: r.budget}
	var unknown []*yaml.Node
	for _, root := range roots {
		switch {
		case isKubernetesObject(root) && !isMeantAsTopology(root):
			outer.readKubernetesObject(root, 0)
		case isOurs:
			r.formats.hasTopology = true
			r.readDocument(root)
		case isKubernetesTooling(r.file, root):
			outer.passOverTooling(root)
		case !outer.readHelmValues(root):
			unknown = append(unknown, root)
		}
	}
	if len(unknown) > 0 {
		r.refuseDocuments(text, unknown)
	}
}

// readBrokenYAML takes the documents that come before a syntax error.
func (r *reader) readBrokenYAML(text string, roots []*yaml.Node, fault Problem) {
	isManifest := manifestText.MatchString(text)
	isOurs := ownKeyLine.MatchString(text) && !isManifest
	if place, found := r.findTemplateSyntax(text, fault.Pos, !isOurs); found {
		r.refuseTemplate(text, place)
		return
	}
	isNamedYAML := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(r.file)))
	if format := formatByText(r.file, text); !isOurs && !isManifest && (format != nil || !isNamedYAML) {
		r.refuse(cmp.Or(format, plainText), text, Position{File: r.file})
		return
	}
	for _, root := range roots {
		if isOurs && isMeantAsTopology(root) {
			r.readDocument(root)
		}
	}
	if !isOurs && mayHoldSecrets.MatchString(text) {
		fault.Message = quotedAnchor.ReplaceAllString(fault.Message, "anchor")
		fault.Pos.text = &sourceText{content: maskYAMLValues(text)}
	}
	r.report(fault)
}

var (
	mayHoldSecrets = regexp.MustCompile(`(?i)secret|definition`)
	quotedAnchor   = regexp.MustCompile(`anchor '.*'`)
)

func (r *reader) reportBrokenJSON(text string, fault Problem) {
	if place, found := r.findTemplateSyntax(text, fault.Pos, true); found {
		r.refuseTemplate(text, place)
	} else {
		r.report(fault)
	}
}

// exportKey finds the keys by which JSON shows that it is about a RabbitMQ broker.
var exportKey = regexp.MustCompile(`"(?:vhost|rabbit_version|rabbitmq_version|password_hash)"\s*:|"vhosts"\s*:\s*\[`)

// readExportFile takes JSON that has a section of an export. If it cannot be read because it is something else, that is all that is said.
func (r *reader) readExportFile(tree *jsonTree, root *yaml.Node) {
	format := formatByKeys(root)
	hasAlienKey := slices.ContainsFunc(pairs(root), func(e entry) bool { return !isExportSection(e.name) && !isCommentKey(e.name) })
	if format != nil || hasAlienKey && !exportKey.MatchString(tree.text) {
		if trial := r.tryExport(tree, root); len(trial.problems) > 0 {
			r.refuse(cmp.Or(format, otherConfiguration), tree.text, Position{File: r.file})
			return
		}
	}
	r.formats.hasTopology = true
	before := len(r.problems)
	r.readExport(tree, root)
	r.blameTemplate(before)
}

// tryExport reads an export into a loader of its own, and returns the reader.
func (r *reader) tryExport(tree *jsonTree, root *yaml.Node) *reader {
	trial := &reader{loader: newLoader(r.options), file: r.file, source: &sourceText{content: tree.text}, budget: r.budget}
	trial.readExport(tree, root)
	return trial
}

// finishOtherFormats reads what had to wait for the whole input, and refuses an input that declares nothing.
func (l *loader) finishOtherFormats() {
	f := &l.formats
	operator := newOperatorReader(l)
	operator.readObjects()
	for _, step := range f.embedded {
		step()
	}
	operator.readAccessAndLinks()

	isKubernetes := len(f.manifests)+len(f.embedded) > 0
	for _, problem := range f.bystanders {
		// A folder of manifests usually holds the files of other tools too. One of topologies does not.
		if isKubernetes {
			l.notices = append(l.notices, Problem{Rule: problem.Rule, Message: problem.Message + ", so it is passed over", Pos: problem.Pos})
		} else {
			l.report(problem)
		}
	}
	if isKubernetes {
		l.noticeKustomizations()
	}
	if f.passedOver != nil && !isKubernetes && !f.hasTopology && len(l.problems) == 0 {
		l.report(*f.passedOver)
	}
}
