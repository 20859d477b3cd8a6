package cmd

import "github.com/spf13/cobra"

const versionIgnored = "--rabbitmq is ignored: the broker's own version applies"

// noticeVersionIgnored is for when a command has found that it works with a broker's version.
func (in *inputFlags) noticeVersionIgnored(s *streams) {
	if in.rabbitmq != "" {
		s.notice(versionIgnored)
	}
}

// onBrokerVersion is for a command that always does.
func onBrokerVersion(s *streams, command *cobra.Command) *cobra.Command {
	command.PreRun = func(*cobra.Command, []string) {
		if command.Flag("rabbitmq").Value.String() != "" {
			s.notice(versionIgnored)
		}
	}
	return command
}
