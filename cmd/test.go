package cmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/cmd/internal/livetest"
	renderfindings "github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	rendertests "github.com/rmqtopo/rmqtopo/cmd/internal/render/tests"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

type testOptions struct {
	input   inputFlags
	broker  brokerFlags
	output  string
	pattern string
	live    bool
}

func newTestCommand(s *streams) *cobra.Command {
	var o testOptions
	command := &cobra.Command{
		Use:   "test [PATH...]",
		Short: "Run a topology's routing tests, offline or on a broker",
		Long: `Run the tests of a topology in the simulator. With --live, run them on a broker instead,
with long TTLs scaled down, in scratch vhosts that are removed afterwards. That takes the
administrator tag, and never touches the file's own vhost.
Without --env it runs them in every environment.`,
		Example: `  rmqtopo test
  rmqtopo test topology/ --run 'retry|parked'
  rmqtopo test --output junit > routing.xml
  rmqtopo test --live --url https://staging.example.com:15671`,
		RunE: func(command *cobra.Command, paths []string) error { return o.run(command, s, paths) },
	}
	o.input.add(command)
	o.broker.add(command)
	addOutputFlag(command, &o.output, formatText, formatJSON, "junit")
	command.Flags().BoolVar(&o.live, "live", false, "run the tests on a broker, in scratch vhosts")
	command.Flags().StringVar(&o.pattern, "run", "", "run only the tests whose names match this regular `expression`")
	return command
}

func (o *testOptions) run(command *cobra.Command, s *streams, paths []string) error {
	if !o.live && (command.Flags().Changed("url") || command.Flags().Changed("amqp-url")) {
		return errors.New("tests run offline unless you add --live")
	}
	environments, err := o.selectTests(s, paths)
	if err != nil {
		return err
	}
	var report rendertests.Report
	if o.live && len(environments) > 0 {
		ctx, stop := interruptible(command)
		defer stop()
		report, err = o.runLive(ctx, s, environments)
	} else {
		report = runOffline(environments)
	}
	if errors.Is(err, context.Canceled) && !errors.Is(err, livetest.ErrNotRemoved) {
		return errors.New("interrupted; no scratch vhost is left on the broker")
	}
	if err == nil {
		err = o.write(s, report)
	}
	if err == nil && report.Failed() > 0 {
		return errReported
	}
	return err
}

// selectTests gives the environments that have tests to run.
func (o *testOptions) selectTests(s *streams, paths []string) (environments []*topology.Topology, err error) {
	pattern, err := regexp.Compile(o.pattern)
	if err != nil {
		return nil, fmt.Errorf("--run: %w", err)
	}
	each, err := o.input.loadEach(s, paths)
	if err != nil {
		return nil, err
	}
	var problems []renderfindings.Report
	for _, one := range each {
		if one.topology == nil {
			problems = append(problems, one.problems)
		} else if selected := withTestsMatching(one.topology, pattern); len(selected.Vhosts) > 0 {
			environments = append(environments, selected)
		}
	}
	switch {
	case len(problems) > 0:
		return nil, failUnreadable(s, "the input", renderfindings.Join(problems))
	case len(environments) > 0:
	case o.pattern != "":
		return nil, fmt.Errorf("no test's name matches --run %q", o.pattern)
	default:
		s.notice("the input has no tests")
	}
	return environments, nil
}

// withTestsMatching keeps only those tests, and sets aside the vhosts that have none.
func withTestsMatching(loaded *topology.Topology, pattern *regexp.Regexp) *topology.Topology {
	selected := &topology.Topology{Others: loaded.Others, Environment: loaded.Environment}
	for _, vhost := range loaded.Vhosts {
		vhost.Tests = slices.DeleteFunc(vhost.Tests, func(test *topology.Test) bool { return !pattern.MatchString(test.Name) })
		if len(vhost.Tests) > 0 {
			selected.Vhosts = append(selected.Vhosts, vhost)
		} else {
			selected.Others = append(selected.Others, vhost)
		}
	}
	return selected
}

func runOffline(environments []*topology.Topology) (report rendertests.Report) {
	for _, selected := range environments {
		for _, resolved := range selected.Resolve() {
			simulator, vhost := simulate.New(resolved), resolved.Vhost
			for _, test := range vhost.Tests {
				report.Results = append(report.Results, rendertests.Result{TestResult: simulator.Test(test), Environment: selected.Environment, Vhost: vhost.Name})
			}
		}
	}
	return report
}

func (o *testOptions) runLive(ctx context.Context, s *streams, environments []*topology.Topology) (report rendertests.Report, err error) {
	o.input.noticeVersionIgnored(s)
	writer, err := broker.NewWriter(o.broker.config())
	if err != nil {
		return report, err
	}
	defer writer.Close()
	overview, err := writer.Overview(ctx)
	if err != nil {
		return report, err
	}
	report.Broker = overview.Version.String()
	for _, selected := range environments {
		for _, vhost := range slices.Concat(selected.Vhosts, selected.Others) {
			vhost.Version = overview.Version
		}
		results, err := runOnBroker(ctx, s, writer, selected)
		if err != nil {
			return report, err
		}
		report.Results = append(report.Results, results...)
	}
	return report, nil
}

func runOnBroker(ctx context.Context, s *streams, writer *broker.Writer, selected *topology.Topology) (all []rendertests.Result, err error) {
	for _, resolved := range selected.Resolve() {
		vhost := resolved.Vhost
		s.notice(fmt.Sprintf("running %s of vhost %s in scratch vhosts at %s", display.Count(len(vhost.Tests), "test"), display.Name(vhost.Name), writer.Address()))
		results, err := livetest.Run(ctx, writer, resolved, vhost.Tests)
		if err != nil {
			return nil, err
		}
		for _, result := range results {
			all = append(all, rendertests.Result{TestResult: result.TestResult, Environment: selected.Environment, Vhost: vhost.Name, Notes: result.Notes})
		}
	}
	return all, nil
}

func (o *testOptions) write(s *streams, report rendertests.Report) error {
	switch o.output {
	case formatJSON:
		return writeJSON(s.out, report.JSON())
	case "junit":
		return report.JUnit(s.out)
	}
	out := bufio.NewWriter(s.out)
	report.Text(out, s.outPalette)
	return out.Flush()
}
