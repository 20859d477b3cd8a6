package display

import (
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// ShellWord quotes a word. One that a terminal must not be sent as it is takes the $'...' form, byte by byte.
func ShellWord(word string) string {
	if Text(word) == word {
		return shellescape.Quote(word)
	}
	var escaped strings.Builder
	for _, c := range []byte(word) {
		if c < ' ' || c > '~' || c == '\'' || c == '\\' {
			fmt.Fprintf(&escaped, `\%03o`, c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return "$'" + escaped.String() + "'"
}

// ShellLine gives a command that can be pasted into a shell.
func ShellLine(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = ShellWord(word)
	}
	return strings.Join(quoted, " ")
}
