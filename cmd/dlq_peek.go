package cmd

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
	renderdlq "github.com/rmqtopo/rmqtopo/cmd/internal/render/dlq"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

type dlqPeekOptions struct {
	dlq.PeekOptions
	queue dlqQueueFlags
}

func newDLQPeekCommand(s *streams) *cobra.Command {
	var o dlqPeekOptions
	command := &cobra.Command{
		Use:   "peek QUEUE",
		Short: "Read or search the messages of a queue, and leave them there",
		Long: `Group a queue's first messages by reason, queue of death, routing key and exception, then show
each with its history, age, headers and the start of its body. JSON output holds each message whole.

--all searches the whole queue. In one of over 1,000 messages it copies each to the tail, which
keeps their order, rather than hold them all. A quorum queue with a delivery limit needs --rotate,
which does the same, since putting a message back would count against the limit.`,
		Example: `  rmqtopo dlq peek orders.dead --vhost shop
  rmqtopo dlq peek orders.dead --vhost shop --all --header order-id=4711
  rmqtopo dlq peek orders.dead --vhost shop --all --rotate --body '"currency":null' --since 2h`,
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case o.All && o.Limit < 1:
				return errors.New("--limit must be at least 1")
			case !o.All && (o.Limit < 1 || o.Limit > dlq.MaxPeek):
				return fmt.Errorf("--limit must be from 1 to %d; --all reads any number", dlq.MaxPeek)
			case o.All && o.queue.output == formatJSON && !command.Flags().Changed("limit"):
				o.Limit = math.MaxInt64
			}
			return o.queue.withSource(command, s, args[0], func(ctx context.Context, source *dlq.Source) error { return o.run(ctx, s, source) })
		},
	}
	o.queue.addSelecting(command, &o.Filter)
	flags := command.Flags()
	flags.Int64Var(&o.Limit, "limit", 20, "read at most this `number` of messages; with --all, show at most so many (in JSON, by default all)")
	flags.BoolVar(&o.All, "all", false, "search and group the whole queue")
	flags.BoolVar(&o.Rotate, "rotate", false, "under a delivery limit, look by copying each message to the tail")
	return command
}

func (o *dlqPeekOptions) run(ctx context.Context, s *streams, source *dlq.Source) error {
	o.Lock = o.queue.locking(s)
	stream := &renderdlq.PeekJSON{Out: s.out}
	if o.queue.output == formatJSON {
		o.Archive, o.Each = true, stream.Message
	}
	if o.Rotate {
		warnOfCrash(s, source)
	}
	result, err := dlq.Peek(ctx, source, o.PeekOptions)
	switch {
	case result == nil:
		return err
	case !o.All && !o.IsEmpty() && result.Read < result.Ready:
		s.notice(fmt.Sprintf("the selectors saw only the first %s; --all searches the whole queue", display.Count(result.Read, "message")))
	}
	if o.queue.output == formatJSON {
		return errors.Join(err, stream.Finish(result))
	}
	return errors.Join(err, writeDLQResult(s, formatText, result, renderdlq.Peek))
}
