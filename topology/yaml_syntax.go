package topology

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	locator "go.yaml.in/yaml/v4"
	"gopkg.in/yaml.v3"
)

// readYAML reads every document of a file, up to the first syntax error.
func (r *reader) readYAML(text string) {
	r.ownFormat = true
	if r.reportHiddenLineBreak(text) || r.refuseListedObjects(text) {
		return
	}
	// The parser refuses the directive of YAML 1.2, though values are read here by that version's rules.
	if strings.Contains(text, "%YAML 1.2") {
		text = strings.ReplaceAll("\n"+text, "\n%YAML 1.2", "\n%YAML 1.1")[1:]
	}
	documents, err := r.parseOnce(text)
	switch {
	case err != nil:
		r.readBrokenYAML(text, documents, r.explainSyntaxError(text, err))
	case len(documents) == 0:
		r.reportEmpty()
	default:
		r.readDocuments(text, documents)
	}
}

// parseOnce spares a file with templates or environments a second parse, which is most of the cost of reading it.
func (r *reader) parseOnce(text string) ([]*yaml.Node, error) {
	if documents, kept := r.keptDocuments[r.source]; kept {
		delete(r.keptDocuments, r.source)
		return documents, nil
	}
	documents, err := parseDocuments(text)
	if err == nil && r.onlyFind != nil {
		r.keptDocuments[r.source] = documents
	}
	return documents, err
}

// parseDocuments returns the roots of the documents that are not empty, also beside an error.
func parseDocuments(text string) (roots []*yaml.Node, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return roots, nil
		case err != nil:
			return roots, err
		case len(document.Content) > 0 && !isNull(document.Content[0]):
			roots = append(roots, document.Content[0])
		}
	}
}

// reportHiddenLineBreak refuses the characters that end a line for the parser and not for an
// editor. They would change a name in silence, and put every later problem on the wrong line.
func (r *reader) reportHiddenLineBreak(text string) bool {
	for _, hidden := range "\u0085\u2028\u2029" {
		if offset := strings.IndexRune(text, hidden); offset >= 0 {
			r.report(Problem{
				Rule: ruleSyntax, Message: fmt.Sprintf("the invisible character %U ends a line in YAML", hidden),
				Fix: fmt.Sprintf(`remove it, or write \u%04X within double quotes`, hidden), Pos: r.positionAt(text, offset),
			})
			return true
		}
	}
	return false
}

func (r *reader) reportEmpty() {
	r.formats.bystanders = append(r.formats.bystanders, Problem{
		Rule: ruleSchema, Message: "the file is empty", Fix: "declare something in it; `rmqtopo init` writes a starter file",
		Pos: Position{File: r.file, Line: 1, Column: 1},
	})
}

var syntaxErrorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// explainSyntaxError finds the place and the cause. yaml.v3 gives no column and often the
// line of the enclosing block, so its successor parses the text again, only to locate the fault.
func (r *reader) explainSyntaxError(text string, err error) Problem {
	problem := Problem{
		Rule:    ruleSyntax,
		Message: "invalid YAML: " + syntaxErrorPrefix.ReplaceAllString(err.Error(), ""),
		Pos:     Position{File: r.file, Line: 1, Column: 1, Width: 1, text: r.source},
	}
	if offset := strings.Index("\n"+text, "\n<<<<<<< "); offset >= 0 {
		return Problem{Rule: ruleSyntax, Message: "this is a merge conflict", Fix: "resolve it, and remove the markers", Pos: r.positionAt(text, offset)}
	}
	fault := locateSyntaxError(text)
	if fault == nil {
		return problem
	}
	mark := fault.Mark
	unclosed := strings.Contains(fault.ContextMsg, "simple key") ||
		strings.Contains(fault.ContextMsg, "quoted scalar") && !strings.Contains(fault.Message, "escape")
	if unclosed && fault.ContextMark.Line > 0 {
		mark = fault.ContextMark
	}
	if mark.Line > 0 {
		problem.Pos.Line, problem.Pos.Column = mark.Line, max(mark.Column, 1)
	} else if offset := strings.IndexFunc(text, isForbiddenInYAML); offset >= 0 {
		problem.Pos = r.positionAt(text, offset)
	}
	problem.Fix = generalSyntaxFix(fault)
	// A line that fails to be a key runs on as text, so the parser stops at the next key.
	if strings.Contains(fault.Message, "mapping values are not allowed") && r.findSyntaxTrap(&problem, problem.Pos.Line-1) {
		return problem
	}
	if !r.findSyntaxTrap(&problem, problem.Pos.Line) && !r.findUnclosedQuote(&problem) && r.findUnclosedBracket(&problem) {
		r.findSyntaxTrap(&problem, problem.Pos.Line)
	}
	return problem
}

func locateSyntaxError(text string) *locator.LoadError {
	decoder := locator.NewDecoder(strings.NewReader(text))
	for {
		var document locator.Node
		if err := decoder.Decode(&document); err != nil {
			fault, _ := errors.AsType[*locator.LoadError](err)
			return fault
		}
	}
}

func isForbiddenInYAML(r rune) bool {
	return r < ' ' && r != '\n' && r != '\t' || r >= 0x7f && r < 0xa0 && r != 0x85
}

// A syntaxTrap is a way of writing that looks right and is not YAML. Its pattern's group is the culprit.
type syntaxTrap struct {
	pattern      string
	message, fix string
}

var syntaxTraps = []syntaxTrap{
	{`^ *(\t+)\s*[^\s#]`, "a tab is used for indentation, which YAML forbids", "indent with spaces"},
	{`(?:^ *|:)(\x{a0}+)`, "this is a no-break space, which YAML reads as text", "type an ordinary space"},
	{"^(```)", "this is a Markdown code fence", "remove this line, and the one that closes it"},
	{`"[^"]*?[^"\\]?(\\[^0abtnvfre "/\\N_LPxuU])[^"]*"`, "in double quotes a backslash starts an escape, and this is not one", `use single quotes, as in '^a\.b'`},
	{`(?:: +|- +|[\[,] *)(\*(?:[.*#][^\s,\]}]*|[\w-]+\.[^\s,\]}]*)?)(?:[\s,\]}]|$)`, "an unquoted * starts an alias in YAML", "put the value in single quotes, as in '*.error'"},
	{`(?:^[^#]*[\[{][^#\]}]*[:,] *|^[^#]*\[ *)(#[^\s,\]}]*) *[,\]}]`, "an unquoted # starts a comment in YAML, which hides the rest of this line", "put the value in single quotes, as in '#'"},
	{`[\[{](?:[^'"]|'[^']*'|"[^"]*")*?(\$\{[^}]*\})`, "an unquoted ${...} ends the surrounding {} or []", "put the value in single quotes, as in '${NAME}'"},
}

func (r *reader) findSyntaxTrap(problem *Problem, lineNumber int) bool {
	line := r.source.line(lineNumber)
	for _, trap := range syntaxTraps {
		if match := regexp.MustCompile(trap.pattern).FindStringSubmatchIndex(line); match != nil {
			problem.Message, problem.Fix = trap.message, trap.fix
			problem.Pos.Line = lineNumber
			problem.Pos.Column = utf8.RuneCountInString(line[:match[2]]) + 1
			problem.Pos.Width = utf8.RuneCountInString(line[match[2]:match[3]])
			return true
		}
	}
	return false
}

// findUnclosedQuote looks above the fault for a quote left open. It swallows the text up
// to the next quote, so the parser fails only there.
func (r *reader) findUnclosedQuote(problem *Problem) bool {
	open := regexp.MustCompile(`^[^#"']*(?:: +|- +|[\[,] *)(?:(")[^"]*|(')[^']*)$`)
	for number := problem.Pos.Line; number > 0; number-- {
		line := r.source.line(number)
		if match := open.FindStringSubmatchIndex(line); match != nil {
			problem.Message, problem.Fix = "this quote is not closed on its line", "add the closing quote"
			problem.Pos.Line, problem.Pos.Column = number, utf8.RuneCountInString(line[:max(match[2], match[4])])+1
			return true
		}
		if number < problem.Pos.Line && strings.ContainsAny(line, `"'`) {
			break
		}
	}
	return false
}

// findUnclosedBracket looks for a { or [ that is still open where a later line, by its
// indentation, has clearly moved on.
func (r *reader) findUnclosedBracket(problem *Problem) bool {
	inert := regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^']*'|(?:^|\s)#.*`)
	indentation := func(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
	closed := 0
	for number := problem.Pos.Line - 1; number > 0; number-- {
		line := []rune(inert.ReplaceAllStringFunc(r.source.line(number), stars))
		for column := len(line); column > 0; column-- {
			switch line[column-1] {
			case '}', ']':
				closed++
			case '{', '[':
				closed--
			}
			if closed >= 0 {
				continue
			}
			if indentation(r.source.line(problem.Pos.Line)) > indentation(r.source.line(number)) && !r.findSyntaxTrap(&Problem{}, number) {
				return false
			}
			problem.Message, problem.Fix = "this "+string(line[column-1])+" is not closed", "add the closing bracket"
			problem.Pos.Line, problem.Pos.Column = number, column
			return true
		}
	}
	return false
}

func generalSyntaxFix(fault *locator.LoadError) string {
	switch {
	case strings.Contains(fault.Message, "unknown anchor"):
		return "an unquoted * starts an alias: put the value in single quotes, or define the anchor first"
	case strings.Contains(fault.ContextMsg, "flow"):
		return "check the commas, and that each { and [ is closed"
	case strings.Contains(fault.ContextMsg, "simple key"):
		return "write `name: value`, with a space after the colon"
	case strings.Contains(fault.Message, "mapping values are not allowed"):
		return "check this line's indentation and the colon on the line above, and quote a value that holds `: `"
	case strings.Contains(fault.ContextMsg, "block"):
		return "check the indentation: entries of one list or mapping must line up"
	case strings.Contains(fault.Message, "cannot start any token"):
		return "put the value in single quotes"
	}
	return ""
}
