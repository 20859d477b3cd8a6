package cmd

import (
	"github.com/spf13/cobra"

	renderdlq "github.com/rmqtopo/rmqtopo/cmd/internal/render/dlq"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
)

func newDLQAlertsCommand(s *streams) *cobra.Command {
	var input inputFlags
	var output string
	var match []string
	command := &cobra.Command{
		Use:   "alerts [PATH...]",
		Short: "Write Prometheus alerting rules for the dead-letter queues",
		Long: `Write a Prometheus rule file, from each queue's alert settings and without a broker. A queue that
has none alerts once it has held a message for five minutes.

Prometheus must scrape the broker's /metrics/per-object, or /metrics/detailed?family=queue_coarse_metrics.`,
		Example: `  rmqtopo dlq alerts > dead-letters.rules.yaml
  rmqtopo dlq alerts topology/ --match cluster=production`,
		RunE: func(_ *cobra.Command, paths []string) error {
			loaded, err := input.load(s, paths)
			if err != nil {
				return err
			}
			rules, err := renderdlq.Alerts(dlq.Watch(loaded.Resolve()...), match)
			if err != nil {
				return err
			}
			if len(rules.Groups) == 0 {
				s.notice("no queue keeps dead letters or collects unroutable messages, so there are no rules")
			}
			if output == formatJSON {
				return writeJSON(s.out, rules)
			}
			return rules.YAML(s.out)
		},
	}
	input.add(command)
	addOutputFlag(command, &output, formatText, formatJSON)
	command.Flags().StringArrayVar(&match, "match", nil, "use only series with this label, as `NAME=VALUE` (repeatable)")
	return command
}
