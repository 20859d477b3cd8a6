package pattern

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxNameBytes = 32

// groups are the capturing groups that have been read, and the references to any.
type groups struct {
	count   int
	numbers map[string]int
	closed  map[int]bool
	// referred are names and numbers. They are checked last, as a group may come after its use.
	referred []string
}

func newGroups() groups { return groups{numbers: map[string]int{}, closed: map[int]bool{}} }

var (
	verb        = regexp.MustCompile(`^\*(?:(?:ACCEPT|COMMIT|F|FAIL):?|(?:PRUNE|SKIP|THEN)(?::[^)]*)?|(?:MARK)?:[^)]+)\)`)
	callout     = regexp.MustCompile(`^\?C\d*\)`)
	namedGroup  = regexp.MustCompile(`^\?(?:P<(\w*)>|<(\w+)>|'(\w*)')`)
	namedRepeat = regexp.MustCompile(`^\?P=(\w+)\)`)
	groupCall   = regexp.MustCompile(`^\?(?:R|([-+]?\d+)|(?:&|P>)([A-Za-z_]\w*))\)`)
	flagChange  = regexp.MustCompile(`^\?([-imsxJUX]*)([:)])`)
	condition   = regexp.MustCompile(`^(?:DEFINE|R\d*|R&(\w+)|([-+]?\w+)|<(\w+)>|'(\w+)')\)`)
	lookaround  = regexp.MustCompile(`^\?<?[=!]`)
)

// group reads what follows a (.
func (t *translator) group() piece {
	if parts := t.takeForm(lookaround); parts != nil {
		return t.lookaround(parts[0])
	}
	if parts := t.takeForm(namedGroup); parts != nil {
		t.nameNextGroup(strings.Join(parts[1:], ""))
		return t.capture()
	}
	if parts := t.takeForm(namedRepeat); parts != nil {
		return t.backReference(parts[1])
	}
	if parts := t.takeForm(groupCall); parts != nil {
		return t.call(parts[1] + parts[2])
	}
	if parts := t.takeForm(flagChange); parts != nil {
		return t.withFlags(parts[1], parts[2] == ":")
	}
	switch {
	case t.takeForm(verb) != nil:
		t.opaque = true
		return piece{}
	case t.takeForm(callout) != nil:
		return piece{}
	case t.take("?>"):
		return enclose("(?>", t.body(false))
	case t.take("?|"):
		return enclose("(?:", t.body(true))
	case t.take("?("):
		return t.conditional()
	case t.take("?"):
		return t.refuse("what follows (? starts no kind of group")
	}
	return t.capture()
}

// body reads a group's branches and its ). Flags that change inside end with it.
func (t *translator) body(sharedNumbers bool) []piece {
	outer := t.flags
	t.depth++
	if t.depth > maxNesting {
		t.fail(fmt.Errorf("groups are nested more than %d deep", maxNesting))
	}
	branches := t.branches(sharedNumbers)
	if !t.take(")") {
		t.refuse("a ( is never closed")
	}
	t.depth--
	t.flags = outer
	return branches
}

func enclose(opening string, branches []piece) piece {
	inner := either(branches)
	return piece{text: opening + inner.text + ")", width: inner.width, kind: subpattern}
}

func (t *translator) capture() piece {
	t.groups.count++
	number := t.groups.count
	branches := t.body(false)
	t.groups.closed[number] = true
	if t.linear {
		return enclose("(?:", branches)
	}
	return enclose(fmt.Sprintf("(?<%d>", number), branches)
}

func (t *translator) nameNextGroup(name string) {
	number := t.groups.count + 1
	switch earlier, taken := t.groups.numbers[name]; {
	case name != "" && digits[name[0]] || len(name) > maxNameBytes:
		t.fail(fmt.Errorf("a group's name may not start with a digit or have more than %d characters", maxNameBytes))
	case !taken || earlier == number:
		t.groups.numbers[name] = number
	case t.flags.duplicateNames:
		t.opaque = true
	default:
		t.refuse("two groups are named " + name)
	}
}

func (t *translator) lookaround(opening string) piece {
	branches := t.body(false)
	if strings.Contains(opening, "<") && slices.ContainsFunc(branches, func(branch piece) bool { return branch.width == varies }) {
		return t.refuse("each branch of a lookbehind must have a fixed length")
	}
	return piece{text: enclose("("+opening, branches).text, kind: assertion}
}

func (t *translator) withFlags(letters string, opensGroup bool) piece {
	outer, on := t.flags, true
	byLetter := map[rune]*bool{
		'i': &t.flags.caseless, 'm': &t.flags.multiline, 's': &t.flags.dotAll, 'x': &t.flags.extended,
		'U': &t.flags.lazy, 'J': &t.flags.duplicateNames, 'X': &t.flags.strictEscapes,
	}
	for _, letter := range letters {
		if letter == '-' {
			on = false
		} else {
			*byLetter[letter] = on
		}
	}
	if !opensGroup {
		return piece{}
	}
	result := enclose("(?:", t.body(false))
	t.flags = outer
	return result
}

func (t *translator) conditional() piece {
	t.opaque = true
	if parts := t.takeForm(condition); parts != nil {
		t.refer(strings.Join(parts[1:], ""))
	} else if parts := t.takeForm(lookaround); parts != nil {
		t.lookaround(parts[0])
	} else if !strings.HasPrefix(t.rest, "?C") {
		return t.refuse("what follows (?( is no condition")
	} else {
		t.group()
	}
	branches := t.body(false)
	if len(branches) > 2 {
		return t.refuse("a condition has more than two branches")
	}
	return enclose("(?:", branches)
}

// refer notes a reference by name, number or distance. It returns the group's number, or 0 for a name that is yet to come.
func (t *translator) refer(reference string) int {
	if reference == "" {
		return 0
	}
	number, err := strconv.Atoi(reference)
	if err != nil {
		t.groups.referred = append(t.groups.referred, reference)
		return t.groups.numbers[reference]
	}
	relative := !digits[reference[0]]
	switch {
	case relative && (number == 0 || -number > t.groups.count):
		t.refuse("there is no group " + reference)
	case relative && number < 0:
		number += t.groups.count + 1
	case relative:
		number += t.groups.count
	}
	t.groups.referred = append(t.groups.referred, strconv.Itoa(number))
	return number
}

// call is a use of a group's pattern, or with no reference of the whole pattern.
func (t *translator) call(reference string) piece {
	t.refer(reference)
	t.opaque = true
	return piece{kind: subpattern}
}

func (t *translator) backReference(reference string) piece {
	if strings.Trim(reference, "0") == "" {
		return t.refuse("there is no group 0")
	}
	number := t.refer(reference)
	// The engines differ on a group that has not ended yet.
	if !t.groups.closed[number] {
		t.opaque = true
	}
	text := fmt.Sprintf(`\k<%d>`, number)
	if t.flags.caseless {
		text = "(?i:" + text + ")"
	}
	return piece{text: text, width: varies, kind: subpattern}
}

func (t *translator) checkReferences() {
	for _, reference := range t.groups.referred {
		number, err := strconv.Atoi(reference)
		if err != nil && t.groups.numbers[reference] == 0 || err == nil && number > t.groups.count {
			t.refuse("there is no group " + reference)
		}
	}
}
