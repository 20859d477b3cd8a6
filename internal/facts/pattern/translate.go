package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	maxRepeat  = 65535
	maxNesting = 250
	// varies is the width of a piece that can match texts of different lengths.
	varies = -1
)

// ErrNothingToRepeat is the fault of a glob that is given as a pattern.
var ErrNothingToRepeat = errors.New("a *, +, ? or {n} follows nothing that can be repeated")

// translator reads the syntax of the broker's PCRE, and spells it out in what the engines here agree on.
type translator struct {
	// rest is what is yet to be read.
	rest string
	// linear asks for Go's own $ and \b, which are right for most names.
	linear bool
	flags  flags
	// quoting is true between \Q and \E.
	quoting bool
	depth   int
	groups  groups

	// fault is why the broker refuses the pattern.
	fault error
	// opaque says that the pattern has recursion, a condition or a verb, which are not followed here.
	opaque bool
	// hasBoundary says that it has \b or the like.
	hasBoundary bool
}

type flags struct{ caseless, multiline, dotAll, extended, lazy, duplicateNames, strictEscapes bool }

// piece is a translated part of a pattern.
type piece struct {
	text  string
	width int
	kind  kind
}

// kind decides what a quantifier does to a piece.
type kind int

const (
	unrepeatable kind = iota
	character
	subpattern
	assertion
)

func oneOf(set byteSet) piece { return piece{text: set.String(), width: 1, kind: character} }

func translate(pattern string, linear bool) (string, *translator) {
	// The broker's library takes a C string.
	pattern, _, _ = strings.Cut(pattern, "\x00")
	t := &translator{rest: pattern, linear: linear, groups: newGroups()}
	// Settings such as (*UTF8) change how the rest is read.
	if leadingSetting.MatchString(pattern) {
		t.opaque = true
		return "", t
	}
	whole := either(t.branches(false))
	if t.rest != "" {
		t.refuse("a ) closes no group")
	}
	t.checkReferences()
	return whole.text, t
}

var leadingSetting = regexp.MustCompile(`^\(\*(UTF8?|UCP|NO_AUTO_POSSESS|NO_START_OPT|CR|LF|CRLF|ANY|ANYCRLF|BSR_ANYCRLF|BSR_UNICODE|LIMIT_(MATCH|RECURSION)=\d*)\)`)

// fail keeps the first fault, and ends the reading.
func (t *translator) fail(fault error) piece {
	if t.fault == nil {
		t.fault = fault
	}
	t.rest = ""
	return piece{}
}

func (t *translator) refuse(why string) piece { return t.fail(errors.New(why)) }

func (t *translator) take(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

// takeForm returns the groups of an anchored expression, or nil.
func (t *translator) takeForm(form *regexp.Regexp) []string {
	parts := form.FindStringSubmatch(t.rest)
	if parts != nil {
		t.rest = t.rest[len(parts[0]):]
	}
	return parts
}

func (t *translator) takeByte() byte {
	b := t.rest[0]
	t.rest = t.rest[1:]
	return b
}

// branches reads up to the ) that ends the group. With sharedNumbers each branch numbers its groups from the same start.
func (t *translator) branches(sharedNumbers bool) []piece {
	first, highest := t.groups.count, t.groups.count
	var branches []piece
	for more := true; more; more = t.take("|") {
		if sharedNumbers {
			t.groups.count = first
		}
		branches = append(branches, t.sequence())
		highest = max(highest, t.groups.count)
	}
	t.groups.count = highest
	return branches
}

func either(branches []piece) piece {
	texts, width := make([]string, len(branches)), branches[0].width
	for i, branch := range branches {
		texts[i] = branch.text
		if branch.width != width {
			width = varies
		}
	}
	return piece{text: strings.Join(texts, "|"), width: width}
}

func (t *translator) sequence() piece {
	var text strings.Builder
	width := 0
	for t.skipFiller(); t.rest != "" && (t.quoting || t.rest[0] != '|' && t.rest[0] != ')'); t.skipFiller() {
		next := t.repeated(t.atom())
		text.WriteString(next.text)
		if width == varies || next.width == varies {
			width = varies
		} else {
			width += next.width
		}
	}
	return piece{text: text.String(), width: width}
}

// skipFiller passes over what matches nothing and may stand between an item and its quantifier.
func (t *translator) skipFiller() {
	for t.skipQuoteMarks(); t.rest != "" && !t.quoting; t.skipQuoteMarks() {
		switch {
		case t.take("(?#"):
			_, after, closed := strings.Cut(t.rest, ")")
			t.rest = after
			if !closed {
				t.refuse("a comment lacks its )")
			}
		case t.flags.extended && t.take("#"):
			_, t.rest, _ = strings.Cut(t.rest, "\n")
		case t.flags.extended && space[t.rest[0]]:
			t.takeByte()
		default:
			return
		}
	}
}

func (t *translator) skipQuoteMarks() {
	for {
		switch {
		case t.take(`\E`):
			t.quoting = false
		case !t.quoting && t.take(`\Q`):
			t.quoting = true
		default:
			return
		}
	}
}

func (t *translator) atom() piece {
	switch {
	case t.quoting:
		return t.literal(t.takeByte())
	case t.startsWithQuantifier():
		return t.fail(ErrNothingToRepeat)
	case t.take("("):
		return t.group()
	case t.take("["):
		return t.class()
	case t.take(`\`):
		return t.escape()
	case t.take("."):
		if t.flags.dotAll {
			return oneOf(anyByte)
		}
		return oneOf(notNewline)
	case t.take("^"):
		if t.flags.multiline && !t.linear {
			return piece{text: `(?:\A|(?<=\n)(?!\z))`}
		}
		return piece{text: `\A`}
	case t.take("$"):
		return t.lineEnd(t.flags.multiline)
	}
	return t.literal(t.takeByte())
}

func (t *translator) literal(b byte) piece {
	if t.flags.caseless {
		return oneOf(between(string([]byte{b, b})).inEitherCase())
	}
	return piece{text: fmt.Sprintf(`\x%02x`, b), width: 1, kind: character}
}

func (t *translator) lineEnd(anyLine bool) piece {
	switch {
	case t.linear:
		return piece{text: `\z`}
	case anyLine:
		return piece{text: `(?=\n|\z)`}
	}
	return piece{text: `(?=\n?\z)`}
}

// A { that starts no such form is a plain character.
var quantifier = regexp.MustCompile(`^(?:[*+?]|\{(\d+)(,?)(\d*)\})`)

func (t *translator) startsWithQuantifier() bool {
	return t.rest != "" && strings.IndexByte("*+?{", t.rest[0]) >= 0 && quantifier.MatchString(t.rest)
}

func (t *translator) repeated(item piece) piece {
	t.skipFiller()
	if t.quoting || !t.startsWithQuantifier() {
		return item
	}
	if item.kind == unrepeatable {
		return t.fail(ErrNothingToRepeat)
	}
	count, least, exact := t.repeatCount()
	result := piece{text: "(?:" + item.text + ")" + count, width: item.widthRepeated(least, exact)}
	// A comment may stand before a quantifier's own + or ?, but \E may not.
	if !strings.HasPrefix(t.rest, `\`) {
		t.skipFiller()
	}
	if !t.quoting && t.take("+") {
		result.text = "(?>" + result.text + ")"
	} else if marked := !t.quoting && t.take("?"); marked != t.flags.lazy {
		result.text += "?"
	}
	return result
}

// widthRepeated is as the broker reckons it for a lookbehind.
func (p piece) widthRepeated(least int, exact bool) int {
	switch {
	case p.kind == character && exact:
		return least
	case p.kind == assertion && least > 0:
		return 0
	case exact && least > 0 && p.width != varies:
		return least * p.width
	}
	return varies
}

// repeatCount reads a quantifier. It is exact if it allows no more than the least.
func (t *translator) repeatCount() (text string, least int, exact bool) {
	parts := t.takeForm(quantifier)
	if parts[1] == "" {
		return parts[0], strings.Count(parts[0], "+"), false
	}
	// A number that is too long for an int reads as the highest.
	least, _ = strconv.Atoi(parts[1])
	most, _ := strconv.Atoi(parts[3])
	switch {
	case max(least, most) > maxRepeat:
		t.fail(fmt.Errorf("the count in %s is over %d", parts[0], maxRepeat))
	case parts[2] == "":
		most = least
	case parts[3] == "":
		return fmt.Sprintf("{%d,}", least), least, false
	case most < least:
		t.refuse("the counts in " + parts[0] + " are out of order")
	}
	return fmt.Sprintf("{%d,%d}", least, most), least, least == most
}
