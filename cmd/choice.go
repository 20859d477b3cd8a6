package cmd

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
)

// Output formats that several commands have.
const (
	formatText     = "text"
	formatJSON     = "json"
	formatMarkdown = "markdown"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value   *string
	allowed []string
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return "string" }

func (c choice) Set(text string) error {
	if !slices.Contains(c.allowed, strings.ToLower(text)) {
		return errors.New(suggest.OrList(text, c.allowed))
	}
	*c.value = strings.ToLower(text)
	return nil
}

// addChoiceFlag leaves the default in value.
func addChoiceFlag(command *cobra.Command, value *string, name, shorthand, usage string, allowed ...string) {
	command.Flags().VarP(choice{value, allowed}, name, shorthand, usage+": "+strings.Join(allowed, ", "))
	completeFlag(command, name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
}

// addOutputFlag adds --output, whose default is the first format.
func addOutputFlag(command *cobra.Command, format *string, formats ...string) {
	*format = formats[0]
	addChoiceFlag(command, format, "output", "o", "output `format`", formats...)
}
