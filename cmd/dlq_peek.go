package cmd

import (
	"context"
	"fmt"

	renderdlq "github.com/rmqtopo/rmqtopo/cmd/internal/render/dlq"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
)

func newDLQPeekCommand(s *streams) *cobra.Command {
	var queue dlqQueueFlags
	var options dlq.PeekOptions
	command := &cobra.Command{
		Use:   "peek QUEUE",
		Short: "Read the first messages of a queue, and leave them there",
		Long: `Group a queue's first messages by reason, queue of death and routing key, then show each with
its history, age and the start of its body. JSON output holds each message whole.

A quorum queue with a delivery limit is refused, since each look would count against it.`,
		Example: `  rmqtopo dlq peek orders.dead --vhost shop
  rmqtopo dlq peek orders.dead --vhost shop --limit 1000 --reason expired
  rmqtopo dlq peek orders.dead --vhost shop --limit 1000 -o json > archive.json`,
		RunE: func(command *cobra.Command, args []string) error {
			if options.Limit < 1 || options.Limit > dlq.MaxPeek {
				return fmt.Errorf("--limit must be from 1 to %d", dlq.MaxPeek)
			}
			options.Archive = queue.output == formatJSON
			return queue.withSource(command, s, args[0], func(ctx context.Context, source *dlq.Source) error {
				result, err := dlq.Peek(ctx, source, options)
				if err != nil {
					return err
				}
				return writeDLQResult(s, queue.output, result, renderdlq.Peek)
			})
		},
	}
	queue.add(command, &options.Filter)
	command.Flags().Int64Var(&options.Limit, "limit", 20, "read at most this `number` of messages; filters pick among those")
	return command
}
