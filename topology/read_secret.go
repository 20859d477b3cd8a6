package topology

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts/uri"
)

// The fields that hold a secret. Each is also taken with _env or _file, to say where it is.
const (
	passwordField = "password"
	uriField      = "uri"
)

func secretFields(field string) []string { return []string{field, field + "_env", field + "_file"} }

// secretOrNone is zero for an entry whose value is no secret.
func secretOrNone(e entry) entry {
	if e.name == passwordField || e.name == hashField || e.name == uriField {
		return e
	}
	return entry{}
}

// readSecret reads one of [secretFields]. No message quotes the value, as people put the secret itself in all three.
func (r *reader) readSecret(e entry) Secret {
	if !strings.HasSuffix(e.name, "_env") && !strings.HasSuffix(e.name, "_file") {
		return r.secretText(e)
	}
	text, ok := r.text(e)
	switch {
	case !ok:
	case strings.HasSuffix(e.name, "_env") && namesVariable(e, text):
		return Secret{Env: text}
	case strings.HasSuffix(e.name, "_env"):
		r.hide(e.value)
		r.fail(e.key, e.name+" takes the name of an environment variable", "write the name alone, with no $ before it")
	case text == "" || strings.Contains(text, "://"):
		r.hide(e.value)
		r.fail(e.key, e.name+" takes the path of a file", "")
	case filepath.IsAbs(text):
		return Secret{File: text}
	default:
		return Secret{File: filepath.Join(filepath.Dir(r.pos(e.value).File), text)}
	}
	return Secret{}
}

// namesVariable accepts a name that is built with a variable, as in ${STAGE}_PASSWORD.
// A variable alone would be the secret itself.
func namesVariable(e entry, text string) bool {
	return variableName.MatchString(text) && variableForm.FindString(e.value.Value) != e.value.Value
}

func (r *reader) secretText(e entry) Secret {
	r.hide(e.value)
	if e.value.Kind != yaml.ScalarNode || isNull(e.value) {
		r.fail(e.key, e.name+" must be text", "put it in single quotes")
		return Secret{}
	}
	text, _ := r.expand(e.value)
	written := r.writtenForm(e.value)
	isWhole := func(text string) bool { return !strings.Contains(text, unwritten) }
	return Secret{Text: text, Literal: isWhole(written) || e.name == uriField && slices.ContainsFunc(uri.Passwords(written), isWhole)}
}

// atMostOne returns the entry that has one of those names, and reports a second.
func (r *reader) atMostOne(settings fields, names ...string) (first entry, found bool) {
	for _, e := range settings.list {
		switch {
		case !slices.Contains(names, e.name):
		case found:
			r.hide(e.value)
			r.fail(e.key, fmt.Sprintf("%s and %s cannot both be given", first.name, e.name), "keep one of them")
		default:
			first, found = e, true
		}
	}
	return first, found
}

// hide has a value masked in the file where it is written, which may be that of an environment.
func (r *reader) hide(node *yaml.Node) {
	if len(node.Content) == 0 {
		r.pos(node).text.hide(node)
	}
	for _, part := range node.Content {
		r.hide(part)
	}
}

// hideAllBut masks the values of an object's other fields, as a misspelt one may be its secret.
func (r *reader) hideAllBut(object *yaml.Node, shown []string) {
	for i := 0; object.Kind == yaml.MappingNode && i+1 < len(object.Content); i += 2 {
		if !slices.Contains(shown, object.Content[i].Value) {
			r.hide(object.Content[i+1])
		}
	}
}
