package cmd

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

func completeFlag(command *cobra.Command, flag string, complete cobra.CompletionFunc) {
	// This fails only for a flag that the command lacks, which any run would show.
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, complete))
}

func completeRules(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []cobra.Completion
	for _, rule := range validate.Rules() {
		names = append(names, cobra.CompletionWithDesc(rule.Name, rule.Summary))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func completeEnvironments(_ *cobra.Command, paths []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	input, err := open(nil, paths)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return slices.DeleteFunc(input.Environments(), func(name string) bool { return display.Text(name) != name }), cobra.ShellCompDirectiveNoFileComp
}

// completeNames offers the names of those kinds (vhost, exchange, queue) from the files named so far.
func (in *inputFlags) completeNames(kinds ...topology.Kind) cobra.CompletionFunc {
	return func(_ *cobra.Command, paths []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		input, err := open(nil, paths)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		each, _ := in.readEach(input) // With a mistake in the flags there is nothing to offer.
		var vhosts []*topology.Vhost
		for _, one := range each {
			if one.topology != nil {
				vhosts = append(vhosts, one.topology.Vhosts...)
			}
		}
		var names []cobra.Completion
		offer := func(kind topology.Kind, name string) {
			if slices.Contains(kinds, kind) && name != "" && strings.HasPrefix(name, typed) && display.Text(name) == name {
				names = append(names, name)
			}
		}
		for _, vhost := range vhosts {
			offer(topology.KindVhost, vhost.Name)
			for _, exchange := range vhost.Exchanges {
				offer(topology.KindExchange, exchange.Name)
			}
			for _, queue := range vhost.Queues {
				offer(topology.KindQueue, queue.Name)
			}
		}
		slices.Sort(names)
		return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
	}
}
