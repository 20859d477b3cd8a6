package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// manifest is one object of the topology operator.
type manifest struct {
	kubernetesObject
	kind *operatorKind
	// spec is set once the manifest has been checked.
	spec spec
}

func (m *manifest) String() string { return m.kindName() + " " + display.Name(m.objectName()) }

func (m *manifest) namePos() Position {
	return m.pos(cmp.Or(member(m.root, "metadata", "name"), m.root))
}

func (m *manifest) format() kindFormat {
	format, _ := findFormat(func(format kindFormat) bool { return format.kind == m.kind.declares })
	return format
}

// operatorReader reads the manifests of a whole input. Each becomes an entry of a definitions export, which is then read as any other.
type operatorReader struct {
	loader *loader
	// resources has the manifests by their identity in Kubernetes.
	resources map[resourceName][]*manifest
	// declared has the first declaration of each of the broker's objects.
	declared map[declaredName]declaredObject
	clusters []clusterReference
	// remarks are said once for the whole input, at their first place.
	remarks []*remark
}

type resourceName struct{ kind, name string }

type declaredName struct {
	vhost string
	objectName
}

type declaredObject struct {
	manifest *manifest
	body     fields
}

type remark struct {
	Problem
	count int
}

func newOperatorReader(l *loader) *operatorReader {
	o := &operatorReader{loader: l, resources: map[resourceName][]*manifest{}, declared: map[declaredName]declaredObject{}}
	for _, m := range l.formats.manifests {
		name := resourceName{m.kindName(), m.objectName()}
		o.resources[name] = append(o.resources[name], m)
	}
	return o
}

// readObjects reads all but users, permissions and links.
func (o *operatorReader) readObjects() {
	o.readEach(func(m *manifest) bool { return m.format().asked == nil })
}

// readAccessAndLinks comes last, as those kinds bring a vhost into being only if they are asked for or there is no other.
func (o *operatorReader) readAccessAndLinks() {
	l := o.loader
	declaredVhosts := len(l.vhosts)
	o.readEach(func(m *manifest) bool { return m.format().asked != nil })
	o.homeUsers()
	// Manifests that say nothing of a vhost's queues must not make them look unwanted.
	for _, vhost := range l.vhosts[declaredVhosts:] {
		vhost.Prune.Kinds = []Kind{}
	}
	for _, remark := range o.remarks {
		if remark.count > 1 {
			remark.Message += fmt.Sprintf(" (also in %s)", display.Count(remark.count-1, "other manifest"))
		}
		l.notices = append(l.notices, remark.Problem)
	}
}

// homeUsers gives users a vhost to be kept on, if the input has none.
func (o *operatorReader) homeUsers() {
	l := o.loader
	if len(l.vhosts) > 0 || len(l.formats.manifests) == 0 {
		return
	}
	first := l.formats.manifests[0]
	if len(l.problems) == 0 && len(l.lastSteps) == 0 {
		l.report(Problem{
			Rule: ruleSchema, Message: "nothing in these manifests can be known without the cluster", Pos: first.namePos(),
			Fix: "name the Secrets and Users that they refer to too, and the manifests of the queues",
		})
	}
	l.vhost(cmp.Or(l.options.Vhost, "/"), first.namePos())
}

func (o *operatorReader) readEach(isDue func(*manifest) bool) {
	hasVhosts := len(o.loader.vhosts) > 0
	for _, m := range o.loader.formats.manifests {
		if !isDue(m) || o.isMadeBySuperStream(m) || o.loader.formats.templates[m.file] {
			continue
		}
		d := &definitionsReader{reader: m.reader, ownVhost: "/"}
		before, isSound := len(m.problems), false
		d.readAs(m.format(), m.root, func() {
			m.readSpec()
			isSound = !m.spec.mistaken
		})
		m.blameTemplate(before)
		// Objects of another cluster would only add a clash for each name that both have.
		if isSound && o.isOfFirstCluster(m) && o.isOnlyOfItsName(m) {
			d.readAs(m.format(), m.root, func() { o.translate(m, d, hasVhosts) })
		}
	}
}

var manifestFields = []string{"apiVersion", "kind", "metadata", "spec", "status"}

func (m *manifest) readSpec() {
	before := len(m.problems)
	what := "the spec of " + m.String()
	head := fields{list: m.entries(m.root, "a manifest")}
	for _, e := range head.list {
		if slices.ContainsFunc(m.kind.fields, func(field specField) bool { return field.name == e.name }) {
			m.fail(e.key, fmt.Sprintf("%s is outside %s", e.name, what), "indent it under `spec`")
		} else if !slices.Contains(manifestFields, e.name) {
			m.reportUnknownField(e, "a manifest", manifestFields)
		}
	}
	head.mistaken = len(m.problems) > before
	m.require(head, m.root, m.String(), "spec")
	if e, found := head.get("spec"); found && !head.mistaken {
		m.spec = m.reader.readSpec(e, what, m.kind.fields)
	}
	m.spec.mistaken = len(m.problems) > before || m.budget < 0
}

// remark keeps a notice that many manifests may call for.
func (o *operatorReader) remark(pos Position, message, fix string) {
	if i := slices.IndexFunc(o.remarks, func(r *remark) bool { return r.Message == message }); i >= 0 {
		o.remarks[i].count++
		return
	}
	o.remarks = append(o.remarks, &remark{Problem{Rule: ruleSchema, Message: message, Fix: fix, Pos: pos}, 1})
}

// find returns the manifests that a name may refer to from that namespace.
func (o *operatorReader) find(kind, namespace, name string) []*manifest {
	return slices.DeleteFunc(slices.Clone(o.resources[resourceName{kind, name}]), func(m *manifest) bool { return !mayShareNamespace(m.namespace(), namespace) })
}

// isMadeBySuperStream recognises, in what kubectl prints, the parts of a super stream that is there too.
func (o *operatorReader) isMadeBySuperStream(m *manifest) bool {
	return slices.ContainsFunc(elements(member(m.root, "metadata", "ownerReferences")), func(owner *yaml.Node) bool {
		return memberText(owner, "kind") == superStreamKind && len(o.find(superStreamKind, m.namespace(), memberText(owner, "name"))) > 0
	})
}

// isOnlyOfItsName reports a second manifest of one Kubernetes object, since the cluster keeps only one. A mere copy is dropped.
// Without a namespace, those of different folders may be different objects.
func (o *operatorReader) isOnlyOfItsName(m *manifest) bool {
	if m.objectName() == "" {
		return true
	}
	for _, first := range o.resources[resourceName{m.kindName(), m.objectName()}] {
		if first == m {
			break
		}
		if first.spec.mistaken || first.namespace() != m.namespace() || m.namespace() == "" && first.file != m.file {
			continue
		}
		if !sameContent(m.reader, first.spec.fields, m.spec.fields) {
			m.report(Problem{
				Rule: ruleSchema, Message: fmt.Sprintf("%s is declared twice, first at %s, and Kubernetes keeps only one", m, first.namePos()),
				Fix: "give each its own metadata.name, or if they are for different environments, read one at a time", Pos: m.namePos(), Related: first.namePos(),
			})
		}
		return false
	}
	return true
}

// isRepeat recognises an object that an earlier manifest declares, which the broker takes as one.
func (o *operatorReader) isRepeat(m *manifest, name declaredName, body fields) bool {
	first, taken := o.declared[name]
	if !taken {
		o.declared[name] = declaredObject{m, body}
		return false
	}
	switch {
	case sameContent(m.reader, first.body, body):
		o.remark(m.namePos(), "another manifest declares the same object, so deleting either deletes it for both", "")
	case slices.Contains([]Kind{KindExchange, KindQueue, KindPolicy, KindOperatorPolicy}, name.kind):
		o.addConflict(first.manifest, m, name, body)
	default:
		return false
	}
	return true
}

// addConflict leaves the second declaration out, so that lint can still judge the rest.
func (o *operatorReader) addConflict(first, second *manifest, declared declaredName, body fields) {
	name, _ := body.get("name")
	object, pos := display.Object(declared.kind, name.value.Value), second.pos(name.value)
	o.loader.addFlaw(cmp.Or(declared.vhost, "/"), Flaw{Kind: declared.kind, Name: name.value.Value, Problem: Problem{
		Rule: ruleManifestConflict, Pos: pos, Related: first.namePos(),
		Message: fmt.Sprintf("%s and %s both declare %s, in different ways, and the broker can have only one", first, second, object),
		Fix:     "give each its own spec.name, or make them the same if they are one object",
	}})
	o.loader.notices = append(o.loader.notices, Problem{Rule: ruleSchema, Pos: pos, Message: "this second declaration of " + object + " is left out"})
}

func sameContent(r *reader, a, b fields) bool {
	content := func(object fields) Table {
		quiet := &reader{loader: newLoader(r.options), source: &sourceText{}, budget: maxAliasedValues}
		table := Table{}
		for _, e := range object.list {
			if e.name != clusterReferenceField && (e.value.Kind == yaml.ScalarNode || len(e.value.Content) > 0) {
				table[e.name] = quiet.tableValue(e, 0)
			}
		}
		return table
	}
	return content(a).Equal(content(b))
}

// clusterReference names a broker by its RabbitmqCluster, or by the Secret that has its address.
type clusterReference struct {
	name, secret, namespace string
	pos                     Position
}

func (c clusterReference) String() string {
	name := display.Name(strings.TrimPrefix(c.namespace+"/"+c.name+c.secret, "/"))
	if c.secret != "" {
		return "the cluster in the Secret " + name
	}
	return "the cluster " + name
}

// isOfFirstCluster reports each further cluster once.
func (o *operatorReader) isOfFirstCluster(m *manifest) bool {
	e, found := m.spec.get(clusterReferenceField)
	given := m.spec.objects[clusterReferenceField]
	cluster := clusterReference{name: given.text("name"), secret: given.objects["connectionSecret"].text("name"), namespace: cmp.Or(given.text("namespace"), m.namespace())}
	if !found || cluster.name+cluster.secret == "" {
		o.remark(m.pos(m.spec.at), "this manifest names no cluster, so Kubernetes refuses it unless a patch adds "+clusterReferenceField, "")
		return true
	}
	cluster.pos = m.pos(e.key)
	i := slices.IndexFunc(o.clusters, func(other clusterReference) bool {
		return other.name == cluster.name && other.secret == cluster.secret && mayShareNamespace(other.namespace, cluster.namespace)
	})
	if i >= 0 {
		o.clusters[i].namespace = cmp.Or(o.clusters[i].namespace, cluster.namespace)
		return i == 0
	}
	o.clusters = append(o.clusters, cluster)
	if first := o.clusters[0]; len(o.clusters) > 1 {
		m.report(Problem{
			Rule: ruleSchema, Message: fmt.Sprintf("%s is for %s, and the manifest at %s is for %s", m, cluster, first.pos, first),
			Fix: "a topology is for one broker, so read the manifests of one cluster at a time", Pos: cluster.pos, Related: first.pos,
		})
	}
	return len(o.clusters) == 1
}
