package cmd

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
	"github.com/rmqtopo/rmqtopo/topology"
)

type diffOptions struct {
	input  inputFlags
	review reviewFlags
	// environments are those of OLD and NEW.
	environments [2]string
}

func newDiffCommand(s *streams) *cobra.Command {
	var o diffOptions
	command := &cobra.Command{
		Use:   "diff [OLD] [NEW]",
		Short: "Show what changes between two topologies, and what that does to messages",
		Long: `Compare two topologies with no broker: the objects that differ, and the routing keys and
headers that stop or start reaching each queue. Each side is a file, a folder, a definitions
export, or - for stdin. What NEW lacks counts as deleted.
With --old-env and --new-env it compares two environments, and one input can stand for both sides.`,
		Example: `  rmqtopo diff old.yaml rmqtopo.yaml
  git show main:rmqtopo.yaml | rmqtopo diff - rmqtopo.yaml --fail-on-lost-routes
  rmqtopo diff definitions.json topology/ --vhost shop --output markdown
  rmqtopo diff --old-env staging --new-env prod`,
		RunE: func(_ *cobra.Command, paths []string) error { return o.run(s, paths) },
	}
	o.input.add(command)
	o.input.addWith(command, "a definitions export")
	o.review.add(command)
	command.Flags().StringVar(&o.environments[0], "old-env", "", "the environment of OLD, by `name`, in place of --env")
	command.Flags().StringVar(&o.environments[1], "new-env", "", "the environment of NEW, by `name`, in place of --env")
	completeFlag(command, "old-env", completeEnvironments)
	completeFlag(command, "new-env", completeEnvironments)
	return command
}

func (o *diffOptions) run(s *streams, paths []string) error {
	old, updated, err := o.loadSides(s, paths)
	if err != nil {
		return err
	}
	if old.Environment != "" && updated.Environment != "" && old.Environment != updated.Environment {
		o.pairVhosts(s, old, updated)
	}
	if err := o.pickVhost(s, old, updated); err != nil {
		return err
	}
	noticeUnasked(s, old, updated)
	noticeTargets(s, old, updated)
	plan := apply.Diff(old, updated)
	if err := o.review.write(s, plan, planLint{}); err != nil {
		return err
	}
	if err := o.review.routeGate(s, plan); err != nil {
		return err
	}
	return o.review.exitCode(plan)
}

// noticeTargets says how the two sides differ in the broker that they are for, which is no change to make.
func noticeTargets(s *streams, old, updated *topology.Topology) {
	if old.Cluster != "" && updated.Cluster != "" && old.Cluster != updated.Cluster {
		s.notice(fmt.Sprintf("the old side is for cluster %s, and the new one for %s", display.Name(old.Cluster), display.Name(updated.Cluster)))
	}
	for _, vhost := range updated.Vhosts {
		before := old.Vhost(vhost.Name)
		if before == nil {
			continue
		}
		was, is := cmp.Or(before.Version, topology.DefaultVersion()), cmp.Or(vhost.Version, topology.DefaultVersion())
		if was != is && old.Environment != updated.Environment {
			s.notice(fmt.Sprintf("the old side is for RabbitMQ %s, and the new one for %s", was, is))
			return
		}
	}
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
