package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	renderfindings "github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

const defaultFile = "rmqtopo.yaml"

// inputFlags are the flags of every command that reads a topology.
type inputFlags struct {
	rabbitmq  string
	vhost     string
	variables []string
	// severalVhosts is set by read, before --vhost picks one.
	severalVhosts bool
}

func (in *inputFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&in.rabbitmq, "rabbitmq", "", "RabbitMQ `version` whose rules apply offline, in place of the file's")
	flags.StringVar(&in.vhost, "vhost", "", "work on the vhost of this `name` only")
	flags.StringArrayVar(&in.variables, "var", nil, "set a ${NAME} variable, as `NAME=VALUE` (repeatable)")
	completeFlag(command, "rabbitmq", cobra.FixedCompletions(facts.SupportedSeries(), cobra.ShellCompDirectiveNoFileComp))
	completeFlag(command, "vhost", in.completeNames(topology.KindVhost))
}

func (in *inputFlags) options(stdin io.Reader) (topology.Options, error) {
	options := topology.Options{Stdin: stdin, Vhost: in.vhost}
	if in.rabbitmq != "" {
		var err error
		if options.Version, err = topology.ParseVersion(in.rabbitmq); err != nil || !options.Version.Supported() {
			series := facts.SupportedSeries()
			return options, fmt.Errorf("--rabbitmq cannot be %q: use %s, or %s to %s", in.rabbitmq, series[0], series[1], series[len(series)-1])
		}
	}
	given := map[string]string{}
	for _, variable := range in.variables {
		name, value, found := strings.Cut(variable, "=")
		if !found || name == "" {
			return options, errors.New("--var takes NAME=VALUE")
		}
		given[name] = value
	}
	options.Variable = func(name string) string {
		if value, found := given[name]; found {
			return value
		}
		return os.Getenv(name)
	}
	return options, nil
}

// read loads the paths, or the default file, and keeps the vhost that --vhost picks.
// It prints nothing. Faults in the files come back as topology.Problems.
func (in *inputFlags) read(stdin io.Reader, paths []string) (*topology.Topology, error) {
	options, err := in.options(stdin)
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		paths = []string{defaultFile}
		if _, err := os.Stat(defaultFile); errors.Is(err, fs.ErrNotExist) {
			return nil, topology.Problems{{
				Rule: "syntax", Message: "there is no such file here", Fix: "name a file or a folder, or start one with `rmqtopo init`",
				Pos: topology.Position{File: defaultFile},
			}}
		}
	}
	loaded, err := topology.Load(paths, options)
	if err != nil {
		return nil, err
	}
	in.severalVhosts = len(loaded.Vhosts) > 1
	if in.vhost == "" {
		return loaded, nil
	}
	picked := loaded.Vhost(in.vhost)
	if picked == nil {
		return nil, fmt.Errorf("the input has no vhost %q: %s", in.vhost, suggest.OrList(in.vhost, vhostNames(loaded)))
	}
	loaded.Vhosts = []*topology.Vhost{picked}
	return loaded, nil
}

func vhostNames(loaded *topology.Topology) []string {
	names := make([]string, len(loaded.Vhosts))
	for i, vhost := range loaded.Vhosts {
		names[i] = vhost.Name
	}
	return names
}

// load is read, with the files' problems and notices shown on stderr.
func (in *inputFlags) load(s *streams, paths []string) (*topology.Topology, error) {
	loaded, err := in.read(s.in, paths)
	if problems, unreadable := errors.AsType[topology.Problems](err); unreadable {
		renderfindings.Report{Findings: validate.FromProblems(problems)}.Text(s.err, s.errPalette)
		return nil, fmt.Errorf("the input cannot be read: %s", display.Count(len(problems), "problem"))
	}
	if err != nil {
		return nil, err
	}
	showNotices(s, loaded)
	return loaded, nil
}

func showNotices(s *streams, loaded *topology.Topology) {
	for _, notice := range loaded.Notices {
		s.notice(notice.String())
	}
}

// loadOne is load for a command that works within a single vhost.
func (in *inputFlags) loadOne(s *streams, paths []string) (*topology.Resolved, error) {
	loaded, err := in.load(s, paths)
	if err != nil {
		return nil, err
	}
	// An export lists "/" even where nothing is in it.
	var inUse []*topology.Vhost
	for _, vhost := range loaded.Vhosts {
		if len(vhost.Queues)+len(vhost.Exchanges) > 0 {
			inUse = append(inUse, vhost)
		}
	}
	if len(inUse) > 1 {
		return nil, fmt.Errorf("the input has several vhosts (%s): pick one with --vhost", display.Names(vhostNames(loaded)))
	}
	return topology.Resolve(cmp.Or(append(inUse, loaded.Vhosts...)...)), nil
}

// lint checks vhosts that were loaded from paths, and completes each witness so that it runs as printed.
func (in *inputFlags) lint(paths []string, options validate.Options, vhosts ...*topology.Resolved) renderfindings.Report {
	result := renderfindings.Report{Inputs: paths}
	for _, vhost := range vhosts {
		var context []string
		if in.severalVhosts {
			context = append(context, "--vhost="+vhost.Vhost.Name)
		}
		if in.rabbitmq != "" {
			context = append(context, "--rabbitmq="+in.rabbitmq)
		}
		for _, variable := range in.variables {
			context = append(context, "--var="+variable)
		}
		for _, finding := range validate.Check(vhost, options) {
			if len(finding.Witness) > 0 {
				finding.Witness = append(finding.Witness, context...)
			}
			result.Findings = append(result.Findings, finding)
		}
	}
	return result
}

func resolveAll(loaded *topology.Topology) []*topology.Resolved {
	vhosts := make([]*topology.Resolved, len(loaded.Vhosts))
	for i, vhost := range loaded.Vhosts {
		vhosts[i] = topology.Resolve(vhost)
	}
	return vhosts
}
