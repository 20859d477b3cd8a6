package topology

import (
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Recognising a template that was given in place of what it renders.

const helmFix = "read what the chart renders: helm template CHART | rmqtopo validate -"

var (
	// templateTag opens a tag of Go's templates, Jinja or ERB. The group is there if it is only a doubled bracket of YAML or JSON.
	templateTag = regexp.MustCompile(`\{\{(\s*["']?[\w-]+["']?:\s)?|\{%|<%`)
	// substitution is a variable as envsubst and build tools write it.
	substitution = regexp.MustCompile(`\$\{\w[^}]*\}|\$\(\w+\)|\$[A-Z_]{2,}|#\{[^}]+\}|@@?[\w.-]+@|%[A-Z_]+%|__[A-Z_]+__`)
	// beforeValue matches the start of a line, up to where a key or a value may begin.
	beforeValue = regexp.MustCompile(`^[\s-]*(?:[^\s#]+: +)?$`)
	wholeTag    = regexp.MustCompile(`\{\{.*\}\}|\{%.*%\}|<%.*%>`)
)

// isUnquotedPlaceholder recognises {{ name }}, which YAML reads as a mapping whose key is a mapping.
func isUnquotedPlaceholder(node *yaml.Node) bool {
	if node.Kind != yaml.MappingNode || node.Style&yaml.FlowStyle == 0 || len(node.Content) != 2 {
		return false
	}
	inner := node.Content[0]
	return inner.Kind == yaml.MappingNode && len(inner.Content) > 1 && isNull(inner.Content[1])
}

func hasTemplateTag(node *yaml.Node) bool { return wholeTag.MatchString(node.Value) }

// isPlaceholder recognises a secret that a tool fills in on the way to the cluster.
func isPlaceholder(secret string) bool {
	return wholeTag.MatchString(secret) || strings.Contains(secret, "${") || strings.Contains(secret, "<path:") ||
		secret != "" && substitution.FindString(secret) == secret
}

// findTemplateSyntax looks for the tag that caused a syntax error: one on the faulty line, or one that
// stands for a whole line or value before it. Substitutions count only if asked, as a topology has its own.
func (r *reader) findTemplateSyntax(text string, fault Position, withSubstitutions bool) (Position, bool) {
	offset, number := 0, 0
	for line := range strings.Lines(text) {
		number++
		if number > fault.Line {
			break
		}
		isFaulty := number == fault.Line
		if tag := templateTag.FindStringSubmatchIndex(line); tag != nil && tag[2] < 0 {
			if beforeValue.MatchString(line[:tag[0]]) || isFaulty && reaches(line, tag[0], fault.Column) {
				return r.positionAt(text, offset+tag[0]), true
			}
		}
		if isFaulty && withSubstitutions {
			for _, variable := range substitution.FindAllStringIndex(line, -1) {
				if reaches(line, variable[0], fault.Column) && !reaches(line, variable[1], fault.Column) {
					return r.positionAt(text, offset+variable[0]), true
				}
			}
		}
		offset += len(line)
	}
	return Position{}, false
}

// reaches reports whether the column lies at or after that offset of the line.
func reaches(line string, offset, column int) bool { return len([]rune(line[:offset])) < column }

func (r *reader) refuseTemplate(text string, pos Position) {
	problem := templateProblem(text, pos)
	r.refuse(&foreignFormat{what: templateKind(text), fix: problem.Fix}, text, problem.Pos)
}

var helmTag = regexp.MustCompile(`\{\{-? *(?:[^{}]*\.(?:Values|Release|Chart)\b|include |define |template )`)

func templateKind(text string) string {
	if helmTag.MatchString(text) {
		return "an unrendered Helm template"
	}
	return "an unrendered template"
}

func templateProblem(text string, pos Position) Problem {
	pos.text = nil
	problem := Problem{Rule: ruleSchema, Message: "this file is not a topology: it is " + templateKind(text), Fix: helmFix, Pos: pos}
	const renderFix = "fill in its placeholders with the tool that it is written for, and read the result"
	switch {
	case helmTag.MatchString(text):
	case wholeTag.MatchString(text):
		problem.Fix = renderFix
	default:
		problem.Fix = renderFix + ", as in: envsubst < FILE | rmqtopo validate -"
	}
	return problem
}

// reportTemplateOnce leaves a file with one such problem, however many of its parts are templates.
func (r *reader) reportTemplateOnce(problem Problem) {
	if !r.formats.templates[r.file] {
		r.report(problem)
	}
	if r.formats.templates == nil {
		r.formats.templates = map[string]bool{}
	}
	r.formats.templates[r.file] = true
}

// blameTemplate replaces the problems from that index on with a single one, if any of them quotes a placeholder.
func (r *reader) blameTemplate(first int) {
	i := slices.IndexFunc(r.problems[first:], func(p Problem) bool {
		return !strings.Contains(p.Message, "twice") && (wholeTag.MatchString(p.Message) || substitution.MatchString(p.Message))
	})
	if i >= 0 {
		culprit := r.problems[first+i]
		r.problems = r.problems[:first]
		r.reportTemplateOnce(templateProblem(culprit.Message, culprit.Pos))
	}
}
