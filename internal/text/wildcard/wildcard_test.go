package wildcard

import (
	"regexp"
	"strings"
	"testing"
)

func TestGlobsAgreeWithRegularExpressions(t *testing.T) {
	// Every glob and name of up to four characters.
	texts := []string{""}
	for i := 0; len(texts[i]) < 4; i++ {
		for _, character := range "a/?*" {
			texts = append(texts, texts[i]+string(character))
		}
	}
	for _, glob := range texts {
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, ".*") + "$")
		for _, name := range texts {
			if got := Matches(glob, name); got != pattern.MatchString(name) {
				t.Errorf("Matches(%q, %q) = %t", glob, name, got)
			}
		}
	}
}
