package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/rmqtopo/rmqtopo/topology"
)

// State is one vhost as the broker has it. Every list is sorted.
type State struct {
	// Vhost holds what a file could declare, with the broker's Version. The built-in
	// exchanges are left out, as in a file, but not the bindings on them.
	Vhost *topology.Vhost
	// Owned holds the exchanges and queues that belong to the broker, a plugin or a
	// live connection, and every binding with an end on one of them.
	Owned *topology.Vhost
	// PropertiesKeys are the broker's handles for deleting a binding. There are several
	// when bindings differ only in the width of an integer.
	PropertiesKeys map[topology.BindingID][]string
}

// Whole returns Vhost and Owned as one.
func (s *State) Whole() *topology.Vhost {
	whole := *s.Vhost
	whole.Exchanges = slices.Concat(whole.Exchanges, s.Owned.Exchanges)
	whole.Queues = slices.Concat(whole.Queues, s.Owned.Queues)
	whole.Bindings = slices.Concat(whole.Bindings, s.Owned.Bindings)
	return &whole
}

type lists struct {
	overview                   *Overview
	vhost                      *wireVhost
	vhostSought                bool
	exchanges                  []wireExchange
	queues                     []wireQueue
	bindings                   []wireBinding
	policies, operatorPolicies []wirePolicy
}

// ReadVhost reads a vhost whole, or fails. One that is known to be missing is [ErrNotFound].
func (r *Reader) ReadVhost(ctx context.Context, name string) (*State, error) {
	// The lists disagree on whether the vhost exists if it is created just as they are read.
	for try := 1; ; try++ {
		l, err := r.readLists(ctx, name)
		missing := errors.Is(err, ErrNotFound)
		switch {
		case err != nil && !missing:
			return nil, err
		case !missing && l.vhost != nil:
			return l.state(), nil
		case missing && l.vhost == nil && l.overview != nil && l.vhostSought:
			return nil, r.explainUnlistedVhost(ctx, name)
		case try == 1:
		case missing && l.vhost != nil:
			return nil, r.hiddenVhost(name, "exists, but its objects are not shown")
		default:
			return nil, fmt.Errorf("the broker's replies disagree on whether vhost %q exists; if it is being created or deleted, try again", name)
		}
	}
}

// explainUnlistedVhost allows for 4.2.9 and 4.3.3, which answer 404 for a vhost that the account may not see.
func (r *Reader) explainUnlistedVhost(ctx context.Context, name string) error {
	certain, err := r.seesAllVhosts(ctx)
	if err != nil {
		return err
	}
	if !certain {
		// A refusal for the default vhost shows that this broker tells hidden from missing.
		_, err := r.listExchanges(ctx, "/")
		certain = IsDenied(err)
	}
	if certain {
		return fmt.Errorf("vhost %q: %w", name, ErrNotFound)
	}
	return fmt.Errorf("%w, or the monitoring tag to learn that it is missing", r.hiddenVhost(name, "is missing, or hidden from the account"))
}

// hiddenVhost is the denial that other versions give.
func (r *Reader) hiddenVhost(name, finding string) error {
	return &hiddenVhostError{fmt.Sprintf("vhost %q %s: user %q needs permissions in it (to read it, even ^$ will do)", name, finding, r.Username())}
}

type hiddenVhostError struct{ text string }

func (e *hiddenVhostError) Error() string { return e.text }

func (r *Reader) readLists(ctx context.Context, name string) (*lists, error) {
	var l lists
	reads := []func() error{
		func() (err error) { l.overview, err = r.Overview(ctx); return err },
		func() (err error) { l.vhost, err = r.findVhost(ctx, name); l.vhostSought = err == nil; return err },
		func() (err error) { l.exchanges, err = r.listExchanges(ctx, name); return err },
		func() (err error) { l.queues, err = r.listQueues(ctx, name, declarationsOnly()); return err },
		func() (err error) {
			l.bindings, err = r.listBindings(ctx, name, func(api *rabbithole.Client) error { return sent(api.ListBindingsIn(name)) })
			return err
		},
		func() (err error) { l.policies, err = r.listPolicies(ctx, name, topology.KindPolicy); return err },
		func() (err error) {
			l.operatorPolicies, err = r.listPolicies(ctx, name, topology.KindOperatorPolicy)
			return err
		},
	}
	// Each runs to its end, so that the error reported does not depend on a race.
	var group sync.WaitGroup
	failures := make([]error, len(reads))
	for i, read := range reads {
		group.Go(func() { failures[i] = read() })
	}
	group.Wait()
	return &l, cmp.Or(failures...)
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

type object struct {
	kind topology.Kind
	name string
}

func (l *lists) state() *State {
	vhost := l.vhost.model()
	vhost.Version = l.overview.Version
	vhost.Policies = models(l.policies, wirePolicy.model)
	vhost.OperatorPolicies = models(l.operatorPolicies, wirePolicy.model)
	s := &State{
		Vhost: vhost, Owned: &topology.Vhost{Name: vhost.Name, Version: vhost.Version},
		PropertiesKeys: make(map[topology.BindingID][]string, len(l.bindings)),
	}
	homes := make(map[object]*topology.Vhost, len(l.exchanges)+len(l.queues))
	homeOf := func(o object, owned bool) *topology.Vhost {
		if homes[o] = s.Vhost; owned {
			homes[o] = s.Owned
		}
		return homes[o]
	}

	slices.SortFunc(l.exchanges, func(a, b wireExchange) int { return cmp.Compare(*a.Name, *b.Name) })
	for _, listed := range l.exchanges {
		exchange := listed.model()
		if home := homeOf(object{topology.KindExchange, exchange.Name}, listed.owned() && !exchange.Builtin()); !exchange.Builtin() {
			home.Exchanges = append(home.Exchanges, exchange)
		}
	}
	slices.SortFunc(l.queues, func(a, b wireQueue) int { return cmp.Compare(*a.Name, *b.Name) })
	for _, listed := range l.queues {
		home := homeOf(object{topology.KindQueue, *listed.Name}, listed.owned())
		home.Queues = append(home.Queues, listed.model())
	}
	for _, listed := range l.bindings {
		s.addBinding(listed, homes)
	}
	slices.SortFunc(s.Vhost.Bindings, CompareBindings)
	slices.SortFunc(s.Owned.Bindings, CompareBindings)
	return s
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

// CompareBindings orders bindings by source, destination, key and arguments.
func CompareBindings(a, b *topology.Binding) int {
	if order := cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Destination, b.Destination),
		cmp.Compare(a.DestinationKind, b.DestinationKind), cmp.Compare(a.Key, b.Key)); order != 0 {
		return order
	}
	return cmp.Compare(a.Arguments.String(), b.Arguments.String())
}
