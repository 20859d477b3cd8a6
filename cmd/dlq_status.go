package cmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	renderdlq "github.com/rmqtopo/rmqtopo/cmd/internal/render/dlq"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
	"github.com/rmqtopo/rmqtopo/internal/broker"
)

const clearScreen = "\x1b[H\x1b[2J"

type dlqStatusOptions struct {
	input             inputFlags
	broker            brokerFlags
	output            string
	watch, fromBroker bool
	interval          time.Duration
}

func newDLQStatusCommand(s *streams) *cobra.Command {
	var o dlqStatusOptions
	command := &cobra.Command{
		Use:   "status [PATH...]",
		Short: "Show the depth and growth of each dead-letter queue",
		Long: `Show each queue that keeps dead letters or collects unroutable messages: its depth, its growth
over the last minute, its consumers, and what feeds it. With no PATH and no rmqtopo.yaml, the
queues are found in the broker's own topology, and have no thresholds.

It exits 1 if a queue is over its alert.max_messages, or is missing from the broker.`,
		Example: `  rmqtopo dlq status
  rmqtopo dlq status topology/ --watch
  rmqtopo dlq status --from-broker --vhost shop -o json`,
		RunE: func(command *cobra.Command, paths []string) error {
			ctx, stop := interruptible(command)
			defer stop()
			return o.run(ctx, s, paths)
		},
	}
	o.input.add(command)
	o.broker.add(command)
	addOutputFlag(command, &o.output, formatText, formatJSON)
	flags := command.Flags()
	flags.BoolVar(&o.fromBroker, "from-broker", false, "use the broker's own topology even if there is an "+defaultFile)
	flags.BoolVar(&o.watch, "watch", false, "refresh until interrupted; JSON then comes as one object a line")
	flags.DurationVar(&o.interval, "interval", 5*time.Second, "time between refreshes with --watch")
	return command
}

func (o *dlqStatusOptions) run(ctx context.Context, s *streams, paths []string) error {
	switch {
	case o.interval <= 0:
		return errors.New("--interval must be positive")
	case o.fromBroker && len(paths) > 0:
		return errors.New("give either a PATH or --from-broker")
	}
	reader, err := broker.NewReader(o.broker.config())
	if err != nil {
		return err
	}
	defer reader.Close()
	watched, err := o.find(ctx, s, reader, paths)
	if err != nil {
		return err
	}
	status, err := dlq.ReadStatus(ctx, reader, watched)
	if err != nil {
		return err
	}
	if err := o.show(s, status); err != nil {
		return err
	}
	for o.watch && broker.Pause(ctx, o.interval) == nil {
		switch fresh, err := dlq.ReadStatus(ctx, reader, watched); {
		case err == nil:
			status = fresh
			if err := o.show(s, status); err != nil {
				return err
			}
		case ctx.Err() == nil: // a watch outlasts a restart of the broker
			s.notice("could not refresh: " + err.Error())
		}
	}
	if !status.Healthy() {
		return errReported
	}
	return nil
}

func (o *dlqStatusOptions) find(ctx context.Context, s *streams, reader *broker.Reader, paths []string) ([]dlq.Watched, error) {
	if _, err := os.Stat(defaultFile); o.fromBroker || len(paths) == 0 && errors.Is(err, os.ErrNotExist) {
		s.notice("using the broker's own topology, which has no alert thresholds")
		o.input.noticeVersionIgnored(s)
		return dlq.WatchBroker(ctx, reader, o.input.vhost, func(err error) { s.notice("passed over: " + err.Error()) })
	}
	loaded, err := o.input.load(s, paths)
	if err != nil {
		return nil, err
	}
	overview, err := reader.Overview(ctx)
	if err != nil {
		return nil, err
	}
	return dlq.Watch(loaded.Resolve()...), overview.RequireCluster(loaded.Cluster)
}

func (o *dlqStatusOptions) show(s *streams, status *dlq.Status) error {
	if o.watch && o.output == formatJSON {
		return json.NewEncoder(s.out).Encode(status)
	}
	if o.watch {
		start := "\n"
		if s.outIsTerminal {
			start = clearScreen
		}
		fmt.Fprintln(s.out, start+s.outPalette.Faint(time.Now().Format(time.RFC3339)))
	}
	return writeDLQResult(s, o.output, status, renderdlq.Status)
}
