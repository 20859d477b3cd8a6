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

func TestPossessivePatternsAreNotRefused(t *testing.T) {
	if err := Check(`^a++b*+$`); err != nil {
		t.Error(err)
	}
}
