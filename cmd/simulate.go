package cmd

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/cmd/internal/output"
	"github.com/rmqtopo/rmqtopo/cmd/internal/render/graph"
	rendertrace "github.com/rmqtopo/rmqtopo/cmd/internal/render/trace"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

type simulateOptions struct {
	input    inputFlags
	scenario scenarioFlags
	output   string
	explore  bool
}

type simulateResult struct {
	FormatVersion int    `json:"format_version"`
	Vhost         string `json:"vhost"`
	RabbitMQ      string `json:"rabbitmq"`
	Explore       bool   `json:"explore"`
	*simulate.Trace
}

func newSimulateCommand(s *streams) *cobra.Command {
	var o simulateOptions
	command := &cobra.Command{
		Use:   "simulate [PATH...] --exchange NAME --key KEY",
		Short: "Trace one message through a topology, without a broker",
		Long: `Show what RabbitMQ would do with one message, and why: routing, expiry, rejection,
overflow and dead-lettering. Nothing acknowledges it unless --ack says so, so a TTL always
fires. A message that is lost is still a successful run.`,
		Example: `  rmqtopo simulate --exchange orders --key order.created.eu
  rmqtopo simulate examples/retry.yaml --exchange jobs --key job --reject jobs.work=2 --ack jobs.work
  rmqtopo simulate --exchange events --headers '{"kind": "order", "version": 2}'
  rmqtopo simulate --exchange orders --key order.created.eu --explore`,
		RunE: func(command *cobra.Command, paths []string) error {
			scenario, err := o.scenario.scenario(command)
			if err != nil {
				return err
			}
			return o.run(s, paths, scenario)
		},
	}
	o.input.add(command)
	o.scenario.add(command, &o.input)
	addOutputFlag(command, &o.output, formatText, formatJSON, formatMermaid)
	command.Flags().BoolVar(&o.explore, "explore", false, "show every fate that consumers and queues can give the message")
	return command
}

func (o *simulateOptions) run(s *streams, paths []string, scenario topology.Scenario) error {
	if o.explore && len(scenario.Reject)+len(scenario.Requeue)+len(scenario.Full)+len(scenario.Ack) > 0 {
		return errors.New("--explore tries everything that consumers and queues can do, so it takes no --reject, --requeue, --full or --ack")
	}
	resolved, err := o.input.loadOne(s, paths)
	if err != nil {
		return err
	}
	var trace *simulate.Trace
	draw := rendertrace.Run
	if o.explore {
		draw = rendertrace.Exploration
		trace, err = simulate.New(resolved).Explore(scenario.Message)
	} else {
		trace, err = simulate.New(resolved).Run(scenario)
	}
	if err != nil {
		return err
	}
	if o.output == formatJSON {
		return writeJSON(s.out, simulateResult{output.FormatVersion, resolved.Vhost.Name, resolved.Version.String(), o.explore, trace})
	}
	if o.output == formatMermaid {
		return writeMermaid(s, "use --output text", graph.FromTrace(trace))
	}
	_, err = io.WriteString(s.out, draw(trace, s.outPalette))
	return err
}
