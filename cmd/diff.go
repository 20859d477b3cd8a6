package cmd

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/apply"
	renderfindings "github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

type diffOptions struct {
	input  inputFlags
	review reviewFlags
}

func newDiffCommand(s *streams) *cobra.Command {
	var o diffOptions
	command := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show what changes between two topologies, and what that does to messages",
		Long: `Compare two topologies with no broker: the objects that differ, and the routing keys and
headers that stop or start reaching each queue. Each side is a file, a folder, a definitions
export, or - for stdin. What NEW lacks counts as deleted.`,
		Example: `  rmqtopo diff old.yaml rmqtopo.yaml
  git show main:rmqtopo.yaml | rmqtopo diff - rmqtopo.yaml --fail-on-lost-routes
  rmqtopo diff definitions.json topology/ --vhost shop --output markdown`,
		RunE: func(_ *cobra.Command, paths []string) error { return o.run(s, paths) },
	}
	o.input.add(command)
	o.input.addWith(command, "a definitions export")
	o.review.add(command)
	return command
}

func (o *diffOptions) run(s *streams, paths []string) error {
	if len(paths) != 2 {
		return fmt.Errorf("diff takes two inputs, OLD and NEW, and got %d; put a side that has several files in a folder", len(paths))
	}
	if paths[0] == "-" && paths[1] == "-" {
		return errors.New("only one of OLD and NEW can be read from stdin")
	}
	options, err := o.input.options(s.in)
	if err != nil {
		return err
	}
	// Both sides keep every vhost, whatever --vhost says.
	var sides [2]diffSide
	var reading sync.WaitGroup
	for i := range sides {
		reading.Go(func() { sides[i].loaded, sides[i].err = topology.Load(paths[i:i+1], options) })
	}
	reading.Wait()
	old, err := sides[0].show(s, "OLD")
	if err != nil {
		return err
	}
	updated, err := sides[1].show(s, "NEW")
	if err != nil {
		return err
	}
	if err := o.pickVhost(s, old, updated); err != nil {
		return err
	}
	noticeUnasked(s, old, updated)
	plan := apply.Diff(old, updated)
	if err := o.review.write(s, plan, nil); err != nil {
		return err
	}
	if err := o.review.routeGate(s, plan); err != nil {
		return err
	}
	return o.review.exitCode(plan)
}

type diffSide struct {
	loaded *topology.Topology
	err    error
}

// show puts the side's problems or notices on stderr.
func (d diffSide) show(s *streams, side string) (*topology.Topology, error) {
	if problems, unreadable := errors.AsType[topology.Problems](d.err); unreadable {
		renderfindings.Report{Findings: validate.FromProblems(problems)}.Text(s.err, s.errPalette)
		return nil, fmt.Errorf("%s cannot be read: %s", side, display.Count(len(problems), "problem"))
	}
	if d.err != nil {
		return nil, d.err
	}
	showNotices(s, d.loaded)
	return d.loaded, nil
}

// pickVhost follows --vhost, which may name a vhost that only one side has.
func (o *diffOptions) pickVhost(s *streams, old, updated *topology.Topology) error {
	oldNames, newNames, name := vhostNames(old), vhostNames(updated), o.input.vhost
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(oldNames, newNames))))
	switch {
	case name == "" && len(oldNames) > 0 && len(newNames) > 0 && len(all) == len(oldNames)+len(newNames):
		s.notice(fmt.Sprintf("the two sides share no vhost (%s, against %s); --vhost names that of an export which leaves it out",
			display.Names(oldNames), display.Names(newNames)))
	case name == "":
	case !slices.Contains(all, name):
		return fmt.Errorf("neither input has a vhost %q: %s", name, suggest.OrList(name, all))
	default:
		for _, side := range []*topology.Topology{old, updated} {
			if side.Vhost(name) == nil {
				side.Vhosts, side.Others = nil, side.Vhosts
			} else {
				*side = *side.Only(name)
			}
		}
	}
	return nil
}
