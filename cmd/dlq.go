package cmd

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
)

func newDLQCommand(s *streams) *cobra.Command {
	command := &cobra.Command{
		Use:   "dlq",
		Short: "Watch, read and replay dead letters",
		Long:  "Look after the queues that keep dead letters or collect unroutable messages.",
		Example: `  rmqtopo dlq status
  rmqtopo dlq peek orders.dead --vhost shop
  rmqtopo dlq replay orders.dead --vhost shop --dry-run
  rmqtopo dlq alerts > dead-letters.rules.yaml`,
		// Without these, a misspelt subcommand would print the help and succeed.
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(newDLQStatusCommand(s), newDLQPeekCommand(s), newDLQReplayCommand(s), newDLQAlertsCommand(s))
	return command
}

// dlqQueueFlags are the flags of the commands that take messages from one queue.
type dlqQueueFlags struct {
	broker        brokerFlags
	vhost, output string
}

func (f *dlqQueueFlags) add(command *cobra.Command, filter *dlq.Filter) {
	f.broker.add(command)
	addOutputFlag(command, &f.output, formatText, formatJSON)
	flags := command.Flags()
	flags.StringVar(&f.vhost, "vhost", "/", "`name` of the queue's vhost")
	flags.StringSliceVar(&filter.Reasons, "reason", nil, "only messages with this `reason` (repeatable): "+strings.Join(dlq.Reasons(), ", "))
	flags.StringArrayVar(&filter.From, "from", nil, "only messages that died in this `queue`, or were unroutable at this exchange (repeatable)")
	completeFlag(command, "reason", cobra.FixedCompletions(dlq.Reasons(), cobra.ShellCompDirectiveNoFileComp))
	command.ValidArgsFunction = cobra.NoFileCompletions
	command.Args = func(command *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("name one queue, as in `%s orders.dead`", command.CommandPath())
		}
		for i, reason := range filter.Reasons {
			filter.Reasons[i] = strings.ToLower(reason)
			if !slices.Contains(dlq.Reasons(), filter.Reasons[i]) {
				return fmt.Errorf("--reason cannot be %q: %s", reason, suggest.OrList(reason, dlq.Reasons()))
			}
		}
		return nil
	}
}

// withSource runs work on the queue, unless it is refused.
func (f *dlqQueueFlags) withSource(command *cobra.Command, s *streams, queue string, work func(context.Context, *dlq.Source) error) error {
	ctx, stop := interruptible(command)
	defer stop()
	writer, err := broker.NewWriter(f.broker.config())
	if err != nil {
		return err
	}
	defer writer.Close()
	source, err := dlq.Open(ctx, writer, f.vhost, queue)
	if err != nil {
		return err
	}
	for _, note := range source.Notes() {
		s.notice(note)
	}
	return work(ctx, source)
}

func writeDLQResult[R any](s *streams, format string, result R, writeText func(io.Writer, R, display.Palette)) error {
	if format == formatJSON {
		return writeJSON(s.out, result)
	}
	out := bufio.NewWriter(s.out)
	writeText(out, result, s.outPalette)
	return out.Flush()
}
