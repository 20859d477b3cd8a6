package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/cmd/internal/console"
	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

type uiOptions struct {
	planFlags
	listen      string
	allowWrites bool
}

func newUICommand(s *streams) *cobra.Command {
	var o uiOptions
	command := &cobra.Command{
		Use:   "ui [PATH...]",
		Short: "Try messages on the picture, and work through dead letters, in a browser",
		Long: `Serve one page on this machine, and print its address. The page draws the topology, follows
a message through it, and is updated when a file is saved. That needs no broker.

With --url or $RMQTOPO_URL it also shows depths, the pending plan and dead letters. With no PATH
and no rmqtopo.yaml it draws the broker's own topology. It never applies a plan, and changes
nothing without --allow-writes.`,
		Example: `  rmqtopo ui
  rmqtopo ui topology/ --url https://rabbit.example.com:15671
  rmqtopo ui --url https://rabbit.example.com:15671 --allow-writes`,
		RunE: func(command *cobra.Command, paths []string) error { return o.run(command, s, paths) },
	}
	o.input.add(command)
	o.input.addWith(command, "a definitions export")
	o.broker.add(command)
	flags := command.Flags()
	flags.BoolVar(&o.prune, "prune", false, "show the plan as with --prune")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:0", "loopback `address` to listen on; port 0 takes a free one")
	flags.BoolVar(&o.allowWrites, "allow-writes", false, "allow dead letters to be replayed, discarded, and copied to the tail of their queue")
	return command
}

func (o *uiOptions) run(command *cobra.Command, s *streams, paths []string) error {
	options, err := o.consoleOptions(s, paths)
	if err != nil {
		return err
	}
	listener, err := console.Listen(o.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	// A reader that takes only the first line must not end a replay halfway.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := interruptible(command)
	defer stop()
	handler := console.New(ctx, options)
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	fmt.Fprintln(s.out, handler.Address(listener.Addr()))
	s.notice("open that address, and keep it to yourself; Ctrl-C stops the console")
	err = server.Serve(listener)
	stop()
	handler.Close()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

func (o *uiOptions) consoleOptions(s *streams, paths []string) (options console.Options, err error) {
	if _, err := o.input.options(nil); err != nil {
		return options, err
	}
	if _, err := os.Stat(defaultFile); len(paths) == 0 && err == nil {
		paths = []string{defaultFile}
	}
	options = console.Options{
		Vhost: o.input.vhost, AllowWrites: o.allowWrites, ParseScenario: parseQuestion, ParseSelectors: parseSelectors,
		Log:             func(line string) { fmt.Fprintln(s.err, time.Now().UTC().Format(time.RFC3339), "write:", line) },
		SimulateCommand: simulateOnBroker,
	}
	if len(paths) == 0 {
		s.notice("there is no " + defaultFile + " here, so the console shows the broker's own topology")
		o.input.noticeVersionIgnored(s)
	} else if err := o.addFiles(&options, s, paths); err != nil {
		return options, err
	}
	if config := o.broker.config(); config.URL != "" || len(paths) == 0 {
		checked, err := broker.NewWriter(config)
		if err != nil {
			return options, err
		}
		defer checked.Close()
		options.Broker, options.BrokerAddress = &config, checked.Address()
	}
	return options, nil
}

func (o *uiOptions) addFiles(options *console.Options, s *streams, paths []string) error {
	for _, path := range paths {
		if path == "-" {
			return errors.New("the console reads its files again when they change, so it cannot take standard input")
		}
		if _, err := os.Stat(path); err != nil {
			return err
		}
	}
	// Reading changes the flags, and requests come side by side. This copy is that of the last good reading.
	var last atomic.Pointer[inputFlags]
	last.Store(&o.input)
	options.Files = &console.Files{
		Label: display.Names(paths),
		Read:  func() *topology.Input { return topology.ReadInput(paths, nil) },
		Load: func(input *topology.Input) (*topology.Topology, error) {
			flags := o.input
			flags.environment = flags.chosenEnvironment(input)
			loaded, err := flags.read(input)
			if err == nil {
				last.Store(&flags)
			}
			return loaded, err
		},
		Plan: func(ctx context.Context, desired *topology.Topology) (console.Review, error) {
			flags := o.planFlags
			flags.input = *last.Load()
			plan, err := apply.NewPlan(ctx, apply.Connection(o.broker.config()), desired, o.options())
			if err != nil {
				return console.Review{}, err
			}
			lint := flags.lint(&streams{err: io.Discard}, paths, desired, plan)
			return console.Review{Plan: plan, Errors: lint.errors, Warnings: lint.warnings}, nil
		},
	}
	options.SimulateCommand = func(vhost string, arguments []string) string {
		completed := last.Load().report(paths, []validate.Finding{{Vhost: vhost, Witness: arguments}}, nil).Findings[0].Witness
		return display.ShellLine(slices.Concat([]string{"rmqtopo", "simulate"}, paths, completed)...)
	}
	return nil
}

func simulateOnBroker(vhost string, arguments []string) string {
	return display.ShellLine("rmqtopo", "import", "--vhost="+vhost, "--temporary") + " | " + display.ShellLine(append([]string{"rmqtopo", "simulate", "-"}, arguments...)...)
}

// parseQuestion reads the flags of simulate that say what to try.
func parseQuestion(arguments []string) (question console.Question, err error) {
	var flags scenarioFlags
	command := &cobra.Command{}
	flags.define(command.Flags())
	command.Flags().StringVar(&question.Vhost, "vhost", "", "")
	command.Flags().BoolVar(&question.Explore, "explore", false, "")
	if err := command.ParseFlags(arguments); err != nil {
		return question, err
	}
	question.Scenario, err = flags.scenario(command)
	return question, err
}

func parseSelectors(arguments []string) (filter dlq.Filter, err error) {
	flags, command := selectorFlags{filter: &filter}, &cobra.Command{}
	flags.define(command.Flags())
	if err := command.ParseFlags(arguments); err != nil {
		return filter, err
	}
	// A word that is no flag would be passed over, and more selected than was meant.
	if extra := command.Flags().Args(); len(extra) > 0 {
		return filter, fmt.Errorf("%q is no selector", extra[0])
	}
	err = flags.parse(command, time.Now())
	return filter, err
}
