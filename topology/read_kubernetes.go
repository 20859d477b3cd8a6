package topology

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
)

const operatorGroup = "rabbitmq.com"

var (
	operatorVersions = []string{"v1beta1", "v1alpha1"}
	// manifestText finds a Kubernetes object in text that does not parse.
	manifestText = regexp.MustCompile(`(?m)^[\s{-]*"?apiVersion"?\s*:`)
)

// kubernetesObject is a document, or an item of a list, with the reader of its file.
type kubernetesObject struct {
	*reader
	root *yaml.Node
}

func (o kubernetesObject) kindName() string   { return memberText(o.root, "kind") }
func (o kubernetesObject) objectName() string { return memberText(o.root, "metadata", "name") }
func (o kubernetesObject) namespace() string  { return memberText(o.root, "metadata", "namespace") }

// mayShareNamespace takes a namespace that is not given as any, since kubectl or kustomize supplies it.
func mayShareNamespace(a, b string) bool { return a == b || a == "" || b == "" }

// isKubernetesObject also takes a manifest of the operator whose head is misspelt, so that it gets its error.
func isKubernetesObject(root *yaml.Node) bool {
	return member(root, "apiVersion") != nil && member(root, "kind") != nil || namesOperator(root)
}

func namesOperator(root *yaml.Node) bool {
	return strings.HasPrefix(memberText(root, "apiVersion"), operatorGroup+"/") ||
		member(root, "spec", clusterReferenceField) != nil && (member(root, "kind") == nil || operatorKinds[memberText(root, "kind")] != nil)
}

// readKubernetesObject keeps what is to be read at the end, and passes over the rest.
func (r *reader) readKubernetesObject(root *yaml.Node, depth int) {
	object := kubernetesObject{r, root}
	switch kind := object.kindName(); {
	case depth > maxNesting:
		r.failTooDeep(root)
	case strings.HasSuffix(kind, "List") && (kind == "List" || member(root, "items") != nil):
		r.readKubernetesList(root, depth)
	case kind == "Kustomization" || kind == "Component":
		r.passOverTooling(root)
	case namesOperator(root) && kind != "RabbitmqCluster":
		r.keepManifest(object)
	default:
		r.readOtherObject(object)
	}
}

func (r *reader) readKubernetesList(root *yaml.Node, depth int) {
	list := member(root, "items")
	if list == nil || list.Kind == yaml.SequenceNode && len(list.Content) == 0 {
		r.passOver(root, "an empty Kubernetes list")
		return
	}
	for _, item := range r.items(entry{"items", list, list}) {
		if isKubernetesObject(item) {
			r.readKubernetesObject(item, depth+1)
		} else {
			r.source.hide(item)
			r.fail(item, "an item of a Kubernetes list needs `apiVersion` and `kind`", "")
		}
	}
}

func (r *reader) keepManifest(object kubernetesObject) {
	root, kind := object.root, object.kindName()
	group, version, _ := strings.Cut(memberText(root, "apiVersion"), "/")
	placeholder := cmp.Or(findNode(member(root, "spec"), hasTemplateTag), findNode(member(root, "metadata", "name"), hasTemplateTag))
	switch {
	case placeholder != nil:
		r.reportTemplateOnce(templateProblem(placeholder.Value, r.pos(placeholder)))
	case group != operatorGroup || !slices.Contains(operatorVersions, version):
		r.fail(cmp.Or(member(root, "apiVersion"), root), "this manifest does not have the topology operator's apiVersion",
			fmt.Sprintf("write `apiVersion: %s/%s`", operatorGroup, operatorVersions[0]))
	case kind == "SchemaReplication":
		r.notice(root, "a SchemaReplication is not managed by rmqtopo, and is left out", "")
		r.passOver(root, "a "+kind)
	case operatorKinds[kind] == nil:
		r.fail(cmp.Or(member(root, "kind"), root), fmt.Sprintf("the topology operator has no kind %q", kind), suggest.OrList(kind, operatorKindNames()))
	default:
		r.formats.manifests = append(r.formats.manifests, &manifest{kubernetesObject: object, kind: operatorKinds[kind]})
	}
}

// readOtherObject takes any definitions from an object that is not the operator's.
func (r *reader) readOtherObject(object kubernetesObject) {
	root, kind := object.root, object.kindName()
	// It may share a line with a manifest, and have secrets anywhere.
	if root.Style&yaml.FlowStyle != 0 || len(root.Content) > 2 && root.Content[0].Line == root.Content[2].Line {
		r.source.hide(root)
	}
	r.passOver(root, "a Kubernetes "+display.Text(kind))
	if kind == "Secret" {
		r.formats.secrets = append(r.formats.secrets, object)
	}
	group, _, _ := strings.Cut(memberText(root, "apiVersion"), "/")
	if strings.Contains(group, "rabbitmq") && operatorKinds[kind] != nil {
		r.fail(member(root, "apiVersion"), fmt.Sprintf("this %s is not a topology: it is for another controller than the topology operator", kind), importFix)
		return
	}
	if kind == "CustomResourceDefinition" {
		return
	}
	search := embeddedSearch{reader: r}
	for _, e := range pairs(root) {
		// The annotations of a live object repeat its whole content.
		if e.name != "metadata" && e.name != "status" {
			search.within(e, e.name == "binaryData" || kind == "Secret" && e.name == "data")
		}
	}
	search.noticeUnread()
}

// passOver keeps the first object that is passed over as the place to say that there is nothing else.
func (r *reader) passOver(root *yaml.Node, what string) {
	if r.formats.passedOver != nil {
		return
	}
	r.formats.passedOver = &Problem{
		Rule: ruleSchema, Pos: Position{File: r.file, Line: root.Line, Column: root.Column},
		Message: fmt.Sprintf("this is not a topology: it is %s, and the input has no manifest of the topology operator and no definitions that can be read", what),
		Fix:     "name the files that declare the queues, or read what `kustomize build` or `helm template` prints",
	}
}

// secretValue reads one key of a Secret in the input. A key that is encrypted, or in Secrets that disagree, is not known.
func (l *loader) secretValue(namespace, name, key string) (value string, known bool) {
	for _, secret := range l.formats.secrets {
		if secret.objectName() != name || !mayShareNamespace(secret.namespace(), namespace) {
			continue
		}
		text, isGiven := secret.dataValue(key)
		if !isGiven || known && text != value || member(secret.root, "sops") != nil || isPlaceholder(text) {
			return "", false
		}
		value, known = text, true
	}
	return value, known
}

func (o kubernetesObject) dataValue(key string) (string, bool) {
	if plain := member(o.root, "stringData", key); plain != nil {
		return plain.Value, plain.Kind == yaml.ScalarNode
	}
	if encoded := member(o.root, "data", key); encoded != nil && encoded.Kind == yaml.ScalarNode {
		return decodeBase64(encoded.Value)
	}
	return "", false
}

func decodeBase64(text string) (string, bool) {
	decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
	return string(decoded), err == nil
}
