package topology

import (
	"cmp"
	"regexp"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"
)

// Source lines are shown with problems, and a minified export has its passwords on the
// same line as its queues. Masks keep the number of characters, so that columns hold.

var (
	credential = regexp.MustCompile(`(?i)(?:(?:password|secret|token)[\w-]*["']?\s*:\s*("[^"]*"?|'[^']*'?|[^\s,}{\[][^,}]*)|://([^/\s:@]*:[^\s"']*)@)`)
	// reference is a field that says where a secret is.
	reference = regexp.MustCompile(`^password_(env|file)\b`)
	// passwordBefore matches the part of a line that leads up to a place within a password.
	passwordBefore = regexp.MustCompile(`\bpassword(_hash)?["']?\s*:\s*[^\s,}{]*$`)
	jsonKeyOrRun   = regexp.MustCompile(`"[\w-]+"\s*:|[^\s{}\[\],:"]+`)
)

func stars(text string) string { return strings.Repeat("*", utf8.RuneCountInString(text)) }

// maskCredentials hides what looks like a password, in any kind of file.
func maskCredentials(line string) string {
	var masked strings.Builder
	done := 0
	for _, match := range credential.FindAllStringSubmatchIndex(line, -1) {
		if reference.MatchString(line[match[0]:]) {
			continue
		}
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

var leadingKey = regexp.MustCompile(`^[\s-]*(?:[\w./-]+:(?: +|$))?`)

// maskYAMLValues keeps only the key that starts a line, for text whose secrets cannot be told from the rest.
func maskYAMLValues(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		key := leadingKey.FindString(line)
		lines[i] = key + stars(line[len(key):])
	}
	return strings.Join(lines, "\n")
}

// hide has a value masked wherever its line is shown. It must be called before any is.
func (s *sourceText) hide(node *yaml.Node) {
	if s.hidden == nil {
		s.hidden = map[int][]*yaml.Node{}
	}
	if node.Kind == yaml.ScalarNode {
		s.hidden[node.Line] = append(s.hidden[node.Line], &yaml.Node{Column: node.Column, Value: node.Value})
	}
	for _, part := range node.Content {
		s.hide(part)
	}
	if node.Alias != nil && node.Alias.Kind == yaml.ScalarNode {
		s.hide(node.Alias)
	}
}

var quotedValue = regexp.MustCompile(`^(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)

// maskHidden masks a line's hidden values. One whose end cannot be told takes the rest of the line with it.
func (s *sourceText) maskHidden(number int, masked []rune) {
	if len(s.hidden[number]) == 0 {
		return
	}
	line := s.line(number)
	var offsets []int
	for offset := range line {
		offsets = append(offsets, offset)
	}
	for _, node := range s.hidden[number] {
		if node.Column > len(offsets) {
			continue
		}
		rest := line[offsets[node.Column-1]:]
		written := quotedValue.FindString(rest)
		if written == "" && node.Value != "" && strings.HasPrefix(rest, node.Value) {
			written = node.Value
		}
		copy(masked[node.Column-1:], []rune(stars(cmp.Or(written, rest))))
	}
}

// withoutQuotedPassword rewords a problem that lies within a password, since its message may quote that.
func withoutQuotedPassword(problem Problem) Problem {
	if problem.Pos.text == nil {
		return problem
	}
	const longestPassword = 200
	line := problem.Pos.text.characters(problem.Pos.Line, false)
	end := min(max(problem.Pos.Column-1, 0), len(line))
	if passwordBefore.MatchString(string(line[max(end-longestPassword, 0):end])) && !strings.HasPrefix(problem.Message, "variable ") {
		problem.Message, problem.Fix = "the password cannot be read as it is written", "put it in single quotes, or use password_env"
	}
	return problem
}
