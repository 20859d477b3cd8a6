package cmd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/cmd/internal/adopt"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

type importOptions struct {
	input  inputFlags
	broker brokerFlags
	choice adopt.Choice
}

func newImportCommand(s *streams) *cobra.Command {
	var o importOptions
	command := &cobra.Command{
		Use:   "import [FILE]",
		Short: "Write YAML from a broker or a definitions export",
		Long: `Write the topology of a live broker, or of a definitions export, as YAML on stdout.
It only reads, and needs no more than the management tag. It leaves out what the broker
owns and what comes and goes with a running process, and says so on stderr. --only and --except
take one team's part of a vhost, with external stubs for what that refers to. With --with it
takes users and links too, but never a password, a hash or the credentials of a URI.`,
		Example: `  rmqtopo import --url https://rabbit.example.com:15671 --vhost shop > rmqtopo.yaml
  rmqtopo import definitions.json --with access,links > rmqtopo.yaml
  rmqtopo import --vhost shop --only 'billing.*' > billing.yaml`,
		RunE: func(command *cobra.Command, paths []string) error { return o.run(command.Context(), s, paths) },
	}
	o.input.add(command)
	o.input.addWith(command, "the broker or the export")
	o.broker.add(command)
	flags := command.Flags()
	flags.StringArrayVar(&o.choice.Only, "only", nil, "take only the objects whose names match this `glob` (repeatable)")
	flags.StringArrayVar(&o.choice.Except, "except", nil, "leave out the objects whose names match this `glob` (repeatable)")
	flags.BoolVar(&o.choice.Temporary, "temporary", false, "also take the queues and exchanges that come and go with a running process")
	completeFlag(command, "only", cobra.NoFileCompletions)
	completeFlag(command, "except", cobra.NoFileCompletions)
	return command
}

func (o *importOptions) run(ctx context.Context, s *streams, paths []string) error {
	source, err := o.read(ctx, s, paths)
	if err != nil {
		return err
	}
	chosen, err := source.Choose(o.choice, s.notice)
	if err != nil {
		return err
	}
	// Lint what was written, so that the count is the one that validate will give.
	text, written, err := adopt.Write(chosen)
	if err != nil {
		return err
	}
	if _, err := s.out.Write(text); err != nil {
		return err
	}
	fmt.Fprintf(s.err, "Imported %s: %s.\n", display.Count(len(written.Vhosts), "vhost"), countObjects(written))
	findings := o.input.lint(nil, validate.Options{}, written.Resolve()...)
	fmt.Fprintf(s.err, "Lint (`rmqtopo validate`): %s.\n", findings.Counts())
	return nil
}

// countObjects names users and links only if there are any.
func countObjects(written *topology.Topology) string {
	var counts []string
	count := func(noun string, always bool, in func(*topology.Vhost) int) {
		total := 0
		for _, vhost := range written.Vhosts {
			total += in(vhost)
		}
		if always || total > 0 {
			counts = append(counts, display.Count(total, noun))
		}
	}
	count("exchange", true, func(v *topology.Vhost) int { return len(v.Exchanges) })
	count("queue", true, func(v *topology.Vhost) int { return len(v.Queues) })
	count("binding", true, func(v *topology.Vhost) int { return len(v.Bindings) })
	count("policy", true, func(v *topology.Vhost) int { return len(v.Policies) + len(v.OperatorPolicies) })
	count("user", false, func(v *topology.Vhost) int { return len(v.Users) })
	count("permission", false, func(v *topology.Vhost) int { return len(v.Permissions) + len(v.TopicPermissions) })
	count("limit", false, func(v *topology.Vhost) int { return len(v.Limits) })
	count("shovel", false, func(v *topology.Vhost) int { return len(v.Shovels) })
	count("upstream", false, func(v *topology.Vhost) int { return len(v.Upstreams) })
	return strings.Join(counts, ", ")
}

func (o *importOptions) read(ctx context.Context, s *streams, paths []string) (*adopt.Source, error) {
	if len(paths) > 0 {
		loaded, err := o.input.loadAsked(s, paths)
		if err != nil {
			return nil, err
		}
		return adopt.FromDefinitions(loaded, s.notice)
	}
	if o.input.rabbitmq != "" {
		return nil, errors.New("--rabbitmq is for a file: a live broker tells its own version")
	}
	asked, err := o.input.options(nil)
	if err != nil {
		return nil, err
	}
	reader, err := broker.NewReader(o.broker.config())
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return adopt.FromBroker(ctx, reader, asked, s.notice)
}
