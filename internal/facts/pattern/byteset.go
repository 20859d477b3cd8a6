package pattern

import (
	"fmt"
	"strings"
	"unicode"
)

// byteSet is what one position of a pattern can match.
type byteSet [256]bool

// between takes the first and the last byte of each range, one range after another.
func between(ranges string) (set byteSet) {
	for i := 0; i < len(ranges); i += 2 {
		set.addRange(ranges[i], ranges[i+1])
	}
	return set
}

func (s *byteSet) addRange(first, last byte) {
	for b := int(first); b <= int(last); b++ {
		s[b] = true
	}
}

func (s byteSet) with(other byteSet) byteSet {
	for b := range s {
		s[b] = s[b] || other[b]
	}
	return s
}

func (s byteSet) inverted() byteSet {
	for b := range s {
		s[b] = !s[b]
	}
	return s
}

func (s byteSet) inEitherCase() byteSet {
	const toLower = 'a' - 'A'
	for b, isUpper := range upper {
		if isUpper && s[b] != s[b+toLower] {
			s[b], s[b+toLower] = true, true
		}
	}
	return s
}

// String gives a class that both engines read alike.
func (s byteSet) String() string {
	var ranges strings.Builder
	for first := 0; first < len(s); first++ {
		if !s[first] {
			continue
		}
		last := first
		for last+1 < len(s) && s[last+1] {
			last++
		}
		fmt.Fprintf(&ranges, `\x%02x-\x%02x`, first, last)
		first = last
	}
	if ranges.Len() == 0 {
		return `[^\x00-\xff]`
	}
	return "[" + ranges.String() + "]"
}

// Erlang reads each byte as a character of Latin-1, so some bytes of a UTF-8 name count as letters.
var (
	upper      = between("AZ\xc0\xd6\xd8\xde")
	lower      = between("az\xaa\xaa\xb5\xb5\xba\xba\xdf\xf6\xf8\xff")
	digits     = between("09")
	letters    = upper.with(lower)
	word       = letters.with(digits).with(between("__"))
	space      = between("\t\r  ")
	visible    = between("!~\xa0\xff")
	anyByte    = between("\x00\xff")
	notNewline = between("\n\n").inverted()
)

// escapedSets are by the letter after the backslash. Its capital inverts the set.
var escapedSets = map[byte]byteSet{'d': digits, 'w': word, 's': space, 'h': between("\t\t  \xa0\xa0"), 'v': between("\n\r\x85\x85")}

var posixSets = map[string]byteSet{
	"alnum": letters.with(digits), "alpha": letters, "ascii": between("\x00\x7f"), "blank": between("\t\t  "),
	"cntrl": between("\x00\x1f\x7f\x9f"), "digit": digits, "graph": visible, "lower": lower, "print": visible.with(between("  ")),
	"punct": visible.inverted().with(letters).with(digits).inverted(), "space": space, "upper": upper, "word": word, "xdigit": between("09AFaf"),
}

// propertySet gives the bytes that have a Unicode category or script.
func propertySet(name string) (set byteSet, known bool) {
	table := unicode.Scripts[name]
	switch {
	case name == "Any":
		return anyByte, true
	case name == "L&":
		table = unicode.Categories["LC"]
	case table == nil && name != "LC":
		table = unicode.Categories[name]
	}
	for b := range set {
		set[b] = table != nil && unicode.Is(table, rune(b))
	}
	return set, table != nil
}
