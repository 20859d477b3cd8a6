package cmd

import (
	"errors"
	"os"
	"slices"

	renderfindings "github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

const environmentVariable = "RMQTOPO_ENV"

// chosenEnvironment heeds the variable only for input that has environments, as it may be set for other input.
func (in *inputFlags) chosenEnvironment(input *topology.Input) string {
	if name := os.Getenv(environmentVariable); in.environment == "" && name != "" && len(input.Environments()) > 0 {
		return name
	}
	return in.environment
}

// noticeUnusedEnvironment is for someone who forgot to name the file that has the environments.
func noticeUnusedEnvironment(s *streams, loaded *topology.Topology) {
	if os.Getenv(environmentVariable) != "" && loaded.Environment == "" {
		s.notice(environmentVariable + " is set, and the input has no environments")
	}
}

// loadedEnvironment is the input in one environment, or in none if it has none.
type loadedEnvironment struct {
	// flags have the environment's name.
	flags inputFlags
	// topology is nil if there are problems.
	topology *topology.Topology
	problems renderfindings.Report
}

// loadEach reads the chosen environment or, if none is chosen, each one. It shows their notices.
func (in *inputFlags) loadEach(s *streams, paths []string) ([]loadedEnvironment, error) {
	input, err := open(s.in, paths)
	if problems, unreadable := errors.AsType[topology.Problems](err); unreadable {
		return []loadedEnvironment{{problems: renderfindings.OfProblems(problems)}}, nil
	}
	each, err := in.readEach(input)
	var readable []*topology.Topology
	for _, one := range each {
		if one.topology != nil {
			readable = append(readable, one.topology)
		}
	}
	showNotices(s, readable...)
	if len(readable) > 0 {
		noticeUnusedEnvironment(s, readable[0])
	}
	return each, err
}

// readEach passes over the environments that lack the vhost which --vhost picks, as its name may differ among them.
func (in *inputFlags) readEach(input *topology.Input) (each []loadedEnvironment, err error) {
	known, names := input.Environments(), []string{in.chosenEnvironment(input)}
	if names[0] == "" && len(known) > 0 {
		names = known
	}
	for _, name := range names {
		one := loadedEnvironment{flags: *in}
		one.flags.environment = name
		one.topology, err = one.flags.read(input)
		switch problems, unreadable := errors.AsType[topology.Problems](err); {
		case errors.Is(err, errNoSuchVhost):
			continue
		case unreadable && slices.Contains(known, name):
			one.problems = renderfindings.OfProblems(problems).In(name)
		case unreadable:
			one.problems = renderfindings.OfProblems(problems)
		case err != nil:
			return nil, err
		}
		each = append(each, one)
	}
	if len(each) == 0 {
		return nil, err
	}
	return each, nil
}

func environmentNames(each []loadedEnvironment) []string {
	return group.Names(each, func(one loadedEnvironment) string { return one.flags.environment })
}
