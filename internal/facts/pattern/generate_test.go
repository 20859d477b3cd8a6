package pattern

import (
	"math/rand/v2"
	"strings"
)

// names are what the generated patterns are tried on.
var names = []string{
	"a", "b", "ab", "aab", "abab", "ba", "A", "Ab", "aA", "a.b", "a-b", "a_b", "a b", "a1", "1", "12", "-", "]", "a]", "^", "a{", "a{,2}",
	"orders.eu", "é", "É", "aé", "éa", "заказы", "ê", "中", "\u00a0", "…",
}

var (
	plainParts = strings.Fields(`a a a b b ab A 1 - _ . . .* \. é з ] } { \d \D \w \w \W \s \S \h \H \v \N \R \X \C \x61 \x{c3} \141 \o{142} \cA \e \y
		\pL \PL \p{Lu} \p{^Ll} \p{Latin} \Qa.\E \E \1 \g1 \g{-1} \k<n> (?P=n) orders eu`)
	anchorParts = strings.Fields(`^ ^ ^ $ $ \b \b \B \A \z \Z \G \K [[:<:]] [[:>:]] (?i) (?i) (?-i) (?s) (?m) (?x) (?U) (?#c)`)
	classParts  = strings.Fields(`a b A a-z A-Z 0-9 - . ] ^ [ _ é \xa0-\xc3 \d \w \W \s \b \] \- \pL \Q]\E [:alpha:] [:^alpha:] [:upper:] [:lower:] [:punct:] [:print:]`)
	openings    = strings.Fields(`( ( ( (?: (?: (?= (?! (?<= (?<! (?> (?i: (?<n> (?P<m> (?|`)
	quantifiers = strings.Fields(`* * + + ? ? *? +? ?? *+ ++ ?+ {2} {0} {1,2} {2,} {1,2}+`)
	oddParts    = strings.Fields(`* + ? ( ) [ \ {2} {,2} {2,1} {70000} [:alpha:] [[:word]] [[:foo:]] [[.a.]] [z-a] [a-\d] [\d-a] [] [^] \u0041 \L \N{a} \x{100} \x{ \400 \8 \2 \g \k
		\p \p{Letter} \c \o \Q # (? (?z) (?<1a>a) (?1) (?&n) (?(1)a|b) (?(1)a|b|c) (*FAIL) (*X) (?P<n`)
)

// generator makes patterns that are mostly well formed.
type generator struct{ *rand.Rand }

func (g generator) pick(parts []string) string { return parts[g.IntN(len(parts))] }

func (g generator) pattern(depth int) string {
	var text strings.Builder
	for range 1 + g.IntN(3) {
		text.WriteString(g.part(depth))
	}
	if g.IntN(6) == 0 {
		return text.String() + "|" + g.pattern(depth+1)
	}
	return text.String()
}

func (g generator) part(depth int) string {
	var part string
	switch roll := g.IntN(20); {
	case roll < 1:
		part = g.pick(oddParts)
	case roll < 5:
		part = g.pick(anchorParts)
		if g.IntN(4) > 0 {
			return part
		}
	case roll < 8:
		part = "[" + g.pick([]string{"", "", "^"}) + g.pick(classParts) + g.pick(append(classParts, "")) + "]"
	case roll < 12 && depth < 2:
		part = g.pick(openings) + g.pattern(depth+1) + ")"
	default:
		part = g.pick(plainParts)
	}
	if g.IntN(4) == 0 {
		return part + g.pick(quantifiers)
	}
	return part
}
