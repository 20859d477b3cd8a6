package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

// formatVersion is the only value of `version` so far, and is assumed where it is left out.
const formatVersion = "1"

var (
	objectSections = namesInFormats(func(format kindFormat) string { return format.section })
	documentFields = slices.Concat(
		[]string{"version", "vhost", clusterField, "rabbitmq", "defaults"}, objectSections,
		[]string{templatesSection, useSection, environmentsSection, "lint", "prune"})
	noteFields     = []string{"description", "lint_ignore"}
	vhostFields    = slices.Concat([]string{"name", "tags", "default_queue_type", "limits"}, noteFields)
	defaultsFields = []string{"exchange", "queue"}
	lintFields     = []string{"rules"}
	pruneFields    = []string{"only", "except", "kinds"}
	// prunableKinds leaves out the vhost and its operator policies, which are never deleted.
	prunableKinds = []string{
		string(KindExchange), string(KindQueue), string(KindPolicy), string(KindUser), string(KindPermission),
		string(KindTopicPermission), string(KindLimit), string(KindShovel), string(KindUpstream), string(KindUpstreamSet),
	}

	queueTypes = []string{string(Classic), string(Quorum), string(Stream)}
	severities = []string{"error", "warning", "info", "off"}
)

func (r *reader) readDocument(root *yaml.Node) {
	root = r.follow(root)
	if r.onlyFind != nil {
		r.onlyFind(root)
		return
	}
	entries := r.topLevelEntries(root)
	if e, found := (fields{list: entries}).get("version"); found {
		if version, ok := r.text(e); ok && version != formatVersion {
			r.fail(e.value, fmt.Sprintf("this release reads format version %s, not %q", formatVersion, version), "write `version: 1`, or upgrade rmqtopo; the broker's version goes under `rabbitmq`")
			return
		}
	}
	if root.Kind == yaml.MappingNode && len(root.Content) == 0 {
		r.reportEmpty()
	}
	document := fields{list: r.keepKnown(entries, "a topology", documentFields)}
	if e, found := document.get(clusterField); found {
		r.readCluster(e)
	}
	if isOnlyShared(document) {
		r.firstShared = cmp.Or(r.firstShared, r.pos(root))
		return
	}
	d := r.newDocumentReader(document, r.readVhost(document, root))
	for _, section := range document.list {
		d.readSection(section)
	}
}

// topLevelEntries leaves out the x- keys, which are free as a place to define anchors.
func (r *reader) topLevelEntries(root *yaml.Node) []entry {
	return slices.DeleteFunc(r.entries(root, "a topology"), func(e entry) bool { return strings.HasPrefix(e.name, "x-") })
}

func (r *reader) newDocumentReader(document fields, vhost *vhostBuilder) *documentReader {
	d := &documentReader{reader: r, vhost: vhost, changes: r.changesTo(vhost.Name)}
	d.defaults = d.changedDefaults(document)
	d.exchangeDefaults, d.queueDefaults = r.readDefaults(d.defaults)
	return d
}

// documentReader reads the objects of one document.
type documentReader struct {
	*reader
	vhost *vhostBuilder
	// changes are those that the environment makes to the vhost.
	changes *vhostChanges
	// defaults are as they are written, by "exchange" and "queue".
	defaults         fields
	exchangeDefaults *Exchange
	queueDefaults    *Queue
}

func (d *documentReader) readSection(section entry) {
	switch section.name {
	case "rabbitmq":
		d.readTargetVersion(section, d.vhost)
	case useSection:
		d.readUses(section)
	case "lint":
		d.readLint(section, d.vhost)
	case "prune":
		d.readPrune(section, d.vhost)
	default:
		if format, isKind := findFormat(func(format kindFormat) bool { return format.section == section.name }); isKind {
			format.read(d, section)
		}
	}
}

// vhostOfDocument gives the name of a document's vhost, its place, and the settings that the document gives it.
func (r *reader) vhostOfDocument(document fields, root *yaml.Node) (string, Position, fields) {
	e, found := document.get("vhost")
	if !found {
		return "/", r.pos(root), fields{}
	}
	if e.value.Kind != yaml.MappingNode {
		return r.name(e), r.pos(e.value), fields{}
	}
	settings := r.fields(e.value, "vhost", vhostFields)
	if name, found := settings.get("name"); found {
		return r.name(name), r.pos(name.value), settings
	}
	return "/", r.pos(e.key), settings
}

func (r *reader) readVhost(document fields, root *yaml.Node) *vhostBuilder {
	name, pos, settings := r.vhostOfDocument(document, root)
	vhost := r.vhost(name, pos)
	for _, setting := range settings.list {
		r.readVhostSetting(setting, vhost)
	}
	return vhost
}

func (r *reader) readVhostSetting(e entry, vhost *vhostBuilder) {
	switch e.name {
	case "description":
		vhost.Description, vhost.HasDescription = r.name(e), true
		vhost.agree(e.name, vhost.Description, r.pos(e.value))
	case "tags":
		vhost.Tags = r.tags(e)
		vhost.agree(e.name, strings.Join(vhost.Tags, ","), r.pos(e.value))
	case "default_queue_type":
		vhost.DefaultQueueType = QueueType(r.choice(e, queueTypes...))
		vhost.agree(e.name, string(vhost.DefaultQueueType), r.pos(e.value))
	case "limits":
		for _, limit := range r.readLimits(e, "") {
			addOnce(vhost, &vhost.Limits, limit, objectName{KindLimit, limit.ID()}, limit.Pos)
		}
	case "lint_ignore":
		if !r.optsOut(e) {
			vhost.LintIgnore = append(vhost.LintIgnore, r.texts(e, &vhost.Declaration)...)
		}
	}
}

// tags is never nil.
func (r *reader) tags(e entry) []string {
	tags := []string{}
	for _, item := range r.itemsOrOne(e.value) {
		tags = append(tags, facts.SplitTags(r.name(entry{e.name, item, item}))...)
	}
	return tags
}

func (r *reader) readTargetVersion(e entry, vhost *vhostBuilder) {
	if version, ok := r.targetVersion(e); ok {
		vhost.Version = version
		vhost.agree(e.name, version.series().String(), r.pos(e.value))
	}
}

func (r *reader) targetVersion(e entry) (Version, bool) {
	text, ok := r.text(e)
	if !ok {
		return Version{}, false
	}
	version, err := ParseVersion(text)
	if err != nil || !version.Supported() && !facts.IsNewerThanKnown(version) {
		r.fail(e.value, fmt.Sprintf("rabbitmq cannot be %q", text), "use one of: "+strings.Join(facts.SupportedSeries(), ", "))
		return Version{}, false
	}
	return version, true
}

// readNote reads the fields that every object takes, and passes over any other.
func (r *reader) readNote(e entry, d *Declaration) {
	switch {
	case e.name == "description":
		d.Description = r.name(e)
	case e.name == "lint_ignore" && r.optsOut(e):
		d.LintIgnore = nil
	case e.name == "lint_ignore":
		d.LintIgnore = withoutRepeats(slices.Concat(d.LintIgnore, r.texts(e, d)))
	}
}

// The names under which the documents of a vhost must agree.
const (
	severityOf = "the severity of "
	pruneKinds = "prune.kinds"
)

func (r *reader) readLint(section entry, vhost *vhostBuilder) {
	for _, rules := range r.fields(section.value, "lint", lintFields).list {
		for _, rule := range r.entries(rules.value, "lint.rules") {
			if vhost.LintRules == nil {
				vhost.LintRules = map[string]string{}
			}
			vhost.LintRules[rule.name] = r.choice(rule, severities...)
			vhost.mark("rules", rule.name, r.pos(rule.key))
			vhost.agree(severityOf+rule.name, vhost.LintRules[rule.name], r.pos(rule.value))
		}
	}
}

func (r *reader) readPrune(section entry, vhost *vhostBuilder) {
	for _, e := range r.fields(section.value, "prune", pruneFields).list {
		switch e.name {
		case "only":
			vhost.Prune.Only = append(vhost.Prune.Only, r.texts(e, &vhost.Declaration)...)
		case "except":
			vhost.Prune.Except = append(vhost.Prune.Except, r.texts(e, &vhost.Declaration)...)
		case "kinds":
			r.readPruneKinds(e, vhost)
		}
	}
}

// readPruneKinds does not unite two documents' lists, as one's kinds would then be pruned by the other's globs.
func (r *reader) readPruneKinds(e entry, vhost *vhostBuilder) {
	var names []string
	vhost.Prune.Kinds = []Kind{}
	for _, item := range r.listItems(e) {
		name := r.choice(entry{"a kind to prune", item, item}, prunableKinds...)
		names = append(names, name)
		vhost.Prune.Kinds = append(vhost.Prune.Kinds, Kind(name))
	}
	slices.Sort(names)
	vhost.agree(pruneKinds, strings.Join(slices.Compact(names), ", "), r.pos(e.key))
}
