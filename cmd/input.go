package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	renderfindings "github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/secrets"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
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
	// environment is that of --env until a topology has been read, and then the one that it is of.
	environment string
	with        []string
	// secrets are the passwords in the input, which may have come from a variable.
	secrets []string
	// severalVhosts is set by read, before --vhost picks one.
	severalVhosts bool
}

func (in *inputFlags) add(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&in.rabbitmq, "rabbitmq", "", "RabbitMQ `version` whose rules apply offline, in place of the file's")
	flags.StringVar(&in.vhost, "vhost", "", "work on the vhost of this `name` only")
	flags.StringArrayVar(&in.variables, "var", nil, "set a ${NAME} variable, as `NAME=VALUE` (repeatable)")
	flags.StringVar(&in.environment, "env", "", "choose the environment of this `name` (default: $"+environmentVariable+")")
	completeFlag(command, "env", completeEnvironments)
	completeFlag(command, "rabbitmq", cobra.FixedCompletions(facts.SupportedSeries(), cobra.ShellCompDirectiveNoFileComp))
	completeFlag(command, "vhost", in.completeNames(topology.KindVhost))
}

// The groups of kinds that --with takes.
const (
	withAccess = "access"
	withLinks  = "links"
)

// addWith is for the commands that write objects somewhere.
func (in *inputFlags) addWith(command *cobra.Command, source string) {
	command.Flags().StringSliceVar(&in.with, "with", nil, "also take these `kinds` from "+source+": access (users, permissions, limits), links (shovels, upstreams)")
	completeFlag(command, "with", cobra.FixedCompletions([]string{withAccess, withLinks}, cobra.ShellCompDirectiveNoFileComp))
}

func (in *inputFlags) options(stdin io.Reader) (topology.Options, error) {
	options := topology.Options{Stdin: stdin, Vhost: in.vhost, Environment: in.environment, Variable: os.Getenv, Overrides: map[string]string{}}
	if in.rabbitmq != "" {
		var err error
		if options.Version, err = topology.ParseVersion(in.rabbitmq); err != nil || !options.Version.Supported() && !facts.IsNewerThanKnown(options.Version) {
			series := facts.SupportedSeries()
			return options, fmt.Errorf("--rabbitmq cannot be %q: use %s, or %s to %s", in.rabbitmq, series[0], series[1], series[len(series)-1])
		}
	}
	for _, group := range in.with {
		switch strings.ToLower(strings.TrimSpace(group)) {
		case withAccess:
			options.WithAccess = true
		case withLinks:
			options.WithLinks = true
		default:
			return options, fmt.Errorf("--with cannot be %q: %s", group, suggest.OrList(group, []string{withAccess, withLinks}))
		}
	}
	for _, variable := range in.variables {
		name, value, found := strings.Cut(variable, "=")
		if !found || name == "" {
			return options, errors.New("--var takes NAME=VALUE")
		}
		options.Overrides[name] = value
	}
	return options, nil
}

// open reads the paths, or the default file.
func open(stdin io.Reader, paths []string) (*topology.Input, error) {
	if len(paths) == 0 {
		paths = []string{defaultFile}
		if _, err := os.Stat(defaultFile); errors.Is(err, fs.ErrNotExist) {
			return nil, topology.Problems{{
				Rule: "syntax", Message: "there is no such file here", Fix: "name a file or a folder, or start one with `rmqtopo init`",
				Pos: topology.Position{File: defaultFile},
			}}
		}
	}
	return topology.ReadInput(paths, stdin), nil
}

// read loads one environment of the input, and keeps the vhost that --vhost picks.
// It prints nothing. Faults in the files come back as topology.Problems.
func (in *inputFlags) read(input *topology.Input) (*topology.Topology, error) {
	options, err := in.options(nil)
	if err != nil {
		return nil, err
	}
	loaded, err := input.Load(options)
	if err != nil {
		return nil, err
	}
	in.severalVhosts = len(loaded.Vhosts) > 1
	in.secrets = secrets.In(loaded.Vhosts...)
	if in.vhost == "" {
		return loaded, nil
	}
	if loaded.Vhost(in.vhost) == nil {
		return nil, fmt.Errorf("%w %q: %s", errNoSuchVhost, in.vhost, suggest.OrList(in.vhost, vhostNames(loaded)))
	}
	return loaded.Only(in.vhost), nil
}

var errNoSuchVhost = errors.New("the input has no vhost")

func vhostNames(loaded *topology.Topology) []string {
	names := make([]string, len(loaded.Vhosts))
	for i, vhost := range loaded.Vhosts {
		names[i] = vhost.Name
	}
	return names
}

// load reads the paths in the chosen environment, with the files' problems and notices shown on stderr.
func (in *inputFlags) load(s *streams, paths []string) (*topology.Topology, error) {
	input, err := open(s.in, paths)
	if err != nil {
		return nil, showProblems(s, "the input", err)
	}
	in.environment = in.chosenEnvironment(input)
	loaded, err := in.read(input)
	if err != nil {
		return nil, showProblems(s, "the input", err)
	}
	showNotices(s, loaded)
	noticeUnusedEnvironment(s, loaded)
	return loaded, nil
}

// showProblems puts the faults of the files on stderr, and returns their count as an error. It passes any other error on.
func showProblems(s *streams, what string, err error) error {
	problems, unreadable := errors.AsType[topology.Problems](err)
	if !unreadable {
		return err
	}
	return failUnreadable(s, what, renderfindings.OfProblems(problems))
}

func failUnreadable(s *streams, what string, problems renderfindings.Report) error {
	problems.Text(s.err, s.errPalette)
	return fmt.Errorf("%s cannot be read: %s", what, display.Count(len(problems.Findings), "problem"))
}

// showNotices says once what several topologies have in common.
func showNotices(s *streams, inputs ...*topology.Topology) {
	var notices []topology.Problem
	var newer []topology.Version
	for _, loaded := range inputs {
		notices = append(notices, loaded.Notices...)
		for _, vhost := range loaded.Vhosts {
			if facts.IsNewerThanKnown(vhost.Version) {
				newer = append(newer, vhost.Version)
			}
		}
	}
	for _, version := range group.Names(newer, topology.Version.String) {
		s.notice("rmqtopo knows the rules of RabbitMQ " + facts.SupportedRange() + ", and holds " + version + " to the last of those")
	}
	for _, text := range group.Names(notices, topology.Problem.String) {
		s.notice(text)
	}
}

// loadAsked is load for a command that has --with.
func (in *inputFlags) loadAsked(s *streams, paths []string) (*topology.Topology, error) {
	loaded, err := in.load(s, paths)
	if err == nil {
		noticeUnasked(s, loaded)
	}
	return loaded, err
}

// noticeUnasked names what is left out of a definitions export.
func noticeUnasked(s *streams, inputs ...*topology.Topology) {
	var hasAccess, hasLinks bool
	var vhosts []*topology.Vhost
	for _, loaded := range inputs {
		vhosts = append(vhosts, loaded.Vhosts...)
	}
	for _, v := range vhosts {
		hasAccess = hasAccess || slices.ContainsFunc(v.Users, func(u *topology.User) bool { return u.Unasked }) ||
			slices.ContainsFunc(v.Permissions, func(p *topology.Permission) bool { return p.Unasked }) ||
			slices.ContainsFunc(v.Limits, func(l *topology.Limit) bool { return l.Unasked })
		hasLinks = hasLinks || slices.ContainsFunc(v.Shovels, func(shovel *topology.Shovel) bool { return shovel.Unasked }) ||
			slices.ContainsFunc(v.Upstreams, func(u *topology.Upstream) bool { return u.Unasked })
	}
	if hasAccess {
		s.notice("the export's users, permissions and limits are left out; --with access takes them")
	}
	if hasLinks {
		s.notice("the export's shovels and federation upstreams are left out; --with links takes them")
	}
}

// loadOne is load for a command that works within a single vhost.
func (in *inputFlags) loadOne(s *streams, paths []string) (*topology.Resolved, error) {
	loaded, err := in.load(s, paths)
	if err != nil {
		return nil, err
	}
	// An export lists "/" even where nothing is in it.
	var inUse []*topology.Resolved
	all := loaded.Resolve()
	for _, vhost := range all {
		if len(vhost.Vhost.Queues)+len(vhost.Vhost.Exchanges) > 0 {
			inUse = append(inUse, vhost)
		}
	}
	if len(inUse) > 1 {
		return nil, fmt.Errorf("the input has several vhosts (%s): pick one with --vhost", display.Names(vhostNames(loaded)))
	}
	return cmp.Or(append(inUse, all...)...), nil
}

// lint checks vhosts that were loaded from paths.
func (in *inputFlags) lint(paths []string, options validate.Options, vhosts ...*topology.Resolved) renderfindings.Report {
	var findings []validate.Finding
	for _, vhost := range vhosts {
		findings = append(findings, validate.Check(vhost, options)...)
	}
	return in.report(paths, findings, vhosts)
}

// report completes each witness so that it runs as printed.
func (in *inputFlags) report(paths []string, findings []validate.Finding, vhosts []*topology.Resolved) renderfindings.Report {
	var context []string
	if in.rabbitmq != "" {
		context = append(context, "--rabbitmq="+in.rabbitmq)
	}
	if in.environment != "" {
		context = append(context, "--env="+in.environment)
	}
	for _, variable := range in.variables {
		context = append(context, "--var="+secrets.Scrub(variable, in.secrets, "secret"))
	}
	for i := range findings {
		finding := &findings[i]
		// A witness that starts in another vhost names that first.
		if len(finding.Witness) > 0 && in.severalVhosts && !strings.HasPrefix(finding.Witness[0], "--vhost=") {
			finding.Witness = append(finding.Witness, "--vhost="+finding.Vhost)
		}
		if len(finding.Witness) > 0 {
			finding.Witness = append(finding.Witness, context...)
		}
	}
	result := renderfindings.New(findings, vhosts...)
	result.Inputs = paths
	return result
}
