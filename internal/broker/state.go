package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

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

// ReadVhost reads the kinds of object that decide where a vhost's messages go, whole, or fails.
// A vhost that is known to be missing is [ErrNotFound].
func (r *Reader) ReadVhost(ctx context.Context, name string) (*State, error) {
	return r.ReadListings(ctx, name, routingListings()...)
}

func routingListings() []Listing {
	return []Listing{ListExchanges, ListQueues, ListBindings, ListPolicies, ListOperatorPolicies}
}

// ReadListings is [Reader.ReadVhost] for those kinds. Bindings must come after their ends.
func (r *Reader) ReadListings(ctx context.Context, name string, listings ...Listing) (*State, error) {
	// The lists disagree on whether the vhost exists if it is created just as they are read.
	for try := 1; ; try++ {
		l, err := r.takeOrReadLists(ctx, name, listings)
		missing := errors.Is(err, ErrNotFound)
		switch {
		case err != nil && !missing:
			return nil, err
		case !missing && l.vhost != nil:
			return l.state(), nil
		case missing && l.vhost == nil && l.overview != nil && l.vhostSought:
			return nil, r.explainUnlistedVhost(ctx, name)
		case try == 1:
			continue
		case missing && l.vhost != nil:
			return nil, r.hiddenVhost(name, "exists, but its objects are not shown")
		default:
			return nil, fmt.Errorf("the broker's replies disagree on whether vhost %q exists; if it is being created or deleted, try again", name)
		}
	}
}

// ReadVhosts reads the named vhost or, for "", each one that the account may read. It calls
// denied for one that is listed and may not be read, as the monitoring tag lists them all.
func (r *Reader) ReadVhosts(ctx context.Context, only string, denied func(vhost string, err error)) ([]*State, error) {
	if only != "" {
		state, err := r.ReadVhost(ctx, only)
		return []*State{state}, err
	}
	vhosts, err := r.Vhosts(ctx)
	if err != nil {
		return nil, err
	}
	var states []*State
	for _, vhost := range vhosts {
		switch state, err := r.ReadVhost(ctx, vhost.Name); {
		case err == nil:
			states = append(states, state)
		case IsDenied(err):
			denied(vhost.Name, err)
		case !errors.Is(err, ErrNotFound): // One that is missing has been deleted since it was listed.
			return nil, err
		}
	}
	if len(states) == 0 {
		return nil, fmt.Errorf("user %q can read no vhost: give it permissions on one (^$ is enough)", r.Username())
	}
	return states, nil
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

// CompareBindings orders bindings by source, destination, key and arguments.
func CompareBindings(a, b *topology.Binding) int {
	if order := cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Destination, b.Destination),
		cmp.Compare(a.DestinationKind, b.DestinationKind), cmp.Compare(a.Key, b.Key)); order != 0 {
		return order
	}
	return cmp.Compare(a.Arguments.String(), b.Arguments.String())
}
