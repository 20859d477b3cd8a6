package cmd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commandReference writes the manual's tables of flags. Those that many commands share are listed once.
func commandReference() string {
	var page strings.Builder
	inputs, brokers := &cobra.Command{}, &cobra.Command{}
	new(inputFlags).add(inputs)
	new(brokerFlags).add(brokers)
	fmt.Fprintf(&page, "\n## Input flags\n%s\n## Broker flags\n%s", flagTable(inputs), flagTable(brokers))

	eachCommand(newRootCommand(systemStreams()), func(command *cobra.Command) {
		if command.HasSubCommands() {
			return
		}
		fmt.Fprintf(&page, "\n## %s\n\n`%s`: %s.", strings.TrimPrefix(command.CommandPath(), "rmqtopo "), strings.TrimSuffix(command.UseLine(), " [flags]"), command.Short)
		if shared := sharedFlags(command, inputs, brokers); shared != "" {
			fmt.Fprintf(&page, " It takes the %s flags.", shared)
		}
		page.WriteString("\n" + flagTable(command, inputs, brokers))
	})
	return page.String()
}

func hasFlag(command *cobra.Command, flag *pflag.Flag) bool {
	own := command.Flags().Lookup(flag.Name)
	return own != nil && own.Usage == flag.Usage
}

func sharedFlags(command, inputs, brokers *cobra.Command) string {
	var sets []string
	if hasFlag(command, inputs.Flag("var")) {
		sets = append(sets, "input")
	}
	if hasFlag(command, brokers.Flag("url")) {
		sets = append(sets, "broker")
	}
	return strings.Join(sets, " and ")
}

func flagTable(command *cobra.Command, without ...*cobra.Command) string {
	rows := ""
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		for _, shared := range without {
			if hasFlag(shared, flag) {
				return
			}
		}
		value, usage := pflag.UnquoteUsage(flag)
		if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
			usage += " (default " + flag.DefValue + ")"
		}
		rows += fmt.Sprintf("| `%s` | %s |\n", strings.TrimSpace("--"+flag.Name+" "+strings.ToUpper(value)), strings.ReplaceAll(usage, "|", `\|`))
	})
	if rows == "" {
		return ""
	}
	return "\n| Flag | Meaning |\n|---|---|\n" + rows
}
