// Package cmd is the rmqtopo command line: flags in, output and an exit code out.
package cmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// exitCode ends a command whose output has already said why.
type exitCode int

const (
	errReported       exitCode = 1
	errChangesPending exitCode = 2
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// Main runs the command that the process's arguments name, and returns its exit code.
func Main() int {
	s := systemStreams()
	err := newRootCommand(s).ExecuteContext(context.Background())
	if err == nil && s.out.err != nil {
		err = fmt.Errorf("cannot write the result: %w", s.out.err)
	}
	if code, reported := errors.AsType[exitCode](err); reported || err == nil {
		return int(code)
	}
	lines := strings.Split(strings.TrimSpace(err.Error()), "\n")
	for i, line := range lines {
		lines[i] = display.Text(strings.ReplaceAll(line, "\t", "  "))
	}
	fmt.Fprintln(s.err, s.errPalette.Red("error:"), strings.Join(lines, "\n"))
	return int(errReported)
}

// interruptible gives a context that Ctrl-C or a hang-up cancels, for a command that must tidy up
// or report before it ends. A second one ends the process at once.
func interruptible(command *cobra.Command) (context.Context, context.CancelFunc) {
	ctx, stop := untilInterrupted(command)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// untilInterrupted is [interruptible] for a command that no number of Ctrl-Cs may end halfway.
func untilInterrupted(command *cobra.Command) (context.Context, context.CancelFunc) {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	return signal.NotifyContext(command.Context(), signals...)
}

func newRootCommand(s *streams) *cobra.Command {
	root := &cobra.Command{
		Use:   "rmqtopo",
		Short: "RabbitMQ topology as code",
		Long: `rmqtopo keeps RabbitMQ exchanges, queues, bindings and policies in a YAML file. It finds
the ways that file loses messages, traces a message through it offline, and applies it to a
broker without losing one.

Exit codes: 0 fine, 1 something failed, 2 changes are pending (only with --detailed-exitcode).`,
		Example: `  rmqtopo init
  rmqtopo validate
  rmqtopo simulate --exchange orders --key order.created
  rmqtopo plan --url https://rabbit.example.com:15671`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(s.in)
	root.SetOut(s.out)
	root.SetErr(s.err)
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w\nsee `%s --help`", err, command.CommandPath())
	})
	root.AddCommand(
		newValidateCommand(s),
		newSimulateCommand(s),
		newTestCommand(s),
		newDiffCommand(s),
		onBrokerVersion(s, newPlanCommand(s)),
		onBrokerVersion(s, newApplyCommand(s)),
		newUpgradeCheckCommand(s),

		newDLQCommand(s),
		newImportCommand(s),
		newExportCommand(s),
		newRenderCommand(s),
		newInitCommand(s),
		newSchemaCommand(s),
		newGraphCommand(s),
		newUICommand(s),
		newExplainCommand(s),
		newVersionCommand(s),
	)
	return root
}
