package pattern

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	escapedCall      = regexp.MustCompile(`^g(?:<([-+]?\w+)>|'([-+]?\w+)')`)
	escapedReference = regexp.MustCompile(`^(?:g(-?\d+)|g\{(-\d+|\w+)\}|k\{([A-Za-z_]\w*)\}|k<([A-Za-z_]\w*)>|k'([A-Za-z_]\w*)')`)
	groupNumber      = regexp.MustCompile(`^[1-9]\d*`)
	property         = regexp.MustCompile(`^([pP])(?:\{(\^?)([^}]*)\}|([^{]))`)
	octalCode        = regexp.MustCompile(`^(?:([0-7]{1,3})|o\{([0-7]+)\})`)
	hexCode          = regexp.MustCompile(`^x(?:\{([[:xdigit:]]+)\}|([[:xdigit:]]{1,2}))`)
	controlCode      = regexp.MustCompile(`^c([[:ascii:]])`)
)

var controlLetters = map[byte]byte{'a': '\a', 'e': 0x1b, 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// escape reads what follows a backslash outside a class.
func (t *translator) escape() piece {
	if parts := t.takeForm(escapedCall); parts != nil {
		return t.call(parts[1] + parts[2])
	}
	if parts := t.takeForm(escapedReference); parts != nil {
		return t.backReference(strings.Join(parts[1:], ""))
	}
	if set, found := t.escapedSet(); found {
		return oneOf(set)
	}
	switch {
	case t.startsWithGroupNumber():
		return t.backReference(t.takeForm(groupNumber)[0])
	case t.take("g"), t.take("k"):
		return t.refuse(`\g and \k must be followed by a group's name or number`)
	case t.take("A"), t.take("G"):
		return piece{text: `\A`}
	case t.take("z"):
		return piece{text: `\z`}
	case t.take("Z"):
		return t.lineEnd(false)
	case t.take("b"):
		return t.boundary(`\b`, wordBoundary)
	case t.take("B"):
		return t.boundary(`\B`, noWordBoundary)
	case t.take("K"): // It moves the start of the match, which nothing here reads.
		return piece{}
	case t.take("C"):
		return oneOf(anyByte)
	case t.take("N"):
		if strings.HasPrefix(t.rest, "{") && !t.startsWithQuantifier() {
			return t.refuse(`a character cannot be named with \N`)
		}
		return oneOf(notNewline)
	case t.take("R"):
		return piece{text: `(?>\r\n|` + escapedSets['v'].String() + ")", width: varies, kind: character}
	case t.take("X"):
		return piece{text: `(?>\r\n|` + anyByte.String() + ")", width: varies, kind: character}
	}
	return t.literal(t.escapedByte())
}

// startsWithGroupNumber tells a back-reference from a character's code.
func (t *translator) startsWithGroupNumber() bool {
	const firstNotOctal = 8
	number, err := strconv.Atoi(groupNumber.FindString(t.rest))
	return err == nil && (number < firstNotOctal || number <= t.groups.count)
}

// W stands for a byte of a word.
const (
	wordBoundary   = `(?:(?<=W)(?!W)|(?<!W)(?=W))`
	noWordBoundary = `(?:(?<=W)(?=W)|(?<!W)(?!W))`
)

func withWordBytes(form string) string { return strings.ReplaceAll(form, "W", word.String()) }

func (t *translator) boundary(linear, exact string) piece {
	t.hasBoundary = true
	if t.linear {
		return piece{text: linear}
	}
	return piece{text: withWordBytes(exact)}
}

// escapedSet reads \d, \p{L} and their like, if one comes next.
func (t *translator) escapedSet() (set byteSet, found bool) {
	if parts := t.takeForm(property); parts != nil {
		name := parts[3] + parts[4]
		set, known := propertySet(name)
		switch {
		case slices.Contains([]string{"Xan", "Xps", "Xsp", "Xuc", "Xwd"}, name): // PCRE's own
			t.opaque = true
		case !known:
			t.refuse("no Unicode property is named " + strconv.Quote(name))
		case (parts[1] == "P") != (parts[2] == "^"):
			set = set.inverted()
		}
		return set, true
	}
	for letter, set := range escapedSets {
		if t.take(string(letter)) {
			return set, true
		}
		if t.take(strings.ToUpper(string(letter))) {
			return set.inverted(), true
		}
	}
	return set, false
}

// escapedByte reads an escape that stands for one byte.
func (t *translator) escapedByte() byte {
	if parts := t.takeForm(octalCode); parts != nil {
		return t.byteOfCode(parts[1]+parts[2], 8)
	}
	if parts := t.takeForm(hexCode); parts != nil {
		return t.byteOfCode(parts[1]+parts[2], 16)
	}
	if parts := t.takeForm(controlCode); parts != nil {
		return strings.ToUpper(parts[1])[0] ^ '@'
	}
	if t.rest == "" {
		t.refuse(`it ends in a \`)
		return 0
	}
	letter := t.takeByte()
	control, isControl := controlLetters[letter]
	switch {
	case isControl:
		return control
	case letter == 'x' && !strings.HasPrefix(t.rest, "{"):
		return 0
	case strings.IndexByte("copPx", letter) >= 0:
		t.refuse(`what follows \` + string(letter) + " is malformed")
	case strings.IndexByte("lLuU", letter) >= 0, t.flags.strictEscapes && letter <= 'z' && letters[letter]:
		t.refuse(`the broker knows no \` + string(letter))
	}
	return letter
}

func (t *translator) byteOfCode(code string, base int) byte {
	number, err := strconv.ParseUint(code, base, 32)
	if err != nil || number > math.MaxUint8 {
		t.refuse("a character's code is over 255, and the broker matches bytes")
		return 0
	}
	return byte(number)
}
