package cmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
	renderdlq "github.com/rmqtopo/rmqtopo/cmd/internal/render/dlq"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

type dlqRestoreOptions struct {
	dlq.RestoreOptions
	to     string
	queue  dlqQueueFlags
	change dlqChangeFlags
}

func newDLQRestoreCommand(s *streams) *cobra.Command {
	var o dlqRestoreOptions
	command := &cobra.Command{
		Use:   "restore FILE --to QUEUE",
		Short: "Publish the messages of an archive again",
		Long: `Publish an archive's messages to one queue, in order, each with its body, routing key and properties.
The whole file is checked first, and is never changed. A restore stops at the queue's length limit.

To send messages back to where they died, restore them to the dead-letter queue and replay them.`,
		Example: `  rmqtopo dlq restore incident.jsonl --vhost shop --to orders.dead
  rmqtopo dlq restore incident.jsonl --vhost shop --to orders.manual --skip 500 --limit 10 --yes`,
		Args: func(command *cobra.Command, args []string) error {
			switch {
			case len(args) != 1 || o.to == "":
				return fmt.Errorf("name one archive and a queue, as in `%s incident.jsonl --to orders.dead`", command.CommandPath())
			case o.Skip < 0:
				return errors.New("--skip cannot be negative")
			}
			return o.change.check(command)
		},
		RunE: func(command *cobra.Command, args []string) error {
			o.File, o.Limit = args[0], o.change.limit
			return o.queue.withSource(command, s, o.to, func(ctx context.Context, target *dlq.Source) error { return o.run(ctx, s, target) })
		},
	}
	o.queue.add(command)
	o.change.add(command, "restore", "all")
	command.Flags().StringVar(&o.to, "to", "", "the `queue` that takes the messages")
	command.Flags().Int64Var(&o.Skip, "skip", 0, "skip this `number` of messages first, to go on after a stop")
	return command
}

func (o *dlqRestoreOptions) run(ctx context.Context, s *streams, target *dlq.Source) error {
	checked, err := target.CheckRestore(o.RestoreOptions)
	if err != nil {
		return err
	}
	if o.change.dryRun {
		return writeDLQResult(s, o.queue.output, checked, renderdlq.Restore)
	}
	question := fmt.Sprintf("Send %s to %s in vhost %s?", display.Count(checked.Restored, "message"), display.Name(o.to), display.Name(o.queue.vhost))
	if err := o.change.confirm(ctx, s, checked.Restored, question); err != nil {
		return err
	}
	result, err := dlq.Restore(ctx, target, *checked, o.queue.locking(s))
	if result == nil {
		return err
	}
	written := writeDLQResult(s, o.queue.output, result, renderdlq.Restore)
	if err != nil {
		return fmt.Errorf("the restore stopped, and --skip %d goes on from there: %w", result.Skipped+result.Restored, err)
	}
	return written
}
