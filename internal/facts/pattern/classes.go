package pattern

import "strings"

// class reads what follows a [.
func (t *translator) class() piece {
	switch {
	case t.take("[:<:]]"):
		return t.wordEdge(`(?=W)`)
	case t.take("[:>:]]"):
		return t.wordEdge(`(?<=W)`)
	case posixForm(t.rest) != "":
		return t.refuse("a form such as [:alpha:] goes inside a class, as in [[:alpha:]]")
	}
	t.skipQuoteMarks()
	negated := !t.quoting && t.take("^")
	var set byteSet
	// A ] that comes first is a member.
	for first := true; ; first = false {
		t.skipQuoteMarks()
		if t.rest == "" {
			return t.refuse("a [ is never closed")
		}
		if !first && !t.quoting && t.take("]") {
			break
		}
		set = set.with(t.classRange())
	}
	if negated {
		set = set.inverted()
	}
	return oneOf(set)
}

// wordEdge is a boundary and then a look at the word's side of it. A quantifier applies to the look alone.
func (t *translator) wordEdge(look string) piece {
	edge := t.boundary(`\b`, wordBoundary)
	side := t.repeated(piece{text: withWordBytes(look), kind: assertion})
	return piece{text: edge.text + side.text, width: side.width}
}

// posixForm returns the ":alpha:]" at the start of a text, or "". Forms with . or = for the : count too.
func posixForm(text string) string {
	if text == "" || strings.IndexByte(":.=", text[0]) < 0 {
		return ""
	}
	mark := text[:1]
	for i := 1; i < len(text); i++ {
		switch rest := text[i:]; {
		case strings.HasPrefix(rest, `\]`), strings.HasPrefix(rest, `\\`):
			i++
		case rest[0] == ']', strings.HasPrefix(rest, "["+mark):
			return ""
		case strings.HasPrefix(rest, mark+"]"):
			return text[:i+2]
		}
	}
	return ""
}

// classRange reads one member of a class, or a range.
func (t *translator) classRange() byteSet {
	first, set := t.classMember()
	if set != nil {
		return *set
	}
	last := first
	for t.take(`\E`) {
		t.quoting = false
	}
	if before := t.rest; !t.quoting && t.take("-") {
		t.skipQuoteMarks()
		if t.rest == "" || !t.quoting && t.rest[0] == ']' {
			t.rest, t.quoting = before, false
		} else {
			last, set = t.classMember()
		}
	}
	if set != nil || last < first {
		t.refuse("a range in a class must run from a lower character to a higher")
	}
	members := between(string([]byte{first, last}))
	if t.flags.caseless {
		return members.inEitherCase()
	}
	return members
}

// classMember reads a byte, or else a set.
func (t *translator) classMember() (byte, *byteSet) {
	b := t.takeByte()
	switch {
	case t.quoting:
	case b == '[' && posixForm(t.rest) != "":
		return 0, new(t.posixSet())
	case b == '\\':
		return t.classEscape()
	}
	return b, nil
}

func (t *translator) classEscape() (byte, *byteSet) {
	if set, found := t.escapedSet(); found {
		return 0, &set
	}
	switch {
	case t.take("b"):
		return '\b', nil
	case t.take("N"):
		t.refuse(`\N cannot be in a class`)
	}
	return t.escapedByte(), nil
}

func (t *translator) posixSet() byteSet {
	form := posixForm(t.rest)
	t.take(form)
	name, negated := strings.CutPrefix(form[1:len(form)-2], "^")
	if t.flags.caseless && (name == "upper" || name == "lower") {
		name = "alpha"
	}
	set, known := posixSets[name]
	if !known || form[0] != ':' {
		t.refuse("the broker knows no class [" + form)
	}
	if negated {
		return set.inverted()
	}
	return set
}
