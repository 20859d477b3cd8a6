package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

func newExportCommand(s *streams) *cobra.Command {
	var input inputFlags
	var output string
	command := &cobra.Command{
		Use:   "export [PATH...]",
		Short: "Write a topology as RabbitMQ definitions JSON",
		Long: `Write definitions that the broker imports, or loads at boot. They hold no users.
An import only adds: it skips a queue or an exchange that exists, even if it differs.`,
		Example: `  rmqtopo export > definitions.json
  rmqtopo export topology/ --rabbitmq 3.13 --var ENV=staging`,
		RunE: func(_ *cobra.Command, paths []string) error {
			loaded, err := input.load(s, paths)
			if err != nil {
				return err
			}
			definitions, err := loaded.Definitions()
			if err != nil {
				return err
			}
			for _, vhost := range resolveAll(loaded) {
				noticeImportObstacles(s, vhost)
			}
			_, err = s.out.Write(definitions)
			return err
		},
	}
	input.add(command)
	addOutputFlag(command, &output, formatJSON)
	return command
}

func noticeImportObstacles(s *streams, vhost *topology.Resolved) {
	if refused := len(vhost.Refusals()); refused > 0 {
		s.notice(fmt.Sprintf("RabbitMQ %s would refuse %s in vhost %s: see `rmqtopo validate`",
			vhost.Version, display.Count(refused, "setting"), display.Name(vhost.Vhost.Name)))
	}
	var external []string
	for _, exchange := range vhost.Exchanges {
		if exchange.External {
			external = append(external, exchange.Name)
		}
	}
	for _, queue := range vhost.Queues {
		if queue.External {
			external = append(external, queue.Name)
		}
	}
	if len(external) > 0 {
		s.notice("external objects are left out, and must exist before a binding on them is imported: " + display.Names(external))
	}
}
