package cmd

import (
	"context"
	"errors"
	"fmt"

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
}

func newImportCommand(s *streams) *cobra.Command {
	var o importOptions
	command := &cobra.Command{
		Use:   "import [FILE]",
		Short: "Write YAML from a broker or a definitions export",
		Long: `Write the topology of a live broker, or of a definitions export, as YAML on stdout.
It only reads, and needs no more than the management tag. It leaves out what the broker
or a connection owns.`,
		Example: `  rmqtopo import --url https://rabbit.example.com:15671 --vhost shop > rmqtopo.yaml
  rmqtopo import definitions.json > rmqtopo.yaml`,
		RunE: func(command *cobra.Command, paths []string) error { return o.run(command.Context(), s, paths) },
	}
	o.input.add(command)
	o.broker.add(command)
	return command
}

func (o *importOptions) run(ctx context.Context, s *streams, paths []string) error {
	source, err := o.read(ctx, s, paths)
	if err != nil {
		return err
	}
	text, err := source.YAML()
	if err != nil {
		return err
	}
	// Lint what was written, so that the count is the one that validate will give.
	written, err := topology.Parse("the imported YAML", text, topology.Options{})
	if err != nil {
		return fmt.Errorf("the source has something that a topology file cannot hold:\n%w", err)
	}
	if _, err := s.out.Write(text); err != nil {
		return err
	}
	var exchanges, queues, bindings, policies int
	for _, vhost := range written.Vhosts {
		exchanges, queues = exchanges+len(vhost.Exchanges), queues+len(vhost.Queues)
		bindings, policies = bindings+len(vhost.Bindings), policies+len(vhost.Policies)+len(vhost.OperatorPolicies)
	}
	fmt.Fprintf(s.err, "Imported %s: %s, %s, %s, %s.\n", display.Count(len(written.Vhosts), "vhost"), display.Count(exchanges, "exchange"),
		display.Count(queues, "queue"), display.Count(bindings, "binding"), display.Count(policies, "policy"))
	findings := o.input.lint(nil, validate.Options{}, resolveAll(written)...)
	fmt.Fprintf(s.err, "Lint (`rmqtopo validate`): %s.\n", findings.Counts())
	return nil
}

func (o *importOptions) read(ctx context.Context, s *streams, paths []string) (*topology.Topology, error) {
	if len(paths) > 0 {
		loaded, err := o.input.load(s, paths)
		if err != nil {
			return nil, err
		}
		return adopt.FromDefinitions(loaded, s.notice)
	}
	if o.input.rabbitmq != "" {
		return nil, errors.New("--rabbitmq is for a file: a live broker tells its own version")
	}
	reader, err := broker.NewReader(o.broker.config())
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return adopt.FromBroker(ctx, reader, o.input.vhost, s.notice)
}
