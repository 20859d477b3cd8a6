package cmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/lock"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

func newDLQCommand(s *streams) *cobra.Command {
	command := &cobra.Command{
		Use:   "dlq",
		Short: "Watch, search, replay, archive and discard dead letters",
		Long:  "Look after the queues that keep dead letters or collect unroutable messages.",
		Example: `  rmqtopo dlq status
  rmqtopo dlq peek orders.dead --vhost shop
  rmqtopo dlq replay orders.dead --vhost shop --dry-run
  rmqtopo dlq archive orders.dead --vhost shop --reason expired --out expired.jsonl
  rmqtopo dlq alerts > dead-letters.rules.yaml`,
		// Without these, a misspelt subcommand would print the help and succeed.
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(newDLQStatusCommand(s), newDLQPeekCommand(s), newDLQReplayCommand(s),
		newDLQArchiveCommand(s), newDLQRestoreCommand(s), newDLQDiscardCommand(s), newDLQAlertsCommand(s))
	return command
}

// dlqQueueFlags are the flags of the commands that take messages from one queue.
type dlqQueueFlags struct {
	broker        brokerFlags
	vhost, output string
	lockTimeout   time.Duration
}

// softMemoryLimit has garbage collected sooner where messages are large. What is in use is bounded by batches.
const softMemoryLimit = 100 << 20

func (f *dlqQueueFlags) add(command *cobra.Command) {
	f.broker.add(command)
	addOutputFlag(command, &f.output, formatText, formatJSON)
	command.Flags().StringVar(&f.vhost, "vhost", "/", "`name` of the queue's vhost")
	command.Flags().DurationVar(&f.lockTimeout, "lock-timeout", time.Minute, "how long to wait for an apply or another dlq command in the vhost")
}

// addSelecting is add for a command that takes a queue's name, and picks among its messages.
func (f *dlqQueueFlags) addSelecting(command *cobra.Command, filter *dlq.Filter) {
	f.add(command)
	selectors := &selectorFlags{filter: filter}
	selectors.add(command)
	command.ValidArgsFunction = cobra.NoFileCompletions
	command.Args = func(command *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("name one queue, as in `%s orders.dead`", command.CommandPath())
		}
		return selectors.parse(command, time.Now())
	}
}

func (f *dlqQueueFlags) locking(s *streams) lock.Options {
	return lock.Options{Timeout: f.lockTimeout, Waiting: func(held *lock.HeldError) { s.notice("waiting: " + held.Error()) }}
}

// dlqChangeFlags are the flags of the commands that move or remove messages.
type dlqChangeFlags struct {
	limit       int64
	dryRun, yes bool
}

func (f *dlqChangeFlags) add(command *cobra.Command, verb, unlimited string) {
	command.Flags().Int64Var(&f.limit, "limit", 0, verb+" at most this `number` of messages (default: "+unlimited+")")
	command.Flags().BoolVar(&f.dryRun, "dry-run", false, "say what would happen, and "+verb+" nothing")
	command.Flags().BoolVar(&f.yes, "yes", false, "do not ask")
}

const allAtTheStart = "all that are there at the start"

// check refuses the value that a script's unset variable gives, which would lift the bound.
func (f *dlqChangeFlags) check(command *cobra.Command) error {
	if command.Flags().Changed("limit") && f.limit < 1 {
		return errors.New("--limit must be at least 1")
	}
	return nil
}

// confirm asks, unless there is nothing to ask about.
func (f *dlqChangeFlags) confirm(ctx context.Context, s *streams, most int64, question string) error {
	if f.yes || f.dryRun || most == 0 {
		return nil
	}
	return s.confirm(ctx, question)
}

func warnOfCrash(s *streams, source *dlq.Source) {
	if warning := source.CrashWarning(); warning != "" {
		s.notice(warning)
	}
}

// passProgress writes a line after the first batch, and then at most one a second. The outcome may be "".
func passProgress(s *streams) func(examined, ready int64, outcome string) {
	var last time.Time
	return func(examined, ready int64, outcome string) {
		if time.Since(last) < time.Second || examined == ready {
			return
		}
		last = time.Now()
		line := fmt.Sprintf("examined %s of %s", display.Number(examined), display.Number(ready))
		if outcome != "" {
			line += ", " + outcome
		}
		fmt.Fprintln(s.err, s.errPalette.Faint(line))
	}
}

// withSource runs work on the queue, unless it is refused.
func (f *dlqQueueFlags) withSource(command *cobra.Command, s *streams, queue string, work func(context.Context, *dlq.Source) error) error {
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), softMemoryLimit))
	// A reader that goes away, such as head, must not end a batch halfway.
	signal.Ignore(syscall.SIGPIPE)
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
