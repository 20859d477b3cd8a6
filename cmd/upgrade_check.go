package cmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	renderfindings "github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	"github.com/rmqtopo/rmqtopo/cmd/internal/upgrade"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/upgraderule"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

type upgradeCheckOptions struct {
	validateOptions
	broker     brokerFlags
	to         string
	fromBroker bool
}

func newUpgradeCheckCommand(s *streams) *cobra.Command {
	var o upgradeCheckOptions
	command := &cobra.Command{
		Use:   "upgrade-check [PATH...] --to VERSION",
		Short: "Find what a newer RabbitMQ refuses or does differently",
		Long: `Show what another version of RabbitMQ refuses in a topology, and what it does differently to
these queues, each with its fix. Today's version is that of --rabbitmq, the file or the export.
With --from-broker it checks a live broker and its feature flags instead, and only reads.
It exits 1 on an error, and with --strict on a warning too.`,
		Example: `  rmqtopo upgrade-check --to 4.2
  rmqtopo upgrade-check definitions.json --to 4.3 --min-severity info
  rmqtopo upgrade-check --from-broker --url https://rabbit.example.com:15671 --to 4.2`,
		RunE: func(command *cobra.Command, paths []string) error { return o.run(command, s, paths) },
	}
	o.add(command)
	o.broker.add(command)
	command.Flags().StringVar(&o.to, "to", "", "the RabbitMQ `version` to upgrade to")
	command.Flags().BoolVar(&o.fromBroker, "from-broker", false, "check a live broker, in every vhost that the account sees")
	completeFlag(command, "to", cobra.FixedCompletions(facts.SupportedSeries()[1:], cobra.ShellCompDirectiveNoFileComp))
	return command
}

func (o *upgradeCheckOptions) run(command *cobra.Command, s *streams, paths []string) error {
	options, err := o.options(s)
	switch {
	case err != nil:
		return err
	case o.fromBroker && len(paths) > 0:
		return errors.New("give either a PATH or --from-broker")
	case o.fromBroker:
		return o.checkBroker(command.Context(), s, options)
	case command.Flags().Changed("url"):
		return errors.New("the check reads files unless you add --from-broker")
	}
	return o.checkFiles(s, paths, options)
}

func (o *upgradeCheckOptions) options(s *streams) (upgrade.Options, error) {
	options := upgrade.Options{Ignore: o.ignore, Notice: s.notice}
	for _, name := range o.ignore {
		if _, err := validate.FindRule(name); err != nil && !slices.Contains(upgraderule.Names(), name) {
			return options, fmt.Errorf("--ignore: %w", err)
		}
	}
	if o.to == "" {
		return options, errors.New("say which version to upgrade to, as in --to " + topology.DefaultVersion().String())
	}
	var err error
	if options.To, err = topology.ParseVersion(o.to); err != nil {
		return options, fmt.Errorf("--to: %w", err)
	}
	if !options.To.Supported() {
		return options, fmt.Errorf("--to cannot be %s: rmqtopo knows the rules of RabbitMQ %s", options.To, facts.SupportedRange())
	}
	return options, nil
}

func (o *upgradeCheckOptions) checkBroker(ctx context.Context, s *streams, options upgrade.Options) error {
	o.input.noticeVersionIgnored(s)
	reader, err := broker.NewReader(o.broker.config())
	if err != nil {
		return err
	}
	defer reader.Close()
	result, err := upgrade.CheckBroker(ctx, reader, o.input.vhost, options)
	if err != nil {
		return err
	}
	noticeCompared(s, result, options.To, "")
	return o.finish(s, renderfindings.New(result.Findings), nil)
}

func (o *upgradeCheckOptions) checkFiles(s *streams, paths []string, options upgrade.Options) error {
	each, err := o.input.loadEach(s, paths)
	if err != nil {
		return err
	}
	var reports []renderfindings.Report
	var checked []loadedEnvironment
	for _, one := range each {
		if one.topology == nil {
			reports, checked = append(reports, one.problems), append(checked, one)
			continue
		}
		where := ""
		if one.topology.Environment != "" {
			where = "in environment " + display.Name(one.topology.Environment) + ", "
		}
		options.Notice = func(text string) { s.notice(where + text) }
		result, err := upgrade.Check(one.topology, options)
		if err != nil {
			return fmt.Errorf("%s%w", where, err)
		}
		if len(result.Vhosts) == 0 {
			continue
		}
		noticeCompared(s, result, options.To, where)
		if vhosts := one.topology.Vhosts; len(one.topology.ExportedBy) > 0 && o.input.vhost == "" && len(vhosts) == 1 && vhosts[0].Name == "/" {
			s.notice("the fixes are for vhost /. An export of one vhost may not name it: then pass --vhost")
		}
		one.flags.rabbitmq = options.To.String() // A witness shows what the new version does.
		reports = append(reports, one.flags.report(paths, result.Findings, result.Vhosts).In(one.topology.Environment))
		checked = append(checked, one)
	}
	if len(checked) == 0 {
		return fmt.Errorf("--to %s is not newer than what the input runs on; --rabbitmq says what that is today", options.To)
	}
	return o.finish(s, renderfindings.Join(reports), environmentNames(checked))
}

func noticeCompared(s *streams, result upgrade.Result, to topology.Version, where string) {
	s.notice(fmt.Sprintf("%scompared %s on RabbitMQ %s with %s", where, display.Count(len(result.Vhosts), "vhost"), display.Names(result.From), to))
}
