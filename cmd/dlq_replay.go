package cmd

import (
	"context"
	"errors"
	"fmt"

	renderdlq "github.com/rmqtopo/rmqtopo/cmd/internal/render/dlq"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

type dlqReplayOptions struct {
	dlq.ReplayOptions
	queue  dlqQueueFlags
	change dlqChangeFlags
}

func newDLQReplayCommand(s *streams) *cobra.Command {
	var o dlqReplayOptions
	command := &cobra.Command{
		Use:   "replay QUEUE",
		Short: "Send each message back to the queue that it died in",
		Long: `Send each message back to the one queue that it died in, with its routing key and properties.
An unroutable message goes back to its exchange, once that can route it. What Spring, MassTransit
or NServiceBus has set aside goes back to the queue that it failed in.

A message leaves the queue only after the broker has confirmed its copy, so an interruption can
repeat messages and cannot lose any. Those that cannot be sent stay, and the command exits 1.

Under a delivery limit, and in a queue of over 1,000 messages, those that stay are copied to the
tail in their order. Under a limit, a crash costs each message in hand one delivery.`,
		Example: `  rmqtopo dlq replay orders.dead --vhost shop --dry-run
  rmqtopo dlq replay orders.dead --vhost shop --reason rejected --from orders.created --limit 10
  rmqtopo dlq replay orders.dead --vhost shop --to orders.manual --rate 50 --yes`,
		RunE: func(command *cobra.Command, args []string) error {
			if err := o.check(command); err != nil {
				return err
			}
			return o.queue.withSource(command, s, args[0], func(ctx context.Context, source *dlq.Source) error {
				return o.run(ctx, s, source, args[0])
			})
		},
	}
	o.queue.addSelecting(command, &o.Filter)
	o.change.add(command, "replay", allAtTheStart)
	flags := command.Flags()
	flags.Int64Var(&o.Rate, "rate", 0, "replay at most this `number` of messages a second")
	flags.StringVar(&o.To, "to", "", "send every message to this `queue` instead")
	flags.Int64Var(&o.MaxReplays, "max-replays", dlq.DefaultMaxReplays, "skip a message that has been replayed this `number` of times")
	flags.BoolVar(&o.DropExpiration, "drop-expiration", false, "leave off the expiration that a message was published with")
	flags.StringArrayVar(&o.AllowDataLoss, "allow-data-loss", nil, "replay into this `queue` although it may discard the messages (repeatable)")
	return command
}

// check refuses the values that a script's unset variable gives, which would lift a bound.
func (o *dlqReplayOptions) check(command *cobra.Command) error {
	given := command.Flags().Changed
	switch {
	case given("rate") && o.Rate < 1:
		return errors.New("--rate must be at least 1")
	case o.MaxReplays < 1:
		return errors.New("--max-replays must be at least 1")
	case given("to") && o.To == "":
		return errors.New("--to needs the name of a queue")
	}
	return o.change.check(command)
}

func (o *dlqReplayOptions) run(ctx context.Context, s *streams, source *dlq.Source, queue string) error {
	o.Limit, o.DryRun, o.Lock = o.change.limit, o.change.dryRun, o.queue.locking(s)
	most, err := source.CheckReplay(o.ReplayOptions)
	if err != nil {
		return err
	}
	warnOfCrash(s, source)
	if err := o.change.confirm(ctx, s, most, o.question(most, queue)); err != nil {
		return err
	}
	progress := passProgress(s)
	o.Progress = func(r *dlq.ReplayResult) {
		if r.DryRun {
			progress(r.Examined, r.Ready, "")
		} else {
			progress(r.Examined, r.Ready, "replayed "+display.Number(r.Replayed))
		}
	}
	result, err := dlq.Replay(ctx, source, o.ReplayOptions)
	if result == nil {
		return err
	}
	written := writeDLQResult(s, o.queue.output, result, renderdlq.Replay)
	switch {
	case err != nil:
		return fmt.Errorf("the replay stopped, and whatever was not confirmed is still in %s: %w", display.Name(queue), err)
	case written == nil && !o.DryRun && result.Obstructed():
		return errReported
	}
	return written
}

func (o *dlqReplayOptions) question(most int64, queue string) string {
	to := "back to where they came from"
	if o.To != "" {
		to = "to " + display.Name(o.To)
	}
	return fmt.Sprintf("Send up to %s from %s in vhost %s %s?", display.Count(most, "message"), display.Name(queue), display.Name(o.queue.vhost), to)
}
