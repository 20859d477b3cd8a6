package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/rmqtopo/rmqtopo/topology"
)

// A Listing asks the broker for the objects of one kind. The requests for a vhost run side by
// side, so it does not touch the state, and returns the step that adds its objects.
type Listing func(ctx context.Context, r *Reader, vhost string) (add func(*stateBuilder), err error)

// stateBuilder knows, for each exchange and queue so far, which part of the state holds it.
type stateBuilder struct {
	*State
	homes map[object]*topology.Vhost
}

type object struct {
	kind topology.Kind
	name string
}

func (s *stateBuilder) place(o object, owned bool) *topology.Vhost {
	s.homes[o] = s.Vhost
	if owned {
		s.homes[o] = s.Owned
	}
	return s.homes[o]
}

// lists are the replies for one vhost.
type lists struct {
	overview    *Overview
	vhost       *wireVhost
	vhostSought bool
	adds        []func(*stateBuilder)
}

// readLists lets each request run to its end, so that the error reported does not depend on a race.
func (r *Reader) readLists(ctx context.Context, name string, listings []Listing) (*lists, error) {
	l := &lists{adds: make([]func(*stateBuilder), len(listings))}
	var overviewErr, vhostErr error
	failures := make([]error, len(listings))
	var group sync.WaitGroup
	group.Go(func() { l.overview, overviewErr = r.Overview(ctx) })
	group.Go(func() { l.vhost, vhostErr = r.findVhost(ctx, name) })
	for i, list := range listings {
		group.Go(func() { l.adds[i], failures[i] = list(ctx, r, name) })
	}
	group.Wait()
	l.vhostSought = vhostErr == nil
	return l, cmp.Or(overviewErr, vhostErr, cmp.Or(failures...))
}

func (l *lists) state() *State {
	vhost := l.vhost.model()
	vhost.Version = l.overview.Version
	s := &stateBuilder{&State{Vhost: vhost, Owned: &topology.Vhost{Name: vhost.Name, Version: vhost.Version}}, map[object]*topology.Vhost{}}
	for _, add := range l.adds {
		add(s)
	}
	return s.State
}

// ListExchanges is a [Listing].
func ListExchanges(ctx context.Context, r *Reader, vhost string) (func(*stateBuilder), error) {
	exchanges, err := r.listExchanges(ctx, vhost)
	return func(s *stateBuilder) {
		slices.SortFunc(exchanges, func(a, b wireExchange) int { return cmp.Compare(*a.Name, *b.Name) })
		for _, listed := range exchanges {
			exchange := listed.model()
			home := s.place(object{topology.KindExchange, exchange.Name}, listed.owned() && !exchange.Builtin())
			if !exchange.Builtin() {
				home.Exchanges = append(home.Exchanges, exchange)
			}
		}
	}, err
}

// ListQueues is a [Listing].
func ListQueues(ctx context.Context, r *Reader, vhost string) (func(*stateBuilder), error) {
	queues, err := r.listQueues(ctx, vhost, declarationsOnly())
	return func(s *stateBuilder) {
		slices.SortFunc(queues, func(a, b wireQueue) int { return cmp.Compare(*a.Name, *b.Name) })
		for _, listed := range queues {
			home := s.place(object{topology.KindQueue, *listed.Name}, listed.owned())
			home.Queues = append(home.Queues, listed.model())
		}
	}, err
}

// ListBindings is a [Listing].
func ListBindings(ctx context.Context, r *Reader, vhost string) (func(*stateBuilder), error) {
	bindings, err := r.listBindings(ctx, vhost, func(api *rabbithole.Client) error { return sent(api.ListBindingsIn(vhost)) })
	return func(s *stateBuilder) {
		s.PropertiesKeys = make(map[topology.BindingID][]string, len(bindings))
		for _, listed := range bindings {
			s.addBinding(listed, s.homes)
		}
		slices.SortFunc(s.Vhost.Bindings, CompareBindings)
		slices.SortFunc(s.Owned.Bindings, CompareBindings)
	}, err
}

// ListPolicies is a [Listing].
func ListPolicies(ctx context.Context, r *Reader, vhost string) (func(*stateBuilder), error) {
	policies, err := r.listPolicies(ctx, vhost, topology.KindPolicy)
	return func(s *stateBuilder) { s.Vhost.Policies = models(policies, wirePolicy.model) }, err
}

// ListOperatorPolicies is a [Listing].
func ListOperatorPolicies(ctx context.Context, r *Reader, vhost string) (func(*stateBuilder), error) {
	policies, err := r.listPolicies(ctx, vhost, topology.KindOperatorPolicy)
	return func(s *stateBuilder) { s.Vhost.OperatorPolicies = models(policies, wirePolicy.model) }, err
}

func (r *Reader) listExchanges(ctx context.Context, vhost string) ([]wireExchange, error) {
	listed, err := getList[wireExchange](ctx, r.client, &request{
		vhost: vhost, query: withoutStatistics(),
		send: func(api *rabbithole.Client) error { return sent(api.ListExchangesIn(vhost)) },
	})
	if err != nil {
		return nil, fmt.Errorf("listing the exchanges of vhost %q: %w", vhost, err)
	}
	return listed, nil
}

func (r *Reader) listPolicies(ctx context.Context, vhost string, kind topology.Kind) ([]wirePolicy, error) {
	listed, err := getList[wirePolicy](ctx, r.client, &request{vhost: vhost, send: func(api *rabbithole.Client) error {
		if kind == topology.KindOperatorPolicy {
			return sent(api.ListOperatorPoliciesIn(vhost))
		}
		return sent(api.ListPoliciesIn(vhost))
	}})
	if err != nil {
		return nil, fmt.Errorf("listing the policies of vhost %q: %w", vhost, err)
	}
	slices.SortFunc(listed, func(a, b wirePolicy) int { return cmp.Compare(*a.Name, *b.Name) })
	return listed, nil
}

func (s *State) addBinding(listed wireBinding, homes map[object]*topology.Vhost) {
	binding := listed.model()
	source, destination := homes[object{topology.KindExchange, binding.Source}], homes[object{binding.DestinationKind, binding.Destination}]
	id := binding.ID()
	s.PropertiesKeys[id] = append(s.PropertiesKeys[id], listed.propertiesKey())
	switch {
	case len(s.PropertiesKeys[id]) > 1:
	case source == s.Vhost && destination == s.Vhost:
		s.Vhost.Bindings = append(s.Vhost.Bindings, binding)
	default:
		// An end that is in neither list came or went between the requests, so it is someone's live object.
		s.Owned.Bindings = append(s.Owned.Bindings, binding)
	}
}
