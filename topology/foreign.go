package topology

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// foreignFormat is a kind of file that rmqtopo does not read.
type foreignFormat struct {
	what, fix string
	// keys are top-level keys that tell the format when they are all there.
	keys []string
	// extensions and text tell a format that is neither YAML nor JSON.
	extensions []string
	text       *regexp.Regexp
}

const (
	importFix   = "run `rmqtopo import` against a broker that has its objects, which writes them as a topology"
	leaveOutFix = "name a topology, a definitions export or the topology operator's manifests instead; `rmqtopo init` writes a starter file"
)

var (
	plainText          = &foreignFormat{what: "text of another kind", fix: leaveOutFix}
	otherList          = &foreignFormat{what: "a list of something else", fix: leaveOutFix}
	otherConfiguration = &foreignFormat{what: "another tool's file", fix: leaveOutFix}
	rascal             = &foreignFormat{what: "a Rascal configuration", fix: importFix}

	foreignFormats = []*foreignFormat{
		{what: "a saved plan", fix: "carry it out with `rmqtopo apply --plan FILE`", keys: []string{"format_version", "changes"}},
		{what: "Terraform state", fix: importFix, keys: []string{"terraform_version"}},
		{
			what: "Terraform configuration", fix: importFix, keys: []string{"resource"}, extensions: []string{".tf", ".tfvars", ".hcl"},
			text: regexp.MustCompile(`(?m)^(?:(?:resource|provider|module|variable|data)(?: +"[^"\n]*")+|terraform|locals) *\{`),
		},
		{what: "a Docker Compose file", fix: "name the definitions file that it mounts, or " + importFix, keys: []string{"services"}},
		{what: "an AsyncAPI document", fix: importFix, keys: []string{"asyncapi"}},
		{what: "an OpenAPI document", fix: leaveOutFix, keys: []string{"openapi"}},
		{what: "a Spring configuration", fix: importFix, keys: []string{"spring"}},
		{what: "a Helmfile", fix: "read what it renders: helmfile template | rmqtopo validate -", keys: []string{"releases"}},
		{what: "Helm values with no definitions in them", fix: helmFix, keys: []string{"image"}},
		{what: "Helm values with no definitions in them", fix: helmFix, keys: []string{"replicaCount"}},
		{what: "a CI workflow", fix: leaveOutFix, keys: []string{"jobs"}},
		{
			what: "the broker's own configuration", fix: "name the definitions file that it loads, or " + importFix,
			text: regexp.MustCompile(`(?m)^(?:(?:management\.)?load_definitions|listeners\.tcp\S*|loopback_users\S*|default_user|definitions\.\S+) *=|\{rabbit, *\[`),
		},
		{what: "a script", fix: importFix, extensions: []string{".sh", ".ps1", ".py"}, text: regexp.MustCompile(`^#!/`)},
	}
)

// formatByKeys returns nil for a format that has no name here.
func formatByKeys(root *yaml.Node) *foreignFormat {
	if vhosts := member(root, "vhosts"); slices.ContainsFunc(pairs(vhosts), func(e entry) bool { return e.value.Kind == yaml.MappingNode }) {
		return rascal
	}
	lacks := func(key string) bool { return member(root, key) == nil }
	for _, format := range foreignFormats {
		if len(format.keys) > 0 && !slices.ContainsFunc(format.keys, lacks) {
			return format
		}
	}
	return nil
}

func formatByText(file, text string) *foreignFormat {
	for _, format := range foreignFormats {
		if slices.Contains(format.extensions, strings.ToLower(filepath.Ext(file))) || format.text != nil && format.text.MatchString(text) {
			return format
		}
	}
	return nil
}

// refuseDocuments gives one message for the documents of a file that no reader takes.
func (r *reader) refuseDocuments(text string, roots []*yaml.Node) {
	root := roots[0]
	whole := Position{File: r.file}
	switch root.Kind {
	case yaml.MappingNode:
		r.refuseMapping(text, root)
	case yaml.SequenceNode:
		r.refuse(otherList, text, whole)
	default:
		r.refuse(cmp.Or(formatByText(r.file, text), plainText), text, whole)
	}
}

func (r *reader) refuseMapping(text string, root *yaml.Node) {
	format, at := formatByKeys(root), root.Content[0]
	if version := member(root, "version"); format == nil && version != nil && version.Value != formatVersion {
		format, at = &foreignFormat{what: "not in format version " + formatVersion + ", nor has it queues or exchanges by name", fix: leaveOutFix}, version
	}
	pos := r.pos(at)
	pos.text = nil
	if !looksLikeJSON(text) && root.Style&yaml.FlowStyle == 0 {
		pos.text = &sourceText{content: maskYAMLValues(text)}
	}
	r.refuse(cmp.Or(format, otherConfiguration), text, pos)
}

// objectsText finds the signs that a file of any format declares RabbitMQ objects.
var objectsText = regexp.MustCompile(`(?i)\brabbitmq\.com/v1|\brabbitmq_(?:queue|exchange|binding|policy|vhost)"|\b(?:queues|exchanges|vhosts|routing_?key|destination_?type)\\?["']? *:|` +
	`\brabbitmqadmin\b.*\bdeclare\b`)

// refuse says once that the file is not a topology. Its source is shown only if pos has one, as nobody knows where its secrets are.
func (r *reader) refuse(format *foreignFormat, text string, pos Position) {
	problem := Problem{Rule: ruleSchema, Message: "this file is not a topology: it is " + format.what, Fix: format.fix, Pos: pos}
	if !objectsText.MatchString(text) {
		r.formats.bystanders = append(r.formats.bystanders, problem)
		return
	}
	if problem.Fix == leaveOutFix {
		problem.Fix = "if it declares RabbitMQ objects, " + importFix + "; if not, leave it out"
	}
	r.report(problem)
}
