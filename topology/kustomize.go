package topology

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// The files that kustomize and Helm keep beside manifests. Neither tool is run.

// isKubernetesTooling recognises a kustomization that has no kind, and a chart's description.
func isKubernetesTooling(file string, root *yaml.Node) bool {
	name := strings.TrimSuffix(strings.ToLower(filepath.Base(file)), filepath.Ext(file))
	return root.Kind == yaml.MappingNode && (name == "kustomization" || isChart(root) || name == "chart")
}

func isChart(root *yaml.Node) bool {
	return member(root, "apiVersion") != nil && member(root, "kind") == nil && member(root, "name") != nil && member(root, "version") != nil
}

func (r *reader) passOverTooling(root *yaml.Node) {
	if isChart(root) {
		r.passOver(root, "the description of a Helm chart")
		return
	}
	r.passOver(root, "a kustomization")
	r.formats.kustomizations = append(r.formats.kustomizations, kubernetesObject{r, root})
}

// noticeKustomizations says where kustomize would give other objects than the files do.
func (l *loader) noticeKustomizations() {
	const fix = "read what it builds: kustomize build FOLDER | rmqtopo validate -"
	for _, k := range l.formats.kustomizations {
		place := func(node *yaml.Node) Position { return Position{File: k.file, Line: node.Line, Column: node.Column} }
		if target := findNode(k.root, namesOperatorKind); target != nil {
			l.notices = append(l.notices, Problem{Rule: ruleSchema, Message: "this kustomization changes the operator's manifests, which are read without that change", Fix: fix, Pos: place(target)})
		} else if resource := k.unreadResource(); resource != nil {
			message := fmt.Sprintf("this kustomization takes in %s, which is not in the input", display.Text(withoutUserInfo(resource.Value)))
			l.notices = append(l.notices, Problem{Rule: ruleSchema, Message: message, Fix: fix, Pos: place(resource)})
		}
	}
}

func withoutUserInfo(address string) string { return address[strings.LastIndex(address, "@")+1:] }

// namesOperatorKind recognises the target of a patch, and a patch that is written in place.
func namesOperatorKind(node *yaml.Node) bool {
	kind := memberText(node, "kind")
	return operatorKinds[kind] != nil || kind == "" && memberText(node, "group") == operatorGroup || holdsOperatorManifest(node.Value)
}

func (o kubernetesObject) unreadResource() *yaml.Node {
	for _, list := range []string{"resources", "bases", "components"} {
		for _, resource := range elements(member(o.root, list)) {
			path := fileIdentity(filepath.Join(filepath.Dir(o.file), resource.Value))
			isWithin := func(file string) bool {
				file = fileIdentity(file)
				return file == path || strings.HasPrefix(file, path+string(filepath.Separator))
			}
			if !slices.ContainsFunc(o.files, isWithin) {
				return resource
			}
		}
	}
	return nil
}
