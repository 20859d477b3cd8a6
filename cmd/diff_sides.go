package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// loadSides keeps every vhost of both, whatever --vhost says.
func (o *diffOptions) loadSides(s *streams, paths []string) (old, updated *topology.Topology, err error) {
	options, err := o.input.options(s.in)
	if err != nil {
		return nil, nil, err
	}
	inputs, err := o.openSides(s, paths)
	if err != nil {
		return nil, nil, err
	}
	environments := o.environmentsOf(inputs)
	var sides [2]*topology.Topology
	var failures [2]error
	var loading sync.WaitGroup
	for i, input := range inputs {
		ofSide := options
		ofSide.Environment = environments[i]
		loading.Go(func() { sides[i], failures[i] = input.Load(ofSide) })
	}
	loading.Wait()
	for i, side := range []string{"OLD", "NEW"} {
		if failures[i] != nil {
			return nil, nil, showProblems(s, side, failures[i])
		}
	}
	showNotices(s, sides[:]...)
	return sides[0], sides[1], nil
}

func (o *diffOptions) openSides(s *streams, paths []string) (inputs [2]*topology.Input, err error) {
	switch {
	case len(paths) < 2 && o.environments != [2]string{}:
		input, err := open(s.in, paths)
		return [2]*topology.Input{input, input}, showProblems(s, "the input", err)
	case len(paths) != 2:
		return inputs, fmt.Errorf("diff takes two inputs, OLD and NEW, and got %d; put a side that has several files in a folder", len(paths))
	case paths[0] == "-" && paths[1] == "-":
		return inputs, errors.New("only one of OLD and NEW can be read from stdin")
	}
	return [2]*topology.Input{topology.ReadInput(paths[:1], s.in), topology.ReadInput(paths[1:], s.in)}, nil
}

// environmentsOf lets --env pass over a side that has no environments, such as an export, if the other has some.
func (o *diffOptions) environmentsOf(inputs [2]*topology.Input) [2]string {
	names := o.environments
	for i, input := range inputs {
		chosen := o.input.chosenEnvironment(input)
		if chosen != "" && len(input.Environments()) == 0 && len(inputs[1-i].Environments()) > 0 {
			chosen = ""
		}
		names[i] = cmp.Or(names[i], chosen)
	}
	return names
}

// pairVhosts gives each vhost of OLD the name of its counterpart in another environment. That is the one
// whose name is written at the same place or, failing that, the only one that is left on each side.
func (o *diffOptions) pairVhosts(s *streams, old, updated *topology.Topology) {
	lacking := func(side, other *topology.Topology) []*topology.Vhost {
		return slices.DeleteFunc(slices.Clone(side.Vhosts), func(v *topology.Vhost) bool { return other.Vhost(v.Name) != nil })
	}
	onlyOld, onlyNew := lacking(old, updated), lacking(updated, old)
	newNames := map[string]string{}
	for _, vhost := range onlyOld {
		i := slices.IndexFunc(onlyNew, func(v *topology.Vhost) bool { return v.Pos.Compare(vhost.Pos) == 0 })
		if i < 0 && len(onlyOld) == 1 && len(onlyNew) == 1 {
			i = 0
		}
		if i >= 0 {
			newNames[vhost.Name] = onlyNew[i].Name
			s.notice(fmt.Sprintf("vhost %s of %s is compared with vhost %s of %s",
				display.Name(vhost.Name), old.Environment, display.Name(onlyNew[i].Name), updated.Environment))
		}
	}
	rename := func(name *string) { *name = cmp.Or(newNames[*name], *name) }
	rename(&o.input.vhost)
	for _, vhost := range old.Vhosts {
		rename(&vhost.Name)
		for _, shovel := range vhost.Shovels {
			rename(&shovel.From.Vhost)
			rename(&shovel.To.Vhost)
		}
		for _, upstream := range vhost.Upstreams {
			rename(&upstream.Vhost)
		}
	}
}
