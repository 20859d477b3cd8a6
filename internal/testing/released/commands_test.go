package released

import (
	"regexp"
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/validate"
)

func TestReleasedCommandsAndFlags(t *testing.T) {
	ExpectKept(t, "testdata/commands.txt", newProgram(t).commands("rmqtopo"))
}

func TestReleasedRules(t *testing.T) {
	var names []string
	for _, rule := range validate.Rules() {
		names = append(names, rule.Name)
	}
	ExpectKept(t, "testdata/rules.txt", names)
}

// commands describes a command and all below it, from their help.
func (p program) commands(command string) []string {
	help := string(p.run(0, append(strings.Fields(command)[1:], "--help")...))
	lines := describeCommand(command, help)
	for row := range strings.Lines(section(help, "Available Commands")) {
		lines = append(lines, p.commands(command+" "+strings.Fields(row)[0])...)
	}
	return lines
}

var flagRow = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)`)

// describeCommand gives a shorthand a line of its own, so that a flag can gain one.
func describeCommand(command, help string) []string {
	lines := []string{command}
	_, aliases, _ := strings.Cut(section(help, "Aliases"), ",")
	for alias := range strings.FieldsSeq(strings.ReplaceAll(aliases, ",", " ")) {
		lines = append(lines, command+" has alias "+alias)
	}
	for _, row := range flagRow.FindAllStringSubmatch(section(help, "Flags")+"\n"+section(help, "Global Flags"), -1) {
		shorthand, flag := row[1], row[2]
		lines = append(lines, command+" "+flag)
		if shorthand != "" {
			lines = append(lines, command+" "+flag+" "+shorthand)
		}
	}
	return lines
}

// section returns the rows of a help text from a heading to the next empty line.
func section(help, heading string) string {
	_, rest, _ := strings.Cut("\n"+help, "\n"+heading+":\n")
	rows, _, _ := strings.Cut(rest, "\n\n")
	return rows
}
