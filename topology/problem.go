package topology

import (
	"fmt"
	"strings"
)

// Problem is something wrong with an input.
type Problem struct {
	// Rule is "syntax" if the text cannot be parsed, and otherwise "schema".
	Rule    string
	Message string
	// Fix says what to write instead, where that is known.
	Fix string
	Pos Position
	// Related is a second place, such as the first of two declarations.
	Related Position
}

// Flaw is a fault in how an export or a manifest is written, which does not keep it from being read.
// Its Rule is that of lint.
type Flaw struct {
	Problem
	// Kind and Name identify the object at fault.
	Kind Kind
	Name string
}

const (
	ruleSyntax = "syntax"
	ruleSchema = "schema"

	ruleDefinitionsIncomplete = "definitions-incomplete"
	ruleManifestConflict      = "manifest-conflict"
)

// String gives the place, the message and the fix on one line.
func (p Problem) String() string {
	text := p.Message
	if use := p.Pos.use; use != nil {
		text += fmt.Sprintf(" (in template %q, as used by %q at %s)", use.Template, use.Name, use.Pos)
	}
	if p.Pos.File != "" {
		text = p.Pos.String() + ": " + text
	}
	if p.Fix != "" {
		text += ": " + p.Fix
	}
	return text
}

// Problems is the error for input that cannot be read. It lists every problem found, by position.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}
