package cmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
	renderdlq "github.com/rmqtopo/rmqtopo/cmd/internal/render/dlq"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// dlqRemoveOptions are those of archive and of discard.
type dlqRemoveOptions struct {
	dlq.RemoveOptions
	queue  dlqQueueFlags
	change dlqChangeFlags
}

func newDLQArchiveCommand(s *streams) *cobra.Command {
	var o dlqRemoveOptions
	command := &cobra.Command{
		Use:   "archive QUEUE --out FILE",
		Short: "Move messages from a queue to a file",
		Long: `Move the selected messages to a file of JSON Lines that only its owner can read. A message leaves
the queue only once it is safely on disk, and ` + "`dlq restore`" + ` gives it back whole.

No file is ever overwritten. After a crash or Ctrl-C, run the same command again to go on.`,
		Example: `  rmqtopo dlq archive orders.dead --vhost shop --out incident.jsonl --dry-run
  rmqtopo dlq archive orders.dead --vhost shop --out old.jsonl --until 7d --yes`,
		RunE: func(command *cobra.Command, args []string) error {
			if o.Out == "" || o.Out == "-" {
				return errors.New("name a file with --out")
			}
			return o.run(command, s, args[0], o.approveArchive)
		},
	}
	o.queue.addSelecting(command, &o.Filter)
	o.change.add(command, "archive", allAtTheStart)
	command.Flags().StringVar(&o.Out, "out", "", "write the messages to this new `file`")
	return command
}

func newDLQDiscardCommand(s *streams) *cobra.Command {
	var o dlqRemoveOptions
	var allowed []string
	command := &cobra.Command{
		Use:   "discard QUEUE --allow-data-loss QUEUE",
		Short: "Delete messages from a queue",
		Long: `Show the selected messages, ask, and delete just those. With no selector, that is all of them.
This cannot be undone, so consider ` + "`dlq archive`" + `.`,
		Example: `  rmqtopo dlq discard orders.dead --vhost shop --key 'test.#' --dry-run
  rmqtopo dlq discard orders.dead --vhost shop --message-id order-4711 --allow-data-loss orders.dead`,
		RunE: func(command *cobra.Command, args []string) error {
			if slices.Contains(o.Keys, "") || slices.Contains(o.From, "") { // as a script's unset variable gives
				return errors.New("discard takes no empty --key or --from: select those messages in another way, such as by --reason")
			}
			if !o.change.dryRun && !slices.Contains(allowed, args[0]) {
				return fmt.Errorf("discard deletes messages for good, so nothing was changed: add %s, or see them with --dry-run", hazard.AllowLoss(args[0]))
			}
			return o.run(command, s, args[0], o.approveDiscard)
		},
	}
	o.queue.addSelecting(command, &o.Filter)
	o.change.add(command, "discard", allAtTheStart)
	command.Flags().StringArrayVar(&allowed, "allow-data-loss", nil, "allow messages of this `queue` to be deleted")
	return command
}

// removalStep is what comes before messages are removed, of which there are at most so many.
type removalStep func(ctx context.Context, s *streams, source *dlq.Source, queue string, most int64) error

func (o *dlqRemoveOptions) run(command *cobra.Command, s *streams, queue string, approve removalStep) error {
	if err := o.change.check(command); err != nil {
		return err
	}
	o.Limit, o.DryRun, o.Lock = o.change.limit, o.change.dryRun, o.queue.locking(s)
	progress := passProgress(s)
	o.Progress = func(r *dlq.RemoveResult) { progress(r.Examined, r.Ready, "picked "+display.Number(r.Removed())) }
	return o.queue.withSource(command, s, queue, func(ctx context.Context, source *dlq.Source) error {
		most, err := source.CheckRemove(o.RemoveOptions)
		if err != nil {
			return err
		}
		warnOfCrash(s, source)
		if err := approve(ctx, s, source, queue, most); err != nil {
			return err
		}
		result, err := dlq.Remove(ctx, source, o.RemoveOptions)
		if result == nil {
			return err
		}
		written := writeDLQResult(s, o.queue.output, result, renderdlq.Remove)
		switch {
		case err != nil:
			return fmt.Errorf("it stopped, and the other messages are still in %s; run it again to go on: %w", display.Name(queue), err)
		case written == nil && !o.DryRun && result.Unwritable > 0:
			return errReported
		}
		return written
	})
}

func (o *dlqRemoveOptions) approveArchive(ctx context.Context, s *streams, _ *dlq.Source, queue string, most int64) error {
	return o.change.confirm(ctx, s, most, fmt.Sprintf("Move up to %s from %s in vhost %s to %s?",
		display.Count(most, "message"), display.Name(queue), display.Name(o.queue.vhost), display.Text(o.Out)))
}

// approveDiscard shows what a dry run picks, and has only those deleted. More may arrive while the user reads.
func (o *dlqRemoveOptions) approveDiscard(ctx context.Context, s *streams, source *dlq.Source, queue string, _ int64) (err error) {
	if o.change.yes || o.DryRun {
		return nil
	}
	preview := o.RemoveOptions
	preview.DryRun = true
	if o.Shown, err = dlq.Remove(ctx, source, preview); err != nil {
		return fmt.Errorf("no message was deleted: %w", err)
	}
	renderdlq.Remove(s.err, o.Shown, s.errPalette)
	count := o.Shown.Removed()
	return o.change.confirm(ctx, s, count, fmt.Sprintf("\nDelete %s from %s in vhost %s for good?", display.Count(count, "message"), display.Name(queue), display.Name(o.queue.vhost)))
}
