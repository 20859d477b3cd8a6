package topology

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// Source lines are shown with problems, and a minified export has its passwords on the
// same line as its queues. Masks keep the number of characters, so that columns hold.

var (
	credential   = regexp.MustCompile(`(?i)(?:(?:password|secret|token)[\w-]*["']?\s*:\s*("[^"]*"?|'[^']*'?|[^\s,}{\[]+)|://[^/\s:@]*:([^\s"']*)@)`)
	jsonKeyOrRun = regexp.MustCompile(`"[\w-]+"\s*:|[^\s{}\[\],:"]+`)
)

func stars(text string) string { return strings.Repeat("*", utf8.RuneCountInString(text)) }

// maskCredentials hides what looks like a password, in any kind of file.
func maskCredentials(line string) string {
	var masked strings.Builder
	done := 0
	for _, match := range credential.FindAllStringSubmatchIndex(line, -1) {
		start, end := max(match[2], match[4]), max(match[3], match[5])
		masked.WriteString(line[done:start] + stars(line[start:end]))
		done = end
	}
	return masked.String() + line[done:]
}

// maskJSONValues keeps only keys and punctuation. It does not trust the quoting to be sound.
func maskJSONValues(text string) string {
	return jsonKeyOrRun.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '"' {
			return match
		}
		return stars(match)
	})
}
