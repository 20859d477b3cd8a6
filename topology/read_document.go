package topology

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// formatVersion is the only value of `version` so far, and is assumed where it is left out.
const formatVersion = "1"

var (
	documentFields = []string{
		"version", "vhost", "rabbitmq", "defaults", "exchanges", "queues", "policies", "operator_policies",
		"publishers", "tests", "lint", "prune",
	}
	noteFields     = []string{"description", "lint_ignore"}
	vhostFields    = slices.Concat([]string{"name", "tags", "default_queue_type"}, noteFields)
	defaultsFields = []string{"exchange", "queue"}
	policyFields   = slices.Concat([]string{"pattern", "apply_to", "priority", "definition"}, noteFields)
	lintFields     = []string{"rules"}
	pruneFields    = []string{"only", "except"}

	queueTypes = []string{string(Classic), string(Quorum), string(Stream)}
	severities = []string{"error", "warning", "info", "off"}
)

func (r *reader) readDocument(root *yaml.Node) {
	root = r.follow(root)
	// Top-level x- keys are free, as a place to define anchors.
	entries := slices.DeleteFunc(r.entries(root, "a topology"), func(e entry) bool { return strings.HasPrefix(e.name, "x-") })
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
	vhost := r.readVhost(document, root)
	exchangeDefaults, queueDefaults := r.readDefaults(document)

	for _, section := range document.list {
		switch section.name {
		case "rabbitmq":
			r.readTargetVersion(section, vhost)
		case "exchanges":
			for _, e := range r.entries(section.value, section.name) {
				r.readExchange(e, exchangeDefaults, vhost)
			}
		case "queues":
			for _, e := range r.entries(section.value, section.name) {
				r.readQueue(e, queueDefaults, vhost)
			}
		case "policies":
			r.readPolicies(section, KindPolicy, vhost)
		case "operator_policies":
			r.readPolicies(section, KindOperatorPolicy, vhost)
		case "publishers":
			for _, e := range r.entries(section.value, section.name) {
				r.readPublisher(e, vhost)
			}
		case "tests":
			for _, item := range r.items(section) {
				r.readTest(item, vhost)
			}
		case "lint":
			r.readLint(section, vhost)
		case "prune":
			r.readPrune(section, vhost)
		}
	}
}

func (r *reader) readVhost(document fields, root *yaml.Node) *vhostBuilder {
	e, found := document.get("vhost")
	if !found {
		return r.vhost("/", r.pos(root))
	}
	if e.value.Kind != yaml.MappingNode {
		return r.vhost(r.name(e), r.pos(e.value))
	}
	settings := r.fields(e.value, "vhost", vhostFields)
	name, pos := "/", r.pos(e.key)
	if e, found := settings.get("name"); found {
		name, pos = r.name(e), r.pos(e.value)
	}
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
		// The broker takes and keeps tags as one comma-separated text.
		vhost.Tags = []string{}
		for _, item := range r.itemsOrOne(e.value) {
			for tag := range strings.SplitSeq(r.name(entry{e.name, item, item}), ",") {
				if tag = strings.TrimSpace(tag); tag != "" {
					vhost.Tags = append(vhost.Tags, tag)
				}
			}
		}
		vhost.agree(e.name, strings.Join(vhost.Tags, ","), r.pos(e.value))
	case "default_queue_type":
		vhost.DefaultQueueType = QueueType(r.choice(e, queueTypes...))
		vhost.agree(e.name, string(vhost.DefaultQueueType), r.pos(e.value))
	case "lint_ignore":
		if !r.optsOut(e) {
			vhost.LintIgnore = append(vhost.LintIgnore, r.texts(e, &vhost.Declaration)...)
		}
	}
}

func (r *reader) readTargetVersion(e entry, vhost *vhostBuilder) {
	text, ok := r.text(e)
	if !ok {
		return
	}
	version, err := ParseVersion(text)
	if err != nil || !version.Supported() {
		r.fail(e.value, fmt.Sprintf("rabbitmq cannot be %q", text), "use one of: 3.13, 4.0, 4.1, 4.2, 4.3")
		return
	}
	vhost.Version = version
	vhost.agree(e.name, fmt.Sprintf("%d.%d", version.Major, version.Minor), r.pos(e.value))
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

func (r *reader) readPolicies(section entry, kind Kind, vhost *vhostBuilder) {
	for _, e := range r.entries(section.value, section.name) {
		policy := &Policy{Name: e.name, ApplyTo: "all", Declaration: Declaration{Pos: r.pos(e.key)}}
		settings := r.fields(e.value, "a policy", policyFields)
		r.require(settings, e.key, fmt.Sprintf("policy %q", e.name), "pattern", "definition")
		for _, setting := range settings.list {
			r.readPolicySetting(setting, policy)
		}
		vhost.addPolicy(policy, kind)
	}
}

func (r *reader) readPolicySetting(e entry, policy *Policy) {
	switch e.name {
	case "pattern":
		policy.Pattern = r.name(e)
	case "apply_to", "apply-to":
		policy.ApplyTo = r.choice(e, applyToValues...)
		e.name = "apply_to"
	case "priority":
		policy.Priority = r.priority(e)
	case "definition":
		policy.Definition = r.table(e, &policy.Declaration, e.name)
	default:
		r.readNote(e, &policy.Declaration)
		return
	}
	policy.mark(e.name, "", r.pos(e.value))
}

func (r *reader) priority(e entry) float64 {
	if text, ok := r.text(e); ok && strings.Contains(text, ".") && floatLike.MatchString(text) {
		if priority, err := strconv.ParseFloat(text, 64); err == nil {
			return priority
		}
	}
	return float64(r.integer(e))
}

func (r *reader) readLint(section entry, vhost *vhostBuilder) {
	for _, rules := range r.fields(section.value, "lint", lintFields).list {
		for _, rule := range r.entries(rules.value, "lint.rules") {
			if vhost.LintRules == nil {
				vhost.LintRules = map[string]string{}
			}
			vhost.LintRules[rule.name] = r.choice(rule, severities...)
			vhost.mark("rules", rule.name, r.pos(rule.key))
			vhost.agree("the severity of "+rule.name, vhost.LintRules[rule.name], r.pos(rule.value))
		}
	}
}

func (r *reader) readPrune(section entry, vhost *vhostBuilder) {
	for _, e := range r.fields(section.value, "prune", pruneFields).list {
		globs := &vhost.Prune.Only
		if e.name == "except" {
			globs = &vhost.Prune.Except
		}
		*globs = append(*globs, r.texts(e, &vhost.Declaration)...)
	}
}
