// Package display prepares values for people to read.
package display

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fatih/color"
)

// Text escapes whatever a terminal would act on or hide, line ends included.
func Text(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unprintable) {
		return text
	}
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unprintable(r) || r == utf8.RuneError && size == 1 {
			quoted := strconv.QuoteToASCII(text[:size])
			safe.WriteString(quoted[1 : len(quoted)-1])
		} else {
			safe.WriteRune(r)
		}
		text = text[size:]
	}
	return safe.String()
}

func unprintable(r rune) bool { return !unicode.IsPrint(r) }

// Name gives a name or key bare where that is unmistakable, and otherwise quoted.
func Name(name string) string {
	if name == "" || strings.ContainsAny(name, ` "`) || Text(name) != name {
		return strconv.Quote(name)
	}
	return name
}

// Number writes 12345 as 12,345.
func Number[N int | int64](n N) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Count gives "1 queue", "2,000 queues" or "3 policies".
func Count[N int | int64](n N, noun string) string { return Number(n) + " " + Plural(n, noun) }

// Plural gives the noun in the form that goes with n.
func Plural[N int | int64](n N, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "y") && !strings.HasSuffix(noun, "ey") && !strings.HasSuffix(noun, "ay"):
		noun = noun[:len(noun)-1] + "ies"
	default:
		noun += "s"
	}
	return noun
}

// namesListed is how many names a sentence can carry.
const namesListed = 4

// Names gives "a", "a and b" or "a, b, c and 7 more".
func Names(names []string) string {
	var shown []string
	for i, name := range names {
		if i == namesListed-1 && len(names) > namesListed {
			shown = append(shown, Number(len(names)-i)+" more")
			break
		}
		shown = append(shown, Name(name))
	}
	if last := len(shown) - 1; last > 0 {
		return strings.Join(shown[:last], ", ") + " and " + shown[last]
	}
	return strings.Join(shown, "")
}

// Palette colours text, or leaves it plain if Colour is false.
type Palette struct{ Colour bool }

func (p Palette) paint(attribute color.Attribute, text string) string {
	if !p.Colour {
		return text
	}
	paint := color.New(attribute)
	paint.EnableColor()
	return paint.Sprint(text)
}

// Red marks errors, losses and deletions.
func (p Palette) Red(text string) string { return p.paint(color.FgRed, text) }

// Yellow marks warnings and changes.
func (p Palette) Yellow(text string) string { return p.paint(color.FgYellow, text) }

// Green marks success and additions.
func (p Palette) Green(text string) string { return p.paint(color.FgGreen, text) }

// Cyan marks information.
func (p Palette) Cyan(text string) string { return p.paint(color.FgCyan, text) }

// Bold marks headings and conclusions.
func (p Palette) Bold(text string) string { return p.paint(color.Bold, text) }

// Faint marks detail.
func (p Palette) Faint(text string) string { return p.paint(color.Faint, text) }
