package pattern

import (
	"strings"
	"testing"
)

func TestSlowPatternsShareOneAllowance(t *testing.T) {
	allowance, pattern := slowMatch, Compile(`^(?=a)(a+)+b$`)
	if matches, _ := pattern.Match(strings.Repeat("a", 14), &allowance); matches || allowance > 0 {
		t.Fatalf("matches: %v, with %v left", matches, allowance)
	}
	if _, err := Compile(`^(?!b)`).Match("a", &allowance); err == nil {
		t.Error("a backtracking pattern was tried with no time left")
	}
	if matches, err := Compile(`^a`).Match("a", &allowance); !matches || err != nil {
		t.Errorf("a linear pattern gave %v, %v", matches, err)
	}
}

func TestCheckRefusesWhatTheBrokerDoes(t *testing.T) {
	for _, pattern := range []string{`^*`, `*.x`, `a**`, `\b+`, `[:alpha:]`, `(?<=a+)b`, `(?<=a(b|cd))e`, `\u0041`, `\x{100}`, `[z-a]`, `(a)\2`, `a++(`, `(?<n>a)(?<n>b)`} {
		if Check(pattern) == nil {
			t.Errorf("%s is accepted", pattern)
		}
	}
	for _, pattern := range []string{`^a++b*+$`, `[[:<:]]b`, `(?<=a|bc)d`, `a{,2}`, `a{2000}`, `[]a]`, `\y`, `a(?R)?`, `(*UTF8)\x{100}`} {
		if err := Check(pattern); err != nil {
			t.Errorf("%s is refused: %v", pattern, err)
		}
	}
}

func TestNamesAreBytesOfLatin1(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		matches       bool
	}{
		{`^\w`, "заказы", true}, {`^\w+$`, "заказы", false}, {`^.$`, "é", false}, {`^..$`, "é", true}, {`(?i)é`, "É", false},
		{`a\b`, "aé", false}, {`a\b`, "a-", true}, {`[[:<:]]b`, "a.b", true}, {`[[:<:]]b`, "ab", false}, {`a$`, "a\n", true}, {`^a++a`, "aa", false},
	} {
		if matches, err := Matches(c.pattern, c.name); matches != c.matches || err != nil {
			t.Errorf("%s on %q gives %v, %v", c.pattern, c.name, matches, err)
		}
	}
}
